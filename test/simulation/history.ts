// What the real chain does in one schedule: it grows, reorganises above finality, and sometimes leaps ahead.
import type { Random } from './random.ts'
import { type Block, type Branch, blockOn, leadsTo, sharedHeight, TRUNK } from './tree.ts'

export const FINALITY_DEPTH = 12
const MAX_REORG_DEPTH = 5
const START = 16
/** Over 128 blocks on. A fixed height, so that schedules share the branches after it. */
const AFTER_GAP = 170
/** Enough new blocks to finalize a height above every orphan. */
const LEAP = FINALITY_DEPTH + MAX_REORG_DEPTH
/** Longer than a tip counts as a vote, and longer than it takes for a chain to count as idle. */
export const IDLE_SPELLS_MS = [15_000, 70_000] as const

export interface Step {
  readonly at: number
  readonly tip: Block
  readonly kind: 'growth' | 'reorg' | 'gap'
}

export interface History {
  readonly start: Block
  readonly steps: readonly Step[]
  readonly end: number
  /** The last step's tip, unless the chain once stood above it on the same branch: that would pass for lag. */
  readonly rest: Block | undefined
  /** Higher than any block before it, and mined once the trouble is over. */
  readonly last: Block
}

/**
 * `calm` is how long after a reorg a node, or its vote, may still be on the orphans. A history that `isAbrupt` does not
 * wait for that before it finalizes the new branch, and may hold an idle spell.
 */
export async function planHistory(random: Random, calm: number, isAbrupt: boolean): Promise<History> {
  const start = await blockOn(TRUNK, START)
  const steps: Step[] = []
  let [tip, branch, highest, at] = [start, TRUNK, START, 0]
  const move = async (kind: Step['kind'], onto: Branch, number: number) => {
    branch = onto
    tip = await blockOn(branch, number)
    highest = Math.max(highest, number)
    // Real finality takes minutes. An honest vote for an orphan of a finalized height counts with the liars.
    steps.forEach((step, index) => {
      const before = steps[index - 1]?.tip ?? start
      if (!isAbrupt && step.kind === 'reorg' && sharedHeight(before, step.tip) < number - FINALITY_DEPTH) {
        at = Math.max(at, step.at + calm)
      }
    })
    steps.push({ at, tip, kind })
  }

  const count = random.int(5, 10)
  const gapAt = random.chance(0.06) ? random.int(1, count - 1) : -1
  const idleAt = isAbrupt && random.chance(0.7) ? random.int(1, count - 1) : -1
  let leaps = isAbrupt ? 1 : 0
  for (let index = 0; index < count; index++) {
    at += random.pick(index === idleAt ? IDLE_SPELLS_MS : [50, 400, 1000, 1500, 2500])
    const lowest = Math.max(tip.number - MAX_REORG_DEPTH, highest - FINALITY_DEPTH)
    const canLeave = branch.fork >= lowest
    if (index === gapAt && canLeave) {
      if (branch !== TRUNK) await move('reorg', TRUNK, tip.number)
      await move('gap', TRUNK, AFTER_GAP)
    } else if (canLeave && random.chance(0.4)) {
      const fork = random.int(lowest, tip.number - 1)
      const onto: Branch =
        branch !== TRUNK && (fork >= branch.fork || random.chance(0.5)) ? TRUNK : { kind: 'side', fork }
      const rise = random.chance(0.5) && leaps-- > 0 ? LEAP : random.int(-2, 2)
      await move('reorg', onto, Math.max(Math.min(branch.fork, onto.fork) + 1, tip.number + rise))
    } else await move('growth', branch, tip.number + random.pick([1, 1, 1, 2, 3]))
  }
  const wasAbove = [{ tip: start }, ...steps].some((step) => step.tip !== tip && leadsTo(tip, step.tip))
  return { start, steps, end: at, rest: wasAbove ? undefined : tip, last: await blockOn(branch, highest + 1) }
}
