import { operatorsOf } from '../config/operators.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { type Agreed, backedBy } from './assured.ts'
import type { HedgedRequest, UpstreamResult } from './hedged-request.ts'
import { mayRecover } from './lost-data.ts'
import { countOperators, withoutAbstentions } from './voters.ts'

export interface VoteResult<T> {
  readonly winner: Agreed<T>
  /** The results that carried it, one for each operator. They mean the same, but may be spelt differently. */
  readonly backing: Agreed<readonly T[]>
  readonly operators: readonly string[]
  /** The results that differ from it. */
  readonly dissent: readonly UpstreamResult<T>[]
}

/** The results as they are to be counted. It is the last round if no quorum agrees, and everyone has been heard. */
export type VotesOf<T> = (results: UpstreamResult<T>[], isLastRound: boolean) => UpstreamResult<T>[]

/**
 * For what nothing can prove: asks as few operators as could make a quorum, and more as they fail or differ.
 * Two results are the same if `meaningOf` gives the same text for them.
 */
export async function vote<T>(
  hedged: HedgedRequest<T>,
  meaningOf: (value: T) => string,
  votesOf?: VotesOf<T>,
): Promise<VoteResult<T>> {
  const differ = (a: UpstreamResult<T>, b: UpstreamResult<T>): boolean => meaningOf(a.value) !== meaningOf(b.value)
  const leadersOf = (all: readonly UpstreamResult<T>[]): UpstreamResult<T>[] => {
    const counted = withoutAbstentions(completeResults(hedged, all), differ)
    const votes = hedged.upstreams.operators.flatMap(
      (operator) => counted.find(({ upstream }) => upstream.operator === operator) ?? [],
    )
    return largestGroup(votes, ({ value }) => meaningOf(value))
  }
  let givesUpAt = Number.POSITIVE_INFINITY
  for (;;) {
    const { quorum, timeouts } = hedged.upstreams
    const hasEnough = hedged.upstreams.isQuorum(hedged.results)
    if (hasEnough) givesUpAt = Math.min(givesUpAt, performance.now() + timeouts.tieBreak)
    const awaitsOthers = !!votesOf && (!hasEnough || mayHearMore(hedged, givesUpAt))
    let results = votesOf?.(hedged.results, false) ?? hedged.results
    let leading = leadersOf(results)
    if (votesOf && leading.length < quorum && !awaitsOthers) {
      results = votesOf(hedged.results, true)
      leading = leadersOf(results)
    }
    const [first] = leading
    if (first && leading.length >= quorum) {
      const dissent = results.filter((result) => differ(result, first))
      const values = leading.map(({ value }) => value)
      const agreeing = withoutAbstentions(results, differ).filter((result) => !differ(result, first))
      return {
        winner: backedBy(hedged, leading, 'agreed', first.value),
        backing: backedBy(hedged, leading, 'agreed', values),
        operators: operatorsOf(agreeing.map(({ upstream }) => upstream)),
        dissent,
      }
    }
    hedged.refuseUnlessPossible(awaitsOthers ? countOperators(hedged.results) : leading.length)
    askMoreOperators(hedged, quorum - leading.length)
    await hedged.progress(awaitsOthers ? givesUpAt : undefined)
  }
}

/** Whether an operator that could still break a tie is slow, has asked for a short pause, or has failed only for now. */
function mayHearMore<T>(hedged: HedgedRequest<T>, until: number): boolean {
  const answered = operatorsOf(hedged.results.map(({ upstream }) => upstream))
  const mayReply = (upstream: Upstream): boolean =>
    upstream.client.isPaused ? upstream.client.pausedUntil < until : mayRecover(upstream, hedged.failuresOf(upstream))
  const others = hedged.upstreams.all.filter(({ operator }) => !answered.includes(operator))
  return performance.now() < until && (hedged.awaitsTieBreak || others.some(mayReply))
}

/** The items that share the commonest key. Of two groups of one size, the earlier. */
export function largestGroup<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  const keys = items.map(keyOf)
  const groups = keys.map((key) => items.filter((_, index) => keys[index] === key))
  return groups.sort((a, b) => b.length - a.length)[0] ?? []
}

/** Sees to it that `wanted` more operators are being asked. */
export function askMoreOperators<T>(hedged: HedgedRequest<T>, wanted: number): void {
  const { results, expected, askable } = hedged
  const asked = new Set(operatorsOf([...results.map(({ upstream }) => upstream), ...expected]))
  let lacking = wanted - countOperators(awaited(hedged))
  for (const { operator } of askable) {
    if (lacking <= 0 || asked.has(operator)) continue
    // All of an operator's upstreams are asked, or a contradiction between them would go unseen.
    for (const upstream of askable) if (upstream.operator === operator) hedged.ask(upstream)
    asked.add(operator)
    lacking--
  }
}

/** The results of those operators that have no other upstream still to be heard. */
export function completeResults<T>(
  hedged: HedgedRequest<T>,
  results: readonly UpstreamResult<T>[] = hedged.results,
): UpstreamResult<T>[] {
  const incomplete = operatorsOf(awaited(hedged))
  return results.filter(({ upstream }) => !incomplete.includes(upstream.operator))
}

/** The upstreams that their operator's vote waits for. One that has been timing out does not hold up its sibling. */
function awaited<T>(hedged: HedgedRequest<T>): Upstream[] {
  const answered = operatorsOf(hedged.results.map(({ upstream }) => upstream))
  return hedged.expected.filter((upstream) => !answered.includes(upstream.operator) || !hedged.isSilent(upstream))
}
