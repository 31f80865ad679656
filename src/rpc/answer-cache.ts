import { SingleFlight } from '../quorum/single-flight.ts'
import type { CachePartition, MemoryCache } from '../runtime/cache.ts'
import { sizeOf } from '../runtime/json.ts'
import type { RequestContext } from '../runtime/request.ts'
import { type Answer, encodeAnswer } from './answer.ts'

/**
 * For answers that a block's hash fixes. One is cached from its second use: a backfill asks for each once, and its
 * answers would evict three times their number of proven blocks. Any may hold voted fields, and expires as those do.
 */
export class AnswerCache {
  readonly #answers: CachePartition<Answer>
  readonly #askedOnce: CachePartition<true>
  readonly #flights = new SingleFlight<Answer>()
  readonly #lifetimeOf: (answer: Answer) => number

  constructor(cache: MemoryCache, lifetimeOf: (answer: Answer) => number) {
    this.#lifetimeOf = lifetimeOf
    this.#answers = cache.partition('answer', ({ json }) => sizeOf(json))
    this.#askedOnce = cache.partition('answer', () => 0)
  }

  async get(key: string, request: RequestContext, write: () => Promise<Answer>): Promise<Answer> {
    const cached = this.#answers.get(key)
    if (cached) return cached
    if (!this.#askedOnce.peek(key)) {
      this.#askedOnce.set(key, true)
      return write()
    }
    return this.#flights.run(key, request, async () => {
      const encoded = encodeAnswer(await write())
      this.#answers.set(key, encoded, this.#lifetimeOf(encoded))
      return encoded
    })
  }
}
