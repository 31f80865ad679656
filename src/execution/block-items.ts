// A block's transactions and receipts, decoded one by one from what was proven. All is plain data, so a job can do it.
import type { Hex } from '../runtime/bytes.ts'
import type { JsonObject } from '../runtime/json.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import type { BlockBody, Uncles } from '../verify/body.ts'
import { Claimed } from '../verify/claims.ts'
import { partiesOf } from '../verify/derived.ts'
import type { Check } from '../verify/errors.ts'
import type { Family } from '../verify/families/family.ts'
import { type Receipt, readReceipts } from '../verify/read-receipts.ts'
import { misstatedParties, type Parties, type ReceiptClaims } from '../verify/receipt-claims.ts'
import type { BlockReceipts, OutcomeField } from '../verify/receipts.ts'
import { parseReply } from '../verify/reply.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { readTransaction, type Transaction } from '../verify/transaction.ts'

export type VotedBlock = JsonObject & { readonly transactions: readonly (JsonObject & { readonly hash: Hex })[] }

/** As a quorum gave it, where the header proves too little. */
export interface Voted<T = JsonObject> {
  readonly voted: T
}

export interface BlockDetails {
  readonly header: BlockHeader
  readonly body: BlockBody
  readonly uncles: Uncles
  /** The chain's own fields, which no root covers. A quorum gave them, and they do not lower the label. */
  readonly votedFields: JsonObject | undefined
}

export interface TransactionDetails extends Pick<BlockDetails, 'header' | 'votedFields'> {
  readonly timestampMs: Hex | undefined
  readonly index: number
  readonly hash: Hex
  readonly transaction: Transaction
  readonly from: Hex
}

export interface ReceiptDetails extends Omit<TransactionDetails, 'from'> {
  readonly receipt: Receipt
  readonly parties: Parties
  readonly outcome: OutcomeField
  /** Derived where the blob schedule is known, and otherwise a voted field too. */
  readonly blobGasPrice: Hex | undefined
  /** Set if the reply that was proven gave other parties than these. */
  readonly misstated: Check | undefined
}

export interface TransactionList extends Omit<BlockBody, 'claims' | 'withdrawals'> {
  readonly header: BlockHeader
  readonly senders: readonly Hex[]
  /** Each item's voted fields, as JSON text: a parsed number above 2^53 cannot pass to another thread. */
  readonly extras: string | undefined
}

export interface ReceiptList extends TransactionList, Omit<BlockReceipts, 'claims'> {
  readonly blobGasPrice: Hex | undefined
  /** Never served: only compared, to name a liar. */
  readonly claimedParties: readonly ReceiptClaims['unchecked'][]
}

export function hashesIn({ transactions }: VotedBlock): Hex[] {
  return transactions.map((transaction) => transaction.hash)
}

/** All of them, or the one at index `only` if there is one. */
export function* transactionsIn(list: TransactionList, family: Family, only?: number): Generator<TransactionDetails> {
  const { header, timestampMs } = list
  const extras = extrasOf(list)
  for (const [index, from] of list.senders.entries()) {
    if (index !== (only ?? index)) continue
    const transaction = readTransaction(itemAt(list.transactions, index), family)
    const hash = list.transactionHashes[index] as Hex
    yield { header, timestampMs, index, hash, transaction, from, votedFields: extras?.[index] }
  }
}

export function* receiptsIn(list: ReceiptList, family: Family, only?: number): Generator<ReceiptDetails> {
  const { header, timestampMs, outcome, blobGasPrice } = list
  const extras = extrasOf(list)
  for (const receipt of readReceipts(list, family, only)) {
    const { index } = receipt
    const transaction = readTransaction(itemAt(list.transactions, index), family)
    const hash = list.transactionHashes[index] as Hex
    const { contractAddress, ...fields } = extras?.[index] ?? {}
    const derived = partiesOf(transaction, list.senders[index] as Hex, receipt.trailer.depositNonce)
    // An unsigned transaction does not hold the nonce that its creation used, so that address is a voted field.
    const parties = derived.to || contractAddress === undefined ? derived : ({ ...derived, contractAddress } as Parties)
    const claimed = list.claimedParties[index]
    const misstated = misstatedParties(claimed && new Claimed(claimed), parties)
    const votedFields = extras && fields
    yield {
      header,
      timestampMs,
      index,
      hash,
      transaction,
      receipt,
      parties,
      outcome,
      blobGasPrice,
      votedFields,
      misstated,
    }
  }
}

function extrasOf({ extras }: TransactionList): JsonObject[] | undefined {
  return extras === undefined ? undefined : (parseReply(extras) as JsonObject[])
}
