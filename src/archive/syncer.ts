import { pMapIterable } from 'p-map'
import type { Consensus } from '../consensus/consensus.ts'
import type { NodeClient } from '../node/host.ts'
import { withRetries } from '../node/retry.ts'
import { Refusal } from '../quorum/refusal.ts'
import { RequestContext } from '../runtime/request.ts'
import { type BlockHeader, isParentOf, type Range, type TrustedHeader } from '../verify/block-header.ts'
import type { Catalog } from './catalog.ts'
import { checkChunk } from './check-chunk.ts'
import type { CopyWriter } from './copies/copy.ts'
import { ChunkEncoder } from './format/chunk-encoder.ts'
import { type ChunkName, CopyError, nameChunk, slotOf } from './format/layout.ts'
import type { ArchivedBlock } from './format/rows.ts'
import { OF_ANOTHER_CHAIN } from './links.ts'

const BLOCKS_AT_ONCE = 16
/** Headers that share one vote: on the highest, from which the rest follow by parent hash. */
const HEADERS_AT_ONCE = 64
const TRIES = 5

/** Blocks that the sync left as they are, since no upstream could give them. */
interface SkippedRange extends Range {
  readonly cause: string
}

/** Fills, merges and repairs the primary's chunks, so that a range always ends up as the same files. */
export class Syncer {
  /** The chunks that this run wrote, and that have not been replaced since. */
  readonly written = new Map<string, ChunkName>()
  readonly repaired: string[] = []
  /** Lowest first. No block up to the end of the last one is synced again until this list is emptied. */
  readonly skipped: SkippedRange[] = []
  readonly #chain: NodeClient
  readonly #catalog: Catalog
  readonly #writer: CopyWriter
  readonly #rechecks: boolean
  readonly #signal: AbortSignal
  readonly #sound = new WeakSet<ChunkName>()
  readonly #problems = new WeakMap<ChunkName, string>()

  constructor(chain: NodeClient, catalog: Catalog, writer: CopyWriter, rechecks: boolean, signal: AbortSignal) {
    this.#chain = chain
    this.#catalog = catalog
    this.#writer = writer
    this.#rechecks = rechecks
    this.#signal = signal
  }

  async sync({ from, to }: Range, finalized: number, progress: { done: number; skipped: number }): Promise<void> {
    const doneBefore = progress.done
    for (let first = Math.max(from, this.#floor); first <= to && !this.#signal.aborted; ) {
      const wanted = { from: first, to: Math.min(to, slotOf(first).to) }
      const written = await this.#syncSlot(wanted, finalized, (number) => {
        if (number >= wanted.from && number <= wanted.to) progress.done++
      }).catch((error: unknown) => this.#skipRange({ from: first, to }, error))
      if (this.#signal.aborted) return
      const next = this.#floor > first ? Math.min(this.#floor, to + 1) : wanted.to + 1
      if (!written) progress.skipped += next - first
      progress.done = doneBefore + next - from
      first = next
    }
  }

  get #floor(): number {
    return (this.skipped.at(-1)?.to ?? -1) + 1
  }

  /** Skips to the next chunk, so that pruned history does not stop the sync. At the end or in an outage, it throws. */
  async #skipRange({ from, to }: Range, error: unknown): Promise<false> {
    if (!(error instanceof Refusal) || !this.#chain.consensus.head.isReady || this.#signal.aborted) throw error
    const chunks = await this.#catalog.listPrimary({ from, to })
    const next = chunks.find((chunk) => this.#problems.has(chunk) || chunk.from > from)
    if (!next) throw error
    const range = { from, to: next.from > from ? next.from - 1 : next.to, cause: error.message }
    this.skipped.push(range)
    this.#chain.log.warn(`blocks ${range.from} to ${range.to} are left as they are: ${range.cause}`)
    return false
  }

  /** Merges the wanted range with the chunks that touch it. Resolves with whether anything had to be written. */
  async #syncSlot(
    wanted: Range,
    finalized: number,
    onBlock: (number: number) => void,
    tries: number = TRIES,
  ): Promise<boolean> {
    const inSlot = (await this.#catalog.listPrimary(slotOf(wanted.from))).filter((chunk) => chunk.to >= this.#floor)
    let { from, to } = wanted
    const touching = (): ChunkName[] => inSlot.filter((chunk) => chunk.from <= to + 1 && chunk.to >= from - 1)
    for (let count = 0; count !== touching().length; ) {
      const chunks = touching()
      count = chunks.length
      from = Math.min(from, ...chunks.map((chunk) => chunk.from))
      to = Math.max(to, ...chunks.map((chunk) => chunk.to))
    }
    const present = touching()
    for (const chunk of present) await this.#check(chunk)
    const sound = present.filter((chunk) => this.#sound.has(chunk))
    // Another chain's chunk would hide a true one that it overlaps.
    const foreign = present.filter((chunk) => this.#problems.get(chunk) === OF_ANOTHER_CHAIN)
    if (sound[0] && foreign.length > 0 && tries > 1) {
      await this.#removeReplaced(sound[0], foreign)
      return this.#syncSlot(wanted, finalized, onBlock, tries - 1)
    }
    // A bad chunk may reach above what is final on this chain.
    to = Math.min(to, Math.max(finalized, ...sound.map((chunk) => chunk.to)))
    const whole = sound.find((chunk) => chunk.from === from && chunk.to === to)
    await (whole ? this.#removeReplaced(whole, present) : this.#write({ from, to }, present, onBlock))
    if (whole || this.#signal.aborted) return !whole
    // A bucket has no lock, so another writer may have added or removed a chunk meanwhile. Whoever ends last mends that.
    const overlapping = await this.#catalog.listPrimary({ from, to })
    const isNew = (chunk: ChunkName): boolean => !inSlot.includes(chunk) && !this.written.has(chunk.path)
    const isCovered = overlapping.some((chunk) => chunk.from <= from && chunk.to >= to)
    if (isCovered && !(overlapping.length > 1 && overlapping.some(isNew))) return true
    if (tries === 1)
      throw new CopyError(`the chunks of blocks ${from} to ${to} keep changing; stop the other writers`, true)
    await this.#syncSlot(wanted, finalized, () => {}, tries - 1)
    return true
  }

  /** Throws a refusal for a chunk that is neither known to be sound nor known to be bad. */
  async #check(chunk: ChunkName): Promise<void> {
    if (this.#sound.has(chunk)) return
    this.#problems.delete(chunk)
    const result = await checkChunk(this.#chain, chunk, this.#signal, this.#rechecks ? (): void => {} : undefined)
    if (result.state === 'sound') this.#sound.add(chunk)
    else this.#problems.set(chunk, result.problem)
    if (result.state === 'unlinked') throw new Refusal('unavailable', `${chunk.path} is unlinked: ${result.problem}`)
  }

  /** If stopped early, commits the blocks so far as a short chunk, unless the chunks that it replaces hold more. */
  async #write(range: Range, replaced: readonly ChunkName[], onBlock: (number: number) => void): Promise<void> {
    const draft = await this.#writer.draft()
    const encoder = new ChunkEncoder(this.#chain.upstreams.rules, draft.files)
    let last: BlockHeader | undefined
    let refusal: Refusal | undefined
    try {
      try {
        for await (const block of fetchBlocks(this.#chain, range, this.#signal)) {
          if (last && !isParentOf(last, block.header))
            throw new Error(`block ${block.header.number} does not follow the one before it`)
          await encoder.add(block)
          last = block.header
          onBlock(last.number)
          if (this.#signal.aborted) break
        }
      } catch (error) {
        if (!(error instanceof Refusal)) throw error
        refusal = error
      }
      const chunk = last && nameChunk({ from: range.from, to: last.number }, last.hash)
      if (chunk && (chunk.to === range.to || replaced.every(({ to }) => to < chunk.to))) {
        await encoder.finish()
        await draft.publish(chunk)
        await this.#removeReplaced(chunk, replaced)
        this.written.set(chunk.path, chunk)
      }
      if (refusal && !this.#signal.aborted) throw refusal
    } finally {
      await draft.close()
    }
  }

  /** Removes what `successor` replaces. A bad chunk is only moved: it may hold another chain, or later blocks. */
  async #removeReplaced(successor: ChunkName, replaced: readonly ChunkName[]): Promise<void> {
    for (const chunk of replaced) {
      const problem = this.#problems.get(chunk)
      const isInTheWay = chunk.path !== successor.path
      const place = isInTheWay && problem && (await this.#writer.setAside(chunk, successor))
      if (isInTheWay && !problem) await this.#writer.retire(chunk, successor)
      if (isInTheWay) this.written.delete(chunk.path)
      if (problem) this.repaired.push(`${chunk.path}: ${problem}${place ? `. It is kept as ${place}` : ''}`)
      this.#problems.delete(chunk)
      this.#catalog.primary.forget(chunk)
    }
  }
}

/** The proven blocks of a final range, in order: from any copy of the archive that has them, and otherwise from upstreams. */
export function fetchBlocks(chain: NodeClient, range: Range, signal: AbortSignal): AsyncIterable<ArchivedBlock> {
  const fetch = (header: TrustedHeader): Promise<ArchivedBlock> =>
    withRetries(chain, signal, (request) => blockOf(chain, header, request), TRIES)
  const limits = { concurrency: BLOCKS_AT_ONCE, backpressure: 2 * BLOCKS_AT_ONCE }
  return pMapIterable(headersIn(chain, range, signal), fetch, limits)
}

/** A block of an unknown form is refused, not stored without its contents: a later release will be able to prove them. */
async function blockOf(
  { upstreams, execution }: NodeClient,
  header: TrustedHeader,
  request: RequestContext,
): Promise<ArchivedBlock> {
  const { proven } = execution.blocks
  if (!header.encoded) proven.requireProvable(header)
  if (upstreams.rules.family.coverageOf(header.number) !== 'all') return { header, content: undefined }
  const [[receipts, body], uncles] = await Promise.all([
    proven.receiptsWithBody(header, request),
    proven.uncles(header, request),
  ])
  const senders = await proven.senders(body, request)
  const content = { body: body.value, receipts: receipts.value, uncles: uncles.value, senders: senders.value }
  return { header, content }
}

async function* headersIn(chain: NodeClient, range: Range, signal: AbortSignal): AsyncGenerator<TrustedHeader> {
  const segments = chain.consensus.history?.segments(range, RequestContext.until(signal))
  for await (const { from, to, headers } of segments ?? [{ ...range, headers: undefined }]) {
    for (let first = from; first <= to; first += HEADERS_AT_ONCE) {
      const last = Math.min(to, first + HEADERS_AT_ONCE - 1)
      if (headers) for (let number = first; number <= last; number++) yield headers.header(number)
      else yield* await withRetries(chain, signal, (request) => walk(chain.consensus, first, last, request), TRIES)
    }
  }
}

async function walk(consensus: Consensus, from: number, to: number, request: RequestContext): Promise<TrustedHeader[]> {
  const top = await consensus.at(to, request)
  if (!top) throw new Refusal('unavailable', `block ${to} is above the agreed head`)
  return consensus.heights.range(from, top, request)
}
