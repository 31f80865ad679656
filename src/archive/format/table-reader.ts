import { createHash } from 'node:crypto'
import {
  type ColumnChunk,
  type FileMetaData,
  parquetMetadataAsync,
  readOffsetIndex,
  type SchemaElement,
} from 'hyparquet'
import type { LRUCache } from 'lru-cache'
import {
  ARCHIVE_VERSION,
  BadChunk,
  BLANK_CHECKSUM,
  type CellValue,
  CHECKSUM_KEY,
  type Column,
  columnsOf,
  labelsOf,
  schemaOf,
  type Table,
} from './layout.ts'
import { faultInMetadata } from './metadata.ts'
import { type Page, type ReadBudget, unpackPage, valueAt } from './page.ts'

export interface TableFile {
  readonly size: number
  /** The bytes are the whole of their `buffer`. Throws a `RangeError` past the file's end. */
  read(position: number, size: number): Promise<Buffer>
}

export interface FileSource {
  /** The last `tailSize` bytes will probably be read next. The error for a missing file has the code `ENOENT`. */
  open(path: string, tailSize: number): Promise<TableFile>
}

/** Unpacked pages, which the neighbours of a small block share. */
export type PageCache = LRUCache<PageLocation, Page>

/** The rows `from` up to, but without, `to`. */
interface RowRange {
  readonly from: number
  readonly to: number
}

/** Where a page is in the file. */
interface PageLocation extends RowRange {
  readonly offset: number
  readonly size: number
}

interface Footer {
  readonly metadata: FileMetaData
  readonly metadataOffset: number
  /** The page indexes, which stand together before the metadata. */
  readonly indexes: Buffer
  readonly indexesOffset: number
}

/** Above anything that verirpc writes, so that a damaged length cannot take the process's memory. */
const MAX_READ: number = 64 * 1024 * 1024
const MAX_ROWS = 1_000_000
const PAGE_OVERHEAD = 400
const CHECKSUM_READ: number = 4 * 1024 * 1024
const FIRST_FOOTER_READ: number = 16 * 1024

/** Reads rows of one Parquet file by their position, and unpacks only the pages that hold them. */
export class TableReader<T extends Table> {
  readonly rowCount: number
  readonly groups: readonly RowRange[]
  readonly #file: TableFile
  readonly #table: T
  readonly #footer: Footer
  readonly #cache: PageCache
  readonly #locations = new Map<ColumnChunk, readonly PageLocation[]>()

  private constructor(file: TableFile, table: T, footer: Footer, cache: PageCache) {
    this.rowCount = Number(footer.metadata.num_rows)
    this.#file = file
    this.#table = table
    this.#footer = footer
    this.#cache = cache
    let to = 0
    this.groups = footer.metadata.row_groups.map(({ num_rows }) => {
      const from = to
      to += Number(num_rows)
      return { from, to }
    })
  }

  static async open<T extends Table>(
    file: TableFile,
    table: T,
    chainId: number,
    cache: PageCache,
  ): Promise<TableReader<T>> {
    const fileSize = file.size
    const slice = async (start: number, end: number = fileSize): Promise<ArrayBuffer> =>
      (await readAt(file, start, end - start)).buffer as ArrayBuffer
    const metadata = await parquetMetadataAsync(
      { byteLength: fileSize, slice },
      { initialFetchSize: FIRST_FOOTER_READ },
    )
    checkLabels(metadata, table, chainId)
    const end = fileSize - metadata.metadata_length - 8
    const indexesOffset = metadata.row_groups
      .flatMap(({ columns }) => columns)
      .reduce((least, { offset_index_offset: offset = end }) => Math.min(least, Number(offset)), end)
    const indexes = await readAt(file, indexesOffset, end - indexesOffset)
    return new TableReader(file, table, { metadata, metadataOffset: end, indexes, indexesOffset }, cache)
  }

  label(key: string): string | undefined {
    return labelIn(this.#footer.metadata, key)
  }

  /** The rows `from` up to, but without, `to`. */
  async read<Name extends Column<T>>(
    names: readonly Name[],
    from: number,
    to: number,
  ): Promise<Record<Name, CellValue[]>> {
    if (!(from >= 0 && from <= to && to <= this.rowCount)) throw new BadChunk(`${this.#table}.parquet lacks rows`)
    // A page is counted when it is unpacked, and again when it is used.
    const budget = { bytes: 2 * MAX_READ }
    const columns = await Promise.all(names.map(async (name) => [name, await this.#column(name, { from, to }, budget)]))
    return Object.fromEntries(columns)
  }

  /** Finds any changed byte, also where no root would. Whoever edits a file on purpose can write a new checksum. */
  async checkChecksum(): Promise<void> {
    const stated = this.label(CHECKSUM_KEY) ?? ''
    const footerStart = this.#footer.metadataOffset
    const checksum = createHash('sha256')
    for (let at = 0; at < footerStart; at += CHECKSUM_READ)
      checksum.update(await readAt(this.#file, at, Math.min(CHECKSUM_READ, footerStart - at)))
    const footer = await this.readFooter()
    if (stated.length === BLANK_CHECKSUM.length && footer.includes(stated))
      footer.write(BLANK_CHECKSUM, footer.lastIndexOf(stated))
    if (checksum.update(footer).digest('hex') !== stated)
      throw new BadChunk(`${this.#table}.parquet does not match its checksum`)
  }

  /** The file's metadata as it is stored, and all that follows it. */
  readFooter(): Promise<Buffer> {
    const start = this.#footer.metadataOffset
    return readAt(this.#file, start, this.#file.size - start)
  }

  /** Makes sure that a query engine, which heeds more of the metadata than `read` does, finds the same rows. */
  checkMetadata(): void {
    const fault = faultInMetadata(this.#footer.metadata, this.#table)
    if (fault) throw new BadChunk(`${this.#table}.parquet ${fault}`)
    // Engines walk a column's pages from the first, where `read` goes by the offset index.
    for (const [group, rows] of this.groups.entries()) {
      for (const chunk of this.#footer.metadata.row_groups[group]?.columns ?? []) {
        const start = Number(chunk.meta_data?.data_page_offset)
        let [offset, row] = [start, rows.from]
        for (const page of this.#locationsOf(chunk, rows)) {
          if (page.offset !== offset || page.from !== row || page.to <= row) throw new RangeError('a false page index')
          offset += page.size
          row = page.to
        }
        if (row !== rows.to || offset - start !== Number(chunk.meta_data?.total_compressed_size))
          throw new RangeError('a false page index')
      }
    }
  }

  async #column(name: Column<T>, wanted: RowRange, budget: ReadBudget): Promise<CellValue[]> {
    const index = columnsOf(this.#table).indexOf(name)
    const column = this.#footer.metadata.schema[index + 1] as SchemaElement
    const isWanted = ({ from, to }: RowRange): boolean => from < wanted.to && to > wanted.from
    const values: CellValue[] = []
    for (const [group, rows] of this.groups.entries()) {
      if (!isWanted(rows)) continue
      const chunk = this.#footer.metadata.row_groups[group]?.columns[index] as ColumnChunk
      const locations = this.#locationsOf(chunk, rows).filter(isWanted)
      for (const [{ from, to }, page] of await this.#pagesAt(locations, column, budget)) {
        budget.bytes -= page.bytes.length
        if (budget.bytes < 0 || values.length > MAX_ROWS) throw new RangeError('more than a block can hold')
        for (let row = Math.max(from, wanted.from); row < Math.min(to, wanted.to); row++)
          values.push(valueAt(page, column, row - from))
      }
    }
    if (values.length !== wanted.to - wanted.from) throw new BadChunk(`${this.#table}.parquet lacks rows`)
    return values
  }

  #locationsOf(chunk: ColumnChunk, { from, to }: RowRange): readonly PageLocation[] {
    const known = this.#locations.get(chunk)
    if (known) return known
    const { meta_data, offset_index_offset: indexOffset } = chunk
    const { indexes, indexesOffset } = this.#footer
    // A column chunk of a single page has no offset index.
    const { data_page_offset: offset, total_compressed_size: compressed_page_size } = meta_data ?? {}
    const view = new DataView(indexes.buffer)
    const pages = indexOffset
      ? readOffsetIndex({ view, offset: Number(indexOffset) - indexesOffset }).page_locations
      : [{ offset, compressed_page_size, first_row_index: 0 }]
    const locations = pages.map(({ offset, compressed_page_size, first_row_index }, index) => ({
      offset: Number(offset),
      size: Number(compressed_page_size),
      from: from + Number(first_row_index),
      to: from + Number(pages[index + 1]?.first_row_index ?? to - from),
    }))
    this.#locations.set(chunk, locations)
    return locations
  }

  /** The pages are adjacent, so those that are not in the cache take one read. */
  async #pagesAt(
    locations: readonly PageLocation[],
    column: SchemaElement,
    budget: ReadBudget,
  ): Promise<[PageLocation, Page][]> {
    const known = locations.map((location) => this.#cache.get(location))
    const [first, last] = [locations[known.indexOf(undefined)], locations[known.lastIndexOf(undefined)]]
    const span = first && last && (await readAt(this.#file, first.offset, last.offset + last.size - first.offset))
    return locations.map((location, index) => {
      const start = location.offset - (first?.offset ?? 0)
      const page =
        known[index] ??
        unpackPage((span as Buffer).subarray(start, start + location.size), column, location.to - location.from, budget)
      this.#cache.set(location, page, { size: page.bytes.length + page.starts.byteLength + PAGE_OVERHEAD })
      return [location, page]
    })
  }
}

function labelIn({ key_value_metadata = [] }: FileMetaData, name: string): string | undefined {
  return key_value_metadata.find(({ key }) => key === name)?.value
}

function checkLabels(metadata: FileMetaData, table: Table, chainId: number): void {
  const numberAt = (key: string): number => Number(labelIn(metadata, key) ?? Number.NaN)
  const [version, chain] = Object.keys(labelsOf(chainId)).map(numberAt) as [number, number]
  if (version > ARCHIVE_VERSION)
    throw new BadChunk(`${table}.parquet is of version ${version}, which needs a newer verirpc`)
  if (version !== ARCHIVE_VERSION) throw new BadChunk(`${table}.parquet was not written by verirpc`)
  if (chain !== chainId) throw new BadChunk(`${table}.parquet is of chain ${chain}, not ${chainId}`)
  const fields = ['name', 'type', 'type_length', 'converted_type', 'scale', 'repetition_type'] as const
  const shapeOf = ([, ...columns]: readonly SchemaElement[]): string =>
    JSON.stringify(columns.map((column) => fields.map((field) => column[field])))
  if (shapeOf(metadata.schema) !== shapeOf(schemaOf(table)))
    throw new BadChunk(`${table}.parquet has other columns than version ${version}`)
}

async function readAt(file: TableFile, position: number, size: number): Promise<Buffer> {
  if (!(position >= 0 && size >= 0 && size <= MAX_READ)) throw new RangeError('not a place in the file')
  return file.read(position, size)
}
