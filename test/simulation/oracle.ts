import type { Clock } from './clock.ts'
import { type Block, leadsTo, nameOf, realBlock, sharedHeight } from './tree.ts'

export function newTally() {
  return {
    calls: 0,
    headMoves: 0,
    reorgsToLonger: 0,
    reorgsToEqual: 0,
    reorgsToShorter: 0,
    jumps: 0,
    liesCaught: 0,
    joins: 0,
    leaves: 0,
    ended: 0,
    headers: 0,
    logs: 0,
    removals: 0,
    reads: 0,
    readsAcrossReorgs: 0,
    readsAfterIdling: 0,
    orphansNotFound: 0,
  }
}

export type Tally = ReturnType<typeof newTally>

/** Keeps one schedule's record. Faults are noted and not thrown, since the product would catch them. */
export class Oracle {
  readonly tally = newTally()
  readonly trace: string[] = []
  /** Every head so far. */
  readonly heads: Block[] = []
  /** The blocks whose headers have been linked to a head. */
  readonly linked = new Set<string>()
  /** When upstreams were asked for their tips. */
  readonly polledAt: number[] = []
  fault: string | undefined
  readonly #clock: Clock

  constructor(clock: Clock) {
    this.#clock = clock
  }

  note(event: string): void {
    this.trace.push(`${this.#clock.now} ${event}`)
  }

  fail(fault: string): void {
    this.note(`FAULT: ${fault}`)
    this.fault ??= fault
  }

  sawHead(hash: string): void {
    this.note(`head ${nameOf(hash)}`)
    const [head, before] = [realBlock(hash), this.heads.at(-1)]
    if (!head) this.fail(`forged block ${nameOf(hash)} became the head`)
    else this.heads.push(head)
    if (!head || !before) return
    const rise = head.number - before.number
    this.tally.headMoves++
    if (leadsTo(head, before)) this.fail(`lag lowered the head to ${nameOf(hash)}`)
    if (rise > 128) this.tally.jumps++
    if (sharedHeight(before, head) < before.number) {
      this.tally[rise > 0 ? 'reorgsToLonger' : rise < 0 ? 'reorgsToShorter' : 'reorgsToEqual']++
    }
  }

  /** Whether a reorg took a block from before start-up or from within a jump, whose header nobody may have now. */
  hasUnseenOrphan(): boolean {
    return this.heads.some(({ path }) => path.some((block) => !this.linked.has(block.hash) && this.wasOrphaned(block)))
  }

  /** Whether a head has ever left the block out after another included it. Only then may it be told twice. */
  wasOrphaned(block: Block): boolean {
    const first = this.heads.findIndex((head) => leadsTo(block, head))
    return first >= 0 && this.heads.slice(first).some((head) => !leadsTo(block, head))
  }
}
