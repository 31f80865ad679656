import pMap from 'p-map'
import type { UpstreamConfig } from '../config/config.ts'
import type { Metrics } from '../runtime/telemetry.ts'
import { Claimed } from '../verify/claims.ts'
import type { Reply } from '../verify/reply.ts'
import type { Budget } from './budget.ts'
import { BATCH_REFUSALS, CallBatcher } from './call-batcher.ts'
import { CallFailure, isFailure } from './failure.ts'
import type { LearnedLimits } from './learned-limits.ts'
import { Meter } from './meter.ts'
import { type Priority, PriorityLimiter } from './priority-limiter.ts'
import type { Call, Transport } from './transport.ts'

const BATCHES_AT_ONCE = 8
/** A batch uses up the rate ahead of time and so delays polls. It holds at most this many seconds' worth of calls. */
const BATCH_SECONDS = 0.1
/** After a 429, the rate falls to this share of the last second's calls, but stays enough to follow the head. */
const BACK_OFF = 0.75
const LEAST_RATE = 5
/** One 429 may be a passing fault, and a rate learned from it would hold calls back. A second this soon shows a limit. */
const REPEAT_MS = 15_000
/** A learned rate is a guess. Once it holds a call that someone is waiting on for this long, a higher one is tried. */
const PROBE_AFTER_MS = 250
/** Outcomes of calls that the provider has not run. */
const UNBILLED: readonly string[] = ['unreachable', 'rateLimited', 'denied']

/** The calls to one provider, kept within its limits: those configured, those it states, and those it has shown. */
export class RateLimitedClient {
  readonly meter: Meter
  /** Called with the time that each reply took, without its wait in the queue. Polls of the head are left out. */
  onReply: ((elapsedMs: number) => void) | undefined
  readonly #config: UpstreamConfig
  readonly #transport: Transport
  readonly #learned: LearnedLimits
  readonly #metrics: Metrics
  readonly #labels: { chain: string; upstream: string }
  readonly #limiter: PriorityLimiter
  readonly #batcher: CallBatcher = new CallBatcher({
    size: (): number => this.#batchSize,
    sendOne: this.send.bind(this),
    sendBatch: this.#exchangeBatch.bind(this),
    onTooLarge: (size: number): void => this.#learned.batchSize.lowerTo(size / 2),
  })
  /** The end of a wait that the provider asked for. */
  #waitsUntil: number = Number.NEGATIVE_INFINITY
  /** A 429 straight after a pause says nothing about the rate, since next to nothing was sent. */
  #hasServedSincePause = true
  #second = { start: 0, calls: 0, callsBefore: 0 }

  constructor(
    config: UpstreamConfig,
    chain: string,
    transport: Transport,
    learned: LearnedLimits,
    metrics: Metrics,
    budget?: Budget,
  ) {
    this.#config = config
    this.#transport = transport
    this.#learned = learned
    this.#metrics = metrics
    this.#labels = { chain, upstream: config.name }
    this.#limiter = new PriorityLimiter(config.maxConcurrency, () => this.rate)
    this.meter = new Meter(config.billing, budget, metrics, this.#labels)
    metrics.upstreamDenials.inc(this.#labels, 0)
    transport.countBytes?.((size, method) => this.meter.countBytes(size, method))
  }

  /** Nothing is sent before then. */
  get pausedUntil(): number {
    const { whenSpent, budget } = this.meter
    return whenSpent === 'stop' && budget ? performance.now() + budget.usage.endsAt - Date.now() : this.#waitsUntil
  }

  get isPaused(): boolean {
    return performance.now() < this.pausedUntil
  }

  /** Why nothing is sent, while that is so. */
  get pause(): CallFailure | undefined {
    return this.isPaused ? new CallFailure(this.meter.whenSpent === 'stop' ? 'overBudget' : 'rateLimited') : undefined
  }

  /** How many calls it takes in a second, or in two round trips. */
  get capacity(): number {
    return Math.min(this.rate, 2 * this.#config.maxConcurrency)
  }

  /** Whether calls are waiting for its limits. */
  get isSaturated(): boolean {
    return this.#limiter.waiting > 0 || this.isPaused
  }

  /** How long another call would take: a busy upstream passes work to an idle one. */
  expectedWait(latency: number): number {
    const { inFlight } = this.#limiter
    const waiting = this.#limiter.waiting + this.#batcher.waiting
    return (latency + 1) * (inFlight + waiting + 1) + (1000 * waiting) / this.rate
  }

  send(call: Call, priority: Priority, signal: AbortSignal): Promise<unknown> {
    return this.#exchange(call, 1, priority, signal, () =>
      this.#transport.send(call, priority === 'head' ? 'head' : 'data', signal),
    )
  }

  sendLarge(call: Call, priority: Priority, signal: AbortSignal, onSent?: () => void): Promise<Reply> {
    const transport = this.#transport
    return this.#exchange(call, 1, priority, signal, async () => {
      onSent?.()
      return transport.sendLarge?.(call, signal) ?? new Claimed(await transport.send(call, 'data', signal))
    })
  }

  /** Calls of one method, in batches as large as the provider takes. */
  async sendAll(calls: readonly Call[], priority: Priority, signal: AbortSignal): Promise<unknown[]> {
    const size = this.#batchSize
    const batches = Array.from({ length: Math.ceil(calls.length / size) }, (_, index) =>
      calls.slice(index * size, (index + 1) * size),
    )
    return (
      await pMap(batches, (batch) => this.#sendBatch(batch, priority, signal), { concurrency: BATCHES_AT_ONCE })
    ).flat()
  }

  /** For a small result. Calls of one method that are made in one tick go out as batches. */
  sendBatched(call: Call, priority: Priority, signal: AbortSignal): Promise<unknown> {
    return priority === 'head' ? this.send(call, priority, signal) : this.#batcher.add(call, priority, signal)
  }

  get #batchSize(): number {
    if (!this.#transport.sendBatch) return 1
    const largest = Math.min(this.#config.batchSize, this.#learned.batchSize.value, BATCH_SECONDS * this.rate)
    return Math.max(1, Math.floor(largest))
  }

  get rate(): number {
    return Math.min(this.#config.rateLimit ?? Number.POSITIVE_INFINITY, this.#learned.rate.value)
  }

  async #sendBatch(batch: readonly Call[], priority: Priority, signal: AbortSignal): Promise<unknown[]> {
    const [first] = batch as [Call]
    if (batch.length === 1) return [await this.send(first, priority, signal)]
    try {
      return await this.#exchangeBatch(batch, priority, signal)
    } catch (failure) {
      if (!isFailure(failure, ...BATCH_REFUSALS)) throw failure
      // Some refusals of a batch read like any other error. The batch was at fault only if one call alone succeeds.
      const alone = await this.send(first, priority, signal)
      this.#learned.batchSize.lowerTo(batch.length / 2)
      return [alone, ...(await this.sendAll(batch.slice(1), priority, signal))]
    }
  }

  #exchangeBatch(
    batch: readonly Call[],
    priority: Priority,
    signal: AbortSignal,
    onSent?: () => void,
  ): Promise<unknown[]> {
    return this.#exchange(batch[0] as Call, batch.length, priority, signal, async () => {
      onSent?.()
      return (await this.#transport.sendBatch?.(batch, signal)) ?? []
    })
  }

  #exchange<T>(
    { method, label = method }: Call,
    count: number,
    priority: Priority,
    signal: AbortSignal,
    call: () => Promise<T>,
  ): Promise<T> {
    const { upstreamCalls, upstreamDenials, upstreamDuration } = this.#metrics
    const queuedAt = performance.now()
    return this.#limiter.run(priority, count, signal, async () => {
      if (this.isPaused) throw this.pause
      const start = performance.now()
      if (priority !== 'bulk' && start - Math.max(queuedAt, this.#waitsUntil) > PROBE_AFTER_MS)
        this.#learned.rate.probe()
      let outcome = 'ok'
      this.#countCalls(count, start)
      try {
        return await call()
      } catch (failure) {
        outcome = (failure as CallFailure).kind
        this.#pauseIfAsked(failure as CallFailure)
        if (isDenial(failure, method, count)) upstreamDenials.inc(this.#labels)
        throw failure
      } finally {
        if (outcome === 'ok' || outcome === 'unsupported') this.#learned.noteOffered(label, outcome === 'ok')
        if (outcome === 'ok' && !this.isPaused) this.#hasServedSincePause = true
        if (outcome === 'ok' && priority !== 'head') this.onReply?.(performance.now() - start)
        if (!UNBILLED.includes(outcome)) this.meter.countCalls(method, count, label)
        upstreamCalls.inc({ ...this.#labels, method: label, outcome }, count)
        upstreamDuration.observe(this.#labels, (performance.now() - start) / 1000)
      }
    })
  }

  #pauseIfAsked({ kind, details: { waitMs } }: CallFailure): void {
    if (!waitMs) return
    // Replies to one burst come back together, and count as one warning.
    if (kind === 'rateLimited' && !this.isPaused && this.#hasServedSincePause) {
      this.#hasServedSincePause = false
      const recent = Math.min(this.rate, Math.max(this.#second.calls, this.#second.callsBefore))
      const isLimit = performance.now() - this.#waitsUntil < REPEAT_MS || 2 * recent >= this.rate
      if (isLimit) this.#learned.rate.lowerTo(Math.max(LEAST_RATE, BACK_OFF * recent))
    }
    this.#waitsUntil = Math.max(this.#waitsUntil, performance.now() + waitMs)
  }

  #countCalls(count: number, now: number): void {
    const { start, calls } = this.#second
    if (now - start >= 1000) this.#second = { start: now, calls: 0, callsBefore: now - start < 2000 ? calls : 0 }
    this.#second.calls += count
  }
}

/** Whether an operator should hear of it. A refused batch is tried again as one call, and many plans lack `eth_config`. */
function isDenial(failure: unknown, method: string, count: number): boolean {
  if (count > 1 || method === 'eth_config' || !(failure instanceof CallFailure)) return false
  // Providers send a 401 with any JSON-RPC code, which may class it as something else.
  return failure.kind === 'denied' || failure.details.code === 'HTTP 401'
}
