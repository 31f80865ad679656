import type { RequestContext } from '../runtime/request.ts'
import { CallFailure, type Fault } from '../upstream/failure.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { isRecord } from '../verify/claims.ts'

/** A node's result or error as it gave it, or why it gave neither. */
export type Forwarded =
  | { readonly value: unknown }
  | {
      readonly error: { readonly code: number; readonly message: string; readonly data?: unknown }
      readonly failure: CallFailure
    }
  | { readonly fault: Fault }

/** Sends a client's call to one upstream as it is, once, and checks nothing. */
export async function forward(upstream: Upstream, call: Call, request: RequestContext): Promise<Forwarded> {
  const run = (): Promise<Forwarded> =>
    upstream.client.send(call, 'prompt', request.signal).then(
      (value) => ({ value }),
      (failure: unknown) => {
        if (!(failure instanceof CallFailure)) throw failure
        const error = failure.details.original?.()
        if (!isRecord(error) || !Number.isSafeInteger(error.code)) throw failure
        return {
          failure,
          error: {
            code: error.code as number,
            message: typeof error.message === 'string' ? error.message : '',
            data: error.data,
          },
        }
      },
    )
  const outcome = await upstream.ask(
    { topic: 'forward', description: 'the unverified answer', block: 'latest', run },
    request,
  )
  return 'fault' in outcome ? outcome : outcome.value
}
