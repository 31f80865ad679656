import { createHash } from 'node:crypto'
import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import {
  type ColumnChunk,
  type FileMetaData,
  parquetMetadataAsync,
  readOffsetIndex,
  type SchemaElement,
} from 'hyparquet'
import type { LRUCache } from 'lru-cache'
import { type Column, columnsOf, schemaOf, type Value } from './columns.ts'
import { ARCHIVE_VERSION, BadChunk, BLANK_CHECKSUM, CHECKSUM_KEY, labelsOf, type Table } from './layout.ts'
import { type Budget, type Page, unpackPage, valueAt } from './page.ts'
import { MAX_READ, SharedFile } from './shared-file.ts'

/** Unpacked pages, which the neighbours of a small block share. */
export type PageCache = LRUCache<Place, Page>

/** The rows `from` up to, but without, `to`. */
interface Rows {
  readonly from: number
  readonly to: number
}

/** Where a page is in the file. */
interface Place extends Rows {
  readonly offset: number
  readonly size: number
}

interface Footer {
  readonly metadata: FileMetaData
  readonly fileSize: number
  /** The page indexes, which stand together before the metadata. */
  readonly indexes: Buffer
  readonly indexesOffset: number
}

const MAX_ROWS = 1_000_000
const PAGE_OVERHEAD = 400

/** Reads rows of one Parquet file by their position, and unpacks only the pages that hold them. */
export class TableReader<T extends Table> {
  readonly #file: SharedFile
  readonly #table: T
  readonly #footer: Footer
  readonly #metadata: FileMetaData
  readonly #cache: PageCache
  readonly #groups: readonly Rows[]
  readonly #places = new Map<ColumnChunk, readonly Place[]>()

  private constructor(file: SharedFile, table: T, footer: Footer, cache: PageCache) {
    this.#file = file
    this.#table = table
    this.#footer = footer
    this.#metadata = footer.metadata
    this.#cache = cache
    let to = 0
    this.#groups = footer.metadata.row_groups.map(({ num_rows }) => {
      const from = to
      to += Number(num_rows)
      return { from, to }
    })
  }

  static async open<T extends Table>(
    path: string,
    table: T,
    chainId: number,
    cache: PageCache,
  ): Promise<TableReader<T>> {
    const file = new SharedFile(path)
    const { size: fileSize } = await stat(path)
    const slice = async (start: number, end: number = fileSize): Promise<ArrayBuffer> =>
      (await file.read(start, end - start)).buffer as ArrayBuffer
    const metadata = await parquetMetadataAsync({ byteLength: fileSize, slice }, { initialFetchSize: 64 * 1024 })
    checkLabels(metadata, table, chainId)
    const end = fileSize - metadata.metadata_length - 8
    const indexesOffset = metadata.row_groups
      .flatMap(({ columns }) => columns)
      .reduce((least, { offset_index_offset: offset = end }) => Math.min(least, Number(offset)), end)
    const indexes = await file.read(indexesOffset, end - indexesOffset)
    return new TableReader(file, table, { metadata, fileSize, indexes, indexesOffset }, cache)
  }

  get rowCount(): number {
    return Number(this.#metadata.num_rows)
  }

  label(key: string): string | undefined {
    return labelIn(this.#metadata, key)
  }

  /** The rows `from` up to, but without, `to`. */
  async read<Name extends Column<T>>(names: readonly Name[], from: number, to: number): Promise<Record<Name, Value[]>> {
    if (!(from >= 0 && from <= to && to <= this.rowCount)) throw new BadChunk(`${this.#table}.parquet lacks rows`)
    // A page is counted when it is unpacked, and again when it is used.
    const budget = { bytes: 2 * MAX_READ }
    const columns = await Promise.all(names.map(async (name) => [name, await this.#column(name, { from, to }, budget)]))
    return Object.fromEntries(columns)
  }

  /** Finds any changed byte, also where no root would. Whoever edits a file on purpose can write a new checksum. */
  async checkChecksum(): Promise<void> {
    const stated = labelIn(this.#metadata, CHECKSUM_KEY) ?? ''
    const footerStart = this.#footer.fileSize - this.#metadata.metadata_length - 8
    const checksum = createHash('sha256')
    for await (const bytes of createReadStream(this.#file.path, { end: footerStart - 1, highWaterMark: 1024 * 1024 }))
      checksum.update(bytes)
    const footer = Buffer.concat(await createReadStream(this.#file.path, { start: footerStart }).toArray())
    if (stated.length === BLANK_CHECKSUM.length && footer.includes(stated))
      footer.write(BLANK_CHECKSUM, footer.lastIndexOf(stated))
    if (checksum.update(footer).digest('hex') !== stated)
      throw new BadChunk(`${this.#table}.parquet does not match its checksum`)
  }

  async #column(name: Column<T>, wanted: Rows, budget: Budget): Promise<Value[]> {
    const index = columnsOf(this.#table).indexOf(name)
    const column = this.#metadata.schema[index + 1] as SchemaElement
    const isWanted = ({ from, to }: Rows): boolean => from < wanted.to && to > wanted.from
    const values: Value[] = []
    for (const [group, rows] of this.#groups.entries()) {
      if (!isWanted(rows)) continue
      const places = this.#placesOf(this.#metadata.row_groups[group]?.columns[index] as ColumnChunk, rows).filter(
        isWanted,
      )
      for (const [{ from, to }, page] of await this.#pagesAt(places, column, budget)) {
        budget.bytes -= page.bytes.length
        if (budget.bytes < 0 || values.length > MAX_ROWS) throw new RangeError('more than a block can hold')
        for (let row = Math.max(from, wanted.from); row < Math.min(to, wanted.to); row++)
          values.push(valueAt(page, column, row - from))
      }
    }
    if (values.length !== wanted.to - wanted.from) throw new BadChunk(`${this.#table}.parquet lacks rows`)
    return values
  }

  #placesOf(chunk: ColumnChunk, { from, to }: Rows): readonly Place[] {
    const known = this.#places.get(chunk)
    if (known) return known
    const { meta_data, offset_index_offset: indexOffset } = chunk
    const { indexes, indexesOffset } = this.#footer
    const locations = indexOffset
      ? readOffsetIndex({ view: new DataView(indexes.buffer), offset: Number(indexOffset) - indexesOffset })
          .page_locations
      : [
          {
            offset: meta_data?.data_page_offset,
            compressed_page_size: meta_data?.total_compressed_size,
            first_row_index: 0,
          },
        ]
    const places = locations.map(({ offset, compressed_page_size, first_row_index }, index) => ({
      offset: Number(offset),
      size: Number(compressed_page_size),
      from: from + Number(first_row_index),
      to: from + Number(locations[index + 1]?.first_row_index ?? to - from),
    }))
    this.#places.set(chunk, places)
    return places
  }

  /** They are neighbours, so those that are not in the cache take one read. */
  async #pagesAt(places: readonly Place[], column: SchemaElement, budget: Budget): Promise<[Place, Page][]> {
    const known = places.map((place) => this.#cache.get(place))
    const [first, last] = [places[known.indexOf(undefined)], places[known.lastIndexOf(undefined)]]
    const span = first && last && (await this.#file.read(first.offset, last.offset + last.size - first.offset))
    return places.map((place, index) => {
      const start = place.offset - (first?.offset ?? 0)
      const page =
        known[index] ??
        unpackPage((span as Buffer).subarray(start, start + place.size), column, place.to - place.from, budget)
      this.#cache.set(place, page, { size: page.bytes.length + page.starts.byteLength + PAGE_OVERHEAD })
      return [place, page]
    })
  }
}

function labelIn({ key_value_metadata = [] }: FileMetaData, name: string): string | undefined {
  return key_value_metadata.find(({ key }) => key === name)?.value
}

function checkLabels(metadata: FileMetaData, table: Table, chainId: number): void {
  const [version, chain] = Object.keys(labelsOf(chainId)).map((key) =>
    Number(labelIn(metadata, key) ?? Number.NaN),
  ) as [number, number]
  if (version > ARCHIVE_VERSION)
    throw new BadChunk(`${table}.parquet is of version ${version}, which needs a newer verirpc`)
  if (version !== ARCHIVE_VERSION) throw new BadChunk(`${table}.parquet was not written by verirpc`)
  if (chain !== chainId) throw new BadChunk(`${table}.parquet is of chain ${chain}, not ${chainId}`)
  const shapeOf = (schema: readonly SchemaElement[]): string =>
    JSON.stringify(
      schema
        .slice(1)
        .map((each) => [each.name, each.type, each.type_length, each.converted_type, each.scale, each.repetition_type]),
    )
  if (shapeOf(metadata.schema) !== shapeOf(schemaOf(table)))
    throw new BadChunk(`${table}.parquet has other columns than version ${version}`)
}
