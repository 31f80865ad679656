import { once } from 'node:events'
import { Piscina } from 'piscina'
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
  #hasStarted: Promise<boolean> | undefined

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
    this.#pool.on('error', (error: unknown) => this.#noteDeath(error))
  }

  /** Starts the first worker. False if it cannot run, as under a limit on threads or with a preloaded module that fails. */
  #tryStart(): Promise<boolean> {
    const failed = once(this.#pool, 'error').then(() => false)
    return Promise.race([failed, this.#pool.run({ name: '', input: undefined }).then(() => true)])
      .catch(() => false)
      .then((hasStarted) => {
        if (!hasStarted) this.#log.error('no worker thread could start, so all is verified on the main thread')
        return hasStarted
      })
  }

  async run<Input, Output>(job: Job<Input, Output>, input: Input, options: JobOptions): Promise<Output> {
    this.#hasStarted ??= this.#tryStart()
    if (!(await this.#hasStarted)) return MAIN_THREAD.run(job, input, options)
    const [{ name }, { transfer }] = [job, options]
    const transferList = transfer && [transfer.buffer as ArrayBuffer]
    const send = (tries: number): Promise<ResultMessage> =>
      this.#pool.run({ name, input }, { transferList }).catch((error: unknown) => {
        this.#noteDeath(error)
        // A reply that was transferred is lost with its worker, and is fetched again. Any other input is still here.
        if (transfer) throw new CallFailure('busy')
        return tries > 1 ? send(tries - 1) : Promise.reject(error)
      })
    const result = await send(TRIES)
    if ('error' in result) throw unpackError(result.error)
    buffersIn(result)
    return result.output as Output
  }

  #noteDeath(error: unknown): void {
    this.#log.error({ err: error }, 'a worker thread ended')
  }
}
