import type { NodeClient } from '../node/host.ts'
import type { Assurance } from '../quorum/assured.ts'
import { INVALID_REQUEST, REFUSED, RpcError, toRpcError } from '../rpc/errors.ts'
import type { Session } from '../rpc/method.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { JsonChunks } from './pieces.ts'
import type { ClientCall } from './read-calls.ts'

export interface Reply {
  readonly json: JsonChunks
  readonly outcome: Assurance | 'refused' | 'error'
}

/** What the calls of one message share. */
export interface MessageContext {
  readonly chain: NodeClient
  readonly request: RequestContext
  readonly session?: Session
}

export async function answerCall(
  { chain, request, session }: MessageContext,
  call: ClientCall,
  refusal?: RpcError,
): Promise<Reply> {
  const { id = 'null', method: name = '', params } = call
  const { metrics, config } = chain
  const start = performance.now()
  let reply: Reply
  try {
    if (refusal) throw refusal
    if (!name) throw new RpcError(INVALID_REQUEST, 'invalid request')
    const { json, assurance } = await chain.call(name, params, request, session)
    const opening = `{"jsonrpc":"2.0","id":${id},"result":`
    reply = { json: typeof json === 'string' ? [`${opening}${json}}`] : [opening, json, '}'], outcome: assurance }
  } catch (error) {
    reply = errorReply(id, toRpcError(error, name, chain.log))
  }
  // Only names from the table become labels, so that no client can add a series.
  const method = chain.methods.has(name) ? name : 'unknown'
  metrics.requests.inc({ chain: config.name, method, outcome: reply.outcome })
  metrics.requestDuration.observe({ chain: config.name, method }, (performance.now() - start) / 1000)
  return reply
}

export function errorReply(id: string, { code, message, data, assurance }: RpcError): Reply {
  const json = `{"jsonrpc":"2.0","id":${id},"error":${JSON.stringify({ code, message, data })}}`
  return { json: [json], outcome: assurance ?? (code === REFUSED ? 'refused' : 'error') }
}
