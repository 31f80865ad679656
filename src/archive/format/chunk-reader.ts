import { isFault } from '../../upstream/failure.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import { HeaderRun } from '../../verify/header-run.ts'
import { RlpReader } from '../../verify/rlp/reader.ts'
import { RlpWriter } from '../../verify/rlp/writer.ts'
import type { Part, StoredPart } from '../../verify/stored.ts'
import { BadChunk, type CellValue, type ChunkName, type Column, CopyError, type Table } from './layout.ts'
import { TOPIC_COLUMNS } from './rows.ts'
import { type FileSource, type PageCache, TableReader } from './table-reader.ts'

type Cells<Names extends readonly string[]> = Readonly<Record<Names[number], readonly CellValue[]>>

const BODY_COLUMNS = ['envelope_without_input', 'input_offset', 'input'] as const
const RECEIPT_COLUMNS = [
  'type',
  'status',
  'root',
  'cumulative_gas_used',
  'logs_bloom',
  'log_count',
  'receipt_trailer',
] as const
const LOG_COLUMNS = ['address', ...TOPIC_COLUMNS, 'more_topics', 'data'] as const
const TOPIC_SIZE = 32
/** Enough for the metadata and the page indexes of a chunk of mainnet, so that one request opens a remote file. */
const TAIL_SIZES: Readonly<Record<Table, number>> = { blocks: 16 * 1024, transactions: 512 * 1024, logs: 256 * 1024 }

/** One copy of a chunk. All that goes wrong in reading it is a `BadChunk`, unless it is a `CopyError`. */
export class ChunkReader {
  readonly name: ChunkName
  readonly rules: ChainRules
  readonly #source: FileSource
  readonly #pages: PageCache
  readonly #tables = new Map<Table, Promise<TableReader<Table>>>()
  #run: Promise<HeaderRun> | undefined
  #starts: Promise<Record<'transactions' | 'logs', readonly number[]>> | undefined

  constructor(source: FileSource, name: ChunkName, rules: ChainRules, pages: PageCache) {
    this.name = name
    this.#source = source
    this.rules = rules
    this.#pages = pages
  }

  /** Its headers, each the parent of the next. Whether they are the real chain's is for the caller to find out. */
  headers(): Promise<HeaderRun> {
    this.#run ??= orBadChunk('blocks.parquet', async () => {
      const { from, to, suffix } = this.name
      const blocks = await this.table('blocks')
      if (blocks.rowCount !== to - from + 1) throw new BadChunk(`blocks.parquet has ${blocks.rowCount} rows`)
      const { header_rlp } = await blocks.read(['header_rlp'], 0, blocks.rowCount)
      const run = new HeaderRun(from, header_rlp as Uint8Array[], this.rules.family)
      if (!run.lastHash.endsWith(suffix)) throw new BadChunk('its last block does not have the hash in its name')
      return run
    })
    return this.#run
  }

  /** Hands one part of a block to `verify`, and reports its failure as a `BadChunk` too. */
  read<P extends Part, T>(part: P, number: number, verify: (stored: StoredPart<P>) => T | Promise<T>): Promise<T> {
    return orBadChunk(`block ${number}`, async () => {
      if (part === 'uncles') {
        const { uncles_rlp } = await this.#cells('blocks', ['uncles_rlp'], number)
        return verify({ part, items: splitItems(uncles_rlp[0]) })
      }
      if (part === 'receipts') {
        const [cells, logs] = await Promise.all([
          this.#cells('transactions', RECEIPT_COLUMNS, number),
          this.#cells('logs', LOG_COLUMNS, number),
        ])
        return verify({ part, items: rebuildReceipts(cells, logs) })
      }
      const [cells, { withdrawals_rlp }] = await Promise.all([
        this.#cells('transactions', BODY_COLUMNS, number),
        this.#cells('blocks', ['withdrawals_rlp'], number),
      ])
      return verify({ part, items: rebuildTransactions(cells), withdrawals: splitItems(withdrawals_rlp[0]) })
    })
  }

  table<T extends Table>(table: T): Promise<TableReader<T>> {
    const file = `${table}.parquet`
    const reader =
      this.#tables.get(table) ??
      orBadChunk(file, async () => {
        const opened = await this.#source.open(`${this.name.path}/${file}`, TAIL_SIZES[table])
        return TableReader.open(opened, table as Table, this.rules.chainId, this.#pages)
      })
    this.#tables.set(table, reader)
    return reader as unknown as Promise<TableReader<T>>
  }

  /** The row at which each block begins, and then the row after the last block's. */
  starts(): Promise<Record<'transactions' | 'logs', readonly number[]>> {
    this.#starts ??= orBadChunk('blocks.parquet', async () => {
      const { from, to } = this.name
      const counts = await (await this.table('blocks')).read(['transaction_count', 'log_count'], 0, to - from + 1)
      return { transactions: runningSum(counts.transaction_count), logs: runningSum(counts.log_count) }
    })
    return this.#starts
  }

  /** The rows that one block has in a table. */
  async #cells<T extends Table, Name extends Column<T>>(
    table: T,
    names: readonly Name[],
    number: number,
  ): Promise<Record<Name, CellValue[]>> {
    const index = number - this.name.from
    if (table === 'blocks') return (await this.table(table)).read(names, index, index + 1)
    const [reader, allStarts] = await Promise.all([this.table(table), this.starts()])
    const starts = allStarts[table as 'transactions' | 'logs']
    return reader.read(names, starts[index] as number, starts[index + 1] as number)
  }
}

/** Turns any error into a `BadChunk` about `what`, since damaged bytes can make a decoder throw anything. */
export async function orBadChunk<T>(what: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read()
  } catch (error) {
    if (error instanceof BadChunk || error instanceof CopyError) throw error
    if (isFault(error)) throw new BadChunk(`${what} ${error.message.replace(/^sent/, 'has')}`)
    const { errno, code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT') throw new BadChunk(`${what} is missing`)
    throw new BadChunk(`${what} ${errno ? `cannot be read (${code})` : 'is damaged'}`)
  }
}

function runningSum(counts: readonly CellValue[]): number[] {
  const sums = [0]
  for (const count of counts) sums.push((sums.at(-1) as number) + Number(count))
  return sums
}

/** From rows back to the bytes that are hashed. Nothing here checks them: the header's roots do. */
function rebuildTransactions(cells: Cells<typeof BODY_COLUMNS>): Uint8Array[] {
  return (cells.envelope_without_input as Uint8Array[]).map((rest, index) => {
    const offset = cells.input_offset[index] as number
    return Buffer.concat([rest.subarray(0, offset), cells.input[index] as Uint8Array, rest.subarray(offset)])
  })
}

function rebuildReceipts(cells: Cells<typeof RECEIPT_COLUMNS>, logs: Cells<typeof LOG_COLUMNS>): Uint8Array[] {
  const writer = new RlpWriter(512 * cells.type.length + 256 * logs.address.length)
  let row = 0
  const ends = cells.type.map((type, index) => {
    if (type !== 0) writer.byte(type as number)
    const receipt = writer.openList()
    const root = cells.root[index]
    if (root) writer.string(root as Uint8Array)
    else writer.count(cells.status[index] as number)
    writer.count(Number(cells.cumulative_gas_used[index]))
    writer.string(cells.logs_bloom[index] as Uint8Array)
    const list = writer.openList()
    for (const end = row + (cells.log_count[index] as number); row < end; row++) writeLog(writer, logs, row)
    writer.closeList(list)
    writer.raw(cells.receipt_trailer[index] as Uint8Array)
    writer.closeList(receipt)
    return writer.length
  })
  if (row !== logs.address.length) throw new RangeError('logs are left over')
  return ends.map((end, index) => writer.bytes.subarray(ends[index - 1] ?? 0, end))
}

/** Splits a cell that holds RLP items end to end. */
function splitItems(cell: CellValue | undefined): Uint8Array[] {
  const reader = new RlpReader(Buffer.from((cell ?? []) as Uint8Array))
  const items: Uint8Array[] = []
  while (reader.at < reader.bytes.length) items.push(reader.item())
  return items
}

function writeLog(writer: RlpWriter, logs: Cells<typeof LOG_COLUMNS>, row: number): void {
  const log = writer.openList()
  writer.string(logs.address[row] as Uint8Array)
  const topics = writer.openList()
  for (const column of TOPIC_COLUMNS) {
    const topic = logs[column][row]
    if (topic) writer.string(topic as Uint8Array)
  }
  const more = logs.more_topics[row] as Uint8Array | null
  for (let at = 0; more && at < more.length; at += TOPIC_SIZE) writer.string(more.subarray(at, at + TOPIC_SIZE))
  writer.closeList(topics)
  writer.string(logs.data[row] as Uint8Array)
  writer.closeList(log)
}
