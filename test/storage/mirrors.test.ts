import { cpSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { nameChunk } from '../../src/archive/format/layout.ts'
import type { MadeBlock } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { eventually } from '../support/proxy.ts'
import { logsIn } from '../support/world.ts'
import { blocksIn, hex } from './history.ts'
import { forge, prune, saysPruned, startSite } from './site.ts'
import { endless, type Fault, MIRROR_KEY, startWebServer } from './web-server.ts'

const short = blocksIn(990, 1030)
const search = ['eth_getLogs', { fromBlock: hex(990), toBlock: hex(1010) }] as const
const truth = { result: logsIn(blocksIn(990, 1010)), assurance: 'proven' }
const onTables =
  (fault: Fault): Fault =>
  (request, response) =>
    !!request.headers.range && fault(request, response)

/** A site with its folder synced, and a copy of that folder on a web server. */
async function startMirrored(settings = {}) {
  const site = await startSite(short, settings)
  await site.sync(990, 1010)
  const copy = tempFolder()
  cpSync(site.dir, copy, { recursive: true })
  return { site, copy, mirror: await startWebServer(copy) }
}

test('whatever is wrong with one copy, the answer comes from the next, and no URL is shown', async () => {
  const { site, mirror } = await startMirrored({ timeout: '3s' })
  await forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.splice(4, 1))
  prune(1011, site, saysPruned)
  const faults: [Fault | undefined, RegExp | undefined][] = [
    [undefined, /failed the receiptsRoot check/],
    [onTables((_, response) => !!response.writeHead(404).end()), /blocks.parquet is missing/],
    [
      onTables((_, response) => !!response.writeHead(206, { 'content-range': 'bytes 5-9/1' }).end('PAR1')),
      /is damaged/,
    ],
    [(_, response) => !!response.writeHead(503).end(), /archive.url cannot be read \(HTTP 503\)/],
    [(_, response) => !!response.destroy(), /cannot be read \(UND_ERR_SOCKET\)/],
    [onTables(endless(206)), /its reply is too long/],
    [endless(200), /it ignores Range/],
    [onTables(() => true), undefined],
  ]
  for (const [fault, warning] of faults) {
    const first = Object.assign(await startWebServer(site.dir), { fault })
    const proxy = await site.using({ url: first.url, mirrors: [mirror.url] }).serve()
    expect(await proxy.call(...search)).toMatchObject(truth)
    const shown = JSON.stringify([proxy.log, await proxy.status()])
    if (warning) expect(shown).toMatch(warning)
    expect(shown).not.toMatch(new RegExp(`${MIRROR_KEY}|${first.origin}`))
    await proxy.close()
  }
})

test('when every copy hangs, the upstreams answer', async () => {
  const { site, mirror } = await startMirrored({ timeout: '2s' })
  mirror.fault = onTables(() => true)
  const proxy = await site.using({ url: mirror.url, mirrors: [mirror.url] }).serve()
  expect(await proxy.call(...search)).toMatchObject(truth)
  expect(JSON.stringify(proxy.log)).toMatch(/archive.mirrors\[0\] could not be read in time/)
  const another = await site.using({ url: mirror.url }).serve()
  expect(await another.result('eth_getTransactionReceipt', `0x${'12'.repeat(32)}`)).toBeNull()
})

test('sync restores lost and false chunks from a mirror, after the upstreams have pruned them', async () => {
  const { site, mirror } = await startMirrored()
  const sound = site.digests()
  await forge(site.fileOf(1, 'blocks'), 'blocks', () => {}, 5)
  rmSync(dirname(site.fileOf(0, 'logs')), { recursive: true })
  prune(1011, site, saysPruned)
  const mirrored = site.using({ dir: site.dir, mirrors: [mirror.url] })
  expect(await mirrored.verify()).toMatchObject({ code: 1 })
  expect(await mirrored.sync(990, 1010)).toMatchObject({ code: 0 })
  expect(site.digests()).toEqual(sound)
})

test('a mirror without a manifest gives the chunks that another copy names', async () => {
  const { site, copy, mirror } = await startMirrored()
  rmSync(join(copy, '1337/manifest.json'))
  rmSync(site.fileOf(0, 'logs'))
  prune(1011, site, saysPruned)
  const proxy = await site.using({ dir: site.dir, mirrors: [mirror.url] }).serve()
  expect(await proxy.call(...search)).toMatchObject(truth)
  await expect(site.using({ url: mirror.url }).verify()).rejects.toThrow('archive.url has no manifest')
  await expect(site.using({ url: mirror.url }).sync(990)).rejects.toThrow('archive.url can only be read')
})

test("chunks that a mirror's manifest invents hide no true one, and are soon ignored", async () => {
  const { site, copy, mirror } = await startMirrored({ timeout: '30s' })
  const chunks = [[990, 999], [1000, 1999], ...short.map((_, index) => [990 + index, 990 + index])].map(
    (range) => `0000000000/${range.map((number) => `${number}`.padStart(10, '0')).join('-')}-00000000`,
  )
  writeFileSync(join(copy, '1337/manifest.json'), JSON.stringify({ version: 1, chunks }))
  prune(1011, site, saysPruned)
  const proxy = await site.using({ dir: site.dir, mirrors: [mirror.url] }).serve()
  expect(await proxy.call('eth_getLogs', { fromBlock: hex(990), toBlock: hex(1030) })).toMatchObject({
    result: logsIn(short),
    assurance: 'proven',
  })
  expect(JSON.stringify(proxy.log)).toMatch(/the list of archive.mirrors\[0\] is ignored/)
  expect((await proxy.status()).archive).toMatchObject({ chunks: 2, last: 1010 })
})

const nameOf = (from: number, to: number, hash = 0) =>
  nameChunk({ from, to }, `0x${hash.toString(16).padStart(8, '0')}`).path
const manifestOf = (chunks: string[]) => JSON.stringify({ version: 1, chunks })
const archived = blocksIn(993, 993)[0] as MadeBlock
const receiptCall = ['eth_getTransactionReceipt', archived.receipts[0]?.transactionHash] as const

test("false hints in a mirror's own chunks hide nothing that the primary has", async () => {
  const { site, copy, mirror } = await startMirrored()
  const invented = [7000, 8000, 9000].map((from) => nameOf(from, from + 10))
  for (const path of invented) {
    const place = join(copy, '1337', path)
    cpSync(dirname(site.fileOf(1, 'logs')), place, { recursive: true })
    await forge(join(place, 'transactions.parquet'), 'transactions', (rows) => {
      for (const row of rows) row.hash = Buffer.from(String(receiptCall[1]).slice(2), 'hex')
    })
  }
  writeFileSync(join(copy, '1337/manifest.json'), manifestOf(invented))
  prune(1005, site)
  const proxy = await site.using({ dir: site.dir, mirrors: [mirror.url] }).serve()
  expect(await proxy.call(...receiptCall)).toMatchObject({ result: archived.receipts[0], assurance: 'proven' })
})

test('a hash is found in a chunk that only a mirror has', async () => {
  const { site, mirror } = await startMirrored({ timeout: '20s' })
  rmSync(dirname(site.fileOf(0, 'logs')), { recursive: true })
  prune(1005, site)
  const proxy = await site.using({ dir: site.dir, mirrors: [mirror.url] }).serve()
  expect(await proxy.call(...receiptCall)).toMatchObject({ result: archived.receipts[0], assurance: 'proven' })
})

test.each([
  [
    'many names above the head',
    20,
    () => Array.from({ length: 200 }, (_, n) => nameOf(9000 + 1000 * n, 9999 + 1000 * n)),
  ],
  [
    'new names each time, and is slow to deny them',
    700,
    (n) => [0, 1, 2, 3, 4].map((k) => nameOf(1011, 1025, 5 * n + k)),
  ],
  ['a crowd of names for the same blocks', 0, () => Array.from({ length: 5000 }, (_, n) => nameOf(1011, 1025, n))],
])('a mirror that lists %s causes no refusal', async (_, delay, names) => {
  const { site, mirror } = await startMirrored()
  let listings = 0
  mirror.fault = ({ url }, response) =>
    url?.includes('manifest')
      ? !!response.end(manifestOf(names(listings++)))
      : !!setTimeout(() => response.writeHead(404).end(), delay)
  prune(1005, site)
  const proxy = await site.using({ dir: site.dir, mirrors: [mirror.url] }).serve()
  expect(await proxy.result(...receiptCall)).toEqual(archived.receipts[0])
  expect(await proxy.result('eth_getTransactionReceipt', `0x${'12'.repeat(32)}`)).toBeNull()
  expect(await proxy.result('eth_getLogs', { fromBlock: hex(1012), toBlock: hex(1013) })).toEqual(
    logsIn(blocksIn(1012, 1013)),
  )
  await eventually(() => expect(JSON.stringify(proxy.log)).toContain('archive.mirrors[0]'))
})

test('a mirror that forbids everything, and a copy that is empty, are logged', async () => {
  const { site, copy, mirror } = await startMirrored()
  writeFileSync(join(copy, '1337/manifest.json'), manifestOf([]))
  const closed = Object.assign(await startWebServer(copy), { fault: (_, response) => !!response.writeHead(403).end() })
  const proxy = await site.using({ url: mirror.url, mirrors: [closed.url] }).serve()
  await proxy.call(...search)
  await eventually(() => expect(JSON.stringify(proxy.log)).toMatch(/^(?=.*has no chunk of this chain)(?=.*HTTP 403)/))
})
