import { ignoreRefusal } from '../../quorum/refusal.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import { type Hex, toWord } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { ZERO_HASH } from '../../verify/coverage.ts'
import { MAX_WALK } from '../canonical-chain.ts'
import type { HeadDeps } from '../head/deps.ts'
import type { Heights } from '../heights.ts'
import { type TrustedRef, trustAncestor } from '../trust.ts'
import type { ProvenState } from './source.ts'

/** EIP-2935: it holds the hash of each of the last `HISTORY_WINDOW` blocks, in the slot of its number modulo that. */
const HISTORY_CONTRACT: Hex = '0x0000f90827f1c53a10cb7a02335b175320002935'
const HISTORY_WINDOW = 8191
/** Up to here, fetching the headers between costs no more than a proof. */
const SHORT_WALK = 4
/** Where the quorum's word will do, a request makes no more hops than these beyond those made before. */
export const MAX_NEW_HOPS = 4
/** After no upstream has proven a block's history, none is asked for it for this long. */
const RETRY_MS = 5000

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'canonical' | 'headers'> & {
  readonly heights: Heights
  readonly state: ProvenState
}

/** Finds the ancestors of a signed block: by `parentHash` when they are near, and otherwise in the history contract. */
export class OldBlocks {
  readonly #deps: Deps
  /** The final blocks that hops have passed through, by number. There is one for each window, so few in all. */
  readonly #waypoints = new Map<number, TrustedHeader>()
  /** By the number of the waypoint whose state was asked for, or 0 for the tip. */
  readonly #failedAt = new Map<number, number>()
  readonly #flights = new SingleFlight<TrustedHeader | undefined>()

  constructor(deps: Deps) {
    this.#deps = deps
  }

  async reach(number: number, tip: TrustedHeader, request: RequestContext): Promise<TrustedHeader | undefined> {
    const { config, upstreams } = this.#deps
    const above = this.#signedAbove(number, tip)
    if (above && above.number - number <= SHORT_WALK) return this.#walk(above, number, request)
    const isLastChance = config.minBasis === 'consensus'
    const hop = (step: RequestContext): Promise<TrustedHeader | undefined> =>
      this.#fromHistory(number, tip, isLastChance ? Number.POSITIVE_INFINITY : MAX_NEW_HOPS, step)
    const found = await (isLastChance && !above
      ? hop(request)
      : withDeadline(upstreams.timeouts.attempt, hop, request).catch(ignoreRefusal))
    return found ?? (above && this.#walk(above, number, request))
  }

  /** The nearest block at or above this height that is known to be signed, within a walk. */
  #signedAbove(number: number, tip: TrustedHeader): TrustedRef | undefined {
    const { canonical } = this.#deps
    for (let height = number; height <= number + MAX_WALK; height++) {
      const known = height === tip.number ? tip : (this.#waypoints.get(height) ?? canonical.known(height))
      if (known?.basis === 'consensus') return known
    }
    return undefined
  }

  async #walk(from: TrustedRef, number: number, request: RequestContext): Promise<TrustedHeader> {
    const { canonical, headers, heights } = this.#deps
    const last = await headers.fetch(from, request)
    if (canonical.isFinal(last.number)) canonical.remember(last, 'final')
    return (await heights.range(number, last, request))[0]
  }

  /** Hops land on multiples of the window, so that all requests share them. */
  async #fromHistory(
    number: number,
    tip: TrustedHeader,
    maxHops: number,
    request: RequestContext,
  ): Promise<TrustedHeader | undefined> {
    const window = this.#window
    const path = [number]
    let from: TrustedHeader | undefined
    for (let height = number; !from; ) {
      const next = (Math.floor(height / window) + 1) * window
      from = tip.number - height <= window ? tip : this.#waypoints.get(next)
      if (!from && path.push(next) > maxHops + 1) return undefined
      height = next
    }
    for (const height of path.reverse()) {
      from = await this.#prove(height, from, from === tip ? 0 : from.number, request)
      if (!from) return undefined
      if (height % window === 0 && this.#deps.canonical.isFinal(height)) this.#waypoints.set(height, from)
    }
    return from
  }

  #prove(
    number: number,
    from: TrustedHeader,
    key: number,
    request: RequestContext,
  ): Promise<TrustedHeader | undefined> | undefined {
    const { headers, state } = this.#deps
    if (performance.now() - (this.#failedAt.get(key) ?? Number.NEGATIVE_INFINITY) < RETRY_MS) return undefined
    return this.#flights.run(`${from.hash} ${number}`, request, async () => {
      // Asked for now, so that it comes with the proof. It is used only if it has the proven hash.
      const early = headers.prefetch({ from: number, to: number }, request)
      const [hash] =
        (await state.slots(from, HISTORY_CONTRACT, [toWord(number % this.#window)], request).catch(ignoreRefusal)) ?? []
      if (!hash && !request.root.aborted) this.#failedAt.set(key, performance.now())
      // A slot is empty until the fork that brought the contract.
      if (!hash || hash === ZERO_HASH) return undefined
      await early
      const header = await headers.fetchHashed(hash, request)
      return header.number === number ? trustAncestor(from, header) : undefined
    })
  }

  get #window(): number {
    return this.#deps.upstreams.rules.family.historyWindow ?? HISTORY_WINDOW
  }
}
