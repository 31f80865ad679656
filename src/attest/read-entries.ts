// Receipts and logs, from JSON to the entries of a claim's trie.
import { BLOOM_SIZE } from '../verify/bloom.ts'
import { asCount, asList, asRecord, type Claims, isAbsent } from '../verify/claims.ts'
import {
  address,
  type Codec,
  type DecodedFields,
  data,
  fixedBytes,
  hash,
  listOf,
  normalize,
  quantity,
  struct,
} from '../verify/rlp/codecs.ts'
import { type Entry, hashOfLogs, hashOfReceipt, type LogContent } from './claim-trie.ts'

/** The answer cannot be signed, or cannot have been. */
export class NoClaim extends Error {}

type Position = Omit<Entry, 'contentHash'>

const logContent: Codec<DecodedFields> = struct([
  ['address', address],
  ['topics', listOf(hash)],
  ['data', data],
])

export function receiptEntry(json: unknown): Entry {
  const receipt = asRecord(json, 'a receipt')
  const position = positionOf(receipt)
  const logs = asList(receipt.logs, 'logs').map((log) => asRecord(log, 'a log'))
  if (!logs.every((log) => isSame(positionOf(log), position))) throw new NoClaim('a log is of another transaction')
  if (!isAbsent(receipt.status) && !isAbsent(receipt.root)) throw new NoClaim('a receipt has a status and a root')
  const contentHash = hashOfReceipt({
    outcome: normalize(quantity, receipt.status ?? receipt.root, 'status'),
    cumulativeGasUsed: normalize(quantity, receipt.cumulativeGasUsed, 'cumulativeGasUsed'),
    logsBloom: normalize(fixedBytes(BLOOM_SIZE), receipt.logsBloom, 'logsBloom'),
    logs: logs.map(contentOf),
  })
  return { ...position, contentHash }
}

/** One for each run of logs from the same transaction. */
export function logEntries(json: unknown): Entry[] {
  const runs: { readonly position: Position; readonly logs: LogContent[] }[] = []
  for (const item of asList(json, 'the logs')) {
    const log = asRecord(item, 'a log')
    const [position, last] = [positionOf(log), runs.at(-1)]
    if (last && isSame(last.position, position)) last.logs.push(contentOf(log))
    else runs.push({ position, logs: [contentOf(log)] })
  }
  return runs.map(({ position, logs }) => ({ ...position, contentHash: hashOfLogs(logs) }))
}

function contentOf(log: Claims): LogContent {
  // A client would drop it, and the claim would still hold it.
  if (log.removed) throw new NoClaim('a log is marked as removed')
  return normalize(logContent, log) as LogContent
}

function positionOf(item: Claims): Position {
  return {
    blockNumber: asCount(item.blockNumber, 'blockNumber'),
    index: asCount(item.transactionIndex, 'transactionIndex'),
    blockHash: normalize(hash, item.blockHash, 'blockHash'),
    transactionHash: normalize(hash, item.transactionHash, 'transactionHash'),
  }
}

function isSame(a: Position, b: Position): boolean {
  return (
    a.blockNumber === b.blockNumber &&
    a.index === b.index &&
    a.blockHash === b.blockHash &&
    a.transactionHash === b.transactionHash
  )
}
