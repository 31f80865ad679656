import { once } from 'node:events'
import { createServer } from 'node:http'
import { type AddressInfo, connect } from 'node:net'
import { pipeline } from 'node:stream'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { WebSocketServer } from 'ws'
import { ConfigError } from '../../src/config/config-error.ts'
import { proxyFor } from '../../src/node/network/outbound-proxy.ts'
import { makeChain } from '../support/chain.ts'
import { FakeProvider, SECRET_KEY } from '../support/provider.ts'
import { openTransport } from '../support/transport.ts'

const chain = await makeChain({ length: 1 })

/** A provider that speaks HTTP or WebSocket. Returns its port. */
async function startProvider(scheme: string): Promise<number> {
  if (scheme === 'http') {
    const provider = await FakeProvider.start(chain)
    onTestFinished(() => provider.close())
    return Number(new URL(provider.url).port)
  }
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, path: `/v2/${SECRET_KEY}` })
  server.on('connection', (socket) => socket.on('message', () => socket.send('{"id":1,"result":"0x539"}')))
  onTestFinished(() => server.close())
  await once(server, 'listening')
  return (server.address() as AddressInfo).port
}

/** A CONNECT proxy on loopback that leads to one provider, whatever host is asked for. */
async function startTunnel(scheme: string, variablesFor: (address: string) => Record<string, string>, status = 200) {
  const port = await startProvider(scheme)
  const tunnels: string[] = []
  let carried = ''
  const server = createServer().on('connect', ({ url, headers }, client) => {
    tunnels.push([url, headers['proxy-authorization']].join(' ').trim())
    client.write(`HTTP/1.1 ${status} Status\r\n\r\n`)
    pipeline(client, connect(port, '127.0.0.1'), client, () => {})
    client.on('data', (bytes: Buffer) => {
      carried += bytes.toString('latin1')
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    vi.unstubAllEnvs()
    server.close()
  })
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, undefined)
  }
  const variables = variablesFor(`127.0.0.1:${(server.address() as AddressInfo).port}`)
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  return { port, tunnels, carried: () => carried }
}

function chainIdAt(origin: string): Promise<unknown> {
  const transport = openTransport(`${origin}/v2/${SECRET_KEY}`, 2 ** 20)
  onTestFinished(() => transport.close())
  return transport.send({ method: 'eth_chainId', params: [] }, 'data', AbortSignal.timeout(20_000))
}

describe.each(['http', 'ws'])('over %s', (scheme) => {
  test.for<[string, string, string, string]>([
    ['HTTP_PROXY', 'a URL', 'http://', ''],
    ['http_proxy', 'a bare address', '', ''],
    ['HTTP_PROXY', 'a password', 'http://me:word@', ` Basic ${btoa('me:word')}`],
  ])('calls go through the proxy that %s names with %s', async ([name, , prefix, authorization]) => {
    const { tunnels } = await startTunnel(scheme, (address) => ({ [name]: prefix + address }))
    expect(await chainIdAt(`${scheme}://provider.test:8545`)).toBe('0x539')
    expect(tunnels).toEqual([`provider.test:8545${authorization}`])
  })

  test('HTTPS_PROXY is given the host, and then only TLS', async () => {
    const { tunnels, carried } = await startTunnel(scheme, (address) => ({ HTTPS_PROXY: `http://${address}` }))
    // The provider speaks no TLS, so the handshake is as far as this can go.
    await expect(chainIdAt(`${scheme}s://provider.test`)).rejects.toMatchObject({ kind: 'unreachable' })
    expect(tunnels).toEqual(['provider.test:443'])
    expect(carried().startsWith('\x16\x03')).toBe(true)
    expect(carried()).not.toContain(SECRET_KEY)
  })

  // 0.0.0.0 reaches the provider with no name to look up, and is not exempt as loopback is.
  test.for<[string, string, number]>([
    ['127.0.0.1', '', 0],
    ['0.0.0.0', 'other.test,0.0.0.0', 0],
    ['0.0.0.0', '*', 0],
    ['0.0.0.0', 'other.test', 1],
  ])('a call to %s with NO_PROXY="%s" opens %i tunnels', async ([host, NO_PROXY, count]) => {
    const { port, tunnels } = await startTunnel(scheme, (address) => ({ HTTP_PROXY: `http://${address}`, NO_PROXY }))
    expect(await chainIdAt(`${scheme}://${host}:${port}`)).toBe('0x539')
    expect(tunnels).toHaveLength(count)
  })

  test('a proxy variable that is no URL is named, and not quoted', async () => {
    await startTunnel(scheme, () => ({ HTTPS_PROXY: 'http://me:word@[' }))
    const open = () => chainIdAt(`${scheme}s://provider.test`)
    expect(open).toThrow(ConfigError)
    expect(open).toThrow(/^environment: HTTPS_PROXY: expected the URL of a proxy$/)
  })

  test('a proxy that refuses the tunnel makes the upstream unreachable', async () => {
    await startTunnel(scheme, (address) => ({ HTTP_PROXY: address }), 407)
    await expect(chainIdAt(`${scheme}://provider.test`)).rejects.toMatchObject({ kind: 'unreachable' })
  })
})

test.for<[string, string, boolean]>([
  ['wss://rpc.provider.test', 'provider.test', false],
  ['wss://provider.test', 'other.test .Provider.test', false],
  ['wss://rpc.provider.test', '*.provider.test:443', false],
  ['ws://rpc.provider.test', 'provider.test:443', true],
  ['https://myprovider.test', 'provider.test,', true],
  ['http://[fd00::1]:8545', '[fd00::1]:8545', false],
])('for %s with NO_PROXY="%s", HTTP_PROXY applies: %s', async ([url, NO_PROXY, applies]) => {
  await startTunnel('http', (address) => ({ HTTP_PROXY: address, NO_PROXY }))
  expect(proxyFor(new URL(url)) !== undefined).toBe(applies)
})
