import { numberToHex } from 'viem'
import { describe, expect, test } from 'vitest'
import { type FakeProvider, RpcError } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { logsIn, move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'
import { opaqueChain } from './chains.ts'
import { at, type Edit, expectRefused, LOG, signed, tamper } from './forge.ts'

const chain = await opaqueChain()
const second = at(chain, 2)
const byHash = { blockHash: second.block.hash }
const hideLastReceipt = (providers: FakeProvider[]) => tamper('receipts', (receipts) => receipts.pop(), ...providers)

describe('logs whose receipt eth_getBlockReceipts leaves out', () => {
  test.each([
    ['hash', byHash],
    ['number', { fromBlock: '0x2', toBlock: '0x2' }],
  ])('are served for a block by its %s', async (_, filter) => {
    const { proxy } = await startWorld(chain, { prepare: hideLastReceipt })
    expect(await proxy.call('eth_getLogs', filter)).toMatchObject({ result: logsIn([second]), assurance: 'agreed' })
  })

  test('reach a filter', async () => {
    const { proxy, providers } = await startWorld(chain.slice(0, 4), { prepare: hideLastReceipt })
    const id = await proxy.result('eth_newFilter', {})
    move(chain, ...providers)
    const seen: Json[] = []
    await eventually(async () => {
      seen.push(...(await proxy.result('eth_getFilterChanges', id)))
      expect(seen).toEqual(logsIn(chain.slice(4)))
    })
  })

  test.each<[string, (logs: Json[]) => unknown]>([
    ['leaving them out too', (logs) => logs.filter(({ transactionIndex }) => transactionIndex === '0x0')],
    ['denying the method', () => Promise.reject(new RpcError(-32601, 'method not found'))],
  ])('cannot be hidden by one liar %s', async (_, lie) => {
    const { proxy, providers } = await startWorld(chain, { prepare: hideLastReceipt })
    slowDown(providers[1], providers[2])
    providers[0].node.alter('eth_getLogs', lie)
    expect(await proxy.result('eth_getLogs', byHash)).toEqual(logsIn([second]))
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x1', toBlock: '0x6' })).toEqual(logsIn(chain))
  })

  const omit = (logs: Json[]) => logs.filter(({ transactionIndex }) => transactionIndex === '0x0')
  const NO_METHOD = new RpcError(-32601, 'method not found')

  test.each<[string, (provider: FakeProvider) => void]>([
    ['is locked out', (provider) => provider.replyWith({ status: 401, body: 'no' })],
    ['has pruned them', (provider) => teach('eth_getLogs', new RpcError(4444, 'pruned history unavailable'), provider)],
    ['lacks the method', (provider) => teach('eth_getLogs', NO_METHOD, provider)],
  ])('are refused, and not hidden by a liar, while another upstream %s', async (_, disable) => {
    for (const lie of [omit, () => Promise.reject(NO_METHOD)]) {
      const { proxy, providers } = await startWorld(chain, { prepare: hideLastReceipt })
      providers[0].node.alter('eth_getLogs', lie)
      disable(providers[1])
      slowDown(providers[2])
      expectRefused(await proxy.call('eth_getLogs', byHash), 'noQuorum')
      expect((await proxy.call('eth_getLogs', { fromBlock: '0x1', toBlock: '0x6' })).status).toBe(503)
    }
  })

  test('are not hidden because the one honest upstream that lists them fails once', async () => {
    const { proxy, providers } = await startWorld(chain, { prepare: hideLastReceipt })
    providers[0].node.alter('eth_getLogs', omit)
    teach('eth_getLogs', NO_METHOD, providers[1])
    let calls = 0
    providers[2].node.alter('eth_getLogs', (logs) => (calls++ ? logs : Promise.reject(new RpcError(-32603, 'oops'))))
    expectRefused(await proxy.call('eth_getLogs', byHash), 'noQuorum')
  })
})

test("a liar beside one honest upstream gets a block's logs refused", async () => {
  const { proxy, providers } = await startWorld(chain, { operators: ['one', 'two'] })
  providers[0].node.alter('eth_getLogs', (logs) => logs.slice(1))
  expectRefused(await proxy.call('eth_getLogs', byHash), 'noQuorum')
})

test.each([
  ['lack the method', new RpcError(-32601, 'method not found')],
  ['take no block hash', new RpcError(-32602, 'unknown field blockHash')],
  ['want an address', new RpcError(-32701, 'please name an address')],
  ['ignore the block hash', logsIn([at(chain, 6)])],
])("a block's logs come from its receipts where the nodes %s", async (_, answer) => {
  const { proxy, providers } = await startWorld(chain)
  teach('eth_getLogs', answer, ...providers)
  expect(await proxy.result('eth_getLogs', byHash)).toEqual(logsIn([second]))
})

test('an empty list is not believed of a block whose bloom has logs', async () => {
  const blooming = await opaqueChain({ header: {} })
  const { proxy, providers } = await startWorld(blooming)
  teach('eth_getLogs', [], ...providers)
  expect(await proxy.result('eth_getLogs', { blockHash: at(blooming, 2).block.hash })).toEqual(
    logsIn([at(blooming, 2)]),
  )
})

test('the receipts stand in although the third upstream never answers', async () => {
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '3s' } })
  teach('eth_getLogs', new RpcError(-32601, 'method not found'), ...providers)
  providers[2].onRequest = ({ body }) => (body.includes('eth_getLogs') ? 'hang' : undefined)
  expect(await proxy.result('eth_getLogs', byHash)).toEqual(logsIn([second]))
})

test('a filter gets the logs of a new block with an empty bloom, for which the nodes list none yet', async () => {
  const { proxy, providers } = await startWorld(chain.slice(0, -1))
  const id = await proxy.result('eth_newFilter', {})
  teach('eth_getLogs', [], ...providers)
  move(chain, ...providers)
  const seen: Json[] = []
  await eventually(async () => {
    seen.push(...(await proxy.result('eth_getFilterChanges', id)))
    expect(seen).toEqual(logsIn(chain.slice(-1)))
  })
})

test('the receipts stand in although the nodes will not give the full block', async () => {
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '3s' } })
  teach('eth_getLogs', new RpcError(-32601, 'method not found'), ...providers)
  tamper('transactions', (transactions) => transactions.push(null), ...providers)
  expect(await proxy.result('eth_getLogs', byHash)).toEqual(logsIn([second]))
})

test('a block without transactions has no logs, though the nodes give no receipts for it', async () => {
  const empty = await opaqueChain({ items: () => [] })
  const { proxy, providers } = await startWorld(empty)
  teach('eth_getBlockReceipts', null, ...providers)
  expect(await proxy.result('eth_getLogs', { blockHash: at(empty, 6).block.hash })).toEqual([])
})

test('null is an empty list of logs, and from one liar hides none', async () => {
  const { proxy, providers } = await startWorld(chain)
  const range = { fromBlock: '0x1', toBlock: '0x6', address: TOKEN }
  teach('eth_getLogs', null, providers[0])
  expect(await proxy.result('eth_getLogs', range)).toEqual(logsIn(chain))
  teach('eth_getLogs', null, ...providers)
  expect(await proxy.result('eth_getLogs', range)).toEqual([])
})

describe('where logIndex starts again in each transaction', async () => {
  const twice = async (nonce: number) => ({ ...(await signed(324, nonce)), logs: [LOG, LOG] })
  const recounted = await opaqueChain({ length: 3, items: (n) => Promise.all([twice(2 * n), twice(2 * n + 1)]) })
  for (const { logs } of recounted.flatMap(({ receipts }) => receipts))
    for (const [index, log] of logs.entries()) log.logIndex = numberToHex(index)
  const reverse: Edit = (logs) => logs.reverse()
  const ofSecond = { blockHash: at(recounted, 2).block.hash }

  test.each([
    ['all are honest', 0],
    ['one liar reverses them', 1],
  ])("logs keep the nodes' order when %s", async (_, liars) => {
    const { proxy, providers } = await startWorld(recounted)
    for (const { node } of providers.slice(0, liars)) node.alter('eth_getLogs', reverse)
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x1' })).toEqual(logsIn(recounted))
  })

  test('an order that a quorum gives is kept, whatever the indexes say', async () => {
    const { proxy, providers } = await startWorld(recounted)
    for (const { node } of providers.slice(1)) node.alter('eth_getLogs', reverse)
    expect(await proxy.result('eth_getLogs', ofSecond)).toEqual(logsIn([at(recounted, 2)]).reverse())
  })

  test('two nodes that differ only in the order give the logs by position', async () => {
    const { proxy, providers } = await startWorld(recounted, { operators: ['one', 'two'] })
    providers[0].node.alter('eth_getLogs', reverse)
    expect(await proxy.result('eth_getLogs', ofSecond)).toEqual(logsIn([at(recounted, 2)]))
  })
})
