import { ignoreRefusal, Refusal } from '../../quorum/refusal.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure, mayPass } from '../../upstream/failure.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { Missing } from '../../verify/errors.ts'
import { MAX_WALK } from '../canonical-chain.ts'
import { parentOf } from '../trust.ts'
import type { HeadDeps } from './deps.ts'

type Deps = Pick<HeadDeps, 'upstreams' | 'canonical' | 'headers' | 'log'>

/**
 * Holds the first head after a restart to the finalized block that was saved, and halts the chain if they conflict.
 * A quorum could name the true block at that height and still forge the head, so a head nearby must link to it.
 */
export async function checkRestored(deps: Deps, head: TrustedHeader, request: RequestContext): Promise<void> {
  const { canonical, headers, upstreams, log } = deps
  const { restored } = canonical
  if (!restored || (canonical.head?.number ?? -1) >= restored.number) return
  const { number } = restored
  const { timeouts } = upstreams
  const voted = await withDeadline(timeouts.attempt, (step) => headers.vote(number, step), request).catch(
    (error: unknown) => {
      if (error instanceof Refusal && isPruned(error, upstreams)) return undefined
      throw error
    },
  )
  if (voted) canonical.haltIfContradicted([voted])
  if (head.number - number <= MAX_WALK) {
    const walk = (step: RequestContext): Promise<TrustedHeader[]> => headers.ancestors(head, number + 1, step)
    // Upstreams that have the block have not pruned those above it.
    const ancestors = await (voted
      ? walk(request)
      : withDeadline(timeouts.prunedWalk, walk, request).catch(ignoreRefusal))
    if (ancestors) canonical.haltIfContradicted([parentOf(ancestors.at(-1) ?? head), head])
  }
  if (voted) canonical.finalized = voted
  else log.warn({ block: number }, 'no quorum has the saved finalized block any more, so it was not voted on again')
}

/** True if some upstreams lack the block, and too few others are up to vote on it. A timeout alone never is. */
function isPruned({ faults }: Refusal, upstreams: UpstreamSet): boolean {
  const lacksIt = (upstream: Upstream): boolean => {
    const fault = faults.get(upstream)
    return !!fault && (fault instanceof Missing || isFailure(fault, 'behind') || !mayPass(fault))
  }
  const others = upstreams.all.filter((upstream) => upstream.isAnswering && !lacksIt(upstream))
  return upstreams.all.some(lacksIt) && !upstreams.isQuorum(others)
}
