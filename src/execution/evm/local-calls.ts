import type { ChainConfig } from '../../config/config.ts'
import type { Consensus } from '../../consensus/consensus.ts'
import type { Assured } from '../../quorum/assured.ts'
import type { Outcome } from '../../quorum/outcome.ts'
import { Orphaned, Refusal } from '../../quorum/refusal.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { type CachePartition, HEX_SIZE, type MemoryCache } from '../../runtime/cache.ts'
import { stringifyJson } from '../../runtime/json.ts'
import { type RequestContext, waitAtMost, withDeadline } from '../../runtime/request.ts'
import type { Telemetry } from '../../runtime/telemetry.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { evmRulesAt } from '../../verify/families/evm-rules.ts'
import type { State } from '../state.ts'
import { Hints } from './hints.ts'
import { countSlots, type Reads } from './messages.ts'
import { type LocalMethod, readCall } from './read-call.ts'
import { type Fallback, type RunDeps, runCall } from './run-call.ts'

type Result = Assured<Outcome<string>>

/** A call that the EVM gave up on is voted on for this long without another try. */
const GIVEN_UP_MS = 60_000

export interface CallAtBlock {
  readonly method: LocalMethod
  /** The transaction, and the overrides of the state and of the block, as the client gave them. */
  readonly params: readonly unknown[]
  readonly block: TrustedHeader
}

interface Deps extends Telemetry {
  readonly config: Pick<ChainConfig, 'name' | 'calls' | 'minAssurance'>
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly state: State
}

/** Decides whether a call is run here, on proven state, or left to the upstreams. */
export class LocalCalls {
  readonly #deps: Deps
  readonly #runDeps: RunDeps
  readonly #results: CachePartition<Result>
  /** By a call's parameters, from the last block that it ran at. */
  readonly #lastRuns: CachePartition<Reads | Fallback>
  readonly #flights = new SingleFlight<Result | Fallback>()

  constructor(deps: Deps, cache: MemoryCache) {
    const { upstreams, consensus, state } = deps
    this.#deps = deps
    const seenCode = cache.partition<true>('seenCode', () => 0)
    this.#runDeps = { upstreams, state, seenCode, headers: consensus.headers, hints: new Hints(upstreams) }
    this.#results = cache.partition('call', ({ value }) => JSON.stringify(value).length)
    this.#lastRuns = cache.partition('callReads', (last) =>
      'reason' in last ? 0 : HEX_SIZE * (3 * last.accounts.size + countSlots(last)),
    )
  }

  /** A run that is slow gets the vote beside it, so that whatever the upstreams could answer in time is still answered. */
  async answer(call: CallAtBlock, vote: () => Promise<Result>, request: RequestContext): Promise<Result> {
    const { config, upstreams, metrics } = this.#deps
    // An estimate is served whatever `minAssurance` is.
    const mayVote = config.minAssurance !== 'proven' || call.method === 'eth_estimateGas'
    const run = (step: RequestContext): Promise<Result | Fallback> => this.#tryLocally(call, mayVote, step)
    const local = mayVote ? withDeadline(upstreams.timeouts.localCall, run, request) : run(request)
    const isSlow = mayVote && !(await waitAtMost(local, upstreams.timeouts.optionalStep, request))
    const early = isSlow ? vote() : undefined
    early?.catch(() => {})
    const result = await local
    const fallback = 'reason' in result ? result.reason : 'none'
    metrics.evmCalls.inc({ chain: config.name, method: call.method, fallback })
    if (!('reason' in result)) return result
    if (mayVote) return early ?? vote()
    throw new Refusal(
      'belowMinAssurance',
      `it would be only agreed, since ${result.detail}, and minAssurance is proven`,
    )
  }

  async #tryLocally(
    { method, params, block }: CallAtBlock,
    mayVote: boolean,
    request: RequestContext,
  ): Promise<Result | Fallback> {
    const { config, upstreams, consensus } = this.#deps
    if (config.calls === 'vote') return { reason: 'configured', detail: 'calls is set to vote' }
    const rules = evmRulesAt(block, consensus.canonical.head ?? block, upstreams.rules)
    if (!rules) return { reason: 'unknownRules', detail: `the rules of the EVM at block ${block.number} are not known` }
    const name = `${method} ${stringifyJson(params)}`
    const key = `${block.hash} ${name}`
    const run = async (): Promise<Result | Fallback> => {
      const call = readCall(method, params)
      if (!call) return { reason: 'unsupported', detail: 'it has a parameter that is not run here' }
      const last = this.#lastRuns.get(name)
      if (mayVote && last && 'reason' in last) return last
      const lastReads = last && 'accounts' in last ? last : undefined
      const query = { header: block, request, needsProof: !mayVote }
      const ran = await runCall(this.#runDeps, { call, params, rules, lastReads }, query)
      if ('reason' in ran && ran.reason === 'tooHeavy') this.#lastRuns.set(name, ran, GIVEN_UP_MS)
      if ('reason' in ran) return ran
      this.#lastRuns.set(name, ran.reads)
      this.#results.set(key, ran.outcome)
      return ran.outcome
    }
    try {
      return this.#results.get(key) ?? (await this.#flights.run(key, request, run))
    } catch (error) {
      return this.#afterFailure(error, block, mayVote)
    }
  }

  /** After a false proof only a true one will do, or a liar could bring about the vote. */
  #afterFailure(error: unknown, block: TrustedHeader, mayVote: boolean): Fallback {
    const { state, log } = this.#deps
    if (!mayVote || error instanceof Orphaned) throw error
    if (!(error instanceof Refusal)) {
      log.error({ err: error }, 'could not run a call, so it is voted on')
      return { reason: 'internal', detail: 'the EVM failed' }
    }
    if (error.reason === 'verificationFailed') throw error
    if (state.hadFalseProof(block))
      throw new Refusal(
        'verificationFailed',
        `${error.message}, and a false proof of block ${block.number} has been sent`,
      )
    return { reason: error.reason === 'timeout' ? 'timeout' : 'noProof', detail: error.message }
  }
}
