import { describe, expect, test } from 'vitest'
import { hex } from '../../bench/rig/client.ts'
import { SCENARIOS, type SimulatedClient, tripsFor, withClient } from '../../bench/trips.ts'
import { blamed, startScene } from '../evidence/scene.ts'
import { extend, type MadeBlock, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { eventually } from '../support/proxy.ts'
import { busy, delay, logsIn, startWorld } from '../support/world.ts'

const RECEIPTS = 'eth_getBlockReceipts'

test.each(SCENARIOS)('$name takes $target round trips', async (scenario) => {
  expect(await tripsFor(scenario)).toBe(scenario.target)
})

describe('reading ahead', () => {
  const fetched = ({ meters }: SimulatedClient) => meters.flatMap(({ node }) => node.callsTo(RECEIPTS)).length
  const fetchedFor = (numbers: number[]) =>
    withClient(async (client) => {
      for (const number of numbers) await client.ask([RECEIPTS, hex(number)])
      await client.pass(5000)
      return fetched(client)
    })
  const run = (length: number) => Array.from({ length }, (_, index) => 100 + index)

  test('fetches nothing for a client that has not shown the pattern', async () => {
    expect([await fetchedFor([100, 101]), await fetchedFor([100, 102, 104, 103, 101])]).toEqual([2, 5])
  })

  test('fetches each block once, and one more for every 16 that were read', async () => {
    expect([await fetchedFor(run(16)), await fetchedFor(run(64)), await fetchedFor(run(300))]).toEqual([17, 68, 316])
  })

  test('ends one block after a client stops following the head', async () => {
    const count = await withClient(async (client) => {
      for (let block = 0; block < 3; block++) await client.ask([RECEIPTS, 'latest']).then(client.mine)
      for (let block = 0; block < 4; block++) await client.mine()
      return fetched(client)
    })
    expect(count).toBe(4)
  })
})

describe('content that is asked for during the vote', async () => {
  const chain = await makeChain({ length: 60, contents: busy })
  const fork = await extend(chain.slice(0, 5), 55, { salt: 'fork', contents: (number) => busy(number + 1) })
  const { block, receipts } = chain[10] as MadeBlock

  test('is fetched once for two requests', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '30s' } })
    const batch = [
      ['eth_getBlockByNumber', '0xa', true],
      [RECEIPTS, '0xa'],
    ].map(([method, ...params], id) => ({ jsonrpc: '2.0', id, method, params }))
    expect(await (await proxy.post(batch)).json()).toMatchObject([{ result: block }, { result: receipts }])
    const calls = providers[0].node.calls.filter(({ method, params }) => method === RECEIPTS || params[1] === true)
    expect(calls.map(({ params }) => params[0])).toEqual(['0xa', '0xa'])
  })

  test.each<[string, (method: string) => unknown]>([
    ['is about a fork', (method) => (method === RECEIPTS ? fork[10]?.receipts : fork[10]?.block)],
    ['is null', () => null],
    ['is rejected', () => Promise.reject(new RpcError(-32602, 'invalid argument 0'))],
  ])('is asked for again by hash if it %s, and nobody is blamed', async (_, reply) => {
    const { proxy, providers } = await startWorld(chain)
    for (const { node } of providers)
      node.intercept(async ({ method, params: [id, isFull] }, next) =>
        id === '0xa' && (isFull || method === RECEIPTS) ? reply(method) : next(),
      )
    expect(await proxy.call(RECEIPTS, '0xa')).toMatchObject({ assurance: 'proven', result: receipts })
    expect(await proxy.call('eth_getBlockByNumber', '0xa', true)).toMatchObject({ assurance: 'proven', result: block })
    expect(proxy.lies()).toEqual([])
  })

  test('is asked of another upstream if it hangs, although the vote took longer than the wait for it', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '10s' } })
    providers[0].node.intercept((call, next) => (call.params[0] === '0xa' ? new Promise(() => {}) : next()))
    expect(await proxy.result(RECEIPTS, '0xa')).toEqual(receipts)
  })

  test.each([
    ['two of four operators', ['1', '2', '3', '4'], [0, 1]],
    ["one operator, and one of another's two nodes", ['1', '1', '2', '3'], [0, 3]],
  ])('is served by hash where %s have pruned the block, and say so first', async (_, operators, pruned) => {
    const { proxy, providers } = await startWorld(chain, { operators, settings: { quorum: 2 } })
    for (const [index, provider] of providers.entries()) {
      if (!pruned.includes(index)) delay(30, provider)
      else provider.node.intercept(({ params: [id] }, next) => (id === block.hash || id === '0xa' ? null : next()))
    }
    expect(await proxy.result('eth_getBlockByHash', block.hash, true)).toEqual(block)
  })

  test('is dropped past `maxReplySize` of waiting replies, and asked for again', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '40s', maxReplySize: '1MiB' } })
    const numbers = [10, 12, 14, 16, 18, 20]
    const calls = (isByHash: boolean) =>
      providers[0].node.calls.filter(({ params: [id, isFull] }) => isFull && String(id).length > 60 === isByHash)
    const received = async () =>
      [...(await (await proxy.get('/metrics')).text()).matchAll(/^verirpc_upstream_received_bytes_total\S* (\d+)$/gm)]
        .map(([, bytes]) => Number(bytes))
        .reduce((sum, bytes) => sum + bytes)
    const padding = 'x'.repeat(600_000)
    const allCame = eventually(async () => expect(await received()).toBeGreaterThan(numbers.length * padding.length))
    for (const { node } of providers)
      node.intercept(async ({ params: [id, isFull] }, next) => {
        if (!numbers.includes(Number(id))) return next()
        return isFull ? { ...((await next()) as object), padding } : allCame.then(() => next())
      })
    const blocks = await Promise.all(numbers.map((each) => proxy.result('eth_getBlockByNumber', hex(each), true)))
    expect(blocks).toEqual(numbers.map((each) => chain[each]?.block))
    expect([calls(false).length, calls(true).length, proxy.lies()]).toEqual([6, 5, []])
  })

  test('is a lie if it names the block and fails its root', async () => {
    const { proxy, providers, files } = await startScene(chain)
    providers[0].node.alter(RECEIPTS, (all, [id]) => void (id === '0xa' && Object.assign(all[0], { status: '0x0' })))
    expect(await proxy.result(RECEIPTS, '0xa')).toEqual(receipts)
    expect(blamed(await files(1))).toEqual(['a contradiction receiptsRoot'])
  })

  test('is not served for a hash that one upstream alone has', async () => {
    const { proxy, providers } = await startWorld(chain)
    providers[0].node.chain = fork
    providers[0].node.chain = chain
    expect(await proxy.result('eth_getBlockByHash', fork[10]?.block.hash, true)).toBeNull()
  })

  test.each([
    ['takes no batches', () => ({ id: null, error: { code: -32600, message: 'batches are not supported' } })],
    ['fails one call of a batch', () => [{ id: null, error: { code: -32000, message: 'header not found' } }]],
  ])('the headers of a range come one by one where every provider %s', async (_, refusal) => {
    const { proxy, providers } = await startWorld(chain)
    let refused = 0
    for (const provider of providers)
      provider.onRequest = ({ body }) =>
        body.startsWith('[') && ++refused ? { status: 200, body: JSON.stringify(refusal()) } : undefined
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x1', toBlock: '0x28' })).toEqual(logsIn(chain.slice(1, 41)))
    expect(refused).toBeGreaterThan(0)
  })
})
