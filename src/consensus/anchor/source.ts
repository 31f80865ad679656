import type { Hex } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { UpstreamStatus } from '../../runtime/status.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'

/** An execution block that consensus vouches for: a sync committee has signed it, or it is settled on a parent chain. */
export interface SignedBlock {
  readonly hash: Hex
  readonly number: number | undefined
  /** When it was the newest such block, as `Date.now` counts. */
  readonly time: number
}

/** Where signed blocks come from. Whatever one of these says is believed, so each must have verified it. */
export interface AnchorSource {
  /** Whether its blocks are only seconds behind the head. */
  readonly followsHead: boolean
  /** In ms: it counts as failing once its `head` is older. */
  readonly maxAge: number
  readonly head: SignedBlock | undefined
  readonly finalized: SignedBlock | undefined
  /** Why it has no new blocks, if that is known. */
  readonly problem: string | undefined
  readonly beacons: readonly UpstreamStatus[]
  /** Resolves after the first try. `onUpdate` is called whenever `head` or `finalized` may have changed. */
  start(onUpdate: () => void): Promise<void>
}

/** A chain's state, by Merkle proof and never by vote. `execution/` plugs in here. */
export interface ProvenState {
  /** The keys and the values have 32 bytes. */
  slots(header: TrustedHeader, address: Hex, keys: readonly Hex[], request: RequestContext): Promise<readonly Hex[]>
  code(header: TrustedHeader, address: Hex, request: RequestContext): Promise<Hex>
}
