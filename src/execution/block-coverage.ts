import { Refusal } from '../quorum/refusal.ts'
import { UnknownFormRefusal } from '../quorum/unknown-forms.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { CachePartition, MemoryCache } from '../runtime/cache.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { coverageOf, hasWholeBloom } from '../verify/coverage.ts'
import type { LogMatcher } from '../verify/log-filter.ts'
import { type Proven, proveNoLogs } from '../verify/proven.ts'

type Upstreams = Pick<UpstreamSet, 'rules' | 'unknownForms'>

/** Says whether a block is proven or voted on: by the chain's rules, and by the unknown forms that a quorum has shown. */
export class BlockCoverage {
  /** Hears of each block that could be neither. */
  onRefusal: ((header: TrustedHeader, refusal: Refusal) => void) | undefined
  readonly #upstreams: Upstreams
  /** The blocks that have turned out to have an unknown form. */
  readonly #votedOn: CachePartition<true>

  constructor(upstreams: Upstreams, cache: MemoryCache) {
    this.#upstreams = upstreams
    this.#votedOn = cache.partition('votedContent', () => 0)
  }

  /** Whether the header's roots cover all that nodes show of the block, as far as is known before it is fetched. */
  isProvable(header: TrustedHeader): boolean {
    const { rules, unknownForms } = this.#upstreams
    if (coverageOf(header, rules) !== 'all' || unknownForms.outsideRoots) return false
    return !(unknownForms.hasVotedBlocks && this.#votedOn.peek(header.hash))
  }

  /** Whether nothing of the block's contents can be checked, so that nodes may show them in any way. */
  isVotedWhole(header: TrustedHeader): boolean {
    return !this.isProvable(header) && coverageOf(header, this.#upstreams.rules) !== 'most'
  }

  /** What `prove` gives. Nothing if the block must be voted on, which may only show once its form has been seen. */
  async ifProvable<T>(header: TrustedHeader, prove: () => Promise<T>): Promise<T | undefined> {
    const { unknownForms } = this.#upstreams
    try {
      if (unknownForms.outsideRoots && !unknownForms.mayVote)
        throw unknownForms.refusal(unknownForms.outsideRoots, header.number)
      return this.isProvable(header) ? await prove() : undefined
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      if (error instanceof UnknownFormRefusal && error.mayVote) return void this.#votedOn.set(header.hash, true)
      this.onRefusal?.(header, error)
      throw error
    }
  }

  /** Whether the bloom of the block at `number` can rule logs out, on the chain that has this header. */
  hasWholeBloom(header: TrustedHeader, number: number = header.number): boolean {
    const { rules, unknownForms } = this.#upstreams
    return !unknownForms.outsideRoots && hasWholeBloom(header, rules, number)
  }

  /** Nothing, unless the header's bloom rules out every log that could match. */
  noLogs(header: TrustedHeader, matcher: LogMatcher): Proven<never[]> | undefined {
    return this.hasWholeBloom(header) ? proveNoLogs(header, matcher, this.#upstreams.rules) : undefined
  }
}
