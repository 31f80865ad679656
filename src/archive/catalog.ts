import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { LRUCache } from 'lru-cache'
import type { ChainRules } from '../verify/families/family.ts'
import type { Range } from '../verify/log-report.ts'
import { ChunkReader } from './format/chunk-reader.ts'
import { CHUNK_SIZE, type ChunkName, readChunkName, slotOf } from './format/layout.ts'
import type { PageCache } from './format/table-reader.ts'

interface Group {
  /** Absent while the folder's time is so recent that a further change might not show in it. */
  readonly changedAt: number | undefined
  readonly chunks: readonly ChunkName[]
}

const FRESH_MS = 250
const SETTLED_MS = 2000
/** Each holds a chunk's headers and its files' footers. */
const OPEN_CHUNKS = 12
const PAGE_BYTES: number = 2 * 1024 * 1024

/** The chunks in one chain's folder, which another process may be writing to. Names alone are read here. */
export class Catalog {
  readonly dir: string
  /** By first block, and of two that start alike, the longer first. */
  chunks: readonly ChunkName[] = []
  /** Why the folder could not be listed, unless it simply does not exist yet. */
  problem: string | undefined
  readonly #rules: ChainRules
  readonly #groups = new Map<string, Group>()
  #bySlot = new Map<number, ChunkName[]>()
  readonly #readers = new LRUCache<ChunkName, ChunkReader>({ max: OPEN_CHUNKS })
  readonly #pages: PageCache = new LRUCache({ maxSize: PAGE_BYTES })
  #listing: { readonly done: Promise<void>; at: number } | undefined

  constructor(archiveDir: string, rules: ChainRules) {
    this.dir = join(archiveDir, String(rules.chainId))
    this.#rules = rules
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

  /** The next read starts from the disk, where the chunk may have been mended. */
  forget(chunk: ChunkName): void {
    this.#readers.delete(chunk)
  }

  /** When a name in this folder last changed, or 0. */
  changedAt(path: string): Promise<number> {
    return stat(join(this.dir, path)).then(
      ({ mtimeMs }) => mtimeMs,
      () => 0,
    )
  }

  async #list(): Promise<void> {
    this.problem = undefined
    const tops = (await this.#namesIn('')).filter((name) => /^\d{10}$/.test(name))
    let hasChanged = false
    for (const top of this.#groups.keys()) if (!tops.includes(top)) hasChanged = this.#groups.delete(top)
    for (const top of tops) {
      const mtime = await this.changedAt(top)
      const before = this.#groups.get(top)
      if (before?.changedAt === mtime) continue
      // What is known of a chunk hangs on its name's identity.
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
