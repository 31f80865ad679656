import type { BlockNumber } from '../consensus/consensus.ts'
import type { Hex } from '../runtime/bytes.ts'
import { isAbsent, isRecord } from '../verify/claims.ts'
import type { LogFilter } from '../verify/log-filter.ts'
import { BadArgument, blockNumber, bytes, hash, kindOf, withKeys } from './params.ts'

const MAX_TOPICS = 4

export interface LogQuery {
  readonly filter: LogFilter
  readonly blockHash: Hex | undefined
  readonly fromBlock: BlockNumber | 'pending'
  readonly toBlock: BlockNumber | 'pending'
}

export function logQuery(json: unknown): LogQuery {
  if (!isAbsent(json) && !isRecord(json))
    throw new BadArgument(`json: cannot unmarshal ${kindOf(json)} into Go value of type filters.input`)
  const query = withKeys(json ?? {}, ['blockHash', 'fromBlock', 'toBlock', 'address', 'topics'])
  const { blockHash, fromBlock, toBlock } = query
  if (!isAbsent(blockHash) && !(isAbsent(fromBlock) && isAbsent(toBlock))) {
    throw new BadArgument('cannot specify both BlockHash and FromBlock/ToBlock, choose one or the other')
  }
  return {
    blockHash: isAbsent(blockHash) ? undefined : hash(blockHash),
    fromBlock: bound(fromBlock),
    toBlock: bound(toBlock),
    filter: { addresses: addresses(query.address ?? []), topics: topics(query.topics ?? []) },
  }
}

function bound(json: unknown): BlockNumber | 'pending' {
  return json === 'pending' ? json : blockNumber(json ?? 'latest')
}

function addresses(json: unknown): Hex[] {
  if (typeof json === 'string') return [sized(json, 20, 'address', 'invalid address: ')]
  if (!Array.isArray(json)) throw new BadArgument('invalid addresses in query')
  return json.map((item, index) => {
    if (typeof item !== 'string') throw new BadArgument(`non-string address at index ${index}`)
    return sized(item, 20, 'address', `invalid address at index ${index}: `)
  })
}

function topics(json: unknown): Hex[][] {
  if (!Array.isArray(json)) throw new BadArgument('invalid topic(s)')
  if (json.length > MAX_TOPICS) throw new BadArgument('exceed max topics')
  return json.map((position) => {
    const values: Hex[] = []
    for (const value of Array.isArray(position) ? position : [position]) {
      if (value === null) return []
      if (typeof value !== 'string') throw new BadArgument('invalid topic(s)')
      values.push(sized(value, 32, 'topic', ''))
    }
    return values
  })
}

function sized(text: string, size: number, name: string, context: string): Hex {
  try {
    const hex = bytes(text)
    const length = hex.length / 2 - 1
    if (length === size) return hex
    throw new BadArgument(`hex has invalid length ${length} after decoding; expected ${size} for ${name}`)
  } catch (error) {
    throw new BadArgument(context + (error as BadArgument).message)
  }
}
