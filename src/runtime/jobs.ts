// Heavy work, as pure functions that the platform may run on another thread.
import { type Job, type JobOptions, platform } from './platform.ts'

/** A smaller job takes under half a millisecond, and handing it over would cost as much. */
export const LARGE_JOB: number = 16 * 1024

/** Those of the modules loaded so far, for a worker to find by name. */
export const JOBS: Map<string, Job<never, unknown>> = new Map()

export function defineJob<Input, Output>(
  name: string,
  stage: Job<Input, Output>['stage'],
  run: Job<Input, Output>['run'],
): Job<Input, Output> {
  const job = { name, stage, run }
  JOBS.set(name, job)
  return job
}

export async function runJob<Input, Output>(
  job: Job<Input, Output>,
  input: Input,
  options: JobOptions,
): Promise<Output> {
  return options.size < LARGE_JOB ? job.run(input) : platform.queueJob(job, input, options)
}
