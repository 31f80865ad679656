import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { Valkey } from 'iovalkey'
import { expect, onTestFinished, test } from 'vitest'
import { loadConfig } from '../../src/node/config/load.ts'
import { createLogger } from '../../src/node/logger.ts'
import { ValkeyConnection } from '../../src/node/valkey/connection.ts'
import { makeChain } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, configOf, eventually, startProxy } from '../support/proxy.ts'
import { busy } from '../support/world.ts'
import { freePort, PASSWORD, startValkey } from './valkey-server.ts'

const exec = promisify(execFile)
const chain = await makeChain({ length: 16, contents: busy })
const SENTINEL_PASSWORD = 'sentinel-password-7e02'
const REPLICATION = [`masterauth ${PASSWORD}`, 'repl-diskless-sync-delay 0']
/** One key for each third of the slots. */
const KEYS = ['b', 'c', 'a'] as const
const SLOT_OF_B = 3300

type Server = Awaited<ReturnType<typeof startServer>>

async function startServer(settings: string[], { port = undefined as number | undefined, password = PASSWORD } = {}) {
  const server = await startValkey(port, [...settings, `requirepass ${password}`])
  onTestFinished(server.stop)
  const client = new Valkey({ host: '127.0.0.1', port: server.port, password }).on('error', () => {})
  onTestFinished(() => client.disconnect())
  return { ...server, client }
}

function monitor(port: number): string[] {
  return [`sentinel monitor cache 127.0.0.1 ${port} 2`, `sentinel auth-pass cache ${PASSWORD}`]
}

async function startSentinels() {
  const primary = await startServer(REPLICATION)
  const replica = await startServer([...REPLICATION, `replicaof 127.0.0.1 ${primary.port}`])
  await replicates(replica)
  const settings = [
    ...monitor(primary.port),
    'sentinel down-after-milliseconds cache 1000',
    'sentinel failover-timeout cache 2000',
  ]
  const sentinels: Server[] = []
  for (const _ of [0, 1, 2]) sentinels.push(await startServer(settings, { password: SENTINEL_PASSWORD }))
  for (const { client } of sentinels)
    await eventually(async () => expect(await client.info('sentinel')).toContain('slaves=1,sentinels=3'))
  const valkey = sentinels.map(({ url }) => `${url}/2`)
  const cache = { valkey, valkeyMode: 'sentinel', valkeyPrimary: 'cache', valkeySentinelPassword: SENTINEL_PASSWORD }
  return { primary, replica, sentinels, cache }
}

async function startNode(port?: number) {
  const settings = ['cluster-enabled yes', `cluster-port ${await freePort()}`, 'cluster-node-timeout 1000']
  const node = await startServer([...REPLICATION, ...settings, 'cluster-require-full-coverage no'], { port })
  const bus = ((await node.client.config('GET', 'cluster-port')) as string[])[1] as string
  return { ...node, bus, id: await node.client.cluster('MYID') }
}

/** Three primaries, and a replica of the first. Only the first is a seed. */
async function startCluster(port?: number) {
  const nodes = [await startNode(port), await startNode(), await startNode(), await startNode()] as const
  const [first, , , replica] = nodes
  for (const [index, { client }] of nodes.entries()) {
    await client.cluster('SET-CONFIG-EPOCH', index + 1)
    if (index < 3) await client.cluster('ADDSLOTSRANGE', index * 5462, Math.min(index * 5462 + 5461, 16_383))
  }
  for (const [index, { client }] of nodes.entries())
    for (const { port, bus } of nodes.slice(0, index)) await client.call('cluster', 'meet', '127.0.0.1', port, bus)
  await eventually(() => replica.client.cluster('REPLICATE', first.id))
  await replicates(replica)
  for (const { client } of nodes)
    await eventually(async () => {
      expect(await client.cluster('INFO')).toMatch(/cluster_state:ok.*cluster_slots_ok:16384/s)
      expect(await client.cluster('REPLICAS', first.id)).toHaveLength(1)
    })
  return { nodes, cache: { valkey: first.url, valkeyMode: 'cluster' } }
}

function replicates({ client }: Server) {
  return eventually(async () => expect(await client.info('replication')).toContain('master_link_status:up'))
}

function cacheOf(cache: object) {
  return configOf({
    chains: [chainOver([{ url: 'http://127.0.0.1:1' }, { url: 'http://127.0.0.1:2' }])],
    cache,
  } as never).cache
}

function connect(cache: object) {
  const log: string[] = []
  const connection = new ValkeyConnection(cacheOf(cache), createLogger('info', { write: (line) => log.push(line) }))
  onTestFinished(() => connection.close())
  const write = (key: string) => connection.run((client) => client.set(key, 'value'))
  return {
    connection,
    write,
    log,
    warns: (cause: string) => eventually(() => expect(log.join()).toContain(`failing (${cause})`)),
    /** Waits until a write of `key` arrives at the server as its own, not by replication. */
    writesTo: ({ client }: Server, key: string) =>
      eventually(async () => {
        expect(await client.info('replication')).toContain('role:master')
        await client.del(key)
        expect([await write(key), await client.get(key)]).toEqual(['OK', 'value'])
      }),
  }
}

/** Starts two proxies. The function that it returns waits until one gets a block that only the other has fetched. */
async function startProxies(cache: object) {
  const providers = await Promise.all([0, 1].map(() => FakeProvider.start(chain)))
  for (const provider of providers) onTestFinished(() => provider.close())
  const start = () => startProxy({ chains: [chainOver(providers, { pollInterval: '200ms', timeout: '8s' })], cache })
  const proxies = [await start(), await start()] as const
  for (const proxy of proxies) await proxy.ready()
  const hits = async () =>
    /store="valkey",result="hit"} (\d+)/.exec(await (await proxies[1].get('/metrics')).text())?.[1]
  let number = 0
  return async () => {
    const before = await hits()
    const readBlock = async () => {
      const { block } = chain[++number] as (typeof chain)[number]
      for (const proxy of proxies) expect(await proxy.result('eth_getBlockByNumber', block.number, true)).toEqual(block)
      return hits()
    }
    await expect.poll(readBlock, { interval: 1000, timeout: 7000 }).not.toBe(before)
  }
}

async function expectRefused(cache: object, cause: string) {
  const { write, warns, log } = connect(cache)
  await warns(cause)
  expect(await write('a')).toBeUndefined()
  expect(log.join()).not.toMatch(/password|127\.0\.0\.1/)
}

test('proxies share entries through sentinels, also after the primary and a sentinel die', async () => {
  const { primary, replica, sentinels, cache } = await startSentinels()
  const expectSharing = await startProxies(cache)
  const { writesTo } = connect(cache)
  for (const { client } of [primary, replica]) await client.select(2)
  await Promise.all([
    expectRefused({ ...cache, valkeySentinelPassword: 'other-password' }, 'WRONGPASS'),
    expectRefused(
      { ...cache, valkey: cache.valkey.map((url) => url.replace(PASSWORD, 'other-password')) },
      'WRONGPASS',
    ),
    expectRefused({ ...cache, valkeyPrimary: 'other' }, 'NO_PRIMARY'),
    writesTo(primary, 'a'),
    expectSharing(),
  ])
  await Promise.all([primary.stop(), sentinels[0]?.stop()])
  await writesTo(replica, 'a')
  await expectSharing()
})

test('sentinels that start late are found, and a primary that has turned read-only is left', async () => {
  const port = await freePort()
  const { writesTo, warns } = connect({
    valkey: `redis://:${PASSWORD}@127.0.0.1:${port}`,
    valkeyMode: 'sentinel',
    valkeyPrimary: 'cache',
    valkeySentinelPassword: PASSWORD,
  })
  await warns('ECONNREFUSED')
  const primary = await startServer(REPLICATION)
  const replica = await startServer([...REPLICATION, `replicaof 127.0.0.1 ${primary.port}`])
  await replicates(replica)
  const sentinel = await startServer(monitor(primary.port), { port })
  await writesTo(primary, 'a')
  await eventually(() => sentinel.client.call('sentinel', 'failover', 'cache'))
  // The sentinel would do this itself, but only after several seconds.
  await eventually(async () => expect(await replica.client.info('replication')).toContain('role:master'))
  await primary.client.replicaof('127.0.0.1', replica.port)
  await writesTo(replica, 'a')
})

test('proxies share entries through a cluster that starts late, is resharded, and loses its only seed', async () => {
  const port = await freePort()
  const seed = { valkey: `redis://:${PASSWORD}@127.0.0.1:${port}`, valkeyMode: 'cluster' }
  const { connection, write, writesTo } = connect(seed)
  const { nodes, cache } = await startCluster(port)
  const [first, second, third, replica] = nodes
  const expectSharing = await startProxies(cache)
  for (const [index, key] of KEYS.entries()) await writesTo(nodes[index] as Server, key)
  await Promise.all([
    expectRefused({ ...cache, valkey: cache.valkey.replace(PASSWORD, 'other-password') }, 'WRONGPASS'),
    expectSharing(),
  ])

  // No command is lost to ASK while a slot moves, or to MOVED afterwards.
  const add = (field: string) => connection.run((client) => client.hset('b', field, 1))
  await first.client.del('b')
  await second.client.cluster('SETSLOT', SLOT_OF_B, 'IMPORTING', first.id)
  await first.client.cluster('SETSLOT', SLOT_OF_B, 'MIGRATING', second.id)
  expect(await add('x')).toBe(1)
  for (const { client } of [second, first]) await client.cluster('SETSLOT', SLOT_OF_B, 'NODE', second.id)
  expect([await add('y'), await second.client.hkeys('b')]).toEqual([1, ['x', 'y']])
  expect(await connection.run((client) => client.pexpireat('b', Date.now() + 60_000))).toBe(1)

  // Slot 3168 is still the first node's.
  await first.stop()
  await writesTo(replica, 'f')
  await expectSharing()

  third.child.kill('SIGSTOP')
  expect([await write('a'), await write('c')]).toEqual([undefined, 'OK'])
})

test.for([
  ['sentinel', '*4294967296\r\n'],
  ['cluster', '*1\r\n'.repeat(16_000)],
  ['cluster', '*1\r\n*3\r\n:0\r\n:99999999999\r\n*2\r\n$9\r\n127.0.0.1\r\n:70000\r\n'],
] as const)('garbage in place of the primaries is a warning in %s mode (%#)', async ([valkeyMode, garbage]) => {
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', (data) => socket.write(/info/.test(`${data}`) ? '+\r\n' : garbage)),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  const { write, log } = connect({ valkey: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`, valkeyMode })
  await eventually(() => expect(log.join()).toContain('the shared cache is failing'))
  expect(await write('a')).toBeUndefined()
})

test('valkeys:// uses TLS and checks the certificate in every mode, and close() lets the process end', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'valkey-tls-'))
  onTestFinished(() => rmSync(dir, { recursive: true }))
  const [cert, key] = [join(dir, 'cert.pem'), join(dir, 'key.pem')]
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=valkey -addext subjectAltName=IP:127.0.0.1'
  await exec('openssl', [...request.split(' '), '-out', cert, '-keyout', key])
  const startTls = async (settings: string[]) => {
    const port = await freePort()
    const files = [`tls-cert-file ${cert}`, `tls-key-file ${key}`, `tls-ca-cert-file ${cert}`]
    const tls = [`tls-port ${port}`, ...files, 'tls-auth-clients no', 'tls-replication yes']
    return { ...(await startServer([...tls, ...settings])), port, url: `valkeys://:${PASSWORD}@127.0.0.1:${port}` }
  }
  const node = await startTls(['cluster-enabled yes', `cluster-port ${await freePort()}`])
  await node.client.cluster('ADDSLOTSRANGE', 0, 16_383)
  const primary = await startTls([])
  const sentinel = await startTls(monitor(primary.port))
  const down = `valkeys://127.0.0.1:${await freePort()}`
  const caches = [
    { valkey: primary.url },
    { valkey: [sentinel.url, down], valkeyMode: 'sentinel', valkeyPrimary: 'cache', valkeySentinelPassword: PASSWORD },
    { valkey: [node.url, down], valkeyMode: 'cluster' },
  ]
  await Promise.all(caches.map((cache) => expectRefused(cache, 'DEPTH_ZERO_SELF_SIGNED_CERT')))
  const script = `
    import { setTimeout as sleep } from 'node:timers/promises'
    import { ValkeyConnection } from './src/node/valkey/connection.ts'
    for (const cache of ${JSON.stringify(caches.map(cacheOf))}) {
      const connection = new ValkeyConnection(cache, { info() {}, warn() {} })
      while (!(await connection.run((client) => client.hset('modes', cache.valkeyMode, 1)))) await sleep(20)
      connection.close()
    }`
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: cert }
  await exec(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], { env, timeout: 30_000 })
  expect([await primary.client.hkeys('modes'), await node.client.hkeys('modes')]).toEqual([
    ['standalone', 'sentinel'],
    ['cluster'],
  ])
})

test('variables set the mode, and errors name them', () => {
  const load = (variables: Record<string, string>) =>
    loadConfig({ upstream: ['https://a.example', 'https://b.example'] }, variables).cache
  expect(
    load({
      VERIRPC_CACHE_VALKEY: 'redis://:a,b@one, redis://two',
      VERIRPC_CACHE_VALKEY_MODE: 'sentinel',
      VERIRPC_CACHE_VALKEY_PRIMARY: 'cache',
      VERIRPC_CACHE_VALKEY_SENTINEL_PASSWORD: 'secret',
    }),
  ).toMatchObject({
    valkey: ['redis://:a,b@one', 'redis://two'],
    valkeyMode: 'sentinel',
    valkeyPrimary: 'cache',
    valkeySentinelPassword: 'secret',
  })
  for (const name of [
    'VERIRPC_CACHE_VALKEY_MODE',
    'VERIRPC_CACHE_VALKEY_PRIMARY',
    'VERIRPC_CACHE_VALKEY_SENTINEL_PASSWORD',
  ])
    expect(() => load({ [name]: 'a\nb' })).toThrow(`${name}: `)
  expect(() => load({ VERIRPC_CACHE_VALKEY: 'redis://one/1', VERIRPC_CACHE_VALKEY_MODE: 'cluster' })).toThrow(
    'VERIRPC_CACHE_VALKEY: names a database',
  )
})
