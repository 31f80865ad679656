import { Refusal } from '../../quorum/refusal.ts'
import { Notifier } from '../../runtime/async.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import type { ChainAnchor } from '../signed-chain.ts'
import { parentOf } from '../trust.ts'
import { AncestorQueries } from './ancestor-queries.ts'
import { type Branch, BranchFinder, ReorgRule } from './branch.ts'
import { checkRestored } from './check-restored.ts'
import type { HeadDeps } from './deps.ts'
import { HeadVotes, type Winner } from './head-votes.ts'
import { headKeeps, keepsSigned, quorumMayLead } from './signed-rule.ts'
import type { TipTracker } from './tip-tracker.ts'
import type { UpstreamView } from './upstream-view.ts'

export interface ForkChoiceListener {
  /** How far above the head a block may be and still be linked to it. */
  maxGap(): number
  onMoved(head: TrustedHeader): void
  onCounted(head: TrustedHeader, backers: readonly UpstreamView[]): void
}

/**
 * Moves the head to the highest block that has a quorum; on an anchored chain, only among the descendants of the newest
 * signed block. One round runs at a time, on the tips of one moment.
 */
export class ForkChoice {
  /** Why the last round could not follow the quorum, if it could not. */
  problem: string | undefined
  readonly #deps: HeadDeps
  readonly #trackers: readonly TipTracker[]
  readonly #listener: ForkChoiceListener
  readonly #reorgRule: ReorgRule
  readonly #branches: BranchFinder
  readonly #changed = new Notifier()
  /** The round that is under way. */
  #running: RequestContext | undefined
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

  get isRunning(): boolean {
    return !!this.#running
  }

  /** To be called when an upstream's view may have changed. */
  async update(): Promise<void> {
    const { config, closing, canonical, log } = this.#deps
    this.#isStale = true
    this.#changed.notify()
    if (config.anchor && !canonical.anchor) return
    // A quorum that stalls on its own branch must not hold up a signed block.
    if (this.#isTracing && canonical.anchor?.next()) this.#running?.signal.abort()
    if (this.#running) return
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
    this.#running = undefined
  }

  /** Decides on what is known, then asks about the ancestors that could change the outcome, from the top down. */
  async #round(request: RequestContext): Promise<void> {
    const { canonical, upstreams } = this.#deps
    this.#running = request
    if (canonical.anchor) await this.#followSigned(canonical.anchor, request)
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

  /** Makes the newest signed block the head, unless the head descends from it. */
  async #followSigned(anchor: ChainAnchor, request: RequestContext): Promise<void> {
    const { canonical } = this.#deps
    const signed = anchor.next()
    if (signed) {
      if (!(await headKeeps(this.#deps, anchor, signed, request))) {
        const branch = await this.#branches.trace(signed.header, canonical.maxWalk, request)
        canonical.haltIfContradicted([parentOf(branch.headers[0]), ...branch.headers])
        this.#move(branch)
      }
      canonical.markSigned(signed.header)
      anchor.accept(signed)
    }
    const finalized = anchor.finalized()
    if (!finalized || finalized === canonical.finalized || finalized.number > (anchor.tip?.number ?? -1)) return
    canonical.haltIfContradicted([finalized])
    // Until the upstreams supply a newer signed block, the head may be on a signed branch that was not finalized.
    const isOrphaned = (canonical.linkedHash(finalized.number) ?? finalized.hash) !== finalized.hash
    const isBelowSaved = anchor.followsHead && finalized.number < (canonical.restored?.number ?? 0)
    if (!isOrphaned && !isBelowSaved && !canonical.isFinal(finalized.number + 1)) canonical.finalized = finalized
  }

  /** Makes the winner the head, unless the reorg rule forbids that. */
  async #follow({ block, backers }: Winner, votes: HeadVotes, request: RequestContext): Promise<boolean> {
    const { canonical } = this.#deps
    const { anchor } = canonical
    if (anchor && !quorumMayLead(this.#deps, anchor)) return false
    // While a signed block is within a walk, the head never jumps.
    const isNearSigned = !!anchor?.tip && block.number - anchor.tip.number <= canonical.maxWalk
    const branch = await this.#branches.trace(
      block,
      isNearSigned ? canonical.maxWalk : this.#listener.maxGap(),
      request,
    )
    if (anchor && !(await keepsSigned(this.#deps, anchor, branch, request))) return false
    // Two tips can share a height without a block, which cannot be the head.
    if (branch.headers.at(-1)?.isSkipped) return false
    const isExtension = branch.isLinked && !branch.isReorg
    if (!isExtension) {
      if (!this.#reorgRule.allows(backers, branch, votes)) return false
      await this.#branches.checkFinality(branch, request)
      await checkRestored(this.#deps, branch.headers[0], request)
    }
    this.#move(branch)
    return true
  }

  #move(branch: Branch): void {
    const { canonical, config, log, metrics } = this.#deps
    if (branch.isReorg) {
      const { number, hash } = branch.headers.at(-1) as TrustedHeader
      const depth = (canonical.head as TrustedHeader).number - branch.headers[0].number + 1
      metrics.reorgs.inc({ chain: config.name })
      metrics.reorgDepth.observe({ chain: config.name }, depth)
      log.info({ depth, block: number, hash }, 'followed a reorg')
    }
    if (branch.isLinked) canonical.adopt(branch.headers)
    else canonical.restart(branch.headers)
    this.#listener.onMoved(canonical.head as TrustedHeader)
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
