import { ignoreRefusal } from '../../quorum/refusal.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { type RequestContext, waitAtMost, withDeadline } from '../../runtime/request.ts'
import type { AnchorStatus } from '../../runtime/status.ts'
import type { BlockRef, TrustedHeader } from '../../verify/block-header.ts'
import type { HeadDeps } from '../head/deps.ts'
import type { ChainAnchor, SignedHeader } from '../signed-chain.ts'
import { trustSigned } from '../trust.ts'
import type { OldBlocks } from './old-blocks.ts'
import type { AnchorSource, SignedBlock } from './source.ts'

/** Upstreams that lag by more than this many signed blocks supply none. */
const MAX_PENDING = 64

/** Turns the blocks that a source vouches for into headers, and says how far the quorum's word still counts. */
export class Anchor implements ChainAnchor {
  isStarting: boolean
  readonly #deps: HeadDeps
  readonly #source: AnchorSource
  readonly #oldBlocks: OldBlocks
  #tip: SignedHeader | undefined
  /** The signed blocks newer than the tip, oldest first. */
  #pending: readonly SignedBlock[] = []
  #finalized: TrustedHeader | undefined
  readonly #fetching = new Set<Hex>()
  #onChange: () => void = () => {}
  #wasFresh = false

  constructor(deps: HeadDeps, source: AnchorSource, oldBlocks: OldBlocks) {
    this.#deps = deps
    this.#source = source
    this.#oldBlocks = oldBlocks
    this.isStarting = source.followsHead
  }

  get followsHead(): boolean {
    return this.#source.followsHead
  }

  get tip(): TrustedHeader | undefined {
    return this.#tip?.header
  }

  get newest(): BlockRef | undefined {
    const { number, hash } = this.#pending.at(-1) ?? {}
    return number !== undefined && hash ? { number, hash } : this.tip
  }

  get isFresh(): boolean {
    return !!this.#tip && this.#isRecent(this.#tip)
  }

  get leadsHead(): boolean {
    return this.isFresh && (this.followsHead || this.#isStrict)
  }

  get problem(): string | undefined {
    if (this.isFresh) return undefined
    const newest = this.#pending.at(-1) ?? this.#tip
    if (newest && this.#isRecent(newest)) return this.doubt ?? 'the signed block is being linked to the chain'
    const cause = this.#source.problem
    if (!newest || !this.followsHead) return cause ?? 'no signed block has come yet'
    const age = Math.round((Date.now() - newest.time) / 1000)
    return `the newest signed block is ${age} s old, which is more than maxHeadAge${cause ? `: ${cause}` : ''}`
  }

  get doubt(): string | undefined {
    const { canonical } = this.#deps
    const signed = this.#pending.at(-1)
    return signed && !canonical.withHash(signed.hash)
      ? `no upstream has supplied the signed block ${signed.hash}`
      : undefined
  }

  /** The first head waits a moment for the beacons, or a quorum could get a forgery served at each start. */
  async start(onChange: () => void): Promise<void> {
    this.#onChange = onChange
    await waitAtMost(
      this.#source.start(() => this.#takeUpdate()),
      this.#deps.upstreams.timeouts.attempt,
    )
    this.isStarting = false
    onChange()
  }

  next(): SignedHeader | undefined {
    for (const block of this.#pending.toReversed()) {
      const header = this.#headerOf(block)
      if (header) return { header, time: block.time }
    }
    return undefined
  }

  accept(signed: SignedHeader): void {
    this.#tip = signed
    this.#pending = this.#pending.filter(({ time }) => time > signed.time)
    if (this.isFresh) this.isStarting = false
    this.#logChange()
  }

  finalized(): TrustedHeader | undefined {
    const { finalized } = this.#source
    if (finalized && finalized.hash !== this.#finalized?.hash)
      this.#finalized = this.#headerOf(finalized) ?? this.#finalized
    return this.#finalized
  }

  reach(number: number, request: RequestContext): Promise<TrustedHeader | undefined> | undefined {
    const { tip } = this
    return tip && number <= tip.number ? this.#oldBlocks.reach(number, tip, request) : undefined
  }

  status(): AnchorStatus {
    const tip = this.#tip
    const ageSeconds = Math.max(0, Math.round(Date.now() / 1000 - (tip?.header.timestamp ?? 0)))
    return {
      kind: this.followsHead ? 'beacon' : 'rollup',
      up: this.isFresh,
      problem: this.problem ?? null,
      signed: tip ? { number: tip.header.number, hash: tip.header.hash, ageSeconds } : null,
      beacons: this.#source.beacons,
    }
  }

  #isRecent({ time }: { readonly time: number }): boolean {
    return Date.now() - time <= this.#source.maxAge
  }

  get #isStrict(): boolean {
    return this.#deps.config.minBasis === 'consensus'
  }

  #takeUpdate(): void {
    const { head } = this.#source
    const last = this.#pending.at(-1) ?? this.#tip
    if (head && head.time > (last?.time ?? Number.NEGATIVE_INFINITY))
      this.#pending = [...this.#pending, head].slice(-MAX_PENDING)
    this.#logChange()
    this.#onChange()
  }

  #logChange(): void {
    const { log, closing } = this.#deps
    if (this.isFresh === this.#wasFresh || closing.aborted) return
    this.#wasFresh = this.isFresh
    if (this.#wasFresh) log.info({ block: this.tip?.number }, 'the anchor is up')
    else log.warn(`the anchor is down: ${this.problem}`)
  }

  /** From the cache. Otherwise, for the newest blocks, it is fetched for the next time. */
  #headerOf({ hash }: SignedBlock): TrustedHeader | undefined {
    const { canonical, headers, config, closing } = this.#deps
    const cached = canonical.cached(hash)
    if (cached?.encoded) return trustSigned(hash, cached)
    const isNewest = hash === this.#source.head?.hash || hash === this.#source.finalized?.hash
    if (!isNewest || this.#fetching.has(hash)) return undefined
    this.#fetching.add(hash)
    void withDeadline(config.timeout, (request) => headers.fetchHashed(hash, request), closing, 'head')
      .catch(ignoreRefusal)
      .then((header) => {
        this.#fetching.delete(hash)
        if (!header) return
        // Taken now, since the cache may drop it before the fork choice is free.
        this.finalized()
        this.#onChange()
      })
    return undefined
  }
}
