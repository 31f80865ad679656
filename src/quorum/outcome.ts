// A call ends in a value or in an error, and a quorum may agree on either.

import { hideUrls } from '../config/config-error.ts'
import {
  type ExecutionError,
  INVALID_PARAMS,
  REVERTED,
  SERVER_ERROR,
  withoutSimulationCode,
} from '../upstream/execution-error.ts'
import { type CallFailure, isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream } from '../upstream/upstream.ts'

export interface CallError extends ExecutionError {
  /** The upstream's own words, where they are in no known dialect. */
  readonly quote?: string
}

export type Outcome<T> = { readonly value: T } | { readonly error: CallError }

/** Internal errors and timeouts say nothing about the call. */
const PASSING_CODES: ReadonlySet<number> = new Set([-32603, -32002, -32005, -32016, -32017])
const PASSING_WORDS =
  /time(d)? ?out|deadline|cancel|overload|internal|unavailable|unable|cannot fulfill|try again|retry|busy|crash/i
const LONGEST_QUOTE = 256

/**
 * Makes an error about the call, such as a revert, a result that can be voted on. An error in unknown words may be a
 * passing fault or mean "no such block", so it must come twice, and from an upstream that has reached `height`.
 */
export function catchingErrors<T>(
  call: (send: Send, upstream: Upstream) => Promise<T>,
  height = 0,
): (send: Send, upstream: Upstream) => Promise<Outcome<T>> {
  const lastErrors = new Map<Upstream, string>()
  return async (send, upstream) => {
    try {
      return { value: await call(send, upstream) }
    } catch (failure) {
      if (isFailure(failure, 'judged')) return { error: failure.details.executionError as ExecutionError }
      const error =
        isFailure(failure, 'rejected', 'error') && (height === 0 || upstream.hasReached(height))
          ? unknownError(failure)
          : undefined
      if (!error) throw failure
      if (error.code === INVALID_PARAMS || lastErrors.get(upstream) === meaningOfError(error)) return { error }
      lastErrors.set(upstream, meaningOfError(error))
      throw failure
    }
  }
}

export function errorsIn(outcomes: readonly Outcome<unknown>[]): CallError[] {
  return outcomes.flatMap((outcome) => ('error' in outcome ? outcome.error : []))
}

export function meaningOfError(error: CallError): string {
  const { code, message, data, quote } = withoutSimulationCode(error)
  return JSON.stringify(['error', code, message, data, code === INVALID_PARAMS ? undefined : quote?.toLowerCase()])
}

/** What to tell the client, given each operator's error. Unknown words are passed on only if several used the same. */
export function commonError(errors: readonly CallError[]): ExecutionError {
  const first = errors[0] as CallError
  const { quote, exact, ...error } = errors.every(({ code }) => code === first.code)
    ? first
    : withoutSimulationCode(first)
  if (exact && errors.every((other) => other.exact === exact)) return { ...error, message: hideUrls(exact) }
  const isShared = quote && errors.length > 1 && errors.every((other) => other.quote === quote)
  return isShared ? { ...error, message: hideUrls(quote) } : error
}

/** Whether the node gave an error of its own, and none that is known to pass. */
export function isLasting({ details: { nodeError } }: CallFailure): boolean {
  return !!nodeError && !PASSING_CODES.has(nodeError.code) && !PASSING_WORDS.test(nodeError.message)
}

function unknownError(failure: CallFailure): CallError | undefined {
  const { nodeError } = failure.details
  if (!nodeError || !isLasting(failure)) return undefined
  const message = nodeError.code === INVALID_PARAMS ? 'invalid params' : 'the upstreams rejected the request'
  // It is no revert, or it would have been read as one.
  return {
    code: nodeError.code === REVERTED ? SERVER_ERROR : nodeError.code,
    message,
    quote: nodeError.message.slice(0, LONGEST_QUOTE),
  }
}
