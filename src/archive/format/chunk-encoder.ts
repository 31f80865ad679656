import { createHash, type Hash } from 'node:crypto'
import type { FileHandle } from 'node:fs/promises'
import { ByteWriter, ParquetWriter } from 'hyparquet-writer'
import type { ChainRules } from '../../verify/families/family.ts'
import {
  BLANK_CHECKSUM,
  CHECKSUM_KEY,
  type Column,
  columnsOf,
  HASHES_KEY,
  labelsOf,
  type ParquetRow,
  schemaOf,
  TABLES,
  type Table,
} from './layout.ts'
import { type ArchivedBlock, rowsOf } from './rows.ts'

/** A row group ends after this many bytes of transactions and receipts, which bounds the writer's memory. */
const ROW_GROUP_SIZE: number = 4 * 1024 * 1024
/** Small, so that one block is read without its neighbours. For that reason there are no dictionaries either. */
const PAGE_SIZE: number = 8 * 1024
/** The columns by which query engines skip row groups. */
const WITH_STATISTICS: readonly string[] = ['number', 'block_number', 'timestamp']

type Sink = Pick<FileHandle, 'writeFile' | 'sync'>

/** Turns blocks into the bytes of a chunk's three files. */
export class ChunkEncoder {
  readonly #rules: ChainRules
  readonly #tables: { readonly [T in Table]: TableWriter<T> }
  #groupSize = 0

  /** `sinks` are in the order of `TABLES`. */
  constructor(rules: ChainRules, sinks: readonly Sink[]) {
    const [blocks, transactions, logs] = sinks as [Sink, Sink, Sink]
    this.#rules = rules
    this.#tables = {
      blocks: new TableWriter('blocks', rules.chainId, blocks),
      transactions: new TableWriter('transactions', rules.chainId, transactions),
      logs: new TableWriter('logs', rules.chainId, logs),
    }
  }

  async add(block: ArchivedBlock): Promise<void> {
    const { content } = block
    const { blocks, transactions, logs } = this.#tables
    const rows = rowsOf(block, this.#rules.family)
    blocks.add(rows.blocks)
    transactions.add(rows.transactions)
    logs.add(rows.logs)
    this.#groupSize += content ? content.body.transactions.bytes.length + content.receipts.encoded.bytes.length : 0
    if (this.#groupSize < ROW_GROUP_SIZE) return
    this.#groupSize = 0
    await transactions.flush()
    await logs.flush()
  }

  async finish(): Promise<void> {
    for (const table of TABLES) await this.#tables[table].finish()
  }
}

/** Streams one table into a Parquet file. Its bytes depend on nothing but the rows and where `flush` was called. */
export class TableWriter<T extends Table> {
  readonly #file: Sink
  readonly #columns: readonly Column<T>[]
  readonly #bytes = new ByteWriter()
  readonly #parquet: ParquetWriter
  readonly #checksum: Hash = createHash('sha256')
  readonly #hashes: Hash = createHash('sha256')
  readonly #labels: { key: string; value: string }[]
  #rows: ParquetRow<T>[] = []

  constructor(table: T, chainId: number, file: Sink) {
    this.#labels = Object.entries(labelsOf(chainId)).map(([key, value]) => ({ key, value }))
    this.#file = file
    this.#columns = columnsOf(table)
    this.#parquet = new ParquetWriter({
      writer: this.#bytes,
      schema: schemaOf(table),
      kvMetadata: this.#labels,
      createdBy: 'verirpc',
    })
  }

  add(rows: readonly ParquetRow<T>[]): void {
    for (const row of rows) {
      this.#rows.push(row)
      if ('hash' in row) this.#hashes.update(row.hash as Uint8Array)
    }
  }

  /** Ends a row group. */
  async flush(): Promise<void> {
    const rows = this.#rows
    this.#rows = []
    const columnData = this.#columns.map((name) => ({
      name,
      data: rows.map((row) => row[name]),
      encoding: 'PLAIN' as const,
      statistics: WITH_STATISTICS.includes(name),
    }))
    await this.#parquet.write({ columnData, rowGroupSize: Math.max(1, rows.length), pageSize: PAGE_SIZE })
    await this.#file.writeFile(this.#drain())
  }

  async finish(): Promise<void> {
    await this.flush()
    if (this.#columns.some((name) => name === 'hash'))
      this.#labels.push({ key: HASHES_KEY, value: this.#hashes.digest('hex') })
    this.#labels.push({ key: CHECKSUM_KEY, value: BLANK_CHECKSUM })
    await this.#parquet.finish()
    const footer = this.#drain()
    const checksum = this.#checksum.digest('hex')
    footer.write(checksum, footer.lastIndexOf(BLANK_CHECKSUM))
    await this.#file.writeFile(footer)
    await this.#file.sync()
  }

  #drain(): Buffer {
    const bytes = Buffer.from(this.#bytes.buffer, 0, this.#bytes.index)
    this.#bytes.index = 0
    this.#checksum.update(bytes)
    return bytes
  }
}
