import pMap from 'p-map'
import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import { CallFailure, isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { Range } from '../../verify/block-header.ts'
import { asList, asPresent, asRecord } from '../../verify/claims.ts'
import { Missing } from '../../verify/errors.ts'
import type { LogFilter } from '../../verify/log-filter.ts'
import { byPosition, readLog } from '../../verify/log-report.ts'

const PARTS_AT_ONCE = 4
/** A range that takes more calls than this at one provider is better split by the client, which can pace itself. */
const MAX_CALLS = 256
/** Geth takes no more addresses than this, and no more topics in one position. */
const MAX_FILTER_VALUES = 1000
/** So that an upstream which fails whatever it is asked costs a request only this many calls more. */
const MAX_PROBES = 2
const NO_CAP: number = Number.POSITIVE_INFINITY

interface LogFetch {
  readonly filter: LogFilter
  readonly range: Range
  readonly maxResults: number
  readonly isNullEmpty: boolean
  isOnBranch(send: Send, upstream: Upstream): Promise<boolean>
}

interface FetchState {
  /** What is still to be fetched. */
  readonly open: Set<Range>
  readonly logs: unknown[][]
  /** Parts asked for, those that were refused included. */
  asked: number
  probes: number
  /** Found by halving. It is learned only if it works, since a refusal that names no cap may have another cause. */
  guessedCap: number
  /** The same for errors in unknown words. It is never learned, since those may only have been passing faults. */
  suspectedCap: number
}

/**
 * Gets an upstream's `eth_getLogs` for a range, in as many parts as that upstream needs. A retry resumes, unless the
 * upstream turned out to be on another branch.
 */
export function logFetcher(options: LogFetch): (send: Send, upstream: Upstream) => Promise<unknown[]> {
  const { range, maxResults, isNullEmpty, isOnBranch } = options
  const filters = splitFilter(options.filter)
  const states = new Map<Upstream, FetchState>()
  return async (send, upstream) => {
    const state = states.get(upstream) ?? initialState(range)
    states.set(upstream, state)
    const { open, logs } = state
    const ask = async (part: Range): Promise<unknown[]> => {
      const lists: (readonly unknown[])[] = []
      for (const filter of filters) {
        const reply = (await send('eth_getLogs', queryFor(filter, part))).unchecked
        lists.push(asList(isNullEmpty ? (reply ?? []) : asPresent(reply), 'the logs'))
      }
      return merge(lists)
    }
    const split = (part: Range, width: number): void => {
      if ((state.asked + open.size + widthOf(part) / width) * filters.length > MAX_CALLS)
        throw new CallFailure('tooBig')
      open.delete(part)
      for (let from = part.from; from <= part.to; from += width)
        open.add({ from, to: Math.min(part.to, from + width - 1) })
    }
    /** An error in unknown words is put down to the width once the upstream has served a single block. */
    const mayBeTooWide = async (failure: unknown, { from }: Range): Promise<boolean> => {
      if (!isFailure(failure, 'error', 'rejected', 'denied')) return false
      if (state.suspectedCap < NO_CAP) return true
      if (state.probes++ >= MAX_PROBES) return false
      await ask({ from, to: from })
      return true
    }
    const fetch = async (part: Range): Promise<void> => {
      // A call left over from a failed try may have brought it since. Splitting it now would bring its logs twice.
      if (!open.has(part)) return
      const { logRange } = upstream.learned
      const cap = Math.min(logRange.value, state.guessedCap, state.suspectedCap)
      if (widthOf(part) > cap) return split(part, cap)
      if (logs.reduce((sum, { length }) => sum + length, 0) > maxResults) throw new CallFailure('tooBig')
      try {
        const found = await ask(part)
        // A retry may have fetched this part while a call from the failed try was still under way.
        if (open.delete(part)) logs.push(found)
        state.asked++
      } catch (failure) {
        const isTooBig = isFailure(failure, 'tooBig')
        if (part.from === part.to || !(isTooBig || (await mayBeTooWide(failure, part)))) throw failure
        if (!open.has(part)) return
        const { isRangeLimit, maxRange = NO_CAP } = (failure as CallFailure).details
        const width = maxRange < widthOf(part) ? maxRange : Math.ceil(widthOf(part) / 2)
        if (!isTooBig) state.suspectedCap = Math.min(state.suspectedCap, width)
        else if (isRangeLimit && width === maxRange) logRange.lowerTo(width)
        else if (isRangeLimit) state.guessedCap = Math.min(state.guessedCap, width)
        state.asked++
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

function initialState(range: Range): FetchState {
  return { open: new Set([range]), logs: [], asked: 0, probes: 0, guessedCap: NO_CAP, suspectedCap: NO_CAP }
}

function widthOf({ from, to }: Range): number {
  return to - from + 1
}

/**
 * Filters that Geth takes, which share no log and together match all that this one does. Only the first list that is
 * too long is divided. Any other becomes a wildcard, since dividing each would multiply the calls.
 */
function splitFilter(filter: LogFilter): LogFilter[] {
  const lists = [filter.addresses, ...filter.topics].map((values) => [...new Set(values)])
  const isTooLong = ({ length }: readonly Hex[]): boolean => length > MAX_FILTER_VALUES
  const divided = lists.find(isTooLong)
  return Array.from({ length: divided ? Math.ceil(divided.length / MAX_FILTER_VALUES) : 1 }, (_, index) => {
    const share = divided?.slice(index * MAX_FILTER_VALUES, (index + 1) * MAX_FILTER_VALUES) ?? []
    const [addresses = [], ...topics] = lists.map((each) => (each === divided ? share : isTooLong(each) ? [] : each))
    return { addresses, topics }
  })
}

/** The replies to the parts of a split filter. A single reply keeps its order. */
function merge(lists: readonly (readonly unknown[])[]): unknown[] {
  if (lists.length === 1) return lists.flat()
  const logs = lists.flat().map((claims) => ({ ...readLog(asRecord(claims, 'a log')), claims }))
  return logs.sort(byPosition).map(({ claims }) => claims)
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
