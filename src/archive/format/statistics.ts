// The statistics by which query engines skip row groups. False ones would hide true rows from a query.
import type { SchemaElement } from 'hyparquet'
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js'
import type { CellValue } from './layout.ts'

/** Parquet's `Statistics`, by the numbers of its fields. hyparquet's own form rounds decimals. */
export interface StatedStatistics {
  /** The deprecated `max` and `min`. */
  readonly field_1?: Uint8Array
  readonly field_2?: Uint8Array
  /** `null_count` */
  readonly field_3?: bigint
  /** `max_value` and `min_value` */
  readonly field_5?: Uint8Array
  readonly field_6?: Uint8Array
  /** `is_max_value_exact` and `is_min_value_exact` */
  readonly field_7?: boolean
  readonly field_8?: boolean
}

/** `FileMetaData.row_groups`, `RowGroup.columns`, `ColumnChunk.meta_data` and `ColumnMetaData.statistics`. */
interface StatedRowGroup {
  readonly field_1: readonly { readonly field_3: { readonly field_12?: StatedStatistics } }[]
}

type Value = NonNullable<CellValue>

/** By row group and column. */
export function statedStatistics(footer: Buffer): (StatedStatistics | undefined)[][] {
  const view = new DataView(footer.buffer, footer.byteOffset, footer.length)
  const groups = deserializeTCompactProtocol({ view, offset: 0 }).field_4 as StatedRowGroup[]
  return groups.map(({ field_1: columns }) => columns.map(({ field_3: metadata }) => metadata.field_12))
}

/** The true statistics of the cells that it is given. */
export class ColumnSummary {
  readonly #column: SchemaElement
  #least: Value | undefined
  #most: Value | undefined
  #nulls = 0

  constructor(column: SchemaElement) {
    this.#column = column
  }

  add(cell: CellValue): void {
    if (cell === null) return void this.#nulls++
    if (this.#least === undefined || compare(cell, this.#least) < 0) this.#least = cell
    if (this.#most === undefined || compare(cell, this.#most) > 0) this.#most = cell
  }

  /** Any statistic may be absent. One that is there must be exact, since engines answer `min` and `max` from it. */
  agreesWith(stated: StatedStatistics = {}): boolean {
    const { type, converted_type } = this.#column
    const isBytes = !!type?.endsWith('BYTE_ARRAY') && converted_type !== 'DECIMAL'
    // A writer may shorten a bound of bytes, if it says so. `side` is 1 for an upper bound.
    const holds = (bound: Uint8Array | undefined, side: 1 | -1, isExact?: boolean): boolean => {
      const value = side > 0 ? this.#most : this.#least
      if (!bound || value === undefined) return !bound
      const order = compare(this.#decode(bound), value)
      return order === 0 || (isBytes && isExact === false && order === side)
    }
    return (
      Number(stated.field_3 ?? this.#nulls) === this.#nulls &&
      [stated.field_1, stated.field_5].every((bound) => holds(bound, 1, stated.field_7)) &&
      [stated.field_2, stated.field_6].every((bound) => holds(bound, -1, stated.field_8))
    )
  }

  #decode(bound: Uint8Array): Value {
    const { type } = this.#column
    const bytes = Buffer.from(bound)
    if (type === 'INT32') return bytes.length === 4 ? bytes.readInt32LE() : Number.NaN
    if (type === 'INT64') return bytes.length === 8 ? bytes.readBigInt64LE() : Number.NaN
    return bytes
  }
}

/** Decimals here are never negative, so they are ordered as their bytes are. */
function compare(a: Value, b: Value): number {
  if (typeof a === 'object') return Buffer.compare(a, b as Uint8Array)
  return a === b ? 0 : a < (b as number | bigint) ? -1 : 1
}
