// `archive verify` on files that another Parquet writer could have made.
import { createHash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { ByteWriter, ParquetWriter } from 'hyparquet-writer'
import { expect, test } from 'vitest'
import { checkFooterShape } from '../../src/archive/format/footer-shape.ts'
import {
  BLANK_CHECKSUM,
  CHECKSUM_KEY,
  columnsOf,
  HASHES_KEY,
  labelsOf,
  schemaOf,
  TABLES,
  type Table,
} from '../../src/archive/format/layout.ts'
import type { Json } from '../support/proxy.ts'
import { logsIn } from '../support/world.ts'
import { blocksIn, hex } from './history.ts'
import { rowsIn, startSite } from './site.ts'

const short = blocksIn(990, 1030)
const sha256 = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex')

/** With small row groups and pages, statistics for every column, and a true checksum. `edit` gets the writer's metadata. */
function write(path: string, table: Table, rows: Json[], edit: (parquet: Json) => unknown = () => {}, settings = {}) {
  const hashes = table === 'logs' ? {} : { [HASHES_KEY]: sha256(Buffer.concat(rows.map(({ hash }) => hash))) }
  const labels = { ...labelsOf(1337), ...hashes, [CHECKSUM_KEY]: BLANK_CHECKSUM }
  const kvMetadata = Object.entries(labels).map(([key, value]) => ({ key, value }))
  const writer = new ByteWriter()
  const parquet = new ParquetWriter({ writer, schema: schemaOf(table), kvMetadata })
  const columnData = columnsOf(table).map((name) => ({
    name,
    data: rows.map((row) => row[name]),
    encoding: 'PLAIN' as const,
    ...settings,
  }))
  parquet.write({ columnData, rowGroupSize: 7, pageSize: 100 })
  edit(parquet)
  parquet.finish()
  const bytes = Buffer.from(writer.getBytes())
  bytes.write(sha256(bytes), bytes.lastIndexOf(BLANK_CHECKSUM))
  writeFileSync(path, bytes)
}

test('a chunk written with other settings is sound, is served, and is left alone', async () => {
  const site = await startSite(short)
  await site.sync(990, 999)
  const before = site.digests()
  for (const table of TABLES) write(site.fileOf(0, table), table, await rowsIn(site.fileOf(0, table), table))
  const after = site.digests()
  expect(after.filter((digest) => before.includes(digest))).toEqual([])
  expect(await site.verify()).toEqual({ code: 0, text: expect.stringContaining('All is sound') })
  await site.sync(990, 999, { rechecks: true })
  expect(site.digests()).toEqual(after)
  site.forgetCalls()
  const logs = await (await site.serve()).result('eth_getLogs', { fromBlock: hex(990), toBlock: hex(999) })
  expect([logs, site.contentCalls()]).toEqual([logsIn(blocksIn(990, 999)), []])
})

test('an edit that only a query would notice is found', async () => {
  const site = await startSite(short)
  await site.sync(990, 993)
  const path = site.fileOf(0, 'transactions')
  const rows = await rowsIn(path, 'transactions')
  const indexOf = (name) => columnsOf('transactions').indexOf(name)
  const stated = (parquet: Json, name: string) => parquet.row_groups[0].columns[indexOf(name)].meta_data
  const edits: [RegExp, (parquet: Json) => unknown, object?][] = [
    [/false statistics of block_number/, (parquet) => stated(parquet, 'block_number').statistics.max_value--],
    [/false statistics of gas_price/, (parquet) => stated(parquet, 'gas_price').statistics.min_value++],
    [/false statistics of root/, (parquet) => stated(parquet, 'root').statistics.null_count--],
    [/false statistics of hash/, (parquet) => (stated(parquet, 'hash').statistics.max_value = Buffer.alloc(32))],
    [/is damaged/, (parquet) => (stated(parquet, 'hash').data_page_offset = stated(parquet, 'root').data_page_offset)],
    [/not stored as version 1 says/, (parquet) => (stated(parquet, 'value').codec = 'UNCOMPRESSED')],
    [
      /other types/,
      (parquet) => (parquet.schema[1 + indexOf('value')].logical_type = { type: 'DECIMAL', scale: 9, precision: 38 }),
    ],
    [
      /a label that verirpc does not write/,
      (parquet) => parquet.kvMetadata.unshift({ key: 'ARROW:schema', value: '' }),
    ],
    [/false checksum of its hashes/, (parquet) => (parquet.kvMetadata[2].value = sha256(Buffer.alloc(0)))],
    [/a column index/, () => {}, { columnIndex: true }],
  ]
  for (const [words, edit, settings] of edits) {
    write(path, 'transactions', rows, edit, settings)
    expect(await site.verify()).toEqual({ code: 1, text: expect.stringMatching(words) })
  }
})

test('false statistics are found behind an empty row group, and in a footer that readers take differently', async () => {
  const site = await startSite(short)
  await site.sync(990, 999)
  const path = site.fileOf(0, 'logs')
  const rows = await rowsIn(path, 'logs')
  const falsify = (parquet: Json) =>
    Object.assign(parquet.row_groups[0].columns[0].meta_data.statistics, { min_value: 995n })
  write(path, 'logs', rows, (parquet) => {
    falsify(parquet)
    const [group] = parquet.row_groups
    const index = { offset_index_offset: BigInt(parquet.writer.offset), offset_index_length: 3 }
    parquet.writer.appendBytes(Uint8Array.of(0x19, 0x0c, 0))
    const none = { num_values: 0n, total_compressed_size: 0n, statistics: undefined }
    const columns = group.columns.map(({ meta_data }) => ({
      file_offset: 4n,
      ...index,
      meta_data: { ...meta_data, ...none },
    }))
    parquet.row_groups.unshift({ ...group, num_rows: 0n, columns })
  })
  expect(await site.verify()).toEqual({ code: 1, text: expect.stringContaining('false statistics of block_number') })

  // An empty second `statistics`, which one reader takes for the only one and another adds to the first.
  write(path, 'logs', rows, falsify)
  const before = readFileSync(path)
  const footer = before.length - 8 - before.readUInt32LE(before.length - 8)
  const end = before.indexOf(0, before.indexOf(Buffer.from(BigInt64Array.of(995n).buffer), footer) + 8) + 1
  const bytes = Buffer.concat([before.subarray(0, end), Buffer.of(0x0c, 0x18, 0), before.subarray(end)])
  bytes.writeUInt32LE(bytes.readUInt32LE(bytes.length - 8) + 3, bytes.length - 8)
  const checksumAt = bytes.indexOf(CHECKSUM_KEY) + CHECKSUM_KEY.length + 2
  bytes.write(BLANK_CHECKSUM, checksumAt)
  bytes.write(sha256(bytes), checksumAt)
  writeFileSync(path, bytes)
  expect(await site.verify()).toEqual({ code: 1, text: expect.stringContaining('logs.parquet is damaged') })
})

test.each([
  ['a field that comes twice', [0x15, 2, 0x05, 2, 2, 0]],
  ['a field of another type', [0x16, 2, 0]],
  ['a field that is not known', [0xf5, 2, 0]],
  ['a list of another type', [0x29, 0x18, 1, 0, 0]],
  ['a number that overflows', [0x15, 0x82, 0x80, 0x80, 0x80, 0x80, 1, 0]],
])('a footer with %s is refused', (_, bytes) => {
  checkFooterShape(Buffer.of(0x15, 2, 0x19, 0x1c, 0, 0))
  expect(() => checkFooterShape(Buffer.from(bytes))).toThrow('readers could take differently')
})
