import type { Topic } from '../upstream/health.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'

type About = Pick<UpstreamQuery<unknown>, 'topic' | 'block' | 'method' | 'earlyCalls'>

/** For the price of a query that names no method. */
const USUAL_METHODS: Partial<Record<Topic, string>> = {
  tip: 'eth_getBlockByNumber',
  header: 'eth_getBlockByNumber',
  body: 'eth_getBlockByHash',
  receipts: 'eth_getBlockReceipts',
  logs: 'eth_getLogs',
  transaction: 'eth_getTransactionByHash',
  proof: 'eth_getProof',
  state: 'eth_getCode',
  call: 'eth_call',
  hint: 'eth_createAccessList',
}

/** The order in which upstreams are asked: those likely to give the reply, then by priority, price and speed. */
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
  const method = about.method ?? USUAL_METHODS[topic] ?? ''
  // The cheaper is no saving while it keeps calls waiting: they would be late, and be sent to another as well.
  const byPrice = ({ client: a }: Upstream, { client: b }: Upstream): number => {
    const difference = a.meter.priceOf(method) - b.meter.priceOf(method)
    return difference && (Number(a.isSaturated) - Number(b.isSaturated) || difference)
  }
  return upstreams.toSorted(
    (a, b) =>
      penalty(a) - penalty(b) ||
      b.priority - a.priority ||
      byPrice(a, b) ||
      a.expectedWait(topic) - b.expectedWait(topic),
  )
}
