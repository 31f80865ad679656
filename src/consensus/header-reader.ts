import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { largestGroup } from '../quorum/vote.ts'
import type { FromUpstream } from '../quorum/voters.ts'
import { asRecord, type Claims } from '../verify/claims.ts'
import { coverageOf } from '../verify/coverage.ts'
import { Malformed, Mismatch, UnknownForm } from '../verify/errors.ts'
import {
  Header,
  isForgery,
  type ReportedHeader,
  readUnhashed,
  unknownHeaderKeys,
  unknownLayout,
  verifyHeader,
} from '../verify/header.ts'
import { EMPTY_ROOT } from '../verify/trie.ts'
import { outsideRoots } from '../verify/unknown-forms.ts'
import type { CanonicalChain } from './canonical-chain.ts'

/** Reads one upstream's header. One of an unknown form is let through unhashed where a quorum may vote on it. */
export class HeaderReader {
  /** Whether a quorum's headers hash, and have keys beside the hashed ones that the family does not know. */
  hasOwnFields = false
  readonly #upstreams: UpstreamSet
  readonly #canonical: CanonicalChain
  /** The numbers of fields with which a quorum's headers have hashed. */
  readonly #layouts = new Set<number>()
  readonly #withOwnFields = new WeakSet<ReportedHeader>()

  constructor(upstreams: UpstreamSet, canonical: CanonicalChain) {
    this.#upstreams = upstreams
    this.#canonical = canonical
  }

  read(reply: unknown): ReportedHeader {
    const { rules, unknownForms } = this.#upstreams
    // Only a header that hashes can be held to a signature.
    const mayVote = unknownForms.mayVote && !this.#canonical.anchor?.followsHead
    let header: ReportedHeader
    try {
      header = verifyHeader(reply, rules.family)
    } catch (error) {
      if (!this.#mayBeUnknownForm(error, reply)) throw error
      const form = unknownLayout(rules.family)
      header = readUnhashed(reply as Claims, rules.family, form)
      if (this.isRefuted(header)) throw new Mismatch('blockHash')
      if (!mayVote) throw form
      return header
    }
    if (rules.certainty === 'strict' || coverageOf(header, rules) !== 'all') return header
    if (unknownHeaderKeys(reply as Claims, rules.family).length > 0) this.#withOwnFields.add(header)
    // A block that lists transactions under an empty root is not proven by that root, though it hashes.
    const { transactions } = reply as Claims
    const hasHidden =
      header.fields.transactionsRoot === EMPTY_ROOT && Array.isArray(transactions) && transactions.length > 0
    if (!hasHidden) return header
    const form = outsideRoots('transactionsRoot', rules)
    if (!mayVote) throw form
    return readUnhashed(reply as Claims, rules.family, form)
  }

  /** Whether some header of this chain can be taken from one upstream. */
  get canProve(): boolean {
    return this.#upstreams.rules.certainty === 'strict' || this.#layouts.size > 0
  }

  /**
   * Whether one upstream's header needs no vote. RLP has no names, so a field that a fork has added also hashes under
   * the name of Ethereum's next. Where forks are not refused, a quorum must first have shown a header of this length.
   */
  provesItself(header: ReportedHeader | null): header is Header {
    return (
      header instanceof Header && (this.#upstreams.rules.certainty === 'strict' || this.#layouts.has(layoutOf(header)))
    )
  }

  /** Only a header that proves itself is kept: parent walks use the cache without a vote. */
  cache(header: ReportedHeader): void {
    if (this.provesItself(header)) this.#canonical.headers.set(header.hash, header)
  }

  /** For a header that a quorum gave. */
  confirmLayout(header: ReportedHeader): void {
    if (header.encoded) this.#layouts.add(layoutOf(header))
  }

  /** Learns what a quorum's tips show of this chain's headers. */
  learnFrom(views: readonly (FromUpstream & { readonly tip: ReportedHeader })[]): void {
    this.hasOwnFields ||= this.#upstreams.isQuorum(views.filter(({ tip }) => this.#withOwnFields.has(tip)))
    const unconfirmed = views.filter(({ tip }) => tip.encoded && !this.provesItself(tip))
    const alike = largestGroup(unconfirmed, ({ tip }) => String(layoutOf(tip)))
    if (!this.#upstreams.isQuorum(alike)) return
    for (const { tip } of alike) {
      this.confirmLayout(tip)
      this.cache(tip)
    }
  }

  /** Whether another reply has shown which fields give this header's hash, and they are not these. */
  isRefuted(header: ReportedHeader): boolean {
    const real = !header.encoded && this.#canonical.cached(header.hash)
    return !!real && isForgery(header, real)
  }

  /** A header that misses its hash with known keys alone is a lie, once a quorum's headers have hashed. */
  #mayBeUnknownForm(error: unknown, reply: unknown): boolean {
    const { family, certainty } = this.#upstreams.rules
    if (error instanceof UnknownForm) return true
    if (certainty === 'strict' || !(error instanceof Mismatch || error instanceof Malformed)) return false
    return !this.canProve || unknownHeaderKeys(asRecord(reply, 'the block'), family).length > 0
  }
}

function layoutOf({ fields }: ReportedHeader): number {
  return Object.keys(fields).length
}
