// What the rest of `consensus/` sees of an anchor. `anchor/` plugs in here, and is loaded only for a chain that has one.
import type { RequestContext } from '../runtime/request.ts'
import type { AnchorStatus } from '../runtime/status.ts'
import type { BlockRef, TrustedHeader } from '../verify/block-header.ts'

export interface SignedHeader {
  readonly header: TrustedHeader
  /** When it was the newest signed block, as `Date.now` counts. */
  readonly time: number
}

/** "Signed" stands for all that consensus vouches for: a sync committee's signature, or settlement on a parent chain. */
export interface ChainAnchor {
  /** Whether signed blocks are only seconds behind the head. A rollup's settled blocks are days behind. */
  readonly followsHead: boolean
  /** The newest signed block that the head has been held to. */
  readonly tip: TrustedHeader | undefined
  /** The newest whose height is known, though its header may not be. */
  readonly newest: BlockRef | undefined
  /** Whether the tip was the newest signed block lately: for a beacon chain, within `maxHeadAge`. */
  readonly isFresh: boolean
  /** Whether the tip, and no quorum, is enough to confirm the head and to say what is final. */
  readonly leadsHead: boolean
  /** True until the first signed block has had its chance to come. */
  readonly isStarting: boolean
  /** Why it is not fresh. */
  readonly problem: string | undefined
  /** Set while a newer signed block is not among the head's ancestors, so that the unsigned ones may contradict it. */
  readonly doubt: string | undefined
  /** A signed block newer than the tip, whose header is at hand. It becomes the tip with `accept`. */
  next(): SignedHeader | undefined
  accept(signed: SignedHeader): void
  finalized(): TrustedHeader | undefined
  /** The tip's ancestor at a height. Nothing if the height is above the tip, or out of reach. */
  reach(number: number, request: RequestContext): Promise<TrustedHeader | undefined> | undefined
  status(): AnchorStatus
}
