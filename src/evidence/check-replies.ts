import { asFault, type Fault } from '../upstream/failure.ts'
import type { Exchange } from '../upstream/send.ts'
import {
  checkAccessList,
  checkBody,
  checkHeader,
  checkInclusion,
  checkSentHash,
  checkTransactionFields,
  checkUncles,
} from './checks/block.ts'
import { type CheckInput, type Contradiction, callsTo } from './checks/input.ts'
import { checkLogs, checkReceipts } from './checks/receipts.ts'
import { checkCode, checkFeeHistory, checkProof } from './checks/state.ts'

interface CheckResult {
  readonly contradictions: readonly Contradiction[]
  /** The first reason why a reply could be shown neither true nor false. */
  readonly inconclusive: Fault | undefined
}

type CallCheck = (input: CheckInput, call: Exchange) => Contradiction[] | Promise<Contradiction[]>

/** Does no I/O, so the proxy, the audit and the reader of an evidence file all come to the same result. */
export async function checkReplies(input: CheckInput): Promise<CheckResult> {
  const to = (...methods: string[]): Exchange[] => callsTo(input.calls, ...methods)
  const blocks = to('eth_getBlockByHash', 'eth_getBlockByNumber')
  // Uncles, receipts and logs may each take several calls. Their checks read them all, and so run only once.
  const plan: [Exchange[], ...CallCheck[]][] = [
    [blocks, checkHeader],
    [blocks.filter(({ request }) => request.params[1] === true), checkBody],
    [to('eth_getUncleByBlockHashAndIndex').slice(0, 1), checkUncles],
    [to('eth_getBlockReceipts', 'eth_getTransactionReceipt').slice(0, 1), checkReceipts],
    [to('eth_getLogs').slice(0, 1), checkLogs],
    [to('eth_getBlockAccessList'), checkAccessList],
    [to('eth_getProof'), checkProof],
    [to('eth_getCode'), checkCode],
    [to('eth_feeHistory'), checkFeeHistory],
    [to('eth_getTransactionByHash'), checkTransactionFields, checkInclusion],
    [to('eth_sendRawTransaction'), checkSentHash],
  ]
  const steps = plan.flatMap(([calls, ...checks]) => calls.flatMap((call) => checks.map((run) => ({ run, call }))))
  const contradictions: Contradiction[] = []
  let inconclusive: Fault | undefined
  for (const { run, call } of steps) {
    try {
      contradictions.push(...(await run(input, call)))
    } catch (error) {
      const fault = asFault(error)
      if (!fault) throw error
      inconclusive ??= fault
    }
  }
  return { contradictions, inconclusive }
}
