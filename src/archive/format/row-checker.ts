import { createHash, type Hash } from 'node:crypto'
import type { SchemaElement } from 'hyparquet'
import { checkFooterShape } from './footer-shape.ts'
import { BadChunk, type CellValue, columnsOf, HASHES_KEY, type ParquetRow, schemaOf, type Table } from './layout.ts'
import { ColumnSummary, type StatedStatistics, statedStatistics } from './statistics.ts'
import type { TableReader } from './table-reader.ts'

/** Compares a table with the rows that it should hold, cell by cell, and each row group's statistics with its cells. */
export class RowChecker<T extends Table> {
  readonly table: T
  readonly #reader: TableReader<T>
  readonly #columns: readonly SchemaElement[]
  readonly #statistics: readonly (readonly (StatedStatistics | undefined)[])[]
  readonly #hashes: Hash = createHash('sha256')
  #summaries: ColumnSummary[]
  #row = 0
  #group = 0

  /** `footer` is the file's metadata as it is stored. */
  constructor(table: T, reader: TableReader<T>, footer: Buffer) {
    this.table = table
    this.#reader = reader
    this.#columns = schemaOf(table).slice(1)
    checkFooterShape(footer)
    this.#statistics = statedStatistics(footer)
    this.#summaries = this.#columns.map((column) => new ColumnSummary(column))
    this.#endGroups()
  }

  /** The rows that follow those of the last call. */
  async expect(rows: readonly ParquetRow<T>[]): Promise<void> {
    const names = columnsOf(this.table)
    const cells = await this.#reader.read(names, this.#row, this.#row + rows.length)
    for (const [offset, row] of rows.entries()) {
      for (const [index, name] of names.entries()) {
        const cell = cells[name][offset] as CellValue
        if (!isSame(cell, row[name])) throw this.#bad(`has a false ${name} in row ${this.#row}`)
        this.#summaries[index]?.add(cell)
      }
      if ('hash' in row) this.#hashes.update(row.hash as Uint8Array)
      this.#row++
      this.#endGroups()
    }
  }

  finish(): void {
    if (this.#row !== this.#reader.rowCount || this.#group !== this.#reader.groups.length)
      throw this.#bad('has rows that its blocks do not give')
    if (
      this.#columns.some(({ name }) => name === 'hash') &&
      this.#reader.label(HASHES_KEY) !== this.#hashes.digest('hex')
    )
      throw this.#bad('has a false checksum of its hashes')
  }

  /** Those that end at this row. There are several if some are empty. */
  #endGroups(): void {
    while (this.#reader.groups[this.#group]?.to === this.#row) this.#endGroup()
  }

  #endGroup(): void {
    const stated = this.#statistics[this.#group++]
    const index = this.#summaries.findIndex((summary, column) => !summary.agreesWith(stated?.[column]))
    if (index >= 0) throw this.#bad(`has false statistics of ${this.#columns[index]?.name}`)
    this.#summaries = this.#columns.map((column) => new ColumnSummary(column))
  }

  #bad(problem: string): BadChunk {
    return new BadChunk(`${this.table}.parquet ${problem}`)
  }
}

function isSame(stored: CellValue, expected: CellValue): boolean {
  if (!(stored instanceof Buffer) || expected === null) return stored === expected
  // A decimal is stored as big-endian bytes.
  return typeof expected === 'bigint'
    ? BigInt(`0x${stored.toString('hex')}`) === expected
    : stored.equals(expected as Uint8Array)
}
