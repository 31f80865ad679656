import pMap from 'p-map'
import type { ChainConfig } from '../../config/config.ts'
import type { Consensus } from '../../consensus/consensus.ts'
import type { StoredHeaders } from '../../consensus/history.ts'
import { type Assured, derive } from '../../quorum/assured.ts'
import { outOfTime, Refusal, reorged } from '../../quorum/refusal.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { type FailureKind, isFailure } from '../../upstream/failure.ts'
import type { Range, TrustedHeader } from '../../verify/block-header.ts'
import type { LogFilter } from '../../verify/log-filter.ts'
import type { Blocks } from '../blocks.ts'
import { LogCollector, RangeTooLarge } from './log-collector.ts'
import { termsOf, type WrittenLogs } from './log-json.ts'
import { hasNoProvableLogs, type LogSearch, searchWideRange } from './wide-range.ts'

/** This near the head upstreams lag and fork, so even a wide range is proven there. */
const PROVEN_TAIL = 16

interface Deps {
  readonly config: Pick<ChainConfig, 'logs' | 'minAssurance' | 'minBasis'>
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly blocks: Blocks
}

/** `eth_getLogs` over a range of blocks. */
export class Logs {
  readonly #deps: Deps
  readonly #flights = new SingleFlight<Assured<WrittenLogs[]>>()

  constructor(deps: Deps) {
    this.#deps = deps
  }

  /** The matching logs from height `from` up to and including block `last`. */
  inRange(
    filter: LogFilter,
    from: number,
    last: TrustedHeader,
    request: RequestContext,
  ): Promise<Assured<WrittenLogs[]>> {
    const { config, blocks } = this.#deps
    const terms = termsOf(filter)
    return this.#flights.run(`${from} ${last.hash} ${terms.text}`, request, async () => {
      const [matcher, collector] = [terms.matcher, new LogCollector(from, last, config.logs.maxResults)]
      const addBlock = async (header: TrustedHeader): Promise<void> =>
        collector.add(derive(await blocks.logs(header, terms, request), (logs) => [[header.number, logs] as const]))
      const search: LogSearch = { filter, matcher, collector, request, addBlock }
      try {
        await this.#searchAll(search, last)
        return collector.logs
      } catch (error) {
        const limit = error instanceof Refusal && this.#limitReached(error, search)
        throw limit ? new RangeTooLarge(collector.range, Math.floor((from + last.number) / 2), limit) : error
      }
    })
  }

  /** What the history store has is proven from it, at any width. The rest comes from the upstreams. */
  async #searchAll(search: LogSearch, last: TrustedHeader): Promise<void> {
    const { consensus } = this.#deps
    const { collector, request } = search
    const { range } = collector
    for await (const segment of consensus.history?.segments(range, request) ?? [{ ...range, headers: undefined }]) {
      const { from, to, headers } = segment
      // Nothing is stored, so there are no segments to be joined.
      if (!headers && from === range.from && to === range.to) return this.#searchUpstreams(search, from, last)
      if (headers) await this.#searchStored(search, segment, headers, last)
      else {
        const top = to === last.number ? last : await consensus.at(to, request)
        if (!top) throw reorged()
        await this.#searchUpstreams(search, from, top)
      }
    }
    // The segments follow whatever is canonical, which must still end in `last`.
    if (!(await consensus.isCanonical(last, request))) throw reorged()
  }

  async #searchUpstreams(search: LogSearch, from: number, last: TrustedHeader): Promise<void> {
    const { config, consensus, upstreams } = this.#deps
    const { provenRange, wideRanges } = config.logs
    const { range } = search.collector
    const to = last.number
    const isVoted = [from, to].every((number) => hasNoProvableLogs(upstreams.rules, number))
    if (from === to || (to - from < provenRange && !isVoted)) return void (await this.#proveEach(search, from, last))
    // The range error serves better than a refusal: the client splits the range, and gets it proven.
    const isStrict = config.minAssurance === 'proven' || config.minBasis === 'consensus'
    if (to - from >= provenRange && (wideRanges === 'refuse' || isStrict))
      throw new RangeTooLarge(range, from + provenRange - 1, from === range.from ? 'width' : 'size')
    // Its blocks are not linked to each other, and which of them have logs is the quorum's word.
    search.collector.bases.add('quorum')
    const head = consensus.canonical.head as TrustedHeader
    const wideTo = isVoted
      ? to
      : Math.max(from, Math.min(to, head.number - Math.min(upstreams.blockTime.scale(PROVEN_TAIL), provenRange)))
    const [, firstProven] = await Promise.all([
      searchWideRange(this.#deps, search, { from, to: wideTo }),
      wideTo < to ? this.#proveEach(search, wideTo + 1, last) : last,
    ])
    // The wide part follows whatever is canonical, and the rest follows `last`. A deep reorg would part the two.
    if (!(await consensus.isCanonical(firstProven, search.request))) throw reorged()
  }

  /** Walks the parents of `last`, so that no block is left out, and proves the logs of each. Returns the first block. */
  async #proveEach(
    { addBlock, collector, request }: LogSearch,
    from: number,
    last: TrustedHeader,
  ): Promise<TrustedHeader> {
    const headers = await this.#deps.consensus.heights.range(from, last, request)
    if (last.number < collector.range.to) collector.bases.add(last.basis)
    await pMap(headers, addBlock, { concurrency: this.#deps.upstreams.fanOut })
    return headers[0]
  }

  /** Reads the blooms first, since most headers then need not be decoded. */
  async #searchStored(
    { matcher, addBlock, collector, request }: LogSearch,
    { from, to }: Range,
    headers: StoredHeaders,
    last: TrustedHeader,
  ): Promise<void> {
    const { coverage } = this.#deps.blocks
    collector.bases.add(this.#deps.consensus.canonical.basisOf(headers.header(to)))
    const candidates: number[] = []
    for (let number = from; number <= to; number++) {
      if (!coverage.hasWholeBloom(last, number) || matcher.mayMatchBloom(headers.bloom(number))) candidates.push(number)
    }
    const prove = (number: number): Promise<void> =>
      request.aborted ? Promise.reject(outOfTime()) : addBlock(headers.header(number))
    await pMap(candidates, prove, { concurrency: this.#deps.upstreams.fanOut })
    if (request.aborted) throw outOfTime()
  }

  /** Nothing, unless a smaller range would do: an upstream found it too big, or time ran out while work went forward. */
  #limitReached({ reason, faults }: Refusal, { collector, request }: LogSearch): RangeTooLarge['limit'] | undefined {
    const met = (kind: FailureKind): boolean => [...faults.values()].some((fault) => isFailure(fault, kind))
    if (collector.range.from === collector.range.to || reason === 'halted') return undefined
    if (met('tooBig')) return 'size'
    const wasAdvancing = performance.now() - collector.addedAt < this.#deps.upstreams.timeouts.logProgress
    return request.aborted && (reason === 'timeout' || wasAdvancing || met('timeout')) ? 'time' : undefined
  }
}
