// One real node behind three providers, with verirpc before them. Provider b is asked first, and always lies.
import { type Hex, toHex } from 'viem'
import { expect, onTestFinished } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { type Lie, Relay } from '../../examples/demo/relay.ts'
import { call } from '../../examples/demo/rpc.ts'
import { deployData } from '../../examples/demo/token.ts'
import { transfer } from '../e2e/history.ts'
import { lieAboutEverything } from '../e2e/liar.ts'
import { sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { startVerirpc } from './verirpc.ts'
import { eventually } from './waiting.ts'

export type Chain = Awaited<ReturnType<typeof startChainOn>>

export const KEY: Hex = toHex(sender.getHdKey().privateKey as Uint8Array)
const CREATION = deployData([sender.address], 1000n)

const lie: Lie = (result: Json, request) =>
  request.method === 'debug_traceBlockByHash' || request.method === 'debug_traceBlockByNumber'
    ? result.map((trace: Json) => ({ ...trace, result: { ...trace.result, input: '0x0bad' } }))
    : lieAboutEverything(result, request)

export async function startChain(...anvilFlags: string[]): Promise<Chain> {
  const anvil = await startAnvil('--hardfork', 'prague', ...anvilFlags)
  onTestFinished(anvil.stop)
  return startChainOn(anvil.url)
}

/** The node mines each transaction at once. Block 2 creates the token, and gives `sender` 1,000 of it. */
export async function startChainOn(nodeUrl: string) {
  const ask = (method: string, ...params: unknown[]) => call<Json>(nodeUrl, method, ...params)
  const send = (fields: object) => ask('eth_sendTransaction', { from: sender.address, gas: '0xf4240', ...fields })
  const mined = async (hash: Hex): Promise<Json> =>
    eventually(async () => (await ask('eth_getTransactionReceipt', hash)) ?? expect.unreachable('not mined'))
  // Anvil's proofs do not hold at block 0.
  await ask('evm_mine')
  await ask('evm_setAutomine', true)
  await mined(await send({ data: CREATION }))

  const relays = await Promise.all([{ delayMs: 20 }, { lie }, { delayMs: 20 }].map((how) => Relay.start(nodeUrl, how)))
  for (const relay of relays) onTestFinished(() => relay.stop())
  const honest = relays.filter((relay) => !relay.lie)
  const upstreams = relays.map((relay, index) => ({ name: 'abc'[index], url: relay.url, priority: relay.lie ? 1 : 0 }))
  const { url, status } = await startVerirpc(upstreams)

  /** Resolves with the node's head, once verirpc has it too. */
  const synced = async (): Promise<Json> => {
    const head = await ask('eth_getBlockByNumber', 'latest', false)
    await eventually(async () => expect(await status()).toMatchObject({ ready: true, head: { hash: head.hash } }))
    return head
  }
  /** A block for each amount, in which `sender` gives it to `other`. Resolves with the last block. */
  const mine = async (...amounts: bigint[]): Promise<Json> => {
    for (const amount of amounts) await mined(await send(transfer(amount)))
    return synced()
  }
  await synced()
  return {
    url,
    upstreams,
    ask,
    mine,
    synced,
    /** Returns a function that replaces every block after the present head. The node then forgets the old ones. */
    async markFork() {
      const snapshot = await ask('evm_snapshot')
      return async (...amounts: bigint[]) => {
        expect(await ask('evm_revert', snapshot)).toBe(true)
        return mine(...amounts)
      }
    },
    /** Leaves only the liar. */
    async loseQuorum() {
      for (const relay of honest) relay.goDown()
      await eventually(async () => expect((await status()).ready).toBe(false))
    },
    async regainQuorum() {
      for (const relay of honest) relay.recover()
      await synced()
    },
    /** The upstreams that have been caught lying or outvoted. */
    suspects: async () =>
      (await status()).upstreams.flatMap(({ name, failedChecks, dissents }) => (failedChecks + dissents ? name : [])),
  }
}
