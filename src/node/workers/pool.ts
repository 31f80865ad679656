import { Piscina } from 'piscina'
import { sharedController, unlessAborted } from '../../runtime/async.ts'
import type { Job, JobOptions } from '../../runtime/platform.ts'
import type { Logger } from '../../runtime/telemetry.ts'
import { CallFailure } from '../../upstream/failure.ts'
import { type JobRunner, MAIN_THREAD } from '../job-queue.ts'
import { buffersIn, type JobMessage, type ResultMessage, unpackError } from './messages.ts'

/** The second is at hand when the first ends, so that a worker never waits for the main thread. */
const JOBS_PER_WORKER = 2
/** A job may share a worker with the one that ends it, and so may its retry. */
const TRIES = 3
const IDLE_MS = 300_000
const RESTART_MS = 60_000
/** Room for the garbage of a block's replies, which otherwise would be promoted. */
const YOUNG_HEAP_MB = 12
/** Workers give way to the thread that answers cached reads. Linux alone can set this for one thread. */
const NICENESS: number = process.platform === 'linux' ? 5 : 0

/** Runs jobs on worker threads, which start when they are needed and end when idle. */
export class WorkerPool implements JobRunner {
  readonly threads: number
  readonly capacity: number
  readonly #pool: Piscina<JobMessage, ResultMessage>
  readonly #log: Logger
  /** Aborted for a while after a worker has failed to start. Piscina leaves its queued tasks unsettled then. */
  #outage: AbortController = sharedController()

  /** `entry` is the module whose default export answers a `JobMessage`. */
  constructor(entry: URL, threads: number, log: Logger) {
    this.threads = threads
    this.capacity = JOBS_PER_WORKER * threads
    this.#log = log
    this.#pool = new Piscina({
      filename: entry.href,
      minThreads: 0,
      maxThreads: threads,
      concurrentTasksPerWorker: JOBS_PER_WORKER,
      idleTimeout: IDLE_MS,
      niceIncrement: NICENESS,
      recordTiming: false,
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    })
    this.#pool.on('error', (error: unknown) => this.#beginOutage(error))
  }

  async run<Input, Output>(job: Job<Input, Output>, input: Input, options: JobOptions, tries = TRIES): Promise<Output> {
    const { signal } = this.#outage
    if (signal.aborted) return MAIN_THREAD.run(job, input, options)
    const { transfer } = options
    const transferList = transfer && [transfer.buffer as ArrayBuffer]
    let result: ResultMessage
    try {
      result = await unlessAborted(this.#pool.run({ name: job.name, input }, { transferList }), signal)
    } catch (error) {
      if (!signal.aborted) this.#log.error({ err: error }, 'a worker thread ended')
      // A reply that was transferred is lost with its worker, and is fetched again. Any other input is still here.
      if (transfer) throw new CallFailure('busy')
      if (tries === 1 && !signal.aborted) throw error
      return this.run(job, input, options, tries - 1)
    }
    if ('error' in result) throw unpackError(result.error)
    buffersIn(result)
    return result.output as Output
  }

  /** As under a limit on threads, or with a preloaded module that fails. */
  #beginOutage(error: unknown): void {
    if (this.#outage.signal.aborted) return
    this.#log.error({ err: error }, 'a worker thread could not start, so the main thread does its work for a minute')
    this.#outage.abort()
    const end = (): void => {
      this.#outage = sharedController()
    }
    setTimeout(end, RESTART_MS).unref()
  }
}
