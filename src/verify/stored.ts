// A block's parts as RLP from a cache or a file. They are trusted no more than a reply: the header's roots decide.

import { keccakHex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { type BlockBody, matchUncles, NO_BODY_CLAIMS, type Uncles, withdrawalListRoot } from './body.ts'
import { Mismatch } from './errors.ts'
import type { Family } from './families/family.ts'
import { decodeHeader } from './header.ts'
import { orderedRoot } from './ordered-root.ts'
import type { BlockReceipts } from './receipts.ts'
import { type EncodedList, itemsOf, joinItems } from './rlp/encoded-list.ts'
import { envelopeType, openEnvelope } from './transaction.ts'
import { EMPTY_ROOT } from './trie.ts'

/** The parts of a block that its header commits to. */
export interface BlockParts {
  readonly body: BlockBody
  readonly receipts: BlockReceipts
  readonly uncles: Uncles
}

export type Part = keyof BlockParts

/** A body or receipts without the side claims of a reply. */
export type Unclaimed = Omit<BlockBody, 'claims'> | Omit<BlockReceipts, 'claims'>

export interface StoredPart<P extends Part> {
  readonly part: P
  /** The encoded transactions, receipts or uncles. */
  readonly items: readonly Uint8Array[]
  readonly withdrawals?: readonly Uint8Array[]
}

/** The same with each list in one buffer, which is quick to send to another thread. */
export interface StoredLists {
  readonly part: 'body' | 'receipts'
  readonly items: EncodedList
  readonly withdrawals: EncodedList
}

const STATE_ROOT_SIZE = 32

export function verifyStored<P extends Part>(
  header: BlockHeader,
  stored: StoredPart<P>,
  family: Family,
): BlockParts[P] {
  if (stored.part === 'uncles') return storedUncles(header, stored.items, family) as BlockParts[P]
  return withNoClaims(stored.part, verifyLists(header, listsOf(stored), family))
}

export function listsOf({ part, items, withdrawals = [] }: StoredPart<Part>): StoredLists {
  return { part: part as StoredLists['part'], items: joinItems(items), withdrawals: joinItems(withdrawals) }
}

export function verifyLists(header: BlockHeader, stored: StoredLists, family: Family): Unclaimed {
  return (stored.part === 'body' ? storedBody : storedReceipts)(header, stored, family)
}

export function withNoClaims<P extends Part>(part: P, content: Unclaimed): BlockParts[P] {
  return { ...content, claims: part === 'body' ? NO_BODY_CLAIMS : [] } as unknown as BlockParts[P]
}

function storedBody(header: BlockHeader, { items, withdrawals }: StoredLists, family: Family): Unclaimed {
  checkEnvelopes(header, 'transactionsRoot', items, family)
  const listRoot = withdrawalListRoot(header, family)
  if (orderedRoot(withdrawals) !== (listRoot ?? EMPTY_ROOT)) throw new Mismatch('withdrawalsRoot')
  return {
    transactions: items,
    transactionHashes: itemsOf(items).map(keccakHex),
    withdrawals: listRoot && withdrawals,
    timestampMs: family.timestampMsOf?.(header, items),
  }
}

function storedReceipts(header: BlockHeader, { items }: StoredLists, family: Family): Unclaimed {
  checkEnvelopes(header, 'receiptsRoot', items, family)
  const reader = items.ends.length > 0 ? openEnvelope(items.bytes) : undefined
  reader?.enter()
  return { encoded: items, outcome: reader?.payload().length === STATE_ROOT_SIZE ? 'root' : 'status' }
}

function storedUncles(header: BlockHeader, items: readonly Uint8Array[], family: Family): Uncles {
  const decoded = items.map((each) => decodeHeader(each, family))
  const uncles = matchUncles(header, decoded)
  if (!uncles) throw new Mismatch('sha3Uncles')
  return uncles
}

function checkEnvelopes(
  { fields }: BlockHeader,
  root: 'transactionsRoot' | 'receiptsRoot',
  envelopes: EncodedList,
  { transactionTypes }: Family,
): void {
  // The release that stored them may have known more transaction types than this one.
  const isKnown = (envelope: Uint8Array): boolean => transactionTypes.has(envelopeType(envelope))
  if (orderedRoot(envelopes) !== fields[root] || !itemsOf(envelopes).every(isKnown)) throw new Mismatch(root)
}
