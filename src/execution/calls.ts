import { type Assured, derive, unverified } from '../quorum/assured.ts'
import { firstVerified } from '../quorum/first-verified.ts'
import { median } from '../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../quorum/hedged-request.ts'
import { canonicalJson, commonJson } from '../quorum/json-equivalence.ts'
import { catchingErrors, commonError, errorsIn, meaningOfError, type Outcome } from '../quorum/outcome.ts'
import { Refusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { vote } from '../quorum/vote.ts'
import { toQuantity } from '../runtime/bytes.ts'
import type { CachePartition, MemoryCache } from '../runtime/cache.ts'
import type { RequestContext } from '../runtime/request.ts'
import { INVALID_PARAMS } from '../upstream/execution-error.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Topic } from '../upstream/health.ts'
import type { Send } from '../upstream/send.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { asPresent, asRecord, Claimed, deniesHex } from '../verify/claims.ts'
import { Missing } from '../verify/errors.ts'
import { normalize, quantity } from '../verify/rlp/codecs.ts'

/** A call whose result nothing proves. */
export interface VotedCall extends Call {
  readonly topic: Topic
  /** The block that the call is about. */
  readonly block: TrustedHeader
  /** Whether the call names that block by its hash, so that the result holds for ever. */
  readonly isPinned?: boolean
  /** The parameters with the block's number in place of its hash, for a method in which Besu takes no hash. */
  readonly byNumber?: readonly unknown[]
  /** Brings a reply into one form. Throws a `Fault` if it will not do. */
  read?(reply: unknown): unknown
  /** The part of that form which the upstreams must agree on, if not all of it. */
  essential?(value: unknown): unknown
  /** One result from those of the quorum. */
  merge?(values: readonly unknown[]): unknown
}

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
      if (call.isPinned && 'value' in outcome.value) this.#agreed.set(key, outcome)
      return outcome
    }
    return (call.isPinned && this.#agreed.get(key)) || this.#flights.run(key, request, voteAndKeep)
  }

  /** The median of the operators' numbers, or an error that a quorum gives. */
  estimate({ method, params }: Call, block: TrustedHeader, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const read = async (send: Send): Promise<bigint> =>
      BigInt(normalize(quantity, (await send(method, ...params)).unchecked, 'the estimate'))
    const query = {
      topic: 'estimate',
      description: method,
      block: block.number,
      run: catchingErrors(read, block.number),
    } as const
    return this.#flights.run(`estimate ${block.hash} ${JSON.stringify([method, params])}`, request, async () =>
      derive(await this.#ask(query, request, median), (outcome) =>
        'value' in outcome ? { value: `"${toQuantity(outcome.value)}"` } : outcome,
      ),
    )
  }

  /** One upstream's word: only for methods that the configuration lists as unverified. */
  async passThrough({ method, params }: Call, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const run = catchingErrors(async (send) => JSON.stringify((await send(method, ...params)).unchecked))
    const query = { topic: 'call', description: method, block: 'latest', run } as const
    const { value: outcome } = await askUpstreams(this.#upstreams, query, request, firstVerified)
    return unverified(new Claimed('error' in outcome ? { error: commonError([outcome.error]) } : outcome))
  }

  async #vote(call: VotedCall, request: RequestContext): Promise<Assured<Outcome<string>>> {
    const { topic, method, block, read = same, essential = same, merge = commonJson } = call
    const run = catchingErrors(async (send) => read((await sendCall(send, call)).unchecked), block.number)
    const query: UpstreamQuery<Outcome<unknown> & { meaning: string }> = {
      topic,
      method,
      description: `${method} at block ${block.number}`,
      block: block.number,
      header: block,
      // Asked for a number that it has not reached, a node may answer with nothing rather than an error.
      isEligible: (upstream: Upstream) => !!call.isPinned || upstream.hasReached(block.number),
      run: async (send: Send, upstream: Upstream) => {
        const outcome = await run(send, upstream)
        if ('error' in outcome) return { ...outcome, meaning: meaningOfError(outcome.error) }
        return { ...outcome, meaning: `value ${JSON.stringify(canonicalJson(essential(outcome.value)))}` }
      },
    }
    const { backing, dissent } = await this.#ask(query, request, (hedged) => vote(hedged, ({ meaning }) => meaning))
    for (const { upstream } of dissent) upstream.dissented(method, query)
    return derive(backing, (outcomes) => {
      const errors = errorsIn(outcomes)
      if (errors.length > 0) return { error: commonError(errors) }
      return {
        value: JSON.stringify(merge(outcomes.map((outcome) => ('value' in outcome ? outcome.value : undefined)))),
      }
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

/** A result by number, or an error, counts only if the upstream has this very block at that height before and after. */
async function sendCall(send: Send, { method, params, byNumber, block }: VotedCall): Promise<Claimed> {
  try {
    return await send(method, ...params)
  } catch (failure) {
    if (!byNumber || !isFailure(failure, 'behind', 'rejected') || failure.details.nodeError?.code !== INVALID_PARAMS)
      throw failure
  }
  const checkBlock = async (): Promise<void> => {
    const { hash } = asRecord(asPresent((await send('eth_getBlockByNumber', block.fields.number, false)).unchecked))
    if (deniesHex(hash ?? '', block.hash)) throw new Missing()
  }
  await checkBlock()
  return send(method, ...byNumber).finally(checkBlock)
}

function same(value: unknown): unknown {
  return value
}
