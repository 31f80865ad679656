// A block's parts as RLP from a cache or a file. They are trusted no more than a reply: the header's roots decide.

import { keccakHex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { type BlockBody, matchUncles, NO_BODY_CLAIMS, type Uncles, withdrawalListRoot } from './body.ts'
import { Mismatch } from './errors.ts'
import type { Family } from './families/family.ts'
import { decodeHeader } from './header.ts'
import { EMPTY_ROOT, orderedRoot } from './ordered-root.ts'
import type { BlockReceipts } from './receipts.ts'
import { type EncodedList, joinItems } from './rlp/encoded-list.ts'
import { envelopeType, openEnvelope } from './transaction.ts'

/** The parts of a block that its header commits to. */
export interface BlockParts {
  readonly body: BlockBody
  readonly receipts: BlockReceipts
  readonly uncles: Uncles
}

export type Part = keyof BlockParts

export interface StoredPart<P extends Part> {
  readonly part: P
  /** The encoded transactions, receipts or uncles. */
  readonly items: readonly Uint8Array[]
  readonly withdrawals?: readonly Uint8Array[]
}

const STATE_ROOT_SIZE = 32

export function verifyStored<P extends Part>(
  header: BlockHeader,
  stored: StoredPart<P>,
  family: Family,
): BlockParts[P] {
  const verify = { body: storedBody, receipts: storedReceipts, uncles: storedUncles }[stored.part]
  return verify(header, stored, family) as BlockParts[P]
}

function storedBody(header: BlockHeader, { items, withdrawals = [] }: StoredPart<Part>, family: Family): BlockBody {
  const transactions = envelopesUnder(header, 'transactionsRoot', items, family)
  const listRoot = withdrawalListRoot(header, family)
  const list = joinItems(withdrawals)
  if (orderedRoot(list) !== (listRoot ?? EMPTY_ROOT)) throw new Mismatch('withdrawalsRoot')
  return {
    transactions,
    transactionHashes: items.map(keccakHex),
    withdrawals: listRoot && list,
    timestampMs: family.timestampMsOf?.(header, transactions),
    claims: NO_BODY_CLAIMS,
  }
}

function storedReceipts(header: BlockHeader, { items }: StoredPart<Part>, family: Family): BlockReceipts {
  const encoded = envelopesUnder(header, 'receiptsRoot', items, family)
  const reader = items[0] && openEnvelope(items[0])
  reader?.enter()
  return { encoded, outcome: reader?.payload().length === STATE_ROOT_SIZE ? 'root' : 'status', claims: [] }
}

function storedUncles(header: BlockHeader, { items }: StoredPart<Part>, family: Family): Uncles {
  const decoded = items.map((each) => decodeHeader(each, family))
  const uncles = matchUncles(header, decoded)
  if (!uncles) throw new Mismatch('sha3Uncles')
  return uncles
}

function envelopesUnder(
  { fields }: BlockHeader,
  root: 'transactionsRoot' | 'receiptsRoot',
  envelopes: readonly Uint8Array[],
  { transactionTypes }: Family,
): EncodedList {
  const list = joinItems(envelopes)
  // The release that stored them may have known more transaction types than this one.
  const isKnown = (envelope: Uint8Array): boolean => transactionTypes.has(envelopeType(envelope))
  if (orderedRoot(list) !== fields[root] || !envelopes.every(isKnown)) throw new Mismatch(root)
  return list
}
