import type { TrustedHeader } from '../../src/verify/block-header.ts'
import type { Referee } from './referee.ts'
import { type Block, leadsTo, nameOf, realBlock } from './tree.ts'

/** Follows announced headers, and checks that each stands on the chain that it has so far. */
export class HeadClient {
  readonly #name: string
  readonly #referee: Referee
  #tip: Block

  constructor(name: string, start: Block, referee: Referee) {
    this.#name = name
    this.#tip = start
    this.#referee = referee
  }

  deliver(headers: readonly TrustedHeader[]): void {
    for (const { hash } of headers) {
      this.#referee.note(`${this.#name} gets ${nameOf(hash)}`)
      this.#referee.tally.headers++
      const fault = this.#apply(realBlock(hash))
      if (fault) this.#referee.fail(`${this.#name} got ${nameOf(hash)}, ${fault}`)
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
    return leadsTo(block, before) && !this.#referee.wasOrphaned(block) ? 'which it had already' : undefined
  }
}
