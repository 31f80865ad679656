// The jobs of all chains wait here, for a worker thread or, where there is none, for a turn of the event loop.
import { setImmediate } from 'node:timers/promises'
import { LoadShedder } from '../execution/load-shedder.ts'
import type { Job, JobOptions } from '../runtime/platform.ts'
import { CallFailure } from '../upstream/failure.ts'

export interface JobRunner {
  readonly threads: number
  /** How many jobs it is handed at once. */
  readonly capacity: number
  run<Input, Output>(job: Job<Input, Output>, input: Input, options: JobOptions): Promise<Output>
}

interface QueuedJob {
  readonly since: number
  start(): void
}

/** One job in each turn of the event loop, so that a cheap request waits for one job and not for a whole backfill. */
export const MAIN_THREAD: JobRunner = {
  threads: 1,
  capacity: 1,
  run: <Input, Output>(job: Job<Input, Output>, input: Input) => setImmediate().then(() => job.run(input)),
}

/** `finish` jobs go first, so that few blocks are in memory at once; but cached reads must not starve new replies. */
const FINISHES_IN_A_ROW = 32

const queues: Record<'begin' | 'finish', Set<QueuedJob>> = { begin: new Set(), finish: new Set() }
let runner: JobRunner = MAIN_THREAD
let evmRunner: Pick<JobRunner, 'run'> = MAIN_THREAD
let running = 0
let finishes = 0
/** Time during which jobs ran, weighted by the share of the threads that they took. */
let busyMs = 0
let countedAt = 0

/** One load shedder for all chains, as they share the threads. */
export const loadShedder: LoadShedder = new LoadShedder(() => busyMs, queueDelay)

export function useJobRunner(chosen: JobRunner): void {
  runner = chosen
}

export function useEvmRunner(chosen: Pick<JobRunner, 'run'>): void {
  evmRunner = chosen
}

export async function queueJob<Input, Output>(
  job: Job<Input, Output>,
  input: Input,
  options: JobOptions,
): Promise<Output> {
  const { stage } = job
  if (stage === 'evm') return evmRunner.run(job, input, options)
  await new Promise<void>((start) => {
    queues[stage].add({ since: performance.now(), start })
    startNext()
  })
  try {
    if (options.signal?.aborted) throw new CallFailure('busy')
    return await runner.run(job, input, options)
  } finally {
    countRunning(-1)
    startNext()
  }
}

export function queueDelay(): number {
  const [oldest] = queues.begin
  return oldest ? performance.now() - oldest.since : 0
}

function startNext(): void {
  const isFinish = queues.finish.size > 0 && (queues.begin.size === 0 || finishes < FINISHES_IN_A_ROW)
  const queue = isFinish ? queues.finish : queues.begin
  const [next] = queue
  if (!next || running >= runner.capacity) return
  finishes = isFinish && queues.begin.size > 0 ? finishes + 1 : 0
  queue.delete(next)
  countRunning(1)
  next.start()
}

function countRunning(change: number): void {
  const now = performance.now()
  busyMs += (now - countedAt) * Math.min(1, running / runner.threads)
  countedAt = now
  running += change
}
