import type { TransactionList, Voted } from '../../execution/block-items.ts'
import type { ProvenReceipts } from '../../execution/blocks.ts'
import { type Assured, combine, deriveByJob } from '../../quorum/assured.ts'
import { toHex, toQuantity } from '../../runtime/bytes.ts'
import type { JsonObject } from '../../runtime/json.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { encodeBlock, rawHeader } from '../../verify/body.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import { nameOf } from '../../verify/families/index.ts'
import { proveHeader } from '../../verify/proven.ts'
import { itemsOf } from '../../verify/rlp/encoded-list.ts'
import { type Answer, answer, outcomeAnswer, withTransactions, writtenAnswer } from '../answer.ts'
import { RpcError } from '../errors.ts'
import { blockMethod, HEADER_ONLY, requireBlock } from '../find-block.ts'
import { accessListJsonJob, receiptsJsonJob, transactionsJsonJob } from '../list-jobs.ts'
import { type Execution, type Method, method } from '../method.ts'
import { type BlockId, blockId, flag, type Param, uint64 } from '../params.ts'
import { blockJson, uncleJson } from '../serialize.ts'

/** The specification's code for a block from before EIP-7928. */
const NO_ACCESS_LIST = 4445

/** Such methods come in pairs, by hash and by number, which differ in the parameter alone. */
export type ByBlock = (block: Param<BlockId>) => Method

export const getBlock: ByBlock = (block) =>
  blockMethod<[boolean]>(
    [block, flag],
    (isFull) => (isFull ? 'transactions' : 'hashes'),
    ({ upstreams: { rules }, execution: { blocks }, answers }, request, header, isFull) =>
      answers.get(`block ${isFull} ${header.hash}`, request, async () => {
        const transactions = isFull && (await blocks.transactions(header, request))
        const details = await blocks.block(header, request)
        if (!transactions) return answer(details, (each) => blockJson(each, rules.family))
        const rest = answer(details, (each) => ({ ...blockJson(each, rules.family), transactions: undefined }))
        return withTransactions(rest, await transactionsAnswer(transactions, rules))
      }),
  )

export const getBlockReceipts: Method = blockMethod<[]>(
  [blockId],
  () => 'receipts',
  ({ upstreams, execution, answers }, request, header) =>
    answers.get(`receipts ${header.hash}`, request, async () =>
      receiptsAnswer(await execution.blocks.receipts(header, request), upstreams.rules),
    ),
)

export const getBlockAccessList: Method = blockMethod<[]>(
  [blockId],
  HEADER_ONLY,
  async ({ execution }, request, header) => {
    if (!header.encoded) return voteAbout(execution, request, header, 'eth_getBlockAccessList')
    if (!header.fields.blockAccessListHash)
      throw new RpcError(NO_ACCESS_LIST, 'block access list not available for pre-Amsterdam blocks')
    const list = await execution.blocks.proven.accessList(header, request)
    return writtenAnswer(await deriveByJob(list, accessListJsonJob, (encoded) => [encoded, encoded.length]))
  },
)

export const getBlockTransactionCount: ByBlock = (block) =>
  blockMethod<[]>(
    [block],
    () => 'hashes',
    async ({ execution }, request, header) =>
      answer(await execution.blocks.transactionHashes(header, request), ({ length }) => toQuantity(length)),
  )

export const getUncleCount: ByBlock = (block) =>
  blockMethod<[]>([block], HEADER_ONLY, async ({ execution: { blocks } }, request, header) => {
    if (header.encoded) return answer(await blocks.proven.uncles(header, request), ({ length }) => toQuantity(length))
    return answer(await blocks.voted.block(header, request), ({ uncles }) =>
      toQuantity(Array.isArray(uncles) ? uncles.length : 0),
    )
  })

export const getUncle: ByBlock = (block) =>
  blockMethod<[number]>([block, uint64], HEADER_ONLY, async ({ execution }, request, header, index) => {
    if (!header.encoded)
      return voteAbout(execution, request, header, 'eth_getUncleByBlockHashAndIndex', toQuantity(index))
    return answer(await execution.blocks.proven.uncles(header, request), ({ [index]: uncle }) =>
      uncle ? uncleJson(uncle) : null,
    )
  })

export const getRawHeader: Method = method([blockId], async (services, request, id) => {
  const header = await requireBlock(services, request, id)
  if (!header.encoded) services.execution.blocks.proven.requireProvable(header)
  return answer(proveHeader(header), (each) => toHex(rawHeader(each)))
})

export const getRawBlock: Method = method([blockId], async (services, request, id) => {
  const header = await requireBlock(services, request, id)
  const parts = await services.execution.blocks.proven.bodyWithUncles(header, request)
  return answer(combine(parts), ([body, uncles]) => toHex(encodeBlock(header, body, uncles)))
})

export const getRawReceipts: Method = method([blockId], async (services, request, id) => {
  const receipts = await services.execution.blocks.proven.receipts(await requireBlock(services, request, id), request)
  return answer(receipts, ({ encoded }) => itemsOf(encoded).map((receipt) => toHex(receipt)))
})

async function transactionsAnswer(
  source: Assured<TransactionList | Voted<readonly JsonObject[]>>,
  rules: ChainRules,
): Promise<Answer> {
  const { value: list } = source
  if ('voted' in list) return answer(source, () => list.voted)
  const size = list.transactions.bytes.length
  return writtenAnswer(await deriveByJob(source, transactionsJsonJob, () => [{ list, rules: nameOf(rules) }, size]))
}

async function receiptsAnswer(
  source: Assured<ProvenReceipts | Voted<readonly JsonObject[]>>,
  rules: ChainRules,
): Promise<Answer> {
  const { value } = source
  if ('voted' in value) return answer(source, () => value.voted)
  const { list, blame } = value
  const written = await deriveByJob(source, receiptsJsonJob, () => [
    { list, rules: nameOf(rules) },
    list.encoded.bytes.length,
  ])
  blame(written.value.misstated)
  return writtenAnswer(written)
}

/** For a block whose header does not hash, and so proves nothing. The method takes the block's hash first. */
async function voteAbout(
  { calls }: Execution,
  request: RequestContext,
  block: TrustedHeader,
  name: string,
  ...rest: string[]
): Promise<Answer> {
  return outcomeAnswer(
    await calls.agree({ topic: 'call', method: name, params: [block.hash, ...rest], block }, request),
  )
}
