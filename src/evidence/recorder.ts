import { setImmediate } from 'node:timers/promises'
import { LRUCache } from 'lru-cache'
import { receiptFetcher } from '../execution/fetch-receipts.ts'
import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Finding } from '../runtime/status.ts'
import type { Exchange, Send } from '../upstream/send.ts'
import type { FaultObserver, FaultReport, QuerySubject, Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { callsTo } from './case.ts'
import { findDissent, namesBlock, voicesOf } from './dissent.ts'
import type { Accusation, EvidenceWriter } from './evidence-writer.ts'
import { gatherTruth } from './gather-truth.ts'
import type { Secrets } from './secrets.ts'

/** Senders and hashes are checked only once an answer needs them, so accepted replies are kept a while. */
const ACCEPTED_BYTES: number = 16 * 1024 * 1024
/** For each upstream. Each open charge holds its reply. */
const MAX_OPEN = 32
/** Seeking the truth can catch further lies, so one that left no file is not looked into again at once. */
const UNPROVEN_MS = 10_000

interface Open {
  readonly upstream: Upstream
  count: number
  done?: Promise<void>
}

/** Turns the lies that the proxy catches into evidence, beside the requests and never in their way. */
export class Recorder implements FaultObserver {
  onFiled: ((accusation: Accusation, file: string) => void) | undefined
  readonly #chain: NodeClient
  readonly writer: EvidenceWriter
  readonly #secrets: Secrets
  readonly #accepted = new LRUCache<string, string>({
    maxSize: ACCEPTED_BYTES,
    sizeCalculation: ({ length }) => length,
  })
  readonly #open = new Map<string, Open>()
  readonly #unproven = new LRUCache<string, true>({ max: 1024, ttl: UNPROVEN_MS })

  constructor(chain: NodeClient, writer: EvidenceWriter, secrets: Secrets) {
    this.#chain = chain
    this.writer = writer
    this.#secrets = secrets
  }

  get findings(): readonly Finding[] {
    return this.writer.recent
  }

  onAccepted(upstream: Upstream, subject: QuerySubject): void {
    if (!subject.header || (subject.topic !== 'body' && subject.topic !== 'receipts')) return
    this.#accepted.set(keyOf(upstream, subject), JSON.stringify(upstream.exchangesOn(subject)))
  }

  onFault(report: FaultReport): void {
    const { upstream, check, block, subject } = report
    const { log, metrics, config, closing } = this.#chain
    const calls = upstream.exchangesOn(subject)
    const key = JSON.stringify([keyOf(upstream, subject), check, block, calls[0]?.request])
    const same = this.#open.get(key)
    if (same) same.count++
    if (same || this.#unproven.has(key)) return
    if ([...this.#open.values()].filter((open) => open.upstream === upstream).length >= MAX_OPEN) {
      metrics.evidence.inc({ chain: config.name, result: 'failed' })
      log.warn(
        { upstream: upstream.name, block },
        'could not write evidence: lies come faster than they can be written',
      )
      return
    }
    const open: Open = { upstream, count: 1 }
    this.#open.set(key, open)
    open.done = withDeadline(config.timeout, (request) => this.#record(report, calls, open, request), closing)
      .then((file) => void (file || this.#unproven.set(key, true)))
      .catch((error: unknown) => log.error({ err: error }, 'could not write evidence'))
      .finally(() => this.#open.delete(key))
  }

  /** Resolves once the charges so far have been dealt with. */
  async settled(): Promise<void> {
    await Promise.all([...this.#open.values()].map(({ done }) => done))
  }

  async #record(
    report: FaultReport,
    heard: Exchange[],
    open: Open,
    request: RequestContext,
  ): Promise<string | undefined> {
    const { upstream, check, subject } = report
    const {
      upstreams,
      consensus: { canonical },
    } = this.#chain
    const time = new Date().toISOString()
    const others = new Map(upstreams.all.map((each) => [each, each.exchangesOn(subject)]))
    // As of now: a block that becomes final later may have had a fork when the reply was sent.
    const finalHeight = canonical.finalized?.number ?? -1
    const calls = heard.length > 0 ? heard : await this.#recall(upstream, subject, request)
    const header = subject.header ?? (await this.#headerFor(report, calls, request))
    if (!header || calls.length === 0) return undefined
    // The answer that caught the lie goes out first.
    if (report.vote) await setImmediate()
    const input = { header, calls, isFinal: header.number <= finalHeight }
    const vote =
      report.vote && namesBlock(input)
        ? findDissent(upstream.name, {
            ...report.vote,
            quorum: upstreams.quorum,
            voices: voicesOf(others, this.#secrets),
          })
        : undefined
    if (report.vote && !vote) return undefined
    const accusation = { ...input, upstream, check, vote, time, count: open.count }
    const file = await this.writer.file(accusation, async () => (vote ? {} : gatherTruth(this.#chain, input, request)))
    if (!file) return undefined
    this.writer.repeat(file, open.count - accusation.count)
    this.onFiled?.(accusation, file)
    return file
  }

  /** A reply that was accepted earlier. If it has been forgotten, the upstream is asked once more. */
  async #recall(upstream: Upstream, subject: QuerySubject, request: RequestContext): Promise<Exchange[]> {
    const { header, topic } = subject
    const kept = this.#accepted.get(keyOf(upstream, subject))
    if (kept || !header) return JSON.parse(kept ?? '[]')
    const hashes = async (): Promise<readonly Hex[]> =>
      (await this.#chain.execution.blocks.transactionHashes(header, request)).value
    const fetchReceipts = receiptFetcher(header, hashes, () => {})
    const ask = (send: Send): Promise<unknown> =>
      topic === 'body' ? send('eth_getBlockByHash', header.hash, true) : fetchReceipts(send, upstream)
    const query: UpstreamQuery<unknown> = { topic, description: 'evidence', block: header.number, run: ask }
    // The receipts may need the body, which may be refused.
    await upstream.ask(query, request).catch(ignoreRefusal)
    return upstream.exchangesOn(query)
  }

  /** The agreed block at the height in query. For a reply that is about no agreed block, the head. */
  async #headerFor(
    { block }: FaultReport,
    calls: readonly Exchange[],
    request: RequestContext,
  ): Promise<TrustedHeader | undefined> {
    const { canonical, head, heights } = this.#chain.consensus
    const reply = callsTo(calls, 'eth_getBlockByNumber', 'eth_getBlockByHash')[0]?.reply ?? {}
    const number =
      typeof block === 'number' ? block : Number('result' in reply ? Object(reply.result).number : undefined)
    const isNext = canonical.head && number === canonical.head.number + 1
    // Not `consensus.at`, which counts as use: a liar would keep an idle chain polling.
    if (isNext)
      await withDeadline(
        this.#chain.upstreams.timeouts.attempt,
        (step) => head.movedFrom(canonical.head as TrustedHeader, step),
        request,
      )
    const isAgreed = canonical.head && Number.isInteger(number) && number >= 0 && number <= canonical.head.number
    return (isAgreed ? await heights.at(number, request).catch(ignoreRefusal) : undefined) ?? canonical.head
  }
}

function keyOf({ name }: Upstream, { topic, header }: QuerySubject): string {
  return `${name} ${topic} ${header?.hash}`
}
