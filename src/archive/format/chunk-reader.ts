import { join } from 'node:path'
import { scheduleFor } from '../../runtime/platform.ts'
import { isFault } from '../../upstream/failure.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import { HeaderRun } from '../../verify/header-run.ts'
import type { Part, StoredPart } from '../../verify/stored.ts'
import type { Value } from './columns.ts'
import { BadChunk, type ChunkName, type Table } from './layout.ts'
import {
  BODY_COLUMNS,
  LOG_COLUMNS,
  RECEIPT_COLUMNS,
  rebuildReceipts,
  rebuildTransactions,
  splitItems,
} from './rebuild.ts'
import { type PageCache, TableReader } from './table-reader.ts'

type RowSpan = readonly [from: number, to: number]

/** One chunk on disk. All that goes wrong in reading it is a `BadChunk`. */
export class ChunkReader {
  readonly name: ChunkName
  readonly #dir: string
  readonly #rules: ChainRules
  readonly #pages: PageCache
  readonly #tables = new Map<Table, Promise<TableReader<Table>>>()
  #run: Promise<HeaderRun> | undefined
  #starts: Promise<Record<'transactions' | 'logs', readonly number[]>> | undefined

  /** `dir` is the chain's folder. */
  constructor(dir: string, name: ChunkName, rules: ChainRules, pages: PageCache) {
    this.name = name
    this.#dir = join(dir, name.path)
    this.#rules = rules
    this.#pages = pages
  }

  /** Its headers, each the parent of the next. Whether they are the real chain's is for the caller to find out. */
  headers(): Promise<HeaderRun> {
    this.#run ??= blaming('blocks.parquet', async () => {
      const { from, to, suffix } = this.name
      const blocks = await this.table('blocks')
      if (blocks.rowCount !== to - from + 1) throw new BadChunk(`blocks.parquet has ${blocks.rowCount} rows`)
      const { header_rlp } = await blocks.read(['header_rlp'], 0, blocks.rowCount)
      const run = new HeaderRun(from, header_rlp as Uint8Array[], this.#rules.family)
      if (!run.lastHash.endsWith(suffix)) throw new BadChunk('its last block does not have the hash in its name')
      return run
    })
    return this.#run
  }

  /** Hands one part of a block to `verify`, whose failure is the chunk's too. */
  read<P extends Part, T>(part: P, number: number, verify: (stored: StoredPart<P>) => T): Promise<T> {
    return blaming(`block ${number}`, async () => {
      if (part === 'uncles') {
        const { uncles_rlp } = await this.#cells('blocks', ['uncles_rlp'], number)
        return verify({ part, items: splitItems(uncles_rlp[0]) })
      }
      if (part === 'receipts') {
        const [cells, logs] = await Promise.all([
          this.#cells('transactions', RECEIPT_COLUMNS, number),
          this.#cells('logs', LOG_COLUMNS, number),
        ])
        await scheduleFor(cells.type.length, 'begin')
        return verify({ part, items: rebuildReceipts(cells, logs) })
      }
      const [cells, { withdrawals_rlp }] = await Promise.all([
        this.#cells('transactions', BODY_COLUMNS, number),
        this.#cells('blocks', ['withdrawals_rlp'], number),
      ])
      await scheduleFor(cells.input.length, 'begin')
      return verify({ part, items: rebuildTransactions(cells), withdrawals: splitItems(withdrawals_rlp[0]) })
    })
  }

  table<T extends Table>(table: T): Promise<TableReader<T>> {
    const file = `${table}.parquet`
    const reader =
      this.#tables.get(table) ??
      blaming(file, () => TableReader.open(join(this.#dir, file), table as Table, this.#rules.chainId, this.#pages))
    this.#tables.set(table, reader)
    return reader as unknown as Promise<TableReader<T>>
  }

  /** The row at which each block begins, and then the row after the last block's. */
  starts(): Promise<Record<'transactions' | 'logs', readonly number[]>> {
    this.#starts ??= blaming('blocks.parquet', async () => {
      const { from, to } = this.name
      const counts = await (await this.table('blocks')).read(['transaction_count', 'log_count'], 0, to - from + 1)
      return { transactions: runningSum(counts.transaction_count), logs: runningSum(counts.log_count) }
    })
    return this.#starts
  }

  async rowsOf(table: Table, number: number): Promise<RowSpan> {
    const index = number - this.name.from
    if (table === 'blocks') return [index, index + 1]
    const starts = (await this.starts())[table]
    return [starts[index] as number, starts[index + 1] as number]
  }

  async #cells<T extends Table, Name extends Parameters<TableReader<T>['read']>[0][number]>(
    table: T,
    names: readonly Name[],
    number: number,
  ): Promise<Record<Name, Value[]>> {
    return (await this.table(table)).read(names, ...(await this.rowsOf(table, number)))
  }
}

/** Damaged bytes can make a decoder throw anything. */
export async function blaming<T>(part: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read()
  } catch (error) {
    if (error instanceof BadChunk) throw error
    const { errno, code } = error as NodeJS.ErrnoException
    const cause = isFault(error)
      ? error.message.replace(/^sent/, 'has')
      : code === 'ENOENT'
        ? 'is missing'
        : errno
          ? `cannot be read (${code})`
          : 'is damaged'
    throw new BadChunk(`${part} ${cause}`)
  }
}

function runningSum(counts: readonly Value[]): number[] {
  const sums = [0]
  for (const count of counts) sums.push((sums.at(-1) as number) + Number(count))
  return sums
}
