import { LRUCache } from 'lru-cache'
import type { Metrics } from './telemetry.ts'

/** Heap bytes for a hash or address as text, with its slot in a list. */
export const HEX_SIZE = 100
/** Heap bytes that the LRU list itself spends on an entry. */
const ENTRY_OVERHEAD = 150

/** The entries of one kind, for one chain. */
export interface CachePartition<T> {
  get(key: string | number): T | undefined
  /** Like `get`, but not counted in the metrics, and not as a use that delays eviction. */
  peek(key: string | number): T | undefined
  set(key: string | number, value: T, lifetimeMs?: number): void
}

/** All chains' verified data under one limit in bytes. Nothing may rely on an entry staying. */
export class MemoryCache {
  readonly #entries: LRUCache<string, NonNullable<unknown>>
  readonly #metrics: Metrics
  #partitions = 0

  constructor(maxSize: number, metrics: Metrics) {
    this.#entries = new LRUCache({ maxSize, ttlResolution: 0 })
    this.#metrics = metrics
  }

  get size(): number {
    return this.#entries.calculatedSize
  }

  /** `kind` is its label in the metrics, and `sizeOf` estimates a value's bytes. */
  partition<T extends NonNullable<unknown>>(kind: string, sizeOf: (value: T) => number): CachePartition<T> {
    const prefix = `${this.#partitions++}:`
    const hits = this.#metrics.cacheLookups(kind, 'hit')
    const misses = this.#metrics.cacheLookups(kind, 'miss')
    return {
      get: (key: string | number): T | undefined => {
        const value = this.#entries.get(prefix + key) as T | undefined
        const series = value === undefined ? misses : hits
        series.count++
        return value
      },
      peek: (key: string | number): T | undefined => this.#entries.peek(prefix + key) as T | undefined,
      set: (key: string | number, value: T, lifetimeMs: number = Number.POSITIVE_INFINITY): void => {
        const name = prefix + key
        const ttl = Number.isFinite(lifetimeMs) ? lifetimeMs : 0
        this.#entries.set(name, value, { size: name.length + sizeOf(value) + ENTRY_OVERHEAD, ttl })
      },
    }
  }
}
