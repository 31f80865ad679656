// Verifying runs on the thread that answers requests. Its heavy steps are queued here and interleaved with the event
// loop, so that a cheap request waits for one step, and not for all the blocks of a backfill.
import { LoadShedder } from '../execution/load-shedder.ts'
import type { Stage } from '../runtime/platform.ts'

interface QueuedStep {
  readonly since: number
  start(): void
}

/** Passes of the event loop between steps. Node accepts a connection in one pass, and reads from it in the next. */
const PASSES = 4
/** Steps run for at least this share of the time that all else took, so that a flood of cheap requests starves none. */
const MIN_SHARE = 0.4
/** `finish` steps go first, so that few blocks are in memory at once; but cached reads must not starve new replies. */
const FINISHES_IN_A_ROW = 32

const queues: Record<Stage, Set<QueuedStep>> = { begin: new Set(), finish: new Set() }
let isRunning = false
let busyMs = 0
let finishes = 0

/** One load shedder for all chains, as they share the thread. */
export const loadShedder: LoadShedder = new LoadShedder(() => busyMs, schedulingDelay)

/** Resolves when the caller's step may run. The step, up to its next wait for I/O, should take a few milliseconds. */
export function schedule(stage: Stage): Promise<void> {
  const started = new Promise<void>((start) => queues[stage].add({ since: performance.now(), start }))
  if (!isRunning) void runQueues()
  return started
}

export function schedulingDelay(): number {
  const [oldest] = queues.begin
  return oldest ? performance.now() - oldest.since : 0
}

async function runQueues(): Promise<void> {
  isRunning = true
  while (queues.finish.size + queues.begin.size > 0) {
    const leftAt = performance.now()
    for (let pass = 0; pass < PASSES; pass++) await new Promise((resolve) => setImmediate(resolve))
    const now = performance.now()
    const until = now + MIN_SHARE * (now - leftAt)
    while (startNextStep()) {
      // A tick that is asked for from a promise runs once all promises have, and so after the step.
      await new Promise((resolve) => process.nextTick(resolve))
      if (performance.now() >= until) break
    }
    busyMs += performance.now() - leftAt
  }
  isRunning = false
}

function startNextStep(): boolean {
  const isFinish = queues.finish.size > 0 && (queues.begin.size === 0 || finishes < FINISHES_IN_A_ROW)
  finishes = isFinish && queues.begin.size > 0 ? finishes + 1 : 0
  const queue = isFinish ? queues.finish : queues.begin
  const [next] = queue
  next?.start()
  return !!next && queue.delete(next)
}
