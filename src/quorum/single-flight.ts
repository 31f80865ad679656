import { unlessAborted } from '../runtime/async.ts'
import type { CachePartition, MemoryCache } from '../runtime/cache.ts'
import type { RequestContext } from '../runtime/request.ts'
import { outOfTime, Refusal } from './refusal.ts'

interface Flight<T> {
  readonly result: Promise<T>
  readonly startedBy: RequestContext
}

/** Equal requests share one fetch. When the request that started it ends, one that still has time takes over. */
export class SingleFlight<T> {
  readonly #flights = new Map<string, Flight<T>>()

  async run(key: string, request: RequestContext, work: () => Promise<T>): Promise<T> {
    let inherited: Refusal | undefined
    for (let flight = this.#flights.get(key); flight; flight = this.#flights.get(key)) {
      try {
        return await unlessAborted(flight.result, request.signal)
      } catch (error) {
        if (error instanceof Refusal) inherited = error
        if (request.aborted) throw inherited ?? outOfTime()
        if (!flight.startedBy.aborted) throw error
      }
    }
    const result = work()
      .catch((error: unknown) => {
        // The earlier try had longer to find out what is wrong.
        throw inherited && error instanceof Refusal && error.reason === 'timeout' ? inherited : error
      })
      .finally(() => this.#flights.delete(key))
    this.#flights.set(key, { result, startedBy: request })
    return result
  }
}

/** A part of the cache that loads what it lacks, once for all the requests that want it. */
export class LoadingCache<T extends NonNullable<unknown>> {
  readonly #entries: CachePartition<T>
  readonly #flights = new SingleFlight<T>()
  readonly #lifetimeOf: ((value: T) => number) | undefined

  constructor(
    cache: MemoryCache,
    kind: string,
    sizeOf: (value: T) => number,
    lifetimeOf?: (value: NoInfer<T>) => number,
  ) {
    this.#lifetimeOf = lifetimeOf
    this.#entries = cache.partition(kind, sizeOf)
  }

  get(key: string, request: RequestContext, load: () => Promise<T>, flight: string = key): T | Promise<T> {
    const loadAndKeep = async (): Promise<T> => {
      const value = await load()
      this.#entries.set(key, value, this.#lifetimeOf?.(value))
      return value
    }
    return this.#entries.get(key) ?? this.#flights.run(flight, request, loadAndKeep)
  }
}
