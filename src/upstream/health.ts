import type { Lie, UpstreamStatus } from '../runtime/status.ts'
import { Mismatch } from '../verify/errors.ts'
import type { Part } from '../verify/stored.ts'
import { type Fault, isFailure } from './failure.ts'
import { History } from './history.ts'

/** What a query is about. An upstream can be quick with headers and have no receipts, so each has its own record. */
export type Topic =
  | Part
  | 'accessList'
  | 'config'
  | 'tip'
  | 'header'
  | 'logs'
  | 'transaction'
  | 'proof'
  | 'state'
  | 'call'
  | 'trace'
  | 'estimate'
  | 'hint'
  | 'send'
  | 'forward'

const LIES_KEPT = 20
const LATENCY_WEIGHT = 0.2
const VOTED_TOPICS: readonly Topic[] = ['call', 'trace', 'state']

/** One upstream's record: how fast it is, and its recent failures and lies. It only decides who is asked first. */
export class UpstreamHealth {
  failedCalls = 0
  dissents = 0
  lies = 0
  /** Newest first. */
  recentLies: readonly Lie[] = []
  lastDissent: UpstreamStatus['lastDissent'] = null
  readonly history: History = new History()
  readonly #backoff = new Backoff<Topic | 'lie' | 'dissent' | `silent ${Topic}`>()
  readonly #latency = new Map<Topic, number>()

  get isBackingOff(): boolean {
    return this.#backoff.holdsAny()
  }

  /** This does not end the backoff for lies, since some lies only show after their reply was accepted. */
  succeeded(topic: Topic, elapsedMs: number): void {
    const minute = this.history.thisMinute
    minute.replies++
    minute.latencyMs += elapsedMs
    this.#backoff.succeed(topic)
    this.#backoff.succeed(`silent ${topic}`)
    this.#measure(topic, elapsedMs)
  }

  failed(topic: Topic, fault: Fault, elapsedMs: number): void {
    this.#backoff.fail(topic)
    if (fault instanceof Mismatch) return
    this.failedCalls++
    this.history.thisMinute.failures++
    if (isFailure(fault, 'timeout', 'unreachable')) this.#backoff.fail(`silent ${topic}`)
    // A quick failure must not make the upstream look quick.
    if (elapsedMs > this.latency(topic)) this.#measure(topic, elapsedMs)
  }

  lied(lie: Lie): void {
    this.#backoff.fail('lie')
    this.lies++
    this.history.thisMinute.lies++
    this.recentLies = [lie, ...this.recentLies].slice(0, LIES_KEPT)
  }

  dissented(dissent: UpstreamStatus['lastDissent']): void {
    this.lastDissent = dissent
    this.history.thisMinute.lies++
    this.#backoff.fail('dissent')
    this.dissents++
  }

  /** True while it is timing out, and so not worth waiting for. Dissent does not count: a client could provoke that. */
  isSilentOn(topic: Topic): boolean {
    return this.#backoff.holds(`silent ${topic}`) || this.#backoff.holds('silent tip')
  }

  /** True while it is asked last on this topic. */
  isBackingOffFor(topic: Topic): boolean {
    const backoff = this.#backoff
    if (VOTED_TOPICS.includes(topic) && backoff.holds('dissent')) return true
    return backoff.holds(topic) || (topic !== 'tip' && (backoff.holds('tip') || backoff.holds('lie')))
  }

  latency(topic: Topic): number {
    return this.#latency.get(topic) ?? this.#latency.get('tip') ?? 0
  }

  get pollLatency(): number | undefined {
    return this.#latency.get('tip')
  }

  #measure(topic: Topic, elapsedMs: number): void {
    const before = this.#latency.get(topic) ?? elapsedMs
    this.#latency.set(topic, before + LATENCY_WEIGHT * (elapsedMs - before))
  }
}

const BACKOFF_MS: readonly number[] = [0, 100, 200, 500, 1000, 2000, 5000, 10_000]

/** Failures this far apart do not count as consecutive. */
const FORGOTTEN_AFTER_MS = 120_000

/** A wait that grows with each consecutive failure, kept for each kind of failure. */
export class Backoff<Kind> {
  readonly #runs = new Map<Kind, { failures: number; until: number }>()

  fail(kind: Kind): void {
    const now = performance.now()
    const run = this.#runs.get(kind)
    const failures = run && now - run.until < FORGOTTEN_AFTER_MS ? run.failures : 0
    const until = now + (BACKOFF_MS[Math.min(failures, BACKOFF_MS.length - 1)] as number)
    this.#runs.set(kind, { failures: failures + 1, until })
  }

  succeed(kind: Kind): void {
    this.#runs.delete(kind)
  }

  holds(kind: Kind): boolean {
    return performance.now() < (this.#runs.get(kind)?.until ?? Number.NEGATIVE_INFINITY)
  }

  holdsAny(): boolean {
    return [...this.#runs.keys()].some((kind) => this.holds(kind))
  }
}
