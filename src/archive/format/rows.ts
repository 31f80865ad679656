// A verified block as rows. Values are views of the hashed bytes wherever they can be.

import { fromHex, type Hex } from '../../runtime/bytes.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import { type BlockBody, rawHeader, type Uncles } from '../../verify/body.ts'
import { effectiveGasPrice, partiesOf } from '../../verify/derived.ts'
import type { Family } from '../../verify/families/family.ts'
import type { BlockReceipts } from '../../verify/receipts.ts'
import { itemAt } from '../../verify/rlp/encoded-list.ts'
import type { RlpReader } from '../../verify/rlp/reader.ts'
import { envelopeType, openEnvelope, readTransaction } from '../../verify/transaction.ts'
import type { ParquetRow, Table } from './layout.ts'

interface ProvenContent {
  readonly body: BlockBody
  readonly receipts: BlockReceipts
  readonly uncles: Uncles
  readonly senders: readonly Hex[]
}

/** `content` is undefined where the header does not prove it. */
export interface ArchivedBlock {
  readonly header: BlockHeader
  readonly content: ProvenContent | undefined
}

type BlockRows = { [T in Table]: ParquetRow<T>[] }
type LogOrigin = Pick<ParquetRow<'logs'>, 'block_number' | 'transaction_index' | 'transaction_hash'>

const MAX_LONG: bigint = 2n ** 63n - 1n
const MAX_WEI: bigint = 10n ** 38n - 1n
export const TOPIC_COLUMNS = ['topic0', 'topic1', 'topic2', 'topic3'] as const

export function rowsOf(block: ArchivedBlock, family: Family): BlockRows {
  const { header, content } = block
  const rows: BlockRows = { blocks: [], transactions: [], logs: [] }
  while (content && rows.transactions.length < content.senders.length)
    rows.transactions.push(nextTransactionRow(header, content, rows, family))
  rows.blocks.push(blockRow(block, rows.transactions.length, rows.logs.length))
  return rows
}

function blockRow({ header, content }: ArchivedBlock, transactions: number, logs: number): ParquetRow<'blocks'> {
  const { fields } = header
  const seconds = upTo(MAX_LONG / 1_000_000n, fields.timestamp)
  return {
    number: BigInt(header.number),
    hash: fromHex(header.hash),
    parent_hash: fromHex(header.parentHash),
    timestamp: seconds && seconds * 1000n,
    miner: fromHex(fields.miner as Hex),
    gas_used: upTo(MAX_LONG, fields.gasUsed),
    gas_limit: upTo(MAX_LONG, fields.gasLimit),
    base_fee_per_gas: upTo(MAX_WEI, fields.baseFeePerGas),
    blob_gas_used: upTo(MAX_LONG, fields.blobGasUsed),
    excess_blob_gas: upTo(MAX_LONG, fields.excessBlobGas),
    state_root: fromHex(fields.stateRoot),
    transactions_root: fromHex(fields.transactionsRoot),
    receipts_root: fromHex(fields.receiptsRoot),
    transaction_count: content ? transactions : null,
    log_count: content ? logs : null,
    header_rlp: rawHeader(header),
    uncles_rlp: content ? Buffer.concat(content.uncles.map(rawHeader)) : null,
    withdrawals_rlp: content?.body.withdrawals?.bytes ?? null,
  }
}

/** The row that follows those in `transactions`. Appends the transaction's logs to `logs`. */
function nextTransactionRow(
  header: BlockHeader,
  { body, receipts, senders }: ProvenContent,
  { transactions, logs }: BlockRows,
  family: Family,
): ParquetRow<'transactions'> {
  const index = transactions.length
  const [envelope, receipt] = [itemAt(body.transactions, index), itemAt(receipts.encoded, index)]
  const transaction = readTransaction(envelope, family)
  const { type, fields } = transaction
  if (envelopeType(receipt) !== type)
    throw new Error(`block ${header.number} has a receipt of another type than its transaction`)
  const hash = fromHex(body.transactionHashes[index] as Hex)
  const origin: LogOrigin = { block_number: BigInt(header.number), transaction_index: index, transaction_hash: hash }

  const reader = openEnvelope(receipt)
  reader.enter()
  const outcome = reader.payload()
  const cumulativeGasUsed = BigInt(reader.quantity())
  const bloom = reader.payload()
  const logCount = reader.list(() => logs.push(logRow(reader, origin, logs.length))).length

  const [start, end] = inputIn(envelope, family)
  const from = senders[index] as Hex
  // An unsigned transaction does not hold the nonce that its creation used.
  const created = fields.to || family.unsignedTypes?.has(type) ? null : partiesOf(transaction, from).contractAddress
  return {
    block_number: origin.block_number,
    transaction_index: index,
    hash,
    type,
    from_address: fromHex(from),
    to_address: fields.to ? fromHex(fields.to) : null,
    value: upTo(MAX_WEI, fields.value),
    nonce: family.transactionTypes.get(type)?.names?.includes('nonce') ? upTo(MAX_LONG, fields.nonce) : null,
    gas: upTo(MAX_LONG, fields.gas),
    gas_price: upTo(MAX_WEI, effectiveGasPrice(transaction, header)),
    max_fee_per_gas: upTo(MAX_WEI, fields.maxFeePerGas),
    max_priority_fee_per_gas: upTo(MAX_WEI, fields.maxPriorityFeePerGas),
    input: envelope.subarray(start, end),
    status: receipts.outcome === 'status' ? (outcome[0] ?? 0) : null,
    root: receipts.outcome === 'root' ? outcome : null,
    gas_used: cumulativeGasUsed - ((transactions.at(-1)?.cumulative_gas_used ?? 0n) as bigint),
    cumulative_gas_used: cumulativeGasUsed,
    contract_address: created && fromHex(created),
    log_count: logCount,
    logs_bloom: bloom,
    envelope_without_input: Buffer.concat([envelope.subarray(0, start), envelope.subarray(end)]),
    input_offset: start,
    receipt_trailer: receipt.subarray(reader.at),
  }
}

function logRow(reader: RlpReader, origin: LogOrigin, index: number): ParquetRow<'logs'> {
  reader.enter()
  const address = reader.payload()
  const topics = reader.list(() => reader.payload())
  const [topic0 = null, topic1 = null, topic2 = null, topic3 = null] = topics
  const more = topics.length > TOPIC_COLUMNS.length ? Buffer.concat(topics.slice(TOPIC_COLUMNS.length)) : null
  return {
    block_number: origin.block_number,
    transaction_index: origin.transaction_index,
    log_index: index,
    transaction_hash: origin.transaction_hash,
    address,
    topic0,
    topic1,
    topic2,
    topic3,
    data: reader.payload(),
    more_topics: more,
  }
}

/** Where the calldata stands in the envelope. */
function inputIn(envelope: Uint8Array, family: Family): [start: number, end: number] {
  const before = family.transactionTypes.get(envelopeType(envelope))?.names?.indexOf('input') ?? -1
  if (before < 0) return [0, 0]
  const reader = openEnvelope(envelope)
  reader.enter()
  for (let skipped = 0; skipped < before; skipped++) reader.skip()
  const end = reader.enter()
  return [reader.at, end]
}

/** Null for what does not fit its column. The hashed bytes still hold it. */
function upTo(most: bigint, quantity: unknown): bigint | null {
  const value = typeof quantity === 'string' ? BigInt(quantity) : null
  return value !== null && value <= most ? value : null
}
