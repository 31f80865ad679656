import { type Assured, combine, derive, restingOn } from '../../quorum/assured.ts'
import type { Basis, Range, TrustedHeader } from '../../verify/block-header.ts'
import { proveHeader } from '../../verify/proven.ts'
import type { WrittenLogs } from './log-json.ts'

/** The client is to ask again for `retry`, which starts where its range did and ends earlier. */
export class RangeTooLarge extends Error {
  readonly retry: Range
  /** What it exceeded: the `width` that is ever proven, the `size` of one answer, or the `time` of one request. */
  readonly limit: 'width' | 'size' | 'time'

  constructor({ from, to }: Range, fitsUpTo: number, limit: RangeTooLarge['limit']) {
    super('the range is too large')
    this.retry = { from, to: Math.max(from, Math.min(fitsUpTo, to - 1)) }
    this.limit = limit
  }
}

/** The last block up to which these logs, by block, stay within `maxResults`; nothing if all of them do. */
export function lastBlockWithin(
  logs: ReadonlyMap<number, { readonly length: number }>,
  maxResults: number,
): number | undefined {
  let count = 0
  for (const [number, { length }] of [...logs].sort(([a], [b]) => a - b)) {
    count += length
    if (count > maxResults) return number - 1
  }
  return undefined
}

/** The logs found so far for one request, by block. */
export class LogCollector {
  readonly range: Range
  readonly blocks = new Map<number, WrittenLogs>()
  /** When the last block came in. */
  addedAt: number = Number.NEGATIVE_INFINITY
  /** Of the blocks that each part of the range was linked to. */
  readonly bases = new Set<Basis>()
  readonly #maxResults: number
  /** One part for each label seen. Parts without logs count too, since the answer also says that none is missing. */
  readonly #parts: Assured<unknown>[]
  #count = 0

  constructor(from: number, last: TrustedHeader, maxResults: number) {
    this.range = { from, to: last.number }
    this.#maxResults = maxResults
    this.#parts = [proveHeader(last)]
  }

  /** By block, lowest first. */
  get logs(): Assured<WrittenLogs[]> {
    const all = derive(combine(this.#parts), () => [...this.blocks].sort(([a], [b]) => a - b).map(([, logs]) => logs))
    return restingOn(all, [...this.bases])
  }

  /** Takes the logs of any number of blocks. A range of one block cannot be split, so it is served whatever it holds. */
  add(part: Assured<Iterable<readonly [number: number, logs: WrittenLogs]>>): void {
    if (!this.#parts.some(({ assurance }) => assurance === part.assurance)) this.#parts.push(part)
    for (const [number, logs] of part.value) {
      if (logs.length > 0) this.blocks.set(number, logs)
      this.addedAt = performance.now()
      this.#count += logs.length
      if (this.#count > this.#maxResults && this.range.from < this.range.to)
        throw new RangeTooLarge(this.range, lastBlockWithin(this.blocks, this.#maxResults) as number, 'size')
    }
  }
}
