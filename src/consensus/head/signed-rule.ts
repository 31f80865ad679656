import { ignoreRefusal } from '../../quorum/refusal.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import type { ChainAnchor, SignedHeader } from '../signed-chain.ts'
import type { Branch } from './branch.ts'
import type { HeadDeps } from './deps.ts'

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'canonical' | 'headers'>

/** Whether the quorum may move the head of an anchored chain at all. */
export function quorumMayLead({ config }: Deps, anchor: ChainAnchor): boolean {
  return config.minBasis !== 'consensus' && !anchor.isStarting && !(anchor.followsHead && anchor.doubt)
}

/** Whether a branch that has a quorum descends from the signed block. One that is far above it cannot be shown to. */
export async function keepsSigned(
  deps: Deps,
  anchor: ChainAnchor,
  { headers, isLinked }: Branch,
  request: RequestContext,
): Promise<boolean> {
  const { tip } = anchor
  const [first] = headers
  if (!tip) return true
  if (first.number <= tip.number + 1) {
    return (first.number > tip.number ? first.parentHash : headers[tip.number - first.number]?.hash) === tip.hash
  }
  if (isLinked || !anchor.followsHead) return true
  // No honest head is a walk ahead of a fresh signature.
  if (anchor.isFresh) return false
  const vote = (step: RequestContext): Promise<TrustedHeader> => deps.headers.vote(tip.number, step)
  return (await withDeadline(deps.upstreams.timeouts.attempt, vote, request)).hash === tip.hash
}

/** Whether the head can stay where it is, now that this block is signed. */
export async function headKeeps(
  { config, upstreams, canonical, headers }: Deps,
  anchor: ChainAnchor,
  { header: signed, time }: SignedHeader,
  request: RequestContext,
): Promise<boolean> {
  const { base } = canonical
  if (!base) return false
  if (base.number - signed.number > canonical.maxWalk)
    return !anchor.followsHead || Date.now() - time > config.maxHeadAge
  const walk = (step: RequestContext): Promise<TrustedHeader[]> => headers.ancestors(base, signed.number, step)
  const ancestors = await withDeadline(upstreams.timeouts.attempt, walk, request).catch(ignoreRefusal)
  canonical.extendBack(ancestors ?? [])
  return (ancestors?.at(-1) ?? canonical.at(signed.number))?.hash === signed.hash
}
