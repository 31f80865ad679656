import type { StoredHeaders } from '../consensus/history.ts'
import { parentOf, refOf, type TrustedRef, trustInRun } from '../consensus/trust.ts'
import type { NodeClient } from '../node/host.ts'
import { ignoreRefusal, outOfTime } from '../quorum/refusal.ts'
import { firstDefined, unlessAborted } from '../runtime/async.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { BlockRef, TrustedHeader } from '../verify/block-header.ts'
import type { HeaderRun } from '../verify/header-run.ts'
import type { Catalog } from './catalog.ts'
import type { ChunkReader } from './format/chunk-reader.ts'
import { BadChunk, type ChunkName } from './format/layout.ts'

type Deps = Pick<NodeClient, 'upstreams' | 'consensus' | 'log' | 'closing'>

/** A block that a quorum agreed on. Until it is final, the chunks linked to it count only while it is canonical. */
interface VotedRef extends BlockRef {
  isFinal: boolean
}

interface Link {
  /** The block that the chunk must end in. */
  readonly last: TrustedRef
  readonly voted: VotedRef
}

export const OF_ANOTHER_CHAIN = 'its blocks are not those of the agreed chain'

/** After a failed attempt to link a chunk, requests go to the upstreams for this long without waiting for another. */
const RETRY_MS = 5000

/** Ties chunks to the chain: by a chunk's last block, or if that is pruned or only voted on, through later chunks. */
export class Links {
  readonly #deps: Deps
  readonly #catalog: Catalog
  readonly #links = new WeakMap<ChunkName, Link>()
  readonly #attempts = new WeakMap<ChunkName, { readonly done: Promise<void>; endedAt?: number }>()

  constructor(deps: Deps, catalog: Catalog) {
    this.#deps = deps
    this.#catalog = catalog
  }

  /** The block that the chunk must end in, if that can be found out. */
  async lastBlockOf(chunk: ChunkName, request: RequestContext): Promise<TrustedRef | undefined> {
    const known = this.#links.get(chunk)
    if (known && !known.voted.isFinal && !(await this.#isStillCanonical(known.voted, request)))
      this.#links.delete(chunk)
    if (!this.#links.has(chunk))
      await unlessAborted(this.#attempt(chunk), request.signal).catch(() => Promise.reject(outOfTime()))
    else if (this.#mayRise(chunk)) void this.#attempt(chunk)
    return this.#links.get(chunk)?.last
  }

  /** The chunk's headers, if they are canonical. */
  async headersOf(chunk: ChunkName, request: RequestContext): Promise<StoredHeaders | undefined> {
    const last = await this.lastBlockOf(chunk, request)
    const run = last && (await this.#read(chunk, last))
    if (!last || !run) return undefined
    const header = (number: number): TrustedHeader => {
      const trusted = trustInRun(run, last, number)
      this.#deps.consensus.canonical.haltIfContradicted([trusted])
      return trusted
    }
    return { header, bloom: (number: number) => run.bloom(number) }
  }

  /** An attempt outlives the request that began it, since a walk through a long archive can outlast a timeout. */
  #attempt(chunk: ChunkName): Promise<void> {
    const last = this.#attempts.get(chunk)
    if (last && performance.now() - (last.endedAt ?? Number.POSITIVE_INFINITY) < RETRY_MS) return last.done
    const done = this.#link(chunk)
      .catch((error: unknown) => this.#deps.log.error({ err: error }, 'could not link an archive chunk'))
      .finally(() => {
        if (this.#isSettled(chunk) || !this.#deps.consensus.canonical.head) this.#attempts.delete(chunk)
        else Object.assign(this.#attempts.get(chunk) ?? {}, { endedAt: performance.now() })
      })
    this.#attempts.set(chunk, { done })
    return done
  }

  async #link(chunk: ChunkName): Promise<void> {
    const next = this.#catalog.chunkAt(chunk.to + 1)
    if (next && this.#isLinkedForGood(next) && (await this.#linkBelow(next, chunk))) return
    await firstTrue([this.#linkByVote(chunk, chunk.to), this.#walkDownTo(chunk)])
  }

  /** Links down to `chunk` from the top of the unbroken run of chunks above it, or from the nearest linked one. */
  async #walkDownTo(chunk: ChunkName): Promise<boolean> {
    const path = [chunk]
    const { consensus, closing } = this.#deps
    const { head } = consensus.canonical
    for (let top = chunk; !this.#isLinkedForGood(top); path.push(top)) {
      const next = this.#catalog.chunkAt(top.to + 1)
      if (!next || (head && next.to > head.number)) break
      top = next
    }
    for (let upper = path.pop(), isLinked = false; upper && !closing.aborted; upper = path.pop()) {
      if (this.#isSettled(chunk)) return true
      // Without a link from above, as below a bad chunk, the vote is on the chunk's last block or on its child.
      const top = upper
      const heights = top === chunk ? [top.to + 1] : [top.to, top.to + 1]
      const vote = (): Promise<boolean> => firstTrue(heights.map((number) => this.#linkByVote(top, number)))
      if (!isLinked && !this.#isLinkedForGood(top) && !(await vote())) return false
      if (this.#links.has(chunk) && this.#mayRise(top)) return true
      const lower = path.at(-1)
      isLinked = !!lower && (await this.#linkBelow(top, lower))
    }
    return this.#links.has(chunk)
  }

  /** Links a chunk that ends in or just before `upper`, which is linked. */
  async #linkBelow(upper: ChunkName, lower: ChunkName): Promise<boolean> {
    const link = this.#links.get(upper)
    const run = link && (await this.#read(upper, link.last))
    if (!link || !run) return false
    if (this.#links.get(lower)?.last.basis === 'consensus' && link.last.basis === 'quorum') return true
    this.#links.set(lower, { last: parentOf(trustInRun(run, link.last, lower.to + 1)), voted: link.voted })
    return true
  }

  /** `number` is that of the chunk's last block, or the next. */
  async #linkByVote(chunk: ChunkName, number: number): Promise<boolean> {
    const { canonical } = this.#deps.consensus
    const header = await this.#vote(number, this.#deps.closing)
    if (!header) return false
    const voted = { number, hash: header.hash, isFinal: canonical.isFinal(number) && canonical.isKnown(header) }
    if (!this.#isLinkedForGood(chunk))
      this.#links.set(chunk, { last: number === chunk.to ? refOf(header) : parentOf(header), voted })
    return true
  }

  async #isStillCanonical(voted: VotedRef, request: RequestContext): Promise<boolean> {
    const isCanonical = (await this.#vote(voted.number, request))?.hash === voted.hash
    voted.isFinal = isCanonical && this.#deps.consensus.canonical.isFinal(voted.number)
    return isCanonical
  }

  #isLinkedForGood(chunk: ChunkName): boolean {
    return !!this.#links.get(chunk)?.voted.isFinal && !this.#mayRise(chunk)
  }

  #isSettled(chunk: ChunkName): boolean {
    return this.#links.has(chunk) && !this.#mayRise(chunk)
  }

  /** Whether it rests on a vote, though later chunks might link it to a signed block. */
  #mayRise(chunk: ChunkName): boolean {
    return !!this.#deps.consensus.canonical.anchor?.tip && this.#links.get(chunk)?.last.basis === 'quorum'
  }

  #vote(number: number, parent: RequestContext | AbortSignal): Promise<TrustedHeader | null | undefined> {
    const { consensus, upstreams } = this.#deps
    const vote = async (request: RequestContext): Promise<TrustedHeader | null> => {
      // A link to a final block holds for good, and is served even while the chain is not ready.
      if (!consensus.canonical.finalized) await consensus.awaitFinality(request)
      return consensus.fromUpstreams(number, request)
    }
    return withDeadline(upstreams.timeouts.attempt, vote, parent).catch(ignoreRefusal)
  }

  /** The chunk's headers, checked against the link at each use: the files may have changed since the last. */
  #read(chunk: ChunkName, last: TrustedRef): Promise<HeaderRun | undefined> {
    const read = async (reader: ChunkReader): Promise<HeaderRun> => {
      const run = await reader.headers()
      if (run.lastHash !== last.hash) throw new BadChunk(OF_ANOTHER_CHAIN)
      return run
    }
    return this.#catalog.read(chunk, 'headers', this.#deps.upstreams.timeouts.chunkRead, read)
  }
}

function firstTrue(work: readonly Promise<boolean>[]): Promise<boolean> {
  return firstDefined(work.map(async (each) => (await each) || undefined)).then(Boolean)
}
