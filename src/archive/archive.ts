import type { ArchiveConfig } from '../config/config.ts'
import type { HashKind, HistoryStore, Segment } from '../consensus/history.ts'
import type { BlockSource, ProvenPart } from '../execution/proven-blocks.ts'
import type { NodeClient } from '../node/host.ts'
import { outOfTime } from '../quorum/refusal.ts'
import { unlessAborted } from '../runtime/async.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, waitAtMost, withDeadline } from '../runtime/request.ts'
import type { ArchiveStatus } from '../runtime/status.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'
import { proveStored } from '../verify/proven.ts'
import type { Part } from '../verify/stored.ts'
import { Catalog, type Tier } from './catalog.ts'
import { type CopiesOf, openCopies } from './copies/open-copies.ts'
import type { ChunkReader } from './format/chunk-reader.ts'
import { BadChunk, type ChunkName } from './format/layout.ts'
import { HashIndex } from './hash-index.ts'
import { Links } from './links.ts'

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'consensus' | 'log' | 'metrics' | 'closing'>

interface ArchiveParts {
  readonly catalog: Catalog
  readonly links: Links
  readonly indexes: Readonly<Record<HashKind, Record<Tier, HashIndex>>>
}

/** Part of a range, and the chunk that holds it if one does. */
type Piece = Range & { readonly chunk?: ChunkName }

const BAD_SHOWN = 20
/** Chunks that are tried for one block. There are several only while one is replaced, or if a copy names a false one. */
const MAX_TRIES = 4
/** Chunks linked in one go, from the top down, share one vote. They must all fit in the catalog's open readers. */
const CHUNKS_AT_ONCE = 10

/** Makes each chain read history from the archive before it asks upstreams. */
export async function openArchives(config: ArchiveConfig, chains: readonly NodeClient[]): Promise<Archive[]> {
  const copiesOf = await openCopies(config)
  return chains.map((chain) => {
    const archive = new Archive(copiesOf, chain)
    chain.consensus.history = archive
    chain.execution.blocks.proven.sources.push(archive)
    return archive
  })
}

/** One chain's stored history. Headers count once they link to a trusted block, and contents once a header proves them. */
export class Archive implements HistoryStore, BlockSource {
  readonly #copiesOf: CopiesOf
  readonly #deps: Deps
  #parts: ArchiveParts | undefined
  #recheck: Promise<void> | undefined

  constructor(copiesOf: CopiesOf, deps: Deps) {
    this.#copiesOf = copiesOf
    this.#deps = deps
    deps.metrics.addStore(deps.config.name, 'archive')
  }

  /** Built on first use, which must wait until the chain id is known: that names the folder. */
  get parts(): ArchiveParts {
    if (this.#parts) return this.#parts
    const catalog = new Catalog(this.#copiesOf(this.#deps), this.#deps)
    // An upstream's "not found" waits for the index, and must not time out because a server hangs.
    const isRemote = catalog.copies.some(({ source }) => source.isRemote)
    const readMs = isRemote ? this.#deps.upstreams.timeouts.attempt : Number.POSITIVE_INFINITY
    // Apart, so that the chunks which a mirror invents can neither crowd out true hints nor hold them up.
    const indexOf = (kind: HashKind): Record<Tier, HashIndex> => ({
      first: new HashIndex(catalog, kind, 'first', readMs),
      further: new HashIndex(catalog, kind, 'further', readMs),
    })
    const indexes = { blocks: indexOf('blocks'), transactions: indexOf('transactions') }
    this.#parts = { catalog, links: new Links(this.#deps, catalog), indexes }
    return this.#parts
  }

  async header(number: number, request: RequestContext): Promise<TrustedHeader | undefined> {
    const headers = await this.#fromChunk(number, request, (chunk) => this.parts.links.headersOf(chunk, request))
    return headers?.header(number)
  }

  async obtain<P extends Part>(
    part: P,
    header: TrustedHeader,
    request: RequestContext,
    fetch: () => Promise<ProvenPart<P>>,
  ): Promise<ProvenPart<P>> {
    const { config, metrics, upstreams } = this.#deps
    // A copy that hangs must leave time to ask the upstreams.
    const content = await withDeadline(upstreams.timeouts.attempt, (step) => this.#content(part, header, step), request)
    metrics.storeReads.inc({ chain: config.name, store: 'archive', result: content ? 'hit' : 'miss' })
    return content ?? fetch()
  }

  async *segments(range: Range, request: RequestContext, tried: readonly ChunkName[] = []): AsyncGenerator<Segment> {
    await this.#refresh(request)
    const pieces: Piece[] = tried.length < MAX_TRIES ? this.#split(range, tried) : [range]
    for (const [index, { chunk, ...piece }] of pieces.entries()) {
      if (index % CHUNKS_AT_ONCE === 0) await this.#linkAll(pieces.slice(index, index + CHUNKS_AT_ONCE), request)
      const headers = chunk && (await this.parts.links.headersOf(chunk, request))
      // Another chunk may hold these blocks: a mirror's, or a longer one that has just replaced this one.
      if (chunk && !headers) yield* this.segments(piece, request, [...tried, chunk])
      else yield { ...piece, headers }
    }
  }

  async heightsOf(kind: HashKind, hash: Hex, request: RequestContext): Promise<number[]> {
    await this.#refresh(request)
    const heights = this.parts.indexes[kind].first.heightsOf(hash)
    return unlessAborted(heights, request.signal).catch(() => Promise.reject(outOfTime()))
  }

  async furtherHeightsOf(kind: HashKind, hash: Hex, request: RequestContext): Promise<number[]> {
    const heights = this.parts.indexes[kind].further.heightsOf(hash)
    return (await waitAtMost(heights, this.#deps.upstreams.timeouts.optionalStep, request)) ?? []
  }

  status(): ArchiveStatus | null {
    if (this.#deps.upstreams.chainId === undefined) return null
    const { catalog } = this.parts
    void catalog.refresh()
    this.#recheck ??= catalog.primary.forgetRewritten(catalog.chunks).finally(() => {
      this.#recheck = undefined
    })
    const badChunks = catalog.chunks.flatMap((chunk) =>
      catalog.copies.flatMap((copy) => copy.problemOf(chunk) ?? []).map((problem) => ({ chunk: chunk.path, problem })),
    )
    // What a mirror claims must not hide that the sync has stopped.
    const chunks = catalog.chunks.filter((chunk) => !catalog.primary.paths || catalog.isInPrimary(chunk))
    const last = chunks.length > 0 ? chunks.reduce((highest, { to }) => Math.max(highest, to), 0) : null
    return { chunks: chunks.length, first: chunks[0]?.from ?? null, last, badChunks: badChunks.slice(0, BAD_SHOWN) }
  }

  /** The range, cut where the archive begins, ends or passes from one chunk to the next. */
  #split({ from, to }: Range, except: readonly ChunkName[]): Piece[] {
    const { catalog } = this.parts
    const pieces: Piece[] = []
    let next = from
    for (const listed of catalog.overlapping({ from, to })) {
      for (let start = Math.max(next, listed.from); start <= Math.min(to, listed.to); start = next) {
        const chunk = catalog.chunkAt(start, except)
        if (!chunk) break
        if (start > next) pieces.push({ from: next, to: start - 1 })
        pieces.push({ from: start, to: Math.min(to, chunk.to), chunk })
        next = chunk.to + 1
      }
    }
    return next <= to ? [...pieces, { from: next, to }] : pieces
  }

  async #linkAll(pieces: readonly Piece[], request: RequestContext): Promise<void> {
    const { catalog, links } = this.parts
    const chunks = pieces.flatMap(({ chunk }) => chunk ?? []).reverse()
    // Each link waits for the one above it, but the round trips for their headers need not.
    for (const chunk of catalog.primary.source.isRemote && chunks.length > 1 ? chunks : [])
      void catalog.read(chunk, 'headers', this.#deps.upstreams.timeouts.chunkRead, (reader) => reader.headers())
    for (const chunk of chunks) await links.headersOf(chunk, request)
  }

  /** Reads from the chunk that holds a block and, if that fails, from any other, such as one that has replaced it. */
  async #fromChunk<T>(
    number: number,
    request: RequestContext,
    read: (chunk: ChunkName) => Promise<T | undefined>,
  ): Promise<T | undefined> {
    const { catalog } = this.parts
    for (const tried: ChunkName[] = []; tried.length < MAX_TRIES; ) {
      if (!catalog.chunkAt(number, tried)) await this.#refresh(request)
      const chunk = catalog.chunkAt(number, tried)
      if (!chunk) break
      const found = await read(chunk)
      if (found) return found
      tried.push(chunk)
    }
    return undefined
  }

  #content<P extends Part>(part: P, header: TrustedHeader, step: RequestContext): Promise<ProvenPart<P> | undefined> {
    const { timeouts } = this.#deps.upstreams
    const prove = (reader: ChunkReader): Promise<ProvenPart<P> | undefined> => this.#prove(reader, part, header)
    const read = async (chunk: ChunkName): Promise<ProvenPart<P> | undefined> =>
      step.aborted
        ? undefined
        : waitAtMost(this.parts.catalog.read(chunk, 'content', timeouts.attempt, prove), timeouts.attempt, step)
    return this.#fromChunk(header.number, step, read)
  }

  async #prove<P extends Part>(
    reader: ChunkReader,
    part: P,
    header: TrustedHeader,
  ): Promise<ProvenPart<P> | undefined> {
    const { rules } = this.#deps.upstreams
    try {
      return await reader.read(part, header.number, (stored) => proveStored(header, stored, rules))
    } catch (error) {
      // An orphan's content is in no archive, and that is no fault of the chunk's.
      const storedHash = async (): Promise<Hex> => (await reader.headers()).header(header.number).hash
      if (error instanceof BadChunk && (await storedHash().catch(() => header.hash)) !== header.hash) return undefined
      throw error
    }
  }

  async #refresh(request: RequestContext): Promise<void> {
    await waitAtMost(this.parts.catalog.refresh(), this.#deps.upstreams.timeouts.optionalStep, request)
  }
}
