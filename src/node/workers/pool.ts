import { Piscina } from 'piscina'
import type { Job, JobOptions } from '../../runtime/platform.ts'
import type { Logger } from '../../runtime/telemetry.ts'
import { CallFailure } from '../../upstream/failure.ts'
import type { JobRunner } from '../job-queue.ts'
import { buffersIn, type JobMessage, type ResultMessage, unpackError } from './messages.ts'

/** The second is at hand when the first ends, so that a worker never waits for the main thread. */
const JOBS_PER_WORKER = 2
const IDLE_MS = 300_000
/** Room for the garbage of a block's replies, which otherwise would be promoted. */
const YOUNG_HEAP_MB = 24
/** Workers give way to the thread that answers cached reads. Linux alone can set this for one thread. */
const NICENESS: number = process.platform === 'linux' ? 5 : 0

/** Runs jobs on worker threads, which start when they are needed and end when idle. */
export class WorkerPool implements JobRunner {
  readonly threads: number
  readonly capacity: number
  readonly #pool: Piscina<JobMessage, ResultMessage>
  readonly #log: Logger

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

  async run<Input, Output>({ name }: Job<Input, Output>, input: Input, { transfer }: JobOptions): Promise<Output> {
    const transferList = transfer && [transfer.buffer as ArrayBuffer]
    const send = (): Promise<ResultMessage> => this.#pool.run({ name, input }, { transferList })
    const result = await send().catch((error: unknown) => {
      this.#noteDeath(error)
      // A reply that was transferred is lost with its worker, and is fetched again. Any other input is still here.
      if (transfer) throw new CallFailure('busy')
      return send()
    })
    if ('error' in result) throw unpackError(result.error)
    buffersIn(result)
    return result.output as Output
  }

  #noteDeath(error: unknown): void {
    this.#log.error({ err: error }, 'a worker thread ended; another takes its place')
  }
}
