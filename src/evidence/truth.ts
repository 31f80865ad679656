// What the header commits to, from a reply that passed. It is written as it is hashed, and verified when read.

import { fromHex, type Hex, toHex } from '../runtime/bytes.ts'
import { type BlockHeader, isParentOf } from '../verify/block-header.ts'
import { type BlockBody, matchUncles, type Uncles } from '../verify/body.ts'
import type { Claims } from '../verify/claims.ts'
import { Mismatch } from '../verify/errors.ts'
import type { Family } from '../verify/families/family.ts'
import { verifyHeader } from '../verify/header.ts'
import type { BlockReceipts } from '../verify/receipts.ts'
import { type EncodedList, itemsOf } from '../verify/rlp/encoded-list.ts'
import { verifyStored } from '../verify/stored.ts'
import type { WrittenTruth } from './format.ts'

export interface Truth {
  readonly body?: BlockBody | undefined
  readonly receipts?: BlockReceipts | undefined
  readonly uncles?: Uncles | undefined
  /** Oldest first, up to the header's parent. */
  readonly ancestors?: readonly BlockHeader[] | undefined
  /** As `eth_getProof` gives it. It is verified where it is used, for the address asked about. */
  readonly proof?: Claims | undefined
  /** Where no root covers them all. The family's audit checks those that it can. */
  readonly votedTransactions?: readonly Claims[] | undefined
}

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

/** Throws `Mismatch` unless the header commits to it. */
export function readTruth(written: WrittenTruth, header: BlockHeader, family: Family): Truth {
  const { transactions, withdrawals = [], receipts } = written
  if (written.votedTransactions && family.coverageOf(header.number) === 'all') throw new Mismatch('transactionsRoot')
  const headersIn = (list: readonly Claims[]): BlockHeader[] => list.map((each) => verifyHeader(each, family))
  const uncles = written.uncles && matchUncles(header, headersIn(written.uncles))
  if (written.uncles && !uncles) throw new Mismatch('sha3Uncles')
  const ancestors = written.ancestors && headersIn(written.ancestors)
  if (ancestors?.some((each, index) => !isParentOf(each, ancestors[index + 1] ?? header)))
    throw new Mismatch('blockHash')
  return {
    ...written,
    body:
      transactions &&
      verifyStored(
        header,
        { part: 'body', items: transactions.map(fromHex), withdrawals: withdrawals.map(fromHex) },
        family,
      ),
    receipts: receipts && verifyStored(header, { part: 'receipts', items: receipts.map(fromHex) }, family),
    uncles,
    ancestors,
  }
}
