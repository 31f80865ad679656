// Sends a transaction of a type that only its chain knows, such as Celo's 0x7b. It cannot be decoded here.
import type { Agreed } from '../../quorum/assured.ts'
import { agreedAmong, firstOfEachOperator } from '../../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../../quorum/hedged-request.ts'
import { type CallError, commonError, errorsIn, meaningOfError, type Outcome } from '../../quorum/outcome.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { largestGroup } from '../../quorum/vote.ts'
import { withoutAbstentions } from '../../quorum/voters.ts'
import { fromHex, type Hex, keccakHex } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { ALREADY_KNOWN } from '../../upstream/execution-error.ts'
import { isFailure } from '../../upstream/failure.ts'
import { hash, normalize } from '../../verify/rlp/codecs.ts'
import { broadcast, sendQuery, warnThatItMayBeSent } from './broadcast.ts'

/** ZKsync's type. Its hash is made from its EIP-712 form, not from its bytes. */
const EIP_712_TYPE = '0x71'

/** The hash is that of the bytes, as EIP-2718 types have it, or else the one that a quorum gives. */
export type SendResult = { readonly hash: Hex | Agreed<Hex> } | { readonly rejection: CallError }

export function sendUnknownType(upstreams: UpstreamSet, raw: Hex, request: RequestContext): Promise<SendResult> {
  const query = sendQuery('the transaction', async (send) => {
    const reply = await send('eth_sendRawTransaction', raw).then(({ unchecked }) => unchecked, hashOfDuplicate)
    return normalize(hash, reply, 'the hash')
  })
  const usualHash = raw.startsWith(EIP_712_TYPE) ? undefined : keccakHex(fromHex(raw))
  return askUpstreams(upstreams, query, request, async (hedged): Promise<SendResult> => {
    const { rejections } = await broadcast(hedged)
    if (rejections) return { rejection: commonError(rejections) }
    const agreed = await agreeOnHash(hedged, usualHash)
    // Slow upstreams may have rejected it meanwhile.
    const late = largestGroup(errorsIn(firstOfEachOperator(hedged.results)), meaningOfError)
    if (late.length >= upstreams.quorum) return { rejection: commonError(late) }
    if (agreed) return { hash: agreed }
    throw hedged.refusal()
  }).catch(warnThatItMayBeSent)
}

/** Where all providers share one sequencer only the first gets a result, and the others find the hash in its error. */
function hashOfDuplicate(failure: unknown): string {
  const isDuplicate = isFailure(failure, 'judged') && failure.details.executionError?.message === ALREADY_KNOWN
  const [named] = (isDuplicate && /0x[\da-f]{64}\b/i.exec(JSON.stringify(failure.details.original?.()))) || []
  if (!named) throw failure
  return named
}

async function agreeOnHash(
  hedged: HedgedRequest<Outcome<Hex | undefined>>,
  usualHash: Hex | undefined,
): Promise<Hex | Agreed<Hex> | undefined> {
  const givesUpAt = performance.now() + hedged.upstreams.timeouts.tieBreak
  for (;;) {
    const named = hedged.results.filter(({ value }) => 'value' in value && value.value)
    const hashIn = ({ value }: (typeof named)[number]): Hex => (value as { value: Hex }).value
    const counted = withoutAbstentions(named, (a, b) => hashIn(a) !== hashIn(b))
    const [first, ...others] = largestGroup(counted, hashIn)
    if (first && hedged.upstreams.isQuorum([first, ...others]))
      return hashIn(first) === usualHash ? usualHash : agreedAmong(hedged, [first, ...others], () => hashIn(first))
    if (!hedged.awaitsMore || performance.now() >= givesUpAt)
      return named.length === 0 || named.some((result) => hashIn(result) === usualHash) ? usualHash : undefined
    hedged.askAll()
    await hedged.progress(givesUpAt)
  }
}
