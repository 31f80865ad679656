import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createLogger } from '../../src/node/logger.ts'
import { Budget } from '../../src/upstream/budget.ts'
import { extend, makeChain } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { tempFolder } from '../support/folder.ts'
import { configOf, type Json, startProxy } from '../support/proxy.ts'
import { afterPolls, busy, delay, hashOfTip, move, TOKEN, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const longer = await extend(chain, 1)
/** Only receipts cost anything, and two calls for them spend it. */
const budgeted = (budget: object = {}) => ({
  priority: 1,
  billing: {
    units: { '*': 0, eth_getBlockReceipts: 50 },
    budget: { units: 100, per: 'month', warnAt: '50%', ...budget },
  },
})

test('calls, bytes, units and cost are counted by upstream and method', async () => {
  const billing = { units: { 'eth_*': 2, 'eth_getBlock*': 7, eth_getBlockReceipts: 500 }, price: 4 }
  const { proxy } = await startFleet(chain, [{ priority: 1, billing }, {}, {}])
  await proxy.result('eth_getBlockReceipts', '0x5')
  const of = (name: string, method: string) => proxy.metric(name, { upstream: 'a', method })
  expect([
    await of('upstream_units_total', 'eth_getBlockReceipts'),
    await of('upstream_units_total', 'eth_chainId'),
  ]).toEqual([500, 2])
  expect((await of('upstream_units_total', 'eth_getBlockByNumber')) % 7).toBe(0)
  expect(await of('upstream_cost_total', 'eth_getBlockReceipts')).toBe(0.002)
  expect(
    (await of('upstream_method_bytes_total', 'eth_getBlockReceipts')) - JSON.stringify(chain[5]?.receipts).length,
  ).toSatisfy((envelope: number) => envelope > 30 && envelope < 45)
  expect(await proxy.metric('upstream_units_total', { upstream: 'b' })).toBe(0)
})

test('the cheapest supplies what one can, the two cheapest vote, and priority beats price', async () => {
  const priced = (price: number, units: object = {}) => ({ billing: { price, units } })
  const each = [priced(9), priced(1, { eth_getBlockReceipts: 100 }), priced(5)]
  const { proxy, providers, configWith } = await startFleet(chain, each, { calls: 'vote', timeout: '30s' })
  teach('eth_call', '0x01', ...providers)
  // Four times its usual latency would make an upstream late, on a busy machine.
  const askedFirst = async (method: string, ...params: unknown[]) => {
    const { verirpc }: Json = await (await proxy.post({ jsonrpc: '2.0', id: 1, method, params }, '/?explain')).json()
    return verirpc.steps.flatMap(({ about, upstream }: Json) => (/receipts|eth_call/.test(about) ? upstream : []))
  }
  for (const block of ['0x3', '0x9']) expect((await askedFirst('eth_getBlockReceipts', block))[0]).toBe('c')
  expect((await askedFirst('eth_call', { to: TOKEN }, 'latest')).slice(0, 2)).toEqual(['b', 'c'])
  proxy.reload(configWith([{ ...each[0], priority: 1 }, ...each.slice(1)]))
  await proxy.until('hearing from a', ({ upstreams }) => !!upstreams[0]?.answering)
  expect((await askedFirst('eth_getBlockReceipts', '0x6'))[0]).toBe('a')
}, 60_000)

describe('a budget', () => {
  async function spend(budget?: object, root?: object) {
    const fleet = await startFleet(chain, [budgeted(budget), {}, {}], { calls: 'vote', timeout: '6s' }, root)
    const { proxy, providers } = fleet
    await proxy.result('eth_getBlockReceipts', '0x2')
    expect(await proxy.metric('budget_low')).toBe(1)
    await proxy.result('eth_getBlockReceipts', '0x7')
    expect((await proxy.status()).upstreams[0]).toMatchObject({
      budget: { used: 100, level: 'spent' },
      condition: { kind: 'spent' },
    })
    await afterPolls(providers.slice(1), 3)
    providers[0].node.calls.length = 0
    return fleet
  }

  test('warns, and then its upstream is asked for nothing that the others can do', async () => {
    const { proxy, providers } = await spend()
    expect(proxy.log.flatMap(({ account, msg }) => (account ? msg : []))).toEqual([
      expect.stringMatching(/running low/),
      expect.stringMatching(/is spent/),
    ])
    teach('eth_call', '0x01', ...providers)
    await Promise.all([
      proxy.result('eth_getBlockReceipts', '0xc'),
      proxy.result('eth_call', { to: TOKEN }, '0xd'),
      proxy.result('eth_gasPrice'),
    ])
    await afterPolls(providers.slice(1))
    // A poll that is slow on a busy machine is a need too.
    expect(providers[0].node.calls.filter(({ params }) => params[0] !== 'latest')).toEqual([])
    expect(providers[0].node.calls.length).toBeLessThan(providers[1].node.calls.length / 2)
    expect((await proxy.status()).spareOperators).toBe(1)
  })

  test('in reserve, it breaks a tie, follows the head past a frozen provider, and stands in for one that is down', async () => {
    const { proxy, providers } = await spend()
    const [a, b, c] = providers
    teach('eth_call', '0x01', a, b)
    teach('eth_call', '0x02', c)
    expect(await proxy.result('eth_call', { to: TOKEN }, 'latest')).toBe('0x01')
    move(longer, a, b)
    await proxy.reaches(hashOfTip(longer))
    c.goDown()
    expect(await proxy.result('eth_gasPrice')).toBe('0x10')
    expect((await proxy.result('eth_getBlockByNumber', '0x4', false)).hash).toBe(chain[4]?.block.hash)
  })

  test('in reserve, it is not polled for a slow poll of the others, and is seen to be back after a failure', async () => {
    const { proxy, providers } = await spend()
    const [a, b, c] = providers
    for (const slow of [b, c]) delay(100, slow)
    await afterPolls([b, c], 4)
    expect(a.node.calls.length).toBeLessThan(2)
    for (const provider of [a, c]) provider.goDown()
    await proxy.until('missing a', ({ upstreams }) => !!upstreams[0]?.problem)
    c.recover()
    await afterPolls([c], 2)
    a.recover()
    await proxy.until('hearing from a', ({ upstreams }) => upstreams[0]?.condition.kind === 'spent')
  })

  test('set to stop, it is never asked, the refusal says why, and a reload raises it', async () => {
    const { proxy, providers, configWith } = await spend({ whenSpent: 'stop' })
    providers[2].goDown()
    expect((await proxy.call('eth_gasPrice')).error.message).toMatch(/a has spent its budget/)
    expect(providers[0].node.calls).toEqual([])
    proxy.reload(configWith([budgeted({ whenSpent: 'stop', units: 1000 }), {}, {}]))
    await proxy.until(
      'asking a again',
      ({ ready, upstreams: [a] }) => ready && !!a?.answering && a.budget?.used === 100,
    )
    expect(await proxy.result('eth_gasPrice')).toBe('0x10')
  })

  test('outlives a restart in state.dir, and a damaged file stops the start', async () => {
    const state = { dir: tempFolder() }
    const { proxy, configWith } = await spend({}, { state })
    await proxy.close()
    const again = await startProxy(configWith([budgeted(), {}, {}]))
    expect((await again.status()).upstreams[0]?.budget).toMatchObject({ account: 'default/a', used: 100 })
    await again.close()
    const file = join(state.dir, 'budgets.json')
    writeFileSync(file, readFileSync(file, 'utf8').replace('"version": 1', '"version": 2'))
    await expect(startProxy(configWith([budgeted(), {}, {}]))).rejects.toThrow(
      /budgets.json: is damaged, or from a newer verirpc/,
    )
  })

  test.each([
    ['day', 1, '2030-12-31T23:59:59Z', '2031-01-01'],
    ['month', 1, '2030-12-31T23:59:59Z', '2031-01-01'],
    ['month', 15, '2031-01-14T12:00:00Z', '2031-01-15'],
    ['month', 15, '2031-01-15T00:00:00Z', '2031-02-15'],
  ])('for a %s from day %i, at %s, renews on %s', (per, startDay, now, renewal) => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date(now) })
    onTestFinished(() => void vi.useRealTimers())
    const budget = new Budget(
      { account: 'a', units: 5, per, startDay, warnAt: 1, whenSpent: 'stop' } as Json,
      createLogger('silent'),
    )
    budget.spend(5)
    vi.setSystemTime(Date.parse(renewal) - 1)
    expect(budget.status()).toMatchObject({ level: 'spent', renewsAt: `${renewal}T00:00:00.000Z` })
    vi.setSystemTime(Date.parse(renewal))
    expect(budget.status()).toMatchObject({ level: 'ok', used: 0 })
  })

  test('is shared by the upstreams of one account, which must agree on it', async () => {
    const { proxy } = await startFleet(chain, [
      budgeted({ account: 'One' }),
      { ...budgeted({ account: 'one' }), priority: 0 },
      {},
    ])
    await proxy.result('eth_getBlockReceipts', '0x2')
    expect((await proxy.status()).upstreams.map(({ budget }) => budget?.used)).toEqual([50, 50, undefined])
    const upstreams = [100, 200].map((units) => ({
      url: `https://${units}.invalid`,
      ...budgeted({ account: 'one', units }),
    }))
    expect(() => configOf({ chains: [{ upstreams }] })).toThrow(/shares the account one, and has another budget/)
  })
})
