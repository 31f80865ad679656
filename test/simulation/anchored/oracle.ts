import type { Basis } from '../../../src/verify/block-header.ts'
import { Oracle } from '../oracle.ts'
import { type Block, leadsTo, nameOf, realBlock } from '../tree.ts'

export function newCounts() {
  return {
    signedAnswers: 0,
    signedOldBlocks: 0,
    /** With the basis `quorum`, as is allowed. Without any, the cartel would have shown nothing. */
    forgedAnswers: 0,
    forgedHeads: 0,
    refusals: 0,
    signedEvents: 0,
    forgedEvents: 0,
    removals: 0,
    signedReorgs: 0,
    liarsNamed: 0,
    recoveries: 0,
  }
}

export type Counts = ReturnType<typeof newCounts>

/** Here a forged block may be the head. What counts is the basis that it is served with. */
export class AnchoredOracle extends Oracle {
  readonly counts = newCounts()
  /** What the source has given, oldest first, with the times of their slots. */
  readonly signed: { readonly block: Block; readonly at: number }[] = []
  finalized: Block | undefined
  /** When the head last was a forgery. Infinite while it is one. */
  forgedUntil = Number.NEGATIVE_INFINITY

  override sawHead(hash: string): void {
    this.note(`head ${nameOf(hash)}`)
    if (!realBlock(hash)) this.counts.forgedHeads++
    this.forgedUntil = realBlock(hash) ? Math.min(this.forgedUntil, performance.now()) : Number.POSITIVE_INFINITY
  }

  sawSigned(block: Block, finalized: Block, at: number): void {
    if (finalized.number > (this.finalized?.number ?? -1)) this.finalized = finalized
    this.note(`signed ${nameOf(block.hash)}, finalized ${nameOf(this.finalized?.hash)}`)
    if (!leadsTo(this.signed.at(-1)?.block ?? block, block)) this.counts.signedReorgs++
    this.signed.push({ block, at })
  }

  /** For every answer and event, with the basis that it carries. */
  checkServed(what: string, block: Block, basis: Basis | undefined, minBasis: Basis): void {
    const served = `${what} is about ${nameOf(block.hash)}, with the basis ${basis}`
    if (basis !== 'consensus' && minBasis === 'consensus') this.fail(`${served}, under minBasis consensus`)
    if (basis === 'consensus' && !this.signed.some((each) => leadsTo(block, each.block)))
      this.fail(`${served}, which nobody signed`)
  }
}

export function areOnOneChain(one: Block, other: Block): boolean {
  return leadsTo(one, other) || leadsTo(other, one)
}
