import { setFlagsFromString } from 'node:v8'
import type { Config } from '../config/config.ts'
import { type JobRunner, useEvmRunner, useJobRunner } from '../node/job-queue.ts'
import { usableCpus, workersFor } from '../node/workers/worker-count.ts'
import type { Job, JobOptions } from '../runtime/platform.ts'
import type { Logger } from '../runtime/telemetry.ts'

/** A signature takes tens of milliseconds to check, so a light client gets a worker however few CPUs there are. */
export function workerCountOf({ workers, chains }: Config): number {
  const least = chains.some(({ anchor }) => anchor?.beacon) ? 1 : 0
  return workers ?? Math.max(least, workersFor(usableCpus(), process.constrainedMemory() ?? 0))
}

/** From now on large jobs run on worker threads, if there are to be any. */
export async function startWorkers(config: Config, log: Logger): Promise<void> {
  const count = workerCountOf(config)
  runEvmOnThread(log)
  if (count === 0) return saveMemory()
  const { WorkerPool } = await import('../node/workers/pool.ts')
  useJobRunner(new WorkerPool(new URL('./worker.js', import.meta.url), count, log))
}

/** A call can take seconds, so the EVM has a thread of its own, even where there are no workers. The first call starts it. */
function runEvmOnThread(log: Logger): void {
  let thread: Promise<Pick<JobRunner, 'run'>> | undefined
  useEvmRunner({
    async run<Input, Output>(job: Job<Input, Output>, input: Input, options: JobOptions): Promise<Output> {
      thread ??= import('../node/workers/evm-thread.ts').then(
        ({ EvmThread }) => new EvmThread(new URL('./evm-worker.js', import.meta.url), log),
      )
      return (await thread).run(job, input, options)
    },
  })
}

/** For a small container, which would rather spend CPU. With workers, these flags would cost a third of the speed. */
function saveMemory(): void {
  // V8 lets the heap grow to four times what is live, and evicted blocks keep their buffers until it collects.
  setFlagsFromString('--heap-growing-percent=20')
  // V8 may take a block's short-lived objects for long-lived ones, and then keeps all that they point to.
  setFlagsFromString('--no-allocation-site-pretenuring')
}
