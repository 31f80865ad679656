import { Refusal } from '../quorum/refusal.ts'
import type { RequestContext } from '../runtime/request.ts'

/** The weight of one fetch in the mean cost. */
const WEIGHT = 1 / 64
const FETCHES_PER_BLOCK = 2

/**
 * Counts the fetches under way, and estimates how long this process needs to verify them. Past its means a queue would
 * only grow until every request timed out, so new requests are refused at once, and those that were let in can finish.
 */
export class LoadShedder {
  readonly #timeSpent: () => number
  readonly #delay: () => number
  readonly #expected = new Set<string>()
  #fetches = 0
  #meanMs = 0
  #spentAtLast = 0

  /** `timeSpent` is the running total of time spent on verifying, and `delay` how long replies now wait for it. */
  constructor(timeSpent: () => number, delay: () => number) {
    this.#delay = delay
    this.#timeSpent = timeSpent
  }

  /** Throws the refusal for a request's first fetch, if those before it would take longer than `limitMs`. */
  admit({ root }: RequestContext, limitMs: number): void {
    const isTooLong = (this.#fetches + FETCHES_PER_BLOCK * this.#expected.size) * this.#meanMs > limitMs
    // While no reply waits here, the queue is at the providers, and refusing would not shorten it.
    if (isTooLong && this.#delay() > 0 && !root.isAdmitted)
      throw new Refusal('overloaded', 'more blocks are waiting than can be verified in time')
    root.isAdmitted = true
  }

  /** Counts a block's fetches ahead of time, while its header is being voted on. */
  async expect<T>(block: string, vote: Promise<T>): Promise<T> {
    this.#expected.add(block)
    return vote.finally(() => this.#expected.delete(block))
  }

  async count<T>(fetch: Promise<T>): Promise<T> {
    // What was spent while nothing was being fetched, as on cached blocks, is no cost of a fetch.
    if (this.#fetches++ === 0) this.#spentAtLast = this.#timeSpent()
    try {
      return await fetch
    } finally {
      const spent = this.#timeSpent()
      this.#meanMs += WEIGHT * (spent - this.#spentAtLast - this.#meanMs)
      this.#spentAtLast = spent
      this.#fetches--
    }
  }
}
