import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, ValueOrFault } from '../../upstream/upstream.ts'

export type BeaconRoute = 'bootstrap' | 'updates' | 'finality_update' | 'optimistic_update'

/** A request to the light client API. `rest` follows the route's name: a path, or a query. */
export interface BeaconRequest {
  readonly route: BeaconRoute
  readonly rest?: string
}

/** One GET. `read` checks the reply, and a `Mismatch` that it throws is counted as that beacon's lie. */
export function askBeacon<T>(
  beacon: Upstream,
  { route, rest = '' }: BeaconRequest,
  read: (reply: unknown) => T | Promise<T>,
  { timeout, closing }: { readonly timeout: number; readonly closing: AbortSignal },
): Promise<ValueOrFault<T>> {
  const run = async (send: Send): Promise<T> => read((await send(route, rest)).unchecked)
  const query = {
    topic: 'tip',
    description: route,
    block: route === 'optimistic_update' ? 'latest' : 'finalized',
    run,
  } as const
  return withDeadline(timeout, (request: RequestContext) => beacon.ask(query, request), closing, 'head')
}
