import type { UpstreamConfig } from '../config/config.ts'
import { flagError } from '../config/config-error.ts'
import { majorityOf, operatorsOf } from '../config/operators.ts'
import { askBeacon } from '../consensus/beacon/beacon.ts'
import { type BeaconHeader, readBeaconHeader } from '../consensus/beacon/messages.ts'
import { serverNetwork } from '../node/network/server-network.ts'
import '../node/platform.ts'
import { createLogger } from '../node/logger.ts'
import { PrometheusMetrics } from '../node/metrics.ts'
import { sleep } from '../runtime/async.ts'
import type { Hex } from '../runtime/bytes.ts'
import { transportsOn } from '../upstream/transports/open-transport.ts'
import { Upstream } from '../upstream/upstream.ts'
import { asRecord } from '../verify/claims.ts'
import { tableOf } from './terminal/table.ts'

interface BeaconAnswer {
  readonly name: string
  readonly operator: string
  readonly slot: number | null
  readonly root: Hex | null
  readonly problem: string | null
}

export interface CheckpointReport {
  /** Null unless most of the operators name it. */
  readonly checkpoint: Hex | null
  readonly slot: number | null
  readonly beacons: readonly BeaconAnswer[]
}

const LIMITS = { timeout: 10_000, maxReplySize: 1024 * 1024 } as const
/** Beacons learn of a new finalized block a moment apart. */
const TRIES = 3
const PAUSE_MS = 2000

/** Nothing can be verified without a checkpoint, so this is a vote, and the user compares its result elsewhere. */
export async function findCheckpoint(
  configs: readonly UpstreamConfig[],
  closing: AbortSignal,
): Promise<CheckpointReport> {
  const operators = operatorsOf(configs).length
  if (operators < 2) {
    const where = 'Give --beacon URL for each, or list them under anchor.beacon and give --config'
    throw flagError('--beacon', `expected beacon nodes of two or more operators, and got ${operators}. ${where}`)
  }
  const telemetry = { log: createLogger('silent'), metrics: new PrometheusMetrics() }
  const { openBeacon } = transportsOn(serverNetwork)
  const beacons = configs.map((each) => new Upstream(each, 'checkpoint', openBeacon(each, LIMITS), telemetry))
  for (let tries = 1; ; tries++) {
    const answers = await Promise.all(beacons.map((beacon) => askFinalized(beacon, closing)))
    const votesFor = (root: Hex | null): number =>
      operatorsOf(answers.filter((each) => root && each.root === root)).length
    const [winner, ...alike] = answers.filter(({ root }) => votesFor(root) >= majorityOf(operators))
    // An operator whose beacons differ can help two roots to a majority.
    const agreed = alike.every(({ root }) => root === winner?.root) ? winner : undefined
    const mayConverge = new Set(answers.flatMap(({ slot }) => slot ?? [])).size > 1
    if (agreed || !mayConverge || tries === TRIES)
      return { checkpoint: agreed?.root ?? null, slot: agreed?.slot ?? null, beacons: answers }
    await sleep(PAUSE_MS, closing)
  }
}

async function askFinalized(beacon: Upstream, closing: AbortSignal): Promise<BeaconAnswer> {
  const { name, operator } = beacon
  const read = (reply: unknown): BeaconHeader =>
    readBeaconHeader(asRecord(asRecord(reply, 'the reply').data, 'data').finalized_header)
  const outcome = await askBeacon(beacon, { route: 'finality_update' }, read, { ...LIMITS, closing })
  if ('fault' in outcome) return { name, operator, slot: null, root: null, problem: outcome.fault.message }
  return { name, operator, slot: outcome.value.slot, root: outcome.value.root, problem: null }
}

/** The only whole root in the text is the agreed one, so that no other is copied by mistake. */
export function formatCheckpoint({ checkpoint, slot, beacons }: CheckpointReport): string {
  const verdictOn = (each: BeaconAnswer): string => {
    if (!each.root) return each.problem as string
    if (each.root === checkpoint) return 'agrees'
    const conflicts = beacons.some((other) => other.slot === each.slot && other.root !== each.root)
    return `has ${each.root.slice(0, 12)}…${conflicts ? ', and another has another block in that slot: one of them lies' : ''}`
  }
  const table = tableOf<BeaconAnswer>(
    { Beacon: ({ name }) => name, 'Finalized slot': (each) => each.slot, Result: verdictOn },
    beacons,
  )
  const advice = checkpoint
    ? [
        `checkpoint: "${checkpoint}"`,
        '',
        `Compare it with the block root of slot ${slot} in a source that you trust, such as your own node or a beacon explorer.`,
        'Then set it as anchor.checkpoint, or give it as --checkpoint. Whoever chooses this root chooses your chain.',
      ]
    : ['No checkpoint: most of the operators must name one root. Check that all answer, on one network.']
  return [...table, '', ...advice].join('\n')
}
