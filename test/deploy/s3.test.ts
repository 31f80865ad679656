// The archive on a real S3 server.
import { createHash } from 'node:crypto'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { at } from '../families/forge.ts'
import { blocksIn, hex, history } from '../storage/history.ts'
import { flipByte, forge, prune, type Site, saysPruned, startSite } from '../storage/site.ts'
import { endless, startWebServer } from '../storage/web-server.ts'
import { tempFolder } from '../support/folder.ts'
import { eventually } from '../support/proxy.ts'
import { logsIn, move } from '../support/world.ts'
import { BUCKET, startRelay, startS3, variablesOf } from './s3-server.ts'

const short = blocksIn(990, 1030)
const actAs = (name: 'reader' | 'writer') => {
  for (const [variable, value] of Object.entries(variablesOf(name))) vi.stubEnv(variable, value)
}
actAs('writer')
const s3 = await startS3()
afterAll(() => s3.stop().then(() => void vi.unstubAllEnvs()))

/** Each test has a prefix of its own. */
let prefix = 'a/0'
beforeEach(() => {
  prefix = `a/${Number(prefix.slice(2)) + 1}`
  actAs('writer')
})

const inBucket = (site: Site, more: object = {}) =>
  site.using({ url: `s3://${BUCKET}/${prefix}`, endpoint: s3.endpoint, ...more }, variablesOf('writer'))
const keyOf = (path: string) => `${prefix}/1337/${path}`
const paths = async () => (await s3.keys(keyOf(''))).map((key) => key.slice(keyOf('').length))
const listedRanges = async () =>
  JSON.parse(`${await s3.get(keyOf('manifest.json'))}`).chunks.map((path) =>
    path.split(/[/-]/).slice(1, 3).map(Number).join('-'),
  )

/** In the form of a folder's `digests`. */
async function digests(): Promise<string[]> {
  const digestOf = async (path: string) =>
    createHash('sha256')
      .update(await s3.get(keyOf(path)))
      .digest('hex')
  return Promise.all(
    (await paths()).filter((path) => /^\d/.test(path)).map(async (path) => `${path} ${await digestOf(path)}`),
  )
}

async function relay(before: Parameters<typeof startRelay>[1]) {
  const started = await startRelay(s3.port, before)
  onTestFinished(started.stop)
  return started
}

/** Without asking the upstreams for any content. */
async function expectServed(site: Site, proxy, to: number, from = 990): Promise<void> {
  site.forgetCalls()
  const reply = await proxy.call('eth_getLogs', { fromBlock: hex(from), toBlock: hex(to) })
  expect(reply).toMatchObject({ result: logsIn(blocksIn(from, to)), assurance: 'proven' })
  expect(site.contentCalls()).toEqual([])
}

test('a bucket gets the files that a folder gets, a replica that may only read serves them, and DuckDB reads them', async () => {
  const site = await startSite(short)
  await inBucket(site).sync(990, 1004)
  expect(await inBucket(site).sync(undefined, 1010)).toEqual({ code: 0, text: expect.stringMatching(/to archive.url/) })
  await site.sync(990, 1010)
  expect(await digests()).toEqual(site.digests())
  expect(await s3.get(keyOf('manifest.json'))).toEqual(readFileSync(join(site.chainDir, 'manifest.json')))

  actAs('reader')
  prune(1010, site, saysPruned)
  expect(await inBucket(site).verify()).toMatchObject({ code: 0 })
  await expect(inBucket(site).sync(990)).rejects.toThrow('archive.url cannot be written (HTTP 403 AccessDenied)')
  const proxy = await inBucket(site).serve()
  await expectServed(site, proxy, 1010)
  const { block, receipts } = at(history, 1003)
  expect(await proxy.result('eth_getBlockByHash', block.hash, true)).toEqual(block)
  expect(await proxy.result('eth_getTransactionReceipt', receipts[0]?.transactionHash)).toEqual(receipts[0])

  // DuckDB's httpfs is a download, so the objects are fetched for it.
  const folder = tempFolder()
  for (const path of await paths()) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), await s3.get(keyOf(path)))
  }
  const duckdb = await (await DuckDBInstance.create(':memory:', { autoinstall_known_extensions: 'false' })).connect()
  const rows = await duckdb.runAndReadAll(
    `SELECT '0x' || lower(hex(data)) FROM '${folder}/*/*/logs.parquet' ORDER BY block_number, log_index`,
  )
  expect(rows.getRows().flat()).toEqual(logsIn(blocksIn(990, 1010)).map(({ data }) => data))
})

test('a folder of version 1 works when it is copied into a bucket, and a sync goes on from it', async () => {
  const site = await startSite(short)
  await s3.upload('test/storage/archive-v1', prefix)
  expect(await inBucket(site).verify()).toEqual({ code: 0, text: expect.stringContaining('blocks 994 to 996') })
  await expectServed(site, await inBucket(site).serve(), 996, 994)
  await inBucket(site).sync(undefined, 1002)
  expect([await listedRanges(), (await inBucket(site).verify()).code]).toEqual([['994-999', '1000-1002'], 0])
})

test('a mirror that is down and one that lies are passed over, and sync repairs the bucket from the third', async () => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  const [sound, [lost, damaged]] = [site.digests(), site.chunks()]
  for (const place of [prefix, `${prefix}-sound`]) await s3.upload(site.dir, place)
  await s3.remove(keyOf(`${lost}/logs.parquet`))
  for (const chunk of [0, 1]) await forge(site.fileOf(chunk, 'logs'), 'logs', (rows) => rows.reverse())
  await s3.upload(site.dir, `${prefix}-lying`)
  flipByte(site.fileOf(1, 'blocks'), 0.999)
  await s3.put(keyOf(`${damaged}/blocks.parquet`), readFileSync(site.fileOf(1, 'blocks')))
  const down = await startWebServer(site.dir)
  down.stop()
  prune(1010, site, saysPruned)
  const mirrors = [down.url, `s3://${BUCKET}/${prefix}-lying`, `${s3.endpoint}/${BUCKET}/${prefix}-sound`]
  const mirrored = inBucket(site, { mirrors })

  const proxy = await mirrored.serve()
  await expectServed(site, proxy, 1010)
  const log = JSON.stringify(proxy.log)
  expect(log).toMatch(/archive.mirrors\[0\] cannot be read \(ECONNREFUSED\)/)
  expect(log).toMatch(/in archive.mirrors\[1\], block \d+ /)
  expect(log).not.toMatch(/mirrors\[2\]/)
  expect((await mirrored.verify()).text.match(/Bad chunk/g)).toHaveLength(2)
  expect(await mirrored.sync(990, 1010)).toEqual({ code: 0, text: expect.stringMatching(/^Mended.*\nMended/) })
  expect(await digests()).toEqual(sound)
})

test('a writer that is killed at any step leaves a whole archive, and the next one tidies up', async () => {
  const site = await startSite(short)
  await inBucket(site).sync(1000, 1002)
  // Before a chunk's last file, before it is listed, before the old one is unlisted, and while that is deleted.
  const steps: [RegExp, number][] = [
    [/PUT .*logs/, 1],
    [/PUT .*manifest/, 2],
    [/PUT .*manifest/, 3],
    [/DELETE .*logs/, 1],
  ]
  let held = 1002
  for (const [step, times] of steps) {
    let seen = 0
    const { endpoint } = await relay(({ method, url }, response) => {
      if (step.test(`${method} ${url}`) && ++seen === times) child.kill('SIGKILL') && response.destroy()
    })
    const { child, closed } = inBucket(site, { endpoint }).cli('sync', '--to', `${held + 1}`)
    expect(await closed).toMatchObject({ signal: 'SIGKILL' })
    const proxy = await inBucket(site).serve()
    await expectServed(site, proxy, held, 1000)
    expect((await proxy.status()).archive?.badChunks).toEqual([])
    await proxy.close()
    expect((await inBucket(site).verify()).text).toMatch(/\n(Unlisted chunk|Overlap)/)
    held += 2
    await inBucket(site).sync(1000, held)
    expect([await listedRanges(), (await paths()).length]).toEqual([[`1000-${held}`], 4])
  }
})

test("two writers that swap the manifest at the same moment lose neither one's chunk", async () => {
  const site = await startSite(short)
  await inBucket(site).sync(1000, 1002)
  const proxy = await inBucket(site).serve()
  await proxy.until('aware of the first chunk', ({ archive }) => archive?.last === 1002)
  /** Runs `other` when the first has uploaded its chunk and read the manifest, and is about to replace that. */
  const race = async (from: number, to: number, other: () => Promise<unknown>) => {
    let swaps = 0
    const { endpoint } = await relay(
      ({ method, url }) => method === 'PUT' && url?.includes('manifest') && ++swaps === 2 && other(),
    )
    expect(await inBucket(site, { endpoint }).sync(from, to)).toMatchObject({ code: 0 })
    expect(await inBucket(site).verify()).toMatchObject({ code: 0 })
  }
  await race(1000, 1004, () => inBucket(site).sync(990, 999))
  expect(await listedRanges()).toEqual(['990-999', '1000-1004'])
  await race(1000, 1006, () => inBucket(site).sync(1000, 1010))
  await site.sync(990, 1010)
  expect(await digests()).toEqual(site.digests())
  // The replica still has the first list, whose chunk is gone.
  await expectServed(site, proxy, 1002, 1000)
  await expectServed(site, proxy, 1010)
  expect(proxy.log.filter(({ chunk }) => chunk)).toEqual([])
})

test("two writers that mend one chunk, each up to its own finalized block, do not remove each other's work", async () => {
  const [ahead, behind] = [await startSite(short), await startSite(blocksIn(990, 1012))]
  await inBucket(ahead).sync(1000, 1010)
  await s3.put(keyOf((await paths())[0] as string), 'x')
  let swaps = 0
  const { endpoint } = await relay(
    ({ method, url }) =>
      method === 'PUT' && url?.includes('manifest') && ++swaps === 3 && inBucket(ahead).sync(1000, 1010),
  )
  await inBucket(behind, { endpoint }).sync(1000, 1005)
  expect([swaps >= 3, await listedRanges(), (await inBucket(ahead).verify()).code]).toEqual([true, ['1000-1010'], 0])
})

test('a writer that starts while another deletes a chunk does not bring it back', async () => {
  const site = await startSite(short)
  await inBucket(site).sync(1000, 1002)
  let other: Promise<unknown> | undefined
  const { endpoint } = await relay(({ method }) => {
    if (method === 'DELETE') other ??= inBucket(site).sync(990, 999)
    return other
  })
  await inBucket(site, { endpoint }).sync(1000, 1005)
  expect(await listedRanges()).toEqual(['990-999', '1000-1005'])
})

test('a damaged manifest is passed over and written anew, and a bad chunk of another name is set aside', async () => {
  const site = await startSite(short)
  await inBucket(site).sync(1000, 1004)
  await s3.put(keyOf('manifest.json'), '{"version":1,"chunks":["../../other"]}')
  await expectServed(site, await inBucket(site).serve(), 1004, 1000)
  await s3.put(keyOf((await paths())[0] as string), Buffer.alloc(0))
  expect((await inBucket(site).sync(1000, 1006)).text).toMatch(/blocks.parquet is damaged. It is kept as .replaced/)
  expect([await listedRanges(), (await paths()).filter((path) => path.startsWith('.replaced')).length]).toEqual([
    ['1000-1006'],
    3,
  ])
  await s3.put(keyOf('manifest.json'), '{"version":2}')
  await expect(inBucket(site).sync(1000, 1008)).rejects.toThrow('the manifest of archive.url needs a newer verirpc')
})

test('--follow waits out an outage of the bucket', async () => {
  const site = await startSite(blocksIn(990, 1002))
  let refusals = 0
  const { endpoint } = await relay((_, response) => refusals > 0 && refusals-- && response.writeHead(503).end())
  const { child, closed } = inBucket(site, { endpoint }).cli('sync', '--from', '990', '--follow')
  await eventually(async () => expect(await listedRanges()).toEqual(['990-997']))
  // As many as one request is tried, so that the pass fails.
  refusals = 3
  move(blocksIn(990, 1004), ...site.providers)
  await vi.waitFor(async () => expect(await listedRanges()).toEqual(['990-999']), 20_000)
  child.kill('SIGTERM')
  expect([(await closed).code, refusals]).toEqual([0, 0])
})

test('what keeps a command from the bucket is named, without a URL or a key', async () => {
  const site = await startSite(short)
  const cause = (more: object = {}) =>
    inBucket(site, more)
      .verify()
      .catch(({ message }) => message)
  expect(await cause({ url: 's3://absent' })).toBe('archive.url cannot be read (HTTP 404 NoSuchBucket)')
  expect(await cause(await relay(endless(500)).then(({ endpoint }) => ({ endpoint })))).toBe(
    'archive.url cannot be read (its reply is too long)',
  )
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'wrong')
  expect(await cause()).toBe('archive.url cannot be read (HTTP 403 SignatureDoesNotMatch)')
})
