// One call of a client's message: its reply, and what is counted, logged and traced of it.
import type { Attestation } from '../client.ts'
import type { ApiKeyConfig } from '../config/config.ts'
import { allowsMethod } from '../config/method-patterns.ts'
import type { NodeClient } from '../node/host.ts'
import type { Assurance } from '../quorum/assured.ts'
import {
  INVALID_REQUEST,
  LIMIT_EXCEEDED,
  METHOD_NOT_FOUND,
  REFUSED,
  RpcError,
  refusalError,
  toRpcError,
} from '../rpc/errors.ts'
import type { Session } from '../rpc/method.ts'
import { type JsonChunks, sizeOf, stringifyJson } from '../runtime/json.ts'
import { type RequestContext, traced } from '../runtime/request.ts'
import type { Basis } from '../verify/block-header.ts'
import { asMember, explain, type Labelled } from './explain.ts'
import { hasEffect } from './http-status.ts'
import type { EndSpan } from './tracing.ts'

export interface ClientCall {
  /** As JSON text. A notification has none. */
  readonly id: string | undefined
  /** Absent where the item is not a JSON-RPC call. */
  readonly method: string | undefined
  readonly params: unknown
}

/** What the calls of one message share. */
export interface MessageContext {
  readonly chain: NodeClient
  readonly request: RequestContext
  readonly session?: Session
  readonly key: ApiKeyConfig | undefined
  /** Whether each reply is to explain itself. */
  readonly explains: boolean
  /** Whether each answer is to be signed. */
  readonly attests: boolean
  readonly startSpan: ((method: string) => EndSpan | undefined) | undefined
  /** Counts calls against the rate limit. Returns the ms that the caller must wait, or 0. */
  readonly throttle: (calls: number) => number
  /** Counts a reply against what its client may leave unread. False if there is no room. */
  readonly reserve: (size: number, mustFit: boolean) => boolean
  /** Every call gets this error in place of an answer. */
  readonly rejection?: RpcError | undefined
}

export interface CallReply {
  readonly json: JsonChunks
  readonly outcome: Assurance | 'refused' | 'error'
  readonly basis?: Basis | undefined
  readonly attestation?: Attestation | undefined
}

/** An error in place of a shorter reply would save nothing. */
const MIN_REFUSED_SIZE = 1024
const NO_ROOM: RpcError = refusalError('too many replies are waiting to be read', 'overloaded')
export const RATE_LIMITED: RpcError = new RpcError(LIMIT_EXCEEDED, 'rate limit exceeded')
const NO_KEY: Attestation = { unsigned: 'this server has no attest.key' }
const FORBIDDEN: RpcError = new RpcError(METHOD_NOT_FOUND, 'the method is not available with this API key')

export async function answerCall(context: MessageContext, call: ClientCall): Promise<CallReply> {
  const { chain, session, key, explains, attests } = context
  const { id = 'null', method: name = '', params } = call
  const { metrics, config, log } = chain
  // Only names from the method table become labels, so that no client can add a series.
  const method = chain.methods.has(name) ? name : 'unknown'
  const start = performance.now()
  const endSpan = context.startSpan?.(method)
  const request = explains || endSpan ? traced(context.request) : context.request
  let said: Labelled
  let reply: CallReply
  try {
    if (context.rejection) throw context.rejection
    if (!name) throw new RpcError(INVALID_REQUEST, 'invalid request')
    if (!allowsMethod(key, name)) throw FORBIDDEN
    const answer = await (chain.shadow ?? chain).call(name, params, request, session)
    const json = [`{"jsonrpc":"2.0","id":${id},"result":`, ...answer.json, '}']
    const attestation = attests
      ? ((await chain.attester?.attest({ method, params }, answer, request)) ?? NO_KEY)
      : undefined
    if (attestation) json.splice(-1, 0, `,"attestation":${stringifyJson(attestation)}`)
    said = answer
    reply = { json, outcome: answer.assurance, basis: chain.basisOf(answer), attestation }
  } catch (thrown) {
    const error = toRpcError(thrown, name, log, request.id)
    said = error
    reply = { ...errorReply(id, error), basis: chain.basisOf(error) }
  }
  const explanation = request.trace && explain(chain, said, request, start)
  if (explanation && explains) reply = { ...reply, json: [...reply.json.slice(0, -1), `${asMember(explanation)}}`] }
  const size = sizeOf(reply.json)
  if (!context.reserve(size, size < MIN_REFUSED_SIZE || hasEffect(call))) reply = errorReply(id, NO_ROOM)

  const { outcome, basis } = reply
  const ms = performance.now() - start
  metrics.requests.inc({ chain: config.name, method, outcome })
  if (basis) metrics.countAnswer(config.name, basis)
  metrics.requestDuration.observe({ chain: config.name, method }, ms / 1000)
  if (key?.name) {
    const denial = said === RATE_LIMITED ? 'throttled' : said === FORBIDDEN ? 'forbidden' : undefined
    metrics.keyRequests.inc({ key: key.name, chain: config.name, outcome: denial ?? outcome })
  }
  const code = said instanceof RpcError ? said.code : undefined
  log.debug(
    {
      requestId: request.id,
      key: key?.name,
      method,
      outcome,
      code,
      basis,
      block: said.block?.number,
      ms: Math.round(ms),
    },
    'answered a call',
  )
  if (explanation) endSpan?.(explanation, outcome, key?.name)
  return reply
}

/** Like that of a result, its last chunk is the closing brace. */
export function errorReply(id: string, { code, message, data, assurance }: RpcError): CallReply {
  const json = [`{"jsonrpc":"2.0","id":${id},"error":${stringifyJson({ code, message, data })}`, '}']
  return { json, outcome: assurance ?? (code === REFUSED ? 'refused' : 'error') }
}
