import { Piscina } from 'piscina'
import type { Job, JobOptions } from '../../runtime/platform.ts'
import type { Logger } from '../../runtime/telemetry.ts'
import { type JobMessage, type ResultMessage, unpackError } from './messages.ts'

/** They take turns within the thread. */
const JOBS_AT_ONCE = 128
const IDLE_MS = 300_000
/** The EVM keeps to limits of its own. These two are for what slips through them. */
const MAX_HEAP_MB = 256
const OVERDUE_MS = 5000

/** Runs the EVM's jobs. If the thread dies or is stuck, they fail and are not tried again: one of them may be the cause. */
export class EvmThread {
  readonly #entry: URL
  readonly #log: Logger
  #pool: Piscina<JobMessage, ResultMessage> | undefined

  /** `entry` is the module whose default export answers a `JobMessage`. */
  constructor(entry: URL, log: Logger) {
    this.#entry = entry
    this.#log = log
  }

  async run<Input, Output>({ name }: Job<Input, Output>, input: Input, { timeMs = 0 }: JobOptions): Promise<Output> {
    this.#pool ??= this.#start()
    const pool = this.#pool
    const watchdog = setTimeout(() => this.#end(pool, new Error('a call is overdue')), timeMs + OVERDUE_MS).unref()
    const result = await pool.run({ name, input }).finally(() => clearTimeout(watchdog))
    if ('error' in result) throw unpackError(result.error)
    return result.output as Output
  }

  #start(): Piscina<JobMessage, ResultMessage> {
    const pool = new Piscina<JobMessage, ResultMessage>({
      filename: this.#entry.href,
      minThreads: 0,
      maxThreads: 1,
      concurrentTasksPerWorker: JOBS_AT_ONCE,
      idleTimeout: IDLE_MS,
      recordTiming: false,
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
    })
    return pool.on('error', (error: unknown) => this.#end(pool, error))
  }

  #end(pool: Piscina<JobMessage, ResultMessage>, cause: unknown): void {
    if (pool !== this.#pool) return
    this.#log.error({ err: cause }, "the EVM's thread was ended, and the next call starts another")
    this.#pool = undefined
    void pool.destroy()
  }
}
