import { receiptFetcher } from '../../execution/fetch-receipts.ts'
import type { NodeClient } from '../../node/host.ts'
import { pause } from '../../node/retry.ts'
import { ignoreRefusal } from '../../quorum/refusal.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { withDeadline } from '../../runtime/request.ts'
import { type Fault, isFailure } from '../../upstream/failure.ts'
import type { Topic } from '../../upstream/health.ts'
import type { Exchange, Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { Missing } from '../../verify/errors.ts'

export const PARTS = ['block', 'receipts', 'logs'] as const
export type AuditedReply = (typeof PARTS)[number]
export type Replies = Readonly<Record<AuditedReply, readonly Exchange[] | Fault>>

const TRIES = 3
const RETRY_MS = 100
/** A pause that it asks for is waited out this often, and for this long in all, for one reply. */
const PAUSES = 8
const PATIENCE_MS = 65_000
/** After this many replies of a kind that never came, it is rested for a multiple of the time that the last one cost. */
const SILENT_RUN = 3
const REST_FACTOR = 8

interface Silence {
  readonly run: number
  readonly fault: Fault
  readonly restsUntil: number
}

/** Asks one upstream about blocks, and keeps its replies as they came. */
export class Interview {
  readonly upstream: Upstream
  readonly #chain: NodeClient
  readonly #silences = new Map<Topic, Silence>()

  constructor(chain: NodeClient, upstream: Upstream) {
    this.#chain = chain
    this.upstream = upstream
  }

  /** Above finality the logs are asked for by hash, since a range could honestly be answered from a fork. */
  async about(header: TrustedHeader, isFinal: boolean, signal: AbortSignal): Promise<Replies> {
    const { number } = header.fields
    const hashes = async (): Promise<readonly Hex[]> => {
      const { timeout } = this.#chain.config
      const known = withDeadline(
        timeout,
        (request) => this.#chain.execution.blocks.transactionHashes(header, request),
        signal,
      )
      return (await known.catch(ignoreRefusal))?.value ?? Promise.reject(new Missing())
    }
    const fetchReceipts = receiptFetcher(header, hashes, () => {})
    const filter = isFinal ? { fromBlock: number, toBlock: number } : { blockHash: header.hash }
    const [block, receipts] = await Promise.all([
      this.#ask('body', header, signal, (send) => send('eth_getBlockByNumber', number, true)),
      this.#ask('receipts', header, signal, (send) => fetchReceipts(send, this.upstream)),
    ])
    // After the receipts, which show that it had the block by then.
    const logs = await this.#ask('logs', header, signal, (send) => send('eth_getLogs', filter))
    return { block, receipts, logs }
  }

  async #ask(
    topic: Topic,
    { number }: TrustedHeader,
    signal: AbortSignal,
    ask: (send: Send) => Promise<unknown>,
  ): Promise<Exchange[] | Fault> {
    const { upstream } = this
    const query: UpstreamQuery<unknown> = { topic, description: `block ${number}`, block: number, run: ask }
    const start = performance.now()
    const silence = this.#silences.get(topic)
    if (silence && start < silence.restsUntil) return silence.fault
    for (let [failures, pauses] = [0, 0]; ; ) {
      const outcome = await withDeadline(this.#chain.config.timeout, (request) => upstream.ask(query, request), signal)
      if ('value' in outcome) {
        this.#silences.delete(topic)
        return upstream.exchangesOn(query)
      }
      const { fault } = outcome
      if (!isFailure(fault, 'busy', 'rateLimited', 'timeout', 'unreachable', 'error', 'malformed')) return fault
      const mayRetry = isFailure(fault, 'busy', 'rateLimited') ? ++pauses < PAUSES : ++failures < TRIES
      const resumeAt = Math.max(upstream.client.pausedUntil, performance.now() + RETRY_MS)
      if (!mayRetry || resumeAt > start + PATIENCE_MS || signal.aborted) {
        if (!isFailure(fault, 'error', 'malformed')) this.#noteSilence(topic, fault, start)
        return fault
      }
      await pause(resumeAt - performance.now(), signal)
    }
  }

  #noteSilence(topic: Topic, fault: Fault, askedAt: number): void {
    const now = performance.now()
    const run = (this.#silences.get(topic)?.run ?? 0) + 1
    this.#silences.set(topic, { run, fault, restsUntil: run < SILENT_RUN ? 0 : now + REST_FACTOR * (now - askedAt) })
  }
}
