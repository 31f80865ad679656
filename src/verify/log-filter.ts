import { fromHex, type Hex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import { type BloomBits, bloomBits, bloomMayHold } from './bloom.ts'
import type { LogTest } from './read-receipts.ts'

/** An empty list matches anything. A log needs at least as many topics as the filter has positions. */
export interface LogFilter {
  readonly addresses: readonly Hex[]
  readonly topics: readonly (readonly Hex[])[]
}

export interface LogMatcher {
  readonly matches: LogTest
  /** False only if the header's bloom proves that no log of the block matches. */
  mayMatchIn(header: BlockHeader): boolean
  mayMatchBloom(bloom: Uint8Array): boolean
}

export function logMatcher(filter: LogFilter): LogMatcher {
  const addresses = new Set(filter.addresses)
  const positions = filter.topics.map((values) => new Set(values))
  const required: BloomBits[][] = [filter.addresses, ...filter.topics]
    .filter((values) => values.length > 0)
    .map((values) => values.map((value) => bloomBits(fromHex(value))))
  const mayMatchBloom = (bloom: Uint8Array): boolean =>
    required.length === 0
      ? bloom.some(Boolean)
      : required.every((anyOf) => anyOf.some((bits) => bloomMayHold(bloom, bits)))
  return {
    matches: (address: Hex, topics: readonly Hex[]): boolean =>
      (addresses.size === 0 || addresses.has(address)) &&
      topics.length >= positions.length &&
      positions.every((values, position) => values.size === 0 || values.has(topics[position] as Hex)),
    mayMatchIn: ({ fields }: BlockHeader): boolean => mayMatchBloom(fromHex(fields.logsBloom)),
    mayMatchBloom,
  }
}
