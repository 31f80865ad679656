import { expect, test } from 'vitest'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { configOf, eventually } from '../support/proxy.ts'
import { afterPolls, busy, move, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const forged = await extend(chain, 1, { salt: 'forged' })
const TRIAL = { trial: '100%', priority: 9 }

test('a provider on trial is compared with the answers, and none of its words is served', async () => {
  const { proxy, providers } = await startFleet(chain, [{}, {}, {}, TRIAL])
  providers[3].node.alter(
    'eth_getBlockReceipts',
    ([first], params) => void (params[0] === '0x3' && Object.assign(first.logs[1], { data: '0x01' })),
  )
  for (const block of [2, 3])
    expect(await proxy.call('eth_getBlockReceipts', `0x${block}`)).toMatchObject({
      assurance: 'proven',
      result: chain[block]?.receipts,
    })
  const { trials, operators } = await proxy.until('done', ({ trials }) => trials[0]?.outcomes.differed === 1)
  expect([operators, trials]).toMatchObject([
    3,
    [{ upstream: { name: 'd' }, outcomes: { matched: 1 }, recent: [{ block: 3, detail: 'result[0].logs[1].data' }] }],
  ])
  expect(await proxy.page()).toMatch(/d is on trial/)

  providers[3].goDown()
  expect((await proxy.call('eth_getBlockReceipts', '0x4')).assurance).toBe('proven')
  await proxy.until('done', ({ trials }) => trials[0]?.outcomes.failed === 1)
})

test('it has no vote, and gets no transaction, filter or added method', async () => {
  const { proxy, providers } = await startFleet(chain, [{}, {}, {}, TRIAL], { methods: { agreed: ['my_method'] } })
  move(forged, providers[0], providers[3])
  await afterPolls(providers.slice(0, 3))
  expect((await proxy.status()).head?.hash).toBe(tipOf(chain).block.hash)
  teach('my_method', '0x1', ...providers)
  await Promise.all([
    proxy.call('eth_sendRawTransaction', '0x02'),
    proxy.result('eth_newBlockFilter'),
    proxy.result('my_method'),
    proxy.result('eth_chainId'),
  ])
  await proxy.until('done', ({ trials }) => trials[0]?.outcomes.matched === 1)
  expect(providers[3].node.calls.map(({ method }) => method)).toEqual(['eth_chainId'])
})

test('a reload starts a trial, and another gives it a vote', async () => {
  const { proxy, configWith } = await startFleet(chain, [{}, {}, {}, {}])
  proxy.reload(configWith([{}, {}, {}, TRIAL]))
  await eventually(async () => {
    await proxy.result('eth_blockNumber')
    expect(await proxy.status()).toMatchObject({
      operators: 3,
      trials: [{ outcomes: { matched: expect.toSatisfy((count) => count > 0) } }],
    })
  })
  proxy.reload(configWith([{}, {}, {}, { trial: false }]))
  await proxy.until('voting with four', ({ operators, trials }) => operators === 4 && trials.length === 0)
  expect(proxy.log.filter(({ ignored }) => ignored)).toEqual([])
})

test('a trial does not count towards the quorum', () => {
  const upstreams = ['https://a.invalid', { url: 'https://b.invalid', trial: true }]
  expect(() => configOf({ chains: [{ upstreams }] })).toThrow(/one operator cannot be outvoted/)
  expect(() => configOf({ chains: [{ upstreams: upstreams.slice(1) }] })).toThrow(/^[^\n]*are all on trial[^\n]*$/)
})

test('a trial stops at its budget', async () => {
  const billing = { budget: { units: 1, per: 'day' } }
  const { proxy, providers } = await startFleet(chain, [{}, {}, {}, { ...TRIAL, billing }])
  await proxy.result('eth_chainId')
  await proxy.until('done', ({ trials }) => trials[0]?.outcomes.matched === 1)
  await proxy.result('eth_getBlockReceipts', '0x2')
  await afterPolls(providers.slice(0, 3))
  expect(providers[3].node.calls).toHaveLength(1)
})
