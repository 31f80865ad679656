import { execFileSync } from 'node:child_process'
import { closeSync, constants, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { HashIndex } from '../../src/archive/hash-index.ts'
import { at } from '../families/forge.ts'
import { eventually } from '../support/proxy.ts'
import { blocksIn, hex, history } from './history.ts'
import { forge, openTable, prune, saysPruned, startSite } from './site.ts'

const short = blocksIn(990, 1030)
const receiptIn = (number: number) => at(history, number).receipts[0] as (typeof history)[0]['receipts'][0]

test('a flipped bit in the column of hashes is reported, and forgotten once it is mended', async () => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  prune(1005, site)
  const { transactionHash } = receiptIn(992)
  const bytes = readFileSync(site.fileOf(0, 'transactions'))
  const place = bytes.indexOf(Buffer.from(transactionHash.slice(2, 18), 'hex'))
  bytes[place] = (bytes[place] as number) ^ 1
  writeFileSync(site.fileOf(0, 'transactions'), bytes)
  const proxy = await site.serve()
  await proxy.call('eth_getTransactionReceipt', transactionHash)
  expect((await proxy.status()).archive?.badChunks).toMatchObject([{ problem: expect.stringMatching(/hashes/) }])
  await site.sync(990, 1010)
  await eventually(async () => {
    expect(await proxy.result('eth_getTransactionReceipt', transactionHash)).toEqual(receiptIn(992))
    expect((await proxy.status()).archive?.badChunks).toEqual([])
  })
})

test('a hash that the upstreams say is pruned waits for a slow index', async () => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  prune(1005, site, saysPruned)
  const { heightsOf } = HashIndex.prototype
  const slow = vi.spyOn(HashIndex.prototype, 'heightsOf').mockImplementation(async function (this: HashIndex, hash) {
    await sleep(400)
    return heightsOf.call(this, hash)
  })
  onTestFinished(() => slow.mockRestore())
  const { block } = at(history, 992)
  expect(await (await site.serve()).result('eth_getBlockByHash', block.hash, true)).toEqual(block)
})

test('a false hint into pruned history does not hide a live transaction', async () => {
  const site = await startSite(short)
  await site.sync(990, 999)
  prune(1002, site, saysPruned)
  const { transactionHash } = receiptIn(1003)
  await forge(site.fileOf(0, 'transactions'), 'transactions', (rows) => {
    rows[0].hash = Buffer.from(transactionHash.slice(2), 'hex')
  })
  expect(await (await site.serve()).result('eth_getTransactionReceipt', transactionHash)).toEqual(receiptIn(1003))
})

test('a file that hangs is passed over', async () => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  const path = site.fileOf(0, 'blocks')
  rmSync(path)
  execFileSync('mkfifo', [path])
  onTestFinished(() => closeSync(openSync(path, constants.O_RDWR)))
  const proxy = await site.serve()
  expect(await proxy.result('eth_getBlockByNumber', hex(992), true)).toEqual(at(history, 992).block)
  expect((await proxy.status()).archive?.badChunks).toMatchObject([{ problem: expect.stringMatching(/in time/) }])
})

test('one read unpacks no more than a block could hold', async () => {
  const site = await startSite(short)
  await site.sync(990, 999)
  const data = new Uint8Array(6_000_000)
  await forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.slice(0, 12).map((row) => Object.assign(row, { data })))
  const reader = await openTable(site.fileOf(0, 'logs'), 'logs')
  expect((await reader.read(['data'], 0, 2)).data).toHaveLength(2)
  await expect(reader.read(['data'], 0, 12)).rejects.toThrow(RangeError)
})
