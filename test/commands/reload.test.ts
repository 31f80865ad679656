import { expect, test } from 'vitest'
import { weakeningsOfChain } from '../../src/commands/weakenings.ts'
import type { ChainConfig } from '../../src/config/config.ts'
import { makeChain } from '../support/chain.ts'
import { chainOver, configOf, type TestProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { startWorld } from '../support/world.ts'

const base = await makeChain({ length: 5 })
const [KEY, OTHER_KEY] = ['first-key-0123456789', 'other-key-0123456789']
const PUBLIC = { host: '0.0.0.0', opsHost: '127.0.0.1', opsPort: 0 }

function warningsAt(proxy: TestProxy, settings: Parameters<TestProxy['reload']>[0]): string[] {
  const { length } = proxy.log
  proxy.reload(settings)
  return proxy.log.slice(length).flatMap(({ level, msg }) => (level === 'warn' ? msg : []))
}

test.each([PUBLIC, {}])(
  'keys that a reload gave a public listener stay, though the next file says %j',
  async (next) => {
    const { proxy, upstreams } = await startWorld(base, { server: PUBLIC })
    const chains = [chainOver(upstreams)]
    proxy.reload({ server: { ...PUBLIC, apiKeys: [KEY] }, chains })
    expect(() => proxy.reload({ server: next, chains })).toThrow('needs a restart')
    await expect(connect(proxy.url.replace(PUBLIC.host, '127.0.0.1'))).rejects.toThrow('401')
  },
)

test.each<[string, object, object, object?]>([
  ['server.apiKeys is now empty: calls need no key', { apiKeys: [KEY] }, {}],
  ['server.apiKeys has 1 new key', { apiKeys: [KEY] }, { apiKeys: [KEY, OTHER_KEY] }],
  ['server.allowedOrigins now admits everyone', { allowedOrigins: ['https://a.test'] }, { allowedOrigins: ['*'] }],
  ['server.allowedHosts now admits b.test', { allowedHosts: ['a.test'] }, { allowedHosts: ['a.test', 'b.test'] }],
  ['server.allowedHosts now admits everyone', { allowedHosts: ['a.test'] }, {}, { host: PUBLIC.host }],
  ['server.rateLimit was removed', { rateLimit: 10 }, {}],
  ['server.rateLimit rose from 10 to 20', { rateLimit: 10 }, { rateLimit: 20 }],
  ['server.maxRequests rose from 10 to 4096', { maxRequests: 10 }, {}],
])('a reload says once that %s', async (warning, strict, loose, server = {}) => {
  const { proxy, upstreams } = await startWorld(base, { server })
  const reload = (keys: object) => warningsAt(proxy, { server: { ...server, ...keys }, chains: [chainOver(upstreams)] })
  reload(strict)
  expect(reload(loose)).toEqual([warning])
  expect(reload(loose)).toEqual([])
  expect(reload(strict)).toEqual([])
})

test('a reload says that the quorum fell, from what the last reload made it', async () => {
  const { proxy, upstreams } = await startWorld(base, { operators: ['one', 'two', 'three', 'four', 'five'] })
  proxy.reload({ chains: [chainOver(upstreams, { quorum: 4 })] })
  expect(warningsAt(proxy, { chains: [chainOver(upstreams.slice(0, 3))] })).toEqual([
    'the quorum fell from 4 to 2',
    'operators lost their vote (four, five); the quorum is 2 of 3',
  ])
})

test.each<[string, object]>([
  ['b is now sent transactions', { sendTransactions: true }],
  ['b is now reached without TLS', { url: 'http://b.test/key' }],
  ['operators gained a vote (other); the quorum is 2 of 2', { operator: 'other' }],
  ['the rateLimit of b was removed', { rateLimit: undefined }],
])('a change to one upstream is worded as: %s', (warning, change) => {
  const b = { name: 'b', url: 'https://b.test/key', sendTransactions: false, rateLimit: 5 }
  const chainWith = (upstream: object) =>
    configOf({ chains: [{ upstreams: ['https://a.test', upstream] }] }).chains[0] as ChainConfig
  expect(weakeningsOfChain(chainWith(b), chainWith({ ...b, ...change }))).toContain(warning)
})
