import { unlessAborted } from '../runtime/async.ts'
import { Malformed, Mismatch, Missing, Unverifiable } from '../verify/errors.ts'
import type { ExecutionError } from './execution-error.ts'

/** What each kind of failure means, and whether asking again may help. The words are ours, never the upstream's. */
const KINDS = {
  unreachable: { says: 'is unreachable', mayPass: true },
  timeout: { says: 'did not answer in time', mayPass: true },
  error: { says: 'answered with an error', mayPass: true },
  malformed: { says: 'sent a reply that is not JSON-RPC', mayPass: true },
  rateLimited: { says: 'asked for a pause', mayPass: true },
  behind: { says: 'does not have the block yet', mayPass: true },
  busy: { says: 'has too many calls waiting', mayPass: true },
  rejected: { says: 'rejected the parameters', mayPass: true },
  // An execution error. The kinds are labels of `verirpc_upstream_calls_total`, so their names are fixed.
  judged: { says: 'judged the call to fail', mayPass: false },
  overBudget: { says: 'has spent its budget', mayPass: false },
  denied: { says: 'refused the key or the plan', mayPass: false },
  pruned: { says: 'has pruned it', mayPass: false },
  unsupported: { says: 'does not offer the method', mayPass: false },
  tooBig: { says: 'found the request or its reply too big', mayPass: false },
} as const

export type FailureKind = keyof typeof KINDS

export interface FailureDetails {
  /** An HTTP status, or an error code from the system or from JSON-RPC: never free text. */
  readonly code?: string | undefined
  /** How long the provider asked to be left alone. */
  readonly waitMs?: number | undefined
  /** Whether it was the number of blocks that was too big, rather than what they hold; and the most that would do. */
  readonly isRangeLimit?: boolean | undefined
  readonly maxRange?: number | undefined
  readonly executionError?: ExecutionError | undefined
  /** The node's error as it came, for evidence and for observing. A function, so that no logger can print it. */
  readonly original?: (() => unknown) | undefined
  /** The upstream's own error. It may hold a URL or imitate anything, so it is never shown on one upstream's word. */
  readonly nodeError?: { readonly code: number; readonly message: string } | undefined
}

/** A call that brought no result. That is unavailability, and counted apart from falsehood. */
export class CallFailure extends Error {
  readonly kind: FailureKind
  readonly details: FailureDetails

  constructor(kind: FailureKind, details: FailureDetails = {}) {
    super(details.code ? `${KINDS[kind].says} (${details.code})` : KINDS[kind].says)
    this.kind = kind
    this.details = details
  }
}

/** A system error's message may hold the URL; its code cannot. */
export function unreachable(error: unknown): CallFailure {
  const { code } = error as { code?: unknown }
  return new CallFailure('unreachable', {
    code: typeof code === 'string' && /^[A-Z][A-Z\d_]+$/.test(code) ? code : undefined,
  })
}

/** Every way in which asking an upstream can go wrong. Any other error is a bug. */
export type Fault = CallFailure | Missing | Malformed | Mismatch | Unverifiable

export function isFault(error: unknown): error is Fault {
  return [CallFailure, Missing, Malformed, Mismatch, Unverifiable].some((kind) => error instanceof kind)
}

/**
 * A `TypeError` or the like while a reply is read is a bug here, but it must cost only that reply: JSON can hold values,
 * such as `{"toString":1}`, that no conversion survives.
 */
export function asFault(error: unknown): Fault | undefined {
  if (isFault(error)) return error
  const isTripped = [TypeError, RangeError, SyntaxError].some((kind) => error instanceof kind)
  return isTripped ? new Malformed('values that can be read') : undefined
}

export function mayPass(fault: Fault): boolean {
  return fault instanceof CallFailure
    ? KINDS[fault.kind].mayPass
    : fault instanceof Missing || fault instanceof Malformed
}

export function isFailure(fault: unknown, ...kinds: FailureKind[]): fault is CallFailure {
  return fault instanceof CallFailure && kinds.includes(fault.kind)
}

/** Stops waiting for a call that others share, and fails as a call of one's own would when `signal` aborts. */
export function orTimeout<T>(call: Promise<T>, signal: AbortSignal, isSent: () => boolean): Promise<T> {
  return unlessAborted(call, signal).catch((error: unknown) => {
    throw error === signal.reason ? new CallFailure(isSent() ? 'timeout' : 'busy') : error
  })
}
