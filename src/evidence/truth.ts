// An evidence file's `truth`: verified data of the block. It is stored as it is hashed, and verified again when read.

import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { fromHex, type Hex, toHex } from '../runtime/bytes.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Exchange } from '../upstream/send.ts'
import { type BlockHeader, isParentOf, type TrustedHeader } from '../verify/block-header.ts'
import { matchUncles } from '../verify/body.ts'
import type { Claims } from '../verify/claims.ts'
import { Mismatch } from '../verify/errors.ts'
import type { Family } from '../verify/families/family.ts'
import { verifyHeader } from '../verify/header.ts'
import { type EncodedList, itemsOf } from '../verify/rlp/encoded-list.ts'
import { verifyStored } from '../verify/stored.ts'
import { callsTo, type Truth } from './checks/input.ts'
import type { WrittenTruth } from './format.ts'

export function headerFieldsOf({ hash, fields }: BlockHeader): Claims {
  return { hash, ...fields }
}

export function writeTruth({ body, receipts, uncles, ancestors, proof, votedTransactions }: Truth): WrittenTruth {
  const asHex = (list: EncodedList | undefined): Hex[] | undefined => list && itemsOf(list).map((item) => toHex(item))
  return {
    transactions: asHex(body?.transactions),
    withdrawals: asHex(body?.withdrawals),
    receipts: asHex(receipts?.encoded),
    uncles: uncles?.map(headerFieldsOf),
    ancestors: ancestors?.map(headerFieldsOf),
    proof,
    votedTransactions: votedTransactions && [...votedTransactions],
  }
}

/** Throws `Mismatch` unless the header commits to all that is written. */
export function readTruth(written: WrittenTruth, header: BlockHeader, family: Family): Truth {
  const { transactions, withdrawals = [], receipts } = written
  if (written.votedTransactions && family.coverageOf(header.number) === 'all') throw new Mismatch('transactionsRoot')
  const headersIn = (list: readonly Claims[]): BlockHeader[] => list.map((each) => verifyHeader(each, family))
  const uncles = written.uncles && matchUncles(header, headersIn(written.uncles))
  if (written.uncles && !uncles) throw new Mismatch('sha3Uncles')
  const ancestors = written.ancestors && headersIn(written.ancestors)
  if (ancestors?.some((each, index) => !isParentOf(each, ancestors[index + 1] ?? header)))
    throw new Mismatch('blockHash')
  const body = transactions && { items: transactions.map(fromHex), withdrawals: withdrawals.map(fromHex) }
  return {
    ...written,
    body: body && verifyStored(header, { part: 'body', ...body }, family),
    receipts: receipts && verifyStored(header, { part: 'receipts', items: receipts.map(fromHex) }, family),
    uncles,
    ancestors,
  }
}

/** Fetches the verified data that `calls` asked for, as far as an upstream has it. Often a client awaits it too. */
export async function gatherTruth(
  { execution, consensus: { heights } }: NodeClient,
  { header, calls }: { header: TrustedHeader; calls: readonly Exchange[] },
  request: RequestContext,
): Promise<Truth> {
  const { coverage, proven: blocks, voted } = execution.blocks
  const has = (...methods: string[]): boolean => callsTo(calls, ...methods).length > 0
  const fetch = async <T>(isWanted: boolean, get: () => Promise<T>): Promise<T | undefined> =>
    isWanted ? get().catch(ignoreRefusal) : undefined
  const isProvable = coverage.isProvable(header)
  const hasBlock = callsTo(calls, 'eth_getBlockByHash', 'eth_getBlockByNumber').some(({ request }) => request.params[1])
  const hasReceipts = has('eth_getBlockReceipts', 'eth_getTransactionReceipt', 'eth_getLogs')
  const hasTransaction = has('eth_getTransactionByHash')
  const [address, maybeKeys] = callsTo(calls, 'eth_getProof', 'eth_getCode')[0]?.request.params ?? []
  const keys: Hex[] = Array.isArray(maybeKeys) ? maybeKeys : []
  const [count] = callsTo(calls, 'eth_feeHistory')[0]?.request.params ?? []

  const proofOf = async (): Promise<Claims | undefined> => {
    const query = { header, address: address as Hex, request, needsProof: false }
    const account = (await execution.state.account(query, keys))?.value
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
