import { rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { describe, expect, test } from 'vitest'
import { arbitrumChain, opChain, polygonChain } from '../families/chains.ts'
import { at, expectServed } from '../families/forge.ts'
import { extend, type MadeBlock, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { eventually } from '../support/proxy.ts'
import { busy, hashOfTip, logsIn, move, TOKEN } from '../support/world.ts'
import { blocksIn, hex, history } from './history.ts'
import { flipByte, forge, startSite } from './site.ts'

const short = blocksIn(990, 1030)
const logsOf = (from: number, to: number) => ['eth_getLogs', { fromBlock: hex(from), toBlock: hex(to) }] as const

/** As if they had never had the blocks below `first`. */
function prune(first: number, { providers }, answer: () => unknown = () => null) {
  const old = new Set(
    blocksIn(990, first - 1).flatMap(({ block }) => [
      block.number,
      block.hash,
      ...block.transactions.map(({ hash }) => hash),
    ]),
  )
  for (const { node } of providers) node.intercept(({ params }, next) => (old.has(params[0]) ? answer() : next()))
}

describe('after the providers have pruned it', () => {
  test.each([
    ['with null', () => null],
    ['with an error', () => Promise.reject(new RpcError(4444, 'pruned history unavailable'))],
  ])('%s, history is served from the first request on', async (_, answer) => {
    const site = await startSite(history)
    await site.sync(990, 2010)
    prune(2011, site, answer)
    site.forgetCalls()
    const wide = await (await site.serve()).call(...logsOf(990, 2010))
    expect(wide).toEqual({ result: logsIn(blocksIn(990, 2010)), assurance: 'proven', status: 200 })
    const { block, receipts } = at(history, 1000)
    expect(await (await site.serve()).result('eth_getBlockByHash', block.hash, true)).toEqual(block)
    expect(await (await site.serve()).result('eth_getTransactionReceipt', receipts[1]?.transactionHash)).toEqual(
      receipts[1],
    )
    expect(site.contentCalls()).toEqual([])
  })

  test('every kind of content comes back as it was, and a range runs past the end without a seam', async () => {
    const site = await startSite(history)
    await site.sync(990, 2010)
    prune(2005, site)
    const proxy = await site.serve()
    const { block, uncles } = at(history, 995)
    expect(await proxy.result('eth_getBlockByNumber', block.number, true)).toEqual(block)
    expect(await proxy.result('eth_getUncleByBlockNumberAndIndex', block.number, '0x1')).toEqual(uncles[1])
    await expectServed(proxy, at(history, 1500), 'proven')
    const reply = await proxy.call('eth_getLogs', { fromBlock: hex(991), address: TOKEN })
    expect(reply).toMatchObject({
      result: logsIn(blocksIn(991, 2029)).filter(({ address }) => address === TOKEN),
      assurance: 'proven',
    })
    expect((await proxy.status()).archive).toEqual({ chunks: 3, first: 990, last: 2010, badChunks: [] })
  })

  test('chunks that link to no agreed block are not believed', async () => {
    const site = await startSite(short, { timeout: '600ms' })
    await site.sync(990, 1005)
    prune(1010, site)
    expect((await (await site.serve()).call('eth_getBlockByNumber', hex(995), false)).error?.code).toBe(4444)
    expect(await site.verify()).toMatchObject({ code: 1, text: expect.stringContaining('Unlinked chunk') })
  })
})

test('a gap is filled from the upstreams, and a wide one makes the answer agreed', async () => {
  const site = await startSite(history)
  await site.sync(990, 2010)
  rmSync(dirname(site.fileOf(1, 'logs')), { recursive: true })
  const proxy = await site.serve()
  expect(await proxy.call(...logsOf(990, 2010))).toMatchObject({
    result: logsIn(blocksIn(990, 2010)),
    assurance: 'agreed',
  })
  expect(await proxy.call(...logsOf(990, 1050))).toMatchObject({
    result: logsIn(blocksIn(990, 1050)),
    assurance: 'proven',
  })
})

test('too many results still get the range error', async () => {
  const site = await startSite(short, { logs: { maxResults: 10 } })
  await site.sync(990, 1020)
  expect((await (await site.serve()).call(...logsOf(990, 1020))).error?.message).toMatch(/retry with the range 990-/)
})

test.each<[string, (site) => unknown]>([
  ['a flipped byte', (site) => flipByte(site.fileOf(0, 'logs'), 0.6)],
  ['a log removed', (site) => forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.splice(4, 1))],
  [
    'a log and all trace of it removed',
    async (site) => {
      await forge(site.fileOf(0, 'logs'), 'logs', (rows) => rows.splice(2, 1))
      await forge(site.fileOf(0, 'transactions'), 'transactions', (rows) => rows[1].log_count--)
      await forge(site.fileOf(0, 'blocks'), 'blocks', (rows) => rows[0].log_count--)
    },
  ],
  ['a header swapped', (site) => forge(site.fileOf(0, 'blocks'), 'blocks', (rows) => Object.assign(rows[3], rows[4]))],
  ["another chain's id", (site) => forge(site.fileOf(0, 'blocks'), 'blocks', () => {}, 5)],
])('a chunk with %s is reported, and the answer comes from the upstreams', async (_, damage) => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  await damage(site)
  const proxy = await site.serve()
  expect(await proxy.call(...logsOf(990, 1010))).toMatchObject({
    result: logsIn(blocksIn(990, 1010)),
    assurance: 'proven',
  })
  expect(proxy.log.filter(({ level }) => level === 'warn')).toMatchObject([{ chunk: site.chunks()[0] }])
  expect((await proxy.status()).archive?.badChunks).toHaveLength(1)
})

test('a well-formed archive of another branch is never served', async () => {
  const forged = await extend(blocksIn(990, 993), 30, { salt: 'forged', contents: (number) => busy(-number) })
  const site = await startSite(forged)
  await site.sync(990, 1010)
  move(short, ...site.providers)
  const proxy = await site.serve()
  expect(await proxy.result(...logsOf(990, 1010))).toEqual(logsIn(blocksIn(990, 1010)))
  await expectServed(proxy, at(history, 997), 'proven')
})

test('an archive that is ahead of finality does not outlive a reorg', async () => {
  const site = await startSite(short, {}, 0)
  await site.sync(1000, 1028)
  for (const { node } of site.providers) node.finalityDepth = 35
  const proxy = await site.serve()
  expect(await proxy.result(...logsOf(1000, 1028))).toEqual(logsIn(blocksIn(1000, 1028)))
  const branch = await extend(blocksIn(990, 1001), 30, { salt: 'branch', contents: (number) => busy(-number) })
  move(branch, ...site.providers)
  await proxy.reaches(hashOfTip(branch))
  expect(await proxy.result(...logsOf(1000, 1028))).toEqual(logsIn(branch.slice(10, 39)))
})

test('what has been linked is served while the upstreams are down', async () => {
  const site = await startSite(short, { timeout: '500ms' })
  await site.sync(990, 1010)
  const proxy = await site.serve()
  // Only a link to a block that is known to be final holds without a further vote.
  await proxy.until('sure of finality', ({ finalized }) => finalized !== null)
  await proxy.result(...logsOf(999, 1000))
  for (const provider of site.providers) provider.goDown()
  await proxy.unready()
  expect(await proxy.result('eth_getBlockReceipts', hex(1003))).toEqual(at(history, 1003).receipts)
})

test('a chunk is used again once it has been mended', async () => {
  const site = await startSite(short)
  await site.sync(990, 1010)
  writeFileSync(site.fileOf(0, 'blocks'), 'damaged')
  const proxy = await site.serve()
  await proxy.result('eth_getBlockReceipts', hex(999))
  await site.sync(990, 1010)
  prune(1000, site, () => Promise.reject(new RpcError(4444, 'pruned history unavailable')))
  await eventually(async () =>
    expect(await proxy.result('eth_getBlockReceipts', hex(992))).toEqual(at(history, 992).receipts),
  )
})

test.each<[string, () => Promise<MadeBlock[]>, number, string]>([
  ['frontier', () => makeChain({ length: 4, fork: 'frontier', contents: busy }), 2, 'proven'],
  ['op-stack', () => opChain('Jovian'), 2, 'proven'],
  ['arbitrum', arbitrumChain, 2, 'proven'],
  ['polygon', () => polygonChain('before PIP-74'), 16, 'agreed'],
])(
  'on %s it gives what the upstreams do, and what only a vote supports is voted on again',
  async (name, make, number, label) => {
    const chain = await make()
    const site = await startSite(chain, {}, 0)
    await site.sync(Number(chain[0]?.block.number))
    expect(await site.verify()).toMatchObject({ code: 0 })
    site.forgetCalls()
    const proxy = await site.serve()
    expect(await proxy.result(...logsOf(number - 1, number - 1))).toEqual(logsIn([at(chain, number - 1)]))
    expect(site.contentCalls()).toEqual([])
    await expectServed(proxy, at(chain, number), label)
    expect(site.contentCalls().filter(({ method }) => method === 'eth_getBlockReceipts').length).toBeGreaterThanOrEqual(
      name === 'frontier' ? 0 : 2,
    )
  },
)
