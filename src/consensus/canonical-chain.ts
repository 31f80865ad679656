import { Refusal } from '../quorum/refusal.ts'
import type { BlockTime } from '../runtime/block-time.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type CachePartition, HEX_SIZE, type MemoryCache } from '../runtime/cache.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { type Basis, type BlockHeader, type BlockRef, isParentOf, type TrustedHeader } from '../verify/block-header.ts'
import type { Header } from '../verify/header.ts'
import { type SavedState, type StateStore, stillBinding } from './saved-state.ts'
import type { ChainAnchor } from './signed-chain.ts'
import { parentOf, refOf, type TrustedRef, trustHeader, trustSaved } from './trust.ts'

/** The most parents that are walked to link one block to another. Both of these grow on fast chains: see `BlockTime`. */
export const MAX_WALK = 128
const WINDOW = 512

/** `final` holds for good. A number holds until the head next moves without a link to the window. */
export type Generation = number | 'final'

/**
 * Which block stands at which height, as far as that is known. A window of headers, linked by `parentHash`, ends at
 * the head. Older heights are remembered in the cache, each with its `Generation`.
 */
export class CanonicalChain {
  generation = 0
  /** Keeps the finalized block and a halt over a restart. Plug it in before the head is followed. */
  store: StateStore | undefined
  /** What `store` held at the start. */
  saved: SavedState = {}
  /** Says which blocks are signed. Where one is configured, no head is followed until it is plugged in. */
  anchor: ChainAnchor | undefined
  /** The block that was finalized before the restart. It becomes `finalized` once the first head is held to it. */
  restored: TrustedRef | undefined
  /** Set once a quorum has contradicted a final block. Only a person can tell which side is right, so it stays. */
  haltReason: string | undefined
  readonly checkpoint: TrustedRef | undefined
  /** Any header seen lately, by hash. Each hashes to its hash or was voted on, but need not be real. */
  readonly headers: CachePartition<Header | TrustedHeader>
  /** The blocks that a quorum has named, orphans included, by hash. */
  readonly trusted: CachePartition<TrustedRef>
  readonly #heights: CachePartition<{ readonly block: TrustedRef; readonly generation: Generation }>
  readonly #log: Logger
  readonly #blockTime: BlockTime
  #finalized: TrustedHeader | undefined
  #isRestored = false
  /** Oldest first. */
  #window: TrustedHeader[] = []
  readonly #byHash = new Map<Hex, TrustedHeader>()
  /** The latest to leave the window. Upstreams forget orphans, and subscriptions need them to undo a reorg. */
  readonly #former = new Map<Hex, TrustedHeader>()

  constructor(checkpoint: TrustedRef | undefined, cache: MemoryCache, log: Logger, blockTime: BlockTime) {
    this.#blockTime = blockTime
    this.checkpoint = checkpoint
    this.headers = cache.partition<Header | TrustedHeader>('header', sizeOfHeader)
    this.trusted = cache.partition('agreedHash', () => 0)
    this.#heights = cache.partition('height', () => HEX_SIZE)
    this.#log = log
  }

  get finalized(): TrustedHeader | undefined {
    return this.#finalized
  }

  set finalized(header: TrustedHeader) {
    const isNew = header.number > Math.max(this.#finalized?.number ?? -1, this.restored?.number ?? -1)
    this.#finalized = header
    if (isNew && !this.haltReason)
      this.store?.save({ finalized: refOf(header), halt: undefined, checkpoint: this.checkpoint })
  }

  get head(): TrustedHeader | undefined {
    return this.#window.at(-1)
  }

  get maxWalk(): number {
    return this.#blockTime.scale(MAX_WALK)
  }

  /** The oldest block of the window. */
  get base(): TrustedHeader | undefined {
    return this.#window[0]
  }

  /** No branch that ends below this height can become the head. */
  get floor(): number {
    // Below the window, lag cannot be told from a reorg, and lag never lowers the head.
    const immutable = [this.finalized, this.restored, this.checkpoint, this.anchor?.tip].map(
      (block) => block?.number ?? 0,
    )
    return Math.max((this.base?.number ?? 0) - 1, ...immutable)
  }

  /** From the window only, as is `withHash`. */
  at(number: number): TrustedHeader | undefined {
    return this.base && this.#window[number - this.base.number]
  }

  withHash(hash: Hex): TrustedHeader | undefined {
    return this.#byHash.get(hash)
  }

  /** Any header seen lately. That it is found says nothing about whether it is real. */
  cached(hash: Hex): Header | TrustedHeader | undefined {
    return this.#byHash.get(hash) ?? this.#former.get(hash) ?? this.headers.get(hash)
  }

  /** The hash that links to the head at this height: the window's, and that of its first block's parent. */
  linkedHash(number: number): Hex | undefined {
    return this.at(number)?.hash ?? this.at(number + 1)?.parentHash
  }

  /** Whether the block is the head or one of its ancestors, as far as the window shows. */
  leadsToHead({ number, hash }: BlockRef): boolean {
    return this.linkedHash(number) === hash
  }

  /** The canonical block at this height, if that is known without asking. */
  known(number: number): TrustedRef | undefined {
    const child = this.at(number + 1)
    const block = this.at(number) ?? (child && parentOf(child)) ?? this.#immutableAt(number)
    if (block) return block
    const entry = this.#heights.get(number)
    return entry?.generation === this.generation ? entry.block : undefined
  }

  isKnown({ number, hash }: BlockRef): boolean {
    return this.known(number)?.hash === hash
  }

  /** A cache may hold a header from before its block was signed, so the chain is asked too. */
  basisOf(header: TrustedHeader): Basis {
    const known = header.basis === 'quorum' && this.anchor && this.known(header.number)
    return known && known.hash === header.hash ? known.basis : header.basis
  }

  isFinal(number: number): boolean {
    return number <= (this.finalized?.number ?? -1)
  }

  /** How long a vote on this height, begun now, will hold. */
  generationOf(number: number): Generation {
    return this.isFinal(number) ? 'final' : this.generation
  }

  /** Takes up the saved state, at the first call that knows the chain id. */
  restore(chainId: number | undefined): void {
    if (!this.store || this.#isRestored || chainId === undefined) return
    this.#isRestored = true
    const saved = this.store.load(chainId)
    this.saved = saved
    const binding = stillBinding(saved, this.checkpoint)
    this.restored = trustSaved(binding)
    if (binding.halt) this.#halt(binding.halt)
    else if (saved.halt) this.#log.warn({ contradicted: saved.halt }, 'the change of checkpoint has cleared the halt')
  }

  /**
   * Halts the chain, and throws, if one of these contradicts the checkpoint or a block that was seen finalized. Between
   * a signed block and a vote there is nothing for a person to decide, so that only costs the vote. Nor can votes halt a
   * chain whose finality is signed.
   */
  haltIfContradicted(blocks: readonly TrustedRef[]): void {
    for (const { number, hash, basis } of blocks.toReversed()) {
      const immutable = this.#immutableAt(number)
      if (!immutable || immutable.hash === hash) continue
      if (basis === 'quorum' && (immutable.basis === 'consensus' || this.anchor?.followsHead))
        throw new Refusal('verificationFailed', `a quorum contradicts final block ${number}`)
      if (immutable.basis === 'quorum' && basis === 'consensus' && !this.#pinnedAt(number)) continue
      if (!this.haltReason) {
        const halt = { number, hash: immutable.hash }
        this.#halt(halt)
        this.store?.save({ halt, checkpoint: this.checkpoint })
      }
      this.throwIfHalted()
    }
  }

  throwIfHalted(): void {
    if (this.haltReason) throw new Refusal('halted', this.haltReason)
  }

  remember(header: TrustedHeader, generation: Generation): void {
    const block = refOf(header)
    const earlier = this.anchor && this.#heights.peek(header.number)
    // A vote that was slow must not replace what has been proven meanwhile.
    if (earlier?.generation === 'final' && earlier.block.basis === 'consensus' && block.basis === 'quorum') return
    this.#heights.set(header.number, { block, generation })
    if (header.isSkipped) return
    this.trusted.set(header.hash, block)
    this.headers.set(header.hash, header)
  }

  /** Puts a branch (oldest first) on the block that it links to, in place of whatever stood above that. */
  adopt(branch: readonly TrustedHeader[]): void {
    const first = branch[0] as TrustedHeader
    for (const orphan of this.#window.splice(first.number - (this.base ?? first).number)) {
      this.#release(orphan)
      if (!orphan.isSkipped) this.trusted.set(orphan.hash, refOf(orphan))
    }
    this.#window.push(...branch)
    for (const header of branch) {
      if (!header.isSkipped) this.#byHash.set(header.hash, header)
      this.#blockTime.note(header)
    }
    this.#retire(this.#window.length - this.#blockTime.scale(WINDOW))
  }

  /** Starts a new window with a branch that does not link to the old one. */
  restart(branch: readonly TrustedHeader[]): void {
    this.#retire(this.#window.length)
    this.generation++
    this.adopt(branch)
  }

  /** Passes the basis of a signed block down to its ancestors in the window. Any of them may be signed already. */
  markSigned(signed: TrustedHeader): void {
    let block: TrustedRef = signed
    for (let header = this.at(block.number); header?.hash === block.hash; header = this.at(block.number))
      block = parentOf(trustHeader(block, header))
  }

  /** Lengthens the window with ancestors (newest first), as far as they link to it. */
  extendBack(ancestors: readonly TrustedHeader[]): void {
    for (const header of ancestors) {
      if (!this.base || !isParentOf(header, this.base) || this.#window.length >= this.#blockTime.scale(WINDOW)) continue
      this.#window.unshift(header.basis === this.base.basis ? header : trustHeader(parentOf(this.base), header))
      if (!header.isSkipped) this.#byHash.set(header.hash, header)
    }
  }

  #halt({ number, hash }: BlockRef): void {
    const name = `${number === this.checkpoint?.number ? 'the checkpoint, block' : 'finalized block'} ${number}`
    const until = this.store?.haltLastsUntil ?? 'a restart'
    this.haltReason = `a quorum backs a chain that contradicts ${name} (${hash}); the chain is halted until ${until}`
    this.#log.error(this.haltReason)
  }

  #immutableAt(number: number): TrustedRef | undefined {
    const pinned = this.#pinnedAt(number)
    const entry = this.isFinal(number) ? this.#heights.peek(number) : undefined
    const remembered = entry?.generation === 'final' ? entry.block : undefined
    return !pinned || (pinned.basis === 'quorum' && remembered?.hash === pinned.hash) ? remembered : pinned
  }

  #pinnedAt(number: number): TrustedRef | undefined {
    if (number === this.checkpoint?.number) return this.checkpoint
    if (number === this.finalized?.number) return this.finalized
    return number === this.restored?.number ? this.restored : undefined
  }

  #release(header: TrustedHeader): void {
    if (header.isSkipped) return
    this.#byHash.delete(header.hash)
    this.#former.delete(header.hash)
    this.#former.set(header.hash, header)
    while (this.#former.size > this.maxWalk) this.#former.delete(this.#former.keys().next().value as Hex)
  }

  #retire(count: number): void {
    for (const header of this.#window.splice(0, count)) {
      this.#release(header)
      this.remember(header, this.generationOf(header.number))
    }
  }
}

export function sizeOfHeader({ encoded, identity }: BlockHeader): number {
  return 3 * (encoded ?? identity).length + 1500
}
