// Whatever is changed in a beacon's reply, the light client ends on what was signed, or throws one of its own errors.
import fc from 'fast-check'
import { expect } from 'vitest'
import { MAINNET_PRESET } from '../../src/config/beacon-networks.ts'
import { type LightHeader, readBootstrap, readUpdate } from '../../src/consensus/beacon/messages.ts'
import { LightClientStore } from '../../src/consensus/beacon/store.ts'
import { toHex } from '../../src/runtime/bytes.ts'
import { Malformed, Mismatch, Unverifiable } from '../../src/verify/errors.ts'
import { type BeaconBlock, BeaconChain, committeeOf, type ForkName } from '../support/beacon/chain.ts'
import { type MadeBlock, makeChain } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { anyIndex, changedJson, type JsonChange, jsonChanges, pick } from './changes.ts'
import { fuzz } from './fuzz.ts'

const made = await makeChain({ length: 3 })

const scenes = (['capella', 'fulu', 'gloas'] as ForkName[]).map((fork) => {
  const chain = new BeaconChain({ clockSlot: 1000, forks: { [fork]: 0 } })
  const add = (index: number, slot: number) => chain.add((made[index] as MadeBlock).block, slot)
  const [checkpoint, finalized, head] = [add(0, 64), add(1, 96), add(2, 160)]
  const network = { ...MAINNET_PRESET, ...chain.network }
  const bootstrap = chain.bootstrap(checkpoint)
  const start = readBootstrap(bootstrap, network)
  return { network, checkpoint, finalized, head, bootstrap, start, update: chain.update(head) }
})

/** A committee's 512 keys would draw nearly every change, so all but two are kept out of reach. */
function changed(reply: Json, name: string, changes: readonly JsonChange[]): Json {
  const { pubkeys } = reply.data[name]
  const short = { ...reply, data: { ...reply.data, [name]: { ...reply.data[name], pubkeys: pubkeys.slice(0, 2) } } }
  const result = changedJson(short, changes)
  const keys = result?.data?.[name]?.pubkeys
  if (Array.isArray(keys)) keys.push(...pubkeys.slice(2))
  return result
}

function expectOwn(error: unknown): void {
  if (![Malformed, Mismatch, Unverifiable].some((kind) => error instanceof kind)) throw error
}

function expectOneOf({ root, slot, block }: LightHeader, ...signed: BeaconBlock[]): void {
  const real = signed.find((each) => each.root === root)
  expect([slot, block.hash]).toEqual([real?.slot, real?.execution.hash])
  expect([undefined, Number(real?.execution.number)]).toContain(block.number)
}

fuzz("a changed bootstrap gives the checkpoint's block and committee, or none", { runs: 150 }, () =>
  fc.property(anyIndex, jsonChanges, (index, changes) => {
    const { network, checkpoint, bootstrap } = pick(scenes, index)
    try {
      const read = readBootstrap(changed(bootstrap, 'current_sync_committee', changes), network)
      expectOneOf(new LightClientStore(network, checkpoint.root, read).head, checkpoint)
      const { keys, aggregateKey } = read.committee
      const { pubkeys, aggregate_pubkey } = committeeOf('honest', 0).json
      expect([...keys, aggregateKey].map((key) => toHex(key))).toEqual([...pubkeys, aggregate_pubkey])
    } catch (error) {
      expectOwn(error)
    }
  }),
)

fuzz('a changed update moves the head and finality only to what was signed', { runs: 150 }, () =>
  fc.asyncProperty(anyIndex, jsonChanges, async (index, changes) => {
    const { network, checkpoint, finalized, head, start, update } = pick(scenes, index)
    const store = new LightClientStore(network, checkpoint.root, start)
    try {
      const read = readUpdate(changed(update, 'next_sync_committee', changes), network)
      await store.apply(read)
      if (store.lastPeriod > 0)
        expect(read.nextCommittee?.keys.map((key) => toHex(key))).toEqual(committeeOf('honest', 1).json.pubkeys)
    } catch (error) {
      expectOwn(error)
    }
    expectOneOf(store.head, checkpoint, head)
    expectOneOf(store.finalized, checkpoint, finalized)
  }),
)
