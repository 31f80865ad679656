import { LRUCache } from 'lru-cache'
import type { NodeClient } from '../node/host.ts'
import { waitAtMost } from '../runtime/request.ts'
import type { ArchiveCopy } from './copies/copy.ts'
import { ChunkReader } from './format/chunk-reader.ts'
import { BadChunk, type ChunkName, CopyError, readChunkName, slotOf } from './format/layout.ts'
import type { PageCache } from './format/table-reader.ts'

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'log' | 'metrics'>

/** Bad headers put a chunk out of use. Bad content does not, since each block is verified by itself. */
export type FaultScope = 'headers' | 'content'

interface ChunkFault {
  readonly problem: string
  readonly warnedAt: number
  /** The time of the chunk's folder when the fault was found, where the copy can tell. */
  readonly changedAt: Promise<number> | undefined
  /** Its headers are not to be used before this time. */
  readonly skippedUntil: number
}

const FRESH_MS = { local: 250, remote: 2000, mirror: 30_000 } as const
/** A large bucket without a manifest is slow to list, so a listing is kept for this multiple of the time that it took. */
const FRESH_FACTOR = 10
/** An open chunk keeps its headers and its files' footers in memory. */
const OPEN_CHUNKS = 12
const PAGE_BYTES: number = 2 * 1024 * 1024
/** Bad headers, or a copy that gave no answer, are tried again after this long. A mended chunk keeps its name. */
const RETRY_MS = 2000
/** For this long, a copy that was slow or down is asked after the others. */
const DEMOTED_MS = 30_000
const WARN_MS = 600_000
/** Each name that a mirror invents costs a request and a vote. After this many within `WARN_MS`, its list is ignored for as long. */
const MAX_FALSE_NAMES = 8
/** A mirror's list that is past either of these would take too long to merge and search. */
const MAX_NAMES = 100_000
const MAX_NAMES_IN_SLOT = 64

/** What is known of one copy: its chunks, which of them have proved bad, and whether it answers. */
export class TrackedCopy {
  readonly source: ArchiveCopy
  /** Why the last listing failed. The one before it stays in use. */
  problem: CopyError | undefined
  readonly #deps: Deps
  readonly #isMirror: boolean
  readonly #readers = new LRUCache<ChunkName, ChunkReader>({ max: OPEN_CHUNKS })
  readonly #pages: PageCache = new LRUCache({ maxSize: PAGE_BYTES })
  readonly #faults = new WeakMap<ChunkName, ChunkFault>()
  #listed: { readonly paths: readonly string[]; readonly set: ReadonlySet<string> } | undefined
  #staleAt = 0
  #firstListing: Promise<void> | undefined
  #lastListing: Promise<void> = Promise.resolve()
  #isListingQueued = false
  /** When each was found. */
  #falseNames: number[] = []
  #ignoredUntil = 0
  #slowAt: number = Number.NEGATIVE_INFINITY
  #pausedUntil = 0
  #warnedAt: number = Number.NEGATIVE_INFINITY

  constructor(source: ArchiveCopy, isMirror: boolean, deps: Deps) {
    this.source = source
    this.#isMirror = isMirror
    this.#deps = deps
  }

  /** The paths of its chunks, as the same set while they do not change. Undefined if they are not known. */
  get paths(): ReadonlySet<string> | undefined {
    return performance.now() < this.#ignoredUntil ? undefined : this.#listed?.set
  }

  /** Lists it again if the list is old. Of a remote copy only the first listing is awaited, and only at the start. */
  refresh(): Promise<void> {
    if (performance.now() >= this.#staleAt) void this.relist()
    if (!this.source.isRemote) return this.#lastListing
    this.#firstListing ??= waitAtMost(this.#lastListing, this.#deps.upstreams.timeouts.optionalStep)
    return this.#firstListing
  }

  /** Resolves after a listing that began after this call. */
  relist(): Promise<void> {
    if (!this.#isListingQueued) this.#lastListing = this.#lastListing.then(() => this.#list())
    this.#isListingQueued = true
    this.#staleAt = Number.POSITIVE_INFINITY
    return this.#lastListing
  }

  canServe(chunk: ChunkName): boolean {
    const skippedUntil = Math.max(this.#pausedUntil, this.#faults.get(chunk)?.skippedUntil ?? 0)
    return (this.paths?.has(chunk.path) ?? true) && performance.now() >= skippedUntil
  }

  /** Copies are asked for a chunk from the lowest penalty up: first those without one, then by how long ago they failed. */
  penaltyFor(chunk: ChunkName): number {
    const slowAt = performance.now() - this.#slowAt < DEMOTED_MS ? this.#slowAt : 0
    return Math.max(slowAt, this.#faultOf(chunk)?.warnedAt ?? 0)
  }

  reader(chunk: ChunkName): ChunkReader {
    const { rules } = this.#deps.upstreams
    const reader = this.#readers.get(chunk) ?? new ChunkReader(this.source, chunk, rules, this.#pages)
    this.#readers.set(chunk, reader)
    return reader
  }

  /** Undefined if `work` finds the chunk bad or the copy down, which is then recorded. */
  async read<T>(
    chunk: ChunkName,
    scope: FaultScope,
    work: (reader: ChunkReader) => Promise<T>,
  ): Promise<T | undefined> {
    const start = performance.now()
    try {
      return await work(this.reader(chunk))
    } catch (error) {
      if (!(error instanceof BadChunk || error instanceof CopyError)) throw error
      // The next read starts afresh: the chunk may have been mended by then.
      this.#readers.delete(chunk)
      if (error instanceof CopyError) this.#pause(error.message)
      else if (this.#isMirror) {
        // Its list is not read again, or a mirror could replace each false name before it is counted.
        this.#note(chunk, error.message, scope)
        if (performance.now() - start > this.#deps.upstreams.timeouts.slowFault)
          this.#pause(`${this.source.name} is slow, and has a bad chunk`)
      } else {
        // The writer may just have replaced it with a longer one.
        await this.relist()
        if (this.paths?.has(chunk.path) ?? true) this.#note(chunk, error.message, scope)
      }
      return undefined
    }
  }

  /** Another copy had to be asked beside this one. */
  wasSlow(): void {
    this.#slowAt = performance.now()
  }

  /** A read was given up. On a disk that is taken for one file's fault, and on a server for the server's. */
  timedOut(chunk: ChunkName, scope: FaultScope): void {
    if (this.source.isRemote) this.#pause(`${this.source.name} could not be read in time`)
    else if (scope === 'headers') this.#note(chunk, 'blocks.parquet could not be read in time', scope)
  }

  problemOf(chunk: ChunkName): string | undefined {
    const problem = this.#faultOf(chunk)?.problem
    return problem && this.#isMirror ? `in ${this.source.name}, ${problem}` : problem
  }

  /** For a chunk that has been written anew or removed. */
  forget(chunk: ChunkName): void {
    this.#readers.delete(chunk)
    this.#faults.delete(chunk)
  }

  async forgetRewritten(chunks: readonly ChunkName[]): Promise<void> {
    for (const chunk of chunks) {
      const changedAt = this.#faults.get(chunk)?.changedAt
      if (changedAt && (await changedAt) !== (await this.source.changedAt?.(chunk.path))) this.#faults.delete(chunk)
    }
  }

  /** Where a copy cannot tell that a chunk was mended, its fault expires. */
  #faultOf(chunk: ChunkName): ChunkFault | undefined {
    const fault = this.#faults.get(chunk)
    return fault && (fault.changedAt || performance.now() - fault.warnedAt <= WARN_MS) ? fault : undefined
  }

  #note(chunk: ChunkName, problem: string, scope: FaultScope): void {
    const now = performance.now()
    const before = this.#faults.get(chunk)
    const shouldWarn = !before || now - before.warnedAt > WARN_MS
    const skippedUntil = scope === 'headers' ? now + RETRY_MS : (before?.skippedUntil ?? 0)
    const changedAt = before && !shouldWarn ? before.changedAt : this.source.changedAt?.(chunk.path)
    this.#faults.set(chunk, { problem, warnedAt: shouldWarn ? now : before.warnedAt, changedAt, skippedUntil })
    this.#count('bad')
    if (!shouldWarn) return
    this.#deps.log.warn({ chunk: chunk.path }, `an archive chunk is passed over: ${this.problemOf(chunk)}`)
    if (!this.#isMirror || !this.paths) return
    this.#falseNames = [...this.#falseNames.filter((at) => now - at < WARN_MS), now]
    if (this.#falseNames.length < MAX_FALSE_NAMES) return
    this.#ignoredUntil = now + WARN_MS
    this.#deps.log.warn(`the list of ${this.source.name} is ignored for now: it names too many bad chunks`)
  }

  #pause(problem: string): void {
    this.wasSlow()
    this.#pausedUntil = this.#slowAt + RETRY_MS
    this.#count('failed')
    if (this.#slowAt - this.#warnedAt < DEMOTED_MS) return
    this.#warnedAt = this.#slowAt
    this.#deps.log.warn(`a copy of the archive is passed over: ${problem}`)
  }

  #count(result: 'bad' | 'failed'): void {
    this.#deps.metrics.storeReads.inc({ chain: this.#deps.config.name, store: 'archive', result })
  }

  async #list(): Promise<void> {
    this.#isListingQueued = false
    const start = performance.now()
    let freshMs: number = FRESH_MS[this.#isMirror ? 'mirror' : this.source.isRemote ? 'remote' : 'local']
    try {
      const paths = await this.source.list()
      if (paths !== this.#listed?.paths) {
        if (this.#isMirror && paths && isTooLong(paths))
          throw new CopyError(`${this.source.name} lists too many chunks`, false)
        if (!this.#listed && paths?.length === 0 && this.source.isRemote)
          this.#deps.log.warn(`${this.source.name} has no chunk of this chain yet`)
        this.#listed = paths && { paths, set: new Set(paths) }
      }
      if (this.source.isRemote) freshMs = Math.max(freshMs, FRESH_FACTOR * (performance.now() - start))
      this.problem = undefined
    } catch (error) {
      // Nothing awaits most listings, so even an unforeseen error must end here.
      const problem = error instanceof CopyError ? error : new CopyError(`${this.source.name} cannot be listed`, false)
      if (problem.message !== this.problem?.message)
        this.#deps.log.warn(`a copy of the archive is passed over: ${problem.message}`)
      this.#count('failed')
      this.problem = problem
    }
    if (!this.#isListingQueued) this.#staleAt = performance.now() + freshMs
  }
}

function isTooLong(paths: readonly string[]): boolean {
  const counts = new Map<number, number>()
  const overfillsSlot = (path: string): boolean => {
    const { from } = slotOf(readChunkName(path)?.from ?? 0)
    counts.set(from, (counts.get(from) ?? 0) + 1)
    return (counts.get(from) as number) > MAX_NAMES_IN_SLOT
  }
  return paths.length > MAX_NAMES || paths.some(overfillsSlot)
}
