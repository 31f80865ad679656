import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { differenceOf } from '../../src/shadow/difference.ts'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { RpcError, SECRET_KEY } from '../support/provider.ts'
import { configOf, eventually, type Json, type TestProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { busy, logsIn, move, TOKEN, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const longer = await extend(chain, 1, { contents: busy })
const OBSERVE = { observe: { upstream: 'A', sample: '100%' }, calls: 'vote' }
const BARRED = [
  'admin_peers',
  'trace_block',
  'tenderly_setBalance',
  'eth_sendUnsignedTransaction',
  'debug_writeMemProfile',
]
const start = (settings: object = {}) => startFleet(chain, [{}, {}, {}], { ...OBSERVE, ...settings })

/** The outcomes that are not 0, once there are this many. */
async function outcomesOf(proxy: TestProxy, count: number) {
  const sum = (outcomes: object = {}) => Object.values(outcomes).reduce((total, each) => total + each, 0)
  const { observing } = await proxy.until('done comparing', (status) => sum(status.observing?.outcomes) >= count)
  return Object.fromEntries(Object.entries(observing?.outcomes ?? {}).filter(([, each]) => each > 0))
}

test('clients get the false answer, and everything says that it is not verified', async () => {
  const { proxy, providers } = await start()
  providers[0].node.alter('eth_getLogs', (logs) => logs.slice(1))
  const call = { jsonrpc: '2.0', id: 1, method: 'eth_getLogs', params: [{ fromBlock: '0x2', toBlock: '0x3' }] }
  const response = await proxy.post(call, '/', { 'x-request-id': 'mine' })
  expect(((await response.json()) as Json).result).toEqual(logsIn(chain.slice(2, 4)).slice(1))
  expect(['assurance', 'mode', 'basis'].map((name) => response.headers.get(`x-verirpc-${name}`))).toEqual([
    'unverified',
    'observe',
    null,
  ])

  expect(await outcomesOf(proxy, 1)).toEqual({ differed: 1 })
  const { observing } = await proxy.status()
  expect(observing?.recent).toMatchObject([
    { requestId: 'mine', method: 'eth_getLogs', detail: 'result has 5 items, not 6' },
  ])
  expect(observing?.verifyingCalls).toBeGreaterThan(0)
  expect(await proxy.metric('comparisons_total', { method: 'eth_getLogs', outcome: 'differed' })).toBe(1)
  expect([await proxy.metric('chain_observing'), await proxy.metric('comparison_duration_seconds_count')]).toEqual([
    1, 2,
  ])
  expect(await proxy.result('web3_clientVersion')).toMatch(/not verified/)
  expect(await (await proxy.get('/readyz')).text()).toMatch(/NOT VERIFIED/)
  expect(await proxy.page()).toMatch(/<strong>Not verifying.*Would be corrected.*>1</s)
  expect(proxy.log.filter(({ level }) => level === 'warn')).toMatchObject([
    { msg: expect.stringMatching(/NOT VERIFIED/) },
    { requestId: 'mine' },
  ])
})

test('an honest upstream matches, in whatever spelling, and with keys of its own', async () => {
  const { proxy, providers } = await start()
  providers[0].node.alter('eth_getBlockByNumber', (block, params) =>
    params[1]
      ? { ...block, size: '0x1', totalDifficulty: '0x0', own: 1, miner: `0x${block.miner.slice(2).toUpperCase()}` }
      : block,
  )
  const hash = chain[4]?.block.transactions[0]?.hash
  const calls = [
    ['eth_getBlockByNumber', '0x2', true],
    ['eth_getBlockReceipts', 'latest'],
    ['eth_getTransactionReceipt', hash],
    ['eth_getTransactionByHash', hash],
    ['eth_blockNumber'],
    ['eth_gasPrice'],
    ['eth_getBlockByNumber', '0x99', false],
  ]
  for (const [method, ...params] of calls) await proxy.result(method as string, ...params)
  expect(await outcomesOf(proxy, calls.length)).toEqual({ matched: calls.length })
})

test('an upstream that is ahead matches, one that is behind is stale, and one that lies at the head differs', async () => {
  const { proxy, providers } = await start()
  const [a, b, c] = providers
  move(longer, a)
  // The others get the block just after verirpc has answered without it.
  a.node.intercept(({ method }, next) => {
    if (method === 'eth_blockNumber') move(longer, b, c)
    return next()
  })
  expect((await proxy.result('eth_getBlockByNumber', 'latest', true)).hash).toBe(tipOf(longer).block.hash)
  expect(await outcomesOf(proxy, 1)).toEqual({ matched: 1 })

  move(chain, a)
  await proxy.result('eth_getBlockByNumber', 'latest', true)
  expect(await outcomesOf(proxy, 2)).toEqual({ matched: 1, stale: 1 })

  move(longer, a)
  teach('eth_call', '0x01', b, c)
  teach('eth_call', '0x0001', a)
  await proxy.result('eth_call', { to: TOKEN }, 'latest')
  expect(await outcomesOf(proxy, 3)).toEqual({ matched: 1, stale: 1, differed: 1 })
})

test('without a quorum clients are still served and the pod stays ready, and the refusal is only counted', async () => {
  const { proxy, providers } = await start({ timeout: '500ms' })
  for (const provider of providers.slice(1)) provider.goDown()
  await proxy.unready()
  expect(await proxy.result('eth_blockNumber')).toBe('0x13')
  expect([await outcomesOf(proxy, 1), (await proxy.get('/readyz')).status]).toEqual([{ refused: 1 }, 200])

  providers[0].goDown()
  expect(await proxy.call('eth_blockNumber')).toMatchObject({
    status: 503,
    error: { message: expect.stringMatching(/^the observed upstream a is unreachable/) },
  })
  await eventually(async () => expect((await proxy.get('/readyz')).status).toBe(503))
})

test('a client does not wait for the check, and checks that pile up are skipped', async () => {
  const { proxy, providers } = await start({ timeout: '1m' })
  teach('eth_call', '0x01', providers[0])
  teach('eth_call', () => new Promise(() => {}), providers[1], providers[2])
  for (let index = 0; index < 34; index++) expect(await proxy.result('eth_call', { to: TOKEN }, '0x1')).toBe('0x01')
  expect(await outcomesOf(proxy, 2)).toEqual({ skipped: 2 })
})

test('a transaction is sent once, any read is passed on, and none that controls a node', async () => {
  const { proxy, providers } = await start({ methods: { barred: ['trace_*'] } })
  for (const method of ['eth_sendRawTransaction', 'txpool_status', ...BARRED]) teach(method, '0x1', ...providers)
  expect([await proxy.result('eth_sendRawTransaction', '0x02'), await proxy.result('txpool_status')]).toEqual([
    '0x1',
    '0x1',
  ])
  for (const method of BARRED) expect((await proxy.call(method)).error.code).toBe(-32601)
  expect(await outcomesOf(proxy, 1)).toEqual({ refused: 1 })
  expect(providers.map(({ node }) => node.callsTo('eth_sendRawTransaction').length)).toEqual([1, 0, 0])
  expect(await (await proxy.get('/metrics')).text()).not.toContain('txpool')
})

test("the upstream's error is passed on, without its URL or key", async () => {
  const { proxy, providers } = await start()
  teach(
    'eth_call',
    new RpcError(-32_099, `no luck at ${providers[0].url} with ${SECRET_KEY}`, { key: SECRET_KEY }),
    providers[0],
  )
  expect(await proxy.call('eth_call', { to: TOKEN })).toMatchObject({
    assurance: 'unverified',
    error: { code: -32_099, message: 'no luck at <key> with <key>', data: { key: '<key>' } },
  })
})

test('only the sample is verified, and subscriptions still work', async () => {
  const { proxy, providers } = await start({ observe: { upstream: 'a', sample: '0.0000001%' } })
  for (let block = 1; block < 9; block++) await proxy.result('eth_getBlockReceipts', `0x${block}`)
  await sleep(50)
  expect(providers.map(({ node }) => node.callsTo('eth_getBlockReceipts').length)).toEqual([8, 0, 0])
  const heads = await (await connect(proxy.url)).subscribe('newHeads')
  move(longer, ...providers)
  expect(await heads.atLeast(1)).toMatchObject([{ hash: tipOf(longer).block.hash }])
})

test('a reload cannot seem to end it', async () => {
  const { proxy, configWith } = await start()
  expect(() => proxy.reload(configWith([{}, {}, {}], { observe: undefined }))).toThrow(
    /needs a restart. Answers are still NOT VERIFIED/,
  )
})

test.each<[object, RegExp]>([
  [{ observe: { upstream: 'z' } }, /observe.upstream: expected one of: a, b/],
  [{ observe: { upstream: 'a', sample: 10 } }, /observe.sample: expected a share above 0, such as 10%/],
  [{ observe: { upstream: 'a' }, minAssurance: 'agreed' }, /observe: serves unverified answers/],
])('%j is refused', (settings, message) => {
  const upstreams = ['a', 'b'].map((name) => ({ name, url: `https://${name}.invalid` }))
  expect(() => configOf({ chains: [{ upstreams, ...settings }] })).toThrow(message)
})

test('an upstream that its budget has stopped is not ready', async () => {
  const billing = { units: { '*': 0, eth_gasPrice: 1 }, budget: { units: 1, per: 'day', whenSpent: 'stop' } }
  const { proxy } = await startFleet(chain, [{ billing }, {}, {}], OBSERVE)
  await proxy.result('eth_gasPrice')
  expect((await proxy.call('eth_chainId')).error.message).toMatch(/a has spent its budget/)
  expect([(await proxy.get('/readyz')).status, await proxy.metric('upstream_answering', { upstream: 'a' })]).toEqual([
    503, 0,
  ])
})

test('a one-off lie on a chain that stands still differs, and an error of the provider only fails', async () => {
  const { proxy, providers } = await start()
  teach('eth_call', '0x01', ...providers)
  const answers = ['0x02']
  teach('eth_call', () => answers.pop() ?? '0x01', providers[0])
  await proxy.result('eth_call', { to: TOKEN }, 'latest')
  expect(await outcomesOf(proxy, 1)).toEqual({ differed: 1 })
  teach('eth_getLogs', new RpcError(-32_603, 'internal error'), providers[0])
  await proxy.call('eth_getLogs', { fromBlock: '0x1', toBlock: '0x2' })
  expect(await outcomesOf(proxy, 2)).toEqual({ differed: 1, failed: 1 })
})

const MINED = { hash: '0x01', blockHash: '0x02', to: '0x03', gasPrice: '0x4', status: '0x1', contractAddress: null }
test.each<[object, object, string | undefined]>([
  [MINED, { contractAddress: '0x05' }, 'result.contractAddress does not exist'],
  [MINED, { status: null }, 'result.status is missing'],
  [MINED, { to: null }, 'result.to is missing'],
  [MINED, { blockHash: null }, 'result.blockHash is missing'],
  [MINED, { gasPrice: '0x5' }, 'result.gasPrice'],
  [{ ...MINED, blockHash: null }, { gasPrice: '0x5' }, undefined],
  [{ type: 'CALL', gas: '0x1' }, { calls: [{ type: 'CALL' }] }, 'result.calls does not exist'],
  [{ type: 'CALL', gas: '0x1' }, { error: 'out of gas' }, 'result.error does not exist'],
  [{ type: 'CALL', gas: '0x1' }, { gas: '0x01', calls: [], own: 1 }, undefined],
])('%j with %j differs in: %s', (truth, changes, difference) => {
  expect(differenceOf({ value: { ...truth, ...changes } }, { value: truth }, false)).toBe(difference)
})
