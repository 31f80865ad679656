import { textOf } from '../../runtime/json.ts'
import type { Lane } from '../../runtime/request.ts'
import { parseReply } from '../../verify/reply.ts'
import { classify } from '../classify.ts'
import { CallFailure } from '../failure.ts'
import type { Call, Transport } from '../transport.ts'
import { HttpClient } from './http-client.ts'

const ROUTES = '/eth/v1/beacon/light_client/'

/** A beacon node's light client API. A call's method is the route, and its one parameter the rest of the path. */
export class BeaconTransport extends HttpClient implements Transport {
  async send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    const { method, params } = call
    const { pathname, search } = this.endpoint.url
    const route = `${pathname.replace(/\/+$/, '')}${ROUTES}${method}${params[0]}`
    // Some providers take their key in the query.
    const path = route + (route.includes('?') ? search.replace('?', '&') : search)
    const { bytes, status, retryAfter } = await this.request(
      call,
      { method: 'GET', path, headers: { accept: 'application/json' } },
      lane,
      signal,
    )
    // Only the status is read: these errors are not JSON-RPC's, and their words may hold the URL.
    if (status !== 200) throw classify({ status, retryAfter, error: '' })
    const reply = parseReply(textOf(bytes), this.endpoint.maxReplySize)
    if (reply === undefined) throw new CallFailure('malformed')
    return reply
  }
}
