// The EVM never gives up its thread by itself. Here calls take turns, so that a long one holds up no other.
import { platform } from '../../../runtime/platform.ts'
import type { StopReason } from '../messages.ts'

const SLICE_MS = 10
/** Each holds memory, so no more than these go on beyond their first few slices at once. */
const MAX_LONG_RUNS = 4
const LONG_MS = 50
/** A guess can lead into an endless loop, so it goes on only while it finds more to fetch. */
const GUESS_MS = 50

let longRuns = 0

/** Ends a run without an answer. The message says why, in words that hold nothing of the call. */
export class Stop extends Error {
  readonly reason: StopReason

  constructor(reason: StopReason, message: string) {
    super(message)
    this.reason = reason
  }
}

/** The CPU time of one job. */
export class TimeSlices {
  readonly #maxMs: number
  readonly #endsAt: number
  #sliceStart: number = performance.now()
  #earlierMs = 0
  #lastGuessMs: number = Number.POSITIVE_INFINITY
  #isLong = false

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
    if (Date.now() > this.#endsAt) throw new Stop('timeout', 'the EVM is busy')
  }

  throwIfSpent(): void {
    if (this.usedMs > Math.min(this.#maxMs, this.#lastGuessMs + GUESS_MS))
      throw new Stop('tooHeavy', 'it runs for too long')
  }

  end(): void {
    if (this.#isLong) longRuns--
  }

  async #yield(): Promise<void> {
    this.throwIfSpent()
    const { usedMs } = this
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
