// A block's matching logs, written as JSON as soon as they are found: a search then holds neither receipts nor objects.
import { LRUCache } from 'lru-cache'
import type { RpcLog } from 'viem'
import { toQuantity } from '../../runtime/bytes.ts'
import { defineJob } from '../../runtime/jobs.ts'
import { asJsonText, type JsonText } from '../../runtime/json.ts'
import type { Job } from '../../runtime/platform.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { type LogFilter, type LogMatcher, logMatcher } from '../../verify/log-filter.ts'
import { type BlockLog, type Log, type LogPlaces, placeLogs, readLogs } from '../../verify/read-receipts.ts'
import type { EncodedList } from '../../verify/rlp/encoded-list.ts'

export interface WrittenLogs {
  readonly length: number
  /** The items of a list, without its brackets. */
  readonly json: JsonText
}

/** A filter, as a matcher and as the text from which a job makes its own. */
export interface LogSearchTerms {
  readonly matcher: LogMatcher
  readonly text: string
}

interface FindInput {
  /** All the block's receipts. */
  readonly encoded: EncodedList
  readonly filter: string
}

type WriteInput = FindInput & LogPlaces & { readonly header: BlockHeader }

export const NO_LOGS: WrittenLogs = { length: 0, json: '' }
export const EVERY_LOG: string = JSON.stringify({ addresses: [], topics: [] })

/** A matcher costs a hash for each value in its filter, and is used for block after block. */
const matchers = new LRUCache<string, LogMatcher>({
  max: 32,
  maxSize: 1024 * 1024,
  sizeCalculation: (_: LogMatcher, text: string) => text.length,
  memoMethod: (text: string) => logMatcher(JSON.parse(text)),
})

export function termsOf({ addresses, topics }: LogFilter): LogSearchTerms {
  const text = JSON.stringify({ addresses, topics })
  return { matcher: matchers.memo(text), text }
}

export const hasLogsJob: Job<FindInput, boolean> = defineJob(
  'hasLogs',
  'finish',
  (input: FindInput) => findLogs(input).length > 0,
)

export const logsJob: Job<WriteInput, WrittenLogs> = defineJob('logs', 'finish', (input: WriteInput) =>
  writeLogs(placeLogs(findLogs(input), input.header, input)),
)

export function writeLogs(logs: readonly BlockLog[]): WrittenLogs {
  return { length: logs.length, json: asJsonText(JSON.stringify(logs.map((log) => logJson(log))).slice(1, -1)) }
}

export function logJson(log: BlockLog, removed = false): RpcLog & Pick<BlockLog, 'blockTimestampMs'> {
  return {
    address: log.address,
    topics: log.topics as RpcLog['topics'],
    data: log.data,
    blockNumber: toQuantity(log.blockNumber),
    transactionHash: log.transactionHash,
    transactionIndex: toQuantity(log.transactionIndex),
    blockHash: log.blockHash,
    blockTimestamp: log.blockTimestamp,
    blockTimestampMs: log.blockTimestampMs,
    logIndex: toQuantity(log.logIndex),
    removed,
  }
}

function findLogs(input: FindInput): Log[] {
  const { matches, mayMatchBloom } = matchers.memo(input.filter)
  return readLogs(input, matches, mayMatchBloom)
}
