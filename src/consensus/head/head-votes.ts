import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { countOperators, withoutAbstentions } from '../../quorum/voters.ts'
import type { BlockRef } from '../../verify/block-header.ts'
import { type TrustedRef, trustBacked } from '../trust.ts'
import type { UpstreamView } from './upstream-view.ts'

/** A block with a quorum. */
export interface Winner {
  readonly block: TrustedRef
  readonly backers: readonly UpstreamView[]
}

/** A view, and a height at which its block is wanted but not known. */
export type Gap = readonly [view: UpstreamView, number: number]

/** The upstreams' tips at one moment, counted by operator. A tip is a vote for that block and all its ancestors. */
export class HeadVotes {
  readonly views: readonly UpstreamView[]
  /** Where a quorum may agree, highest first. A tip's parent is among them, since tips often differ in a race. */
  readonly heights: readonly number[]
  /** Whether an operator's vote must wait, because it is not yet known if its upstreams are on one branch. */
  isWithheld: (operator: string) => boolean = () => false
  readonly #upstreams: UpstreamSet

  constructor(upstreams: UpstreamSet, views: readonly UpstreamView[], head: BlockRef | undefined) {
    this.views = views
    this.#upstreams = upstreams
    const highest = upstreams.quorumHighest(views, ({ tip }) => tip.number) ?? -1
    const heights = new Set([...views.flatMap(({ tip }) => [tip.number, tip.number - 1]), head?.number ?? -1])
    this.heights = [...heights].filter((height) => height >= 0 && height <= highest).sort((a, b) => b - a)
  }

  /** The blocks at this height that have a quorum, the best backed first. Only a minority quorum allows several. */
  winnersAt(number: number): Winner[] {
    const winners = [...new Set(this.views.flatMap((view) => view.hashAt(number) ?? []))].flatMap((hash) => {
      const backers = this.backersOf({ number, hash })
      const block = trustBacked({ number, hash }, backers, this.#upstreams)
      return block ? { block, backers } : []
    })
    return winners.sort((a, b) => countOperators(b.backers) - countOperators(a.backers))
  }

  backersOf({ number, hash }: BlockRef): UpstreamView[] {
    // A reload may lower the quorum during a round, so the upstreams that it removes must stop counting at once.
    const views = this.views.filter(({ upstream }) => this.#upstreams.all.includes(upstream))
    return withoutAbstentions(views, (a, b) => areOnTwoBranches(a, b, number)).filter(
      (view) => view.hashAt(number) === hash && !this.isWithheld(view.upstream.operator),
    )
  }

  gapsAt(number: number): Gap[] {
    return this.views.filter((view) => view.tip.number > number && !view.hashAt(number)).map((view) => [view, number])
  }

  /** What must be known to tell whether an operator's upstreams are on one branch. */
  gapsWithinOperators(): Gap[] {
    return this.views.flatMap(({ upstream, tip }) =>
      this.views.flatMap((view): Gap[] =>
        view.upstream.operator === upstream.operator && view.tip.number > tip.number && !view.hashAt(tip.number)
          ? [[view, tip.number]]
          : [],
      ),
    )
  }
}

/** Compares them at this height if both are known there, and otherwise at the lower tip. */
function areOnTwoBranches(a: UpstreamView, b: UpstreamView, number: number): boolean {
  const agreeAt = (height: number): boolean | undefined => {
    const [one, other] = [a.hashAt(height), b.hashAt(height)]
    return one && other && one === other
  }
  return !(agreeAt(number) ?? agreeAt(Math.min(a.tip.number, b.tip.number)) ?? true)
}
