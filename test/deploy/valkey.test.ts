import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { Valkey } from 'iovalkey'
import { expect, onTestFinished, test } from 'vitest'
import { makeChain } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, eventually, startProxy, type TestProxy } from '../support/proxy.ts'
import { busy, delay, logsIn } from '../support/world.ts'
import { PASSWORD, startValkey } from './valkey-server.ts'

const chain = await makeChain({ length: 64, contents: (number) => ({ ...busy(number), withdrawals: 2 }) })
const keyOf = (number: number, topic: string) => `verirpc:v1:1337:${chain[number]?.block.hash}:${topic}`

async function start() {
  const valkey = await startValkey()
  onTestFinished(valkey.stop)
  const client = new Valkey(valkey.url).on('error', () => {})
  onTestFinished(() => client.disconnect())
  const providers = await Promise.all([0, 1, 2].map(() => FakeProvider.start(chain, { finalityDepth: 5 })))
  for (const provider of providers) onTestFinished(() => provider.close())
  const replica = async (url = valkey.url) => {
    const settings = chainOver(providers, { pollInterval: '200ms', timeout: '8s' })
    // So that a range of logs is fetched in several waves.
    const upstreams = settings.upstreams.map((upstream) => ({ ...upstream, maxConcurrency: 5 }))
    const proxy = await startProxy({ chains: [{ ...settings, upstreams }], cache: { valkey: url } })
    await proxy.ready()
    return proxy
  }
  const fetches = () =>
    providers.flatMap(({ node }) =>
      node.calls.filter(({ method, params }) => method === 'eth_getBlockReceipts' || params[1] === true),
    ).length
  return { valkey, client, providers, replica, fetches }
}

async function expectBlocks(proxy: TestProxy, from: number, to: number) {
  for (const { block, receipts } of chain.slice(from, to + 1)) {
    expect(await proxy.call('eth_getBlockReceipts', block.number)).toEqual({
      result: receipts,
      assurance: 'proven',
      status: 200,
    })
    expect(await proxy.result('eth_getBlockByNumber', block.number, true)).toEqual(block)
  }
}

const warnings = ({ log }: TestProxy) => log.filter(({ level }) => level === 'warn').map(({ msg }) => msg)

test('replicas that are asked at once fetch each body and list of receipts once, and entries expire', async () => {
  const { client, providers, replica, fetches } = await start()
  const replicas = await Promise.all([0, 1, 2].map(() => replica()))
  for (const provider of providers) delay(20, provider)
  await Promise.all(replicas.map((proxy) => expectBlocks(proxy, 1, 8)))
  // The replicas also read block 9 ahead.
  await eventually(async () => expect(await client.exists(keyOf(9, 'body'), keyOf(9, 'receipts'))).toBe(2))
  expect(fetches()).toBe(18)
  expect(await client.ttl(keyOf(1, 'body'))).toBeGreaterThan(3500)
  expect(await (await replicas[0]?.get('/metrics'))?.text()).toMatch(
    /store_reads_total.*store="valkey",result="bad"} 0/,
  )
})

test('a poisoned entry costs a fetch, and is replaced', async () => {
  const { client, replica, fetches } = await start()
  await expectBlocks(await replica(), 1, 6)
  const entry = async (number: number, topic: string) => (await client.getBuffer(keyOf(number, topic))) as Buffer
  // Block 7 is read ahead, and so stored last.
  await eventually(async () => expect(await client.exists(keyOf(7, 'body'), keyOf(7, 'receipts'))).toBe(2))
  const flipped = await entry(1, 'receipts')
  flipped[flipped.length - 1] ^= 1
  await client.set(keyOf(1, 'receipts'), flipped)
  await client.set(keyOf(2, 'body'), await entry(3, 'body'))
  await client.set(keyOf(3, 'receipts'), Buffer.from([0xc1, 0xc0]))
  await client.set(
    keyOf(4, 'body'),
    Buffer.concat([Buffer.from('fa7ffff0fa7fff00', 'hex'), Buffer.alloc(8_000_000, 1)]),
  )
  await client.multi().del(keyOf(5, 'body')).lpush(keyOf(5, 'body'), 'a list').exec()
  await client
    .multi()
    .del(keyOf(6, 'body'))
    .set(`${keyOf(6, 'body')}:lease`, 'for ever')
    .exec()
  const [before, second] = [fetches(), await replica()]
  await expectBlocks(second, 1, 6)
  expect([fetches() - before, second.lies()]).toEqual([6, []])
  expect(warnings(second)).toContain('the shared cache held a false entry')
  await expectBlocks(await replica(), 1, 6)
  expect(fetches() - before).toBe(6)
})

test.each(['SIGSTOP', 'SIGKILL'] as const)(
  'a Valkey that gets %s costs no answer, and is used again when it is back',
  async (signal) => {
    const { valkey, client, replica } = await start()
    const proxy = await replica()
    await expectBlocks(proxy, 1, 2)
    if (signal === 'SIGSTOP') valkey.child.kill(signal)
    else await valkey.stop()
    await expectBlocks(proxy, 3, 8)
    await expectBlocks(await replica(), 1, 2)
    await eventually(() => expect(warnings(proxy)).toEqual([expect.stringMatching(/^the shared cache is failing/)]))
    if (signal === 'SIGSTOP') valkey.child.kill('SIGCONT')
    else onTestFinished((await startValkey(valkey.port)).stop)
    let number = 8
    await expect
      .poll(
        async () => {
          await expectBlocks(proxy, ++number, number)
          return client.exists(keyOf(number, 'body'))
        },
        { interval: 700, timeout: 14_000 },
      )
      .toBe(1)
  },
)

test('a wrong password is a warning that does not show it', async () => {
  const { valkey, replica } = await start()
  const proxy = await replica(valkey.url.replace(PASSWORD, 'other-password'))
  await expectBlocks(proxy, 1, 2)
  expect(warnings(proxy)).toEqual([expect.stringContaining('WRONGPASS')])
  expect(JSON.stringify(proxy.log)).not.toContain('other-password')
})

test('leases that nobody honours delay a range once, and not at each block', async () => {
  const { client, replica } = await start()
  const topics = ['body', 'receipts']
  for (const number of chain.keys()) for (const topic of topics) await client.set(`${keyOf(number, topic)}:lease`, '')
  const proxy = await replica()
  expect(await proxy.result('eth_getLogs', { fromBlock: '0x1' })).toEqual(logsIn(chain.slice(1)))
  const stats = await client.info('commandstats')
  // Each wait of a second takes about 13 looks, and there are two waits for each block.
  expect(Number(/cmdstat_getrange:calls=(\d+)/.exec(stats)?.[1])).toBeLessThan(13 * chain.length)
})

test.for(['*4294967296\r\n', '*1\r\n'.repeat(16_000)])(
  'a server that sends garbage costs no answer (%#)',
  async (garbage) => {
    const server = createServer((socket) => socket.on('error', () => {}).on('data', () => socket.write(garbage)))
    await once(server.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void server.close())
    const proxy = await (await start()).replica(`redis://127.0.0.1:${(server.address() as AddressInfo).port}`)
    await eventually(() => expect(warnings(proxy)).toEqual([expect.stringContaining('the shared cache is failing')]))
    await expectBlocks(proxy, 1, 2)
  },
)
