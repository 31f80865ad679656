import { Refusal } from '../../quorum/refusal.ts'
import { countOperators } from '../../quorum/voters.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { BlockRef, TrustedHeader } from '../../verify/block-header.ts'
import { Missing } from '../../verify/errors.ts'
import { parentOf, type TrustedRef } from '../trust.ts'
import type { HeadDeps } from './deps.ts'
import type { HeadVotes } from './head-votes.ts'
import type { TipTracker } from './tip-tracker.ts'
import type { UpstreamView } from './upstream-view.ts'

/** The way from the canonical chain to a block that a quorum backs. */
export interface Branch {
  /** Oldest first, each the parent of the next. */
  readonly headers: readonly [TrustedHeader, ...TrustedHeader[]]
  /** Whether the first one's parent is canonical. If not, the way was too long to walk. */
  readonly isLinked: boolean
  /** Whether it was seen to leave the head out. */
  readonly isReorg: boolean
}

/** Finds the branch to a new head, and checks it against the blocks that no quorum may replace. */
export class BranchFinder {
  readonly #deps: Pick<HeadDeps, 'upstreams' | 'canonical' | 'headers'>
  /** Final blocks that upstreams have pruned, and that can no longer be voted on. */
  readonly #pruned = new WeakSet<TrustedRef>()

  constructor(deps: Pick<HeadDeps, 'upstreams' | 'canonical' | 'headers'>) {
    this.#deps = deps
  }

  /** Walks back from `tip` to the canonical chain, unless the head is more than `maxGap` blocks below it. */
  async trace(tip: TrustedRef, maxGap: number, request: RequestContext): Promise<Branch> {
    const { canonical, headers: fetcher } = this.#deps
    const { head } = canonical
    const top = await fetcher.fetch(tip, request)
    if (!head || top.number - head.number > maxGap) return { headers: [top], isLinked: false, isReorg: false }
    const headers = [top, ...(await fetcher.ancestors(top, head.number + 1, request))].reverse() as [TrustedHeader]
    const isLinked = (): boolean => canonical.leadsToHead(parentOf(headers[0]))
    while (
      !isLinked() &&
      headers.length <= canonical.maxWalk &&
      headers[0].number > (canonical.base as TrustedHeader).number
    ) {
      headers.unshift(await fetcher.fetch(parentOf(headers[0]), request))
    }
    return { headers, isLinked: isLinked(), isReorg: !isLinked() || headers[0].number <= head.number }
  }

  /** Halts the chain if the branch contradicts the checkpoint or the finalized block. Without a link, that takes a vote. */
  async checkFinality({ headers, isLinked }: Branch, request: RequestContext): Promise<void> {
    const { canonical } = this.#deps
    const needsVote = ({ number }: BlockRef): boolean => !isLinked && number < headers[0].number - 1
    if (canonical.checkpoint && needsVote(canonical.checkpoint)) await this.#voteAgain(canonical.checkpoint, request)
    // Finality may advance while this waits for a vote.
    for (let checked: TrustedRef | undefined; checked !== canonical.finalized; ) {
      checked = canonical.finalized as TrustedRef
      if (needsVote(checked)) await this.#voteAgain(checked, request)
    }
    canonical.haltIfContradicted([parentOf(headers[0]), ...headers])
  }

  async #voteAgain(block: TrustedRef, request: RequestContext): Promise<void> {
    const { canonical, headers, upstreams } = this.#deps
    if (this.#pruned.has(block)) return
    try {
      const header = await withDeadline(upstreams.timeouts.attempt, (step) => headers.vote(block.number, step), request)
      canonical.haltIfContradicted([header])
    } catch (error) {
      const faults = error instanceof Refusal ? [...error.faults.values()] : []
      // At start-up the checkpoint has never been confirmed, so there is no going on without it.
      if (!canonical.head || !faults.some((fault) => fault instanceof Missing || isFailure(fault, 'pruned')))
        throw error
      this.#pruned.add(block)
    }
  }
}

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'canonical'>

/** When a branch that has a quorum may replace the head. Where the quorum is a minority, two branches can have one. */
export class ReorgRule {
  /** Whether a branch was turned away in this round. */
  isContested = false
  readonly #deps: Deps
  readonly #trackers: readonly TipTracker[]
  /** Since when each branch has had more votes than the present one, as of the last round and of this one. */
  #earlierLeads = new Map<string, number>()
  #leads = new Map<string, number>()

  constructor(deps: Deps, trackers: readonly TipTracker[]) {
    this.#deps = deps
    this.#trackers = trackers
  }

  beginRound(): void {
    this.#earlierLeads = this.#leads
    this.#leads = new Map()
    this.isContested = false
  }

  /** It needs a majority of all operators, or every one that is up, or to have led for `reorgTimeout`. */
  allows(backers: readonly UpstreamView[], branch: Branch, votes: HeadVotes): boolean {
    const { upstreams, config } = this.#deps
    const count = countOperators(backers)
    if (count === upstreams.quorum && this.#goesBackInTime(branch, votes)) return false
    // An upstream that has just failed counts as up while its tip does, or the head would swing between the branches.
    const answering = this.#trackers.filter(({ view, isAwaited }) => view || isAwaited)
    if (count >= upstreams.majority || count === countOperators([...answering, ...votes.views])) return true

    const opposing = votes.views.filter((view) => !backers.includes(view) && this.#mayBackHead(view, branch))
    if (count > countOperators(opposing)) {
      const name = branch.isLinked ? branch.headers[0].hash : 'unlinked'
      const since = this.#leads.get(name) ?? this.#earlierLeads.get(name) ?? performance.now()
      this.#leads.set(name, since)
      if (performance.now() - since >= config.reorgTimeout) return true
    }
    this.isContested = true
    return false
  }

  /** One liar could otherwise make a quorum with an honest node that got stuck on an orphan long ago. */
  #goesBackInTime({ headers }: Branch, votes: HeadVotes): boolean {
    const { canonical, config } = this.#deps
    const [head, tip] = [canonical.head, headers.at(-1) ?? headers[0]]
    return !!head && (head.timestamp - tip.timestamp) * 1000 > config.maxHeadAge && votes.backersOf(head).length > 0
  }

  /** A view counts for the present branch until it is seen to leave it, unless it ends below the fork. */
  #mayBackHead(view: UpstreamView, { headers, isLinked }: Branch): boolean {
    const { canonical } = this.#deps
    if (!canonical.head) return true
    const number = Math.min(view.tip.number, canonical.head.number)
    if (isLinked && number < headers[0].number) return false
    const [own, agreed] = [view.hashAt(number), canonical.linkedHash(number)]
    return own === undefined || agreed === undefined || own === agreed
  }
}
