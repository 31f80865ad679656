// The time and memory of the jobs on one thread. The EVM never gives up its thread by itself, so here they take turns.
import { platform } from '../../../runtime/platform.ts'
import type { StopReason } from '../messages.ts'

const SLICE_MS = 10
/** No more than these go on beyond their first few slices at once, so that a short job waits for few. */
const MAX_LONG_RUNS = 4
const LONG_MS = 50
/** A guess can lead into an endless loop, so it goes on only while it finds more to fetch. */
const GUESS_MS = 50
const BUSY = 'the EVM is busy'

/** A job may hold the first of these. Beyond the second it may grow only while all together hold less than the third. */
const MAX_BYTES = { job: 32 * 2 ** 20, small: 2 ** 21, all: 64 * 2 ** 20 } as const

let longRuns = 0
let allBytes = 0

/** Ends a run without an answer. The message says why, in words that hold nothing of the call. */
export class Stop extends Error {
  readonly reason: StopReason

  constructor(reason: StopReason, message: string) {
    super(message)
    this.reason = reason
  }
}

/** What one job may still use. */
export class Budget {
  readonly #maxMs: number
  readonly #endsAt: number
  #sliceStart: number = performance.now()
  #earlierMs = 0
  #lastGuessMs: number = Number.POSITIVE_INFINITY
  #isLong = false
  #bytes = 0

  constructor(maxMs: number, endsAt: number) {
    this.#maxMs = maxMs
    this.#endsAt = endsAt
  }

  get usedMs(): number {
    return this.#earlierMs + performance.now() - this.#sliceStart
  }

  noteGuess(): void {
    this.#lastGuessMs = this.usedMs
  }

  /** To be called often. It costs a look at the clock, until the slice is over. */
  yieldIfDue(): Promise<void> | undefined {
    return performance.now() - this.#sliceStart < SLICE_MS ? undefined : this.#yield()
  }

  throwIfLate(): void {
    if (Date.now() > this.#endsAt) throw new Stop('timeout', BUSY)
  }

  /** To be called with all that the job is about to hold. */
  hold(bytes: number): void {
    if (bytes > MAX_BYTES.job) throw new Stop('tooHeavy', 'it needs too much memory')
    if (bytes > Math.max(this.#bytes, MAX_BYTES.small) && allBytes > MAX_BYTES.all) throw new Stop('timeout', BUSY)
    allBytes += bytes - this.#bytes
    this.#bytes = bytes
  }

  end(): void {
    if (this.#isLong) longRuns--
    this.hold(0)
  }

  async #yield(): Promise<void> {
    const { usedMs } = this
    if (usedMs > Math.min(this.#maxMs, this.#lastGuessMs + GUESS_MS)) throw new Stop('tooHeavy', 'it runs for too long')
    const becomesLong = !this.#isLong && usedMs > LONG_MS
    try {
      do {
        await platform.nextTask()
        this.throwIfLate()
      } while (becomesLong && longRuns >= MAX_LONG_RUNS)
    } finally {
      this.#earlierMs = usedMs
      this.#sliceStart = performance.now()
    }
    if (becomesLong) longRuns++
    this.#isLong ||= becomesLong
  }
}
