import { receiptFetcher } from '../../execution/fetch-receipts.ts'
import type { NodeClient } from '../../node/host.ts'
import { ignoreRefusal } from '../../quorum/refusal.ts'
import { sleep } from '../../runtime/async.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { withDeadline } from '../../runtime/request.ts'
import { type Fault, isFailure } from '../../upstream/failure.ts'
import type { Topic } from '../../upstream/health.ts'
import type { Exchange, Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { Missing } from '../../verify/errors.ts'

export const REPLY_KINDS = ['block', 'receipts', 'logs'] as const
export type ReplyKind = (typeof REPLY_KINDS)[number]
export type Replies = Readonly<Record<ReplyKind, readonly Exchange[] | Fault>>

const TRIES = 3
const RETRY_MS = 100
/** For one reply, an upstream's requests for a pause are honoured this often, and for this long in all. */
const MAX_PAUSES = 8
const MAX_WAIT_MS = 65_000
/** After this many unanswered calls in a row, a topic is skipped for a multiple of the time that the last one took. */
const OUTAGE_AFTER = 3
const BACKOFF_FACTOR = 8

interface Outage {
  readonly failures: number
  readonly fault: Fault
  readonly skippedUntil: number
}

/** Asks one upstream about blocks, and keeps its replies as they came. */
export class ReplyFetcher {
  readonly upstream: Upstream
  readonly #chain: NodeClient
  readonly #signal: AbortSignal
  readonly #outages = new Map<Topic, Outage>()

  constructor(chain: NodeClient, upstream: Upstream, signal: AbortSignal) {
    this.#chain = chain
    this.upstream = upstream
    this.#signal = signal
  }

  /** Above finality the logs are asked for by hash, since a range could honestly be answered from a fork. */
  async fetch(header: TrustedHeader, isFinal: boolean): Promise<Replies> {
    const { number } = header.fields
    const signal = this.#signal
    const hashes = async (): Promise<readonly Hex[]> => {
      const { config, execution } = this.#chain
      const known = withDeadline(config.timeout, (step) => execution.blocks.transactionHashes(header, step), signal)
      return (await known.catch(ignoreRefusal))?.value ?? Promise.reject(new Missing())
    }
    const fetchReceipts = receiptFetcher(header, hashes, () => {})
    const filter = isFinal ? { fromBlock: number, toBlock: number } : { blockHash: header.hash }
    const [block, receipts] = await Promise.all([
      this.#ask('body', header.number, (send) => send('eth_getBlockByNumber', number, true)),
      this.#ask('receipts', header.number, (send) => fetchReceipts(send, this.upstream)),
    ])
    // The logs come after the receipts, which show that the upstream had the block by then.
    const logs = await this.#ask('logs', header.number, (send) => send('eth_getLogs', filter))
    return { block, receipts, logs }
  }

  async #ask(topic: Topic, block: number, run: (send: Send) => Promise<unknown>): Promise<Exchange[] | Fault> {
    const { upstream } = this
    const signal = this.#signal
    const query: UpstreamQuery<unknown> = { topic, description: `block ${block}`, block, run }
    const start = performance.now()
    const outage = this.#outages.get(topic)
    if (outage && start < outage.skippedUntil) return outage.fault
    for (let [failures, pauses] = [0, 0]; ; ) {
      const outcome = await withDeadline(this.#chain.config.timeout, (request) => upstream.ask(query, request), signal)
      if ('value' in outcome) {
        this.#outages.delete(topic)
        return upstream.exchangesOn(query)
      }
      const { fault } = outcome
      if (!isFailure(fault, 'busy', 'rateLimited', 'timeout', 'unreachable', 'error', 'malformed')) return fault
      const mayRetry = isFailure(fault, 'busy', 'rateLimited') ? ++pauses < MAX_PAUSES : ++failures < TRIES
      const resumeAt = Math.max(upstream.client.pausedUntil, performance.now() + RETRY_MS)
      if (!mayRetry || resumeAt > start + MAX_WAIT_MS || signal.aborted) {
        if (!isFailure(fault, 'error', 'malformed')) this.#noteOutage(topic, fault, start)
        return fault
      }
      await sleep(resumeAt - performance.now(), signal)
    }
  }

  #noteOutage(topic: Topic, fault: Fault, askedAt: number): void {
    const now = performance.now()
    const failures = (this.#outages.get(topic)?.failures ?? 0) + 1
    const skippedUntil = failures < OUTAGE_AFTER ? 0 : now + BACKOFF_FACTOR * (now - askedAt)
    this.#outages.set(topic, { failures, fault, skippedUntil })
  }
}
