import type { UpstreamConfig } from '../config/config.ts'
import { BlockTime } from '../runtime/block-time.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Condition, Finding, UpstreamStatus } from '../runtime/status.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import type { BlockRef } from '../verify/block-header.ts'
import type { Claims } from '../verify/claims.ts'
import { CHECKS, type Check, Mismatch, Missing, Unverifiable } from '../verify/errors.ts'
import type { ReportedHeader } from '../verify/header.ts'
import type { Budget } from './budget.ts'
import { type EarlyCall, sendEarly } from './early-call.ts'
import { asFault, type Fault, isFailure } from './failure.ts'
import { type Topic, UpstreamHealth } from './health.ts'
import { LearnedLimits } from './learned-limits.ts'
import type { Priority } from './priority-limiter.ts'
import type { BlockName, QuerySubject } from './query-subject.ts'
import { RateLimitedClient } from './rate-limited-client.ts'
import { type Exchange, exchangesIn, recording, type Send, senderFor, type Transcript } from './send.ts'
import { addStep, blameStep, counting } from './trace.ts'
import type { Call, Transport } from './transport.ts'
import { UnparsedReplies } from './unparsed-replies.ts'

/** Something to find out, in a form that can be put to any upstream. */
export interface UpstreamQuery<T> extends QuerySubject {
  /** For messages: "the receipts of block 12". */
  readonly description: string
  /** Named when a lie is logged. Upstreams that have reached a numbered block are asked first. */
  readonly block: BlockName
  /** The block that is asked for by its hash, where there is no `header` yet. */
  readonly target?: BlockRef
  /** Upstreams that are known to lack this method are asked last. */
  readonly method?: string
  /** The upstreams that have one are asked first, and `run` is given it once. */
  readonly earlyCalls?: Map<Upstream, EarlyCall> | undefined
  /** Set if it is one of many, which must not hold up other clients' calls. */
  readonly isBulk?: boolean | undefined
  /** Whether calls still under way must be left to finish, as those that send a transaction must. */
  readonly mustFinish?: boolean
  /** Makes the calls and checks the replies. Throws a `Fault` where they will not do. */
  run(send: Send, upstream: Upstream): Promise<T>
  /** An upstream for which this is false is not asked. */
  isEligible?(upstream: Upstream): boolean
  /** True if this verified result proves that the `Unverifiable` replies to the query were lies, not an unknown format. */
  provesFormat?(result: T): boolean
}

export type ValueOrFault<T> = { readonly value: T } | { readonly fault: Fault }

/** Whether an object without this key would be wrong, and not just what another client sends. */
export type IsEssential = (key: string, owner: Claims) => boolean

export interface FaultReport {
  readonly upstream: Upstream
  readonly check: Check
  readonly block: BlockName
  readonly subject: QuerySubject
  /** Where it was outvoted: on which method, and on which fields if not on all. */
  readonly vote?: { readonly method: string; readonly isEssential?: IsEssential | undefined } | undefined
}

/** Hears of lies as they are caught. `evidence/` plugs in here. */
export interface FaultObserver {
  /** For `/status`: the latest evidence files, newest first. */
  readonly findings: readonly Finding[]
  /** A reply was accepted. A later check may still find a lie in it. */
  onAccepted(upstream: Upstream, subject: QuerySubject): void
  onFault(report: FaultReport): void
}

/** The reason for aborting a call that was not late, and is no longer needed. */
export const UNWANTED = 'unwanted'

/** The upstream that was just used counts as this much slower, so that those of a like speed share the bill. */
const RECENT_USE_PENALTY = 0.25
const RECENT_USE_MS = 60_000
/** Blocks further below the head are history: fetched at low priority, and refused first under load. */
export const RECENT_BLOCKS = 16
const UNHEARD: Condition = { kind: 'unknown', detail: 'has not been heard from yet' }
const UNFIT: readonly Condition['kind'][] = ['failing', 'paused', 'behind', 'outvoted']
const HISTORY_TOPICS: readonly Topic[] = ['header', 'body', 'uncles', 'receipts']

/** One provider's URL: runs queries on it, and records how they went. */
export class Upstream {
  readonly name: string
  readonly operator: string
  readonly takesTransactions: boolean
  readonly priority: number
  /** As it reported them; nothing vouches for either. */
  chainId: number | undefined
  tip: ReportedHeader | undefined
  /** Why its last poll failed, if it did. */
  problem: string | undefined
  observer: FaultObserver | undefined
  /** That of its chain, once it has joined one. */
  blockTime: BlockTime = new BlockTime()
  readonly learned: LearnedLimits = new LearnedLimits()
  /** That of the upstream which it replaces, after a reload. */
  health: UpstreamHealth = new UpstreamHealth()
  readonly client: RateLimitedClient
  readonly transport: Transport
  readonly #config: UpstreamConfig
  readonly #telemetry: Telemetry
  readonly #labels: { chain: string; upstream: string }
  readonly #unparsed = new UnparsedReplies()
  /** What the head's polls show to be wrong with it, short of a failure. */
  #concern: Condition | undefined
  #condition: UpstreamStatus['condition'] = { ...UNHEARD, since: new Date().toISOString() }
  #usedAt: number = Number.NEGATIVE_INFINITY

  constructor(config: UpstreamConfig, chain: string, transport: Transport, telemetry: Telemetry, budget?: Budget) {
    this.name = config.name
    this.operator = config.operator
    this.takesTransactions = config.sendTransactions
    this.priority = config.priority
    this.client = new RateLimitedClient(config, chain, transport, this.learned, telemetry.metrics, budget)
    this.transport = transport
    this.#config = config
    this.#telemetry = telemetry
    this.#labels = { chain, upstream: config.name }
    // Every series starts at 0, or Prometheus's `increase()` would miss the first lie.
    for (const check of CHECKS) telemetry.metrics.failedChecks.inc({ ...this.#labels, check }, 0)
  }

  get isAnswering(): boolean {
    return this.tip !== undefined && this.problem === undefined
  }

  /** Its budget is spent, and it is asked only when the others are not enough. */
  get isReserve(): boolean {
    return this.client.meter.whenSpent === 'reserve'
  }

  /** Whether it is this one with other settings. */
  isReplacedBy({ name, url }: UpstreamConfig): boolean {
    return name === this.name || url === this.#config.url
  }

  isConfiguredAs(config: UpstreamConfig): boolean {
    const textOf = (settings: object): string => JSON.stringify(Object.entries(settings).sort())
    const [own, other] = [this.#config, config].map((each) => textOf({ ...each, headers: textOf(each.headers) }))
    return own === other
  }

  hasReached(number: number): boolean {
    return (this.tip?.number ?? -1) >= number
  }

  isOld(number: number): boolean {
    return number < (this.tip?.number ?? 0) - this.blockTime.scale(RECENT_BLOCKS)
  }

  /** Runs the query once, and records the outcome. */
  async ask<T>(
    query: UpstreamQuery<T>,
    {
      signal,
      lane,
      id,
      trace,
    }: { signal: AbortSignal } & Pick<RequestContext, 'lane'> & Partial<Pick<RequestContext, 'id' | 'trace'>>,
  ): Promise<ValueOrFault<T>> {
    const { topic, block } = query
    const isOld = typeof block === 'number' && this.isOld(block)
    const early = query.earlyCalls?.get(this)
    query.earlyCalls?.delete(this)
    const now = performance.now()
    // The time that an early reply has waited for the vote is not the upstream's.
    const start = early ? now - ((early.endedAt ?? now) - early.sentAt) : now
    if (lane !== 'head') this.#usedAt = now
    query.requestId = id
    const step = trace && addStep(trace, query, this.name, early?.sentAt ?? now)
    const unparsed = this.#unparsed.open()
    try {
      const plain = senderFor(this.client, lane === 'head' ? 'head' : this.#priorityOf(query), signal, unparsed, early)
      const send = step ? counting(plain, step) : plain
      const value = await query.run(this.observer ? recording(send, this.#transcriptIn(query)) : send, this)
      this.observer?.onAccepted(this, query)
      this.health.succeeded(topic, performance.now() - start)
      if (typeof block === 'number') this.learned.noteKept(topic, block, true)
      return { value }
    } catch (error) {
      const fault = asFault(error)
      if (!fault) throw error
      if (step) step.problem = fault.message
      if (fault !== error)
        this.#telemetry.log.error({ ...this.#labels, topic, at: stackOf(error as Error) }, 'could not read a reply')
      const isPruned = isFailure(fault, 'pruned') || (isOld && fault instanceof Missing)
      if (isPruned && typeof block === 'number') this.learned.noteKept(topic, block, false)
      const isOurDoing = isFailure(fault, 'busy') || (isFailure(fault, 'timeout') && signal.reason === UNWANTED)
      // Many providers lack `eth_config`, and no client waits for it.
      if (!isOurDoing && topic !== 'config') this.failed(query, fault, block, performance.now() - start)
      return { fault }
    } finally {
      unparsed.close()
      if (step) step.endedAt = performance.now()
    }
  }

  /** Sends a call ahead of the query that will take it. Only that query judges the reply, or notes a failure. */
  callEarly(call: Call, about: Pick<UpstreamQuery<unknown>, 'topic' | 'block'>, signal: AbortSignal): EarlyCall {
    this.#usedAt = performance.now()
    return sendEarly(this.client, call, this.#priorityOf(about), signal, this.#unparsed.open())
  }

  /** Its calls and replies so far. Empty unless evidence is kept. */
  exchangesOn({ transcripts }: QuerySubject): Exchange[] {
    return exchangesIn(transcripts?.get(this.name))
  }

  /** Whether it has shown lately that it lacks the method, or has pruned the block. */
  isUnlikelyFor({ topic, block, method }: Pick<UpstreamQuery<unknown>, 'topic' | 'block' | 'method'>): boolean {
    const { learned } = this
    return (!!method && learned.lacks(method)) || (typeof block === 'number' && learned.hasPruned(topic, block))
  }

  expectedWait(topic: Topic): number {
    const recency = Math.max(0, 1 - (performance.now() - this.#usedAt) / RECENT_USE_MS)
    return this.client.expectedWait(this.health.latency(topic)) * (1 + RECENT_USE_PENALTY * recency)
  }

  failed(subject: QuerySubject, fault: Fault, block: BlockName, elapsedMs = 0): void {
    this.health.failed(subject.topic, fault, elapsedMs)
    if (fault instanceof Mismatch) this.lied(fault.check, block, subject)
    else
      this.#telemetry.log.debug({ ...this.#about(subject), topic: subject.topic, block }, `upstream ${fault.message}`)
    // A header with an unknown key may be honest, or may hide a false field. The observer compares it with the real one.
    if (fault instanceof Unverifiable && fault.check === 'blockHash')
      this.observer?.onFault({ upstream: this, check: fault.check, block, subject })
  }

  lied(check: Check, block: BlockName, subject: QuerySubject, vote?: FaultReport['vote']): void {
    this.health.lied({ upstream: this.name, check, block, time: new Date().toISOString() })
    this.#telemetry.metrics.failedChecks.inc({ ...this.#labels, check })
    this.#telemetry.log.warn({ ...this.#about(subject), block, check }, 'caught a false reply')
    blameStep(subject, this.name, `sent a false reply (${check})`)
    this.observer?.onFault({ upstream: this, check, block, subject, vote })
  }

  /** It was outvoted. Honest nodes differ on some calls (gas caps, tracers), so this is not counted as a lie. */
  dissented(method: string, query: UpstreamQuery<unknown>, isEssential?: IsEssential): void {
    const { block } = query
    this.health.dissented({ method, block, time: new Date().toISOString() })
    this.#telemetry.metrics.dissents.inc({ ...this.#labels, method })
    this.#telemetry.log.warn({ ...this.#about(query), block, method }, 'an answer was outvoted')
    blameStep(query, this.name, 'was outvoted')
    this.observer?.onFault({ upstream: this, check: 'outvoted', block, subject: query, vote: { method, isEssential } })
  }

  /** Brings its condition up to date, and with that the time since which it has held. */
  assess(concern: Condition | undefined): void {
    this.#concern = concern
    const next = this.#conditionNow()
    const since = next.kind === this.#condition.kind ? this.#condition.since : new Date().toISOString()
    this.#condition = { ...next, since }
    if (UNFIT.includes(next.kind)) this.health.history.thisMinute.wasUnfit = true
  }

  status(headNumber: number | undefined): UpstreamStatus {
    const { name, operator, tip, health, client } = this
    const [lie] = health.recentLies
    const { whenSpent, budget } = client.meter
    this.assess(this.#concern)
    return {
      name,
      operator,
      chainId: this.chainId ?? null,
      height: tip?.number ?? null,
      lag: !tip || whenSpent || headNumber === undefined ? null : Math.max(0, headNumber - tip.number),
      latencyMs: health.pollLatency === undefined ? null : Math.round(health.pollLatency),
      answering: this.isAnswering && whenSpent !== 'stop',
      paused: client.isPaused && whenSpent !== 'stop',
      benched: health.isBackingOff || client.isPaused,
      problem: this.problem ?? null,
      failedCalls: health.failedCalls,
      failedChecks: health.lies,
      dissents: health.dissents,
      lastFailedCheck: lie ? { check: lie.check, block: lie.block, time: lie.time } : null,
      lastDissent: health.lastDissent,
      condition: this.#condition,
      bill: client.meter.status(),
      budget: budget?.status() ?? null,
    }
  }

  #conditionNow(): Condition {
    const { problem, client, health } = this
    const { whenSpent } = client.meter
    if (whenSpent === 'stop') return { kind: 'spent', detail: 'has spent its budget, and is not asked' }
    if (problem) return { kind: client.isPaused ? 'paused' : 'failing', detail: problem }
    if (whenSpent) return { kind: 'spent', detail: 'has spent its budget, and is asked only when the quorum needs it' }
    if (client.isPaused) return { kind: 'paused', detail: 'asked for a pause' }
    return this.#concern ?? (health.pollLatency === undefined ? UNHEARD : { kind: 'ok', detail: 'is answering' })
  }

  #about({ requestId }: QuerySubject): object {
    return { ...this.#labels, requestId }
  }

  #priorityOf({ topic, block, isBulk }: Pick<UpstreamQuery<unknown>, 'topic' | 'block' | 'isBulk'>): Priority {
    const isHistory = typeof block === 'number' && this.isOld(block) && HISTORY_TOPICS.includes(topic)
    return isBulk || isHistory || topic === 'logs' || topic === 'trace' ? 'bulk' : 'prompt'
  }

  #transcriptIn(subject: QuerySubject): Transcript {
    subject.transcripts ??= new Map()
    const transcript: Transcript = subject.transcripts.get(this.name) ?? new Map()
    subject.transcripts.set(this.name, transcript)
    return transcript
  }
}

/** The stack without the message, which may quote the reply. */
function stackOf({ stack = '', message }: Error): string {
  return stack.slice(stack.indexOf(message) + message.length).trim()
}
