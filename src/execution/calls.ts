import { type Assured, derive, unverified } from '../quorum/assured.ts'
import { firstVerified } from '../quorum/first-verified.ts'
import { median } from '../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../quorum/hedged-request.ts'
import { canonicalJson, commonJson } from '../quorum/json-equivalence.ts'
import { catchingErrors, commonError, errorsIn, meaningOfError, type Outcome } from '../quorum/outcome.ts'
import { Refusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { type VotesOf, vote } from '../quorum/vote.ts'
import { toQuantity } from '../runtime/bytes.ts'
import type { CachePartition, MemoryCache } from '../runtime/cache.ts'
import { stringifyJson } from '../runtime/json.ts'
import type { RequestContext } from '../runtime/request.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Topic } from '../upstream/health.ts'
import type { Send } from '../upstream/send.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { Claimed } from '../verify/claims.ts'
import { Missing } from '../verify/errors.ts'
import { normalize, quantity } from '../verify/rlp/codecs.ts'
import { sendOnCanonical, sendPinned, sendWithFallback } from './send-at-block.ts'

/** A call whose result nothing proves. */
export interface VotedCall extends Call {
  readonly topic: Topic
  /** The block that the call is about. */
  readonly block: TrustedHeader
  /** Set if it is about a range that ends in that block. */
  readonly oldestBlock?: number
  /** Set if the call names that block by its hash: the same call, for nodes that take only a number. */
  readonly byNumber?: Call
  /** Set if the call is about whichever block a node has at that height, and that may be another. */
  readonly mayBeReorged?: boolean
  /** Brings a reply into one form. Throws a `Fault` if it will not do. */
  read?(reply: unknown): unknown
  /** The part of that form which the upstreams must agree on, if not all of it. */
  essential?(value: unknown): unknown
  /** Where no quorum agrees on the whole: the part of a result that all the results have. */
  readonly sharedPart?: ((value: unknown, all: readonly unknown[]) => unknown) | undefined
  /** One result from those of the quorum. */
  merge?(values: readonly unknown[]): unknown
}

type ComparedOutcome = Outcome<unknown> & { readonly meaning: string }

/** The method is not served, or so many upstreams lack it that no quorum can ever answer. */
export class MethodNotOffered extends Error {}

/** What only running the EVM or a node's own policy can answer: calls, traces and estimates. Results are JSON text. */
export class Calls {
  readonly #upstreams: UpstreamSet
  readonly #agreed: CachePartition<Assured<Outcome<string>>>
  readonly #flights = new SingleFlight<Assured<Outcome<string>>>()

  constructor(upstreams: UpstreamSet, cache: MemoryCache) {
    this.#upstreams = upstreams
    this.#agreed = cache.partition('answer', ({ value: outcome }) => ('value' in outcome ? outcome.value.length : 0))
  }

  /** The outcome that a quorum gives. */
  async agree(call: VotedCall, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const key = `${call.block.hash} ${JSON.stringify([call.method, call.params])}`
    const voteAndKeep = async (): Promise<Assured<Outcome<string>>> => {
      const outcome = await this.#vote(call, request)
      if (call.byNumber && 'value' in outcome.value)
        this.#agreed.set(key, outcome, this.#upstreams.voteLifetime(outcome))
      return outcome
    }
    return (call.byNumber && this.#agreed.get(key)) || this.#flights.run(key, request, voteAndKeep)
  }

  /** The median of the operators' numbers, or an error that a quorum gives. `atTip` is for nodes that take no block. */
  estimate(
    call: Call & Pick<VotedCall, 'mayBeReorged'> & { readonly atTip?: readonly unknown[] | undefined },
    block: TrustedHeader,
    request: RequestContext,
  ): Promise<Assured<Outcome<string>>> {
    const { method, params, atTip, mayBeReorged } = call
    const read = async (send: Send, upstream: Upstream): Promise<bigint> => {
      const sendAtTip = (): Promise<Claimed> =>
        upstream.hasReached(block.number) ? send(method, ...(atTip ?? [])) : Promise.reject(new Missing())
      const reply = await (atTip
        ? sendWithFallback(send, upstream, call, sendAtTip)
        : sendCall(send, upstream, { ...call, block }))
      return BigInt(normalize(quantity, reply.unchecked, 'the estimate'))
    }
    const query = {
      topic: 'estimate',
      description: method,
      block: block.number,
      header: block,
      run: catchingErrors(read, block.number),
    } as const
    const key = `estimate ${block.hash} ${JSON.stringify([method, params, !atTip, mayBeReorged])}`
    return this.#flights.run(key, request, async () =>
      derive(await this.#ask(query, request, median), (outcome) =>
        'value' in outcome ? { value: `"${toQuantity(outcome.value)}"` } : outcome,
      ),
    )
  }

  /** One upstream's word: only for methods that the configuration lists as unverified. */
  async passThrough({ method, params }: Call, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const run = catchingErrors(async (send) => stringifyJson((await send(method, ...params)).unchecked))
    const query = { topic: 'call', description: method, block: 'latest', run } as const
    const { value: outcome } = await askUpstreams(this.#upstreams, query, request, firstVerified)
    return unverified(new Claimed('error' in outcome ? { error: commonError([outcome.error]) } : outcome))
  }

  async #vote(call: VotedCall, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const { topic, method, block, read = same, sharedPart, merge = commonJson } = call
    const run = catchingErrors(
      async (send, upstream) => read((await sendCall(send, upstream, call)).unchecked),
      block.number,
    )
    const query: UpstreamQuery<ComparedOutcome> = {
      topic,
      method,
      description: `${method} at block ${block.number}`,
      block: block.number,
      oldestBlock: call.oldestBlock,
      header: block,
      // Asked for a number that it has not reached, a node may answer with nothing rather than an error.
      isEligible: (upstream: Upstream) => !!call.byNumber || upstream.hasReached(block.number),
      run: async (send: Send, upstream: Upstream) => withMeaning(await run(send, upstream), call),
    }
    const votesOf: VotesOf<ComparedOutcome> = (results, isLastRound) => {
      const all = valuesIn(results.map(({ value }) => value))
      const reduce = (outcome: ComparedOutcome): ComparedOutcome =>
        sharedPart && 'value' in outcome ? withMeaning({ value: sharedPart(outcome.value, all) }, call) : outcome
      return isLastRound ? results.map(({ upstream, value }) => ({ upstream, value: reduce(value) })) : results
    }
    const { backing, dissent } = await this.#ask(query, request, (hedged) =>
      vote(hedged, ({ meaning }) => meaning, sharedPart && votesOf),
    )
    for (const { upstream } of dissent) upstream.dissented(method, query)
    return derive(backing, (outcomes) => {
      const errors = errorsIn(outcomes)
      if (errors.length > 0) return { error: commonError(errors) }
      return { value: stringifyJson(merge(valuesIn(outcomes))) }
    })
  }

  /** Where a refusal is really for want of the method, says so: clients then use another. */
  #ask<T, Result>(
    query: UpstreamQuery<T>,
    request: RequestContext,
    strategy: (hedged: HedgedRequest<T>) => Promise<Result>,
  ): Promise<Result> {
    const upstreams = this.#upstreams
    return askUpstreams(upstreams, query, request, strategy).catch((error: unknown) => {
      const lacksIt = (upstream: Upstream): boolean =>
        error instanceof Refusal && isFailure(error.faults.get(upstream), 'unsupported')
      throw upstreams.isQuorum(upstreams.all.filter((upstream) => !lacksIt(upstream))) ? error : new MethodNotOffered()
    })
  }
}

function sendCall(send: Send, upstream: Upstream, call: Omit<VotedCall, 'topic'>): Promise<Claimed> {
  const { method, params, block, byNumber } = call
  if (byNumber) return sendPinned(send, upstream, { ...call, byNumber })
  return call.mayBeReorged ? sendOnCanonical(send, call, block) : send(method, ...params)
}

/** An operator's outcome, and the text by which it is compared with the others. */
function withMeaning(outcome: Outcome<unknown>, { essential = same }: VotedCall): ComparedOutcome {
  if ('error' in outcome) return { ...outcome, meaning: meaningOfError(outcome.error) }
  return { ...outcome, meaning: `value ${JSON.stringify(canonicalJson(essential(outcome.value)))}` }
}

function valuesIn(outcomes: readonly Outcome<unknown>[]): unknown[] {
  return outcomes.flatMap((outcome) => ('value' in outcome ? [outcome.value] : []))
}

function same(value: unknown): unknown {
  return value
}
