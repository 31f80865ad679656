import { LRUCache } from 'lru-cache'
import type { Consensus } from '../consensus/consensus.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { platform } from '../runtime/platform.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'

/** Reads in a row, each starting where the last ended, that show a client to be reading in order. */
const READS_IN_ORDER = 3
/** One block is read ahead for every so many that the client has read, so at most that share is wasted when it stops. */
const BLOCKS_PER_STEP = 16
const MAX_DEPTH = 16
/** Blocks being loaded or waited for, of all clients together. */
const MAX_PENDING = 256
/** A block that takes longer than this to be made is not read ahead. */
const NEXT_BLOCK_MS = 60_000
const STREAMS_SIZE: number = 1024 * 1024

/** Reads of one kind, in order. */
interface Stream {
  readonly reads: number
  readonly blocks: number
  /** The highest block that has been read, or read ahead. */
  loadedTo: number
}

type Load = (header: TrustedHeader, request: RequestContext) => Promise<unknown>

interface Deps {
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly closing: AbortSignal
}

/** Loads the next blocks for clients that read in order: at once in history, and at the head as each is agreed on. */
export class ReadAhead {
  readonly #deps: Deps
  /** By their kind, and the block that they have reached. */
  readonly #streams = new LRUCache<string, Stream>({
    max: 1024,
    maxSize: STREAMS_SIZE,
    sizeCalculation: (_: Stream, key: string) => key.length,
  })
  #pending = 0

  constructor(deps: Deps) {
    this.#deps = deps
  }

  note(kind: string, { from, to }: Range, load: Load): void {
    const [key, lastKey] = [`${to} ${kind}`, `${from - 1} ${kind}`]
    const last = this.#streams.peek(lastKey)
    if (!last && this.#streams.has(key)) return
    const width = to - from + 1
    const { reads = 0, blocks = 0, loadedTo = to } = last ?? {}
    const stream = { reads: reads + 1, blocks: blocks + width, loadedTo: Math.max(loadedTo, to) }
    this.#streams.delete(lastKey)
    this.#streams.set(key, stream)
    if (stream.reads < READS_IN_ORDER) return
    const depth = Math.min(MAX_DEPTH, Math.max(width, Math.ceil(stream.blocks / BLOCKS_PER_STEP)))
    const highest = Math.min(to + depth, (this.#deps.consensus.canonical.head?.number ?? 0) + width)
    while (stream.loadedTo < highest && this.#pending < MAX_PENDING && this.#hasRoom)
      void this.#load(++stream.loadedTo, load)
  }

  /** Whatever a client waits for goes first, here and at the providers. */
  get #hasRoom(): boolean {
    const { all } = this.#deps.upstreams
    return platform.queueDelay() === 0 && all.some(({ isAnswering, client }) => isAnswering && !client.isSaturated)
  }

  async #load(number: number, load: Load): Promise<void> {
    const { upstreams, consensus, closing } = this.#deps
    const { canonical, head } = consensus
    const exists = (): boolean => number <= (canonical.head?.number ?? 0)
    const fetch = async (request: RequestContext): Promise<void> => {
      // A client may come to wait for this fetch, which must then not be shed.
      request.isAdmitted = true
      // `consensus.at` counts as use of the chain, and a client that has left must not keep it from going idle.
      const header = canonical.at(number) ?? (await consensus.at(number, request))
      if (header && !header.isSkipped) await load(header, request)
    }
    this.#pending++
    try {
      if (!exists()) await withDeadline(NEXT_BLOCK_MS, (wait) => head.waitUntil(exists, wait), closing)
      if (exists() && !closing.aborted) await withDeadline(upstreams.timeouts.request, fetch, closing)
    } catch {
      // The client's own read will meet the same fault, and report it.
    } finally {
      this.#pending--
    }
  }
}
