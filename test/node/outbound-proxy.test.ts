import { once } from 'node:events'
import { createServer } from 'node:http'
import { type AddressInfo, connect } from 'node:net'
import { pipeline } from 'node:stream'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ConfigError } from '../../src/config/config-error.ts'
import { HttpTransport } from '../../src/node/transport/http-transport.ts'
import { makeChain } from '../support/chain.ts'
import { FakeProvider, SECRET_KEY } from '../support/provider.ts'

const chain = await makeChain({ length: 1 })

/** A CONNECT proxy on loopback that leads to one provider, whatever host is asked for. */
async function startTunnel(variablesFor: (address: string) => Record<string, string>) {
  const provider = await FakeProvider.start(chain)
  const port = Number(new URL(provider.url).port)
  const tunnels: string[] = []
  let carried = ''
  const server = createServer().on('connect', ({ url, headers }, client) => {
    tunnels.push([url, headers['proxy-authorization']].join(' ').trim())
    client.write('HTTP/1.1 200 OK\r\n\r\n')
    pipeline(client, connect(port, '127.0.0.1'), client, () => {})
    client.on('data', (bytes: Buffer) => {
      carried += bytes.toString('latin1')
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(async () => {
    vi.unstubAllEnvs()
    server.close()
    await provider.close()
  })
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy']) {
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, undefined)
  }
  const variables = variablesFor(`127.0.0.1:${(server.address() as AddressInfo).port}`)
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  return { port, tunnels, carried: () => carried }
}

function chainIdAt(origin: string): Promise<unknown> {
  const transport = new HttpTransport(`${origin}/v2/${SECRET_KEY}`, 2 ** 20)
  onTestFinished(() => transport.close())
  return transport.send({ method: 'eth_chainId', params: [] }, 'data', AbortSignal.timeout(20_000))
}

test.for<[string, string, string, string]>([
  ['HTTP_PROXY', 'a URL', 'http://', ''],
  ['http_proxy', 'a bare address', '', ''],
  ['HTTP_PROXY', 'a password', 'http://me:word@', ` Basic ${btoa('me:word')}`],
])('calls go through the proxy that %s names with %s', async ([name, , prefix, authorization]) => {
  const { tunnels } = await startTunnel((address) => ({ [name]: prefix + address }))
  expect(await chainIdAt('http://provider.test:8545')).toBe('0x539')
  expect(tunnels).toEqual([`provider.test:8545${authorization}`])
})

test('HTTPS_PROXY is given the host, and then only TLS', async () => {
  const { tunnels, carried } = await startTunnel((address) => ({ HTTPS_PROXY: `http://${address}` }))
  // The provider speaks no TLS, so the handshake is as far as this can go.
  await expect(chainIdAt('https://provider.test')).rejects.toMatchObject({ kind: 'unreachable' })
  expect(tunnels).toEqual(['provider.test:443'])
  expect(carried().startsWith('\x16\x03')).toBe(true)
  expect(carried()).not.toContain(SECRET_KEY)
})

// 0.0.0.0 reaches the provider with no name to look up, and is not exempt as loopback is.
test.for<[string, string, number]>([
  ['127.0.0.1', '', 0],
  ['0.0.0.0', 'other.test,0.0.0.0', 0],
  ['0.0.0.0', 'other.test', 1],
])('a call to %s with NO_PROXY="%s" opens %i tunnels', async ([host, NO_PROXY, count]) => {
  const { port, tunnels } = await startTunnel((address) => ({ HTTP_PROXY: `http://${address}`, NO_PROXY }))
  expect(await chainIdAt(`http://${host}:${port}`)).toBe('0x539')
  expect(tunnels).toHaveLength(count)
})

test('a proxy variable that is no URL is named, and not quoted', async () => {
  await startTunnel(() => ({ HTTPS_PROXY: 'http://me:word@[' }))
  const open = () => new HttpTransport('https://provider.test', 1)
  expect(open).toThrow(ConfigError)
  expect(open).toThrow(/^environment: HTTPS_PROXY: expected the URL of a proxy$/)
})
