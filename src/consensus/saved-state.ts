import type { Hex } from '../runtime/bytes.ts'
import type { BlockRef } from '../verify/block-header.ts'

/** What a chain keeps over a restart. */
export interface SavedState {
  /** The highest block that was seen finalized. */
  readonly finalized?: BlockRef | undefined
  /** Set if the chain is halted: the block that a quorum contradicted. */
  readonly halt?: BlockRef | undefined
  /** The checkpoint that was configured when this was saved. */
  readonly checkpoint?: BlockRef | undefined
  /** The newest finalized beacon block, and the `anchor.checkpoint` that it was reached from. */
  readonly lightClient?: { readonly checkpoint: Hex; readonly root: Hex; readonly slot: number } | undefined
}

/** Where one chain's state is kept. `node/state/` and `library/storage.ts` plug in here. */
export interface StateStore {
  /** What ends a halt, for its message. Unset where a halt is not kept. */
  readonly haltLastsUntil?: string
  /** Called once, when the chain id is known, and before any `save`. */
  load(chainId: number): SavedState
  /** Replaces the keys that it is given. Never throws, and may write later, though a halt is written at once. */
  save(changes: SavedState): void
}

/**
 * What still holds of a saved state. A new checkpoint is the operator's word on which branch is true, so it settles a
 * halt, provided that it is no older than the finalized block that it overrules.
 */
export function stillBinding(saved: SavedState, checkpoint: BlockRef | undefined): SavedState {
  if (isSame(checkpoint, saved.checkpoint)) return saved
  if (checkpoint && checkpoint.number >= (saved.finalized?.number ?? 0)) return {}
  // The checkpoint that halted the chain is gone: it may have been mistyped.
  return isSame(saved.halt, saved.checkpoint) ? { finalized: saved.finalized } : saved
}

function isSame(a: BlockRef | undefined, b: BlockRef | undefined): boolean {
  return a?.number === b?.number && a?.hash === b?.hash
}
