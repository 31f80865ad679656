// One run: the chain, the faults, the clients and the measuring, side by side.
import { setTimeout as sleep } from 'node:timers/promises'
import type { Server } from '../rig/rig.ts'
import { Load } from './load.ts'
import { Oracle } from './oracle.ts'
import { Schedule } from './schedule.ts'
import { BLOCK_MS, RECOVERY_MS, TIMEOUT_MS } from './settings.ts'
import { startStage } from './stage.ts'
import { Truth } from './truth.ts'
import { readVitals, SAMPLE_MS, type Vitals } from './vitals.ts'

export interface SoakOptions {
  readonly seconds: number
  readonly seed: number
  readonly longestSpellMs?: number
}

export interface Run {
  readonly seed: number
  readonly oracle: Oracle
  readonly records: Schedule['records']
  readonly traffic: Load['traffic']
  readonly samples: readonly Vitals[]
  /** Once every client has left. */
  readonly last: Vitals
}

export async function soak(options: SoakOptions): Promise<Run> {
  const { seconds, seed, longestSpellMs = 1.5 * TIMEOUT_MS } = options
  const truth = await Truth.make(seed)
  const { proxy, operators, close } = await startStage(truth)
  const oracle = new Oracle(truth, { timeoutMs: TIMEOUT_MS, recoveryMs: RECOVERY_MS })
  const schedule = new Schedule(operators, oracle, seed + 1, longestSpellMs)
  const load = new Load(proxy.url, oracle, seed + 2)
  const startedAt = performance.now()
  const measure = (): Promise<Vitals> => readVitals(proxy, (performance.now() - startedAt) / 1000)
  const samples: Vitals[] = []
  let isFaulting = true
  let isGrowing = true

  const whileFaulting = async (ms: number, work: () => Promise<unknown>): Promise<void> => {
    while (isFaulting) await Promise.all([work(), sleep(ms)])
  }
  const run = async (): Promise<Run> => {
    await Promise.all([
      load.runWhile(() => isGrowing),
      whileFaulting(BLOCK_MS, () => truth.step()).finally(() => {
        isGrowing = false
      }),
      whileFaulting(SAMPLE_MS, async () => samples.push(await measure())),
      // The listeners that stay must have joined before a quorum can be lost.
      sleep(2 * BLOCK_MS)
        .then(() => schedule.runUntil(startedAt + seconds * 1000))
        .finally(() => {
          isFaulting = false
        }),
    ])
    return { seed, oracle, records: schedule.records, traffic: load.traffic, samples, last: await onceEmpty(measure) }
  }
  try {
    return await Promise.race([run(), crashOf(proxy)])
  } finally {
    isFaulting = false
    await close()
  }
}

/** The proxy needs a moment to see that its last clients have gone. */
async function onceEmpty(measure: () => Promise<Vitals>): Promise<Vitals> {
  for (let tries = 0; ; tries++) {
    const vitals = await measure()
    if (vitals.clients === 0 || tries === 20) return vitals
    await sleep(100)
  }
}

function crashOf({ child }: Server): Promise<never> {
  return new Promise((_, reject) => {
    child.once('exit', (code, signal) => reject(new Error(`the proxy ended with ${signal ?? code}`)))
  })
}
