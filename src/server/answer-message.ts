import pMap from 'p-map'
import { LIMIT_EXCEEDED, RESPONSE_TOO_LARGE, RpcError } from '../rpc/errors.ts'
import { answerCall, errorReply, type MessageContext, type Reply } from './answer-call.ts'
import { BATCH_CONCURRENCY, MAX_BATCH_REPLY_SIZE } from './limits.ts'
import { byteLengthOf, type JsonChunks, listOf } from './pieces.ts'
import { type ClientCall, type ClientMessage, readCalls } from './read-calls.ts'

export interface MessageReply {
  /** Empty where the message held only notifications. */
  readonly json: JsonChunks
  readonly outcomes: readonly Reply['outcome'][]
  /** Above 0 where the client is over its rate. */
  readonly waitMs: number
}

export interface Admission {
  /** Returns how long the client must wait, or 0. */
  charge(calls: number): number
  /** Every call gets this in place of an answer. */
  readonly objection?: RpcError | undefined
}

const RATE_LIMITED: RpcError = new RpcError(LIMIT_EXCEEDED, 'rate limit exceeded')

/** One JSON-RPC message in, its answer out, whatever carries them. */
export async function answerMessage(
  context: MessageContext,
  text: string,
  { charge, objection }: Admission,
): Promise<MessageReply> {
  let message: ClientMessage
  try {
    message = readCalls(text)
  } catch (error) {
    if (!(error instanceof RpcError)) throw error
    return { json: errorReply('null', error).json, outcomes: ['error'], waitMs: charge(1) }
  }
  const { calls, isBatch } = message
  const waitMs = objection ? 0 : charge(calls.length)
  const refusal = objection ?? (waitMs > 0 ? RATE_LIMITED : undefined)
  if (!isBatch) {
    const [call] = calls as [ClientCall]
    const { json, outcome } = await answerCall(context, call, refusal)
    return call.id === undefined ? { json: [], outcomes: [], waitMs } : { json, outcomes: [outcome], waitMs }
  }
  const replies = (await answerBatch(context, calls, refusal)).filter((_, index) => calls[index]?.id !== undefined)
  const json = replies.length > 0 ? listOf(replies.map((reply) => reply.json)) : []
  return { json, outcomes: replies.map(({ outcome }) => outcome), waitMs }
}

function answerBatch(
  context: MessageContext,
  calls: readonly ClientCall[],
  refusal: RpcError | undefined,
): Promise<Reply[]> {
  let size = 0
  const answer = async (call: ClientCall): Promise<Reply> => {
    // A reply that has been made is always sent: it may hold a filter's events, which cannot be had again.
    if (size > MAX_BATCH_REPLY_SIZE)
      return errorReply(call.id ?? 'null', new RpcError(RESPONSE_TOO_LARGE, 'response too large'))
    const reply = await answerCall(context, call, refusal)
    size += byteLengthOf(reply.json)
    return reply
  }
  // A call may rely on the sends before it, as it could on a node that runs a batch in order.
  let sends: Promise<unknown> = Promise.resolve()
  const answerInTurn = (call: ClientCall): Promise<Reply> => {
    if (call.method !== 'eth_sendRawTransaction') return sends.then(() => answer(call))
    const reply = answer(call)
    sends = Promise.all([sends, reply])
    return reply
  }
  return pMap(calls, answerInTurn, { concurrency: BATCH_CONCURRENCY })
}
