import { once } from 'node:events'
import { request } from 'node:http'
import { createConnection } from 'node:net'
import { text } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { makeChain } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 3 })
const CALL = { jsonrpc: '2.0', id: 1, method: 'eth_chainId' }
const [KEY, OTHER_KEY] = ['first-key-0123456789', 'other-key-0123456789']
const start = (server) => startWorld(chain, { server })

/** Not `fetch`, which will not send another `Host`. */
async function send(url: string, headers = {}, body: unknown = CALL, method = 'POST') {
  const sent = request(url, { method, headers: { 'content-type': 'application/json', ...headers } })
  const [response] = await once(sent.end(method === 'POST' ? JSON.stringify(body) : undefined), 'response')
  return { status: response.statusCode, headers: response.headers, body: await text(response) }
}

describe('origins', () => {
  test.each([
    ['https://stranger.example', [], 403],
    ['null', [], 403],
    ['http://localhost.stranger.example', [], 403],
    ['http://127.0.0.1.stranger.example', [], 403],
    ['http://localhost:5173', [], 200],
    ['moz-extension://1234', [], 200],
    ['https://app.example', ['HTTPS://App.example:443/'], 200],
    ['http://app.example', ['https://app.example'], 403],
    ['https://stranger.example', ['*'], 200],
  ])('%s with %j allowed gets %i, in a call, a preflight and a handshake', async (origin, allowedOrigins, status) => {
    const { proxy } = await start({ allowedOrigins })
    const consent = status === 200 ? origin : undefined
    const call = await send(proxy.url, { origin })
    expect([call.status, call.headers['access-control-allow-origin']]).toEqual([status, consent])
    const preflight = await send(proxy.url, { origin, 'access-control-request-method': 'POST' }, undefined, 'OPTIONS')
    expect(preflight.headers['access-control-allow-origin']).toBe(consent)
    expect(await connect(proxy.url, { origin }).then(() => '200', String)).toContain(status)
  })
})

describe('hosts', () => {
  const rebound = { host: 'stranger.example:8545', origin: 'http://stranger.example:8545' }

  test('on loopback, a name that DNS could rebind reaches nothing unless it is listed', async () => {
    const { proxy } = await start({})
    expect((await send(`${proxy.url}/status`, { host: rebound.host }, undefined, 'GET')).status).toBe(403)
    await expect(connect(proxy.url, { headers: { host: rebound.host } })).rejects.toThrow('403')
    expect((await send(proxy.url, { host: '[::1]:8545' })).status).toBe(200)
    expect((await send((await start({ allowedHosts: ['Stranger.example'] })).proxy.url, rebound)).status).toBe(200)
  })

  test('with any host allowed, a rebound page is still stopped by its origin', async () => {
    const { proxy } = await start({ allowedHosts: ['*'] })
    expect([(await send(proxy.url, { host: rebound.host })).status, (await send(proxy.url, rebound)).status]).toEqual([
      200, 403,
    ])
  })
})

test('with API keys, a call needs one in a header or the path, probes need none, and none is shown', async () => {
  const { proxy } = await start({ apiKeys: [KEY, OTHER_KEY] })
  const replies = await Promise.all([
    send(proxy.url, { 'x-api-key': KEY }),
    send(proxy.url, { authorization: `Bearer ${OTHER_KEY}` }),
    send(`${proxy.url}/key/${KEY}`),
    send(`${proxy.url}/key/${KEY}/1337`),
    send(`${proxy.url}/readyz`, {}, undefined, 'GET'),
    send(proxy.url),
    send(proxy.url, { 'x-api-key': `${KEY}x` }),
    send(`${proxy.url}/key/${KEY.slice(0, -1)}/default`),
    send(`${proxy.url}/key/${KEY}/elsewhere`),
    send(`${proxy.url}/key/${KEY}/%zz`),
    send(`${proxy.url}/key/${KEY}`, { accept: 'text/html' }, undefined, 'GET'),
  ])
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200, 401, 401, 401, 404, 400, 200])
  await expect(connect(proxy.url)).rejects.toThrow('401')
  expect((await (await connect(`${proxy.url}/key/${KEY}`)).call('eth_chainId')).result).toBe('0x539')
  expect(JSON.stringify([replies, proxy.log, await (await proxy.get('/metrics')).text()])).not.toContain('-key-')
})

test("a client's rate counts the calls in a batch and on a socket, and spares other clients", async () => {
  const { proxy } = await start({ apiKeys: [KEY, OTHER_KEY], rateLimit: 1 })
  const socket = await connect(`${proxy.url}/key/${KEY}`)
  expect((await send(proxy.url, { 'x-api-key': KEY }, Array(500).fill(CALL))).status).toBe(200)
  const { status, headers, body } = await send(proxy.url, { 'x-api-key': KEY })
  const error = { code: -32005, message: 'rate limit exceeded' }
  expect([status, JSON.parse(body)]).toEqual([429, { jsonrpc: '2.0', id: 1, error }])
  expect(Number(headers['retry-after'])).toBeGreaterThan(400)
  expect((await socket.call('eth_chainId')).error).toEqual(error)
  expect((await send(proxy.url, { 'x-api-key': OTHER_KEY })).status).toBe(200)
})

test('without keys, a made-up one earns no rate of its own', async () => {
  const { proxy } = await start({ rateLimit: 1 })
  await send(proxy.url, {}, Array(500).fill(CALL))
  expect((await send(proxy.url, { 'x-api-key': KEY })).status).toBe(429)
})

test('requests past maxRequests are refused while probes still answer, and places are given back', async () => {
  const { proxy, providers } = await startWorld(chain, { server: { maxRequests: 2 }, settings: { timeout: '1m' } })
  let release = (_: string) => {}
  const held = new Promise((resolve) => {
    release = resolve
  })
  teach('eth_call', () => held, ...providers)
  const socket = await connect(proxy.url)
  const slow = [proxy.call('eth_call', { nonce: 1 }), socket.call('eth_call', { nonce: 2 })]
  await eventually(() =>
    expect(
      new Set(providers.flatMap(({ node }) => node.callsTo('eth_call').map((call) => JSON.stringify(call)))).size,
    ).toBe(2),
  )
  expect(await proxy.call('eth_chainId')).toMatchObject({ status: 503, error: { data: { reason: 'overloaded' } } })
  expect((await socket.call('eth_chainId')).error.data.reason).toBe('overloaded')
  expect((await proxy.get('/readyz')).status).toBe(200)
  release('0x01')
  await Promise.all(slow)
  for (let count = 0; count < 5; count++) await eventually(() => proxy.result('eth_chainId'))
})

test('a probe route takes no WebSocket', async () => {
  const { proxy } = await start({ apiKeys: [KEY] })
  await expect(connect(`${proxy.url}/healthz`)).rejects.toThrow('404')
})

test('pipelined requests take one place between them, and give it back when the client goes', async () => {
  const { proxy, providers } = await startWorld(chain, { server: { maxRequests: 1 }, settings: { timeout: '1m' } })
  teach('eth_call', () => new Promise(() => {}), ...providers)
  const body = JSON.stringify({ ...CALL, method: 'eth_call', params: [{}] })
  const head = `POST / HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`
  const callCount = () => providers.flatMap(({ node }) => node.callsTo('eth_call')).length
  for (let round = 0; round < 3; round++) {
    const before = callCount()
    const client = createConnection(Number(new URL(proxy.url).port), '127.0.0.1')
    client.write(`${head}\r\n\r\n${body}`.repeat(3))
    await eventually(() => expect(callCount()).toBeGreaterThan(before))
    expect((await proxy.call('eth_chainId')).status).toBe(503)
    client.destroy()
    await eventually(() => proxy.result('eth_chainId'))
  }
})
