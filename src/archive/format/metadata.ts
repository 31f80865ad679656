import { isDeepStrictEqual } from 'node:util'
import type { ColumnChunk, FileMetaData, SchemaElement } from 'hyparquet'
import { schemaOf, type Table } from './layout.ts'

/** What a writer may add to a converted type without changing its meaning. */
const LOGICAL_TYPES: Readonly<Record<string, object>> = {
  DECIMAL: { type: 'DECIMAL', scale: 0, precision: 38 },
  TIMESTAMP_MILLIS: { type: 'TIMESTAMP', isAdjustedToUTC: true, unit: 'MILLIS' },
}

/** Finds metadata that the proxy ignores, and that could make a query engine read other values or skip rows. */
export function faultInMetadata(metadata: FileMetaData, table: Table): string | undefined {
  const { schema, row_groups: groups, key_value_metadata: labels = [] } = metadata
  const expected = schemaOf(table)
  const hasSameMeaning = (
    { num_children, precision, logical_type, converted_type }: SchemaElement,
    index: number,
  ): boolean =>
    (num_children ?? 0) === (expected[index]?.num_children ?? 0) &&
    precision === expected[index]?.precision &&
    (!logical_type || isDeepStrictEqual(logical_type, LOGICAL_TYPES[converted_type ?? '']))
  if (!schema.every(hasSameMeaning)) return 'gives its columns other types'
  // Some tools take a schema from a label, such as ARROW:schema.
  if (labels.some(({ key }) => !key.startsWith('verirpc.'))) return 'has a label that verirpc does not write'
  if (groups.reduce((sum, { num_rows }) => sum + num_rows, 0n) !== metadata.num_rows) return 'has a false count of rows'
  const columns = expected.slice(1)
  for (const { columns: chunks, num_rows: rows, sorting_columns: order } of groups) {
    if (order || chunks.some((chunk) => chunk.column_index_offset ?? chunk.meta_data?.bloom_filter_offset))
      return 'has a column index, a bloom filter or a sort order, which version 1 does not'
    if (chunks.length !== columns.length || !chunks.every((chunk, index) => isPlain(chunk, columns[index], rows)))
      return 'has a column that is not stored as version 1 says'
  }
  return undefined
}

function isPlain(
  { file_path, meta_data: stated }: ColumnChunk,
  column: SchemaElement | undefined,
  rows: bigint,
): boolean {
  return (
    file_path === undefined &&
    stated?.codec === 'SNAPPY' &&
    stated.type === column?.type &&
    isDeepStrictEqual(stated.path_in_schema, [column?.name]) &&
    stated.num_values === rows &&
    !stated.dictionary_page_offset &&
    !stated.index_page_offset
  )
}
