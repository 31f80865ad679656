import type { NodeClient } from '../node/host.ts'
import type { Catalog } from './catalog.ts'
import { BadChunk, type ChunkName } from './format/layout.ts'

/** Soon enough to notice that a chunk was mended, which need not change its name. */
const RETRY_MS = 2000
const WARN_MS = 600_000

type Deps = Pick<NodeClient, 'config' | 'log' | 'metrics'>

interface ChunkFault {
  readonly problem: string
  readonly warnedAt: number
  /** The time of the chunk's folder when the fault was found. */
  readonly changedAt: Promise<number>
  /** Its headers are not to be used before this time. */
  readonly skippedUntil: number
}

/** Which chunks have proved bad, and why. */
export class ChunkHealth {
  readonly #deps: Deps
  readonly #catalog: Catalog
  readonly #faults = new WeakMap<ChunkName, ChunkFault>()
  #isReviewing = false

  constructor(deps: Deps, catalog: Catalog) {
    this.#deps = deps
    this.#catalog = catalog
  }

  /** The chunk that goes furthest of those that hold this block, unless it has bad headers. */
  chunkAt(number: number): ChunkName | undefined {
    const usable = this.#catalog.overlapping({ from: number, to: number }).filter((chunk) => !this.hasBadHeaders(chunk))
    return usable.sort((a, b) => b.to - a.to)[0]
  }

  hasBadHeaders(chunk: ChunkName): boolean {
    return performance.now() < (this.#faults.get(chunk)?.skippedUntil ?? 0)
  }

  problemOf(chunk: ChunkName): string | undefined {
    return this.#faults.get(chunk)?.problem
  }

  /** Bad content leaves the chunk in use, since each of its other blocks is verified by itself. */
  async report(chunk: ChunkName, error: unknown, part: 'headers' | 'content'): Promise<undefined> {
    if (!(error instanceof BadChunk)) throw error
    this.#catalog.forget(chunk)
    // The writer may just have replaced it with a longer one.
    await this.#catalog.refresh(0)
    return this.#catalog.overlapping(chunk).includes(chunk) ? this.note(chunk, error.message, part) : undefined
  }

  /** The same, without waiting for the disk. */
  note(chunk: ChunkName, problem: string, part: 'headers' | 'content'): undefined {
    const { log, metrics, config } = this.#deps
    const now = performance.now()
    const before = this.#faults.get(chunk)
    const isNews = !before || now - before.warnedAt > WARN_MS
    const skippedUntil = part === 'headers' ? now + RETRY_MS : (before?.skippedUntil ?? 0)
    const changedAt = before && !isNews ? before.changedAt : this.#catalog.changedAt(chunk.path)
    this.#faults.set(chunk, { problem, warnedAt: isNews ? now : before.warnedAt, changedAt, skippedUntil })
    metrics.storeReads.inc({ chain: config.name, store: 'archive', result: 'bad' })
    if (isNews) log.warn({ chunk: chunk.path }, `an archive chunk is passed over: ${problem}`)
    return undefined
  }

  /** Forgets the faults of chunks that have been written anew. */
  async forgetRewritten(): Promise<void> {
    if (this.#isReviewing) return
    this.#isReviewing = true
    for (const chunk of this.#catalog.chunks) {
      const fault = this.#faults.get(chunk)
      if (fault && (await fault.changedAt) !== (await this.#catalog.changedAt(chunk.path))) this.#faults.delete(chunk)
    }
    this.#isReviewing = false
  }
}
