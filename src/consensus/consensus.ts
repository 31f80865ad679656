import type { ChainConfig } from '../config/config.ts'
import { type Assured, agreedHeader, derive } from '../quorum/assured.ts'
import { ignoreRefusal, Refusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { MemoryCache } from '../runtime/cache.ts'
import { type RequestContext, waitAtMost, withDeadline } from '../runtime/request.ts'
import { type BlockRef, TrustedHeader } from '../verify/block-header.ts'
import { Missing } from '../verify/errors.ts'
import { CanonicalChain } from './canonical-chain.ts'
import { Finality, type FinalityTag } from './finality.ts'
import { ForkSchedule } from './fork-schedule.ts'
import type { HeadDeps } from './head/deps.ts'
import { Head } from './head/head.ts'
import { HeaderFetcher } from './header-fetcher.ts'
import { Heights } from './heights.ts'
import { findByHash, type HistoryStore } from './history.ts'
import { trustCheckpoint, trustHeader } from './trust.ts'

export type BlockNumber = number | 'latest' | FinalityTag

/** Says which block is real: resolves a tag, a height or a hash to a `TrustedHeader`. All else is proven against those. */
export class Consensus {
  readonly canonical: CanonicalChain
  readonly headers: HeaderFetcher
  readonly heights: Heights
  readonly head: Head
  readonly forks: ForkSchedule
  history: HistoryStore | undefined
  readonly #confirmations: ChainConfig['confirmations']
  readonly #upstreams: UpstreamSet
  readonly #finality: Finality
  readonly #hashSearches = new SingleFlight<TrustedHeader | Assured<null>>()
  /** The highest block that clients have been given as `latest`, while `confirmations` is set. */
  #shown: TrustedHeader | undefined

  constructor(deps: Omit<HeadDeps, 'canonical' | 'headers'>, cache: MemoryCache) {
    const { config, upstreams, log } = deps
    const canonical = new CanonicalChain(trustCheckpoint(config), cache, log, upstreams.blockTime)
    this.canonical = canonical
    this.headers = new HeaderFetcher(upstreams, canonical)
    this.heights = new Heights(canonical, this.headers, config.minBasis)
    this.head = new Head({ ...deps, canonical, headers: this.headers }, (head) => void this.#finality.refresh(head))
    this.forks = new ForkSchedule({ ...deps, canonical, head: this.head })
    this.#confirmations = config.confirmations
    this.#upstreams = upstreams
    upstreams.isOrphan = (block: BlockRef, request: RequestContext): Promise<boolean> => this.#isOrphan(block, request)
    this.#finality = new Finality({ ...deps, canonical, headers: this.headers, head: this.head, heights: this.heights })
  }

  /** Null for a height above `latest`, and for a tag that the chain does not have. A height may be `isSkipped`. */
  async header(block: BlockNumber, request: RequestContext): Promise<TrustedHeader | null> {
    if (typeof block === 'number') return (await this.isConfirmed(block, request)) ? this.at(block, request) : null
    if (block === 'latest') return this.latest(request)
    const header = await this.#tagged(block, request)
    // Only now, since a reorg may have come meanwhile.
    const latest = await this.latest(request)
    return header && this.#confirmations !== 0 && header.number > latest.number ? latest : (header?.atOrBelow ?? null)
  }

  /** The head as clients see it: `confirmations` below the agreed one. Polls again if that is below `wanted`. */
  async latest(request: RequestContext, wanted = 0): Promise<TrustedHeader> {
    const confirmations = this.#confirmations
    if (wanted > 0) await this.head.reaching(wanted + (typeof confirmations === 'number' ? confirmations : 0), request)
    const head = await this.agreedHead(request)
    if (confirmations === 0) return head
    const latest = await (typeof confirmations === 'number'
      ? this.heights.at(Math.max(0, head.number - confirmations), request)
      : this.#tagged(confirmations, request))
    if (!latest) throw new Refusal('notReady', `confirmations is "${confirmations}", and the chain has no such block`)
    // `latest` does not step back from a block that is still canonical, even if the chain above it got shorter.
    const shown = this.#shown
    this.#shown =
      shown && shown.number > latest.number && (await this.isCanonical(shown, request)) ? shown : latest.atOrBelow
    return this.#shown
  }

  async agreedHead(request: RequestContext): Promise<TrustedHeader> {
    const head = await this.head.confirmed(request)
    if (this.head.isInSteadyUse) void this.#finality.refresh(head)
    return head
  }

  /** Whether a block at this height has its `confirmations`. To clients, one that lacks them does not exist yet. */
  async isConfirmed(number: number, request: RequestContext): Promise<boolean> {
    if (this.#confirmations === 0) return true
    if (number <= (this.#shown?.number ?? -1) && this.canonical.isFinal(number)) return true
    return number <= (await this.latest(request, number)).number
  }

  async isCanonical({ number, hash }: BlockRef, request: RequestContext): Promise<boolean> {
    return (await this.at(number, request))?.hash === hash
  }

  /** The canonical block at a height, whatever `confirmations` is. Null above the agreed head. */
  async at(number: number, request: RequestContext): Promise<TrustedHeader | null> {
    const { canonical, history } = this
    const known = history && canonical.known(number)
    // The store may link a block to a signed one, where the upstreams have only voted on it.
    const mayRise = known?.basis === 'quorum' && number <= (canonical.anchor?.tip?.number ?? -1)
    if (!history || (known && !mayRise && canonical.cached(known.hash))) return this.fromUpstreams(number, request)
    canonical.throwIfHalted()
    await this.head.chainId(request)
    const generation = canonical.generationOf(number)
    const stored = await history.header(number, request)
    // Cached answers about it look their basis up there.
    if (stored?.basis === 'consensus') canonical.remember(stored, generation)
    return stored ?? this.fromUpstreams(number, request)
  }

  /** Like `at`, without the history store. */
  async fromUpstreams(number: number, request: RequestContext): Promise<TrustedHeader | null> {
    const { canonical } = this
    canonical.throwIfHalted()
    if (!canonical.isFinal(number)) {
      const head = await this.head.reaching(number, request)
      if (head.number < number) return null
      const needsWalk = !canonical.linkedHash(number) && this.heights.mustLink(number)
      if (needsWalk || this.head.isInSteadyUse) void this.#finality.refresh(head)
      // A finalized block needs one vote where another needs a walk, so it is worth a moment to know which it is.
      if (!canonical.finalized && needsWalk) await this.awaitFinality(request)
      // A reorg may have shortened the chain meanwhile.
      if ((canonical.head as TrustedHeader).number < number) return null
    }
    return this.heights.at(number, request)
  }

  /** Anyone can make a block that matches its own hash. So it must be canonical or, like an orphan, known to a quorum. */
  async headerByHash(hash: Hex, request: RequestContext): Promise<TrustedHeader | Assured<null>> {
    const { canonical } = this
    canonical.throwIfHalted()
    const known = canonical.withHash(hash) ?? canonical.trusted.get(hash)
    const cached = known instanceof TrustedHeader ? known : known && canonical.headers.get(hash)
    const found = known && cached ? trustHeader(known, cached) : await this.#search(hash, request)
    if (!(found instanceof TrustedHeader)) return found
    const isUnsigned = canonical.anchor && found.basis === 'quorum'
    // On an anchored chain an orphan may be a quorum's forgery, so only a signed one is served.
    const header = isUnsigned ? await this.at(found.number, request) : found
    const isServed =
      header?.hash === hash && !request.root.orphans?.has(hash) && (await this.isConfirmed(found.number, request))
    return isServed ? header : derive(agreedHeader(canonical.head ?? found), () => null)
  }

  /**
   * For reads that leave out upstreams on another branch. After a deep reorg all the honest ones are, until the head
   * follows, so the read is then done again. A liar can feign that, so a reorg that does not come is waited for only once.
   */
  async retryAfterReorg<T>(request: RequestContext, read: () => Promise<T>): Promise<T> {
    const { canonical } = this
    for (let hasWaited = false; ; ) {
      const { head } = canonical
      try {
        return await read()
      } catch (error) {
        if (!head || !(error instanceof Refusal)) throw error
        if (canonical.leadsToHead(head)) {
          if (![...error.faults.values()].some((fault) => fault instanceof Missing)) throw error
          if (!hasWaited)
            await withDeadline(this.#upstreams.timeouts.attempt, (step) => this.#awaitReorg(head, step), request)
          // A deep reorg takes a round trip for each of its blocks, which may be longer than that.
          await this.head.waitUntil(() => !this.head.isCatchingUp || !canonical.leadsToHead(head), request)
          if (hasWaited && canonical.leadsToHead(head)) throw error
          hasWaited = canonical.leadsToHead(head)
        }
        if (canonical.head === head || request.aborted || canonical.haltReason) throw error
      }
    }
  }

  /** Looks up the finalized block, which also fetches the headers above it: upstreams may forget those after a reorg. */
  refreshFinality(): void {
    void this.#finality.refresh(this.canonical.head as TrustedHeader)
  }

  /** Waits a moment for the finalized block to be looked up. */
  async awaitFinality(request: RequestContext): Promise<void> {
    const refreshed = this.#finality.refresh(await this.head.confirmed(request))
    await waitAtMost(refreshed, this.#upstreams.timeouts.optionalStep, request)
  }

  #tagged(tag: FinalityTag, request: RequestContext): Promise<TrustedHeader | null> {
    return this.retryAfterReorg(request, async () =>
      this.#finality.resolve(tag, await this.agreedHead(request), request),
    )
  }

  async #isOrphan(block: BlockRef, request: RequestContext): Promise<boolean> {
    const { canonical, head, heights } = this
    // The fork choice reads blocks that are not in the chain yet.
    if (request.lane === 'head' || !canonical.head) return false
    const next = canonical.head.number + 1
    const check = async (step: RequestContext): Promise<boolean> => {
      if (heights.mustLink(block.number) && !heights.isReplaced(block)) await head.reaching(next, step)
      return !canonical.isKnown(block) && (heights.isReplaced(block) || !(await this.isCanonical(block, step)))
    }
    return (await withDeadline(this.#upstreams.timeouts.attempt, check, request).catch(ignoreRefusal)) ?? false
  }

  async #awaitReorg(from: TrustedHeader, request: RequestContext): Promise<void> {
    // This forces a poll, since the next one may be seconds away.
    await this.head.reaching(from.number + 1, request).catch(ignoreRefusal)
    await this.head.waitUntil(() => !this.canonical.leadsToHead(from), request)
  }

  async #search(hash: Hex, request: RequestContext): Promise<TrustedHeader | Assured<null>> {
    await this.head.chainId(request)
    const lookAt = async (number: number, step: RequestContext): Promise<TrustedHeader | undefined> => {
      const header = await this.at(number, step)
      return header?.hash === hash ? header : undefined
    }
    const ask = async (): Promise<TrustedHeader | Assured<null>> => {
      const { number } = await this.agreedHead(request)
      return this.#hashSearches.run(`${hash} ${number}`, request, () =>
        this.headers.byHash(hash, number, (height) => lookAt(height, request), request),
      )
    }
    const isFound = (result: unknown): boolean => result instanceof TrustedHeader
    const search = { kind: 'blocks', hash, lookAt, ask, isFound } as const
    return findByHash<TrustedHeader | Assured<null>>(this.history, this.#upstreams.timeouts, search, request)
  }
}
