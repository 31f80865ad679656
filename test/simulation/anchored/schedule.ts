// What one seed decides about an anchored chain before the clock starts. The chain has a block in every slot.
import type { ChainConfig } from '../../../src/config/config.ts'
import { majorityOf } from '../../../src/config/operators.ts'
import type { Outage, Traits } from '../provider.ts'
import type { Random } from '../random.ts'
import { OUTAGES, type Span } from '../schedule.ts'
import { type Branch, TRUNK } from '../tree.ts'
import { type Plot, planPlot } from './cartel.ts'

export const SLOT_MS = 3000
/** A block's signature comes in the next block, and is published a third into that slot. */
export const SIGNED_AFTER_MS = (4 * SLOT_MS) / 3
export const HEALTHY_LAG = 40
/** From the higher one, old blocks are further away than a walk. */
const STARTS = [24, 24, 24, 170] as const
/** Longer than a tip counts as a vote, and longer than it takes for a chain to count as idle. */
const IDLE_SLOTS = [5, 24] as const
const SHORT_HEAD_AGE = 4 * SLOT_MS

export interface Slot {
  readonly branch: Branch
  readonly number: number
  readonly isSigned: boolean
  /** No request begins in it. */
  readonly isIdle: boolean
}

export interface Member extends Traits {
  readonly isLiar: boolean
  /** The longest that a block takes to reach it. */
  readonly lag: number
  readonly outages: readonly (Span & { readonly kind: Outage })[]
}

export interface BeaconPlan {
  /** Signed blocks come without a number, and are the parents of those in the slots. */
  readonly isGloas: boolean
  readonly firstReplyAt: number
  /** Whether beacons that are out at the start still serve the checkpoint, which is then the newest signed block. */
  readonly servesCheckpoint: boolean
  readonly outages: readonly Span[]
}

export interface Schedule {
  /** Nobody lies, fails or lags by much, and no signed block is reorganised. */
  readonly isHealthy: boolean
  /** The same holds for the beacons and for one upstream, whatever the others do. */
  readonly hasSteadyUpstream: boolean
  readonly reorgsSigned: boolean
  readonly settings: ReturnType<typeof planSettings>
  /** The first is at time 0. After the last the trunk goes on, and no honest upstream or beacon is out. */
  readonly slots: readonly Slot[]
  readonly members: readonly Member[]
  readonly beacon: BeaconPlan
  /** How many blocks the history contract holds, if upstreams offer proofs. */
  readonly historyWindow: number | undefined
  readonly plot: Plot
  /** When each subscriber joins. */
  readonly visits: readonly { readonly at: number; readonly wants: 'heads' | 'logs' }[]
}

export function planSchedule(random: Random): Schedule {
  const cast = random.pick(['healthy', 'honest', 'oneSteady', 'oneSteady', 'oneHonest', 'allLie', 'allLie'])
  const isHealthy = cast === 'healthy'
  const hasSteadyUpstream = isHealthy || cast === 'oneSteady'
  const reorgsSigned = !hasSteadyUpstream && random.chance(0.2)
  const settings = planSettings(random, hasSteadyUpstream, isHealthy)
  const slots = planSlots(random, reorgsSigned)
  const end = slots.length * SLOT_MS
  const planOutages = (odds: number): Span[] => {
    const from = random.pick([0, random.int(0, end), random.int(0, end)])
    return random.chance(odds) ? [{ from, to: Math.min(end, from + random.pick([2000, 7000, 20_000, 80_000])) }] : []
  }

  const honestOne = random.int(0, settings.operators - 1)
  const members = Array.from('abcde'.slice(0, settings.operators), (name, index): Member => {
    const isLiar = cast === 'allLie' || (cast.startsWith('one') && index !== honestOne)
    const isSteady = hasSteadyUpstream && !isLiar
    const latency = random.pick(isSteady ? [5, 40] : [5, 40, 200])
    return {
      name,
      operator: name,
      isLiar,
      latency,
      dataLatency: latency,
      forgetsOrphans: random.chance(0.5),
      pushes: !isHealthy && random.chance(0.2),
      lag: isSteady ? HEALTHY_LAG : random.pick([20, 300, 3000, 7000]),
      outages: planOutages(isSteady ? 0 : isLiar ? 0.1 : 0.5).map((span) => ({ ...span, kind: random.pick(OUTAGES) })),
    }
  })
  const beacon = {
    isGloas: random.chance(0.3),
    firstReplyAt: random.pick(hasSteadyUpstream ? [5, 300] : [5, 300, 6000]),
    servesCheckpoint: random.chance(0.5),
    outages: planOutages(hasSteadyUpstream ? 0 : 0.5),
  }
  // A subscriber would keep the chain from idling.
  const visits = (slots.some(({ isIdle }) => isIdle) ? [] : (['heads', 'logs'] as const)).map((wants) => ({
    wants,
    at: random.pick([0, random.int(0, end)]),
  }))
  const historyWindow = random.pick([undefined, 16, 8191])
  const plot = planPlot(random, slots.length)
  return { isHealthy, hasSteadyUpstream, reorgsSigned, settings, slots, members, beacon, historyWindow, plot, visits }
}

function planSettings(random: Random, hasSteadyUpstream: boolean, isHealthy: boolean) {
  const operators = random.pick([1, 2, 3, 3, 3, 3, 5])
  return {
    operators,
    quorum: majorityOf(operators),
    minBasis: random.pick(['quorum', 'quorum', 'consensus']),
    timeout: hasSteadyUpstream ? 8000 : random.pick([2000, 4000, 8000]),
    pollInterval: random.pick([undefined, undefined, 1000]),
    maxHeadAge: random.pick([SHORT_HEAD_AGE, 60_000]),
    confirmations: random.pick([0, 0, 0, 0, 0, 0, 2, 'finalized']),
    // The tiny one holds some four headers.
    cacheSize: isHealthy ? 2 ** 26 : random.pick([2 ** 26, 2 ** 26, 16_000]),
  } satisfies Partial<ChainConfig> & Record<string, unknown>
}

/** Every side branch is orphaned in the end, so the trunk is what becomes final. */
function planSlots(random: Random, reorgsSigned: boolean): Slot[] {
  const slots: Slot[] = []
  const add = (branch: Branch, number: number, more?: Partial<Slot>) =>
    slots.push({ branch, number, isSigned: true, isIdle: false, ...more })
  let number: number = random.pick(STARTS)
  const count = random.int(4, 8)
  const idleAt = random.chance(0.2) ? random.int(1, count - 1) : -1
  const signedReorgAt = reorgsSigned ? random.int(1, count - 1) : -1
  add(TRUNK, number)
  for (let index = 1; index < count; index++) {
    if (index === idleAt) for (let left = random.pick(IDLE_SLOTS); left--; ) add(TRUNK, ++number, { isIdle: true })
    const side: Branch = { kind: 'side', fork: number }
    if (index === signedReorgAt) {
      for (let depth = 1, most = random.int(1, 3); depth <= most; depth++) add(side, number + depth)
    } else if (random.chance(0.15)) add(side, number + 1, { isSigned: false })
    add(TRUNK, ++number)
  }
  return slots
}
