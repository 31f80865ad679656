// One Anvil node that mines each transaction at once, behind three relays. The first relay to deliver a transaction has
// it mined, and the others are then told that its nonce is too low, as on a fast chain.
import { onTestFinished } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { type Lie, Relay } from '../../examples/demo/relay.ts'
import { call } from '../../examples/demo/rpc.ts'
import { chainOver, type Json, startProxy } from '../support/proxy.ts'
import { liarsFirst } from './network.ts'

const SLOW = { delayMs: 60 }

/** Relay b is the fastest, and tells the lie. The proxy polls as it does by default. All stop when the test ends. */
export async function startLiveChain(lie?: Lie, settings: object = {}) {
  const anvil = await startAnvil('--hardfork', 'prague')
  onTestFinished(anvil.stop)
  const ask = (method: string, ...params: unknown[]) => call<Json>(anvil.url, method, ...params)
  // Anvil's proofs do not hold at block 0.
  await ask('evm_mine')
  await ask('evm_setAutomine', true)

  const relays = await Promise.all([SLOW, { lie }, SLOW].map((options) => Relay.start(anvil.url, options)))
  for (const relay of relays) onTestFinished(() => relay.stop())
  const proxy = await startProxy({
    chains: [chainOver(liarsFirst(relays), { pollInterval: undefined, timeout: undefined, ...settings })],
  })
  await proxy.ready()
  /** The upstreams that have been caught lying or outvoted. */
  const suspects = async () =>
    (await proxy.status()).upstreams.flatMap(({ name, failedChecks, dissents }) =>
      failedChecks + dissents ? name : [],
    )
  return { url: anvil.url, ask, proxy, relays, suspects }
}
