// A real node, with the proxy before it.
import { onTestFinished } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { Relay } from '../../examples/demo/relay.ts'
import { ask, call } from '../../examples/demo/rpc.ts'
import { chainOver, type Json, startProxy } from '../support/proxy.ts'

export const CHAIN_ID = 987_654_321
/** Anvil's, by fork. */
const BLOB_FRACTIONS = { cancun: 3_338_477, prague: 5_007_716, osaka: 5_007_716 }

/** Cheat codes show in the state root only once a block is mined. */
export async function startNode(hardfork: string) {
  const node = await startAnvil('--hardfork', hardfork, '--chain-id', String(CHAIN_ID))
  onTestFinished(() => node.stop())
  const send = (method: string, ...params: unknown[]) => call<Json>(node.url, method, ...params)
  const startOver = async (urls: readonly string[], settings: object = {}) => {
    const blobSchedule = [{ timestamp: 0, updateFraction: BLOB_FRACTIONS[hardfork] ?? 1 }]
    const upstreams = urls.map((url) => ({ url }))
    return startProxy({ chains: [chainOver(upstreams, { hardfork, blobSchedule, timeout: '20s', ...settings })] })
  }
  const relay = async (): Promise<Relay> => {
    const each = await Relay.start(node.url)
    onTestFinished(() => each.stop())
    return each
  }
  return {
    url: node.url,
    send,
    ask: (method: string, ...params: unknown[]) => ask<Json>(node.url, method, ...params),
    startOver,
    relay,
  }
}
