import { parseJson } from '../runtime/json.ts'
import type { Lane } from '../runtime/request.ts'
import type { TakeOnce } from '../runtime/take-once.ts'
import { isRecord } from '../verify/claims.ts'
import { classify } from './classify.ts'

export interface Call {
  readonly method: string
  readonly params: readonly unknown[]
}

/** One way to reach one provider. */
export interface Transport {
  /** Resolves with the call's `result`. Rejects only with a `CallFailure`, and promptly once `signal` aborts. */
  send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown>
  /** The same on the data lane, for a result that may be large. */
  sendLarge?(call: Call, signal: AbortSignal): Promise<TakeOnce<unknown>>
  /** The results in order. Rejects with the first failure among them. */
  sendBatch?(calls: readonly Call[], signal: AbortSignal): Promise<unknown[]>
  /** Where the provider can push: calls `onHead` when it says that it has a new block. Without one, stops that. */
  watchHeads?(onHead: (() => void) | undefined): void
  /** Calls `onBytes` with the size of all that arrives from now on, after decompression. */
  countBytes?(onBytes: (size: number) => void): void
  close(): Promise<void>
}

/** A `vmTrace` nests three levels for each of the EVM's 1,024 calls. Real replies spend over 16 bytes on a value. */
const REPLY_DEPTH = 3100
const BYTES_PER_VALUE = 16

/** A header with the hashes of 100,000 transactions fits. */
const MAX_HEAD_REPLY_SIZE = 8 * 1024 * 1024

export function replyLimitOn(lane: Lane, maxReplySize: number): number {
  return lane === 'head' ? Math.min(MAX_HEAD_REPLY_SIZE, maxReplySize) : maxReplySize
}

/** Undefined for what is not JSON, or is too complex to be an honest reply. */
export function parseReply(text: string, maxReplySize: number): unknown {
  try {
    return parseJson(text, { depth: REPLY_DEPTH, values: maxReplySize / BYTES_PER_VALUE })
  } catch {
    return undefined
  }
}

/** The `result` of a parsed reply. Throws a `CallFailure` if it has none. */
export function resultIn(reply: unknown, text: string, status: number, retryAfter?: string): unknown {
  // Infura throttles an item of a batch with an error that has no wrapper.
  const error = isRecord(reply) ? (reply.error ?? ('code' in reply && !('result' in reply) ? reply : undefined)) : text
  if (status === 200 && isRecord(reply) && 'result' in reply && !error) return reply.result
  throw classify({ status, retryAfter, error: error ?? text })
}
