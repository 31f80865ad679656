import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Exchange } from '../upstream/send.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { Claims } from '../verify/claims.ts'
import { callsTo } from './case.ts'
import type { Truth } from './truth.ts'

/** What these calls should have brought, as far as another upstream has it. Most often it is being fetched anyway. */
export async function gatherTruth(
  { execution, consensus: { heights } }: NodeClient,
  { header, calls }: { header: TrustedHeader; calls: readonly Exchange[] },
  request: RequestContext,
): Promise<Truth> {
  const { proven: blocks, voted } = execution.blocks
  const has = (...methods: string[]): boolean => callsTo(calls, ...methods).length > 0
  const fetch = async <T>(isWanted: boolean, get: () => Promise<T>): Promise<T | undefined> =>
    isWanted ? get().catch(ignoreRefusal) : undefined
  const isProvable = blocks.isProvable(header)
  const hasBlock = callsTo(calls, 'eth_getBlockByHash', 'eth_getBlockByNumber').some(({ request }) => request.params[1])
  const hasReceipts = has('eth_getBlockReceipts', 'eth_getTransactionReceipt', 'eth_getLogs')
  const hasTransaction = has('eth_getTransactionByHash')
  const [address, maybeKeys] = callsTo(calls, 'eth_getProof', 'eth_getCode')[0]?.request.params ?? []
  const keys: Hex[] = Array.isArray(maybeKeys) ? maybeKeys : []
  const [count] = callsTo(calls, 'eth_feeHistory')[0]?.request.params ?? []

  const proofOf = async (): Promise<Claims | undefined> => {
    const account = (
      await execution.state.account({ header, address: address as Hex, request, needsProof: false }, keys)
    )?.value
    const storageProof = account?.slots.map((slot, index) => ({ key: keys[index], ...slot }))
    return account && { accountProof: account.accountProof, storageProof }
  }
  const [body, receipts, uncles, block, proof, range] = await Promise.all([
    fetch(isProvable && (hasBlock || hasReceipts || hasTransaction), () => blocks.body(header, request)),
    fetch(isProvable && hasReceipts, () => blocks.receipts(header, request)),
    fetch(hasBlock || has('eth_getUncleByBlockHashAndIndex'), () => blocks.uncles(header, request)),
    fetch(!isProvable && (hasReceipts || hasTransaction), () => voted.block(header, request)),
    fetch(address !== undefined, proofOf),
    fetch(count !== undefined, () => heights.range(header.number - Number(count) + 1, header, request)),
  ])
  return {
    body: body?.value,
    receipts: receipts?.value,
    uncles: uncles?.value,
    votedTransactions: block?.value.transactions,
    proof,
    ancestors: range?.slice(0, -1),
  }
}
