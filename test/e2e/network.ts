// Three Anvil nodes that never talk to each other. One genesis time and the same transactions, mined at the same
// times, give them identical blocks.
import { createPublicClient, http, parseGwei, type TransactionSerializable } from 'viem'
import { mnemonicToAccount } from 'viem/accounts'
import { foundry } from 'viem/chains'
import { onTestFinished } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { Relay, type RelayOptions } from '../../examples/demo/relay.ts'
import { call } from '../../examples/demo/rpc.ts'
import { chainOver, type Json, startProxy } from '../support/proxy.ts'

export type Network = Awaited<ReturnType<typeof startNetwork>>

export const MNEMONIC = `${'test '.repeat(11)}junk`
const GENESIS_TIME = 1_750_000_000

export const sender = mnemonicToAccount(MNEMONIC)
export const other = mnemonicToAccount(MNEMONIC, { addressIndex: 1 })
export const FEES = { maxFeePerGas: parseGwei('5'), maxPriorityFeePerGas: parseGwei('1') }

export async function startNetwork() {
  const flags = ['--timestamp', `${GENESIS_TIME}`, '--hardfork', 'prague', '--mnemonic', MNEMONIC]
  const nodes = await Promise.all([0, 1, 2].map(() => startAnvil(...flags)))
  const [{ url }] = nodes as [(typeof nodes)[number]]
  const ask = (method: string, ...params: unknown[]) => call<Json>(url, method, ...params)
  const everywhere = (method: string, ...params: unknown[]) =>
    Promise.all(nodes.map((node) => call<Json>(node.url, method, ...params)))

  /** Throws unless the nodes agree, so that a fault of the set-up is not taken for the proxy's. */
  const head = async (): Promise<Json> => {
    const heads = await everywhere('eth_getBlockByNumber', 'latest', false)
    if (new Set(heads.map(({ hash }) => hash)).size > 1) throw new Error('the nodes have made different blocks')
    return heads[0]
  }
  const mine = async (...transactions: Partial<TransactionSerializable>[]): Promise<Json> => {
    let nonce = Number(await ask('eth_getTransactionCount', sender.address, 'latest'))
    for (const transaction of transactions) {
      const fields = { chainId: foundry.id, gas: 1_000_000n, nonce: nonce++, ...transaction }
      await everywhere('eth_sendRawTransaction', await sender.signTransaction(fields as TransactionSerializable))
    }
    await everywhere('evm_mine', Number((await head()).timestamp) + 12)
    return head()
  }
  return { nodes, url, ask, everywhere, head, mine, stop: () => Promise.all(nodes.map((node) => node.stop())) }
}

/** A relay for each node, named a, b and c, with the proxy and viem before them. All stop when the test ends. */
export async function proxyOver(network: Network, options: RelayOptions[] = [], settings: object = {}) {
  const relays = await Promise.all(network.nodes.map(({ url }, index) => Relay.start(url, options[index])))
  for (const relay of relays) onTestFinished(() => relay.stop())
  const proxy = await startProxy({ chains: [chainOver(liarsFirst(relays), settings)] })
  await proxy.reaches((await network.head()).hash)
  return { proxy, relays, client: clientOf(proxy.url) }
}

/** A liar must be asked to be caught, and on a busy machine a head start does not ensure that. */
export function liarsFirst(relays: readonly Relay[]) {
  return relays.map(({ url, lie }) => ({ url, priority: lie ? 1 : 0 }))
}

export function clientOf(url: string, options: Parameters<typeof http>[1] = {}) {
  return createPublicClient({ chain: foundry, cacheTime: 0, transport: http(url, { retryCount: 0, ...options }) })
}
