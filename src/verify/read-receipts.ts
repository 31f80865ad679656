import type { Hex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import type { BlockBody } from './body.ts'
import type { Family } from './families/family.ts'
import type { BlockReceipts } from './receipts.ts'
import { type Codec, type DecodedFields, hash, listOf } from './rlp/codecs.ts'
import { itemsOf } from './rlp/encoded-list.ts'
import type { RlpReader } from './rlp/reader.ts'
import { envelopeType, openEnvelope } from './transaction.ts'

export interface Log {
  readonly address: Hex
  readonly topics: readonly Hex[]
  readonly data: Hex
  readonly logIndex: number
  readonly transactionIndex: number
}

/** A log, and where in the chain it stands. */
export interface BlockLog extends Log {
  readonly transactionHash: Hex
  readonly blockHash: Hex
  readonly blockNumber: number
  /** Unknown only where a log was voted on, and the upstreams do not report it. */
  readonly blockTimestamp: Hex | undefined
  readonly blockTimestampMs?: Hex | undefined
}

export interface Receipt {
  readonly index: number
  readonly type: number
  /** The status, or the state root: `BlockReceipts.outcome` says which. */
  readonly outcome: Hex
  readonly cumulativeGasUsed: Hex
  readonly gasUsed: bigint
  readonly logsBloom: Hex
  readonly logs: readonly Log[]
  /** What the family hashes after the logs. */
  readonly trailer: DecodedFields
}

/** What a log shows of its block's body. */
export type LogPlaces = Pick<BlockBody, 'transactionHashes' | 'timestampMs'>

export type LogTest = (address: Hex, topics: readonly Hex[]) => boolean

const topicList: Codec<Hex[]> = listOf(hash)

/** Every receipt, or the one at index `only`. Its gas and log indices depend on those before it. */
export function* readReceipts(
  receipts: Omit<BlockReceipts, 'claims'>,
  family: Family,
  only?: number,
): Generator<Receipt> {
  let gasBefore = 0n
  let logCount = 0
  for (const [index, envelope] of itemsOf(receipts.encoded).entries()) {
    const reader = openEnvelope(envelope)
    const receiptEnd = reader.enter()
    const outcome = receipts.outcome === 'root' ? reader.data() : reader.quantity()
    const cumulativeGasUsed = reader.quantity()
    const gasUsed = BigInt(cumulativeGasUsed) - gasBefore
    gasBefore += gasUsed
    if (only !== undefined && index !== only) {
      reader.skip()
      logCount += reader.countItems()
      continue
    }
    const logsBloom = reader.data()
    const logs: Log[] = []
    logCount = collectLogs(reader, index, logCount, () => true, logs)
    const type = envelopeType(envelope)
    const trailing = reader.at < receiptEnd ? (family.receiptTrailers?.get(type) ?? []) : []
    const trailer = Object.fromEntries(trailing.map(([name, codec]) => [name, codec.read(reader)]))
    yield { index, type, outcome, cumulativeGasUsed, gasUsed, logsBloom, logs, trailer }
  }
}

/** The block's logs that pass `test`, in order. Receipts that fail `bloomTest` are not read. */
export function readLogs(
  receipts: Pick<BlockReceipts, 'encoded'>,
  test: LogTest,
  bloomTest?: (bloom: Uint8Array) => boolean,
): Log[] {
  const logs: Log[] = []
  let logCount = 0
  itemsOf(receipts.encoded).forEach((envelope, transactionIndex) => {
    const reader = openEnvelope(envelope)
    reader.enter()
    for (let beforeBloom = 2; beforeBloom > 0; beforeBloom--) reader.skip()
    const bloom = reader.payload()
    if (bloomTest?.(bloom) === false) logCount += reader.countItems()
    else logCount = collectLogs(reader, transactionIndex, logCount, test, logs)
  })
  return logs
}

export function placeLog(
  log: Log,
  header: BlockHeader,
  transactionHash: Hex,
  blockTimestampMs: Hex | undefined,
): BlockLog {
  const { address, topics, data, logIndex, transactionIndex } = log
  const [blockHash, blockNumber, blockTimestamp] = [header.hash, header.number, header.fields.timestamp]
  // Spelt out, since a spread with further keys takes ten times as long.
  return {
    address,
    topics,
    data,
    logIndex,
    transactionIndex,
    transactionHash,
    blockHash,
    blockNumber,
    blockTimestamp,
    blockTimestampMs,
  }
}

export function placeLogs(
  logs: readonly Log[],
  header: BlockHeader,
  { transactionHashes, timestampMs }: LogPlaces,
): BlockLog[] {
  return logs.map((log) => placeLog(log, header, transactionHashes[log.transactionIndex] as Hex, timestampMs))
}

/** Returns the index of the next receipt's first log. */
function collectLogs(reader: RlpReader, transactionIndex: number, first: number, test: LogTest, into: Log[]): number {
  let logIndex = first
  for (const end = reader.enter(); reader.at < end; logIndex++) {
    reader.enter()
    const address = reader.data()
    const topics = topicList.read(reader)
    if (test(address, topics)) into.push({ address, topics, data: reader.data(), logIndex, transactionIndex })
    else reader.skip()
  }
  return logIndex
}
