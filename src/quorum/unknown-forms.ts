import type { ChainConfig } from '../config/config.ts'
import type { UnknownFormStatus } from '../runtime/status.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { VERSION } from '../runtime/version.ts'
import type { Fault } from '../upstream/failure.ts'
import type { BlockName } from '../upstream/query-subject.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { UnknownForm } from '../verify/errors.ts'
import type { ChainRules } from '../verify/families/family.ts'
import { familyWithType } from '../verify/families/index.ts'
import { Refusal, WRONG_FAMILY_HINT } from './refusal.ts'

const MAX_KEPT = 20

/** A quorum shows a form that the chain's rules lack, so there will be no proof. */
export class UnknownFormRefusal extends Refusal {
  /** Whether the caller may have the quorum vote instead. */
  mayVote = false
}

/** For `.catch` on a proof that a vote can stand in for. */
export function ignoreIfVotable(error: unknown): undefined {
  if (!(error instanceof UnknownFormRefusal && error.mayVote)) throw error
  return undefined
}

export interface UnknownFormsDeps extends Telemetry {}

interface Voters {
  readonly rules: ChainRules
  isQuorum(voters: readonly Upstream[]): boolean
}

/** Decides what becomes of a form that a quorum shows and the rules lack, and tells the operator. */
export class UnknownForms {
  /** By form. */
  readonly seen: Map<string, UnknownFormStatus> = new Map()
  /** Set once a quorum has shown logs that a header leaves out. From then on no root or bloom proves absence. */
  outsideRoots: UnknownForm | undefined
  /** Some block's contents have been voted on for their form. */
  hasVotedBlocks = false
  readonly #config: Pick<ChainConfig, 'name' | 'minAssurance' | 'anchor'>
  readonly #voters: Voters
  readonly #deps: UnknownFormsDeps

  constructor(config: Pick<ChainConfig, 'name' | 'minAssurance' | 'anchor'>, voters: Voters, deps: UnknownFormsDeps) {
    this.#config = config
    this.#voters = voters
    this.#deps = deps
  }

  get mayVote(): boolean {
    return this.#voters.rules.certainty !== 'strict' && this.#config.minAssurance !== 'proven'
  }

  /** The unknown form that a quorum has sent, if there is one. One upstream can never bring about a vote. */
  shownBy(faults: ReadonlyMap<Upstream, Fault | undefined>): UnknownForm | undefined {
    const forms = [...faults.values()].filter((fault) => fault instanceof UnknownForm)
    const senders = ({ message }: UnknownForm): Upstream[] =>
      [...faults].flatMap(([upstream, fault]) => (fault?.message === message ? upstream : []))
    return forms.find((form) => this.#voters.isQuorum(senders(form)))
  }

  /** For a form that a quorum has shown, or that is in proven data. It is logged once. */
  note(found: UnknownForm, block: BlockName): void {
    const { form, check, details } = found
    const { log, metrics } = this.#deps
    const isVoted = this.mayVote
    // On an anchored chain, a quorum must not be able to switch off the proofs of signed blocks.
    if (this.#voters.rules.certainty !== 'strict' && details.isOutsideRoots && !this.#config.anchor)
      this.outsideRoots = found
    this.hasVotedBlocks ||= isVoted && check !== 'stateRoot'
    const outcome = isVoted ? 'voted' : 'refused'
    metrics.unknownForms.inc({ chain: this.#config.name, outcome })
    if (this.seen.has(form) || this.seen.size >= MAX_KEPT) return
    const advice = this.#adviceOn(found)
    this.seen.set(form, { form, block, time: new Date().toISOString(), outcome, advice })
    log.warn(
      { block },
      `a quorum shows ${form} that verirpc does not know, so it is ${isVoted ? 'voted on' : outcome}. ${advice}`,
    )
  }

  /** Notes the form, and gives the error to throw. */
  refusal(found: UnknownForm, block: BlockName, faults?: ReadonlyMap<Upstream, Fault>): UnknownFormRefusal {
    this.note(found, block)
    const { family, certainty } = this.#voters.rules
    const problem = `block ${block} has ${found.form}, which the ${family.name} family does not know`
    const isForbidden = certainty !== 'strict' && !this.mayVote
    const refusal = isForbidden
      ? new UnknownFormRefusal(
          'belowMinAssurance',
          `${problem}. A vote would be only agreed, and minAssurance is proven`,
          faults,
        )
      : new UnknownFormRefusal('unverifiable', `${problem}. ${WRONG_FAMILY_HINT}`, faults)
    refusal.mayVote = this.mayVote
    return refusal
  }

  #adviceOn({ details: { type } }: UnknownForm): string {
    const { certainty } = this.#voters.rules
    const upgrade = `If the chain has forked, upgrade to a release after ${VERSION}`
    const other = type !== undefined && familyWithType(type)
    if (other) return `If it is an ${other} chain, set "family: ${other}". ${upgrade}`
    if (certainty === 'strict') return `${upgrade}; until then "family: opaque" serves it by vote`
    if (!this.mayVote) return `${upgrade}; until then "minAssurance: agreed" serves it by vote`
    return `${upgrade}. If all its blocks are like this, "family: opaque" saves calls, but proves nothing`
  }
}
