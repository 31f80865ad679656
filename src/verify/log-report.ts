// One upstream's reply to `eth_getLogs`. It only says which blocks to prove, and is compared with their proven logs.
import type { Hex } from '../runtime/bytes.ts'
import type { Range } from './block-header.ts'
import { asCount, asRecord, Claimed, type Claims, isAbsent } from './claims.ts'
import type { LogMatcher } from './log-filter.ts'
import type { BlockLog } from './read-receipts.ts'
import {
  address,
  type Codec,
  type DecodedFields,
  data,
  hash,
  listOf,
  normalize,
  quantity,
  struct,
} from './rlp/codecs.ts'

export type ClaimedLog = Claimed<BlockLog>

/** By block number, and in each block in the upstream's order. */
export type LogReport = ReadonlyMap<number, readonly ClaimedLog[]>

type LogPosition = Pick<BlockLog, 'transactionIndex' | 'logIndex'>
type LogContent = Pick<BlockLog, 'address' | 'topics' | 'data' | 'transactionHash' | 'blockHash'>

const content: Codec<DecodedFields> = struct([
  ['address', address],
  ['topics', listOf(hash)],
  ['data', data],
  ['transactionHash', hash],
  ['blockHash', hash],
])

/** Logs outside the range or the filter are left out: nodes differ on the edges of both. */
export function readLogReport(reply: readonly unknown[], { from, to }: Range, { matches }: LogMatcher): LogReport {
  const report = new Map<number, ClaimedLog[]>()
  for (const item of reply) {
    const claims = asRecord(item, 'a log')
    const log = readLog(claims)
    if (claims.removed === true || log.blockNumber < from || log.blockNumber > to) continue
    if (!matches(log.address, log.topics)) continue
    const logs = report.get(log.blockNumber) ?? []
    logs.push(new Claimed(log))
    report.set(log.blockNumber, logs)
  }
  return report
}

/** Orders the logs of one block. On some chains `logIndex` starts again in each transaction. */
export function byPosition(a: LogPosition, b: LogPosition): number {
  return a.transactionIndex - b.transactionIndex || a.logIndex - b.logIndex
}

/** How a report on one block differs from the block's proven logs. Indexes are not compared: honest nodes differ. */
export function compareLogs(
  reported: readonly ClaimedLog[],
  proven: readonly BlockLog[],
): 'inventedLog' | 'missingLog' | undefined {
  const nameOf = (log: BlockLog): string => `${log.transactionHash} ${log.address} ${log.topics} ${log.data}`
  const unreported = new Map<string, number>()
  for (const name of proven.map(nameOf)) unreported.set(name, (unreported.get(name) ?? 0) + 1)
  for (const name of reported.map((log) => nameOf(log.unchecked))) {
    const left = unreported.get(name)
    if (!left) return 'inventedLog'
    unreported.set(name, left - 1)
  }
  return reported.length < proven.length ? 'missingLog' : undefined
}

/** The logs of those of these blocks for which every report gives the same. */
export function unanimousLogs(reports: readonly LogReport[], numbers: readonly number[]): Map<number, BlockLog[]> {
  const areAlike = (all: readonly unknown[]): boolean => new Set(all.map((logs) => JSON.stringify(logs))).size === 1
  const unanimous = new Map<number, BlockLog[]>()
  for (const number of numbers) {
    const versions = reports.map((report) => report.get(number)?.map((log) => log.unchecked) ?? [])
    // Older nodes leave the timestamp out.
    const untimed = versions.map((logs) =>
      logs.map((log) => ({ ...log, blockTimestamp: undefined, blockTimestampMs: undefined })),
    )
    const [logs] = [versions, untimed].find(areAlike) ?? []
    if (logs) unanimous.set(number, logs)
  }
  return unanimous
}

export function readLog(claims: Claims): BlockLog {
  const time = (key: string): Hex | undefined =>
    isAbsent(claims[key]) ? undefined : normalize(quantity, claims[key], key)
  return {
    ...(normalize(content, claims) as unknown as LogContent),
    blockNumber: asCount(claims.blockNumber, 'blockNumber'),
    transactionIndex: asCount(claims.transactionIndex, 'transactionIndex'),
    logIndex: asCount(claims.logIndex, 'logIndex'),
    blockTimestamp: time('blockTimestamp'),
    blockTimestampMs: time('blockTimestampMs'),
  }
}
