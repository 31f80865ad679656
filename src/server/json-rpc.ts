import pMap from 'p-map'
import { INVALID_REQUEST, PARSE_ERROR, RESPONSE_TOO_LARGE, RpcError, refusalError } from '../rpc/errors.ts'
import { JSON_LIMITS, withKeys } from '../rpc/params.ts'
import { type JsonChunks, JsonTooComplex, parseJson, sizeOf, stringifyJson } from '../runtime/json.ts'
import type { Basis } from '../verify/block-header.ts'
import { isRecord } from '../verify/claims.ts'
import {
  answerCall,
  type CallReply,
  type ClientCall,
  errorReply,
  type MessageContext,
  RATE_LIMITED,
} from './answer-call.ts'
import { callsToAnswerFirst, hasEffect, httpStatus } from './http-status.ts'
import { jsonArrayOf } from './json-chunks.ts'

interface ClientMessage {
  readonly calls: readonly ClientCall[]
  readonly isBatch: boolean
}

interface MessageReply {
  /** Empty where the message held only notifications. */
  readonly json: JsonChunks
  readonly outcomes: readonly CallReply['outcome'][]
  /** The weakest among the calls that are about a block. */
  readonly basis?: Basis | undefined
  /** Only of a call that came alone. */
  readonly attestation?: CallReply['attestation']
  /** For HTTP, unless the caller must wait. */
  readonly status: number
  /** Above 0 where the caller is over its rate limit. */
  readonly waitMs: number
}

/** These two are Geth's defaults, which clients are built to stay under. */
export const MAX_BODY_SIZE: number = 5 * 1024 * 1024
const MAX_BATCH_LENGTH = 1000
const MAX_BATCH_REPLY_SIZE: number = 64 * 1024 * 1024
/** Calls of one batch that run at once. */
const BATCH_CONCURRENCY = 32
const NOT_RUN: RpcError = refusalError('it was not run, since a call in the same batch was refused', 'unavailable')
const ENVELOPE_KEYS: readonly string[] = ['jsonrpc', 'id', 'method', 'params']

/** The calls in a message, or the error to reply with if the whole of it is invalid. */
export function readMessage(text: string): ClientMessage | RpcError {
  try {
    return parseMessage(text)
  } catch (error) {
    if (error instanceof RpcError) return error
    throw error
  }
}

/** How many of a message's calls run at once. */
export function concurrencyOf(message: ClientMessage | RpcError): number {
  return message instanceof RpcError ? 1 : Math.min(message.calls.length, BATCH_CONCURRENCY)
}

/** Answers one JSON-RPC message, from HTTP or a WebSocket. */
export async function answerMessage(context: MessageContext, message: ClientMessage | RpcError): Promise<MessageReply> {
  if (message instanceof RpcError)
    return { json: errorReply('null', message).json, outcomes: ['error'], status: 200, waitMs: context.throttle(1) }
  const { calls, isBatch } = message
  const waitMs = context.rejection ? 0 : context.throttle(calls.length)
  if (waitMs > 0) context = { ...context, rejection: RATE_LIMITED }
  if (!isBatch) {
    const call = calls[0] as ClientCall
    const { json, outcome, basis, attestation } = await answerCall(context, call)
    if (call.id === undefined) return { json: [], outcomes: [], status: 200, waitMs }
    return { json, outcomes: [outcome], basis, attestation, status: outcome === 'refused' ? 503 : 200, waitMs }
  }
  const all = await answerBatch(context, calls)
  const replies = calls.flatMap(({ id, method }, index) =>
    id === undefined ? [] : { method, ...(all[index] as CallReply) },
  )
  const json = replies.length > 0 ? jsonArrayOf(replies.map((reply) => reply.json)) : []
  const basis = (replies.find((reply) => reply.basis === 'quorum') ?? replies.find((reply) => reply.basis))?.basis
  return { json, outcomes: replies.map(({ outcome }) => outcome), basis, status: httpStatus(replies), waitMs }
}

async function answerBatch(context: MessageContext, calls: readonly ClientCall[]): Promise<CallReply[]> {
  let size = 0
  let holdsEffects = false
  const answer = async (call: ClientCall): Promise<CallReply> => {
    // Only calls that have not started are refused: a filter's events cannot be had again.
    if (size > MAX_BATCH_REPLY_SIZE)
      return errorReply(call.id ?? 'null', new RpcError(RESPONSE_TOO_LARGE, 'response too large'))
    const reply = await answerCall(holdsEffects && hasEffect(call) ? { ...context, rejection: NOT_RUN } : context, call)
    size += sizeOf(reply.json)
    return reply
  }
  // Nothing is sent or drained until it is known that the client will read the reply. A WebSocket has no status.
  const first = context.session ? [] : callsToAnswerFirst(calls.filter(({ id }) => id !== undefined))
  const answered = new Map(
    await pMap(first, async (call) => [call, await answer(call)] as const, { concurrency: BATCH_CONCURRENCY }),
  )
  holdsEffects = [...answered.values()].some(({ outcome }) => outcome === 'refused')
  // A call may rely on the sends before it, as it could on a node that runs a batch in order.
  let sends: Promise<unknown> = Promise.resolve()
  const answerInOrder = (call: ClientCall): Promise<CallReply> => {
    if (call.method !== 'eth_sendRawTransaction') return sends.then(() => answer(call))
    const reply = answer(call)
    sends = Promise.all([sends, reply])
    return reply
  }
  return pMap(calls, (call) => answered.get(call) ?? answerInOrder(call), { concurrency: BATCH_CONCURRENCY })
}

/** Splits a JSON-RPC message into calls. Throws the `RpcError` to reply with if the whole message is invalid. */
function parseMessage(text: string): ClientMessage {
  const message = parse(text)
  const isBatch = Array.isArray(message)
  const items: unknown[] = isBatch ? message : [message]
  if (items.length === 0) throw new RpcError(INVALID_REQUEST, 'empty batch')
  if (items.length > MAX_BATCH_LENGTH) {
    throw new RpcError(INVALID_REQUEST, `batch too large: the limit is ${MAX_BATCH_LENGTH} calls`)
  }
  return { calls: items.map(readCall), isBatch }
}

function parse(text: string): unknown {
  try {
    return parseJson(text, JSON_LIMITS)
  } catch (error) {
    if (error instanceof JsonTooComplex) throw new RpcError(INVALID_REQUEST, `invalid request: ${error.message}`)
    throw new RpcError(PARSE_ERROR, 'parse error')
  }
}

function readCall(item: unknown): ClientCall {
  const { jsonrpc, id, method, params } = withKeys(isRecord(item) ? item : {}, ENVELOPE_KEYS)
  const hasValidId = id === null || typeof id !== 'object'
  const idText = hasValidId ? stringifyJson(id) : undefined
  if (jsonrpc === '2.0' && hasValidId && typeof method === 'string' && method !== '')
    return { id: idText, method, params }
  return { id: idText ?? 'null', method: undefined, params: undefined }
}
