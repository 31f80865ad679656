import type { Config } from '../config/config.ts'
import { useJobRunner } from '../node/job-queue.ts'
import { usableCpus, workersFor } from '../node/workers/worker-count.ts'
import type { Logger } from '../runtime/telemetry.ts'

/** From now on large jobs run on worker threads, if there are to be any. Returns their number. */
export async function startWorkers({ workers = workersFor(usableCpus()) }: Config, log: Logger): Promise<number> {
  if (workers === 0) return 0
  const { WorkerPool } = await import('../node/workers/pool.ts')
  useJobRunner(new WorkerPool(new URL('./worker.js', import.meta.url), workers, log))
  return workers
}
