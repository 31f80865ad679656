// Tells a wrong answer from one that is only about another block, since the chain moves while two answers are fetched.
import type { ChainClient } from '../client.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import type { Answer } from '../rpc/answer.ts'
import { REFUSED, toRpcError } from '../rpc/errors.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { ComparisonOutcome } from '../runtime/status.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { parseReply } from '../verify/reply.ts'
import { differenceOf, type Result } from './difference.ts'
import { type Forwarded, forward } from './forward.ts'

/** Honest nodes differ in these, or in when they get there. */
const NOT_COMPARABLE = /^eth_(estimateGas|createAccessList)$/
const MOVING_TAG = /"(pending|safe|finalized)"/
const GIVES_BYTES = /^eth_(call|getCode)$/
/** In blocks. An upstream that is further above the agreed head is not just early. */
const MAX_LEAD = 4

export type Verified = Result & {
  readonly block: TrustedHeader | undefined
  readonly isEstimate: boolean
  /** Set if verirpc gave an error of its own, and none that the chain gives. */
  readonly rejection: string | undefined
}

export interface Verdict {
  readonly outcome: ComparisonOutcome
  readonly detail?: string | undefined
}

/** One sampled call, and the agreed chain as it was when the call came. */
export interface Sample {
  readonly call: Call
  readonly upstream: Upstream
  readonly head: number
  readonly generation: unknown
  /** Whether the upstream's last poll had shown that head. */
  readonly hadHead: boolean
}

export function settle(answer: Promise<Answer>, { method }: Call, { log }: ChainClient): Promise<Verified> {
  return answer.then(
    ({ text, block, assurance }) => ({
      value: parseReply(text),
      block,
      isEstimate: assurance === 'estimated',
      rejection: undefined,
    }),
    (thrown: unknown) => {
      const { code, data, message, block, assurance } = toRpcError(thrown, method, log)
      // Other messages may quote the client.
      const rejection = assurance ? undefined : code === REFUSED ? message : `verirpc gives the error ${code}`
      return { error: { code, data }, block, isEstimate: assurance === 'estimated', rejection }
    },
  )
}

export async function compare(chain: ChainClient, sample: Sample, claim: Forwarded, truth: Verified): Promise<Verdict> {
  const { call } = sample
  if (truth.rejection)
    return { outcome: 'value' in claim ? 'refused' : 'fault' in claim ? 'failed' : 'matched', detail: truth.rejection }
  if ('fault' in claim) return { outcome: 'failed' }
  // Such an error is about the provider, as a rate limit is, and says nothing of the chain.
  if ('error' in claim && !isFailure(claim.failure, 'judged', 'behind'))
    return { outcome: 'error' in truth && truth.error.code === claim.error.code ? 'matched' : 'failed' }
  const detail = differenceOf(claim, truth, GIVES_BYTES.test(call.method))
  if (!detail) return { outcome: 'matched' }
  if (truth.isEstimate || NOT_COMPARABLE.test(call.method) || MOVING_TAG.test(JSON.stringify(call.params)))
    return { outcome: 'inconclusive' }
  const look = (request: RequestContext): Promise<ComparisonOutcome> => lookAgain(chain, sample, claim, truth, request)
  const outcome = await withDeadline(chain.config.timeout, look, chain.closing)
  return chain.consensus.canonical.generation === sample.generation ? { outcome, detail } : { outcome: 'inconclusive' }
}

/** An old block's answer cannot change. Near the head, two answers differ only if each stays as it was once both sides have caught up. */
async function lookAgain(
  chain: ChainClient,
  { call, upstream, head, hadHead }: Sample,
  claim: Result,
  truth: Verified,
  request: RequestContext,
): Promise<ComparisonOutcome> {
  const { consensus, upstreams } = chain
  const height = await forward(upstream, { method: 'eth_blockNumber', params: [] }, request)
  const tip = 'value' in height && typeof height.value === 'string' ? Number(height.value) : Number.NaN
  const isOld = !!truth.block && truth.block.number < head
  if (tip < (truth.block?.number ?? 0)) return 'stale'
  const hasStoodStill = hadHead && tip === head && consensus.canonical.head?.number === head
  if (isOld || hasStoodStill) return 'differed'
  const claimAgain = await forward(upstream, call, request)
  const agreed = await consensus.head.reaching(tip || 0, request).catch(ignoreRefusal)
  const truthAgain = await settle(chain.call(call.method, call.params, request), call, chain)
  if ('fault' in claimAgain || truthAgain.rejection || !agreed) return 'inconclusive'
  const isSame = (a: Result, b: Result): boolean => !differenceOf(a, b, GIVES_BYTES.test(call.method))
  if (isSame(claim, truthAgain)) return 'matched'
  if (isSame(claimAgain, truth)) return 'stale'
  if (tip - agreed.number > upstreams.blockTime.scale(MAX_LEAD)) return 'differed'
  return !(tip > agreed.number) && isSame(claim, claimAgain) && isSame(truth, truthAgain) ? 'differed' : 'inconclusive'
}
