import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { extend, makeBlock, makeChain, tipOf } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { afterPolls, hashOfTip, move, slowDown, startWorld } from '../support/world.ts'

const base = await makeChain({ length: 40 })
const honest = await extend(base, 2)
const longer = await extend(honest, 5)
const forged = await extend(base, 4, { salt: 'forged' })

describe('the head', () => {
  test('is the highest block that a quorum has, and lag does not lower it', async () => {
    const { proxy, providers } = await startWorld(base)
    const [a, b] = providers
    const ahead = await extend(base, 6)
    move(ahead, a)
    move(ahead.slice(0, -4), b)
    await proxy.reaches(hashOfTip(ahead.slice(0, -4)))
    move(base, b)
    await afterPolls(providers)
    expect(await proxy.result('eth_blockNumber')).toBe('0x29')
  })

  test('never moves to a longer branch that only the fastest upstream has', async () => {
    const { proxy, providers } = await startWorld(base, { prepare: ([, b, c]) => slowDown(b, c) })
    const [a, b, c] = providers
    move(forged, a)
    await afterPolls(providers)
    expect(await proxy.result('eth_getBlockByNumber', '0x28', false)).toBeNull()
    move(honest, b, c)
    await proxy.reaches(hashOfTip(honest))
    expect(await proxy.call('eth_getBlockByHash', hashOfTip(forged), false)).toMatchObject({
      result: null,
      assurance: 'agreed',
    })
  })

  test('is not moved by a far-off tip that names the real head as its parent', async () => {
    const { proxy, providers } = await startWorld(base)
    const [a, b, c] = providers
    const { block } = await makeBlock({ number: 1e9 }, tipOf(base))
    a.node.alter('eth_getBlockByNumber', (_, [tag]) => (tag === 'latest' ? block : undefined))
    move(honest, b, c)
    expect((await proxy.reaches(hashOfTip(honest))).head?.number).toBe(41)
  })

  test('jumps a gap too long to walk, without fetching it', async () => {
    const { proxy, providers } = await startWorld(base)
    const later = await extend(base, 300)
    move(later, ...providers)
    await proxy.reaches(hashOfTip(later))
    expect(providers.flatMap(({ node }) => node.callsTo('eth_getBlockByHash')).length).toBeLessThan(10)
    expect((await proxy.result('eth_getBlockByNumber', '0x64', false)).hash).toBe(later[100]?.block.hash)
  })

  test('needs neither genesis nor its own parent', async () => {
    const { proxy } = await startWorld(base.slice(-1))
    expect((await proxy.result('eth_getBlockByNumber', 'latest', true)).hash).toBe(hashOfTip(base))
  })

  test('is looked for again when a request names a higher block', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { pollInterval: '1h' } })
    move(honest, ...providers)
    expect((await proxy.result('eth_getBlockByNumber', '0x29', false)).hash).toBe(hashOfTip(honest))
  })

  test('is looked for once for a whole batch', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { pollInterval: '1h' } })
    const call = (_, id) => ({ jsonrpc: '2.0', id, method: 'eth_getBlockByNumber', params: ['0x99', false] })
    const replies = await (await proxy.post(Array.from({ length: 200 }, call))).json()
    expect(replies.map(({ result }) => result)).toEqual(Array(200).fill(null))
    expect(providers[0].node.calls.filter(({ params }) => params[0] === 'latest').length).toBeLessThanOrEqual(3)
  })

  test('moves on while a liar with a far-off tip stalls every other question', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { timeout: '1m' } })
    const [a, b, c] = providers
    const { block } = await makeBlock({ number: 1e9 })
    a.node.intercept(({ params }) => (params[0] === 'latest' ? block : new Promise(() => {})))
    move(await extend(longer, 5), b)
    move(longer, c)
    await proxy.reaches(hashOfTip(longer))
  })

  test('is refreshed by the first request after an idle spell', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { pollInterval: undefined } })
    move(honest, ...providers)
    await new Promise((resolve) => setTimeout(resolve, 2200))
    expect(providers.map(({ node }) => node.callsTo('eth_getBlockByNumber').length)).toEqual([1, 1, 1])
    expect(await proxy.result('eth_blockNumber')).toBe('0x29')
  })
})

describe('votes', () => {
  const settings = { timeout: '500ms' }

  test('two upstreams of one operator have one', async () => {
    const { proxy, providers } = await startWorld(base, { operators: ['house', 'house', 'other'], settings })
    const [a, b, c] = providers
    c.goDown()
    move(forged, a, b)
    expect((await proxy.unready()).head?.hash).toBe(hashOfTip(base))
  })

  test.each([
    ['at one height', honest, forged.slice(0, -2)],
    ['below the higher tip', forged.slice(0, -1), longer],
    ['below the lower tip alone', longer, forged.slice(0, -3)],
  ])('an operator whose upstreams contradict each other %s abstains', async (_, first, second) => {
    const { proxy, providers } = await startWorld(base, { operators: ['house', 'house', 'two', 'three'] })
    const [a, b, c, d] = providers
    move(first, a)
    move(second, b)
    await afterPolls(providers)
    move(first, c)
    await afterPolls(providers)
    expect((await proxy.status()).head?.hash).toBe(hashOfTip(base))
    move(first, d)
    await proxy.reaches(hashOfTip(first))
  })

  test('an upstream on another chain has none', async () => {
    const prepare = ([a]) => Object.assign(a.node, { chainId: 1 })
    const { proxy, providers } = await startWorld(base, { prepare, settings })
    providers[1].goDown()
    expect((await proxy.unready()).reason).toMatch(/a is on chain 1, not 1337; b is unreachable/)
  })

  test('a configured chain id outweighs every upstream', async () => {
    const { proxy } = await startWorld(base, { settings: { ...settings, chainId: 1 }, waits: false })
    expect((await proxy.call('eth_blockNumber')).error?.message).toMatch(/c is on chain 1337, not 1/)
  })
})

describe('readiness', () => {
  test('with the honest upstreams out, the head is refused and finalized blocks are still served', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { timeout: '500ms' } })
    const [a, b, c] = providers
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    const old = await proxy.result('eth_getBlockByNumber', '0x5', true)
    b.goDown()
    c.goDown()
    move(forged, a)
    await proxy.unready()
    expect((await proxy.get('/readyz')).status).toBe(503)
    expect(await proxy.call('eth_blockNumber')).toMatchObject({
      status: 503,
      error: { code: -32002, data: { reason: 'notReady' } },
    })
    expect((await proxy.call('eth_getBlockByNumber', '0x6', true)).error?.data.reason).not.toBe(undefined)
    expect(await proxy.result('eth_getBlockByNumber', '0x5', true)).toEqual(old)
    b.recover()
    c.recover()
    move(honest, b, c)
    await proxy.reaches(hashOfTip(honest))
  })

  test('once a quorum is back, a request waits for the gap to be linked instead of being refused', async () => {
    const { proxy, providers } = await startWorld(base)
    const [, b, c] = providers
    for (const provider of [b, c]) provider.goDown()
    await proxy.unready()
    let asked: Promise<unknown> | undefined
    for (const { node } of providers) {
      node.intercept(async ({ params }, next) => {
        // Only the linking asks for a block by its number, and it is held until the request is in.
        if (params[0] === '0x28') {
          asked ??= proxy.call('eth_blockNumber')
          await Promise.race([asked, sleep(300)])
        }
        return next()
      })
    }
    move(longer, ...providers)
    b.recover()
    await proxy.reaches(hashOfTip(longer))
    expect(await asked).toMatchObject({ result: tipOf(longer).block.number })
  })

  test('a chain that stands still is ready, but a frozen upstream beside an honest one is not', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { timeout: '400ms', maxHeadAge: '100ms' } })
    await afterPolls(providers, 30)
    expect((await proxy.status()).ready).toBe(true)
    providers[2].goDown()
    move(honest, providers[1])
    await proxy.unready()
  })

  test('an upstream that is minutes behind cannot make an old block the head at start-up', async () => {
    const later = await extend(base, 20)
    const prepare = ([a, , c]) => [move(later, a), c.goDown()]
    const { proxy } = await startWorld(base, { prepare, settings: { timeout: '500ms' }, waits: false })
    expect((await proxy.call('eth_blockNumber')).error?.data.reason).toBe('notReady')
  })

  test.each([
    ['is down', (provider) => provider.goDown()],
    ['never answers', (provider) => provider.hang()],
    ['answers with HTML', (provider) => provider.replyWith({ status: 502, body: '<html>' })],
    ['answers with deep nesting', (provider) => provider.replyWith({ body: '['.repeat(1e6) })],
    ['answers null', ({ node }) => node.intercept(({ method }, next) => (method === 'eth_chainId' ? next() : null))],
    ['answers with errors', ({ node }) => node.intercept(() => Promise.reject(new RpcError(-32603, 'oops')))],
  ])('holds while one upstream %s, which is no lie', async (_, fault) => {
    const { proxy, providers } = await startWorld(base, { prepare: ([a]) => fault(a) })
    move(honest, ...providers)
    await proxy.reaches(hashOfTip(honest))
    expect((await proxy.result('eth_getBlockByNumber', '0x3', true)).hash).toBe(base[3]?.block.hash)
    expect(proxy.lies()).toEqual([])
  })

  test('headers that no upstream can hash put the family in doubt', async () => {
    const prepare = (providers) =>
      providers.map(({ node }) =>
        node.alter('eth_getBlockByNumber', (block) => ({ ...block, gasUsed: '0x1', novelField: '0x1' })),
      )
    const { proxy } = await startWorld(base, {
      prepare,
      settings: { timeout: '300ms', family: 'ethereum' },
      waits: false,
    })
    expect((await proxy.call('eth_blockNumber')).error?.message).toMatch(/header layout.*"family" setting/)
    expect(proxy.lies()).toEqual([])
  })
})
