// Providers a, b, c... of one chain, each with settings of its own, and the proxy before them.
import { onTestFinished } from 'vitest'
import type { MadeBlock } from './chain.ts'
import { FakeProvider } from './provider.ts'
import { chainOver, type Json, startProxy } from './proxy.ts'

export async function startFleet(
  chain: readonly MadeBlock[],
  each: object[],
  settings: object = {},
  root: object = {},
) {
  const providers = (await Promise.all(each.map(() => FakeProvider.start(chain, { finalityDepth: 10 })))) as [
    FakeProvider,
    FakeProvider,
    FakeProvider,
    FakeProvider,
  ]
  for (const { node } of providers) node.methods.eth_gasPrice = () => '0x10'
  for (const provider of providers) onTestFinished(() => provider.close())
  const configWith = (own: object[], changed: object = {}): Json => {
    const entry = chainOver(providers, { ...settings, ...changed })
    return {
      ...root,
      chains: [{ ...entry, upstreams: own.map((more, index) => ({ ...entry.upstreams[index], ...more })) }],
    }
  }
  const proxy = await startProxy(configWith(each))
  await proxy.until(
    'hearing from all',
    ({ ready, upstreams }) => ready && upstreams.every(({ answering }) => answering),
  )
  return { proxy, providers, configWith }
}
