import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { asRecord, type Claims } from '../verify/claims.ts'
import { Malformed, Mismatch, UnknownForm } from '../verify/errors.ts'
import {
  isForgery,
  type ReportedHeader,
  readUnhashed,
  unknownHeaderKeys,
  unknownLayout,
  verifyHeader,
} from '../verify/header.ts'
import { EMPTY_ROOT } from '../verify/ordered-root.ts'
import { outsideRoots } from '../verify/unknown-forms.ts'
import type { CanonicalChain } from './canonical-chain.ts'

/** Reads one upstream's header. One of an unknown form is let through unhashed where a quorum may vote on it. */
export class HeaderReader {
  readonly #upstreams: UpstreamSet
  readonly #canonical: CanonicalChain

  constructor(upstreams: UpstreamSet, canonical: CanonicalChain) {
    this.#upstreams = upstreams
    this.#canonical = canonical
  }

  read(reply: unknown): ReportedHeader {
    const { rules, unknownForms } = this.#upstreams
    let header: ReportedHeader
    try {
      header = verifyHeader(reply, rules.family)
    } catch (error) {
      if (!this.#mayBeUnknownForm(error, reply)) throw error
      const form = unknownLayout(rules.family)
      header = readUnhashed(reply as Claims, rules.family, form)
      if (this.isRefuted(header)) throw new Mismatch('blockHash')
      if (!unknownForms.mayVote) throw form
      return header
    }
    // A block that lists transactions under an empty root is not proven by that root, though it hashes.
    const { transactions } = reply as Claims
    const hasHidden =
      header.fields.transactionsRoot === EMPTY_ROOT && Array.isArray(transactions) && transactions.length > 0
    return hasHidden && rules.certainty === 'unknown' && unknownForms.mayVote
      ? readUnhashed(reply as Claims, rules.family, outsideRoots('transactionsRoot', rules))
      : header
  }

  /** Whether another reply has shown which fields give this header's hash, and they are not these. */
  isRefuted(header: ReportedHeader): boolean {
    const real = !header.encoded && this.#canonical.cached(header.hash)
    return !!real && isForgery(header, real)
  }

  /** A header that misses its hash with known keys alone is a lie, unless the chain is not known ever to hash so. */
  #mayBeUnknownForm(error: unknown, reply: unknown): boolean {
    const { family, certainty } = this.#upstreams.rules
    if (error instanceof UnknownForm) return true
    if (certainty === 'strict' || !(error instanceof Mismatch || error instanceof Malformed)) return false
    const isUnconfirmed = certainty === 'unknown' && !this.#canonical.hasHashedHead
    return isUnconfirmed || unknownHeaderKeys(asRecord(reply, 'the block'), family).length > 0
  }
}
