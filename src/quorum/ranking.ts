import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'

type About = Pick<UpstreamQuery<unknown>, 'topic' | 'block' | 'method' | 'earlyCalls'>

/** The order in which upstreams are asked: those likely to give the reply, then by priority, then by speed. */
export function bestFirst(
  upstreams: readonly Upstream[],
  about: About,
  failuresOf: (upstream: Upstream) => number = () => 0,
): Upstream[] {
  const { topic, block, earlyCalls } = about
  const penalty = (upstream: Upstream): number =>
    earlyCalls?.has(upstream)
      ? -1
      : 4 * failuresOf(upstream) +
        2 * Number(upstream.health.isBackingOffFor(topic) || upstream.isUnlikelyFor(about)) +
        Number(typeof block === 'number' && !upstream.hasReached(block))
  return upstreams.toSorted(
    (a, b) => penalty(a) - penalty(b) || b.priority - a.priority || a.expectedWait(topic) - b.expectedWait(topic),
  )
}
