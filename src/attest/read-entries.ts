// Receipts and logs, from JSON to the entries of a claim's trie.
import type { Hex } from '../runtime/bytes.ts'
import { BLOOM_SIZE } from '../verify/bloom.ts'
import { asCount, asList, asRecord, type Claims, isAbsent } from '../verify/claims.ts'
import { foldCase } from '../verify/extras.ts'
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

/** Those that a claim is read from, in any answer, by their folded case. */
const READ_KEYS: ReadonlyMap<string, string> = new Map(
  `result error blockNumber blockHash transactionIndex transactionHash status root cumulativeGasUsed logsBloom logs
  address topics data removed balance nonce storageProof key value hash number`
    .split(/\s+/)
    .map((key) => [foldCase(key), key]),
)

const logContent: Codec<DecodedFields> = struct([
  ['address', address],
  ['topics', listOf(hash)],
  ['data', data],
])

export function receiptEntry(json: unknown): Entry {
  const receipt = withExactKeys(json, 'a receipt')
  const position = positionOf(receipt)
  const logs = asList(receipt.logs, 'logs').map((log) => withExactKeys(log, 'a log'))
  if (!logs.every((log) => isSame(positionOf(log), position))) throw new NoClaim('a log is of another transaction')
  const contentHash = hashOfReceipt({
    outcome: outcomeOf(receipt),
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
    const log = withExactKeys(item, 'a log')
    const [position, last] = [positionOf(log), runs.at(-1)]
    if (last && isSame(last.position, position)) last.logs.push(contentOf(log))
    else runs.push({ position, logs: [contentOf(log)] })
  }
  return runs.map(({ position, logs }) => ({ ...position, contentHash: hashOfLogs(logs) }))
}

/** Go's JSON decoder ignores letter case, so for many clients "Status" would replace "status". */
export function withExactKeys(json: unknown, what: string): Claims {
  const record = asRecord(json, what)
  if (Object.keys(record).some((key) => (READ_KEYS.get(foldCase(key)) ?? key) !== key))
    throw new NoClaim(`${what} has a key in another letter case`)
  return record
}

/** Clients take any other spelling of a failure, such as a root of zero, for something else. */
function outcomeOf({ status, root }: Claims): Hex {
  if (isAbsent(root) && (status === '0x0' || status === '0x1')) return status
  if (isAbsent(status) && BigInt(normalize(hash, root, 'root')) > 1n) return root as Hex
  throw new NoClaim('a receipt needs either a status of 0x0 or 0x1, or a state root')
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
