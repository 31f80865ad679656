import { Notifier, sharedController } from '../runtime/async.ts'
import { platform, type Timer } from '../runtime/platform.ts'
import type { RequestContext } from '../runtime/request.ts'
import { CallFailure, type Fault, mayPass } from '../upstream/failure.ts'
import { UNWANTED, type Upstream, type UpstreamQuery } from '../upstream/upstream.ts'
import { UnknownForm, Unverifiable } from '../verify/errors.ts'
import { type FailedAttempts, LostData } from './lost-data.ts'
import { bestFirst } from './ranking.ts'
import { explainRefusal, Refusal } from './refusal.ts'
import type { UpstreamSet } from './upstream-set.ts'
import { countOperators, type FromUpstream } from './voters.ts'

const RETRY_MS: readonly number[] = [50, 100, 200, 500, 1000]
/** An upstream is late after four times its usual latency, within these bounds. */
const HEDGE_FLOOR_MS = 300
const HEDGE_CEILING_MS = 1000
/** How often to see whether an upstream has become eligible. */
const RECHECK_MS = 250

interface Attempt {
  readonly controller: AbortController
  /** From then on it is late, and another upstream is asked beside it. */
  readonly dueAt: number
  cutOff?: Timer
}

/** What a query gave at one upstream. */
export interface UpstreamResult<T> extends FromUpstream {
  readonly value: T
}

/**
 * One query in progress: who has been asked, who is late, and who may be asked again. Each strategy (`firstVerified`,
 * `vote`, `gather`) is a small loop that calls `ask` and `progress` until it has enough `results`.
 */
export class HedgedRequest<T> {
  readonly upstreams: UpstreamSet
  readonly query: UpstreamQuery<T>
  readonly lostData: LostData
  readonly #request: RequestContext
  readonly #changed = new Notifier()
  readonly #attempts = new Map<Upstream, Attempt>()
  readonly #results = new Map<Upstream, T>()
  readonly #failures = new Map<Upstream, FailedAttempts>()
  #bug: { error: unknown } | undefined
  /** The clock as of the last wake-up, so that a loop and the sleep after it agree on who is due. */
  #now: number = performance.now()
  /** How long replies wait to be read here. That time does not make an upstream late. */
  #ownDelay = 0
  /** Set once the upstreams within their budgets have proved too few. */
  #usesReserves = false

  constructor(upstreams: UpstreamSet, query: UpstreamQuery<T>, request: RequestContext) {
    this.upstreams = upstreams
    this.query = query
    this.lostData = new LostData(upstreams, query, request, this.#failures)
    this.#request = request
  }

  get results(): UpstreamResult<T>[] {
    // An upstream that a reload has removed has no vote, even if it has replied.
    const { all } = this.upstreams
    return [...this.#results].flatMap(([upstream, value]) => (all.includes(upstream) ? { upstream, value } : []))
  }

  /** Asked, and yet to reply. */
  get pending(): Upstream[] {
    return [...this.#attempts.keys()]
  }

  /** Pending, and not yet late. */
  get expected(): Upstream[] {
    return [...this.#attempts].flatMap(([upstream, { dueAt }]) => (dueAt + this.#ownDelay > this.#now ? upstream : []))
  }

  /** Whether a reply is still worth waiting for: from an upstream that is pending, or that has not been tried yet. */
  get awaitsMore(): boolean {
    const isUntried = (upstream: Upstream): boolean =>
      upstream.chainId === undefined ? !upstream.problem : this.#isAskable(upstream)
    return this.upstreams.all.some((upstream) =>
      this.#attempts.has(upstream) ? !this.isSilent(upstream) : !this.#failures.has(upstream) && isUntried(upstream),
    )
  }

  /** Whether a tie is still worth waiting on. That is also a need for an upstream in reserve. */
  get awaitsTieBreak(): boolean {
    return this.awaitsMore || this.#hasReserves
  }

  get #hasReserves(): boolean {
    return !this.#usesReserves && this.upstreams.all.some(({ isReserve }) => isReserve)
  }

  /** Those that can be asked now, best first. */
  get askable(): Upstream[] {
    if (this.#request.aborted) return []
    const askable = this.upstreams.all.filter((upstream) => this.#isAskable(upstream))
    return bestFirst(askable, this.query, (upstream) => this.#failures.get(upstream)?.count ?? 0)
  }

  /** The form that a quorum has sent and the rules lack, unless some reply has verified. */
  get unknownForm(): UnknownForm | undefined {
    if (this.#results.size > 0 || this.#failures.size < this.upstreams.quorum) return undefined
    const faults = this.upstreams.all.map((upstream) => [upstream, this.#failures.get(upstream)?.fault] as const)
    return this.upstreams.unknownForms.shownBy(new Map(faults))
  }

  failuresOf(upstream: Upstream): FailedAttempts | undefined {
    return this.#failures.get(upstream)
  }

  /** It has been timing out on such queries. */
  isSilent(upstream: Upstream): boolean {
    return upstream.health.isSilentOn(this.query.topic)
  }

  ask(upstream: Upstream): void {
    const now = performance.now()
    const early = this.query.earlyCalls?.get(upstream)
    const sentAt = early && early.endedAt === undefined ? early.sentAt : now
    // An early call may be late already. Its time must still lie ahead, or `progress` would not wake for it.
    const attempt: Attempt = {
      controller: sharedController(),
      dueAt: Math.max(sentAt + this.#hedgeDelay(upstream), now + 1),
    }
    this.#attempts.set(upstream, attempt)
    const end = (): void => {
      clearTimeout(attempt.cutOff)
      this.#attempts.delete(upstream)
      this.#changed.notify()
    }
    const { lane, id, trace } = this.#request
    upstream.ask(this.query, { signal: attempt.controller.signal, lane, id, trace }).then(
      (outcome) => {
        if ('fault' in outcome) this.#noteFailure(upstream, outcome.fault)
        else {
          this.#failures.delete(upstream)
          this.#results.set(upstream, outcome.value)
        }
        end()
      },
      (error: unknown) => {
        this.#bug = { error }
        end()
      },
    )
  }

  askAll(): void {
    for (const upstream of this.askable) this.ask(upstream)
  }

  /** Asks the best remaining upstream, unless one that was asked is still on time. */
  askNext(): void {
    const [next] = this.expected.length === 0 ? this.askable : []
    if (next) this.ask(next)
  }

  /** Drops a result that turned out wrong. That upstream is not asked again. */
  withdraw(upstream: Upstream, fault: Fault, block: number): void {
    if (!this.#results.delete(upstream)) return
    upstream.failed(this.query, fault, block)
    this.#failures.set(upstream, { fault, count: 1, retryAt: Number.POSITIVE_INFINITY })
  }

  /** Throws the refusal at once if those who may yet reply cannot bring these votes up to a quorum. */
  refuseUnlessPossible(votes: number): void {
    const remaining = this.upstreams.all.filter((upstream) => this.#nextChance(upstream) < Number.POSITIVE_INFINITY)
    const hasReplies = this.#results.size + this.#failures.size > 0
    if (hasReplies && votes + countOperators(remaining) < this.upstreams.quorum) throw this.refusal()
  }

  /** Sleeps until there may be something to do. Throws the refusal once time is up or nothing is left to try. */
  async progress(until: number = Number.POSITIVE_INFINITY): Promise<void> {
    if (this.#hasReserves && this.expected.length === 0) {
      this.#usesReserves = true
      return
    }
    const chances = this.upstreams.all.map((upstream) => this.#nextChance(upstream))
    const wakeAt = Math.min(until, ...chances.filter((time) => time > this.#now))
    if (this.#request.aborted || (this.#attempts.size === 0 && !Number.isFinite(wakeAt))) throw this.refusal()
    if (this.#failures.size > 0 || this.#attempts.size === 0) this.#refuseIfPointless()
    if (this.expected.length === 0) this.upstreams.onShortfall?.()
    await this.#changed.wait(this.#request.signal, wakeAt)
    this.#now = performance.now()
    this.#ownDelay = Math.min(platform.queueDelay(), this.upstreams.timeouts.hedgeUnderLoad)
    if (this.#bug) throw this.#bug.error
  }

  refusal(): Refusal {
    const outcomes = this.upstreams.all.map((upstream) => {
      const late = this.#attempts.has(upstream) ? new CallFailure('timeout') : undefined
      const answered = this.#results.has(upstream)
      return {
        upstream,
        answered,
        fault: answered ? undefined : (this.#failures.get(upstream)?.fault ?? late ?? upstream.client.pause),
      }
    })
    const refusal = explainRefusal(this.query.description, this.upstreams.quorum, outcomes)
    const form = this.unknownForm
    if (!form) return refusal
    return this.upstreams.unknownForms.refusal(form, this.query.block, refusal.faults)
  }

  /** Calls still under way may finish until they are late, since aborting one costs its connection. */
  close(): void {
    const { mustFinish, provesFormat, block } = this.query
    for (const attempt of this.#attempts.values()) {
      const wait = mustFinish ? this.upstreams.timeouts.request : attempt.dueAt - performance.now()
      // Work for a client that has gone is dropped at once.
      if (this.#request.aborted && wait > 0 && !mustFinish) attempt.controller.abort(UNWANTED)
      else attempt.cutOff = platform.setTimeout(() => attempt.controller.abort(), Math.max(0, wait))
    }
    if (!provesFormat || !this.results.some(({ value }) => provesFormat(value))) return
    for (const [upstream, { fault }] of this.#failures) {
      const mayBeDialect = fault instanceof UnknownForm && fault.details.mayBeDialect
      if (fault instanceof Unverifiable && !mayBeDialect) upstream.lied(fault.check, block, this.query)
    }
  }

  /** One reply that verifies beats any number of failures, so everyone has one try first. */
  #refuseIfPointless(): void {
    const { lostData } = this
    const isTried = (upstream: Upstream): boolean => this.#failures.has(upstream)
    if (![...this.expected, ...this.askable].every(isTried)) return
    if (this.unknownForm || lostData.isOrphan) throw this.refusal()
    // An archive node may well be slow.
    const isSettled = this.pending.every((upstream) => isTried(upstream) || this.isSilent(upstream))
    if (isSettled && lostData.isPruned && !lostData.mayStillCome) throw this.refusal()
    if (!this.upstreams.isQuorum(this.results))
      void lostData.checkBlock().then(() => lostData.isOrphan && this.#changed.notify())
  }

  #isEligible(upstream: Upstream): boolean {
    if (upstream.isReserve && !this.#usesReserves) return false
    return this.upstreams.isMember(upstream) && (this.query.isEligible?.(upstream) ?? true)
  }

  #isAskable(upstream: Upstream): boolean {
    return this.#isEligible(upstream) && this.#freeAt(upstream) <= this.#now
  }

  #freeAt(upstream: Upstream): number {
    if (this.#attempts.has(upstream) || this.#results.has(upstream)) return Number.POSITIVE_INFINITY
    return Math.max(upstream.client.pausedUntil, this.#failures.get(upstream)?.retryAt ?? Number.NEGATIVE_INFINITY)
  }

  /** When this upstream next needs attention: it becomes late, or may be asked. Infinite if it never will. */
  #nextChance(upstream: Upstream): number {
    const attempt = this.#attempts.get(upstream)
    if (attempt) return attempt.dueAt + this.#ownDelay
    const isPausedTooLong = upstream.client.pausedUntil > this.#now + this.upstreams.timeouts.request
    if (this.upstreams.isForeign(upstream) || isPausedTooLong) return Number.POSITIVE_INFINITY
    return Math.max(this.#freeAt(upstream), this.#isEligible(upstream) ? this.#now : this.#now + RECHECK_MS)
  }

  #hedgeDelay({ health }: Upstream): number {
    const usual = health.latency(this.query.topic)
    const delay = Math.min(Math.max(4 * usual, HEDGE_FLOOR_MS), Math.max(1.5 * usual, HEDGE_CEILING_MS))
    return Math.min(delay, this.upstreams.timeouts.hedge)
  }

  #noteFailure(upstream: Upstream, fault: Fault): void {
    const count = (this.#failures.get(upstream)?.count ?? 0) + 1
    const delay = mayPass(fault) ? (RETRY_MS[Math.min(count, RETRY_MS.length) - 1] as number) : Number.POSITIVE_INFINITY
    this.#failures.set(upstream, { fault, count, retryAt: performance.now() + delay })
  }
}

/** Puts a query to the upstreams by one strategy. Throws a `Refusal` if the strategy cannot be satisfied in time. */
export async function askUpstreams<T, Result>(
  upstreams: UpstreamSet,
  query: UpstreamQuery<T>,
  request: RequestContext,
  strategy: (hedged: HedgedRequest<T>) => Promise<Result>,
): Promise<Result> {
  const hedged = new HedgedRequest(upstreams, query, request)
  try {
    return await strategy(hedged)
  } catch (error) {
    // A subclass says more already.
    throw error instanceof Refusal && error.constructor === Refusal ? await hedged.lostData.explain(error) : error
  } finally {
    hedged.close()
  }
}
