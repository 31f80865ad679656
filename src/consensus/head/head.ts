import { operatorsOf } from '../../config/operators.ts'
import { outOfTime, Refusal, WRONG_FAMILY_HINT } from '../../quorum/refusal.ts'
import { countOperators } from '../../quorum/voters.ts'
import { Notifier } from '../../runtime/async.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { CallFailure } from '../../upstream/failure.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { BlockRef, TrustedHeader } from '../../verify/block-header.ts'
import { Missing } from '../../verify/errors.ts'
import { formOf } from '../../verify/header.ts'
import type { HeadDeps } from './deps.ts'
import { ForkChoice } from './fork-choice.ts'
import { Poller } from './poller.ts'
import { TipTracker } from './tip-tracker.ts'
import type { UpstreamView } from './upstream-view.ts'

/** After an idle spell the head jumps over a longer gap than this, since linking costs a call a block. */
const MAX_WALK_AFTER_IDLE = 8
/** How long a request for a higher block waits for upstreams that could still give it a quorum. */
const GRACE_MS = 500

/** The agreed head, and whether a quorum still confirms it. Requests wait here while it does not. */
export class Head {
  /** Called with the upstreams' views, after each count of them. */
  onCounted: ((views: readonly UpstreamView[]) => void) | undefined
  readonly #deps: HeadDeps
  /** Shared with the poller and the fork choice, so it is changed in place. */
  readonly #trackers: TipTracker[]
  readonly #poller: Poller
  readonly #forkChoice: ForkChoice
  readonly #changed = new Notifier()
  /** A quorum was asked at or after this time, and backed the head. */
  #confirmedAt: number = Number.NEGATIVE_INFINITY
  #wasEverConfirmed = false
  #movedAt = 0
  #wasReady = false

  /** `onMove` is called for each new head, while the chain is in steady use. */
  constructor(deps: HeadDeps, onMove: (head: TrustedHeader) => void) {
    this.#deps = deps
    this.#trackers = deps.upstreams.all.map((upstream) => new TipTracker(deps, upstream))
    this.#poller = new Poller(deps, this.#trackers, () => this.recount())
    this.#forkChoice = new ForkChoice(deps, this.#trackers, {
      maxGap: (): number =>
        this.#poller.isIdle ? 1 : this.#isConfirmedSinceIdle ? deps.canonical.maxWalk : MAX_WALK_AFTER_IDLE,
      onMoved: (head: TrustedHeader): void => {
        this.#movedAt = performance.now()
        this.#poller.noteHead(head)
        if (this.isInSteadyUse) onMove(head)
      },
      onCounted: (head: TrustedHeader, backers: readonly UpstreamView[]): void => this.#confirm(head, backers),
    })
  }

  get isReady(): boolean {
    const now = performance.now()
    const isFailing = now - (this.#poller.unconfirmedSince ?? now) >= this.#deps.config.timeout
    return !this.#deps.canonical.haltReason && this.#wasEverConfirmed && !isFailing
  }

  /** Whether a quorum backs a new block, and the way to it is being fetched. */
  get isCatchingUp(): boolean {
    return this.#forkChoice.isCatchingUp
  }

  get isInSteadyUse(): boolean {
    return this.#poller.isInSteadyUse
  }

  /** Operators beyond the quorum that keep up. A few blocks of lag are usual; a frozen or forked node replaces nobody. */
  get spareOperators(): number {
    const { canonical, config, upstreams } = this.#deps
    const { head } = canonical
    const keepsUp = ({ isAnswering, isReserve, client, tip }: Upstream): boolean => {
      if (!head || !tip || !isAnswering || client.isPaused) return false
      if (isReserve) return true
      const isOnBranch = (canonical.linkedHash(tip.number) ?? tip.hash) === tip.hash
      return isOnBranch && Math.abs(head.timestamp - tip.timestamp) * 1000 <= config.maxHeadAge
    }
    const needed = config.minBasis === 'consensus' ? 1 : upstreams.quorum
    return Math.max(0, countOperators(upstreams.all.filter(keepsUp)) - needed)
  }

  /** The time since a quorum last backed the head. */
  get confirmedMs(): number {
    return performance.now() - this.#confirmedAt
  }

  /** Brings each upstream's condition up to date. */
  assessUpstreams(): void {
    for (const tracker of this.#trackers) tracker.assess()
  }

  /** Keeps the chain polled as a request would. */
  noteUse(): void {
    this.#poller.noteUse()
  }

  /** For the status page: polls, unless that was done within `ms`, and waits until that confirms the head. */
  async refresh(ms: number, request: RequestContext): Promise<void> {
    const askedAt = performance.now()
    this.noteUse()
    if (askedAt - this.#poller.polledAt < ms) return
    this.#poller.pollSoon()
    await this.waitUntil(() => this.#confirmedAt >= askedAt, request)
  }

  start(): void {
    this.#deps.canonical.restore(this.#deps.upstreams.chainId)
    this.#deps.upstreams.onShortfall = (): void => this.#poller.pollLaggards()
    this.#poller.start()
  }

  onUpstreamsReplaced(): void {
    const trackerOf = (upstream: Upstream): TipTracker =>
      this.#trackers.find((tracker) => tracker.upstream === upstream) ?? new TipTracker(this.#deps, upstream)
    this.#trackers.splice(0, this.#trackers.length, ...this.#deps.upstreams.all.map(trackerOf))
    // The upstreams that were removed may have been the head's only backers.
    this.#confirmedAt = Number.NEGATIVE_INFINITY
    this.#poller.pollSoon()
    this.recount()
  }

  async chainId(request: RequestContext): Promise<number> {
    const { upstreams } = this.#deps
    if (upstreams.chainId === undefined) this.#poller.noteUse()
    while (upstreams.chainId === undefined) await this.#awaitPoll(request)
    return upstreams.chainId
  }

  /** The head, once a quorum or a fresh signature has confirmed it within `timeout`. */
  async confirmed(request: RequestContext): Promise<TrustedHeader> {
    const { canonical, config } = this.#deps
    this.#poller.noteUse()
    canonical.throwIfHalted()
    while (performance.now() - this.#confirmedAt > config.timeout || !this.#isConfirmedSinceIdle || this.#doubt) {
      await this.#awaitPoll(request)
    }
    return canonical.head as TrustedHeader
  }

  /** The head, after a fresh poll if it is below `number`: the client may have seen that block elsewhere. */
  async reaching(number: number, request: RequestContext): Promise<TrustedHeader> {
    const { config, canonical, upstreams } = this.#deps
    await this.confirmed(request)
    const isShort = (): boolean => (canonical.head as TrustedHeader).number < number
    if (!isShort()) return canonical.head as TrustedHeader

    request.headPoll ??= { askedAt: performance.now() }
    const poll = request.headPoll
    while (isShort() && this.#confirmedAt < poll.askedAt) await this.#awaitPoll(request)
    poll.graceEnd ??= performance.now() + GRACE_MS
    const mayHaveIt = ({ view, isAwaited }: TipTracker): boolean => isAwaited || (!!view && view.tip.number >= number)
    const mayRise = (): boolean => config.minBasis === 'quorum' && upstreams.isQuorum(this.#trackers.filter(mayHaveIt))
    while (isShort() && mayRise() && performance.now() < poll.graceEnd && !request.aborted) {
      await this.#changed.wait(request.signal, poll.graceEnd)
    }
    return canonical.head as TrustedHeader
  }

  /** Resolves once `holds` is true, the chain is halted, or the request ends. It does not count as use of the chain. */
  async waitUntil(holds: () => boolean, request: RequestContext): Promise<void> {
    while (!holds() && !this.#deps.canonical.haltReason && !request.aborted) await this.#changed.wait(request.signal)
  }

  movedFrom(head: TrustedHeader, request: RequestContext): Promise<void> {
    return this.waitUntil(() => this.#deps.canonical.head !== head, request)
  }

  explainUnreadiness(): string {
    const { upstreams, canonical } = this.#deps
    const { haltReason, checkpoint, head } = canonical
    if (haltReason) return haltReason
    if (this.#doubt) return this.#doubt
    const reached = upstreams.quorumHighest(this.#views, ({ tip }) => tip.number) ?? Number.POSITIVE_INFINITY
    if (checkpoint && reached < checkpoint.number)
      return `the upstreams have not reached the checkpoint, block ${checkpoint.number}`
    if (canonical.restored && reached < canonical.restored.number)
      return `the upstreams have not reached finalized block ${canonical.restored.number}, which state.dir holds. If the chain was reset, delete its file there and restart`
    const nameOf = ({ number, hash }: BlockRef): string => `block ${number} (${hash.slice(0, 10)})`
    const details = this.#trackers.map(({ upstream: { name, problem, chainId, client }, view }) => {
      if (problem || client.pause) return `${name} ${problem ?? client.pause?.message}`
      if (view) return `${name} is at ${nameOf(view.tip)}`
      const isEarly = upstreams.chainId === undefined && chainId !== undefined
      return isEarly ? `${name} is on chain ${chainId}` : `${name} has not answered`
    })
    const task =
      upstreams.chainId === undefined ? 'agree on the chain id' : `confirm the head${head ? `, ${nameOf(head)}` : ''}`
    const isUnreadable = ({ fault }: TipTracker): boolean =>
      !!fault && !(fault instanceof CallFailure || fault instanceof Missing)
    const hint = this.#trackers.every(isUnreadable) ? `. ${WRONG_FAMILY_HINT}` : ''
    const { problem, followsHead } = canonical.anchor ?? {}
    const held = head && followsHead && problem ? `. They must also keep to the last signed block, and ${problem}` : ''
    return this.#forkChoice.problem ?? `no ${upstreams.quorum} operators ${task}: ${details.join('; ')}${hint}${held}`
  }

  /** To be called when an upstream's view or the anchor has changed. */
  recount(): void {
    const { upstreams, headers } = this.#deps
    const { unknownForms } = upstreams
    this.#deps.canonical.restore(upstreams.chainId)
    headers.reader.learnFrom(this.#views)
    const form = unknownForms.shownBy(
      new Map(this.#trackers.map(({ upstream, fault, view }) => [upstream, fault ?? formOf(view?.tip)])),
    )
    if (form) unknownForms.note(form, 'latest')
    void this.#forkChoice.update().then(() => {
      this.#confirmBySignature()
      this.onCounted?.(this.#views)
      this.assessUpstreams()
      this.#announce()
    })
  }

  get #views(): UpstreamView[] {
    return this.#trackers.flatMap(({ view }) => view ?? [])
  }

  /** Why the head of an anchored chain may not be served, whatever a quorum says. */
  get #doubt(): string | undefined {
    const { config, canonical } = this.#deps
    const { anchor, head } = canonical
    if (config.minBasis === 'consensus' && !anchor?.isFresh)
      return `minBasis is consensus, and ${anchor?.problem ?? 'the anchor is starting'}`
    return anchor?.followsHead && head?.basis !== 'consensus' ? anchor.doubt : undefined
  }

  /** One upstream that answers is then enough. A quorum that may still bring a newer block is given a moment first. */
  #confirmBySignature(): void {
    const { config, canonical, upstreams } = this.#deps
    if (!canonical.anchor?.leadsHead || this.#views.length === 0) return
    const isBusy = this.#forkChoice.isRunning || this.#trackers.some(({ isAwaited }) => isAwaited)
    this.#noteConfirmed(performance.now() - (isBusy && config.minBasis === 'quorum' ? upstreams.timeouts.grace : 0))
  }

  #noteConfirmed(at: number | undefined): void {
    if (at === undefined || at <= this.#confirmedAt || this.#doubt) return
    this.#confirmedAt = at
    this.#wasEverConfirmed = true
    this.#poller.noteConfirmed(at)
  }

  get #isConfirmedSinceIdle(): boolean {
    const { wokeAt, interval, resumedAt } = this.#poller
    return this.#confirmedAt >= Math.max(wokeAt - interval, resumedAt)
  }

  /**
   * A chain that has been failing for `timeout` refuses at once, rather than make every request wait; unless a quorum
   * is back, and only the blocks of the outage are still to be linked.
   */
  async #awaitPoll(request: RequestContext): Promise<void> {
    const { timeouts } = this.#deps.upstreams
    const { unconfirmedSince, wokeAt } = this.#poller
    const failingSince = Math.max(unconfirmedSince ?? performance.now(), wokeAt)
    const givesUpAt = this.isCatchingUp ? Number.POSITIVE_INFINITY : failingSince + timeouts.request
    const isFresh = this.isReady && performance.now() - this.#confirmedAt < timeouts.freshHead
    if (request.aborted && isFresh) throw outOfTime()
    if (request.aborted || performance.now() >= givesUpAt) throw new Refusal('notReady', this.explainUnreadiness())
    this.#poller.pollSoon()
    await this.#changed.wait(request.signal, givesUpAt)
    this.#deps.canonical.throwIfHalted()
  }

  /**
   * A tip above the head confirms it too, but only while the head is recent. Otherwise one liar that stands still, or
   * creeps, would freeze the head together with one honest upstream.
   */
  #confirm(head: TrustedHeader, views: readonly UpstreamView[]): void {
    const { config, upstreams, headers } = this.#deps
    const backers = views.filter(({ upstream }) => upstreams.all.includes(upstream))
    const isRecent = performance.now() - this.#movedAt <= config.maxHeadAge
    const confirming = backers.filter(
      ({ tip }) => tip.hash === head.hash || (isRecent && (tip.timestamp - head.timestamp) * 1000 <= config.maxHeadAge),
    )
    if (upstreams.isQuorum(backers)) headers.agreements.note(head, operatorsOf(backers.map(({ upstream }) => upstream)))
    this.#noteConfirmed(upstreams.quorumHighest(confirming, ({ askedAt }) => askedAt))
    this.#announce()
  }

  /** Wakes the requests that wait, and logs a change of readiness. */
  #announce(): void {
    const { canonical, closing, log, upstreams } = this.#deps
    this.#changed.notify()
    if (this.isReady === this.#wasReady || closing.aborted) return
    this.#wasReady = this.isReady
    if (this.#wasReady) {
      const { chainId, family } = upstreams.rules
      log.info({ chainId, family: family.name, head: canonical.head?.number }, 'chain is ready')
    } else if (!canonical.haltReason) log.warn(`chain is not ready: ${this.explainUnreadiness()}`)
  }
}
