import type { NodeClient } from '../node/host.ts'
import { Refusal } from '../quorum/refusal.ts'
import type { Range } from '../verify/log-report.ts'
import type { Archive } from './archive.ts'
import type { Catalog } from './catalog.ts'
import { checkChunk, UNLINKED } from './check-chunk.ts'
import { fetchBlocks } from './fetch-blocks.ts'
import { ChunkWriter, retire, setAside } from './format/chunk-writer.ts'
import { type ChunkName, slotOf } from './format/layout.ts'
import { OF_ANOTHER_CHAIN } from './links.ts'

/** A part of the archive that the upstreams could not make whole. */
export interface Hole extends Range {
  readonly cause: string
}

/** Brings ranges of the archive to the one form that they have, whatever stood there before. Needs the writer's lock. */
export class Syncer {
  /** The chunks that this run wrote, and that still stand. */
  readonly written = new Map<string, ChunkName>()
  readonly mended: string[] = []
  /** Lowest first. Nothing up to the last one is touched again until they are cleared. */
  readonly holes: Hole[] = []
  readonly #chain: NodeClient
  readonly #catalog: Catalog
  readonly #rechecks: boolean
  readonly #signal: AbortSignal
  readonly #sound = new WeakSet<ChunkName>()
  readonly #problems = new WeakMap<ChunkName, string>()

  constructor(chain: NodeClient, archive: Archive, rechecks: boolean, signal: AbortSignal) {
    this.#chain = chain
    this.#catalog = archive.parts.catalog
    this.#rechecks = rechecks
    this.#signal = signal
  }

  async sync({ from, to }: Range, finalized: number, progress: { done: number; skipped: number }): Promise<void> {
    const doneBefore = progress.done
    for (let first = Math.max(from, this.#floor); first <= to && !this.#signal.aborted; ) {
      const wanted = { from: first, to: Math.min(to, slotOf(first).to) }
      const written = await this.#syncSlot(wanted, finalized, (number) => {
        if (number >= wanted.from && number <= wanted.to) progress.done++
      }).catch((error: unknown) => this.#passOver({ from: first, to }, error))
      if (this.#signal.aborted) return
      const next = this.#floor > first ? Math.min(this.#floor, to + 1) : wanted.to + 1
      if (!written) progress.skipped += next - first
      progress.done = doneBefore + next - from
      first = next
    }
  }

  get #floor(): number {
    return (this.holes.at(-1)?.to ?? -1) + 1
  }

  /** Pruned history must not keep the archive from growing. A refusal at its end, or an outage, is thrown on. */
  async #passOver({ from, to }: Range, error: unknown): Promise<false> {
    if (!(error instanceof Refusal) || !this.#chain.consensus.head.isReady || this.#signal.aborted) throw error
    await this.#catalog.refresh(0)
    const next = this.#catalog.overlapping({ from, to }).find((chunk) => this.#problems.has(chunk) || chunk.from > from)
    if (!next) throw error
    const hole = { from, to: next.from > from ? next.from - 1 : next.to, cause: error.message }
    this.holes.push(hole)
    this.#chain.log.warn(`blocks ${hole.from} to ${hole.to} are left as they are: ${hole.cause}`)
    return false
  }

  /** The chunks that touch the wanted range are merged with it. Whether anything had to be written. */
  async #syncSlot(wanted: Range, finalized: number, onBlock: (number: number) => void): Promise<boolean> {
    await this.#catalog.refresh(0)
    const inSlot = this.#catalog.overlapping(slotOf(wanted.from)).filter((chunk) => chunk.to >= this.#floor)
    let { from, to } = wanted
    const touching = (): ChunkName[] => inSlot.filter((chunk) => chunk.from <= to + 1 && chunk.to >= from - 1)
    for (let count = 0; count !== touching().length; ) {
      const chunks = touching()
      count = chunks.length
      from = Math.min(from, ...chunks.map((chunk) => chunk.from))
      to = Math.max(to, ...chunks.map((chunk) => chunk.to))
    }
    const present = touching()
    for (const chunk of present) await this.#judge(chunk)
    const sound = present.filter((chunk) => this.#sound.has(chunk))
    // Another chain's chunk would hide a true one that it overlaps.
    const foreign = present.filter((chunk) => this.#problems.get(chunk) === OF_ANOTHER_CHAIN)
    if (sound[0] && foreign.length > 0) {
      await this.#clearFor(sound[0], foreign)
      return this.#syncSlot(wanted, finalized, onBlock)
    }
    // A bad chunk may reach above what is final on this chain.
    to = Math.min(to, Math.max(finalized, ...sound.map((chunk) => chunk.to)))
    const whole = sound.find((chunk) => chunk.from === from && chunk.to === to)
    await (whole ? this.#clearFor(whole, present) : this.#write({ from, to }, present, onBlock))
    return !whole
  }

  /** Throws a refusal for a chunk that is neither known to be sound nor known to be bad. */
  async #judge(chunk: ChunkName): Promise<void> {
    if (this.#sound.has(chunk)) return
    this.#problems.delete(chunk)
    const verdict = await checkChunk(this.#chain, chunk, this.#signal, this.#rechecks ? (): void => {} : undefined)
    if (verdict.state === 'sound') this.#sound.add(chunk)
    else this.#problems.set(chunk, verdict.state === 'bad' ? verdict.problem : UNLINKED)
    if (verdict.state === 'unlinked') throw new Refusal('unavailable', `${chunk.path} is unlinked: ${UNLINKED}`)
  }

  /** If it is stopped early, it keeps what it has as a short chunk, unless that would be less than there was. */
  async #write(range: Range, replaced: readonly ChunkName[], onBlock: (number: number) => void): Promise<void> {
    const writer = await ChunkWriter.open(this.#catalog.dir, this.#chain.upstreams.rules)
    let refusal: Refusal | undefined
    try {
      try {
        for await (const block of fetchBlocks(this.#chain, range, this.#signal)) {
          await writer.add(block)
          onBlock(block.header.number)
          if (this.#signal.aborted) break
        }
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        refusal = error
      }
      const reached = writer.last?.number ?? -1
      if (reached === range.to || (reached >= 0 && replaced.every(({ to }) => to < reached))) {
        const chunk = await writer.commit()
        await this.#clearFor(chunk, replaced)
        this.written.set(chunk.path, chunk)
      }
      if (refusal && !this.#signal.aborted) throw refusal
    } finally {
      await writer.close()
    }
  }

  /** A bad chunk of another name is kept, since it may hold another chain or blocks above this one. */
  async #clearFor(successor: ChunkName, replaced: readonly ChunkName[]): Promise<void> {
    const { dir } = this.#catalog
    for (const chunk of replaced) {
      const problem = this.#problems.get(chunk)
      const isInTheWay = chunk.path !== successor.path
      const place = isInTheWay && problem ? `. It is kept as ${await setAside(dir, chunk)}` : ''
      if (isInTheWay && !problem) await retire(dir, chunk)
      if (isInTheWay) this.written.delete(chunk.path)
      if (problem) this.mended.push(`${chunk.path}: ${problem}${place}`)
      this.#problems.delete(chunk)
      this.#catalog.forget(chunk)
    }
  }
}
