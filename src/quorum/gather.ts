import { type Agreed, backedBy, type Estimated } from './assured.ts'
import { firstVerified } from './first-verified.ts'
import type { HedgedRequest, UpstreamResult } from './hedged-request.ts'
import { commonError, errorsIn, meaningOfError, type Outcome } from './outcome.ts'
import { largestGroup } from './vote.ts'
import { countOperators } from './voters.ts'

const LEAST_GRACE_MS = 500

/**
 * For results that are combined: asks everyone, needs a quorum of results, and waits briefly for the rest.
 * It returns at once, even short of a quorum, when a result `isDecisive`.
 */
export async function gather<T>(
  hedged: HedgedRequest<T>,
  isDecisive?: (value: T) => boolean,
): Promise<UpstreamResult<T>[]> {
  const { upstreams } = hedged
  const start = performance.now()
  let graceEnd: number | undefined
  for (;;) {
    const { results } = hedged
    if (results.some(({ value }) => isDecisive?.(value))) return results
    if (upstreams.isQuorum(results)) {
      const now = performance.now()
      graceEnd ??= now + Math.min(Math.max(LEAST_GRACE_MS, (now - start) / 2), upstreams.timeouts.grace)
      if (now >= graceEnd || !hedged.awaitsMore) return results
      for (const upstream of hedged.askable) if (!hedged.failuresOf(upstream)) hedged.ask(upstream)
    } else {
      hedged.refuseUnlessPossible(countOperators(results))
      hedged.askAll()
    }
    await hedged.progress(graceEnd)
  }
}

/** What all the results have in common, as `read` finds it. Throws the refusal unless they come from a quorum. */
export function agreedAmong<T, U>(
  hedged: HedgedRequest<T>,
  results: readonly UpstreamResult<T>[],
  read: (values: T[]) => U,
): Agreed<U> {
  return backedBy(hedged, results, 'agreed', read(results.map(({ value }) => value)))
}

/**
 * The highest number that a quorum has reached. A liar's low number beside one true one would decide that, so while
 * the numbers differ, a slow upstream is worth a longer wait.
 */
export async function highestReached<T>(
  hedged: HedgedRequest<T>,
  read: (value: T) => number,
): Promise<Estimated<number>> {
  const givesUpAt = performance.now() + hedged.upstreams.timeouts.tieBreak
  await gather(hedged)
  for (;;) {
    const { results } = hedged
    const highest = hedged.upstreams.quorumHighest(results, ({ value }) => read(value)) as number
    const mayRise = results.some(({ value }) => read(value) > highest)
    if (!mayRise || !hedged.awaitsTieBreak || performance.now() >= givesUpAt)
      return backedBy(hedged, results, 'estimated', highest)
    hedged.askAll()
    await hedged.progress(givesUpAt)
  }
}

/**
 * For what may not exist: one upstream that has it beats any number of nulls, and null needs a quorum. A result that
 * is not decisive is given only once the others have had their chance.
 */
export async function seek<T>(
  hedged: HedgedRequest<T | null>,
  isDecisive: (value: T) => boolean = () => true,
): Promise<{ found: T } | { absent: Agreed<null> }> {
  const decides = (value: T | null): boolean => value !== null && isDecisive(value)
  const { value } = await firstVerified(hedged)
  if (decides(value)) return { found: value as T }
  hedged.askAll()
  const results = await gather(hedged, decides)
  const values = results.map((result) => result.value)
  const found = values.find(decides) ?? values.find((each) => each !== null)
  return found ? { found } : { absent: agreedAmong(hedged, results, () => null) }
}

/** Priority fees of a few wei differ by any ratio, and cost nothing. No call uses this little gas. */
const NEGLIGIBLE = 1000n

/** The median of the operators' numbers, or an error that a quorum gives. Never a mean, which one liar could move. */
export async function median(hedged: HedgedRequest<Outcome<bigint>>): Promise<Estimated<Outcome<bigint>>> {
  const givesUpAt = performance.now() + hedged.upstreams.timeouts.tieBreak
  await gather(hedged)
  for (;;) {
    const { results } = hedged
    const { quorum } = hedged.upstreams
    const outcomes = firstOfEachOperator(results)
    const numbers = outcomes.flatMap((each) => ('value' in each ? each.value : [])).sort((a, b) => (a < b ? -1 : 1))
    const errors = largestGroup(errorsIn(outcomes), meaningOfError)
    if (errors.length >= quorum && errors.length >= numbers.length)
      return backedBy(hedged, results, 'estimated', { error: commonError(errors) })
    const mayWait = performance.now() < givesUpAt && hedged.awaitsMore
    if (numbers.length >= quorum) {
      // Of an even number it is the higher, which is the safer for gas and fees.
      const value = numbers[numbers.length >> 1] as bigint
      const hasQuorumNearby =
        isNear(numbers.at(-quorum) as bigint, value) && isNear(value, numbers[quorum - 1] as bigint)
      if (hasQuorumNearby || (numbers.length > 2 && !mayWait)) return backedBy(hedged, results, 'estimated', { value })
    }
    hedged.askAll()
    await hedged.progress(mayWait ? givesUpAt : undefined)
  }
}

/** Whether `high` is at most 25% above `low`. */
function isNear(low: bigint, high: bigint): boolean {
  return high <= low + low / 4n || high <= NEGLIGIBLE
}

/** Where honest nodes differ, as on estimates, an operator does not abstain: its first result is its vote. */
export function firstOfEachOperator<T>(results: readonly UpstreamResult<T>[]): T[] {
  return [...new Map(results.toReversed().map(({ upstream, value }) => [upstream.operator, value])).values()]
}
