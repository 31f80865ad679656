import type { SchemaElement } from 'hyparquet'
import type { Table } from './layout.ts'

export type Value = Uint8Array | number | bigint | null

const KINDS = {
  int: { type: 'INT32' },
  long: { type: 'INT64' },
  time: { type: 'INT64', converted_type: 'TIMESTAMP_MILLIS' },
  wei: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, converted_type: 'DECIMAL', precision: 38, scale: 0 },
  hash: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 32 },
  address: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 20 },
  bytes: { type: 'BYTE_ARRAY' },
} as const

type Element = Omit<SchemaElement, 'logical_type'>
type Kind = keyof typeof KINDS

/** With `?`, it may be null. */
export const COLUMNS = {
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
} as const satisfies Record<Table, Record<string, Kind | `${Kind}?`>>

export type Column<T extends Table> = keyof (typeof COLUMNS)[T] & string
export type Row<T extends Table> = Readonly<Record<Column<T>, Value>>

export function columnsOf<T extends Table>(table: T): Column<T>[] {
  return Object.keys(COLUMNS[table]) as Column<T>[]
}

export function schemaOf(table: Table): Element[] {
  const columns = Object.entries<string>(COLUMNS[table]).map(
    ([name, kind]): Element => ({
      name,
      ...KINDS[kind.replace('?', '') as Kind],
      repetition_type: kind.endsWith('?') ? 'OPTIONAL' : 'REQUIRED',
    }),
  )
  return [{ name: table, num_children: columns.length }, ...columns]
}
