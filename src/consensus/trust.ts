// Every way to get a `TrustedHeader`. Trust starts at a signed block, at a quorum's vote, now or before a restart, or at
// the configured checkpoint. It passes from a hash to the header that has it, and from a header to its ancestors.

import type { ChainConfig } from '../config/config.ts'
import type { Agreed } from '../quorum/assured.ts'
import { Refusal } from '../quorum/refusal.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { FromUpstream } from '../quorum/voters.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type Basis, type BlockHeader, type BlockRef, TrustedHeader } from '../verify/block-header.ts'
import { Header, type ReportedHeader } from '../verify/header.ts'
import type { HeaderRun } from '../verify/header-run.ts'
import type { SavedState } from './saved-state.ts'

class TrustedHash implements BlockRef {
  readonly number: number
  readonly hash: Hex
  readonly #basis: Basis

  constructor({ number, hash }: BlockRef, basis: Basis) {
    this.number = number
    this.hash = hash
    this.#basis = basis
  }

  get basis(): Basis {
    return this.#basis
  }
}

class Trusted extends TrustedHeader {
  /** Public, unlike the one that it inherits. */
  constructor(header: BlockHeader, basis: Basis) {
    super(header, basis)
  }

  /** In place, since caches hold the header with what was proven against it. */
  override markSigned(): void {
    super.markSigned()
  }
}

/**
 * Stands for a height that has no block, so that every height links to the one below. It has the hash of the last
 * block below, also as its parent's. It must never be served, or kept under that hash.
 */
class SkippedHeight extends TrustedHeader {
  readonly #below: TrustedHeader

  constructor(number: number, below: TrustedHeader) {
    super({ ...below, number, parentHash: below.hash }, below.basis)
    this.#below = below
  }

  override get atOrBelow(): TrustedHeader {
    return this.#below
  }
}

/** A block that is known to be real, though its header may not be at hand. */
export type TrustedRef = TrustedHash | TrustedHeader

/** The header that a quorum gave when asked for a height or a hash. */
export function trustVoted({ value }: Agreed<ReportedHeader>): TrustedHeader {
  return new Trusted(value, 'quorum')
}

/** A block that is the tip of each of `backers`, or its ancestor. Nothing unless they are a quorum. */
export function trustBacked(
  block: BlockRef,
  backers: readonly FromUpstream[],
  upstreams: UpstreamSet,
): TrustedRef | undefined {
  return upstreams.isQuorum(backers) ? new TrustedHash(block, 'quorum') : undefined
}

/** For the hash of a block that an anchor's source vouches for. */
export function trustSigned(hash: Hex, header: Header | TrustedHeader): TrustedHeader {
  return trustHeader(new TrustedHash({ number: header.number, hash }, 'consensus'), header)
}

/** For a header whose hash is proven to be in the history contract, in the state of `descendant`. */
export function trustAncestor(descendant: TrustedHeader, header: Header | TrustedHeader): TrustedHeader {
  return trustHeader(new TrustedHash(header, descendant.basis), header)
}

export function trustCheckpoint({ checkpoint }: ChainConfig): TrustedRef | undefined {
  return checkpoint && new TrustedHash(checkpoint, 'quorum')
}

export function trustSaved({ finalized }: SavedState): TrustedRef | undefined {
  return finalized && new TrustedHash(finalized, 'quorum')
}

export function parentOf({ number, parentHash, basis }: TrustedHeader): TrustedRef {
  return new TrustedHash({ number: number - 1, hash: parentHash }, basis)
}

/** For keeping without the header. */
export function refOf(block: TrustedRef): TrustedRef {
  return new TrustedHash(block, block.basis)
}

/** The header of a trusted block. It must hash to that block's hash, or have been voted on itself. */
export function trustHeader(block: TrustedRef, header: ReportedHeader | TrustedHeader): TrustedHeader {
  const isTiedToItsHash = header instanceof Header || header instanceof TrustedHeader
  if (!isTiedToItsHash || header.hash !== block.hash) throw new Error(`not the header of block ${block.hash}`)
  if (block.basis === 'consensus' && !header.encoded)
    throw new Refusal('unverifiable', `the header of signed block ${block.number} cannot be held to its hash`)
  if (header instanceof TrustedHeader && !header.encoded && header.number < block.number)
    return new SkippedHeight(block.number, header.atOrBelow)
  if (header.number !== block.number)
    throw new Refusal('verificationFailed', `block ${block.number + 1} names block ${header.number} as its parent`)
  if (header instanceof Trusted && block.basis === 'consensus') header.markSigned()
  return header instanceof TrustedHeader ? header : new Trusted(header, block.basis)
}

/** One of a run of linked headers that ends in a trusted block. */
export function trustInRun(run: HeaderRun, last: TrustedRef, number: number): TrustedHeader {
  if (run.lastHash !== last.hash) throw new Error(`not the headers up to block ${last.hash}`)
  return new Trusted(run.header(number), last.basis)
}
