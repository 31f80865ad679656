import { platform, type Timer } from '../../runtime/platform.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import type { CanonicalChain } from '../canonical-chain.ts'
import type { HeadDeps } from './deps.ts'
import type { TipTracker } from './tip-tracker.ts'

const DEFAULT_INTERVAL_MS = 1000
/** A chain that nobody has used for this long is polled at this interval. */
const IDLE_MS = 60_000
const STEADY_MS = 30_000
const LONGEST_RETRY_MS = 10_000
/** However many requests want a fresh poll, upstreams get no more than one in this time. */
const MIN_GAP_MS = 200
/** The least time between the polls that an upstream triggers by pushing new heads. */
const PUSH_GAP_MS = 50
/** A tick that is this late was not just held up by work. */
const SUSPENDED_MS = 3000

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'canonical' | 'closing'>

/** Decides when the upstreams are asked for their tips. */
export class Poller {
  readonly interval: number
  /** When a request last ended an idle spell. */
  wokeAt: number = Number.NEGATIVE_INFINITY
  /** When the process last ran again after it had been suspended. */
  resumedAt: number = Number.NEGATIVE_INFINITY
  /** The start of the oldest poll that no confirmation of the head has followed. */
  unconfirmedSince: number | undefined
  polledAt: number = Number.NEGATIVE_INFINITY
  readonly #deps: Deps
  readonly #trackers: readonly TipTracker[]
  readonly #onPolled: () => void
  #usedAt: number = Number.NEGATIVE_INFINITY
  /** As of the last poll's start. If the head has not reached it since, the quorum needs its reserves. */
  #highestTip = -1
  /** The upstreams being polled because they pushed a head, and whether they have pushed again since. */
  readonly #pushed = new Map<TipTracker, boolean>()
  readonly #blockTime: BlockTimePredictor
  #tick: Timer | undefined
  #tickedAt: { readonly clock: number; readonly monotonic: number } | undefined
  #soon: Timer | undefined

  constructor(deps: Deps, trackers: readonly TipTracker[], onPolled: () => void) {
    this.#deps = deps
    this.#trackers = trackers
    this.#onPolled = onPolled
    this.#blockTime = new BlockTimePredictor(deps.canonical)
    this.interval = deps.config.pollInterval ?? DEFAULT_INTERVAL_MS
  }

  get isIdle(): boolean {
    return this.#deps.config.pollInterval === undefined && performance.now() - this.#usedAt > IDLE_MS
  }

  /** Whether it has been in use for long enough that work done ahead of requests will pay. */
  get isInSteadyUse(): boolean {
    return this.#deps.config.pollInterval !== undefined || (!this.isIdle && this.#usedAt - this.wokeAt >= STEADY_MS)
  }

  start(): void {
    this.#deps.closing.addEventListener('abort', () => {
      clearTimeout(this.#tick)
      clearTimeout(this.#soon)
    })
    this.#run()
  }

  noteHead(head: TrustedHeader): void {
    // A poll that ends an idle spell says nothing of when the block came.
    if (!this.isIdle && this.polledAt - this.wokeAt >= this.interval) this.#blockTime.note(head, this.polledAt)
  }

  noteUse(): void {
    this.#noticeSuspension()
    if (this.isIdle) this.wokeAt = performance.now()
    this.#usedAt = performance.now()
  }

  /** Polls as soon as is fair to the upstreams. */
  pollSoon(): void {
    const wait = this.polledAt + MIN_GAP_MS - performance.now()
    if (wait <= 0) this.#pollAll()
    else this.#soon ??= platform.setTimeout(() => this.#pollAll(), wait)
  }

  /** Polls the upstreams below the head, even those that have been failing: a request may need one of them. */
  pollLaggards(): void {
    const { head } = this.#deps.canonical
    for (const tracker of this.#trackers) {
      const isRested = performance.now() - tracker.askedAt >= this.interval
      if (head && isRested && tracker.isDue && !tracker.upstream.hasReached(head.number)) void this.#poll(tracker)
    }
  }

  noteConfirmed(at: number): void {
    if (at >= (this.unconfirmedSince ?? at)) this.unconfirmedSince = undefined
  }

  /** Wakes at least every interval, since use and new blocks change what is due. */
  #run(): void {
    this.#noticeSuspension()
    this.#tickedAt = { clock: Date.now(), monotonic: performance.now() }
    if (this.#dueAt() <= performance.now()) this.#pollAll()
    this.#tick = platform.setTimeout(
      () => this.#run(),
      Math.ceil(Math.min(this.interval, Math.max(1, this.#dueAt() - performance.now()))),
    )
  }

  /**
   * A frozen page or a machine that slept comes back with a head of unknown age, and the time between was no failure of
   * the upstreams. Only the wall clock shows a sleep.
   */
  #noticeSuspension(): void {
    const last = this.#tickedAt
    if (!last || Date.now() - last.clock < this.interval + SUSPENDED_MS) return
    const now = performance.now()
    this.#tickedAt = { clock: Date.now(), monotonic: now }
    this.resumedAt = now
    this.wokeAt = now
    this.unconfirmedSince &&= Math.min(now, this.unconfirmedSince + now - last.monotonic)
  }

  #dueAt(): number {
    const { unconfirmedSince } = this
    const { pollInterval } = this.#deps.config
    const soonest = this.polledAt + this.interval
    if (this.isIdle) {
      if (unconfirmedSince === undefined) return this.polledAt + IDLE_MS
      return Math.max(soonest, this.polledAt + Math.min(this.polledAt - unconfirmedSince, LONGEST_RETRY_MS))
    }
    if (pollInterval !== undefined || unconfirmedSince !== undefined) return soonest
    // Between blocks it polls only to keep the head confirmed, as few times as will do, and evenly spaced.
    const quiet = this.#blockTime.nextBlockAt - this.polledAt
    return Math.max(
      soonest,
      this.polledAt + (quiet > 0 ? quiet / Math.ceil(quiet / this.#deps.upstreams.timeouts.quietPoll) : 0),
    )
  }

  /** A poll that is still on time is no shortfall, or any client that asks for a fresh head could spend the reserves. */
  get #needsReserves(): boolean {
    const { canonical, upstreams } = this.#deps
    if (this.#highestTip > (canonical.head?.number ?? -1)) return true
    if (this.unconfirmedSince === undefined) return false
    const isLate = performance.now() - this.unconfirmedSince > upstreams.timeouts.repoll
    return isLate || !this.#trackers.some(({ isAwaited }) => isAwaited)
  }

  #pollAll(): void {
    if (this.#deps.closing.aborted) return
    clearTimeout(this.#soon)
    this.#soon = undefined
    // A failing upstream is left alone only while the others are enough.
    const needsEveryone = this.unconfirmedSince !== undefined
    const needsReserves = this.#needsReserves
    this.#highestTip = Math.max(-1, ...this.#trackers.map(({ view }) => view?.tip.number ?? -1))
    this.polledAt = performance.now()
    this.unconfirmedSince ??= this.polledAt
    for (const tracker of this.#trackers) {
      const { name, transport, health, client, isAnswering, isReserve } = tracker.upstream
      const isWatched = !this.isIdle && !client.meter.whenSpent
      transport.watchHeads?.(isWatched ? () => void this.#pollOnPush(tracker) : undefined)
      // One that has failed is polled until it is back, and the observed one serves every client anyway.
      const isResting = isReserve && isAnswering && name !== this.#deps.config.observe?.upstream
      const isWanted = isResting ? needsReserves : needsEveryone || !health.isBackingOffFor('tip')
      if (tracker.isDue && isWanted) void this.#poll(tracker)
    }
  }

  /** What an upstream pushes is never believed. It only brings the next poll of its tip forward. */
  async #pollOnPush(tracker: TipTracker): Promise<void> {
    const isPolling = this.#pushed.has(tracker)
    this.#pushed.set(tracker, true)
    if (isPolling) return
    while (this.#pushed.get(tracker) && !this.isIdle && !this.#deps.closing.aborted) {
      this.#pushed.set(tracker, false)
      const pause = new Promise<void>((resolve) => platform.setTimeout(resolve, PUSH_GAP_MS))
      if (!tracker.upstream.client.isPaused && !tracker.upstream.health.isBackingOffFor('tip'))
        await this.#poll(tracker)
      await pause
    }
    this.#pushed.delete(tracker)
  }

  async #poll(tracker: TipTracker): Promise<void> {
    await tracker.poll()
    if (this.#deps.closing.aborted) return
    for (const other of this.#trackers) if (other.awaitsFirstPoll) void this.#poll(other)
    this.#onPolled()
  }
}

const HISTORY = 16
const LEAST_HISTORY = 6
/** For a shorter block time, polling every second costs no more than predicting. */
const SHORTEST_BLOCK_TIME_S = 3
/** With these steps the first poll finds the block one time in four: early for most blocks, at two or three polls each. */
const EARLIER_MS = 300
const LATER_MS = 100
/** A prediction that is this much too early is corrected by halves. */
const FAR_OFF_MS = 3000

/** Predicts the next block of a chain with a regular block time, from agreed headers only, so no upstream can steer it. */
class BlockTimePredictor {
  readonly #canonical: CanonicalChain
  /** From a block's timestamp to the first poll for it, on this process's clock. */
  #offset: number | undefined

  constructor(canonical: CanonicalChain) {
    this.#canonical = canonical
  }

  /** When to start polling for the next block; at once, if the block time is irregular. */
  get nextBlockAt(): number {
    const { head } = this.#canonical
    const interval = head && this.#intervalBefore(head)
    return head && interval && this.#offset !== undefined
      ? this.#offset + 1000 * (head.timestamp + interval)
      : Number.NEGATIVE_INFINITY
  }

  note(head: TrustedHeader, polledAt: number): void {
    const seen = polledAt - 1000 * head.timestamp
    const late = seen - (this.#offset ?? seen)
    if (this.#offset === undefined || late < LATER_MS) this.#offset = Math.min(seen, this.#offset ?? seen) - EARLIER_MS
    else this.#offset += Math.max(LATER_MS, (late - FAR_OFF_MS) / 2)
  }

  /** The shortest time between recent blocks, if it is also the usual one. A missed slot makes a longer one. */
  #intervalBefore(head: TrustedHeader): number | undefined {
    const gaps: number[] = []
    for (let child = head, parent = this.#canonical.at(head.number - 1); parent && gaps.length < HISTORY; ) {
      gaps.push(child.timestamp - parent.timestamp)
      child = parent
      parent = this.#canonical.at(child.number - 1)
    }
    const interval = Math.min(...gaps)
    const isRegular = gaps.length >= LEAST_HISTORY && 2 * gaps.filter((gap) => gap === interval).length > gaps.length
    return isRegular && interval >= SHORTEST_BLOCK_TIME_S ? interval : undefined
  }
}
