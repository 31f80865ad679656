import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { bls12_381 as bls } from '@noble/curves/bls12-381.js'
import { MAINNET_PRESET } from '../src/config/beacon-networks.ts'
import { readBootstrap, readUpdate } from '../src/consensus/beacon/messages.ts'
import { LightClientStore } from '../src/consensus/beacon/store.ts'
import { BeaconChain, SEATS, SLOTS_PER_EPOCH } from '../test/support/beacon/chain.ts'
import { FakeBeacon } from '../test/support/beacon/server.ts'
import type { HeaderJson } from '../test/support/chain.ts'
import { Client, hex, type Request } from './rig/client.ts'
import { median, report, timed } from './rig/figures.ts'
import { FIRST } from './rig/long-chain.ts'
import { compareCachedRates } from './rig/pairs.ts'
import { configFile, type Providers, type Server, startProviders, startProxy } from './rig/rig.ts'

const BLOCKS = 10
const UPDATES = 40
const ROUNDS = 3
/** On mainnet some 2% of the seats miss a slot. */
const SIGNING = { seats: SEATS - 12 }
/** A month of mainnet has 27 periods. These are half as long, since a checkpoint of that age is refused. */
const MONTH = { periods: 27, epochsPerPeriod: 128 } as const

export async function benchAnchor(): Promise<void> {
  const providers = await startProviders(BLOCKS)
  const client = new Client(providers.urls[0] as string)
  const headerAt = async (id: string): Promise<HeaderJson> =>
    JSON.parse(String(await client.call('eth_getBlockByNumber', id, false))).result
  const [old, latest] = [await headerAt(hex(FIRST)), await headerAt('latest')]
  await client.close()
  await oneUpdate(latest)

  const period = MONTH.epochsPerPeriod * SLOTS_PER_EPOCH
  const chain = new BeaconChain({ clockSlot: MONTH.periods * period + 200, epochsPerPeriod: MONTH.epochsPerPeriod })
  const starts = Array.from({ length: MONTH.periods + 1 }, (_, index) => {
    const start = chain.add(old, index * period + SLOTS_PER_EPOCH)
    chain.add(old, start.slot + 2 * SLOTS_PER_EPOCH)
    return start.root
  })
  chain.add(latest, chain.clockSlot - 1)
  const beacon = await FakeBeacon.start(chain)
  beacon.signing = SIGNING
  const startFrom = (checkpoint: string | undefined): Promise<Server> =>
    startAnchored(providers, { beacon: [beacon.url], checkpoint, network: chain.network })
  await catchUp(
    () => startFrom(starts[0]),
    () => startFrom(starts.at(-1)),
  )

  for (const request of [['eth_blockNumber'], ['eth_getBlockReceipts', 'latest']] as Request[]) {
    const figure = { name: `Cached ${request[0]}, anchored`, atLeast: 0.95 }
    await compareCachedRates(
      figure,
      request,
      () => startFrom(starts.at(-1)),
      () => startProxy(configFile(providers, { chainId: 1 })),
    )
  }
  await beacon.close()
  providers.stop()
}

/** From the reply's text to the new head. The baseline is the least that the library needs: one key, one signature. */
async function oneUpdate(block: HeaderJson): Promise<void> {
  const chain = new BeaconChain({ clockSlot: 1000 })
  const network = { ...MAINNET_PRESET, ...chain.network }
  const checkpoint = chain.add(block, 1)
  const store = new LightClientStore(network, checkpoint.root, readBootstrap(chain.bootstrap(checkpoint), network))
  const { secretKey, publicKey } = bls.longSignatures.keygen()
  const signature = bls.longSignatures.sign(bls.longSignatures.hash(secretKey), secretKey).toBytes()
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let index = 0; index < UPDATES; index++) {
    const text = JSON.stringify(chain.optimisticUpdate(chain.add(block), SIGNING))
    ours.push(await timed(() => store.apply(readUpdate(JSON.parse(text), network))))
    assert.equal(store.head.root, chain.head.root)
    const key = publicKey.toBytes()
    baseline.push(await timed(() => bls.longSignatures.verify(signature, bls.longSignatures.hash(secretKey), key)))
  }
  report({ name: 'CPU for one update', unit: 'ms', ours: median(ours), baseline: median(baseline), by: 'ratio' })
}

/** All the process's CPU until it has the signed head, against a start from a checkpoint of the present period. */
async function catchUp(startOld: () => Promise<Server>, startNew: () => Promise<Server>): Promise<void> {
  const cpuOf = async (proxy: Server): Promise<number> => {
    const { cpuMs } = await proxy.usage()
    await proxy.stop()
    return cpuMs
  }
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let round = 0; round < ROUNDS; round++) {
    ours.push(await cpuOf(await startOld()))
    baseline.push(await cpuOf(await startNew()))
  }
  report({
    name: "CPU for a month's catch-up",
    unit: 'ms',
    ours: median(ours),
    baseline: median(baseline),
    by: 'difference',
  })
}

async function startAnchored(providers: Providers, anchor: object): Promise<Server> {
  const proxy = await startProxy(configFile(providers, { chainId: 1, maxHeadAge: '1h', anchor }))
  const isUp = async (): Promise<boolean> => /"up": ?true/.test(await (await fetch(`${proxy.url}/status`)).text())
  for (let tries = 0; !(await isUp()); tries++) {
    assert(tries < 300, 'the anchor did not come up')
    await sleep(200)
  }
  return proxy
}
