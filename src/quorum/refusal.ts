import type { Hex } from '../runtime/bytes.ts'
import { type Fault, isFailure } from '../upstream/failure.ts'
import type { QuerySubject } from '../upstream/query-subject.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { BlockRef } from '../verify/block-header.ts'
import { Mismatch, Unverifiable } from '../verify/errors.ts'
import { countOperators, type FromUpstream } from './voters.ts'

/** Sent to clients as `data.reason`. */
export type RefusalReason =
  | 'notReady'
  | 'halted'
  | 'noQuorum'
  | 'unavailable'
  | 'verificationFailed'
  | 'unverifiable'
  | 'timeout'
  | 'overloaded'
  | 'belowMinAssurance'
  | 'belowMinBasis'

/** There is no verified answer now. The message names upstreams, and never quotes them. */
export class Refusal extends Error {
  readonly reason: RefusalReason
  /** What went wrong at each upstream that failed. */
  readonly faults: ReadonlyMap<Upstream, Fault>

  constructor(reason: RefusalReason, message: string, faults: ReadonlyMap<Upstream, Fault> = new Map()) {
    super(message)
    this.reason = reason
    this.faults = faults
  }
}

/** The block being read has left the chain, and the upstreams do not supply it. The read is to be done again. */
export class Orphaned extends Refusal {
  readonly hash: Hex

  constructor({ number, hash }: BlockRef, faults?: ReadonlyMap<Upstream, Fault>) {
    super('unavailable', `a reorg replaced block ${number}`, faults)
    this.hash = hash
  }
}

/** A quorum no longer has the data. Asking again will not help, so clients get Geth's error in place of a refusal. */
export class Pruned extends Refusal {
  readonly subject: QuerySubject

  constructor(subject: QuerySubject, { message, faults }: Refusal) {
    super('unavailable', message, faults)
    this.subject = subject
  }
}

export function outOfTime(): Refusal {
  return new Refusal('timeout', 'the upstreams did not supply it in time')
}

export function reorged(): Refusal {
  return new Refusal('unavailable', 'a reorg replaced the blocks being read')
}

/** For `.catch` on work that the caller can do without. */
export function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error
  return undefined
}

export interface UpstreamOutcome extends FromUpstream {
  readonly answered: boolean
  readonly fault: Fault | undefined
}

export const WRONG_FAMILY_HINT =
  'If the chain has forked, upgrade verirpc. Otherwise the "family" setting may not fit it: try op-stack, arbitrum or polygon, or opaque, which votes on everything'

/** The refusal for a query that failed, with what happened at each upstream. */
export function explainRefusal(description: string, quorum: number, outcomes: readonly UpstreamOutcome[]): Refusal {
  const byUpstream = new Map(outcomes.flatMap(({ upstream, fault }) => (fault ? [[upstream, fault] as const] : [])))
  const faults = [...byUpstream.values()]
  const answered = outcomes.some((outcome) => outcome.answered)
  if (!answered && faults.length === 0 && outcomes.every(({ upstream }) => !upstream.problem)) return outOfTime()
  const details = outcomes.flatMap(({ upstream, answered, fault }) => {
    const detail = answered ? 'answered' : (fault?.message ?? upstream.problem)
    return detail ? `${upstream.name} ${detail}` : []
  })
  const opening = answered ? `no ${quorum} operators agree on` : 'no upstream could prove'
  const hint = !answered && suggestsWrongFamily(outcomes) ? `. ${WRONG_FAMILY_HINT}` : ''
  const message = `${opening} ${description}: ${details.join('; ')}${hint}`
  return new Refusal(answered ? 'noQuorum' : reasonFor(faults), message, byUpstream)
}

function reasonFor(faults: readonly Fault[]): RefusalReason {
  if (faults.some((fault) => fault instanceof Mismatch)) return 'verificationFailed'
  if (faults.some((fault) => fault instanceof Unverifiable)) return 'unverifiable'
  return faults.length > 0 && faults.every((fault) => isFailure(fault, 'timeout')) ? 'timeout' : 'unavailable'
}

/** True if all replies failed the same check, and either several operators sent them or their format is unknown. */
function suggestsWrongFamily(outcomes: readonly UpstreamOutcome[]): boolean {
  const checked = outcomes.filter(({ fault }) => fault instanceof Mismatch || fault instanceof Unverifiable)
  const isTelling = countOperators(checked) > 1 || checked[0]?.fault instanceof Unverifiable
  return isTelling && new Set(checked.map(({ fault }) => fault?.message)).size === 1
}
