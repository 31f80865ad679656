const MINUTE_MS = 60_000
const MINUTES = 60

/** What one upstream did in one minute of the clock. */
export interface Minute {
  readonly startsAt: number
  replies: number
  /** Of all those replies together. */
  latencyMs: number
  failures: number
  /** With the dissents. */
  lies: number
  /** It was failing, behind or outvoted at some poll. */
  wasUnfit: boolean
}

/** The last hour, for the status page. */
export class History {
  readonly #minutes: Minute[] = []

  get thisMinute(): Minute {
    const startsAt = startOfMinute()
    const last = this.#minutes.at(-1)
    if (last?.startsAt === startsAt) return last
    const minute = emptyMinute(startsAt)
    if (this.#minutes.push(minute) > MINUTES) this.#minutes.shift()
    return minute
  }

  /** Oldest first, with no gap. */
  lastHour(): Readonly<Minute>[] {
    const first = startOfMinute() - (MINUTES - 1) * MINUTE_MS
    return Array.from({ length: MINUTES }, (_, index) => first + index * MINUTE_MS).map(
      (time) => this.#minutes.find(({ startsAt }) => startsAt === time) ?? emptyMinute(time),
    )
  }
}

function startOfMinute(): number {
  return Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS
}

function emptyMinute(startsAt: number): Minute {
  return { startsAt, replies: 0, latencyMs: 0, failures: 0, lies: 0, wasUnfit: false }
}
