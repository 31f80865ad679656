import type { Timeouts } from '../config/timeouts.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { ArchiveStatus } from '../runtime/status.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'

export type HashKind = 'blocks' | 'transactions'

/** Consecutive canonical headers, read on demand. */
export interface StoredHeaders {
  header(number: number): TrustedHeader
  bloom(number: number): Uint8Array
}

/** Consecutive heights, with their headers if the store has them. */
export interface Segment extends Range {
  readonly headers: StoredHeaders | undefined
}

/** History that upstreams may have pruned. `archive/` plugs in here. It has no vote: its headers link to a voted one. */
export interface HistoryStore {
  header(number: number, request: RequestContext): Promise<TrustedHeader | undefined>
  /** The whole range, lowest first. */
  segments(range: Range, request: RequestContext): AsyncIterable<Segment>
  /** Where a hash may stand: hints only. Throws a refusal if the index is not ready in time. */
  heightsOf(kind: HashKind, hash: Hex, request: RequestContext): Promise<number[]>
  /** Hints from copies that anyone may run. They come last, and are waited for only a moment. */
  furtherHeightsOf(kind: HashKind, hash: Hex, request: RequestContext): Promise<number[]>
  status(): ArchiveStatus | null
}

export interface HashSearch<T> {
  readonly kind: HashKind
  readonly hash: Hex
  /** Follows a hint into the canonical chain. */
  lookAt(number: number, request: RequestContext): Promise<T | undefined>
  /** Asks the upstreams. */
  ask(): Promise<T>
  isFound(result: T): boolean
}

/**
 * Finds a hash that the upstreams may have pruned. Their "not found" is believed only once the store has been searched
 * too, but an index that is still being built does not hold up what they do have.
 */
export async function findByHash<T>(
  history: HistoryStore | undefined,
  timeouts: Timeouts,
  { kind, hash, lookAt, ask, isFound }: HashSearch<T>,
  request: RequestContext,
): Promise<T> {
  if (!history) return ask()
  // A hint may be false, and the upstreams may have pruned the block, so neither refusal ends the search.
  let refusal: unknown
  const defer = (error: unknown): undefined => {
    refusal ??= error
    return ignoreRefusal(error)
  }
  const follow = async (heights: readonly number[] = []): Promise<T | undefined> => {
    for (const number of heights) {
      const found = await withDeadline(timeouts.attempt, (step) => lookAt(number, step), request).catch(defer)
      if (found) return found
    }
    return undefined
  }
  const search = (step: RequestContext): Promise<number[]> => history.heightsOf(kind, hash, step)
  const heights = await withDeadline(timeouts.indexLookup, search, request).catch(ignoreRefusal)
  const result = (await follow(heights)) ?? (await ask().catch(defer))
  if (result !== undefined && isFound(result)) return result
  const found =
    (heights ? undefined : await follow(await search(request).catch(defer))) ??
    (await follow(await history.furtherHeightsOf(kind, hash, request)))
  if (!found && refusal) throw refusal
  return found ?? (result as T)
}
