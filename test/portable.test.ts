// The core on `portablePlatform`, bundled as for a browser and run where Node's modules and globals do not exist.
import { runInNewContext } from 'node:vm'
import { build } from 'esbuild'
import { expect, onTestFinished, test } from 'vitest'
import { FakeNode } from './support/chain/node.ts'
import { makeChain } from './support/chain.ts'
import { configOf, type Json } from './support/proxy.ts'
import { busy } from './support/world.ts'

const PROGRAM = `
import { createClient } from './src/client.ts'
import { LoadShedder } from './src/execution/load-shedder.ts'
import { MemoryCache } from './src/runtime/cache.ts'
import { usePlatform } from './src/runtime/platform.ts'
import { portablePlatform } from './src/runtime/portable.ts'
import { withDeadline } from './src/runtime/request.ts'

usePlatform(portablePlatform)
const ignore = () => {}
const series = { inc: ignore, observe: ignore, set: ignore }
const metrics = new Proxy({ cacheLookups: () => ({ count: 0 }) }, { get: (known, name) => known[name] ?? series })
const log = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => log }
const openTransport = ({ name }) => ({
  send: async (call) => JSON.parse(await ask(name, JSON.stringify(call))),
  close: async () => {},
})
const host = { log, metrics, version: '', cache: new MemoryCache(1e7, metrics), loadShedder: new LoadShedder(() => 0, () => 0), openTransport }
globalThis.client = createClient(config, host)
globalThis.call = (method, ...params) => withDeadline(20000, (request) => client.call(method, params, request))
client.start()
`

const WEB_GLOBALS = {
  setTimeout,
  clearTimeout,
  performance,
  crypto,
  Event,
  EventTarget,
  AbortController,
  TextEncoder,
  TextDecoder,
}

test('without Node, a client proves blocks and receipts, and catches a liar', async () => {
  const chain = await makeChain({ length: 4, contents: busy })
  const node = new FakeNode(chain)
  const ask = async (name: string, text: string) => {
    const { method, params } = JSON.parse(text)
    const result: Json = structuredClone(await node.request(method, params))
    if (name === 'liar' && method === 'eth_getBlockReceipts') result[0].logs[0].data = '0xbad0'
    return JSON.stringify(result)
  }
  const upstreams = ['liar', 'b', 'c'].map((name) => ({
    name,
    url: `http://${name}.invalid`,
    priority: Number(name === 'liar'),
  }))
  const { outputFiles } = await build({
    stdin: { contents: PROGRAM, resolveDir: '.' },
    bundle: true,
    write: false,
    platform: 'browser',
  })
  const page: Json = { ...WEB_GLOBALS, ask, config: configOf({ chains: [{ upstreams }] }).chains[0] }
  runInNewContext(outputFiles[0]?.text as string, page)
  onTestFinished(() => page.client.close())

  const [block, receipts] = [
    await page.call('eth_getBlockByNumber', '0x2', true),
    await page.call('eth_getBlockReceipts', '0x2'),
  ]
  expect([block.assurance, JSON.parse(block.text)]).toEqual(['proven', chain[2]?.block])
  expect([receipts.assurance, JSON.parse(receipts.text)]).toEqual(['proven', chain[2]?.receipts])
  expect(receipts.block).toMatchObject({ hash: chain[2]?.block.hash, basis: 'quorum' })
  expect(page.client.status().recentLies).toMatchObject([{ upstream: 'liar', check: 'receiptsRoot' }])
})
