import type { Timeouts } from '../../config/timeouts.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { Notifier } from '../../runtime/async.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { BranchFinder, ReorgRule } from './branch.ts'
import { checkRestored } from './check-restored.ts'
import type { HeadDeps } from './deps.ts'
import { type Gap, HeadVotes, type Winner } from './head-votes.ts'
import type { TipTracker, UpstreamView } from './tip-tracker.ts'

export interface ForkChoiceListener {
  /** How far above the head a block may be and still be linked to it. */
  maxGap(): number
  onMoved(head: TrustedHeader): void
  onCounted(head: TrustedHeader, backers: readonly UpstreamView[]): void
}

/** Moves the head to the highest block that has a quorum. One round runs at a time, on the tips of one moment. */
export class ForkChoice {
  /** Why the last round could not follow the quorum, if it could not. */
  problem: string | undefined
  readonly #deps: HeadDeps
  readonly #trackers: readonly TipTracker[]
  readonly #listener: ForkChoiceListener
  readonly #reorgRule: ReorgRule
  readonly #branches: BranchFinder
  readonly #changed = new Notifier()
  #isRunning = false
  #isStale = false
  #isTracing = false

  constructor(deps: HeadDeps, trackers: readonly TipTracker[], listener: ForkChoiceListener) {
    this.#deps = deps
    this.#trackers = trackers
    this.#listener = listener
    this.#branches = new BranchFinder(deps)
    this.#reorgRule = new ReorgRule(deps, trackers)
  }

  /** Whether a quorum backs a new block, and the way to it is being fetched with no reason to expect failure. */
  get isCatchingUp(): boolean {
    return this.#isTracing && this.problem === undefined
  }

  /** To be called when an upstream's view may have changed. */
  async update(): Promise<void> {
    const { config, closing, canonical, log } = this.#deps
    this.#isStale = true
    this.#changed.notify()
    if (this.#isRunning) return
    this.#isRunning = true
    while (this.#isStale && !closing.aborted && !canonical.haltReason) {
      this.#isStale = false
      try {
        await withDeadline(config.timeout, (request) => this.#round(request), closing, 'head')
        this.problem = undefined
      } catch (error) {
        if (error instanceof Refusal) this.problem = error.message
        else log.error({ err: error }, 'could not follow the head')
      }
    }
    this.#isRunning = false
  }

  /** Decides on what is known, then asks about the ancestors that could change the outcome, from the top down. */
  async #round(request: RequestContext): Promise<void> {
    const { canonical, upstreams } = this.#deps
    const votes = this.#currentVotes()
    const queries = new AncestorQueries(
      votes,
      this.#changed,
      request.signal,
      upstreams.timeouts,
      () => void this.update(),
    )
    const before = canonical.head
    this.#reorgRule.beginRound()
    queries.compareWithinOperators()
    await this.#decide(votes, request)
    for (const height of votes.heights) {
      if (this.#isDecidedAbove(votes, height) || this.#isOvertaken()) break
      if (votes.gapsAt(height).length === 0) continue
      await queries.askAbout(height)
      await this.#decide(votes, request)
    }
    while (queries.isPending && canonical.head === before && !this.#isOvertaken()) {
      await queries.awaitChange()
      await this.#decide(votes, request)
    }
  }

  async #decide(votes: HeadVotes, request: RequestContext): Promise<void> {
    const { canonical } = this.#deps
    // Tips above the head confirm it too. That would answer the requests that wait, just before the head moves.
    if (!this.#hasHigherWinner(votes)) this.#reportBackers(votes)
    for (const height of votes.heights) {
      if (height < canonical.floor) break
      for (const winner of votes.winnersAt(height)) {
        if (canonical.leadsToHead(winner.block)) continue
        this.#isTracing = true
        try {
          if (await this.#follow(winner, votes, request)) this.#reportBackers(votes)
        } finally {
          this.#isTracing = false
        }
      }
    }
    this.#reportBackers(votes)
  }

  /** Makes the winner the head, unless the reorg rule forbids that. */
  async #follow({ block, backers }: Winner, votes: HeadVotes, request: RequestContext): Promise<boolean> {
    const { canonical, config, log, metrics } = this.#deps
    const branch = await this.#branches.trace(block, this.#listener.maxGap(), request)
    // Two tips can share a height without a block, which cannot be the head.
    if (branch.headers.at(-1)?.isSkipped) return false
    const isExtension = branch.isLinked && !branch.isReorg
    if (!isExtension) {
      if (!this.#reorgRule.allows(backers, branch, votes)) return false
      await this.#branches.checkFinality(branch, request)
      await checkRestored(this.#deps, branch.headers[0], request)
    }
    if (branch.isReorg) {
      const depth = (canonical.head as TrustedHeader).number - branch.headers[0].number + 1
      metrics.reorgs.inc({ chain: config.name })
      metrics.reorgDepth.observe({ chain: config.name }, depth)
      log.info({ depth, block: block.number, hash: block.hash }, 'followed a reorg')
    }
    if (branch.isLinked) canonical.adopt(branch.headers)
    else canonical.restart(branch.headers)
    this.#listener.onMoved(canonical.head as TrustedHeader)
    return true
  }

  #currentVotes(): HeadVotes {
    const views = this.#trackers.flatMap(({ view }) => view ?? [])
    return new HeadVotes(this.#deps.upstreams, views, this.#deps.canonical.head)
  }

  #reportBackers(votes: HeadVotes): void {
    const { head } = this.#deps.canonical
    if (head) this.#listener.onCounted(head, votes.backersOf(head))
  }

  /** A quorum backs the head and no branch contests it, so nothing at or below it can change the outcome. */
  #isDecidedAbove(votes: HeadVotes, height: number): boolean {
    const { head } = this.#deps.canonical
    if (!head || height > head.number || this.#reorgRule.isContested) return false
    return this.#deps.upstreams.isQuorum(votes.backersOf(head))
  }

  /** Whether newer tips already give a higher head, so that waiting on the old ones would only delay it. */
  #isOvertaken(): boolean {
    return this.#isStale && !this.#reorgRule.isContested && this.#hasHigherWinner(this.#currentVotes())
  }

  #hasHigherWinner(votes: HeadVotes): boolean {
    const head = this.#deps.canonical.head?.number ?? -1
    return votes.heights.some((height) => height > head && votes.winnersAt(height).length > 0)
  }
}

/** How long one height holds up the next. A liar that stalls its replies can cost a round no more than this a height. */
const STEP_MS = 200
const ROUND_MS = 1000

/** For one round of the fork choice: asks upstreams which blocks lie below their tips, under one budget of time. */
class AncestorQueries {
  readonly #votes: HeadVotes
  readonly #changed: Notifier
  readonly #signal: AbortSignal
  readonly #until: number
  readonly #onReply: () => void
  readonly #awaited = new Set<Gap>()

  /** `onReply` is called for late replies too, which count in the next round. */
  constructor(votes: HeadVotes, changed: Notifier, signal: AbortSignal, { grace }: Timeouts, onReply: () => void) {
    this.#votes = votes
    this.#changed = changed
    this.#signal = signal
    this.#until = performance.now() + Math.min(ROUND_MS, grace)
    this.#onReply = onReply
  }

  get isPending(): boolean {
    return this.#awaited.size > 0 && performance.now() < this.#until && !this.#signal.aborted
  }

  /** An operator's vote waits until its upstreams have been compared with each other. It holds up nobody else's. */
  compareWithinOperators(): void {
    const gaps = this.#votes.gapsWithinOperators()
    this.#ask(gaps)
    this.#votes.isWithheld = (operator: string): boolean =>
      this.isPending && gaps.some((gap) => this.#awaited.has(gap) && gap[0].upstream.operator === operator)
  }

  async askAbout(height: number): Promise<void> {
    const gaps = this.#votes.gapsAt(height)
    const winners = this.#votes.winnersAt(height).length
    const stepEnd = Math.min(this.#until, performance.now() + STEP_MS)
    this.#ask(gaps)
    const isUndecided = (): boolean =>
      gaps.some((gap) => this.#awaited.has(gap)) && this.#votes.winnersAt(height).length <= winners
    while (this.isPending && performance.now() < stepEnd && isUndecided())
      await this.#changed.wait(this.#signal, stepEnd)
  }

  awaitChange(): Promise<void> {
    return this.#changed.wait(this.#signal, this.#until)
  }

  #ask(gaps: readonly Gap[]): void {
    for (const gap of gaps) {
      const [view, number] = gap
      if (!view.upstream.health.isBackingOffFor('header')) this.#awaited.add(gap)
      void view.learn(number).then(() => {
        this.#awaited.delete(gap)
        if (view.hashAt(number)) this.#onReply()
        else this.#changed.notify()
      })
    }
  }
}
