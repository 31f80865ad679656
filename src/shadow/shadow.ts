// Trying verirpc, or a provider, on real traffic. An observed upstream serves the clients; one on trial only answers beside them.
import type { Shadow } from '../client.ts'
import type { ChainConfig, Config } from '../config/config.ts'
import { matchesMethod } from '../config/method-patterns.ts'
import { NEVER_FORWARDED } from '../config/schema/chain.ts'
import { Secrets } from '../evidence/secrets.ts'
import { MethodNotOffered } from '../execution/calls.ts'
import type { NodeClient } from '../node/host.ts'
import { unverified } from '../quorum/assured.ts'
import { type Answer, outcomeAnswer } from '../rpc/answer.ts'
import { REFUSED, RpcError } from '../rpc/errors.ts'
import type { Session } from '../rpc/method.ts'
import { asArguments } from '../rpc/params.ts'
import { METHODS } from '../rpc/table.ts'
import { stringifyJson } from '../runtime/json.ts'
import { type RequestContext, traced } from '../runtime/request.ts'
import type { ChainStatus, ComparisonStatus } from '../runtime/status.ts'
import { VERSION } from '../runtime/version.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { Claimed } from '../verify/claims.ts'
import { type Forwarded, forward } from './forward.ts'
import { Sampler } from './sampler.ts'

/** Calls that change something, that belong to one node's filters, or that are about the node. They are made only once. */
const NEVER_SAMPLED = /^(eth_(send|new|getFilter|uninstallFilter|(un)?subscribe|accounts|syncing)|net_|web3_)/
/** A provider cannot push over HTTP, so these come from the verified chain in either mode. */
const NEVER_OBSERVED = /^eth_(un)?subscribe$/
/** Of the methods that verirpc lacks, those whose name says that they only read. Any other may control the node. */
const READS =
  /^((txpool|trace|arbtrace)_|[a-z\d]+_(get|trace|estimate|simulate|call)|eth_newPendingTransactionFilter$)\w*$/
const REMINDER_MS = 600_000

interface Trial {
  readonly upstream: Upstream
  readonly sample: number
}

/** Plugs in or updates the shadow of each chain that needs one. Trials follow a reload; observing does not. */
export function openShadows(config: Config, chains: readonly NodeClient[]): void {
  for (const chain of chains) {
    const { trials = chain.config.trials } = config.chains.find(({ name }) => name === chain.config.name) ?? {}
    if (trials.length > 0 || chain.config.observe) chain.shadow ??= new ChainShadow(chain)
    if (chain.shadow instanceof ChainShadow) chain.shadow.configure(config, trials)
  }
}

class ChainShadow implements Shadow {
  readonly #chain: NodeClient
  readonly #secrets = new Secrets()
  readonly #sampler: Sampler
  #trials: readonly Trial[] = []

  constructor(chain: NodeClient) {
    this.#chain = chain
    this.#sampler = new Sampler(chain)
    const { observe } = chain.config
    if (!observe) return
    const remind = (): void => chain.log.warn(`observing: clients get the answers of ${observe.upstream}, NOT VERIFIED`)
    const reminder = setInterval(remind, REMINDER_MS).unref()
    chain.closing.addEventListener('abort', () => clearInterval(reminder))
    remind()
  }

  get trials(): Upstream[] {
    return this.#trials.map(({ upstream }) => upstream)
  }

  configure(config: Config, trials: ChainConfig['trials']): void {
    const before = this.trials
    this.#secrets.learn(config)
    this.#trials = trials.map((each) => ({
      upstream: before.find((old) => old.isConfiguredAs(each)) ?? this.#chain.open(each),
      sample: each.trial,
    }))
    for (const old of before) if (!this.trials.includes(old)) void old.transport.close()
  }

  async call(method: string, params: unknown, request: RequestContext, session?: Session): Promise<Answer> {
    const chain = this.#chain
    const observed = this.#observed
    if (NEVER_OBSERVED.test(method)) return chain.call(method, params, request, session)
    const isKnown = chain.methods.has(method)
    const isBarred =
      !READS.test(method) ||
      NEVER_FORWARDED.test(method) ||
      chain.config.methods.barred.some((pattern) => matchesMethod(pattern, method))
    if (!isKnown && (!observed || isBarred)) throw new MethodNotOffered()
    const call: Call = { method, params: asArguments(params), label: isKnown ? method : 'unknown' }
    // An added method may have an effect that its name does not show, so only a built-in one is ever sent twice.
    const maySample = !NEVER_SAMPLED.test(method) && (!isKnown || METHODS.has(method))
    const isDrawn = ({ sample }: Trial): boolean => maySample && Math.random() < sample
    const trials = isKnown
      ? this.#trials.filter((trial) => isDrawn(trial) && !trial.upstream.client.meter.whenSpent)
      : []
    if (!observed) {
      const step = trials.length > 0 && !request.trace ? traced(request) : request
      const answer = chain.call(method, params, step, session)
      this.#sampler.check(call, request.id, trials, () => ({ answer, step }))
      return answer
    }
    chain.consensus.head.noteUse()
    if (method === 'web3_clientVersion')
      return this.#serve({ value: `verirpc/v${VERSION} (observing: answers are not verified)` }, observed.upstream)
    const claim = forward(observed.upstream, call, request)
    this.#sampler.check(
      call,
      request.id,
      isDrawn(observed) ? [{ ...observed, claim }, ...trials] : trials,
      (background) => {
        const step = traced(background)
        return { answer: chain.call(method, params, step), step }
      },
    )
    return this.#serve(await claim, observed.upstream)
  }

  status(): Pick<ChainStatus, 'observing' | 'trials'> {
    const statusOf = ({ upstream, sample }: Trial): ComparisonStatus =>
      this.#sampler.tallyOf(upstream).status(upstream, sample)
    const observed = this.#observed
    return { observing: observed ? statusOf(observed) : null, trials: this.#trials.map(statusOf) }
  }

  /** Found anew each time, since a reload may replace it. */
  get #observed(): Trial | undefined {
    const { config, upstreams } = this.#chain
    const { observe } = config
    return (
      observe && {
        upstream: upstreams.all.find(({ name }) => name === observe.upstream) as Upstream,
        sample: observe.sample,
      }
    )
  }

  #serve(claim: Forwarded, { name }: Upstream): Answer {
    if ('value' in claim) return outcomeAnswer(unverified(new Claimed({ value: stringifyJson(claim.value) })))
    if ('fault' in claim)
      throw new RpcError(REFUSED, `the observed upstream ${name} ${claim.fault.message}`, { reason: 'unavailable' })
    const { code, message, data } = this.#secrets.hide(claim.error)
    throw new RpcError(code, message, data, unverified(new Claimed(undefined)))
  }
}
