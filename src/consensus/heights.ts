import type { ChainConfig } from '../config/config.ts'
import { Orphaned, outOfTime, Refusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { BlockRef, TrustedHeader } from '../verify/block-header.ts'
import { type CanonicalChain, type Generation, MAX_WALK } from './canonical-chain.ts'
import type { HeaderFetcher } from './header-fetcher.ts'
import { parentOf, type TrustedRef, trustHeader } from './trust.ts'

/** Finds the canonical block at a height that is not above the head. */
export class Heights {
  readonly #canonical: CanonicalChain
  readonly #headers: HeaderFetcher
  readonly #minBasis: ChainConfig['minBasis']
  readonly #votes = new SingleFlight<TrustedHeader>()

  constructor(canonical: CanonicalChain, headers: HeaderFetcher, minBasis: ChainConfig['minBasis']) {
    this.#minBasis = minBasis
    this.#canonical = canonical
    this.#headers = headers
  }

  /**
   * True near the head, where a vote could name another branch than the head's, so a block must link to the head.
   * It does not grow on fast chains, since one read would then cost thousands of calls.
   */
  mustLink(number: number): boolean {
    return !this.#canonical.isFinal(number) && (this.#canonical.head?.number ?? 0) - number <= MAX_WALK
  }

  async at(number: number, request: RequestContext): Promise<TrustedHeader> {
    const canonical = this.#canonical
    const { base } = canonical
    const linked = canonical.at(number)
    if (linked) return linked
    if (base && number < base.number && this.mustLink(number)) return (await this.range(number, base, request))[0]
    const known = canonical.known(number) ?? this.#parentOfKnown(number + 1)
    if (canonical.anchor && known?.basis !== 'consensus') {
      const generation = canonical.generationOf(number)
      const signed = await canonical.anchor.reach(number, request)
      if (signed) return this.#remembering(number, async () => signed, generation)
      if (request.aborted) throw outOfTime()
      if (this.#minBasis === 'consensus')
        throw new Refusal(
          'belowMinBasis',
          `block ${number} cannot be reached from a signed block, and minBasis is consensus`,
        )
    }
    if (known) return this.#remembering(number, () => this.#headers.fetch(known, request))
    return this.#votes.run(`${canonical.generation} ${number}`, request, () =>
      this.#remembering(number, () => this.#vote(number, request)),
    )
  }

  /** The blocks from height `from` up to `last`, each the parent of the next. */
  async range(
    from: number,
    last: TrustedHeader,
    request: RequestContext,
  ): Promise<[TrustedHeader, ...TrustedHeader[]]> {
    const canonical = this.#canonical
    const ancestors = await this.#headers.ancestors(last, from, request)
    const isCurrent = canonical.isKnown(last)
    this.#check([parentOf(ancestors.at(-1) ?? last), ...ancestors], isCurrent)
    if (isCurrent) {
      canonical.extendBack(ancestors)
      for (const header of ancestors) {
        if (!canonical.at(header.number)) canonical.remember(header, canonical.generationOf(header.number))
      }
    }
    return [last, ...ancestors].reverse() as [TrustedHeader, ...TrustedHeader[]]
  }

  /** Whether another block is known to stand at its height, or none does. */
  isReplaced({ number, hash }: BlockRef): boolean {
    const canonical = this.#canonical
    return number > (canonical.head?.number ?? number) || (canonical.known(number)?.hash ?? hash) !== hash
  }

  /**
   * Blocks of the current branch that contradict a final one halt the chain. A slow read may have begun on a branch
   * that has since been orphaned, and then it only has to be done again.
   */
  #check(blocks: readonly TrustedRef[], isCurrent: boolean): void {
    if (isCurrent) this.#canonical.haltIfContradicted(blocks)
    const orphan = !isCurrent && blocks.find((block) => this.isReplaced(block))
    if (orphan) throw new Orphaned(orphan)
  }

  /** A trusted header names its parent, which saves a vote. */
  #parentOfKnown(number: number): TrustedRef | undefined {
    const child = this.#canonical.known(number)
    const header = child && this.#canonical.cached(child.hash)
    return child && header?.number === number ? parentOf(trustHeader(child, header)) : undefined
  }

  async #remembering(
    number: number,
    find: () => Promise<TrustedHeader>,
    generation: Generation = this.#canonical.generationOf(number),
  ): Promise<TrustedHeader> {
    const header = await find()
    this.#check([parentOf(header), header], generation === 'final' || generation === this.#canonical.generation)
    this.#canonical.remember(header, generation)
    return header
  }

  async #vote(number: number, request: RequestContext): Promise<TrustedHeader> {
    const header = await this.#headers.vote(number, request)
    const parent = this.#canonical.known(number - 1)
    // A reorg was too deep to be seen. A new generation makes the cache forget every height that is not final.
    if (parent && parent.hash !== header.parentHash) this.#canonical.generation++
    return header
  }
}
