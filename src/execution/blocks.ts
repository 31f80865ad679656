import { type Assured, combine, derive } from '../quorum/assured.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { JsonObject } from '../runtime/json.ts'
import { scheduleFor } from '../runtime/platform.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { BlockBody, Uncles } from '../verify/body.ts'
import { BLOB_TYPE, partiesOf, scheduledBlobGasPrice } from '../verify/derived.ts'
import type { LogMatcher } from '../verify/log-filter.ts'
import { type Proven, proveNoLogs } from '../verify/proven.ts'
import { type BlockLog, placeLogs, type Receipt, readLogs, readReceipts } from '../verify/read-receipts.ts'
import { misstatedParties, type Parties } from '../verify/receipt-claims.ts'
import type { OutcomeField } from '../verify/receipts.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { envelopeType, readTransaction, type Transaction } from '../verify/transaction.ts'
import type { ProvenBlocks } from './proven-blocks.ts'
import { hashesIn, type VotedBlock, type VotedBlocks } from './voted-blocks.ts'

/** As a quorum gave it, where the header proves too little. */
export interface Voted<T = JsonObject> {
  readonly voted: T
}

export interface BlockDetails {
  readonly header: TrustedHeader
  readonly body: BlockBody
  readonly uncles: Uncles
}

export interface TransactionDetails {
  readonly header: TrustedHeader
  readonly index: number
  readonly hash: Hex
  readonly transaction: Transaction
  readonly from: Hex
  /** A rollup's own fields, which no root covers. A quorum gave them, and they do not lower the label. */
  readonly votedFields: JsonObject | undefined
}

export interface ReceiptDetails extends Omit<TransactionDetails, 'from'> {
  readonly receipt: Receipt
  readonly parties: Parties
  readonly outcome: OutcomeField
  /** Derived where the blob schedule is known, and otherwise a voted field too. */
  readonly blobGasPrice: Hex | undefined
}

/** A block's contents for clients: proven where the header covers them, and otherwise voted on. */
export class Blocks {
  readonly proven: ProvenBlocks
  readonly voted: VotedBlocks
  readonly #upstreams: Pick<UpstreamSet, 'rules'>

  constructor(upstreams: Pick<UpstreamSet, 'rules'>, proven: ProvenBlocks, voted: VotedBlocks) {
    this.#upstreams = upstreams
    this.proven = proven
    this.voted = voted
  }

  /**
   * Every log of the block that matches. It is filtered here from all the block's receipts, so no upstream can drop
   * one. The receipts are proven, or where the header cannot prove them, voted on.
   */
  async logs(header: TrustedHeader, matcher: LogMatcher, request: RequestContext): Promise<Assured<BlockLog[]>> {
    const none = proveNoLogs(header, matcher, this.#upstreams.rules.family)
    if (none) return none
    if (!this.proven.isProvable(header))
      return derive(await this.voted.logs(header, request), (all) =>
        all.filter((log) => matcher.matches(log.address, log.topics)),
      )
    const receipts = await this.proven.receipts(header, request)
    await scheduleFor(receipts.value.encoded.ends.length)
    const logs = derive(receipts, (all) => readLogs(all, matcher.matches, matcher.mayMatchBloom))
    // Blooms often say "maybe" wrongly, so the body is fetched only once a log needs its transaction's hash.
    if (logs.value.length === 0) return derive(logs, () => [])
    const [, body] = await this.proven.receiptsWithBody(header, request)
    return derive(combine([logs, body]), ([found, { transactionHashes }]) =>
      placeLogs(found, header, transactionHashes),
    )
  }

  async block(header: TrustedHeader, request: RequestContext): Promise<Assured<BlockDetails | Voted<VotedBlock>>> {
    if (!this.proven.isProvable(header)) return derive(await this.voted.block(header, request), (voted) => ({ voted }))
    return derive(combine(await this.proven.bodyWithUncles(header, request)), ([body, uncles]) => ({
      header,
      body,
      uncles,
    }))
  }

  async transactionHashes(header: TrustedHeader, request: RequestContext): Promise<Assured<readonly Hex[]>> {
    if (!this.proven.isProvable(header)) return derive(await this.voted.block(header, request), hashesIn)
    return derive(await this.proven.body(header, request), (body) => body.transactionHashes)
  }

  /** All of them, or the one at index `only` if there is one. Each is decoded only when it is taken. */
  async transactions(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<TransactionDetails | Voted>>> {
    const pick = <T>(items: readonly T[]): readonly T[] => (only === undefined ? items : items.slice(only, only + 1))
    if (!this.proven.isProvable(header))
      return derive(await this.voted.block(header, request), (block) =>
        pick(block.transactions).map((voted) => ({ voted })),
      )
    const { family } = this.#upstreams.rules
    const extras = await this.voted.extras('transactions', header, request)
    const body = await this.proven.body(header, request)
    return derive(combine([body, await this.proven.senders(body, request)]), function* ([block, senders]) {
      for (const [index, from] of pick([...senders.entries()])) {
        const [hash, transaction] = [
          block.transactionHashes[index] as Hex,
          readTransaction(itemAt(block.transactions, index), family),
        ]
        yield { header, index, hash, transaction, from, votedFields: extras?.value[index] }
      }
    })
  }

  /** Each is decoded only when it is taken. Voted receipts ignore `only`: nothing ties their order to the body's. */
  async receipts(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<ReceiptDetails | Voted>>> {
    const { proven } = this
    if (!proven.isProvable(header))
      return derive(await this.voted.receipts(header, request), (all) => all.map((voted) => ({ voted })))
    const { family } = this.#upstreams.rules
    const extras = await this.voted.extras('receipts', header, request)
    const [receipts, body] = await proven.receiptsWithBody(header, request)
    const parts = combine([receipts, body, await proven.senders(body, request)])
    const blobGasPrice = await this.#blobGasPrice(body, request, only)
    return derive(parts, function* ([all, { transactions, transactionHashes }, senders]) {
      for (const receipt of readReceipts(all, family, only)) {
        const { index } = receipt
        const [hash, transaction] = [
          transactionHashes[index] as Hex,
          readTransaction(itemAt(transactions, index), family),
        ]
        const { contractAddress, ...votedFields } = extras?.value[index] ?? {}
        const derived = partiesOf(transaction, senders[index] as Hex, receipt.trailer.depositNonce)
        // An unsigned transaction does not hold the nonce that its creation used, so that address is a voted field.
        const parties =
          derived.to || contractAddress === undefined ? derived : ({ ...derived, contractAddress } as Parties)
        proven.blame(receipts, misstatedParties(all.claims[index], parties), { topic: 'receipts', header })
        yield {
          header,
          index,
          hash,
          transaction,
          receipt,
          parties,
          outcome: all.outcome,
          blobGasPrice,
          votedFields: extras && votedFields,
        }
      }
    })
  }

  /** Nothing unless one of the wanted transactions carries blobs. */
  async #blobGasPrice(
    { block, value: body }: Proven<BlockBody>,
    request: RequestContext,
    only?: number,
  ): Promise<Hex | undefined> {
    const index = body.transactionHashes.findIndex(
      (_, each) => each === (only ?? each) && envelopeType(itemAt(body.transactions, each)) === BLOB_TYPE,
    )
    const hash = body.transactionHashes[index]
    if (!hash) return undefined
    const scheduled = scheduledBlobGasPrice(block, this.#upstreams.rules.blobSchedule)
    return scheduled ?? (await this.voted.blobGasPrice(block, hash, index, request)).value
  }
}
