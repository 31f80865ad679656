import type { Lane } from '../runtime/request.ts'
import { Claimed, isRecord } from '../verify/claims.ts'
import type { Reply } from '../verify/reply.ts'
import { classify } from './classify.ts'

export interface Call {
  readonly method: string
  readonly params: readonly unknown[]
  /** For the metrics, in place of a method that a client has made up. */
  readonly label?: string | undefined
  /** Is given the `attestation` of a reply, where only its result is returned. */
  onAttestation?(attestation: unknown): void
}

/** The method of what a provider pushes. */
export const PUSHED = 'eth_subscription'
export type OnBytes = (size: number, method: string) => void

/** One way to reach one provider. */
export interface Transport {
  /** Resolves with the call's `result`. Rejects only with a `CallFailure`, and promptly once `signal` aborts. */
  send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown>
  /** The same on the data lane, for a result that may be large, and is then left unparsed. */
  sendLarge?(call: Call, signal: AbortSignal): Promise<Reply>
  /** The results in order. Rejects with the first failure among them. */
  sendBatch?(calls: readonly Call[], signal: AbortSignal): Promise<unknown[]>
  /** Where the provider can push: calls `onHead` when it says that it has a new block. Without one, stops that. */
  watchHeads?(onHead: (() => void) | undefined): void
  /** Calls `onBytes` with the size of all that arrives from now on, after decompression, and its call's label. */
  countBytes?(onBytes: OnBytes): void
  close(): Promise<void>
}

/** A header with the hashes of 100,000 transactions fits. */
const MAX_HEAD_REPLY_SIZE = 8 * 1024 * 1024

export function replyLimitOn(lane: Lane, maxReplySize: number): number {
  return lane === 'head' ? Math.min(MAX_HEAD_REPLY_SIZE, maxReplySize) : maxReplySize
}

/** For a transport's methods that return bare results. */
export function resultFor(call: Call, { unchecked, attestation }: Claimed): unknown {
  call.onAttestation?.(attestation)
  return unchecked
}

/** The `result` of a parsed reply. Throws a `CallFailure` if it has none. */
export function resultIn(reply: unknown, text: string, status: number, retryAfter?: string): Claimed {
  // Infura throttles an item of a batch with an error that has no wrapper.
  const error = isRecord(reply) ? (reply.error ?? ('code' in reply && !('result' in reply) ? reply : undefined)) : text
  if (status === 200 && isRecord(reply) && 'result' in reply && !error)
    return new Claimed(reply.result, reply.attestation)
  throw classify({ status, retryAfter, error: error ?? text })
}
