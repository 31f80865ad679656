import { LRUCache } from 'lru-cache'
import type { Hex } from '../runtime/bytes.ts'
import type { BlockRef } from '../verify/block-header.ts'
import type { CanonicalChain } from './canonical-chain.ts'

export interface Agreement {
  readonly block: number
  readonly operators: readonly string[]
}

const KEPT = 1024

/** Which operators backed the blocks that were voted on lately. Evidence files name them. */
export class Agreements {
  readonly #byHash = new LRUCache<Hex, Agreement>({ max: KEPT })

  note({ number, hash }: BlockRef, operators: readonly string[]): void {
    const earlier = this.#byHash.get(hash)?.operators ?? []
    this.#byHash.set(hash, { block: number, operators: [...new Set([...earlier, ...operators])].sort() })
  }

  /** The vote on this block, or else on its nearest descendant: a vote for a block is one for its ancestors. */
  on({ number, hash }: BlockRef, canonical: CanonicalChain): Agreement | undefined {
    const descendants = [...this.#byHash].filter(
      ([voted, { block }]) => block > number && canonical.isKnown({ number: block, hash: voted }),
    )
    const [nearest] = descendants.map(([, agreement]) => agreement).sort((a, b) => a.block - b.block)
    return this.#byHash.get(hash) ?? (canonical.isKnown({ number, hash }) ? nearest : undefined)
  }
}
