import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { inspect } from 'node:util'
import { gzipSync } from 'node:zlib'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { FakeProvider, RpcError, SECRET_KEY } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { busy, logsIn, move, TOKEN, teach } from '../support/world.ts'
import { ENTRIES, open, startProviders } from './stage.ts'

const chain = await makeChain({ length: 5, contents: busy })
const orphaned = await extend(chain, 1, { contents: busy })
const winning = await extend(chain, 2, { contents: busy, salt: 'winning' })
const refOf = ({ block }: Json) => ({ number: Number(block.number), hash: block.hash })

describe.each(ENTRIES)('in $entry', ({ createClient }) => {
  async function start(settings?: object) {
    const { providers, options } = await startProviders(chain, settings)
    return { providers, ...open(options, createClient) }
  }

  test('an answer is proven past a liar, and comes with its labels', async () => {
    const { client, providers, heard, call } = await start()
    providers[0].node.alter('eth_getBlockReceipts', ([first]) => void Object.assign(first.logs[0], { data: '0x01' }))
    const lies = heard('lie')
    expect(await client.requestVerified({ method: 'eth_getBlockReceipts', params: ['0x2'] })).toEqual({
      result: chain[2]?.receipts,
      assurance: 'proven',
      basis: 'quorum',
      block: refOf(chain[2]),
    })
    expect(await call('eth_getBlockByNumber', '0x2', true)).toEqual(chain[2]?.block)
    expect(lies).toEqual([{ upstream: 'a', check: 'receiptsRoot', block: 2, time: expect.any(String) }])
    expect(client.status()).toMatchObject({ ready: true, head: refOf(tipOf(chain)), upstreams: [{ lies: 1 }, {}, {}] })
  })

  test('a subscription takes back the logs of an orphan, and is silent once it is ended', async () => {
    const { providers, heard, call } = await start()
    const messages = heard('message')
    const subscription = await call('eth_subscribe', 'logs', {})
    move(orphaned, ...providers)
    await eventually(() => expect(messages).toHaveLength(3))
    move(winning, ...providers)
    const first = logsIn(orphaned.slice(-1))
    const expected = [...first, ...first.map((log) => ({ ...log, removed: true })), ...logsIn(winning.slice(-2))]
    await eventually(() => expect(messages).toHaveLength(expected.length))
    expect(messages).toEqual(
      expect.arrayContaining(expected.map((result) => ({ type: 'eth_subscription', data: { subscription, result } }))),
    )
    expect(messages.map(({ data }) => data.result.removed)).toEqual(expected.map(({ removed }) => removed))

    expect(await call('eth_unsubscribe', subscription)).toBe(true)
    const heads = await call('eth_subscribe', 'newHeads')
    move(await extend(winning, 1, { contents: busy }), ...providers)
    await eventually(() => expect(messages.at(-1).data.subscription).toBe(heads))
    expect(messages).toHaveLength(expected.length + 1)
  })

  test('without a quorum it refuses and disconnects, and names no URL; then it connects again', async () => {
    const { client, providers, heard, call, failureOf } = await start({ timeout: '1s' })
    const [connects, disconnects, statuses] = [heard('connect'), heard('disconnect'), heard('status')]
    await eventually(() => expect(connects).toEqual([{ chainId: '0x539' }]))
    for (const provider of providers.slice(1)) provider.goDown()
    await eventually(() =>
      expect(disconnects).toMatchObject([{ code: 1013, message: expect.stringMatching(/b is unreachable/) }]),
    )
    const error = await failureOf('eth_blockNumber')
    expect(error).toBeInstanceOf(Error)
    expect(error).toMatchObject({ code: -32002, data: { reason: 'notReady' } })
    expect(inspect([error, statuses, client], { depth: null, showHidden: true })).not.toContain(SECRET_KEY)

    for (const provider of providers) provider.recover()
    await eventually(() => expect(connects).toHaveLength(2))
    expect(await call('eth_blockNumber')).toBe('0x4')
    expect(statuses.map(({ ready }) => ready).join()).toMatch(/true,(true,)*false,(false,)*true/)
  })

  test('close ends what is open, and no call follows', async () => {
    const { client, providers, heard, call, failureOf } = await start({ timeout: '1m' })
    const disconnects = heard('disconnect')
    await call('eth_subscribe', 'newHeads')
    teach('eth_getBlockReceipts', () => new Promise(() => {}), ...providers)
    const pending = failureOf('eth_getBlockReceipts', '0x1')
    await eventually(() => expect(providers[0].node.callsTo('eth_getBlockReceipts')).not.toEqual([]))
    await client.close()
    expect([await pending, await failureOf('eth_chainId'), await failureOf('web3_clientVersion')]).toMatchObject(
      Array(3).fill({ code: 4900 }),
    )
    expect(disconnects).toMatchObject([{ code: 1000 }])
    await sleep(200)
    const count = () => providers.map(({ requests }) => requests)
    const before = count()
    await sleep(200)
    expect(count()).toEqual(before)
  })

  test('a reply is unzipped and held to its limit, and a redirect is not followed', async () => {
    const { client, providers, heard } = await start({ maxReplySize: '1MiB' })
    const elsewhere = await FakeProvider.start(chain)
    providers[0].replyWith({ status: 307, headers: { location: elsewhere.url } })
    providers[1].replyWith({ headers: { 'content-encoding': 'gzip' }, body: gzipSync(' '.repeat(2 ** 21)) })
    heard('status')
    await eventually(() =>
      expect(client.status().upstreams).toMatchObject([
        { problem: expect.any(String) },
        { problem: expect.stringMatching(/too big/) },
        {},
      ]),
    )
    await elsewhere.close()
    expect(elsewhere.requests).toBe(0)
  })

  test('a password in the URL and the headers reach the provider', async () => {
    const { providers, options } = await startProviders(chain)
    const seen = new Set()
    providers[0].onRequest = ({ request: { headers } }) => void seen.add(`${headers.authorization} ${headers['x-key']}`)
    Object.assign(options.upstreams[0], {
      url: providers[0].url.replace('//', '//mé:p%40ss@'),
      headers: { 'X-Key': 'k' },
    })
    await open(options, createClient).call('eth_getBlockReceipts', '0x1')
    expect([...seen]).toEqual([`Basic ${Buffer.from('mé:p@ss').toString('base64')} k`])
  })
})

test('nothing is asked before the first request, and bare URLs will do', async () => {
  const { providers } = await startProviders(chain)
  const { client, call } = open(providers.map(({ url }) => url))
  await sleep(100)
  expect([client.status().ready, ...providers.map(({ requests }) => requests)]).toEqual([false, 0, 0, 0])
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'))
  expect([await call('eth_chainId'), await call('web3_clientVersion')]).toEqual(['0x539', `verirpc/v${version}`])
})

test('a revert has its data and its labels', async () => {
  const { providers, options } = await startProviders(chain, { calls: 'vote' })
  teach('eth_call', new RpcError(3, 'execution reverted', '0x1234'), ...providers)
  expect({ ...(await open(options).failureOf('eth_call', { to: TOKEN, from: undefined }, '0x3')) }).toEqual({
    name: 'ProviderRpcError',
    code: 3,
    data: '0x1234',
    assurance: 'agreed',
    basis: 'quorum',
    block: refOf(chain[3]),
  })
})

test('a subscription that cannot go on says so', async () => {
  const long = await makeChain({ length: 20 })
  const { providers, options } = await startProviders(long)
  const { heard, call } = open(options)
  const errors = heard('subscriptionError')
  const subscription = await call('eth_subscribe', 'newHeads')
  await call('eth_getBlockByNumber', 'finalized', false)
  move(await extend(long.slice(0, 5), 17, { salt: 'other' }), ...providers)
  await eventually(() =>
    expect(errors).toMatchObject([{ data: { subscription }, message: expect.stringMatching(/halted/) }]),
  )
})

test('a listener that is removed hears nothing more', async () => {
  const { client, heard } = open((await startProviders(chain)).options)
  const removed = () => expect.unreachable()
  client.on('connect', removed).removeListener('connect', removed)
  const connects = heard('connect')
  await eventually(() => expect(connects).toHaveLength(1))
})

const circle: Json[] = []
circle.push(circle)
test.each<[string, Json, number, RegExp]>([
  ['nothing', undefined, -32600, /expected \{ method, params \}/],
  ['a bare method name', 'eth_chainId', -32600, /expected \{ method, params \}/],
  ['a bigint', { method: 'eth_getBlockByNumber', params: [1n, false] }, -32602, /bigint as a hex string/],
  ['a circle', { method: 'eth_call', params: circle }, -32602, /not JSON/],
  ['deep nesting', { method: 'eth_call', params: JSON.parse(`${'['.repeat(99)}${']'.repeat(99)}`) }, -32602, /deeper/],
  ['a bad argument', { method: 'eth_getBalance', params: ['0x1'] }, -32602, /argument 0/],
  ['an unknown method', { method: 'eth_sendTransaction' }, -32601, /eth_sendTransaction/],
])('a request with %s is rejected with the cause', async (_, args, code, message) => {
  const { client } = open((await startProviders(chain)).options)
  await expect(client.request(args)).rejects.toMatchObject({ code, message: expect.stringMatching(message) })
})

test('after the machine has slept, the head is asked for again before it is served', async () => {
  const { providers, options } = await startProviders(chain, { pollInterval: '1m', timeout: '10m' })
  const { call } = open(options)
  expect(await call('eth_blockNumber')).toBe('0x4')
  move(winning, ...providers)
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 120_000 })
  onTestFinished(() => void vi.useRealTimers())
  expect(await call('eth_blockNumber')).toBe('0x6')
})
