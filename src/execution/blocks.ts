import type { ForkSchedule } from '../consensus/fork-schedule.ts'
import { type Assured, agreedHeader, combine, derive } from '../quorum/assured.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { JsonObject } from '../runtime/json.ts'
import { scheduleFor } from '../runtime/platform.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { BlockBody, Uncles } from '../verify/body.ts'
import { BLOB_TYPE, partiesOf, scheduledBlobGasPrice } from '../verify/derived.ts'
import type { LogMatcher } from '../verify/log-filter.ts'
import type { Proven } from '../verify/proven.ts'
import { type BlockLog, placeLogs, type Receipt, readLogs, readReceipts } from '../verify/read-receipts.ts'
import { misstatedParties, type Parties } from '../verify/receipt-claims.ts'
import type { OutcomeField } from '../verify/receipts.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { envelopeType, readTransaction, type Transaction } from '../verify/transaction.ts'
import type { BlockCoverage } from './block-coverage.ts'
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
}

interface Deps {
  readonly upstreams: Pick<UpstreamSet, 'rules'>
  readonly forks: ForkSchedule
  readonly coverage: BlockCoverage
  readonly proven: ProvenBlocks
  readonly voted: VotedBlocks
}

/** A block's contents for clients: proven where the header covers them, and otherwise voted on. */
export class Blocks {
  readonly coverage: BlockCoverage
  readonly proven: ProvenBlocks
  readonly voted: VotedBlocks
  readonly #upstreams: Pick<UpstreamSet, 'rules'>
  readonly #forks: ForkSchedule

  constructor({ upstreams, forks, coverage, proven, voted }: Deps) {
    this.coverage = coverage
    this.#upstreams = upstreams
    this.#forks = forks
    this.proven = proven
    this.voted = voted
  }

  /**
   * Every log of the block that matches. It is filtered here from all the block's logs, so no upstream can drop one.
   * Those are proven, or where the header cannot prove them, voted on.
   */
  async logs(header: TrustedHeader, matcher: LogMatcher, request: RequestContext): Promise<Assured<BlockLog[]>> {
    if (header.isSkipped) return derive(agreedHeader(header), () => [])
    return (
      this.coverage.noLogs(header, matcher) ??
      (await this.coverage.ifProvable(header, () => this.#provenLogs(header, matcher, request))) ??
      derive(await this.voted.logs(header, request), (all) =>
        all.filter((log) => matcher.matches(log.address, log.topics)),
      )
    )
  }

  async block(header: TrustedHeader, request: RequestContext): Promise<Assured<BlockDetails | Voted<VotedBlock>>> {
    const parts = await this.coverage.ifProvable(header, () => this.proven.bodyWithUncles(header, request))
    if (!parts) return derive(await this.voted.block(header, request), (voted) => ({ voted }))
    const votedFields = (await this.voted.ownBlockFields(header, request))?.value
    return derive(combine(parts), ([body, uncles]) => ({ header, body, uncles, votedFields }))
  }

  async transactionHashes(header: TrustedHeader, request: RequestContext): Promise<Assured<readonly Hex[]>> {
    const body = await this.coverage.ifProvable(header, () => this.proven.body(header, request))
    return body
      ? derive(body, (each) => each.transactionHashes)
      : derive(await this.voted.block(header, request), hashesIn)
  }

  /** All of them, or the one at index `only` if there is one. Each is decoded only when it is taken. */
  async transactions(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<TransactionDetails | Voted>>> {
    return (
      (await this.coverage.ifProvable(header, () => this.#provenTransactions(header, request, only))) ??
      derive(await this.voted.block(header, request), (block) =>
        pick(block.transactions, only).map((voted) => ({ voted })),
      )
    )
  }

  /** Each is decoded only when it is taken. Voted receipts ignore `only`: nothing ties their order to the body's. */
  async receipts(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<ReceiptDetails | Voted>>> {
    return (
      (await this.coverage.ifProvable(header, () => this.#provenReceipts(header, request, only))) ??
      derive(await this.voted.receipts(header, request), (all) => all.map((voted) => ({ voted })))
    )
  }

  async #provenLogs(header: TrustedHeader, matcher: LogMatcher, request: RequestContext): Promise<Assured<BlockLog[]>> {
    const receipts = await this.proven.receipts(header, request)
    await scheduleFor(receipts.value.encoded.ends.length)
    const logs = derive(receipts, (all) => readLogs(all, matcher.matches, matcher.mayMatchBloom))
    // Blooms often say "maybe" wrongly, so the body is fetched only once a log needs its transaction's hash.
    if (logs.value.length === 0) return derive(logs, () => [])
    const [, body] = await this.proven.receiptsWithBody(header, request)
    return derive(combine([logs, body]), ([found, places]) => placeLogs(found, header, places))
  }

  async #provenTransactions(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<TransactionDetails>>> {
    const { proven, voted } = this
    const { family } = this.#upstreams.rules
    const known = await voted.extras('transactions', header, request)
    const body = await proven.body(header, request)
    const parts = combine([body, await proven.senders(body, request)])
    const extras = known ?? (await voted.ownFields('transactions', body, request))
    return derive(parts, function* ([{ transactions, transactionHashes, timestampMs }, senders]) {
      for (const [index, from] of pick([...senders.entries()], only)) {
        const [hash, transaction] = [
          transactionHashes[index] as Hex,
          readTransaction(itemAt(transactions, index), family),
        ]
        yield { header, timestampMs, index, hash, transaction, from, votedFields: extras?.value[index] }
      }
    })
  }

  async #provenReceipts(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<Iterable<ReceiptDetails>>> {
    const { proven, voted } = this
    const { family } = this.#upstreams.rules
    const known = await voted.extras('receipts', header, request)
    const [receipts, body] = await proven.receiptsWithBody(header, request)
    const parts = combine([receipts, body, await proven.senders(body, request)])
    const extras = known ?? (await voted.ownFields('receipts', receipts, request))
    const blobGasPrice = await this.#blobGasPrice(body, request, only)
    return derive(parts, function* ([all, { transactions, transactionHashes, timestampMs }, senders]) {
      const { outcome } = all
      for (const receipt of readReceipts(all, family, only)) {
        const { index } = receipt
        const [hash, transaction] = [
          transactionHashes[index] as Hex,
          readTransaction(itemAt(transactions, index), family),
        ]
        const { contractAddress, ...fields } = extras?.value[index] ?? {}
        const derived = partiesOf(transaction, senders[index] as Hex, receipt.trailer.depositNonce)
        // An unsigned transaction does not hold the nonce that its creation used, so that address is a voted field.
        const parties =
          derived.to || contractAddress === undefined ? derived : ({ ...derived, contractAddress } as Parties)
        proven.blame(receipts, misstatedParties(all.claims[index], parties), { topic: 'receipts', header })
        const votedFields = extras && fields
        yield { header, timestampMs, index, hash, transaction, receipt, parties, outcome, blobGasPrice, votedFields }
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
    const scheduled = scheduledBlobGasPrice(block, await this.#forks.blobScheduleFor(block, request))
    return scheduled ?? (await this.voted.blobGasPrice(block, hash, index, request)).value
  }
}

function pick<T>(items: readonly T[], only: number | undefined): readonly T[] {
  return only === undefined ? items : items.slice(only, only + 1)
}
