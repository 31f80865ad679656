import type { NodeClient } from '../node/host.ts'
import { firstDefined } from '../runtime/async.ts'
import { waitAtMost } from '../runtime/request.ts'
import type { Range } from '../verify/block-header.ts'
import type { ArchiveCopy } from './copies/copy.ts'
import type { ChunkReader } from './format/chunk-reader.ts'
import { CHUNK_SIZE, type ChunkName, readChunkName, slotOf } from './format/layout.ts'
import { type FaultScope, TrackedCopy } from './tracked-copy.ts'

export type Tier = 'first' | 'further'

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'log' | 'metrics'>

/** The chunks that the first copy with a list names, and those that only further mirrors do. */
type Tiers = Readonly<Record<Tier, readonly ChunkName[]>>

/** The next copy is asked beside one that has used this share of a read's time, so that four get their chance. */
const HEDGE_SHARE: number = 1 / 4

/** The chunks of all copies of one chain's archive, each read from the first copy that has it sound. */
export class Catalog {
  /** The copy of `archive.dir` or `archive.url`, which `sync` writes and `verify` checks. */
  readonly primary: TrackedCopy
  readonly copies: readonly TrackedCopy[]
  #merged: readonly (ReadonlySet<string> | undefined)[] = []
  #chunks: readonly ChunkName[] = []
  #tiers: Tiers = { first: [], further: [] }
  #bySlot = new Map<number, ChunkName[]>()

  constructor(copies: readonly ArchiveCopy[], deps: Deps) {
    this.copies = copies.map((copy, index) => new TrackedCopy(copy, index > 0, deps))
    this.primary = this.copies[0] as TrackedCopy
  }

  /** By first block, and of two that start alike, the longer first. */
  get chunks(): readonly ChunkName[] {
    this.#merge()
    return this.#chunks
  }

  get tiers(): Tiers {
    this.#merge()
    return this.#tiers
  }

  async refresh(): Promise<void> {
    await Promise.all(this.copies.map((copy) => copy.refresh()))
  }

  /** The primary's chunks as they are now, for a command: to take a failed listing for an empty one would mislead it. */
  async listPrimary(range?: Range): Promise<ChunkName[]> {
    await this.primary.relist()
    if (this.primary.problem) throw this.primary.problem
    return (range ? this.overlapping(range) : this.chunks).filter((chunk) => this.isInPrimary(chunk))
  }

  isInPrimary({ path }: ChunkName): boolean {
    return !!this.primary.paths?.has(path)
  }

  overlapping({ from, to }: Range): ChunkName[] {
    const all = this.chunks
    const chunks =
      to - from < CHUNK_SIZE
        ? [...new Set([from, to].flatMap((number) => this.#bySlot.get(slotOf(number).from) ?? []))]
        : all
    return chunks.filter((chunk) => chunk.from <= to && chunk.to >= from)
  }

  /** The longest usable chunk with this block in the first copy that names one, so that a mirror can hide none. */
  chunkAt(number: number, except: readonly ChunkName[] = []): ChunkName | undefined {
    const rank = ({ path }: ChunkName): number => this.copies.findIndex(({ paths }) => paths?.has(path))
    return this.overlapping({ from: number, to: number })
      .filter((chunk) => !except.includes(chunk) && this.copies.some((copy) => copy.canServe(chunk)))
      .sort((a, b) => rank(a) - rank(b) || b.to - a.to)[0]
  }

  /** Runs `work` on one copy of the chunk after another, until one gives a result or `ms` have passed. */
  async read<T>(
    chunk: ChunkName,
    scope: FaultScope,
    ms: number,
    work: (reader: ChunkReader) => Promise<T | undefined>,
  ): Promise<T | undefined> {
    // As for the names of a mirror whose list has come to be ignored.
    if (!this.copies.some(({ paths }) => paths?.has(chunk.path))) return undefined
    const running = new Set<TrackedCopy>()
    let hasEnded = false
    const askFrom = async ([copy, ...rest]: readonly TrackedCopy[]): Promise<T | undefined> => {
      if (!copy || hasEnded) return undefined
      running.add(copy)
      const attempt = copy.read(chunk, scope, work).finally(() => running.delete(copy))
      const early = await (rest.length > 0 ? waitAtMost(attempt, ms * HEDGE_SHARE) : attempt)
      if (early !== undefined) return early
      if (running.has(copy)) copy.wasSlow()
      return firstDefined([attempt, askFrom(rest)])
    }
    const copies = this.copies.filter((copy) => copy.canServe(chunk))
    const result = await waitAtMost(askFrom(copies.sort((a, b) => a.penaltyFor(chunk) - b.penaltyFor(chunk))), ms)
    hasEnded = true
    if (result === undefined) for (const copy of running) copy.timedOut(chunk, scope)
    return result
  }

  #merge(): void {
    if (this.copies.every(({ paths }, index) => paths === this.#merged[index])) return
    this.#merged = this.copies.map(({ paths }) => paths)
    // A listed chunk keeps its `ChunkName` object, which is the key to its readers, link and faults.
    const known = new Map(this.#chunks.map((chunk) => [chunk.path, chunk]))
    this.#chunks = [...new Set(this.#merged.flatMap((paths) => [...(paths ?? [])]))]
      .flatMap((path) => known.get(path) ?? readChunkName(path) ?? [])
      .sort((a, b) => a.from - b.from || b.to - a.to)
    const first = this.#merged.find(Boolean)
    const isFirst = ({ path }: ChunkName): boolean => !!first?.has(path)
    this.#tiers = { first: this.#chunks.filter(isFirst), further: this.#chunks.filter((chunk) => !isFirst(chunk)) }
    this.#bySlot = new Map()
    for (const chunk of this.#chunks) {
      const { from } = slotOf(chunk.from)
      const inSlot = this.#bySlot.get(from) ?? []
      inSlot.push(chunk)
      this.#bySlot.set(from, inSlot)
    }
  }
}
