// `archive verify` on files that another Parquet writer could have made.
import { createHash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { ByteWriter, ParquetWriter } from 'hyparquet-writer'
import { expect, test } from 'vitest'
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
