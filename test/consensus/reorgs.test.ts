import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { extend, hashOf, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { afterPolls, busy, delay, hashOfTip, logsIn, move, startWorld } from '../support/world.ts'

const base = await makeChain({ length: 40 })
const first = await extend(base, 3, { contents: busy })
const second = await extend(base, 4, { salt: 'second', contents: (number) => busy(-number) })
const long = await extend(base, 300)
const rewritten = await extend(base.slice(0, 10), 300, { salt: 'rewritten' })

describe('a reorg', () => {
  test.each([
    ['longer', second],
    ['shorter', second.slice(0, -3)],
  ])(
    'to a %s branch replaces what is served by number, and leaves the orphans to be had by hash',
    async (_, branch) => {
      const { proxy, providers } = await startWorld(first)
      const range = { fromBlock: '0x28' }
      expect(await proxy.result('eth_getLogs', range)).toEqual(logsIn(first))
      move(branch, ...providers)
      await proxy.reaches(hashOfTip(branch))
      expect(await proxy.result('eth_getLogs', range)).toEqual(logsIn(branch))
      expect(await proxy.result('eth_getBlockReceipts', '0x28')).toEqual(branch[40]?.receipts)
      expect(await proxy.result('eth_getBlockReceipts', hashOfTip(first))).toEqual(first[42]?.receipts)
      const strict = await proxy.call('eth_getBlockReceipts', { blockHash: hashOfTip(first), requireCanonical: true })
      expect(strict.error).toEqual({ code: -32000, message: 'hash is not currently canonical' })
      expect(await (await proxy.get('/metrics')).text()).toContain('verirpc_reorgs_total{chain="default"} 1')
      expect(proxy.lies()).toEqual([])
    },
  )

  test('is not made by one upstream, even once the others are gone', async () => {
    const { proxy, providers } = await startWorld(first, { settings: { timeout: '500ms', reorgTimeout: '0ms' } })
    const [a, b, c] = providers
    move(second, a)
    await afterPolls(providers)
    b.goDown()
    c.goDown()
    expect((await proxy.unready()).head?.hash).toBe(hashOfTip(first))
  })

  test('too deep to walk drops the unfinalized heights that were remembered', async () => {
    const other = await extend(base, 400, { salt: 'other' })
    const { proxy, providers } = await startWorld(long, { finalityDepth: 1000 })
    expect((await proxy.result('eth_getBlockByNumber', '0x32', false)).hash).toBe(long[50]?.block.hash)
    move(other, ...providers)
    await proxy.reaches(hashOfTip(other))
    expect((await proxy.result('eth_getBlockByNumber', '0x32', false)).hash).toBe(other[50]?.block.hash)
  })
})

describe('under a quorum of two in five, a competing branch', () => {
  const start = (reorgTimeout: string, timeout = '3s') =>
    startWorld(first, { operators: [...'vwxyz'], settings: { quorum: 2, reorgTimeout, timeout } })

  test('with fewer votes is never followed', async () => {
    const { proxy, providers } = await start('0ms')
    move(second, ...providers.slice(0, 2))
    await afterPolls(providers, 10)
    expect(await proxy.status()).toMatchObject({ ready: true, head: { hash: hashOfTip(first) } })
  })

  test('is not followed across a gap too long to walk either', async () => {
    const { proxy, providers } = await start('0ms')
    move(await extend(base, 200, { salt: 'far' }), ...providers.slice(0, 2))
    await afterPolls(providers, 10)
    expect((await proxy.status()).head?.hash).toBe(hashOfTip(first))
  })

  test('with a majority is followed at once', async () => {
    const { proxy, providers } = await start('1h')
    move(second, ...providers.slice(0, 3))
    await proxy.reaches(hashOfTip(second))
  })

  test('with all that are answering is followed, once', async () => {
    const { proxy, providers } = await start('1h', '1s')
    for (const provider of providers.slice(2)) provider.goDown()
    move(second, ...providers.slice(0, 2))
    await proxy.reaches(hashOfTip(second))
    expect(proxy.log.filter(({ msg }) => msg === 'followed a reorg')).toHaveLength(1)
  })

  test.each([
    ['1h', first],
    ['100ms', second],
  ])('that only leads waits for a reorgTimeout of %s', async (reorgTimeout, expected) => {
    const { proxy, providers } = await start(reorgTimeout)
    const [a, b, , d, e] = providers
    move(base, d, e)
    move(second, a, b)
    await afterPolls(providers, 20)
    await proxy.reaches(hashOfTip(expected))
  })
})

describe('finality', () => {
  const hashAt = async (proxy, tag) => (await proxy.result('eth_getBlockByNumber', tag, false)).hash

  test('is what a quorum has reached, whatever one upstream claims', async () => {
    const prepare = ([a, , c]) => [
      Object.assign(a.node, { finalityDepth: 0 }),
      Object.assign(c.node, { finalityDepth: 30 }),
    ]
    const { proxy } = await startWorld(base, { prepare })
    expect(await hashAt(proxy, 'finalized')).toBe(base[29]?.block.hash)
    expect(await hashAt(proxy, 'safe')).toBe(base[34]?.block.hash)
  })

  test('does not count a claim from outside the agreed chain', async () => {
    const fake = (await extend(base.slice(0, 36), 1, { salt: 'fake' })).at(-1)
    const prepare = ([a, b]) => [
      a.node.alter('eth_getBlockByNumber', (_, [tag]) => (tag === 'finalized' ? fake?.block : undefined)),
      Object.assign(b.node, { finalityDepth: 3 }),
    ]
    const { proxy } = await startWorld(base, { prepare })
    expect(await hashAt(proxy, 'finalized')).toBe(base[29]?.block.hash)
  })

  test.each([
    ['none', null],
    ['genesis', base[0]?.block],
  ])('waits for a slow honest upstream when a liar claims %s', async (_, claim) => {
    const prepare = ([a, , c]) => [
      a.node.alter('eth_getBlockByNumber', (_, [tag]) => (tag === 'finalized' ? claim : undefined)),
      delay(700, c),
    ]
    const { proxy } = await startWorld(base, { prepare, settings: { timeout: '8s' } })
    expect(await hashAt(proxy, 'finalized')).toBe(base[29]?.block.hash)
  })

  test('does not stall the head once upstreams have pruned the finalized block', async () => {
    const { proxy, providers } = await startWorld(base, { settings: { timeout: '1s' } })
    await hashAt(proxy, 'finalized')
    move(long, providers[0])
    move(long.slice(200), providers[1], providers[2])
    await proxy.reaches(hashOfTip(long))
  })

  test('holds against a quorum that passes the vote on it and then jumps to another chain', async () => {
    const { proxy, providers } = await startWorld(base)
    await hashAt(proxy, 'finalized')
    const twoFaced = ({ params: [id] }, next) => (id === '0x1d' || id === 'finalized' ? base[29]?.block : next())
    for (const { node } of providers) node.intercept(twoFaced)
    move(rewritten, ...providers)
    await proxy.reaches(hashOfTip(rewritten))
    expect((await proxy.call('eth_getLogs', { fromBlock: '0x1c', toBlock: '0x20' })).error?.data.reason).toBe('halted')
  })

  test.each([
    ['below', 10],
    ['above', 100],
  ])('a liar and a node stuck on an old orphan %s it neither halt nor rewind the chain', async (_, finalityDepth) => {
    const { proxy, providers } = await startWorld(base, { finalityDepth })
    const [a, b, c] = providers
    move(second.slice(0, 41), c)
    move(long.slice(0, 70), a, b)
    await proxy.reaches(hashOfTip(long.slice(0, 70)))
    await hashAt(proxy, 'finalized')
    move(second.slice(0, 41), a)
    await afterPolls(providers)
    expect(await proxy.status()).toMatchObject({ halted: false, head: { number: 69 } })
  })

  test('trails the head by finalityConfirmations where that is set', async () => {
    const { proxy } = await startWorld(base, { settings: { finalityConfirmations: 5 } })
    expect(await hashAt(proxy, 'finalized')).toBe(base[34]?.block.hash)
  })

  test("gives Geth's error on a chain that has none", async () => {
    const noFinality = ({ params }, next) =>
      params[0] === 'finalized' ? Promise.reject(new RpcError(-32000, 'finalized block not found')) : next()
    const { proxy } = await startWorld(base, { prepare: (all) => all.map(({ node }) => node.intercept(noFinality)) })
    const { error } = await proxy.call('eth_getBlockByNumber', 'finalized', false)
    expect(error).toEqual({ code: -32000, message: 'finalized block not found' })
    expect(await hashAt(proxy, '0x3')).toBe(base[3]?.block.hash)
  })

  test.each([
    ['a walk', 20],
    ['a jump', 300],
  ])('halts the chain when %s shows that a finalized block was replaced', async (_, length) => {
    const { proxy, providers } = await startWorld(base)
    await hashAt(proxy, 'finalized')
    move(await extend(base.slice(0, 25), length, { salt: 'rewritten' }), ...providers)
    expect(await proxy.unready()).toMatchObject({ halted: true, reason: expect.stringMatching(/finalized block 29/) })
    move(first, ...providers)
    await afterPolls(providers)
    expect((await proxy.call('eth_getBlockByNumber', '0x1d', false)).error?.data.reason).toBe('halted')
  })
})

describe('a checkpoint', () => {
  const settingsFor = (number, hash) => ({ checkpoint: { number, hash }, timeout: '500ms' })

  test('that the chain holds lets it start', async () => {
    const { proxy } = await startWorld(base, { settings: settingsFor(7, base[7]?.block.hash) })
    expect(await proxy.result('eth_blockNumber')).toBe('0x27')
  })

  test('that the chain contradicts halts it', async () => {
    const { proxy } = await startWorld(base, { settings: settingsFor(7, hashOf('other')), waits: false })
    expect((await proxy.call('eth_blockNumber')).error).toMatchObject({
      message: expect.stringMatching(/checkpoint/),
      data: { reason: 'halted' },
    })
  })

  test('cannot be replaced after start-up', async () => {
    const { proxy, providers } = await startWorld(long, { settings: settingsFor(20, long[20]?.block.hash) })
    for (const { node } of providers)
      node.alter('eth_getBlockByNumber', (_, [id]) => (id === '0x14' ? rewritten[20]?.block : undefined))
    expect((await proxy.result('eth_getBlockByNumber', '0x14', false)).hash).toBe(long[20]?.block.hash)
  })

  test('above the head is waited for', async () => {
    const { proxy, providers } = await startWorld(base, { settings: settingsFor(42, hashOfTip(first)), waits: false })
    expect((await proxy.call('eth_blockNumber')).error?.message).toMatch(/not reached the checkpoint/)
    move(first, ...providers)
    await proxy.reaches(hashOfTip(first))
  })
})

test('`safe` is no orphan when a reorg deeper than `confirmations` comes while it is looked up', async () => {
  const first = await makeChain({ length: 100 })
  const other = await extend(first.slice(0, 85), 17, { salt: 'other' })
  const { proxy, providers } = await startWorld(first, { finalityDepth: 40, settings: { confirmations: 10 } })
  await proxy.result('eth_getBlockByNumber', '0x46', false)
  for (const { node } of providers) {
    node.intercept((call, next) => {
      if (call.params[0] !== 'safe') return next()
      setTimeout(() => move(other, ...providers), 200)
      return other[96]?.block
    })
  }
  expect((await proxy.result('eth_getBlockByNumber', 'safe', false)).hash).toBe(other[91]?.block.hash)
})

test('`safe` waits for a deep reorg that takes over half of the timeout to follow', async () => {
  const first = await makeChain({ length: 100 })
  const other = await extend(first.slice(0, 75), 26, { salt: 'other' })
  const { proxy, providers } = await startWorld(first, { finalityDepth: 40, settings: { timeout: '4s' } })
  await proxy.result('eth_getBlockByNumber', '0x46', false)
  let followsAt = Number.POSITIVE_INFINITY
  for (const { node } of providers) {
    node.intercept(async (call, next) => {
      if (call.params[0] === 'safe' && node.chain !== other) move(other, ...providers)
      if (call.params[0] === 'safe') followsAt = Math.min(followsAt, performance.now() + 2300)
      if (call.params[0] === other[90]?.block.hash) await sleep(followsAt - performance.now())
      return next()
    })
  }
  expect((await proxy.result('eth_getBlockByNumber', 'safe', false)).hash).toBe(other[80]?.block.hash)
})
