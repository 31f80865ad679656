import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { LRUCache } from 'lru-cache'
import type { NodeClient } from '../node/host.ts'
import type { Range } from '../verify/block-header.ts'
import type { ChainRules } from '../verify/families/family.ts'
import { ChunkReader } from './format/chunk-reader.ts'
import { BadChunk, CHUNK_SIZE, type ChunkName, readChunkName, slotOf } from './format/layout.ts'
import type { PageCache } from './format/table-reader.ts'

interface ChunkGroup {
  /** Absent while the folder's time is so recent that a further change might not show in it. */
  readonly changedAt: number | undefined
  readonly chunks: readonly ChunkName[]
}

const FRESH_MS = 250
const SETTLED_MS = 2000
/** An open chunk keeps its headers and its files' footers in memory. */
const OPEN_CHUNKS = 12
const PAGE_BYTES: number = 2 * 1024 * 1024
/** Bad headers are read again after this long, since a chunk can be mended without a change of name. */
const RETRY_MS = 2000
const WARN_MS = 600_000

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'log' | 'metrics'>

interface ChunkFault {
  readonly problem: string
  readonly warnedAt: number
  /** The time of the chunk's folder when the fault was found. */
  readonly changedAt: Promise<number>
  /** Its headers are not to be used before this time. */
  readonly skippedUntil: number
}

/** The chunks in one chain's folder, which another process may be writing to, and which of them have proved bad. */
export class Catalog {
  readonly dir: string
  /** By first block, and of two that start alike, the longer first. */
  chunks: readonly ChunkName[] = []
  /** Why the folder could not be listed, unless it simply does not exist yet. */
  problem: string | undefined
  readonly #deps: Deps
  readonly #rules: ChainRules
  readonly #groups = new Map<string, ChunkGroup>()
  #bySlot = new Map<number, ChunkName[]>()
  readonly #readers = new LRUCache<ChunkName, ChunkReader>({ max: OPEN_CHUNKS })
  readonly #pages: PageCache = new LRUCache({ maxSize: PAGE_BYTES })
  readonly #faults = new WeakMap<ChunkName, ChunkFault>()
  #isRechecking = false
  #listing: { readonly done: Promise<void>; at: number } | undefined

  constructor(archiveDir: string, deps: Deps) {
    this.#deps = deps
    this.#rules = deps.upstreams.rules
    this.dir = join(archiveDir, String(this.#rules.chainId))
  }

  /** Lists the folder again, unless that was done within `maxAge`. */
  refresh(maxAge: number = FRESH_MS): Promise<void> {
    const last = this.#listing
    if (last && maxAge > 0 && performance.now() - last.at < maxAge) return last.done
    const done = (last?.done ?? Promise.resolve())
      .then(() => this.#list())
      .finally(() => {
        listing.at = performance.now()
      })
    const listing = { done, at: Number.POSITIVE_INFINITY }
    this.#listing = listing
    return done
  }

  overlapping({ from, to }: Range): ChunkName[] {
    const chunks =
      to - from < CHUNK_SIZE
        ? [...new Set([from, to].flatMap((number) => this.#bySlot.get(slotOf(number).from) ?? []))]
        : this.chunks
    return chunks.filter((chunk) => chunk.from <= to && chunk.to >= from)
  }

  reader(chunk: ChunkName): ChunkReader {
    const reader = this.#readers.get(chunk) ?? new ChunkReader(this.dir, chunk, this.#rules, this.#pages)
    this.#readers.set(chunk, reader)
    return reader
  }

  /** Drops the chunk's reader. The next read starts from the disk, where the chunk may have been mended. */
  forget(chunk: ChunkName): void {
    this.#readers.delete(chunk)
  }

  /** The chunk that goes furthest of those that hold this block, unless it has bad headers. */
  chunkAt(number: number): ChunkName | undefined {
    const usable = this.overlapping({ from: number, to: number }).filter((chunk) => !this.hasBadHeaders(chunk))
    return usable.sort((a, b) => b.to - a.to)[0]
  }

  hasBadHeaders(chunk: ChunkName): boolean {
    return performance.now() < (this.#faults.get(chunk)?.skippedUntil ?? 0)
  }

  problemOf(chunk: ChunkName): string | undefined {
    return this.#faults.get(chunk)?.problem
  }

  /** Records a `BadChunk`. Bad content leaves the chunk in use, since each block is verified by itself. */
  async report(chunk: ChunkName, error: unknown, scope: 'headers' | 'content'): Promise<undefined> {
    if (!(error instanceof BadChunk)) throw error
    this.forget(chunk)
    // The writer may just have replaced it with a longer one.
    await this.refresh(0)
    return this.overlapping(chunk).includes(chunk) ? this.note(chunk, error.message, scope) : undefined
  }

  /** Records a problem without first checking on the disk that the chunk still exists. */
  note(chunk: ChunkName, problem: string, scope: 'headers' | 'content'): undefined {
    const { log, metrics, config } = this.#deps
    const now = performance.now()
    const before = this.#faults.get(chunk)
    const shouldWarn = !before || now - before.warnedAt > WARN_MS
    const skippedUntil = scope === 'headers' ? now + RETRY_MS : (before?.skippedUntil ?? 0)
    const changedAt = before && !shouldWarn ? before.changedAt : this.#changedAt(chunk.path)
    this.#faults.set(chunk, { problem, warnedAt: shouldWarn ? now : before.warnedAt, changedAt, skippedUntil })
    metrics.storeReads.inc({ chain: config.name, store: 'archive', result: 'bad' })
    if (shouldWarn) log.warn({ chunk: chunk.path }, `an archive chunk is passed over: ${problem}`)
    return undefined
  }

  /** Forgets the faults of chunks that have been written anew. */
  async forgetRewritten(): Promise<void> {
    if (this.#isRechecking) return
    this.#isRechecking = true
    for (const chunk of this.chunks) {
      const fault = this.#faults.get(chunk)
      if (fault && (await fault.changedAt) !== (await this.#changedAt(chunk.path))) this.#faults.delete(chunk)
    }
    this.#isRechecking = false
  }

  /** When a name in this folder last changed, or 0. */
  async #changedAt(path: string): Promise<number> {
    const stats = await stat(join(this.dir, path)).catch(() => undefined)
    return stats?.mtimeMs ?? 0
  }

  async #list(): Promise<void> {
    this.problem = undefined
    const tops = (await this.#namesIn('')).filter((name) => /^\d{10}$/.test(name))
    let hasChanged = false
    for (const top of this.#groups.keys()) if (!tops.includes(top)) hasChanged = this.#groups.delete(top)
    for (const top of tops) {
      const mtime = await this.#changedAt(top)
      const before = this.#groups.get(top)
      if (before?.changedAt === mtime) continue
      // A listed chunk keeps its `ChunkName` object, which is the key to its reader, link and faults.
      const known = new Map(before?.chunks.map((chunk) => [chunk.path, chunk]))
      const paths = (await this.#namesIn(top)).map((name) => `${top}/${name}`)
      const chunks = paths.flatMap((path) => known.get(path) ?? readChunkName(path) ?? [])
      this.#groups.set(top, { changedAt: Date.now() - mtime > SETTLED_MS ? mtime : undefined, chunks })
      hasChanged = true
    }
    if (!hasChanged) return
    this.chunks = [...this.#groups.values()]
      .flatMap(({ chunks }) => chunks)
      .sort((a, b) => a.from - b.from || b.to - a.to)
    this.#bySlot = new Map()
    for (const chunk of this.chunks) {
      const { from } = slotOf(chunk.from)
      this.#bySlot.set(from, [...(this.#bySlot.get(from) ?? []), chunk])
    }
  }

  async #namesIn(folder: string): Promise<string[]> {
    const names = await readdir(join(this.dir, folder)).catch(({ code }: NodeJS.ErrnoException) => {
      if (code !== 'ENOENT') this.problem = `${join(this.dir, folder)} cannot be listed (${code})`
      return []
    })
    return names.filter((name) => !name.startsWith('.'))
  }
}
