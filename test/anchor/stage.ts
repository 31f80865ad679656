// Providers and beacons of one chain, with the proxy before them.
import { expect, onTestFinished } from 'vitest'
import { BeaconChain, type BeaconOptions } from '../support/beacon/chain.ts'
import { FakeBeacon } from '../support/beacon/server.ts'
import type { MadeBlock } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, eventually, startProxy, type TestProxy } from '../support/proxy.ts'

export const STRICT = { minBasis: 'consensus' }
/** The first slot of an epoch. */
export const HEAD_SLOT = 96_000
/** How far below the signed head the finalized block is. */
export const FINALITY = 4

/** Signs the last blocks of the chain, 16 slots apart, so that the fifth from the end is finalized. */
export function signedChain(blocks: readonly MadeBlock[], options: BeaconOptions = {}): BeaconChain {
  const chain = new BeaconChain({ clockSlot: HEAD_SLOT + 8, ...options })
  const signed = blocks.slice(-FINALITY - 3)
  for (const [index, { block }] of signed.entries()) chain.add(block, HEAD_SLOT - 16 * (signed.length - 1 - index))
  return chain
}

export interface StageOptions {
  providerCount?: number
  beaconCount?: number
  settings?: object
  root?: object
  prepare?: (parts: Pick<Stage, 'providers' | 'beacons'>) => unknown
}

export type Stage = Awaited<ReturnType<typeof startServers>>

export async function startServers(blocks: readonly MadeBlock[], signed: BeaconChain, options: StageOptions = {}) {
  const { providerCount = 3, beaconCount = 1, settings } = options
  const providers = (await Promise.all(
    Array.from({ length: providerCount }, () => FakeProvider.start(blocks, { finalityDepth: 2 })),
  )) as [FakeProvider, FakeProvider, FakeProvider]
  const beacons = (await Promise.all(Array.from({ length: beaconCount }, () => FakeBeacon.start(signed)))) as [
    FakeBeacon,
    FakeBeacon,
    FakeBeacon,
  ]
  for (const server of [...providers, ...beacons]) onTestFinished(() => server.close())
  const beacon = beacons.map(({ url }, index) => ({ name: 'xyz'[index], url }))
  const anchor = { beacon, checkpoint: signed.checkpoint, network: signed.network }
  const chain = chainOver(providers, { chainId: blocks[0]?.chainId, maxHeadAge: '10m', anchor, ...settings })
  return { providers, beacons, chain, anchor }
}

export async function startStage(blocks: readonly MadeBlock[], signed: BeaconChain, options: StageOptions = {}) {
  const stage = await startServers(blocks, signed, options)
  options.prepare?.(stage)
  return { ...stage, proxy: await startProxy({ chains: [stage.chain], ...options.root }) }
}

/** Waits until the tag or number gives this block on this basis. */
export function serves(proxy: TestProxy, { block }: MadeBlock, basis: string, name: string = block.number) {
  return eventually(async () => {
    const { result, error, basis: given } = await proxy.call('eth_getBlockByNumber', name, false)
    expect([result?.hash ?? error?.message, given]).toEqual([block.hash, basis])
  })
}
