// Readers of Thrift differ over a field that is repeated, unknown or of another type, so such a footer could show one
// reader statistics that it hides from another. Only a footer that all read alike passes here.

/** A scalar's wire type, a list of one shape, or a struct by the numbers of its fields. */
type Shape = number | readonly [Shape] | { readonly [field: number]: Shape }

interface Cursor {
  readonly bytes: Buffer
  offset: number
}

// The compact protocol's wire types. In a field's header, a boolean's type is also its value.
const [STOP, BOOL, FALSE, I16, I32, I64, BINARY, LIST, STRUCT] = [0, 1, 2, 4, 5, 6, 8, 9, 12]
const LONG_LIST = 15

// The parts of parquet.thrift that a chunk may have.
const KEY_VALUE: Shape = { 1: BINARY, 2: BINARY }
const LOGICAL_TYPE: Shape = { 5: { 1: I32, 2: I32 }, 8: { 1: BOOL, 2: { 1: {} } } }
const SCHEMA_ELEMENT: Shape = { 1: I32, 2: I32, 3: I32, 4: BINARY, 5: I32, 6: I32, 7: I32, 8: I32, 10: LOGICAL_TYPE }
const STATISTICS: Shape = { 1: BINARY, 2: BINARY, 3: I64, 4: I64, 5: BINARY, 6: BINARY, 7: BOOL, 8: BOOL }
const COLUMN_METADATA: Shape = {
  ...{ 1: I32, 2: [I32], 3: [BINARY], 4: I32, 5: I64, 6: I64, 7: I64, 9: I64, 10: I64, 11: I64 },
  ...{ 12: STATISTICS, 13: [{ 1: I32, 2: I32, 3: I32 }], 16: { 1: I64, 2: [I64], 3: [I64] } },
}
const COLUMN_CHUNK: Shape = { 2: I64, 3: COLUMN_METADATA, 4: I64, 5: I32 }
const ROW_GROUP: Shape = { 1: [COLUMN_CHUNK], 2: I64, 3: I64, 5: I64, 6: I64, 7: I16 }
const FILE: Shape = { 1: I32, 2: [SCHEMA_ELEMENT], 3: I64, 4: [ROW_GROUP], 5: [KEY_VALUE], 6: BINARY, 7: [{ 1: {} }] }

/** Throws a `RangeError` unless the footer begins with a `FileMetaData` of that shape. */
export function checkFooterShape(footer: Buffer): void {
  skip({ bytes: footer, offset: 0 }, FILE)
}

function skip(cursor: Cursor, shape: Shape): void {
  if (shape === BOOL) return
  if (typeof shape === 'number') {
    const value = readVarInt(cursor, shape === I64 ? 8 : 4)
    if (shape === BINARY) cursor.offset += value
  } else if (Array.isArray(shape)) skipList(cursor, shape[0])
  else skipStruct(cursor, shape)
}

function skipList(cursor: Cursor, item: Shape): void {
  const header = cursor.bytes.readUInt8(cursor.offset++)
  const length = header >> 4 === LONG_LIST ? readVarInt(cursor, 4) : header >> 4
  if (length > 0 && (header & 0xf) !== wireTypeOf(item)) throw ambiguous()
  for (let index = 0; index < length; index++) skip(cursor, item)
}

/** Only the short form of a header is taken, which adds to the last field's number, so that none can come twice. */
function skipStruct(cursor: Cursor, fields: { readonly [field: number]: Shape }): void {
  for (let field = 0; ; ) {
    const header = cursor.bytes.readUInt8(cursor.offset++)
    if (header === STOP) return
    field += header >> 4
    const [shape, type] = [fields[field], header & 0xf]
    if (header >> 4 === 0 || !shape || (type === FALSE ? BOOL : type) !== wireTypeOf(shape)) throw ambiguous()
    skip(cursor, shape)
  }
}

function wireTypeOf(shape: Shape): number {
  return typeof shape === 'number' ? shape : Array.isArray(shape) ? LIST : STRUCT
}

/** Of at most `size` bytes, so that it overflows in no reader. */
function readVarInt(cursor: Cursor, size: number): number {
  for (let value = 0, index = 0; index < size; index++) {
    const byte = cursor.bytes.readUInt8(cursor.offset++)
    value += (byte & 0x7f) * 128 ** index
    if (byte < 0x80) return value
  }
  throw ambiguous()
}

function ambiguous(): RangeError {
  return new RangeError('metadata that readers could take differently')
}
