import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocketServer } from 'ws'
import { extend, makeChain } from '../support/chain.ts'
import { chainOver, eventually, startProxy, type TestProxy } from '../support/proxy.ts'
import { openTransport } from '../support/transport.ts'
import { busy, hashOfTip, move, startWorld } from '../support/world.ts'

const base = await makeChain({ length: 30, contents: busy })
const first = await extend(base, 3)
const second = await extend(base, 4, { salt: 'second' })

async function read(proxy: TestProxy, name: string, labels = ''): Promise<number> {
  const series = `verirpc_${name}{chain="default"${labels && ','}${labels}} `
  const lines = (await (await proxy.get('/metrics')).text()).split('\n')
  return Number(lines.find((line) => line.startsWith(series))?.slice(series.length))
}

const spares = (proxy: TestProxy, count: number) =>
  proxy.until(`ready with ${count} to spare`, ({ ready, spareOperators }) => ready && spareOperators === count)

test('the counters that alerts watch start at 0', async () => {
  const { proxy } = await startWorld(base)
  expect(await read(proxy, 'failed_checks_total', 'upstream="c",check="receiptsRoot"')).toBe(0)
  expect(await read(proxy, 'requests_total', 'method="unknown",outcome="refused"')).toBe(0)
  expect(await read(proxy, 'reorgs_total')).toBe(0)
})

test.each([
  ['a 401', 401, { code: -32600, message: 'no such project' }, true],
  ['a 401 with the code of bad parameters', 401, { code: -32602, message: 'no such project' }, true],
  ['a 403', 403, { code: -32600, message: 'App is inactive.' }, true],
  ['a 403 for an archive request', 403, { code: -32602, message: 'Archive requests require a personal token' }, false],
])('%s is told apart as a refused key, or is not', async (_, status, error, isCounted) => {
  const { proxy, providers } = await startWorld(base)
  expect(await read(proxy, 'upstream_denials_total', 'upstream="c"')).toBe(0)
  providers[2].replyWith({ status, body: JSON.stringify({ jsonrpc: '2.0', id: null, error }) })
  await proxy.until('aware of it', ({ upstreams }) => !upstreams[2]?.answering)
  expect((await read(proxy, 'upstream_denials_total', 'upstream="c"')) > 0).toBe(isCounted)
})

test('a refused WebSocket handshake counts as a refused key', async () => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, verifyClient: (_, done) => done(false, 403) })
  await once(server, 'listening')
  onTestFinished(() => server.close())
  const proxy = await startProxy({
    chains: [chainOver([{ url: `ws://127.0.0.1:${server.address().port}` }], { quorum: 1 })],
  })
  await eventually(async () => expect(await read(proxy, 'upstream_denials_total', 'upstream="a"')).toBeGreaterThan(0))
})

test('an operator is lost only with the last of its upstreams', async () => {
  const { proxy, providers } = await startWorld(base, { operators: ['one', 'one', 'two', 'three'] })
  await spares(proxy, 1)
  providers[0].goDown()
  await eventually(async () => expect(await read(proxy, 'upstream_answering', 'upstream="a"')).toBe(0))
  expect(await read(proxy, 'chain_spare_operators')).toBe(1)
  providers[1].replyWith({ status: 429, headers: { 'retry-after': '60' } })
  await spares(proxy, 0)
  expect(await read(proxy, 'upstream_paused', 'upstream="b"')).toBe(1)
  expect(await read(proxy, 'upstream_paused', 'upstream="a"')).toBe(0)
})

test.each([
  ['a block behind is', second.slice(0, -1), 1],
  ['frozen long ago is not', base.slice(0, 10), 0],
  ['on another branch is not', first, 0],
])('an operator that is %s a spare', async (_, blocks, count) => {
  const { proxy, providers } = await startWorld(second)
  move(blocks, providers[2])
  await proxy.until('aware of it', ({ upstreams }) => upstreams.every(({ answering }) => answering))
  const status = await proxy.until('aware of it', ({ upstreams }) => upstreams[2]?.height === blocks.length - 1)
  expect(status.spareOperators).toBe(count)
})

test('a reorg is measured by the blocks that it replaced', async () => {
  // The depth counts only blocks that the proxy has linked, so it must see the first branch grow.
  const { proxy, providers } = await startWorld(base)
  move(first, ...providers)
  await proxy.reaches(hashOfTip(first))
  move(second, ...providers)
  await proxy.reaches(hashOfTip(second))
  expect(await read(proxy, 'reorg_depth_blocks_sum')).toBe(3)
})

test('the status has the last 20 lies of all upstreams, newest first', async () => {
  const { proxy, providers } = await startWorld(base)
  for (const { node } of providers) node.alter('eth_getBlockReceipts', (receipts) => void receipts.pop())
  for (let block = 8; block >= 1; block--) await proxy.call('eth_getBlockReceipts', `0x${block.toString(16)}`)
  const { recentLies, upstreams } = await proxy.status()
  const times = recentLies.map(({ time }) => time)
  expect(upstreams.map(({ failedChecks }) => failedChecks)).toEqual([8, 8, 8])
  expect(recentLies).toHaveLength(20)
  expect(times).toEqual(times.toSorted().reverse())
  expect(recentLies).toContainEqual({ upstream: 'b', check: 'logsBloom', block: 1, time: expect.any(String) })
  expect(recentLies.map(({ block }) => block)).not.toContain(8)
})

test('bytes are counted over HTTP', async () => {
  const { proxy, providers } = await startWorld(base)
  providers[0].node.alter('eth_getBlockByNumber', (block) => ({ ...block, padding: 'x'.repeat(100_000) }))
  const bytes = (name: string) => read(proxy, 'upstream_received_bytes_total', `upstream="${name}"`)
  await eventually(async () => expect((await bytes('a')) - (await bytes('b'))).toBeGreaterThan(100_000))
})

test('bytes are counted over a WebSocket', async () => {
  const reply = '{"id":1,"result":"é"}'
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  server.on('connection', (socket) => socket.on('message', () => socket.send(reply)))
  await once(server, 'listening')
  const transport = openTransport(`ws://127.0.0.1:${server.address().port}`, 1024)
  onTestFinished(() => void [transport.close(), server.close()])
  const sizes: number[] = []
  transport.countBytes((size) => sizes.push(size))
  await transport.send({ method: 'eth_chainId', params: [] }, 'data', new AbortController().signal)
  expect(sizes).toEqual([Buffer.byteLength(reply)])
})
