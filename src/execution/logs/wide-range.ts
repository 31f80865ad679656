import pMap from 'p-map'
import type { ChainConfig } from '../../config/config.ts'
import type { Consensus } from '../../consensus/consensus.ts'
import { derive } from '../../quorum/assured.ts'
import { agreedAmong, gather } from '../../quorum/gather.ts'
import { askUpstreams, type HedgedRequest, type UpstreamResult } from '../../quorum/hedged-request.ts'
import { ignoreRefusal, reorged } from '../../quorum/refusal.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { countOperators } from '../../quorum/voters.ts'
import { textOf } from '../../runtime/json.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { Range, TrustedHeader } from '../../verify/block-header.ts'
import { Mismatch, Missing } from '../../verify/errors.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import type { LogFilter, LogMatcher } from '../../verify/log-filter.ts'
import { compareLogs, type LogReport, readLogReport, unanimousLogs } from '../../verify/log-report.ts'
import type { BlockLog } from '../../verify/read-receipts.ts'
import type { Blocks } from '../blocks.ts'
import { logFetcher } from './fetch-logs.ts'
import { type LogCollector, lastBlockWithin, RangeTooLarge } from './log-collector.ts'
import { NO_LOGS, writeLogs } from './log-json.ts'
import { readBlockLogs } from './voted-logs.ts'

/** An operator that invents logs costs the fetches of this many blocks. */
const DOUBTFUL_AT_ONCE = 16

/** One request's search. */
export interface LogSearch {
  readonly filter: LogFilter
  readonly matcher: LogMatcher
  readonly collector: LogCollector
  readonly request: RequestContext
  /** Adds the block's matching logs to the collector. */
  addBlock(header: TrustedHeader): Promise<void>
}

interface Deps {
  readonly config: Pick<ChainConfig, 'logs'>
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly blocks: Blocks
}

/**
 * For a range too wide to prove block by block: the upstreams' own `eth_getLogs` say which blocks to look at, and
 * those are proven. So no log is false, and none is missing unless every report left its block out. With
 * `wideRanges: vote`, a block that all reports give alike is served without a proof.
 */
export function searchWideRange(deps: Deps, search: LogSearch, range: Range): Promise<void> {
  const { config, upstreams, consensus } = deps
  // A report from another branch shows that only in its logs, and so not at all where that branch has none.
  const isOnBranch = async (send: Send, upstream: Upstream): Promise<boolean> => {
    if (!consensus.heights.mustLink(range.to)) return true
    const last = consensus.canonical.head?.encoded ? undefined : await consensus.at(range.to, search.request)
    const theirs = await consensus.headers.queryAt(last?.atOrBelow.number ?? range.to).run(send, upstream)
    return (await consensus.isCanonical(theirs, search.request).catch(ignoreRefusal)) ?? false
  }
  // Ethereum's clients give null only for what they lack. Other chains' nodes give it for a range without logs.
  const isNullEmpty = hasNoProvableLogs(upstreams.rules, range.to) || !consensus.canonical.head?.encoded
  const { maxResults } = config.logs
  const fetch = logFetcher({ filter: search.filter, range, maxResults, isNullEmpty, isOnBranch })
  const query: UpstreamQuery<LogReport> = {
    topic: 'logs',
    description: `the logs of blocks ${range.from} to ${range.to}`,
    block: range.to,
    oldestBlock: range.from,
    isEligible: (upstream: Upstream) => upstream.hasReached(range.to),
    run: async (send: Send, upstream: Upstream) => readLogReport(await fetch(send, upstream), range, search.matcher),
  }
  return askUpstreams(upstreams, query, search.request, (hedged) => new WideSearch(deps, search, hedged).run())
}

/** For such a block, fetching its logs would be only another vote, and a far costlier one. */
export function hasNoProvableLogs({ family }: ChainRules, number: number): boolean {
  return ['header', 'nothing'].includes(family.coverageOf(number))
}

class WideSearch {
  readonly #deps: Deps
  readonly #search: LogSearch
  readonly #hedged: HedgedRequest<LogReport>
  /** The blocks whose logs have been read. */
  readonly #checked = new Map<number, TrustedHeader>()
  readonly #checkedLogs = new Map<number, readonly BlockLog[]>()

  constructor(deps: Deps, search: LogSearch, hedged: HedgedRequest<LogReport>) {
    this.#deps = deps
    this.#search = search
    this.#hedged = hedged
  }

  /** Reports may come late or be withdrawn, so this repeats until a quorum of them stands and names no new block. */
  async run(): Promise<void> {
    const { config, upstreams } = this.#deps
    const hedged = this.#hedged
    const mayVote = (number: number): boolean =>
      config.logs.wideRanges === 'vote' || hasNoProvableLogs(upstreams.rules, number)
    for (
      let results = await gather(hedged);
      ;
      results = upstreams.isQuorum(hedged.results) ? hedged.results : await gather(hedged)
    ) {
      this.#refuseIfTooMany(results)
      const open = [...new Set(results.flatMap(({ value }) => [...value.keys()]))].filter((n) => !this.#checked.has(n))
      const agreed = agreedAmong(hedged, results, (reports) => unanimousLogs(reports, open.filter(mayVote)))
      const toCheck = open.filter((number) => !agreed.value.has(number)).sort((a, b) => a - b)
      if (toCheck.length === 0) {
        for (const number of this.#checked.keys()) this.#withdrawFalseReports(number)
        if (hedged.results.length < results.length) continue
        // Even if it is empty: that no other block has logs is only the quorum's word, so this makes the answer `agreed`.
        this.#search.collector.add(
          derive(agreed, (all) => [...all].map(([number, logs]) => [number, writeLogs(logs)] as const)),
        )
        return this.#blameOmissions()
      }
      // Blocks that one operator alone names go first: if it invents logs, its other blocks are never fetched.
      const doubtful = toCheck.filter((number) => countOperators(this.#reportsOf(number)) === 1)
      const [next, concurrency] = doubtful.length > 0 ? [doubtful, DOUBTFUL_AT_ONCE] : [toCheck, upstreams.fanOut]
      await pMap(next, (number) => this.#check(number), { concurrency })
    }
  }

  async #check(number: number): Promise<void> {
    if (this.#reportsOf(number).length === 0) return
    const { consensus, upstreams, blocks } = this.#deps
    const { matcher, request } = this.#search
    const header = await consensus.at(number, request)
    if (!header) throw reorged()
    // The bloom would make liars of a quorum. The receipts show whether this chain has logs that it leaves out.
    if (blocks.coverage.noLogs(header, matcher) && upstreams.isQuorum(this.#reportsOf(number)))
      await blocks.coverage.ifProvable(header, () => blocks.proven.receipts(header, request))
    await this.#search.addBlock(header)
    const { json } = this.#search.collector.blocks.get(number) ?? NO_LOGS
    this.#checkedLogs.set(number, readBlockLogs(JSON.parse(`[${textOf(json)}]`), header))
    this.#checked.set(number, header)
    this.#withdrawFalseReports(number)
  }

  #withdrawFalseReports(number: number): void {
    const hedged = this.#hedged
    for (const { upstream, value } of hedged.results) {
      const isOnAFork = value.get(number)?.some((log) => log.unchecked.blockHash !== this.#checked.get(number)?.hash)
      if (isOnAFork && !this.#deps.consensus.canonical.isFinal(number)) hedged.withdraw(upstream, new Missing(), number)
      // Where the logs were only voted on, a report that differs from them may be honest.
      else if (this.#compare(value, number) === 'inventedLog')
        hedged.withdraw(upstream, this.#isProvable(number) ? new Mismatch('inventedLog') : new Missing(), number)
    }
  }

  /** Pruning cuts a report's start, and a cap on results its end. Only a hole between the two is a lie. */
  #blameOmissions(): void {
    for (const { upstream, value } of this.#hedged.results) {
      const named = [...value.keys()].sort((a, b) => a - b)
      const isInside = (number: number): boolean =>
        number >= (named[0] ?? Number.NaN) && number < (named.at(-1) as number)
      const hole = [...this.#checked.keys()].find(
        (number) => this.#isProvable(number) && isInside(number) && this.#compare(value, number) === 'missingLog',
      )
      if (hole !== undefined) upstream.lied('missingLog', hole, this.#hedged.query)
    }
  }

  /** When a quorum reports too many logs, no block need be fetched to find that out. */
  #refuseIfTooMany(results: readonly UpstreamResult<LogReport>[]): void {
    const { config, upstreams } = this.#deps
    // Negated, for the lowest block at which a quorum of the reports has too many.
    const overflow = upstreams.quorumHighest(
      results,
      ({ value }) => -(lastBlockWithin(value, config.logs.maxResults) ?? Number.POSITIVE_INFINITY),
    )
    if (Number.isFinite(overflow)) throw new RangeTooLarge(this.#search.collector.range, -(overflow as number), 'size')
  }

  #compare(report: LogReport, number: number): ReturnType<typeof compareLogs> {
    return compareLogs(report.get(number) ?? [], this.#checkedLogs.get(number) ?? [])
  }

  #reportsOf(number: number): UpstreamResult<LogReport>[] {
    return this.#hedged.results.filter(({ value }) => value.has(number))
  }

  #isProvable(number: number): boolean {
    return this.#deps.blocks.coverage.isProvable(this.#checked.get(number) as TrustedHeader)
  }
}
