// Needs `valkey-server` on PATH.
import { expect, onTestFinished, test } from 'vitest'
import { makeChain } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { startProxy, type TestProxy } from '../support/proxy.ts'
import { busy } from '../support/world.ts'
import { startValkey } from './valkey-server.ts'

const chain = await makeChain({ length: 20, contents: busy })
const billing = { units: { '*': 0, eth_getBlockReceipts: 40 }, budget: { units: 120, per: 'month', whenSpent: 'stop' } }
const EACH = [{ priority: 1, billing }, {}, {}]
const counts = (proxy: TestProxy, used: number) =>
  proxy.until(`at ${used} units`, ({ upstreams }) => upstreams[0]?.budget?.used === used)

test('replicas share a budget, which outlives one of them and a Valkey that restarts empty', async () => {
  const valkey = await startValkey()
  onTestFinished(valkey.stop)
  const {
    proxy: first,
    providers,
    configWith,
  } = await startFleet(chain, EACH, { timeout: '30s' }, { cache: { valkey: valkey.url } })
  const second = await startProxy(configWith(EACH))
  await second.until('hearing from a', ({ upstreams }) => !!upstreams[0]?.answering)
  await Promise.all([first.result('eth_getBlockReceipts', '0x2'), second.result('eth_getBlockReceipts', '0x6')])
  await Promise.all([counts(first, 80), counts(second, 80)])

  await valkey.stop()
  await first.result('eth_getBlockReceipts', '0xa')
  onTestFinished((await startValkey(valkey.port)).stop)
  await counts(second, 120)
  await first.close()
  const third = await startProxy(configWith(EACH))
  await counts(third, 120)
  await third.result('eth_getBlockReceipts', '0xe')
  expect(providers[0].node.callsTo('eth_getBlockReceipts')).toHaveLength(3)
})
