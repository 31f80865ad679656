import type { HashKind, HistoryStore, Segment } from '../consensus/history.ts'
import type { BlockSource, ProvenPart } from '../execution/proven-blocks.ts'
import type { NodeClient } from '../node/host.ts'
import { outOfTime } from '../quorum/refusal.ts'
import { unlessAborted } from '../runtime/async.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, waitAtMost } from '../runtime/request.ts'
import type { ArchiveStatus } from '../runtime/status.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { Range } from '../verify/log-report.ts'
import { proveStored } from '../verify/proven.ts'
import type { Part } from '../verify/stored.ts'
import { Catalog } from './catalog.ts'
import { ChunkHealth } from './chunk-health.ts'
import type { ChunkName } from './format/layout.ts'
import { HashIndex } from './hash-index.ts'
import { Links } from './links.ts'

type Deps = Pick<NodeClient, 'config' | 'upstreams' | 'consensus' | 'log' | 'metrics' | 'closing'>

export interface ArchiveParts {
  readonly catalog: Catalog
  readonly health: ChunkHealth
  readonly links: Links
  readonly indexes: Readonly<Record<HashKind, HashIndex>>
}

const BAD_SHOWN = 20
/** Linked from the top down, this many chunks take one vote between them. They must all stay open meanwhile. */
const CHUNKS_AT_ONCE = 10

/** Puts the archive in `dir` before the chain's upstreams. */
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

  /** Only once the chain id is known, since that names the folder. */
  get parts(): ArchiveParts {
    if (this.#parts) return this.#parts
    const catalog = new Catalog(this.#dir, this.#deps.upstreams.rules)
    const health = new ChunkHealth(this.#deps, catalog)
    const indexOf = (table: HashKind): HashIndex =>
      new HashIndex(catalog, table, (chunk, error) => health.report(chunk, error, 'content'))
    const indexes = { blocks: indexOf('blocks'), transactions: indexOf('transactions') }
    this.#parts = { catalog, health, links: new Links(this.#deps, catalog, health), indexes }
    return this.#parts
  }

  async header(number: number, request: RequestContext): Promise<TrustedHeader | undefined> {
    return (await this.#fromChunk(number, request, (chunk) => this.parts.links.headersOf(chunk, request)))?.header(
      number,
    )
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
    return unlessAborted(this.parts.indexes[kind].heightsOf(hash), request.signal).catch(() =>
      Promise.reject(outOfTime()),
    )
  }

  status(): ArchiveStatus | null {
    if (this.#deps.upstreams.chainId === undefined) return null
    const { catalog, health } = this.parts
    void catalog.refresh()
    void health.forgetRewritten()
    const { chunks } = catalog
    const badChunks = chunks.flatMap((chunk) => {
      const problem = health.problemOf(chunk)
      return problem ? { chunk: chunk.path, problem } : []
    })
    const last = chunks.reduce((highest, { to }) => Math.max(highest, to), -1)
    return {
      chunks: chunks.length,
      first: chunks[0]?.from ?? null,
      last: last < 0 ? null : last,
      badChunks: badChunks.slice(0, BAD_SHOWN),
    }
  }

  /** The range, cut where the archive begins, ends or passes from one chunk to the next. */
  #split({ from, to }: Range): (Range & { chunk?: ChunkName })[] {
    const { catalog, health } = this.parts
    const pieces: (Range & { chunk?: ChunkName })[] = []
    let next = from
    for (const chunk of catalog.overlapping({ from, to })) {
      if (chunk.to < next || health.hasBadHeaders(chunk)) continue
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
    const { health } = this.parts
    for (let tried: ChunkName | undefined; ; ) {
      if (!health.chunkAt(number)) await this.#refresh(request)
      const chunk = health.chunkAt(number)
      if (!chunk || chunk === tried) return undefined
      const found = await read(chunk)
      if (found) return found
      tried = chunk
    }
  }

  async #prove<P extends Part>(chunk: ChunkName, part: P, header: TrustedHeader): Promise<ProvenPart<P> | undefined> {
    const { catalog, health } = this.parts
    const { family } = this.#deps.upstreams.rules
    try {
      return await catalog.reader(chunk).read(part, header.number, (stored) => proveStored(header, stored, family))
    } catch (error) {
      // An orphan's content is in no archive, and that is no fault of the chunk's.
      const headers = await catalog
        .reader(chunk)
        .headers()
        .catch(() => undefined)
      const isOrphan = headers && headers.header(header.number).hash !== header.hash
      return isOrphan ? undefined : health.report(chunk, error, 'content')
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
