import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { Fault } from '../../upstream/failure.ts'
import type { QuerySubject } from '../../upstream/query-subject.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { asCount } from '../../verify/claims.ts'
import type { ReportedHeader } from '../../verify/header.ts'
import type { HeadDeps } from './deps.ts'
import { TipConcerns } from './tip-concerns.ts'
import { UpstreamView } from './upstream-view.ts'

/** How often an upstream on another chain is asked whether that has changed. */
const RECHECK_MS = 10_000

const POLL = { topic: 'tip', description: 'the tip', block: 'latest' } as const

/** Polls one upstream for its chain id and its tip, whatever the others do. */
export class TipTracker {
  readonly upstream: Upstream
  /** Why its last poll brought no tip, if it did not. */
  fault: Fault | undefined
  askedAt: number = Number.NEGATIVE_INFINITY
  readonly #deps: Omit<HeadDeps, 'metrics'>
  #view: UpstreamView | undefined
  /** The poll that brought the view's tip, for evidence. */
  #lastQuery: QuerySubject | undefined
  #inFlight = 0
  /** Since when some poll has been under way with none ending. */
  #silentSince: number | undefined
  readonly #concerns: TipConcerns
  #awaitsChainId = false

  constructor(deps: Omit<HeadDeps, 'metrics'>, upstream: Upstream) {
    this.#deps = deps
    this.upstream = upstream
    this.#concerns = new TipConcerns(deps)
  }

  /** A tip is a vote for at most `timeout`. */
  get view(): UpstreamView | undefined {
    const isFresh = this.#view && performance.now() - this.#view.askedAt <= this.#deps.config.timeout
    return isFresh ? this.#view : undefined
  }

  /** Asked, with no reason to think that it will not reply. */
  get isAwaited(): boolean {
    return this.#inFlight > 0 && !this.upstream.problem
  }

  /** A poll that is slow gets a second beside it, so that one lost packet does not cost the vote. */
  get isDue(): boolean {
    const { upstreams } = this.#deps
    const pause = upstreams.isForeign(this.upstream) ? RECHECK_MS : this.#inFlight > 0 ? upstreams.timeouts.repoll : 0
    return !this.upstream.client.isPaused && performance.now() - this.askedAt >= pause
  }

  /** It gave its chain id before a quorum had. Now that one has, its tip is still to be asked for. */
  get awaitsFirstPoll(): boolean {
    return this.#awaitsChainId && this.#inFlight === 0 && this.#deps.upstreams.chainId !== undefined
  }

  /** Tells the upstream what its polls show, for the status. It decides nothing. */
  assess(): void {
    const { repoll } = this.#deps.upstreams.timeouts
    const isSilent = performance.now() - (this.#silentSince ?? Number.POSITIVE_INFINITY) > repoll
    const concern = this.#concerns.about(this.#view)
    this.upstream.assess(isSilent ? { kind: 'failing', detail: 'is not answering' } : concern)
  }

  async poll(): Promise<void> {
    this.askedAt = performance.now()
    this.#inFlight++
    this.#silentSince ??= this.askedAt
    this.#awaitsChainId = false
    try {
      await withDeadline(this.#deps.config.timeout, (request) => this.#askTip(request), this.#deps.closing, 'head')
    } finally {
      this.#inFlight--
      this.#silentSince = undefined
    }
  }

  async #askTip(request: RequestContext): Promise<void> {
    const { upstream } = this
    const { upstreams, headers, closing } = this.#deps
    if (!upstreams.isMember(upstream)) await this.#askChainId(request)
    if (!upstreams.isMember(upstream)) return
    const askedAt = performance.now()
    const run = async (send: Send): Promise<ReportedHeader> =>
      headers.reader.read((await send('eth_getBlockByNumber', 'latest', false)).unchecked)
    const query = { ...POLL, run }
    const outcome = await upstream.ask(query, request)
    if (closing.aborted || (this.#view && askedAt < this.#view.askedAt)) return
    // A forger that is always first would otherwise have moved on before the true header is known.
    if (this.#view && headers.reader.isRefuted(this.#view.tip)) {
      if (this.#lastQuery) upstream.lied('blockHash', this.#view.tip.number, this.#lastQuery)
      this.#view = undefined
    }
    this.fault = 'fault' in outcome ? outcome.fault : undefined
    if ('fault' in outcome) return this.#setProblem(outcome.fault.message)
    const tip = outcome.value
    headers.reader.cache(tip)
    if (this.#view?.tip.identity === tip.identity) this.#view.askedAt = askedAt
    else this.#view = new UpstreamView(this.#deps, upstream, tip, askedAt)
    upstream.tip = tip
    this.#lastQuery = query
    this.#setProblem(undefined)
  }

  async #askChainId(request: RequestContext): Promise<void> {
    const { upstream } = this
    const { upstreams, closing } = this.#deps
    const run = async (send: Send): Promise<number> => asCount((await send('eth_chainId')).unchecked, 'the chain id')
    const outcome = await upstream.ask({ ...POLL, run }, request)
    if (closing.aborted) return
    if ('fault' in outcome) this.#setProblem(outcome.fault.message)
    else upstream.chainId = outcome.value
    upstreams.voteOnChainId()
    this.#awaitsChainId = upstreams.chainId === undefined && upstream.chainId !== undefined
    if (upstreams.isForeign(upstream)) this.#setProblem(`is on chain ${upstream.chainId}, not ${upstreams.chainId}`)
  }

  #setProblem(problem: string | undefined): void {
    const { upstream } = this
    const { log } = this.#deps
    if (problem && !upstream.problem) log.warn({ upstream: upstream.name }, `upstream ${problem}`)
    if (!problem && upstream.problem) log.info({ upstream: upstream.name }, 'upstream answers again')
    upstream.problem = problem
  }
}
