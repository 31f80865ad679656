// Everything that one seed decides before the clock starts.
import { majorityOf } from '../../src/config/operators.ts'
import { FINALITY_DEPTH, type History, IDLE_SPELLS_MS, planHistory } from './history.ts'
import { LIES, type Lie, makeLie } from './lies.ts'
import type { Answer, Outage, Traits } from './provider.ts'
import type { Random } from './random.ts'
import { READS, type ReadKind } from './readers.ts'
import { CONTRACTS } from './tree.ts'

const MAX_LAG = 3000
/** Less than the time between two steps, so that they arrive in order. */
const HEALTHY_LAG = 40
export const OUTAGES: readonly Outage[] = ['hangs', 'unreachable', 'errors']

export interface Span {
  readonly from: number
  /** Infinite for what lasts to the end. */
  readonly to: number
}

export interface Member extends Traits {
  readonly isLiar: boolean
  /** When each step of the history reaches it. */
  readonly arrivals: readonly number[]
  readonly outages: readonly (Span & { readonly kind: Outage })[]
}

export interface SubscriberPlan extends Span {
  readonly wants: 'heads' | 'logs'
  readonly addresses: readonly (typeof CONTRACTS)[number][]
}

export interface Schedule {
  /** No node lies, fails or lags by much, so no read may be refused or stale. The chain itself is the more abrupt. */
  readonly isHealthy: boolean
  readonly settings: ReturnType<typeof planSettings>
  readonly history: History
  readonly members: readonly Member[]
  readonly lie: { readonly kind: Lie; readonly from: number; readonly answer: Answer }
  readonly plans: readonly SubscriberPlan[]
  readonly reads: readonly { readonly at: number; readonly kind: ReadKind }[]
  /** From then on a quorum of honest operators is up, and every honest node has the last step. */
  readonly recovery: number
}

export async function planSchedule(random: Random): Promise<Schedule> {
  const isHealthy = random.chance(0.3)
  const settings = { ...planSettings(random), ...(isHealthy && planHealthySettings(random)) }
  const history = await planHistory(random, MAX_LAG + settings.timeout, isHealthy)
  const members = isHealthy ? planHealthyMembers(random, settings, history) : planMembers(random, settings, history)
  const ends = members.flatMap(({ arrivals, outages }) => [...arrivals, ...outages.map(({ to }) => to)])
  const [kind, from] = [random.pick(LIES), random.pick([0, random.int(0, history.end)])]
  const stood = history.steps.findLast(({ at }) => at <= from)?.tip ?? history.start
  const lie = { kind, from, answer: await makeLie(kind, stood, history, random) }
  const recovery = Math.max(...ends.filter(Number.isFinite))
  // A subscriber would keep the chain from idling.
  const plans = isHealthy && history.end >= IDLE_SPELLS_MS[0] ? [] : planVisits(random, recovery)
  return { isHealthy, settings, history, members, lie, plans, reads: planReads(random, history), recovery }
}

function planHealthySettings(random: Random) {
  return { timeout: 8000, pollInterval: random.pick([undefined, 1000, 50_000]), cacheSize: 2 ** 26 }
}

function planHealthyMembers(random: Random, { operators }: Schedule['settings'], history: History): Member[] {
  const [forgetsOrphans, dataLatency] = [random.chance(0.6), random.pick([5, 40, 400])]
  return Array.from('abcde'.slice(0, operators), (operator) => ({
    name: operator,
    operator,
    isLiar: false,
    latency: random.pick([5, 40]),
    dataLatency,
    forgetsOrphans: forgetsOrphans || random.chance(0.3),
    pushes: false,
    arrivals: history.steps.map(({ at }) => at + random.int(0, HEALTHY_LAG)),
    outages: [],
  }))
}

/** Races show where a read begins just before the chain moves, or after it has and before a poll shows that. */
function planReads(random: Random, { steps }: History): Schedule['reads'] {
  return steps.flatMap(({ at, kind }) =>
    Array.from({ length: kind === 'growth' ? 1 : 3 }, () => ({
      at: Math.max(0, at + random.int(-400, 800)),
      kind: random.pick(Object.keys(READS) as ReadKind[]),
    })),
  )
}

function planSettings(random: Random) {
  const operators = random.pick([3, 3, 5])
  return {
    operators,
    quorum: random.chance(0.2) ? 2 : majorityOf(operators),
    timeout: random.pick([2000, 4000, 8000]),
    pollInterval: random.pick([undefined, 1000, 700]),
    confirmations: random.pick([0, 0, 0, 0, 0, 1, 3, 'safe', 'finalized']),
    finalityConfirmations: random.pick([undefined, undefined, FINALITY_DEPTH]),
    // The tiny one holds some four headers, far fewer than a configuration may ask for.
    cacheSize: random.pick([2 ** 26, 2 ** 26, 16_000]),
  }
}

function planMembers(random: Random, { operators, quorum }: Schedule['settings'], history: History): Member[] {
  const ranks = random.shuffled(Array.from({ length: operators }, (_, rank) => rank))
  const liars = random.pick([0, 1, quorum - 1, quorum - 1])
  const shared = Array.from({ length: random.int(0, 2) }, () => {
    const from = random.int(0, history.end)
    return { from, to: from + random.pick([300, 2000, 5000, 10_000]), share: random.pick([0.3, 0.6, 1]) }
  })
  const gap = history.steps.find(({ kind }) => kind === 'gap')
  if (gap && random.chance(0.7)) shared.push({ from: Math.max(0, gap.at - 9000), to: gap.at + MAX_LAG, share: 1 })

  return ranks.flatMap((rank, index) => {
    const operator = 'abcde'[index] as string
    // The lowest ranks lie, and only the highest, a bare quorum, are sure to come back.
    const staysDown = rank >= liars && rank < operators - quorum && random.chance(0.5)
    return (random.chance(0.15) ? [1, 2] : [1]).map((sibling): Member => {
      const spans: Span[] = shared.filter(({ share }) => random.chance(share))
      if (staysDown) spans.push({ from: random.int(0, history.end), to: Number.POSITIVE_INFINITY })
      const lag = random.pick([20, 300, 300, MAX_LAG])
      const latency = random.pick([5, 40, 40, 200])
      let arrival = 0
      return {
        name: operator + sibling,
        operator,
        isLiar: rank < liars && (sibling === 1 || random.chance(0.5)),
        latency,
        dataLatency: latency,
        forgetsOrphans: random.chance(0.6),
        pushes: random.chance(0.2),
        arrivals: history.steps.map(({ at }) => {
          arrival = Math.max(arrival, at + random.int(1, lag))
          return arrival
        }),
        outages: spans.map(({ from, to }) => ({ from, to, kind: random.pick(OUTAGES) })),
      }
    })
  })
}

/** One listener of each kind stays to the end. Often it comes late, so that feeds also stop and start. */
function planVisits(random: Random, end: number): SubscriberPlan[] {
  return (['heads', 'logs'] as const).flatMap((wants) =>
    Array.from({ length: random.int(1, 3) }, (_, index) => {
      const from = index === 0 && random.chance(0.7) ? 0 : random.int(0, end)
      const to = index === 0 || random.chance(0.5) ? Number.POSITIVE_INFINITY : random.int(from, end)
      return { wants, from, to, addresses: random.pick([[], [CONTRACTS[0]], [CONTRACTS[1]]]) }
    }),
  )
}
