import type { Upstream } from '../upstream/upstream.ts'
import { Mismatch, UnknownForm } from '../verify/errors.ts'
import type { HedgedRequest, UpstreamResult } from './hedged-request.ts'
import { mayRecover } from './lost-data.ts'

/** For what a header can prove: asks one upstream, and the next when that one fails, lies or is late. */
export async function firstVerified<T>(hedged: HedgedRequest<T>): Promise<UpstreamResult<T>> {
  for (;;) {
    const [result] = hedged.results
    if (result) return result
    hedged.askNext()
    await hedged.progress()
  }
}

/**
 * Like `firstVerified`, for a proof that upstreams may not offer: gives up once none of them does. After a false
 * proof it never gives up, or a liar could force the fallback to a vote.
 */
export async function firstIfOffered<T>(hedged: HedgedRequest<T>): Promise<UpstreamResult<T> | undefined> {
  const { upstreams, query } = hedged
  const givesUpAt = performance.now() + upstreams.timeouts.attempt
  const hasDeclined = (upstream: Upstream): boolean => {
    const failures = hedged.failuresOf(upstream)
    if (failures?.fault instanceof Mismatch) return false
    if (failures?.fault instanceof UnknownForm && upstreams.rules.certainty === 'strict') return false
    if (!upstreams.isMember(upstream) || Math.max(upstream.client.pausedUntil, performance.now()) >= givesUpAt)
      return true
    if (query.method && upstream.learned.lacks(query.method)) return true
    if (failures) return !mayRecover(upstream, failures)
    return hedged.pending.includes(upstream) && !hedged.expected.includes(upstream) && hedged.isSilent(upstream)
  }
  for (;;) {
    const [result] = hedged.results
    if (result) return result
    if (upstreams.all.every(hasDeclined)) {
      if (hedged.unknownForm) throw hedged.refusal()
      return undefined
    }
    hedged.askNext()
    await hedged.progress(hedged.pending.length > 0 && performance.now() < givesUpAt ? givesUpAt : undefined)
  }
}
