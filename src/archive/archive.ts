import type { ArchiveConfig } from '../config/config.ts'
import { ConfigError } from '../config/config-error.ts'
import type { HashKind, HistoryStore, Segment } from '../consensus/history.ts'
import type { BlockSource, ProvenPart } from '../execution/proven-blocks.ts'
import type { NodeClient } from '../node/host.ts'
import { outOfTime } from '../quorum/refusal.ts'
import { unlessAborted } from '../runtime/async.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, waitAtMost } from '../runtime/request.ts'
import type { ArchiveStatus } from '../runtime/status.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'
import { proveStored } from '../verify/proven.ts'
import type { Part } from '../verify/stored.ts'
import { Catalog } from './catalog.ts'
import type { ChunkName } from './format/layout.ts'
import { HashIndex } from './hash-index.ts'
import { Links } from './links.ts'

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'consensus' | 'log' | 'metrics' | 'closing'>

interface ArchiveParts {
  readonly catalog: Catalog
  readonly links: Links
  readonly indexes: Readonly<Record<HashKind, HashIndex>>
}

const BAD_SHOWN = 20
/** Chunks linked in one go, from the top down, share one vote. They must all fit in the catalog's open readers. */
const CHUNKS_AT_ONCE = 10

export async function openArchives({ dir }: ArchiveConfig, chains: readonly NodeClient[]): Promise<Archive[]> {
  if (!dir) throw new ConfigError('', [{ path: ['archive', 'url'], message: 'cannot be read yet' }])
  return chains.map((chain) => openArchive(dir, chain))
}

/** Makes the chain read history from the archive in `dir` before it asks upstreams. */
export function openArchive(dir: string, chain: NodeClient): Archive {
  const archive = new Archive(dir, chain)
  chain.consensus.history = archive
  chain.execution.blocks.proven.sources.push(archive)
  return archive
}

/** One chain's history on disk. Headers count once they link to a trusted block, and contents once a header proves them. */
export class Archive implements HistoryStore, BlockSource {
  readonly #dir: string
  readonly #deps: Deps
  #parts: ArchiveParts | undefined
  #problem: string | undefined

  constructor(dir: string, deps: Deps) {
    this.#dir = dir
    this.#deps = deps
    deps.metrics.addStore(deps.config.name, 'archive')
  }

  /** Built on first use, which must wait until the chain id is known: that names the folder. */
  get parts(): ArchiveParts {
    if (this.#parts) return this.#parts
    const catalog = new Catalog(this.#dir, this.#deps)
    const indexes = { blocks: new HashIndex(catalog, 'blocks'), transactions: new HashIndex(catalog, 'transactions') }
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
    // A disk that hangs must leave time to ask the upstreams.
    const content = await this.#fromChunk(header.number, request, (chunk) =>
      waitAtMost(this.#prove(chunk, part, header), upstreams.timeouts.attempt, request),
    )
    metrics.storeReads.inc({ chain: config.name, store: 'archive', result: content ? 'hit' : 'miss' })
    return content ?? fetch()
  }

  async *segments(range: Range, request: RequestContext): AsyncGenerator<Segment> {
    const { catalog, links } = this.parts
    await this.#refresh(request)
    const pieces = this.#split(range)
    for (const [index, { chunk, ...piece }] of pieces.entries()) {
      for (const later of index % CHUNKS_AT_ONCE === 0 ? pieces.slice(index, index + CHUNKS_AT_ONCE).reverse() : []) {
        if (later.chunk) await links.headersOf(later.chunk, request)
      }
      const headers = chunk && (await links.headersOf(chunk, request))
      if (chunk && !headers) await this.#refresh(request)
      // The writer may just have replaced the chunk with a longer one.
      if (chunk && !headers && !catalog.overlapping(chunk).includes(chunk)) yield* this.segments(piece, request)
      else yield { ...piece, headers }
    }
  }

  async heightsOf(kind: HashKind, hash: Hex, request: RequestContext): Promise<number[]> {
    await this.#refresh(request)
    const heights = this.parts.indexes[kind].heightsOf(hash)
    return unlessAborted(heights, request.signal).catch(() => Promise.reject(outOfTime()))
  }

  status(): ArchiveStatus | null {
    if (this.#deps.upstreams.chainId === undefined) return null
    const { catalog } = this.parts
    void catalog.refresh()
    void catalog.forgetRewritten()
    const { chunks } = catalog
    const badChunks = chunks.flatMap((chunk) => {
      const problem = catalog.problemOf(chunk)
      return problem ? { chunk: chunk.path, problem } : []
    })
    const last = chunks.length > 0 ? chunks.reduce((highest, { to }) => Math.max(highest, to), 0) : null
    return { chunks: chunks.length, first: chunks[0]?.from ?? null, last, badChunks: badChunks.slice(0, BAD_SHOWN) }
  }

  /** The range, cut where the archive begins, ends or passes from one chunk to the next. */
  #split({ from, to }: Range): (Range & { chunk?: ChunkName })[] {
    const { catalog } = this.parts
    const pieces: (Range & { chunk?: ChunkName })[] = []
    let next = from
    for (const chunk of catalog.overlapping({ from, to })) {
      if (chunk.to < next || catalog.hasBadHeaders(chunk)) continue
      if (chunk.from > next) pieces.push({ from: next, to: chunk.from - 1 })
      pieces.push({ from: Math.max(next, chunk.from), to: Math.min(to, chunk.to), chunk })
      next = chunk.to + 1
    }
    return next <= to ? [...pieces, { from: next, to }] : pieces
  }

  /** Reads from the chunk that holds a block, and from its successor if it is replaced meanwhile. */
  async #fromChunk<T>(
    number: number,
    request: RequestContext,
    read: (chunk: ChunkName) => Promise<T | undefined>,
  ): Promise<T | undefined> {
    const { catalog } = this.parts
    for (let tried: ChunkName | undefined; ; ) {
      if (!catalog.chunkAt(number)) await this.#refresh(request)
      const chunk = catalog.chunkAt(number)
      if (!chunk || chunk === tried) return undefined
      const found = await read(chunk)
      if (found) return found
      tried = chunk
    }
  }

  async #prove<P extends Part>(chunk: ChunkName, part: P, header: TrustedHeader): Promise<ProvenPart<P> | undefined> {
    const { catalog } = this.parts
    const { rules } = this.#deps.upstreams
    try {
      return await catalog.reader(chunk).read(part, header.number, (stored) => proveStored(header, stored, rules))
    } catch (error) {
      // An orphan's content is in no archive, and that is no fault of the chunk's.
      const reader = catalog.reader(chunk)
      const headers = await reader.headers().catch(() => undefined)
      const isOrphan = headers && headers.header(header.number).hash !== header.hash
      return isOrphan ? undefined : catalog.report(chunk, error, 'content')
    }
  }

  async #refresh(request: RequestContext): Promise<void> {
    const { catalog } = this.parts
    await waitAtMost(catalog.refresh(), this.#deps.upstreams.timeouts.optionalStep, request)
    if (catalog.problem && catalog.problem !== this.#problem)
      this.#deps.log.warn(`the archive is passed over: ${catalog.problem}`)
    this.#problem = catalog.problem
  }
}
