import type { ForkSchedule } from '../consensus/fork-schedule.ts'
import { type Agreed, type Assured, agreedHeader, combine, derive, deriveByJob } from '../quorum/assured.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type JsonObject, stringifyJson } from '../runtime/json.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { BlockBody } from '../verify/body.ts'
import { BLOB_TYPE, scheduledBlobGasPrice } from '../verify/derived.ts'
import type { Check } from '../verify/errors.ts'
import type { Proven } from '../verify/proven.ts'
import { itemAt } from '../verify/rlp/encoded-list.ts'
import { envelopeType } from '../verify/transaction.ts'
import type { BlockCoverage } from './block-coverage.ts'
import {
  type BlockDetails,
  hashesIn,
  type ReceiptList,
  type TransactionList,
  type Voted,
  type VotedBlock,
} from './block-items.ts'
import {
  EVERY_LOG,
  hasLogsJob,
  type LogSearchTerms,
  logsJob,
  NO_LOGS,
  type WrittenLogs,
  writeLogs,
} from './logs/log-json.ts'
import type { ProvenBlocks } from './proven-blocks.ts'
import type { VotedBlocks } from './voted-blocks.ts'

export interface ProvenReceipts {
  readonly list: ReceiptList
  /** For the first `misstated` that decoding them finds. */
  blame(check: Check | undefined): void
}

interface Deps {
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
  readonly #forks: ForkSchedule

  constructor({ forks, coverage, proven, voted }: Deps) {
    this.coverage = coverage
    this.#forks = forks
    this.proven = proven
    this.voted = voted
  }

  /**
   * Every log of the block that matches. It is filtered here from all the block's logs, so no upstream can drop one.
   * Those are proven, or where the header cannot prove them, voted on.
   */
  async logs(header: TrustedHeader, search: LogSearchTerms, request: RequestContext): Promise<Assured<WrittenLogs>> {
    const { matcher } = search
    const none = header.isSkipped ? agreedHeader(header) : this.coverage.noLogs(header, matcher)
    if (none) return derive<unknown, WrittenLogs>(none, () => NO_LOGS)
    return (
      (await this.coverage.ifProvable(header, () => this.#provenLogs(header, search, request))) ??
      derive(await this.voted.logs(header, request), (all) =>
        writeLogs(all.filter((log) => matcher.matches(log.address, log.topics))),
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

  async transactions(
    header: TrustedHeader,
    request: RequestContext,
  ): Promise<Assured<TransactionList | Voted<readonly JsonObject[]>>> {
    return (
      (await this.coverage.ifProvable(header, () => this.#provenTransactions(header, request))) ??
      derive(await this.voted.block(header, request), ({ transactions }) => ({ voted: transactions }))
    )
  }

  /** With `only`, the list is complete for the receipt at that index alone. */
  async receipts(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<ProvenReceipts | Voted<readonly JsonObject[]>>> {
    return (
      (await this.coverage.ifProvable(header, () => this.#provenReceipts(header, request, only))) ??
      derive(await this.voted.receipts(header, request), (voted) => ({ voted }))
    )
  }

  async #provenLogs(
    header: TrustedHeader,
    { text }: LogSearchTerms,
    request: RequestContext,
  ): Promise<Assured<WrittenLogs>> {
    const { proven } = this
    // Blooms often say "maybe" wrongly, so the body is fetched only once a log needs its transaction's hash.
    if (text !== EVERY_LOG && !proven.isCached('body', header)) {
      const hasLogs = await deriveByJob(await proven.receipts(header, request), hasLogsJob, ({ encoded }) => [
        { encoded, filter: text },
        encoded.bytes.length,
      ])
      if (!hasLogs.value) return derive(hasLogs, () => NO_LOGS)
    }
    return deriveByJob(
      combine(await proven.receiptsWithBody(header, request)),
      logsJob,
      ([{ encoded }, { transactionHashes, timestampMs }]) => [
        { encoded, filter: text, header, transactionHashes, timestampMs },
        encoded.bytes.length,
      ],
    )
  }

  async #provenTransactions(header: TrustedHeader, request: RequestContext): Promise<Assured<TransactionList>> {
    const { proven, voted } = this
    const known = await voted.extras('transactions', header, request)
    const body = await proven.body(header, request)
    const parts = combine([body, await proven.senders(body, request)])
    const extras = known ?? (await voted.ownFields('transactions', body, request))
    return derive(parts, ([each, senders]) => transactionList(header, each, senders, extras))
  }

  async #provenReceipts(
    header: TrustedHeader,
    request: RequestContext,
    only?: number,
  ): Promise<Assured<ProvenReceipts>> {
    const { proven, voted } = this
    const voteOrProof = voted.extras('receipts', header, request).then(async (known) => {
      await proven.receipts(header, request)
      return known
    })
    const [known] = await Promise.all([voteOrProof, proven.body(header, request)])
    const [receipts, body] = await proven.receiptsWithBody(header, request)
    const parts = combine([receipts, body, await proven.senders(body, request)])
    const extras = known ?? (await voted.ownFields('receipts', receipts, request))
    const blobGasPrice = await this.#blobGasPrice(body, request, only)
    return derive(parts, ([{ encoded, outcome, claims }, each, senders]) => ({
      list: {
        ...transactionList(header, each, senders, extras),
        ...{ encoded, outcome, blobGasPrice, claimedParties: claims.map(({ unchecked }) => unchecked) },
      },
      blame: (check: Check | undefined): void => proven.blame(receipts, check, { topic: 'receipts', header }),
    }))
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

function transactionList(
  header: TrustedHeader,
  { transactions, transactionHashes, timestampMs }: BlockBody,
  senders: readonly Hex[],
  extras: Agreed<JsonObject[]> | undefined,
): TransactionList {
  return {
    header,
    transactions,
    transactionHashes,
    timestampMs,
    senders,
    extras: extras && stringifyJson(extras.value),
  }
}
