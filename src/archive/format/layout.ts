// A chunk's path, labels and columns. docs/storage.md describes version 1 of the format.

import type { SchemaElement } from 'hyparquet'
import type { Hex } from '../../runtime/bytes.ts'
import type { Range } from '../../verify/block-header.ts'

export const ARCHIVE_VERSION = 1
export const CHUNK_SIZE = 1000
const GROUP_SIZE = 1_000_000

export const TABLES = ['blocks', 'transactions', 'logs'] as const
export type Table = (typeof TABLES)[number]
export const TABLE_FILES: readonly string[] = TABLES.map((table) => `${table}.parquet`)

export interface ChunkName extends Range {
  /** The last 8 hex digits of its last block's hash. */
  readonly suffix: string
  /** Relative to the chain's folder. */
  readonly path: string
}

/** A chunk that cannot be used. The message says why, and quotes nothing of the file. */
export class BadChunk extends Error {}

/** A copy of the archive that cannot be reached or refuses, which says nothing about its chunks. Shows no URL. */
export class CopyError extends Error {
  /** Whether it may pass by itself, unlike a lack of permission. */
  readonly isTransient: boolean

  constructor(message: string, isTransient: boolean) {
    super(message)
    this.isTransient = isTransient
  }
}

export function nameChunk({ from, to }: Range, lastHash: Hex): ChunkName {
  const suffix = lastHash.slice(-8)
  return { from, to, suffix, path: `${padded(from - (from % GROUP_SIZE))}/${padded(from)}-${padded(to)}-${suffix}` }
}

/** Undefined unless a chunk could have this path. */
export function readChunkName(path: string): ChunkName | undefined {
  const [, from, to, suffix] = /^\d{10}\/(\d{10})-(\d{10})-([\da-f]{8})$/.exec(path) ?? []
  const name = nameChunk({ from: Number(from), to: Number(to) }, `0x${suffix}`)
  return name.path === path && name.from <= name.to && name.to <= slotOf(name.from).to ? name : undefined
}

/** Whether a query over `{top}/{chunk}/{table}.parquet` would read it. */
export function isTableFile(path: string): boolean {
  const [, , file = '', deeper] = path.split('/')
  return TABLE_FILES.includes(file) && deeper === undefined
}

/** The paths of the chunks that have all their files among these. */
export function wholeChunksAmong(files: readonly string[]): string[] {
  const present = new Set(files)
  const folders = new Set(files.map((path) => path.slice(0, path.lastIndexOf('/'))))
  return [...folders].filter(
    (path) => readChunkName(path) && TABLE_FILES.every((file) => present.has(`${path}/${file}`)),
  )
}

/** The aligned run of `CHUNK_SIZE` blocks around this one. No chunk reaches from one slot into the next. */
export function slotOf(number: number): Range {
  const from = number - (number % CHUNK_SIZE)
  return { from, to: from + CHUNK_SIZE - 1 }
}

/** The key-value metadata of each Parquet file, apart from its checksums. */
export function labelsOf(chainId: number): Record<string, string> {
  return { 'verirpc.version': String(ARCHIVE_VERSION), 'verirpc.chain_id': String(chainId) }
}

/** The checksum of the `hash` column alone, which is read for the index and which no root covers. */
export const HASHES_KEY = 'verirpc.hash_column_sha256'
export const CHECKSUM_KEY = 'verirpc.sha256'
/** A file's checksum is taken with this in the checksum's place. */
export const BLANK_CHECKSUM: string = '0'.repeat(64)

function padded(number: number): string {
  return String(number).padStart(10, '0')
}

export type CellValue = Uint8Array | number | bigint | null

const COLUMN_TYPES = {
  int: { type: 'INT32' },
  long: { type: 'INT64' },
  time: { type: 'INT64', converted_type: 'TIMESTAMP_MILLIS' },
  wei: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, converted_type: 'DECIMAL', precision: 38, scale: 0 },
  hash: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 32 },
  address: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 20 },
  bytes: { type: 'BYTE_ARRAY' },
} as const

type SchemaNode = Omit<SchemaElement, 'logical_type'>
type ColumnType = keyof typeof COLUMN_TYPES

/** A column whose type ends in `?` may be null. */
const COLUMNS = {
  blocks: {
    number: 'long',
    hash: 'hash',
    parent_hash: 'hash',
    timestamp: 'time?',
    miner: 'address',
    gas_used: 'long?',
    gas_limit: 'long?',
    base_fee_per_gas: 'wei?',
    blob_gas_used: 'long?',
    excess_blob_gas: 'long?',
    state_root: 'hash',
    transactions_root: 'hash',
    receipts_root: 'hash',
    transaction_count: 'int?',
    log_count: 'int?',
    header_rlp: 'bytes',
    uncles_rlp: 'bytes?',
    withdrawals_rlp: 'bytes?',
  },
  transactions: {
    block_number: 'long',
    transaction_index: 'int',
    hash: 'hash',
    type: 'int',
    from_address: 'address',
    to_address: 'address?',
    value: 'wei?',
    nonce: 'long?',
    gas: 'long?',
    gas_price: 'wei?',
    max_fee_per_gas: 'wei?',
    max_priority_fee_per_gas: 'wei?',
    input: 'bytes',
    status: 'int?',
    root: 'hash?',
    gas_used: 'long',
    cumulative_gas_used: 'long',
    contract_address: 'address?',
    log_count: 'int',
    logs_bloom: 'bytes',
    envelope_without_input: 'bytes',
    input_offset: 'int',
    receipt_trailer: 'bytes',
  },
  logs: {
    block_number: 'long',
    transaction_index: 'int',
    log_index: 'int',
    transaction_hash: 'hash',
    address: 'address',
    topic0: 'hash?',
    topic1: 'hash?',
    topic2: 'hash?',
    topic3: 'hash?',
    data: 'bytes',
    more_topics: 'bytes?',
  },
} as const satisfies Record<Table, Record<string, ColumnType | `${ColumnType}?`>>

export type Column<T extends Table> = keyof (typeof COLUMNS)[T] & string
export type ParquetRow<T extends Table> = Readonly<Record<Column<T>, CellValue>>

export function columnsOf<T extends Table>(table: T): Column<T>[] {
  return Object.keys(COLUMNS[table]) as Column<T>[]
}

export function schemaOf(table: Table): SchemaNode[] {
  const columns = Object.entries<string>(COLUMNS[table]).map(
    ([name, kind]): SchemaNode => ({
      name,
      ...COLUMN_TYPES[kind.replace('?', '') as ColumnType],
      repetition_type: kind.endsWith('?') ? 'OPTIONAL' : 'REQUIRED',
    }),
  )
  return [{ name: table, num_children: columns.length }, ...columns]
}
