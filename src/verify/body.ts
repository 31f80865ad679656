import { type Hex, keccakHex } from '../runtime/bytes.ts'
import { type BlockHeader, deniesPosition } from './block-header.ts'
import { asFilledList, asList, asPresent, asRecord, Claimed, type Claims, deniesHex, remember } from './claims.ts'
import { type Check, type Checked, Mismatch, UnknownForm, Unverifiable } from './errors.ts'
import { hasOwnFields } from './extras.ts'
import type { ChainRules, Family } from './families/family.ts'
import { verifyHeader, withHash } from './header.ts'
import { orderedRoot } from './ordered-root.ts'
import { address, type Codec, type DecodedFields, quantity, struct } from './rlp/codecs.ts'
import { EMPTY_LIST, type EncodedList, encodeList, itemsOf } from './rlp/encoded-list.ts'
import { RlpReader } from './rlp/reader.ts'
import { RlpWriter } from './rlp/writer.ts'
import { envelopeType, writeTransaction } from './transaction.ts'
import { EMPTY_ROOT } from './trie.ts'
import { explainTransactions } from './unknown-forms.ts'

/** A block's transactions and withdrawals, as the header's roots commit to them. */
export interface BlockBody {
  readonly transactions: EncodedList
  readonly transactionHashes: readonly Hex[]
  /** Absent before Shanghai. */
  readonly withdrawals: EncodedList | undefined
  /** Only where the transactions give it, as on Base. */
  readonly timestampMs?: Hex | undefined
  /** The senders and uncle hashes that the reply gave. Never served: compared later, to name a liar. */
  readonly claims: Claimed<Readonly<Record<'senders' | 'uncles', readonly (string | undefined)[]>>>
}

/** For a body that came from no reply. */
export const NO_BODY_CLAIMS: BlockBody['claims'] = new Claimed({ senders: [], uncles: [] })

export type Uncles = readonly BlockHeader[]

const withdrawal: Codec<DecodedFields> = struct([
  ['index', quantity],
  ['validatorIndex', quantity],
  ['address', address],
  ['amount', quantity],
])

/** The body, when the header shows that it is empty and no upstream need be asked. */
export function emptyBodyOf({ fields }: BlockHeader): BlockBody | undefined {
  if (fields.transactionsRoot !== EMPTY_ROOT || (fields.withdrawalsRoot ?? EMPTY_ROOT) !== EMPTY_ROOT) return undefined
  const withdrawals = fields.withdrawalsRoot && EMPTY_LIST
  return { transactions: EMPTY_LIST, transactionHashes: [], withdrawals, claims: NO_BODY_CLAIMS }
}

/** Checks the reply to `eth_getBlockByHash(hash, true)`. */
export function verifyBody(header: BlockHeader, reply: unknown, rules: ChainRules): Checked<BlockBody> {
  const block = asRecord(asPresent(reply), 'the block')
  const claimed = itemsUnder(header.fields.transactionsRoot, block, 'transactions')
  const transactions = encodeTransactions(header, claimed, rules)

  const listRoot = withdrawalListRoot(header, rules.family)
  const withdrawals = listRoot && encodeList(itemsUnder(listRoot, block, 'withdrawals'), withdrawal.write)
  if (withdrawals && orderedRoot(withdrawals) !== listRoot) {
    // The header bears the list out, so this chain has withdrawals although its family has none.
    if (orderedRoot(withdrawals) === header.fields.withdrawalsRoot)
      throw new UnknownForm('withdrawalsRoot', 'withdrawals', rules.family)
    throw new Mismatch('withdrawalsRoot')
  }

  const transactionHashes = itemsOf(transactions).map(keccakHex)
  const claims = {
    senders: claimed.map(({ from }) => remember(from)),
    uncles: Array.isArray(block.uncles) ? block.uncles.slice(0, rules.family.maxUncles + 1).map(remember) : [],
  }
  const timestampMs = rules.family.timestampMsOf?.(header, transactions)
  return {
    value: { transactions, transactionHashes, withdrawals, timestampMs, claims: new Claimed(claims) },
    hasOwnFields: hasOwnFields('transactions', claimed, rules),
    misstated: misstatedHeader(block, header, rules) ?? misstatedTransaction(claimed, header, transactionHashes),
  }
}

/** The root that the list of withdrawals must have, if the block has such a list. */
export function withdrawalListRoot({ fields }: BlockHeader, { hasWithdrawals }: Family): Hex | undefined {
  return fields.withdrawalsRoot && (hasWithdrawals ? fields.withdrawalsRoot : EMPTY_ROOT)
}

/** These headers, if they are all of the block's uncles. `sha3Uncles` covers whole headers, not their hashes. */
export function matchUncles(header: BlockHeader, uncles: Uncles): Uncles | undefined {
  const writer = new RlpWriter()
  writer.list(uncles, (uncle) => writer.raw(rawHeader(uncle)))
  return keccakHex(writer.view()) === header.fields.sha3Uncles ? [...uncles] : undefined
}

export function misstatesUncles({ claims }: BlockBody, uncles: Uncles): boolean {
  return claims.unchecked.uncles.some((claim, index) => deniesHex(claim, uncles[index]?.hash ?? null))
}

export function rawHeader({ encoded }: BlockHeader): Uint8Array {
  if (!encoded) throw new Unverifiable('blockHash', 'sent a header whose encoding is not known')
  return encoded
}

/** rlp([header, transactions, uncles, withdrawals]), where a typed transaction is wrapped as a string. */
export function encodeBlock(
  header: BlockHeader,
  body: Pick<BlockBody, 'transactions' | 'withdrawals'>,
  uncles: Uncles,
): Uint8Array {
  const writer = new RlpWriter(rawHeader(header).length + body.transactions.bytes.length + 4096)
  const mark = writer.openList()
  writer.raw(rawHeader(header))
  writer.list(itemsOf(body.transactions), (each) => (envelopeType(each) === 0 ? writer.raw(each) : writer.string(each)))
  writer.list(uncles, (uncle) => writer.raw(rawHeader(uncle)))
  if (body.withdrawals) writer.list(itemsOf(body.withdrawals), (each) => writer.raw(each))
  writer.closeList(mark)
  return writer.view()
}

export function readWithdrawals(withdrawals: EncodedList): DecodedFields[] {
  return itemsOf(withdrawals).map((encoded) => withdrawal.read(new RlpReader(encoded)))
}

/** Throws unless they give `transactionsRoot`. */
function encodeTransactions({ fields }: BlockHeader, claimed: readonly Claims[], rules: ChainRules): EncodedList {
  const encode = (items: readonly Claims[]): EncodedList => {
    const encoded = encodeList(items, (writer, claims) => writeTransaction(writer, claims, rules))
    if (orderedRoot(encoded) !== fields.transactionsRoot) throw new Mismatch('transactionsRoot')
    return encoded
  }
  try {
    return encode(claimed)
  } catch (error) {
    throw explainTransactions(error, claimed, rules, encode)
  }
}

function itemsUnder(root: Hex, block: Claims, field: string): Claims[] {
  const items = root === EMPTY_ROOT ? asList(block[field] ?? [], field) : asFilledList(block[field], field)
  return items.map((item) => asRecord(item, field))
}

function misstatedHeader(block: Claims, header: BlockHeader, { family }: ChainRules): Check | undefined {
  try {
    withHash(verifyHeader(block, family), header.hash)
    return undefined
  } catch (error) {
    // The reply's copy of the header is never served, so one that merely lacks a field does no harm.
    return error instanceof Mismatch ? error.check : undefined
  }
}

function misstatedTransaction(claimed: Claims[], header: BlockHeader, hashes: readonly Hex[]): Check | undefined {
  if (claimed.some(({ hash }, index) => deniesHex(hash, hashes[index] as Hex))) return 'transactionHash'
  return claimed.some((claims, index) => deniesPosition(claims, header, index)) ? 'position' : undefined
}
