import type { Reply } from '../verify/reply.ts'
import { CallFailure, orTimeout } from './failure.ts'
import type { Priority } from './priority-limiter.ts'
import type { RateLimitedClient } from './rate-limited-client.ts'
import type { Call } from './transport.ts'
import type { UnparsedAccount } from './unparsed-replies.ts'

/** A call for a block's content that was sent before the block's header was trusted. */
export interface EarlyCall {
  readonly call: Call
  readonly sentAt: number
  /** When its reply or failure came. */
  endedAt?: number
  /** For the one query that uses it, which waits until `signal` aborts. */
  take(signal: AbortSignal): Promise<Reply>
}

/** It fails as `busy`, which is not held against the upstream, if `request` ends or its reply has no room to wait. */
export function sendEarly(
  client: RateLimitedClient,
  call: Call,
  priority: Priority,
  request: AbortSignal,
  unparsed: UnparsedAccount,
): EarlyCall {
  let isSent = false
  const onSent = (): void => {
    isSent = true
  }
  const drop = (): Promise<never> => Promise.reject(new CallFailure('busy'))
  const reply = client.sendLarge(call, priority, request, onSent).then(
    (sent) => (unparsed.admit(sent) ? sent : drop()),
    (failure: unknown) => (request.aborted ? drop() : Promise.reject(failure)),
  )
  request.addEventListener('abort', unparsed.close)
  const take = (signal: AbortSignal): Promise<Reply> => {
    unparsed.close()
    return orTimeout(reply, signal, () => isSent)
  }
  const early: EarlyCall = { call, sentAt: performance.now(), take }
  const end = (): void => {
    early.endedAt = performance.now()
  }
  reply.then(end, end)
  return early
}
