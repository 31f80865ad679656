import { highestReached } from '../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../quorum/hedged-request.ts'
import { ignoreRefusal, Refusal, reorged } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { BlockRef, TrustedHeader } from '../verify/block-header.ts'
import { isAbsent } from '../verify/claims.ts'
import { Missing } from '../verify/errors.ts'
import type { HeadDeps } from './head/deps.ts'
import type { Head } from './head/head.ts'
import type { Heights } from './heights.ts'

export type FinalityTag = 'safe' | 'finalized'

/** How often the finalized block is looked up while no request names it. */
const REFRESH_MS = 60_000
/** The height claimed by an upstream that has no such block. */
const NONE = -1

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'canonical' | 'headers' | 'closing'> & {
  head: Head
  heights: Heights
}

/** Resolves `safe` and `finalized`: to null where a quorum says that the chain has no such block. */
export class Finality {
  readonly #deps: Deps
  readonly #resolved = new Map<FinalityTag, { header: TrustedHeader | null; head: TrustedHeader; at: number }>()
  readonly #flights = new SingleFlight<TrustedHeader | null>()
  #refresh: { readonly done: Promise<unknown>; readonly at: number } | undefined

  constructor(deps: Deps) {
    this.#deps = deps
  }

  async resolve(tag: FinalityTag, head: TrustedHeader, request: RequestContext): Promise<TrustedHeader | null> {
    const { config, canonical } = this.#deps
    const { anchor } = canonical
    // A light client does not learn which block is safe, and what is final is safe.
    if (anchor?.leadsHead) return this.#signedFinalized(request)
    const last = this.#resolved.get(tag)
    if (last?.head === head && performance.now() - last.at < config.timeout) return last.header
    return this.#flights.run(`${tag} ${head.hash}`, request, async () => {
      const at = performance.now()
      const voted = await this.#find(tag, head, request)
      const earlier = last?.header && canonical.isKnown(last.header) ? last.header : null
      const found = earlier && earlier.number > (voted?.number ?? NONE) ? earlier : voted
      // Finality never goes back, and what is final is safe.
      // While the beacons fail, the quorum's word counts only for unsigned blocks, and binds nothing once they are back.
      const counts =
        found &&
        !canonical.isFinal(found.number) &&
        !(anchor?.followsHead && found.number <= (anchor.tip?.number ?? NONE))
      const header = counts ? found : (canonical.finalized ?? null)
      const binds = !anchor?.followsHead && (tag === 'finalized' || config.finalityConfirmations !== undefined)
      if (header && binds && canonical.isKnown(header)) canonical.finalized = header
      this.#resolved.set(tag, { header, head, at })
      return header
    })
  }

  /** Looks up the finalized block unless that was done lately. Never rejects with a refusal. */
  refresh(head: TrustedHeader): Promise<unknown> {
    const { config, canonical, closing } = this.#deps
    const trailing = canonical.at(head.number - (config.finalityConfirmations ?? Number.NaN))
    if (trailing && !canonical.isFinal(trailing.number)) canonical.finalized = trailing
    if (!this.#refresh || performance.now() - this.#refresh.at > REFRESH_MS) {
      const done = withDeadline(config.timeout, (request) => this.resolve('finalized', head, request), closing)
      this.#refresh = { done: done.catch(ignoreRefusal), at: performance.now() }
    }
    return this.#refresh.done
  }

  /** At start-up its header may come after the head's. */
  async #signedFinalized(request: RequestContext): Promise<TrustedHeader> {
    const { canonical, head } = this.#deps
    await head.waitUntil(() => !!canonical.finalized, request)
    if (canonical.finalized) return canonical.finalized
    throw new Refusal('unavailable', 'no upstream has supplied the block that is signed as finalized')
  }

  async #find(tag: FinalityTag, head: TrustedHeader, request: RequestContext): Promise<TrustedHeader | null> {
    const { upstreams, config, canonical, headers, heights } = this.#deps
    if (config.finalityConfirmations !== undefined)
      return heights.at(Math.max(0, head.number - config.finalityConfirmations), request)
    const run = async (send: Send, upstream: Upstream): Promise<BlockRef | null> => {
      const reply = await send('eth_getBlockByNumber', tag, false).catch((error: unknown) => {
        if (!isFailure(error, 'behind', 'unsupported', 'rejected')) throw error
      })
      if (!reply || isAbsent(reply.unchecked)) return null
      const claim = headers.reader.read(reply.unchecked)
      headers.reader.cache(claim)
      // The head may have been orphaned since the last poll, so a claim above it must show its ancestor at that height.
      const { number } = canonical.head as TrustedHeader
      if (claim.number <= number) return claim
      return claim.number === number + 1
        ? { number, hash: claim.parentHash }
        : headers.queryAt(number).run(send, upstream)
    }
    const query = { topic: 'header', description: `the ${tag} block`, block: tag, run } as const
    return askUpstreams(upstreams, query, request, (hedged) => this.#highestBacked(hedged, head, request))
  }

  /** Each upstream's block is a vote for itself and its ancestors, provided that it is canonical. */
  async #highestBacked(
    hedged: HedgedRequest<BlockRef | null>,
    { number: top }: TrustedHeader,
    request: RequestContext,
  ): Promise<TrustedHeader | null> {
    const { upstreams, canonical, heights } = this.#deps
    for (;;) {
      const { value: height } = await highestReached(hedged, (claim) => (claim ? Math.min(claim.number, top) : NONE))
      if (height === NONE) {
        if (upstreams.isQuorum(hedged.results.filter(({ value }) => !value))) return null
        hedged.askAll()
        await hedged.progress()
        continue
      }
      if (canonical.isFinal(height)) return canonical.finalized as TrustedHeader
      const header = await heights.at(height, request)
      if (heights.isReplaced(header)) throw reorged()
      const onOtherBranch = hedged.results.filter(
        ({ value }) => value && (value.number === height ? value.hash !== header.hash : heights.isReplaced(value)),
      )
      if (onOtherBranch.length === 0) return header
      for (const { upstream } of onOtherBranch) hedged.withdraw(upstream, new Missing(), height)
    }
  }
}
