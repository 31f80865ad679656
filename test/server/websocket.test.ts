import { once } from 'node:events'
import { request } from 'node:http'
import { createConnection } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { extend, makeChain } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { move, startWorld, teach } from '../support/world.ts'

const base = await makeChain({ length: 5 })
const call = (id, method, ...params) => ({ jsonrpc: '2.0', id, method, params })
const withLimits = (websocket) => startWorld(base, { server: { websocket } })

test('every route takes a WebSocket, with calls, batches, and errors that leave it open', async () => {
  const { proxy } = await startWorld(base)
  for (const path of ['/', '/default', '/1337']) {
    const { socket, messages, call: ask } = await connect(proxy.url + path)
    socket.send('{')
    socket.send(JSON.stringify([call('a', 'eth_chainId'), call('b', 'eth_blockNumber')]))
    expect((await ask('net_version')).result).toBe('1337')
    await eventually(() => expect(messages).toHaveLength(3))
    expect(messages[0].error.code).toBe(-32700)
    expect(messages.find(Array.isArray)?.map(({ result }) => result)).toEqual(['0x539', '0x4'])
  }
  await expect(connect(`${proxy.url}/elsewhere`)).rejects.toThrow('404')
})

test('many more messages than are served at once are all answered', async () => {
  const { socket, messages } = await connect((await startWorld(base)).proxy.url)
  for (let id = 0; id < 2000; id++) socket.send(JSON.stringify(call(id, 'eth_getBlockByNumber', '0x2', false)))
  await eventually(() => expect(new Set(messages.filter(({ result }) => result).map(({ id }) => id)).size).toBe(2000))
})

test("no event comes before the reply that carries its subscription's id", async () => {
  const { proxy, providers } = await startWorld(base)
  const { socket, messages } = await connect(proxy.url)
  const observer = await (await connect(proxy.url)).subscribe('newHeads')
  const longer = await extend(base, 1)
  const afterABlock = async () => {
    move(longer, ...providers)
    return observer.atLeast(1).then(() => '0x')
  }
  teach('eth_call', afterABlock, ...providers)
  socket.send(JSON.stringify([call(1, 'eth_subscribe', 'newHeads'), call(2, 'eth_call', {})]))
  await eventually(() =>
    expect(messages.map((message) => message.method ?? 'reply')).toEqual(['reply', 'eth_subscription']),
  )
})

test('a reader that falls behind is closed with a reason, after an unbroken run of events, and others go on', async () => {
  const { proxy, providers } = await withLimits({ maxBufferedSize: '8MiB' })
  const [slow, quick] = [await connect(proxy.url), await connect(proxy.url)]
  const [behind, along] = [await slow.subscribe('logs'), await quick.subscribe('logs')]
  for (let more = 0; more < 9; more++) await slow.subscribe('logs')
  slow.socket.pause()
  const chain = await extend(base, 12, { transactions: [{ logs: [{ data: `0x${'ab'.repeat(200_000)}` }] }] })
  move(chain, ...providers)
  await along.atLeast(12)
  slow.socket.resume()
  expect(await slow.closed).toEqual([1008, expect.stringMatching(/^too slow/)])
  const count = behind.events().length
  expect(count).toBeLessThan(12)
  expect(behind.events()).toEqual(along.events().slice(0, count))
})

test('a quick reader is not closed for one large burst', async () => {
  const { proxy, providers } = await withLimits({ maxBufferedSize: '1MiB' })
  const client = await connect(proxy.url)
  const subscriptions = await Promise.all(Array.from({ length: 6 }, () => client.subscribe('logs')))
  move(await extend(base, 1, { transactions: [{ logs: [{ data: `0x${'ab'.repeat(200_000)}` }] }] }), ...providers)
  for (const { atLeast } of subscriptions) expect(await atLeast(1)).toHaveLength(1)
})

test('connections, subscriptions and message size are limited, and a closed socket frees its share', async () => {
  const { proxy } = await withLimits({ maxConnections: 2, maxSubscriptions: 1 })
  const [one, two] = [await connect(proxy.url), await connect(proxy.url)]
  await expect(connect(proxy.url)).rejects.toThrow('503')
  await one.subscribe('newHeads')
  await expect(two.subscribe('newHeads')).rejects.toThrow('too many subscriptions')
  one.socket.send('x'.repeat(6e6))
  expect(await one.closed).toEqual([1009, ''])
  await eventually(async () => (await connect(proxy.url)).subscribe('newHeads'))
  expect(await (await proxy.get('/metrics')).text()).toMatch(/verirpc_subscriptions\{chain="default"\} 1\n/)
})

test('a socket that answers no ping is dropped, and one that does is kept', async () => {
  const { proxy } = await withLimits({ pingInterval: '300ms' })
  const alive = await connect(proxy.url)
  expect(await (await connect(proxy.url, { autoPong: false })).closed).toEqual([1006, ''])
  expect((await alive.call('eth_chainId')).result).toBe('0x539')
})

test('a POST that offers an upgrade to HTTP/2 is answered as a POST', async () => {
  const { proxy } = await startWorld(base)
  const headers = { 'content-type': 'application/json', connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c' }
  const [response] = await once(
    request(proxy.url, { method: 'POST', headers }).end(JSON.stringify(call(1, 'eth_chainId'))),
    'response',
  )
  expect(JSON.parse(await text(response)).result).toBe('0x539')
})

test('a handshake at a malformed URL is refused, and its socket closed', async () => {
  const { proxy } = await startWorld(await makeChain({ length: 3 }))
  const socket = createConnection(Number(new URL(proxy.url).port), '127.0.0.1')
  socket.write('GET /%zz HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n')
  expect((await socket.toArray()).join('')).toMatch(/^HTTP\/1.1 400/)
})

test("a client's ping is answered", async () => {
  const { socket } = await connect((await startWorld(base)).proxy.url)
  socket.ping('hello')
  expect(String(await once(socket, 'pong'))).toBe('hello')
})

test('a socket whose messages wait behind slow calls is not dropped for the pongs that wait with them', async () => {
  const server = { websocket: { pingInterval: '300ms' } }
  const { proxy, providers } = await startWorld(base, { server, settings: { timeout: '30s' } })
  const { socket, messages } = await connect(proxy.url)
  const slow = sleep(1200, '0x01')
  teach('eth_call', () => slow, ...providers)
  for (let id = 0; id < 70; id++) socket.send(JSON.stringify(call(id, 'eth_call', {})))
  await eventually(() => expect(messages.filter(({ result }) => result)).toHaveLength(70))
})
