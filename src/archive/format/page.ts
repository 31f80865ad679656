// One page of one column, as `TableWriter` writes it: plain values, compressed with Snappy. A block needs few of a
// page's rows, so they are only located here, where hyparquet's reader would make an object of each.
import { type SchemaElement, snappyUncompress } from 'hyparquet'
import type { CellValue } from './layout.ts'

export interface Page {
  readonly bytes: Buffer
  /** Where each row's value starts, and then where the last one ends. A null takes no room. */
  readonly starts: Uint32Array
}

/** What one read may still unpack, so that a small forged file cannot take the process's memory. */
export interface ReadBudget {
  bytes: number
}

const LENGTH_SIZE = 4

/** Thrift's compact tags: the next field is a 32-bit integer; the fifth next is a struct; a struct ends. */
const [INT, STRUCT, STOP] = [0x15, 0x5c, 0x00]
const DATA_PAGE_V2 = 3
const PLAIN = 0

interface Cursor {
  readonly bytes: Buffer
  offset: number
}

export function unpackPage(packed: Buffer, column: SchemaElement, rows: number, budget: ReadBudget): Page {
  const reader = { bytes: packed, offset: 0 }
  const [type, size = -1, packedSize, values, nulls, statedRows, encoding, levelsSize = -1, repeatsSize] =
    readPageHeader(reader)
  const isOptional = column.repetition_type === 'OPTIONAL'
  const levelsEnd = reader.offset + levelsSize
  // What this reader could do without is checked too, so that no other reader can find other values in the page.
  const isPlain =
    type === DATA_PAGE_V2 && encoding === PLAIN && repeatsSize === 0 && values === rows && statedRows === rows
  const fits = packedSize === packed.length - reader.offset && size >= levelsSize && (isOptional || levelsSize === 0)
  budget.bytes -= size + 5 * rows
  if (!isPlain || !fits || levelsSize < 0 || !(budget.bytes >= 0))
    throw new RangeError('a page that verirpc does not write')
  const bytes = Buffer.allocUnsafe(size - levelsSize)
  if (readVarInt({ bytes: packed, offset: levelsEnd }) !== bytes.length) throw new RangeError('a page of a false size')
  snappyUncompress(packed.subarray(levelsEnd), bytes)
  const starts = new Uint32Array(rows + 1)

  const isPresent = isOptional
    ? readLevels({ bytes: packed.subarray(0, levelsEnd), offset: reader.offset }, rows)
    : undefined
  let present = 0
  const width = column.type === 'INT32' ? 4 : column.type === 'INT64' ? 8 : column.type_length
  for (let row = 0, at = 0; row < rows; starts[++row] = at) {
    if (isPresent && !isPresent[row]) continue
    at += width ?? LENGTH_SIZE + bytes.readUInt32LE(at)
    present++
  }
  if (starts[rows] !== bytes.length || rows - present !== nulls)
    throw new RangeError('a page whose values do not fill it')
  return { bytes, starts }
}

/** The integers of Parquet's `PageHeader` and of its `DataPageHeaderV2`, in the one layout that the writer gives them. */
function readPageHeader(reader: Cursor): number[] {
  return [INT, INT, INT, STRUCT, INT, INT, INT, INT, INT, INT, STOP, STOP].flatMap((tag) => {
    if (reader.bytes[reader.offset++] !== tag) throw new RangeError('a page that verirpc does not write')
    const zigzag = tag === INT ? readVarInt(reader) : undefined
    return zigzag === undefined ? [] : (zigzag >>> 1) ^ -(zigzag & 1)
  })
}

function readVarInt(reader: Cursor): number {
  for (let value = 0, shift = 0; ; shift += 7) {
    const byte = reader.bytes.readUInt8(reader.offset++)
    value |= (byte & 0x7f) << shift
    if (byte < 0x80) return value
  }
}

/** 1 for each row that is not null. hyparquet's reader takes a run's length on trust, and a false one holds it for minutes. */
function readLevels(reader: Cursor, rows: number): Uint8Array {
  const levels = new Uint8Array(rows)
  for (let row = 0; row < rows; ) {
    const run = readVarInt(reader)
    const isPacked = (run & 1) === 1
    const length = (run >>> 1) * (isPacked ? 8 : 1)
    const repeated = isPacked ? 0 : reader.bytes.readUInt8(reader.offset)
    if (length === 0 || row + length >= rows + 8 || repeated > 1) throw new RangeError('a page with false levels')
    if (!isPacked) levels.fill(repeated, row, row + length)
    for (let bit = 0; isPacked && bit < length; bit++)
      levels[row + bit] = (reader.bytes.readUInt8(reader.offset + (bit >> 3)) >> (bit & 7)) & 1
    reader.offset += isPacked ? length / 8 : 1
    row += length
  }
  return levels
}

/** One row's value as it is stored: a decimal is returned as its bytes. */
export function valueAt({ bytes, starts }: Page, { type }: SchemaElement, row: number): CellValue {
  const start = starts[row] as number
  const end = starts[row + 1] as number
  if (start === end) return null
  if (type === 'INT32') return bytes.readInt32LE(start)
  if (type === 'INT64') return bytes.readBigInt64LE(start)
  return bytes.subarray(type === 'BYTE_ARRAY' ? start + LENGTH_SIZE : start, end)
}
