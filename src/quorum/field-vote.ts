// A vote on each field by itself, for blocks and receipts, in which honest clients differ by a key or two.

import type { Json } from '../runtime/json.ts'
import type { IsEssential, Upstream } from '../upstream/upstream.ts'
import type { Claims } from '../verify/claims.ts'
import { NODE_SPECIFIC } from '../verify/header.ts'
import { isQuantityIn } from '../verify/quantities.ts'
import { type Agreed, backedBy } from './assured.ts'
import type { HedgedRequest, UpstreamResult } from './hedged-request.ts'
import { ABSENT, canonicalDecimal, canonicalValue, fieldOf, shapeOf } from './json-equivalence.ts'
import type { UpstreamSet } from './upstream-set.ts'
import { askMoreOperators, completeResults } from './vote.ts'
import { countOperators, withoutAbstentions } from './voters.ts'

const UNDECIDED: unique symbol = Symbol('undecided')
/** Deeper than any block or receipt. */
const MAX_DEPTH = 16
/** Honest clients compute these differently, and nothing rests on them. */
const TRIVIAL: readonly string[] = ['size', 'totalDifficulty']

/**
 * Every value in the result has a quorum, and so has every absence, except that of a key which is not essential and
 * which only some know. A disputed value is decided by another operator. If none does, the vote fails, unless honest
 * nodes may differ so: then the key is left out. `fieldsOf` gives what a result votes for, if anything.
 */
export async function voteOnFields<T>(
  hedged: HedgedRequest<T>,
  isEssential: IsEssential,
  fieldsOf: (value: T) => unknown = (value) => value,
): Promise<Agreed<Json>> {
  const { upstreams, query } = hedged
  const givesUpAt = performance.now() + upstreams.timeouts.grace
  for (;;) {
    // Were a late upstream given up at once, a liar could drop a key whenever the tie-breaker was slow.
    const awaitsLate = performance.now() < givesUpAt && hedged.pending.some((upstream) => !hedged.isSilent(upstream))
    const results = completeResults(hedged)
      .map(({ upstream, value }) => ({ upstream, value: fieldsOf(value) }))
      .filter(({ value }) => value !== undefined)
    if (upstreams.isQuorum(results)) {
      const isLastRound =
        !awaitsLate &&
        hedged.expected.length === 0 &&
        hedged.askable.every((upstream) => hedged.failuresOf(upstream) || upstream.problem)
      const tally = new FieldTally(upstreams, isEssential, isLastRound)
      const value = tally.decide(results, { key: '', isEssential: true, isQuantity: false }, 0)
      if (value !== UNDECIDED) {
        if (query.method) for (const upstream of tally.dissenters) upstream.dissented(query.method, query, isEssential)
        return backedBy(hedged, results, 'agreed', value as Json)
      }
    }
    askMoreOperators(hedged, Math.max(1, upstreams.quorum - countOperators(results)))
    await hedged.progress(awaitsLate ? givesUpAt : undefined)
  }
}

interface VotedField {
  readonly key: string
  readonly isEssential: boolean
  readonly isQuantity: boolean
}

class FieldTally {
  readonly dissenters = new Set<Upstream>()
  readonly #upstreams: UpstreamSet
  readonly #isEssential: IsEssential
  /** No further upstream will reply. */
  readonly #isLastRound: boolean

  constructor(upstreams: UpstreamSet, isEssential: IsEssential, isLastRound: boolean) {
    this.#upstreams = upstreams
    this.#isEssential = isEssential
    this.#isLastRound = isLastRound
  }

  decide(results: readonly UpstreamResult<unknown>[], field: VotedField, depth: number): unknown {
    const { key, isEssential } = field
    const votes = results.map(({ upstream, value }) => ({
      upstream,
      value,
      shape: shapeOf(value, (each) => spell(each, field)),
    }))
    const counted = withoutAbstentions(votes, (a, b) => a.shape !== b.shape)
    const winner = votes.find(({ shape }) => this.#upstreams.isQuorum(counted.filter((each) => each.shape === shape)))
    if (!winner) {
      // Under a key that is not known, padding may be a client's habit or a part of the bytes, so neither is served.
      const given = votes.flatMap(({ value, shape }) => (shape === ABSENT ? [] : shapeOf(value, spellAsNumber)))
      const isDisputed = new Set(given).size > 1 && !NODE_SPECIFIC.includes(key)
      return TRIVIAL.includes(key) || (this.#isLastRound && !isEssential && !isDisputed) ? undefined : UNDECIDED
    }
    const backers = votes.filter(({ shape }) => shape === winner.shape)
    if (winner.shape === ABSENT) {
      const nulls = backers.filter(({ value }) => value === null)
      return (isEssential ? nulls.length > 0 : this.#upstreams.isQuorum(nulls)) ? null : undefined
    }
    for (const { upstream, shape } of TRIVIAL.includes(key) || NODE_SPECIFIC.includes(key) ? [] : votes) {
      if (shape !== winner.shape && (isEssential || shape !== ABSENT)) this.dissenters.add(upstream)
    }
    if (typeof winner.value !== 'object') return JSON.parse(winner.shape)
    return depth < MAX_DEPTH ? this.#decideParts(backers as UpstreamResult<Claims>[], field, depth + 1) : UNDECIDED
  }

  #decideParts(backers: readonly UpstreamResult<Claims>[], whole: VotedField, depth: number): unknown {
    const isList = Array.isArray(backers[0]?.value)
    const parts: [string, unknown][] = []
    for (const name of new Set(backers.flatMap(({ value }) => Object.keys(value)))) {
      const results = backers.map(({ upstream, value }) => ({ upstream, value: fieldOf(value, name) }))
      const isEssential = isList || backers.some(({ value }) => this.#isEssential(name, value))
      const isQuantity = isList ? whole.isQuantity : backers.every(({ value }) => isQuantityIn(name, value))
      const part = this.decide(results, { key: isList ? whole.key : name, isEssential, isQuantity }, depth)
      if (part === UNDECIDED) return UNDECIDED
      if (part !== undefined || isList) parts.push([name, part])
    }
    return isList ? parts.map(([, part]) => part) : Object.fromEntries(parts)
  }
}

function spell(scalar: unknown, { key, isQuantity }: VotedField): string {
  return JSON.stringify(canonicalValue(canonicalDecimal(scalar, key), isQuantity))
}

function spellAsNumber(scalar: unknown): string {
  return JSON.stringify(canonicalValue(typeof scalar === 'number' ? `0x${scalar.toString(16)}` : scalar, true))
}
