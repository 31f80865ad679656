import { receiptsIn, transactionsIn } from '../../execution/block-items.ts'
import type { ProvenReceipts } from '../../execution/blocks.ts'
import type { Position } from '../../execution/transactions/locate.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { type Hex, toHex } from '../../runtime/bytes.ts'
import type { JsonObject } from '../../runtime/json.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asPresent } from '../../verify/claims.ts'
import { itemAt } from '../../verify/rlp/encoded-list.ts'
import { type Answer, answer, outcomeAnswer } from '../answer.ts'
import { blockMethod } from '../find-block.ts'
import { type Method, method, type Services } from '../method.ts'
import { hash, uint64 } from '../params.ts'
import { pendingTransactionJson, receiptJson, transactionJson } from '../serialize.ts'
import type { ByBlock } from './blocks.ts'

export const getTransactionByHash: Method = method([hash], async (services, request, wanted) => {
  const found = await services.execution.locator.locate(wanted, request, 'transactions')
  if (!found.position) return answer(found.pending, (signed) => (signed ? pendingTransactionJson(signed) : null))
  const { header, index } = found.position
  const { coverage, voted } = services.execution.blocks
  if (coverage.isVotedWhole(header)) return answer(await voted.byHash('transactions', header, wanted, request))
  return transactionAt(services, request, header, index)
})

export const getTransactionByIndex: ByBlock = (block) =>
  blockMethod<[number]>([block, uint64], () => 'transactions', transactionAt)

export const getRawTransaction: Method = method([hash], async ({ execution }, request, wanted) => {
  const found = await execution.locator.locate(wanted, request)
  if (!found.position) return answer(found.pending, (signed) => (signed ? toHex(signed.envelope) : '0x'))
  const { header, index } = found.position
  const { coverage, proven } = execution.blocks
  const body = await coverage.ifProvable(header, () => proven.body(header, request))
  if (body) return answer(body, ({ transactions }) => toHex(itemAt(transactions, index)))
  const call = { topic: 'call', method: 'eth_getRawTransactionByHash', params: [wanted], block: header } as const
  return outcomeAnswer(await execution.calls.agree({ ...call, read: asPresent }, request))
})

export const getTransactionReceipt: Method = method([hash], async (services, request, wanted) => {
  const found = await services.execution.locator.locate(wanted, request, 'receipts')
  return found.position ? receiptAt(services, request, found.position, wanted) : answer(found.pending, () => null)
})

export async function receiptAt(
  { upstreams, execution }: Services,
  request: RequestContext,
  { header, index }: Position,
  wanted: Hex,
): Promise<Answer> {
  const { coverage, voted } = execution.blocks
  if (coverage.isVotedWhole(header)) return answer(await voted.byHash('receipts', header, wanted, request))
  const { family } = upstreams.rules
  const decode = ({ list, blame }: ProvenReceipts): JsonObject[] =>
    Array.from(receiptsIn(list, family, index), (each) => {
      blame(each.misstated)
      return receiptJson(each, family)
    })
  return answer(await execution.blocks.receipts(header, request, index), (receipts) => {
    // Nothing ties the order of voted receipts to the body's.
    const all = 'voted' in receipts ? receipts.voted : decode(receipts)
    const receipt = all.find(({ transactionHash }) => transactionHash === wanted)
    if (receipt) return receipt
    throw new Refusal('unavailable', `the upstreams have no receipt for a transaction of block ${header.number}`)
  })
}

async function transactionAt(
  { upstreams, execution }: Services,
  request: RequestContext,
  header: TrustedHeader,
  index: number,
): Promise<Answer> {
  const { family } = upstreams.rules
  return answer(await execution.blocks.transactions(header, request), (list) => {
    if ('voted' in list) return list.voted[index] ?? null
    const [found] = transactionsIn(list, family, index)
    return found ? transactionJson(found, family) : null
  })
}
