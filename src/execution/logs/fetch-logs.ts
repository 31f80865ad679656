import pMap from 'p-map'
import { toQuantity } from '../../runtime/bytes.ts'
import { CallFailure, isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { Range } from '../../verify/block-header.ts'
import { asList, asPresent } from '../../verify/claims.ts'
import { Missing } from '../../verify/errors.ts'
import type { LogFilter } from '../../verify/log-filter.ts'

const PARTS_AT_ONCE = 4
/** A range that takes more calls than this at one provider is better split by the client, which can pace itself. */
const MAX_PARTS = 256
const NO_CAP: number = Number.POSITIVE_INFINITY

interface FetchState {
  /** What is still to be fetched. */
  readonly open: Set<Range>
  readonly logs: unknown[][]
  calls: number
  /** Found by halving. It is learned only if it works, since a refusal that names no cap may have another cause. */
  guessedCap: number
}

/**
 * Gets an upstream's `eth_getLogs` for a range, in as many parts as that upstream needs. A retry resumes, unless the
 * upstream turned out to be on another branch.
 */
export function logFetcher(
  filter: LogFilter,
  range: Range,
  maxResults: number,
  isOnBranch: (send: Send, upstream: Upstream) => Promise<boolean>,
): (send: Send, upstream: Upstream) => Promise<unknown[]> {
  const states = new Map<Upstream, FetchState>()
  return async (send, upstream) => {
    const state = states.get(upstream) ?? { open: new Set([range]), logs: [], calls: 0, guessedCap: NO_CAP }
    states.set(upstream, state)
    const { open, logs } = state
    const split = (part: Range, width: number): void => {
      if (state.calls + open.size + widthOf(part) / width > MAX_PARTS) throw new CallFailure('tooBig')
      open.delete(part)
      for (let from = part.from; from <= part.to; from += width)
        open.add({ from, to: Math.min(part.to, from + width - 1) })
    }
    const fetch = async (part: Range): Promise<void> => {
      // A call left over from a failed try may have brought it since. Splitting it now would bring its logs twice.
      if (!open.has(part)) return
      const { logRange } = upstream.learned
      const cap = Math.min(logRange.value, state.guessedCap)
      if (widthOf(part) > cap) return split(part, cap)
      if (logs.reduce((sum, { length }) => sum + length, 0) > maxResults) throw new CallFailure('tooBig')
      try {
        const found = [...asList(asPresent((await send('eth_getLogs', queryFor(filter, part))).unchecked), 'the logs')]
        // A retry may have fetched this part while a call from the failed try was still under way.
        if (open.delete(part)) logs.push(found)
        state.calls++
      } catch (failure) {
        if (!isFailure(failure, 'tooBig') || part.from === part.to) throw failure
        if (!open.has(part)) return
        const { isRangeLimit, maxRange = NO_CAP } = failure.details
        const width = maxRange < widthOf(part) ? maxRange : Math.ceil(widthOf(part) / 2)
        if (isRangeLimit && width === maxRange) logRange.lowerTo(width)
        else if (isRangeLimit) state.guessedCap = Math.min(state.guessedCap, width)
        state.calls++
        split(part, width)
      }
    }
    while (open.size > 0) await pMap([...open], fetch, { concurrency: PARTS_AT_ONCE })
    upstream.learned.logRange.lowerTo(state.guessedCap)
    if (await isOnBranch(send, upstream)) return logs.flat()
    states.delete(upstream)
    throw new Missing()
  }
}

function widthOf({ from, to }: Range): number {
  return to - from + 1
}

/** Nodes differ on what trailing wildcards demand. Without them each gives a superset, which is filtered here. */
function queryFor({ addresses, topics }: LogFilter, { from, to }: Range): object {
  const positions = topics.slice(0, topics.findLastIndex((values) => values.length > 0) + 1)
  return {
    fromBlock: toQuantity(from),
    toBlock: toQuantity(to),
    ...(addresses.length > 0 && { address: addresses.length === 1 ? addresses[0] : addresses }),
    ...(positions.length > 0 && {
      topics: positions.map((values) => (values.length > 1 ? values : (values[0] ?? null))),
    }),
  }
}
