import { once } from 'node:events'
import { type IncomingMessage, request } from 'node:http'
import { createConnection } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { AccessControl } from '../../src/server/access-control.ts'
import { extend, makeChain } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { afterPolls, move, startWorld } from '../support/world.ts'

const MIB = 2 ** 20
const data = `0x${'ab'.repeat(MIB / 2)}`
const chain = await makeChain({ length: 2, contents: () => ({ transactions: [{ logs: [{ data }] }] }) })
/** Its reply takes 1 MiB. */
const receipts = (id: number) => ({ jsonrpc: '2.0', id, method: 'eth_getBlockReceipts', params: ['0x1'] })
/** By default, well over what the kernel buffers for a socket. */
const batch = (length = 16) => JSON.stringify(Array.from({ length }, (_, id) => receipts(id)))
const wholeIn = (replies) => replies.filter(({ result }) => result?.[0].logs[0].data === data).length

async function start(server: object = {}) {
  const { proxy, providers } = await startWorld(chain, { server, settings: { timeout: '30s' } })
  // The second request puts the answer in the cache.
  for (const _ of [1, 2]) await proxy.result('eth_getBlockReceipts', '0x1')
  const answered = async () => {
    const metrics = await (await proxy.get('/metrics')).text()
    return Number(/_requests_total\{.*getBlockReceipts.*proven.*\} (\d+)/.exec(metrics)?.[1]) - 2
  }
  const drops = () => proxy.log.filter(({ msg }) => msg === 'dropped a client').map(({ reason }) => reason)
  return { proxy, providers, answered, drops }
}

/** Resolves with a response of which only the headers have been read. */
async function unread(url: string, body = batch()): Promise<IncomingMessage> {
  const sent = request(url, { method: 'POST', agent: false, headers: { 'content-type': 'application/json' } })
  onTestFinished(() => void sent.destroy())
  const [response] = await once(
    sent.end(body).on('error', () => {}),
    'response',
  )
  return response.on('error', () => {})
}

function pipeline(url: string, bodies: readonly string[]) {
  const socket = createConnection(Number(new URL(url).port), '127.0.0.1').pause()
  onTestFinished(() => void socket.destroy())
  for (const body of bodies) {
    const last = body === bodies.at(-1) ? 'connection: close\r\n' : ''
    const headers = `host: localhost\r\ncontent-type: application/json\r\ncontent-length: ${body.length}\r\n${last}`
    socket.write(`POST / HTTP/1.1\r\n${headers}\r\n${body}`)
  }
  return socket
}

test('HTTP clients that do not read hold no slot, and get their whole replies when they do', async () => {
  const { proxy } = await start({ maxRequests: 1 })
  const responses = [await unread(proxy.url), await unread(proxy.url)]
  expect(await proxy.result('eth_chainId')).toBe('0x539')
  for (const response of responses) expect(wholeIn(JSON.parse(await text(response)))).toBe(16)
})

test('a client that reads nothing, or a byte now and then, is dropped after sendTimeout', async () => {
  const { proxy, drops } = await start({ sendTimeout: '1s' })
  const { socket } = await connect(proxy.url)
  socket.pause()
  socket.send(batch())
  const [silent, trickling] = [await unread(proxy.url), await unread(proxy.url)]
  const timer = setInterval(() => [trickling.read(1), socket.pong()], 20)
  onTestFinished(() => clearInterval(timer))
  await eventually(() => expect(drops()).toEqual(Array(3).fill('it read too little for 1000 ms')))
  await expect(text(silent)).rejects.toThrow()
})

test('a steady reader may take longer than sendTimeout over a reply', async () => {
  const { proxy } = await start({ sendTimeout: '2s' })
  let json = ''
  for await (const chunk of await unread(proxy.url, batch(32))) {
    if (Math.floor((json.length + chunk.length) / MIB) > Math.floor(json.length / MIB)) await sleep(100)
    json += chunk
  }
  expect(wholeIn(JSON.parse(json))).toBe(32)
})

test("a WebSocket's messages wait while it does not read, and are all answered when it does", async () => {
  const { proxy, providers, answered } = await start()
  const { socket, messages } = await connect(proxy.url)
  socket.pause()
  for (let sent = 0; sent < 8; sent++) socket.send(batch())
  await eventually(async () => expect(await answered()).toBeGreaterThan(0))
  await afterPolls(providers)
  expect(await answered()).toBeLessThanOrEqual(64)
  socket.resume()
  await eventually(() => expect(messages.length).toBe(8))
  expect(wholeIn(messages.flat())).toBe(8 * 16)
})

test('pipelined requests wait while their client does not read, and are answered in order when it does', async () => {
  const { proxy, providers, answered } = await start()
  const ids = Array.from({ length: 32 }, (_, id) => id)
  const socket = pipeline(
    proxy.url,
    ids.map((id) => JSON.stringify(receipts(id))),
  )
  await eventually(async () => expect(await answered()).toBeGreaterThan(0))
  await afterPolls(providers)
  expect(await answered()).toBeLessThan(ids.length)
  expect([...(await text(socket)).matchAll(/"id":(\d+),"result"/g)].map(([, id]) => Number(id))).toEqual(ids)
})

test('only maxRequests pipelined requests wait, and a client that goes frees their places', async () => {
  const { proxy, answered } = await start({ maxRequests: 2 })
  const calls = [1, 2, 3, 4].map((id) => JSON.stringify({ jsonrpc: '2.0', id, method: 'eth_chainId' }))
  const leaving = pipeline(proxy.url, [batch(), ...calls.slice(2)])
  await eventually(async () => expect(await answered()).toBe(16))
  leaving.destroy()
  await eventually(async () => {
    const replies = await text(pipeline(proxy.url, [batch(), ...calls.slice(1)]))
    expect(replies.match(/(?<=HTTP\/1.1 )\d+/g)).toEqual(['200', '200', '200', '503'])
  })
})

test('one client gets half of maxUnsentSize, and its further calls are refused', async () => {
  const { proxy } = await start({ maxUnsentSize: '8MiB' })
  const client = await connect(proxy.url)
  for (const round of [1, 2]) {
    client.socket.send(batch())
    await eventually(() => expect(client.messages.length).toBe(round))
  }
  for (const replies of [...client.messages, await (await proxy.post(batch())).json()]) {
    expect(wholeIn(replies)).toBe(4)
    expect(replies.filter(({ error }) => error?.data.reason === 'overloaded').length).toBe(12)
  }
})

test('clients that do not read are dropped when another needs their room', async () => {
  const { proxy, drops, answered } = await start({ maxUnsentSize: '64MiB' })
  const { socket } = await connect(proxy.url)
  socket.pause()
  socket.send(batch(32))
  await eventually(async () => expect(await answered()).toBe(32))
  await unread(proxy.url)
  expect(await proxy.result('eth_chainId')).toBe('0x539')
  await eventually(async () => expect(wholeIn(await (await proxy.post(batch())).json())).toBe(16))
  expect(drops()).toEqual(['its unread replies took the room that others need'])
})

test('an event waits for the end of a reply that is sent in fragments', async () => {
  const { proxy, providers, answered } = await start()
  const [slow, observer] = [await connect(proxy.url), await connect(proxy.url)]
  const [heads, observed] = [await slow.subscribe('newHeads'), await observer.subscribe('newHeads')]
  slow.socket.pause()
  slow.socket.send(batch())
  await eventually(async () => expect(await answered()).toBe(16))
  move(await extend(chain, 1), ...providers)
  await observed.atLeast(1)
  slow.socket.resume()
  await heads.atLeast(1)
  expect(wholeIn(slow.messages[1])).toBe(16)
})

test('closing waits for a client that is still reading', async () => {
  const { proxy } = await start()
  const response = await unread(proxy.url)
  const closing = proxy.close()
  await sleep(200)
  expect(wholeIn(JSON.parse(await text(response)))).toBe(16)
  await closing
})

test('a fault in serving a message ends only its connection, and frees its slot', async () => {
  const { proxy } = await start({ maxRequests: 1 })
  const throttle = vi.spyOn(AccessControl.prototype, 'throttle').mockImplementation(() => {
    throw new RangeError('a bug')
  })
  onTestFinished(() => throttle.mockRestore())
  const { socket, closed } = await connect(proxy.url)
  socket.send(batch(1))
  expect(await closed).toEqual([1011, 'a fault in verirpc'])
  await expect(proxy.post(batch(1))).rejects.toThrow()
  throttle.mockRestore()
  expect(await eventually(() => proxy.result('eth_chainId'))).toBe('0x539')
})
