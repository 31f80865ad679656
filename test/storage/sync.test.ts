import { execFile } from 'node:child_process'
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { DuckDBInstance } from '@duckdb/node-api'
import { describe, expect, test } from 'vitest'
import { opaqueChain } from '../families/chains.ts'
import { extend } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { logsIn, move, TOKEN } from '../support/world.ts'
import { blocksIn, history } from './history.ts'
import { flipByte, forge, startSite } from './site.ts'

const short = blocksIn(990, 1030)
const stallFrom = (number: number, { providers }) => {
  const late = new Set(history.slice(number - 990).map(({ block }) => block.hash))
  const stops = providers.map(({ node }) =>
    node.intercept(({ method, params }, next) =>
      method === 'eth_getBlockReceipts' && late.has(params[0]) ? new Promise(() => {}) : next(),
    ),
  )
  return () => stops.map((stop) => stop())
}

test('stores exactly the range, in chunks that break at fixed heights', async () => {
  const site = await startSite(history)
  expect(await site.sync(993, 2010)).toMatchObject({ code: 0 })
  const suffix = (number: number) => history[number - 990]?.block.hash.slice(-8)
  expect(site.chunks()).toEqual([
    `0000000000/0000000993-0000000999-${suffix(999)}`,
    `0000000000/0000001000-0000001999-${suffix(1999)}`,
    `0000000000/0000002000-0000002010-${suffix(2010)}`,
  ])
  expect(await site.verify()).toEqual({
    code: 0,
    text: expect.stringMatching(/3 chunks, blocks 993 to 2010\nAll is sound/),
  })
  site.forgetCalls()
  expect((await site.sync(993, 2010)).text).toMatch(/^Wrote 0 chunks/)
  expect(site.contentCalls()).toEqual([])
})

test('gives the same bytes whoever served the blocks and in whatever steps', async () => {
  const [plain, roundabout] = [await startSite(short), await startSite(short)]
  await plain.sync(991, 1020)
  roundabout.providers[0].node.alter('eth_getBlockReceipts', (receipts) => void receipts[0].logs.pop())
  roundabout.providers[1].node.intercept(async (_, next) =>
    JSON.parse(
      JSON.stringify(await next()).replace(/"0x[\da-f]{40,}"/g, (text) => `"0x${text.slice(3).toUpperCase()}`),
    ),
  )
  for (const [from, to] of [
    [1010, 1012],
    [994, 996],
    [1002, 1004],
  ])
    await roundabout.sync(from, to)
  expect(roundabout.ranges()).toEqual(['994-996', '1002-1004', '1010-1012'])
  expect((await roundabout.verify()).text).toMatch(/Gap: blocks 997 to 1001 .*Gap: blocks 1005 to 1009/s)
  await roundabout.sync(991, 1020)
  expect(roundabout.digests()).toEqual(plain.digests())
})

test('DuckDB reads the tables, and runs the query in the docs', async () => {
  const site = await startSite(short)
  await site.sync(990, 1020)
  const connection = await (await DuckDBInstance.create(':memory:')).connect()
  const query = async (sql: string) =>
    (await connection.runAndReadAll(sql.replaceAll('archive/1/', `${site.chainDir}/`))).getRowObjectsJson()
  const from = (table: string) => `FROM 'archive/1/*/*/${table}.parquet'`
  const [{ block, receipts }] = blocksIn(995, 995) as [(typeof history)[0]]
  const as0x = (column: string) => `'0x' || lower(hex(${column})) AS ${column}`
  expect(
    await query(
      `SELECT ${as0x('hash')}, epoch(timestamp) AS time, base_fee_per_gas, transaction_count ${from('blocks')} WHERE number = 995`,
    ),
  ).toEqual([
    {
      hash: block.hash,
      time: Number(block.timestamp),
      base_fee_per_gas: `${Number(block.baseFeePerGas)}`,
      transaction_count: 8,
    },
  ])
  const columns = ['hash', 'from_address', 'to_address', 'input', 'contract_address'].map(as0x)
  expect(
    await query(
      `SELECT ${columns}, value, gas_used, gas_price, status ${from('transactions')} WHERE block_number = 995`,
    ),
  ).toEqual(
    block.transactions.map((transaction, index) => ({
      hash: transaction.hash,
      from_address: transaction.from,
      to_address: transaction.to,
      input: transaction.input,
      contract_address: receipts[index]?.contractAddress,
      value: index === 6 ? null : `${BigInt(transaction.value)}`,
      gas_used: `${Number(receipts[index]?.gasUsed)}`,
      gas_price: `${Number(receipts[index]?.effectiveGasPrice)}`,
      status: Number(receipts[index]?.status),
    })),
  )
  const [, documented = ''] = /```sql\n(.*?)```/s.exec(readFileSync('docs/storage.md', 'utf8')) ?? []
  const transfers = logsIn(blocksIn(990, 1020)).filter(({ address }) => address === TOKEN)
  const rows = await query(documented.replace(/unhex\('\w+'\)/, `unhex('${transfers[0]?.topics[0]?.slice(2)}')`))
  expect(rows).toMatchObject([{ token: TOKEN, transfers: `${transfers.length}` }])
})

describe('a run that is cut short', () => {
  test('by kill -9 leaves whole chunks, bars no later writer, and ends in the same bytes', async () => {
    const [site, plain] = [await startSite(short, { timeout: '1m' }), await startSite(short)]
    const resume = stallFrom(1003, site)
    const { child, closed } = site.cli('sync', '--from', '990')
    await eventually(() =>
      expect([site.ranges(), existsSync(join(site.chainDir, '.draft'))]).toEqual([['990-999'], true]),
    )
    await expect(site.sync(990)).rejects.toThrow(/another process is writing/)
    child.kill('SIGKILL')
    await closed
    expect(await site.verify()).toMatchObject({ code: 0 })
    resume()
    await Promise.all([site.sync(990), plain.sync(990)])
    expect(site.digests()).toEqual(plain.digests())
    expect(readdirSync(site.chainDir)).toEqual(['.lock', '0000000000', 'manifest.json'])
  })

  test('by Ctrl-C or by the upstreams keeps what it had, and goes on from there', async () => {
    // Long enough for the first calls of a command that has only just started.
    const site = await startSite(short, { timeout: '1s' })
    let resume = stallFrom(1002, site)
    await expect(site.sync(1000, 1020)).rejects.toThrow(/receipts of block 1002/)
    expect(site.ranges()).toEqual(['1000-1001'])
    resume()
    resume = stallFrom(1004, site)
    site.forgetCalls()
    const { child, closed } = site.cli('sync', '--to', '1020')
    const asks = () => site.contentCalls().filter(({ params }) => params[0] === history[14]?.block.hash)
    await eventually(() => expect(asks().length).toBeGreaterThan(4))
    child.kill('SIGINT')
    expect(await closed).toMatchObject({ code: 2, stdout: expect.stringMatching(/stopped early/) })
    expect(site.ranges()).toEqual(['1000-1003'])
    expect(site.contentCalls().map(({ params }) => params[0])).not.toContain(history[10]?.block.hash)
  })

  test('by a full disk leaves whole chunks, and says so', async () => {
    const site = await startSite(short)
    await site.sync(1000, 1004)
    const before = site.digests()
    // A limit on the size of files fails a write as a full disk does.
    const limited = [
      '-c',
      'trap "" XFSZ; ulimit -f 20; exec "$@"',
      'sh',
      process.execPath,
      ...site.args('sync', '--from', '990'),
    ]
    const failure = await promisify(execFile)('sh', limited).catch((error) => error)
    expect(failure).toMatchObject({ code: 2, stderr: expect.stringMatching(/could not write .*EFBIG/) })
    expect([site.digests(), readdirSync(site.chainDir)]).toEqual([before, ['.lock', '0000000000', 'manifest.json']])
  })
})

test('with --follow it grows with finality, while a proxy serves it', async () => {
  const site = await startSite(blocksIn(990, 1002))
  const { child, closed } = site.cli('sync', '--from', '990', '--follow')
  await eventually(() => expect(site.ranges()).toEqual(['990-997']))
  const proxy = await site.serve()
  expect(await proxy.result('eth_getBlockReceipts', '0x3e0')).toEqual(history[2]?.receipts)
  move(blocksIn(990, 1009), ...site.providers)
  await eventually(() => expect(site.ranges()).toEqual(['990-999', '1000-1004']))
  site.forgetCalls()
  expect(await proxy.result('eth_getBlockReceipts', '0x3e4')).toEqual(history[6]?.receipts)
  expect([site.contentCalls(), proxy.log.filter(({ level }) => level === 'warn')]).toEqual([[], []])
  child.kill('SIGTERM')
  expect(await closed).toMatchObject({ code: 0, stderr: expect.stringMatching(/15 of 15 blocks/) })
})

describe('a bad chunk is named by verify and mended by sync', () => {
  const relabel = (site) => {
    const path = site.fileOf(0, 'blocks')
    writeFileSync(path, readFileSync(path, 'latin1').replace(/(verirpc\.version..)1/s, '$12'), 'latin1')
  }
  const fromOtherBranch = async (site) => {
    const other = await startSite(await extend(blocksIn(990, 993), 20, { salt: 'other' }))
    await other.sync(990, 999)
    rmSync(dirname(site.fileOf(0, 'logs')), { recursive: true })
    cpSync(other.chainDir, site.chainDir, { recursive: true })
  }
  test.each<[string, (site) => unknown, RegExp]>([
    [
      'a flipped byte',
      (site) => flipByte(site.fileOf(0, 'transactions'), 0.5),
      /transactions.parquet does not match its checksum/,
    ],
    ['a lost file', (site) => rmSync(site.fileOf(0, 'logs')), /logs.parquet is missing/],
    ['an empty file', (site) => writeFileSync(site.fileOf(0, 'blocks'), ''), /blocks.parquet is damaged/],
    ['a newer version', relabel, /version 2, which needs a newer verirpc/],
    ["another chain's id", (site) => forge(site.fileOf(0, 'blocks'), 'blocks', () => {}, 5), /is of chain 5, not 1337/],
    ["another chain's blocks", fromOtherBranch, /not those of the agreed chain/],
    [
      'a false name',
      (site) =>
        renameSync(dirname(site.fileOf(0, 'logs')), dirname(site.fileOf(0, 'logs')).replace(/\w{8}$/, '00000000')),
      /hash in its name/,
    ],
    [
      'a log removed',
      (site) => forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.splice(4, 1)),
      /block 991 failed the receiptsRoot check.*--recheck/s,
    ],
    [
      'a log appended',
      (site) => forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.push(rows[0])),
      /logs.parquet has rows that its blocks do not give/,
    ],
    [
      'a column that no root covers',
      (site) => forge(site.fileOf(0, 'transactions'), 'transactions', (rows) => rows[0].value++),
      /transactions.parquet has a false value in row 0/,
    ],
  ])('with %s', async (_, damage, words) => {
    const site = await startSite(short)
    await site.sync(990, 1010)
    const sound = site.digests()
    await damage(site)
    const { code, text } = await site.verify()
    expect([code, text.match(/Bad chunk \S+/g)]).toEqual([1, [expect.stringContaining('0000000990-0000000999')]])
    expect(text).toMatch(words)
    expect((await site.sync(990, 1010, { rechecks: text.includes('--recheck') })).text).toMatch(/^Mended/)
    expect(site.digests()).toEqual(sound)
  })
})

test('the sample of version 1 opens', async () => {
  const site = await startSite(short)
  cpSync('test/storage/archive-v1', site.dir, { recursive: true })
  expect(await site.verify()).toEqual({ code: 0, text: expect.stringContaining('blocks 994 to 996') })
})

test.for<[string[], RegExp]>([
  [['sync'], /archive is empty; say where to start/],
  [['sync', '--from', '990', '--to', '1026'], /block 1026 is not finalized; the finalized block is 1025/],
  [['sync', '--from', '2000'], /block 2000 is not finalized.*Wait for it with --follow/],
  [['sync', '--from', '990', '--to', '995', '--follow'], /--follow: cannot be used with --to/],
  [['verify'], /holds no chunks/],
])('exits with 2 for %j', async ([args, message]) => {
  expect(await (await startSite(short)).cli(...args).closed).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  })
})

test('refuses a chain whose headers cannot be verified', async () => {
  const site = await startSite(await opaqueChain(), {}, 1)
  await expect(site.sync(1)).rejects.toThrow(/cannot be recomputed/)
})
