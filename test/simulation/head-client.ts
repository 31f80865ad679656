import type { TrustedHeader } from '../../src/verify/block-header.ts'
import type { Oracle } from './oracle.ts'
import { type Block, leadsTo, nameOf, realBlock } from './tree.ts'

/** Follows announced headers, and checks that each stands on the chain that it has so far. */
export class HeadClient {
  readonly #name: string
  readonly #oracle: Oracle
  #tip: Block

  constructor(name: string, start: Block, oracle: Oracle) {
    this.#name = name
    this.#tip = start
    this.#oracle = oracle
  }

  deliver(headers: readonly TrustedHeader[]): void {
    for (const { hash } of headers) {
      this.#oracle.note(`${this.#name} gets ${nameOf(hash)}`)
      this.#oracle.tally.headers++
      const fault = this.#apply(realBlock(hash))
      if (fault) this.#oracle.fail(`${this.#name} got ${nameOf(hash)}, ${fault}`)
    }
  }

  /** How it differs from a client that has followed the chain to `tip`. */
  lacks(tip: Block): string | undefined {
    return this.#tip === tip ? undefined : `${this.#name} is at ${nameOf(this.#tip.hash)}, not ${nameOf(tip.hash)}`
  }

  #apply(block: Block | undefined): string | undefined {
    if (!block) return 'which is forged'
    const before = this.#tip
    this.#tip = block
    if (!leadsTo(block.path.at(-2) as Block, before)) return `which does not link to ${nameOf(before.hash)}`
    return leadsTo(block, before) && !this.#oracle.wasOrphaned(block) ? 'which it had already' : undefined
  }
}
