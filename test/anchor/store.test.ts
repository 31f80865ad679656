// Each rule of the light client, against an update that breaks that rule alone.
import { ssz } from '@lodestar/types'
import { zeroHash } from 'viem'
import { describe, expect, test } from 'vitest'
import { MAINNET_PRESET } from '../../src/config/beacon-networks.ts'
import { readBootstrap, readUpdate } from '../../src/consensus/beacon/messages.ts'
import { LightClientStore } from '../../src/consensus/beacon/store.ts'
import { Malformed, Mismatch, Unverifiable } from '../../src/verify/errors.ts'
import {
  type BeaconBlock,
  BeaconChain,
  type BeaconOptions,
  committeeOf,
  type ForkName,
} from '../support/beacon/chain.ts'
import { hashOf, type MadeBlock, makeChain } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'

const PERIOD = 8192
const START = 3 * PERIOD + 64
const made = await makeChain({ length: 8 })
const execution = (index: number) => (made[index] as MadeBlock).block
const FALSE = hashOf('false')

function begin(options: BeaconOptions = {}) {
  const chain = new BeaconChain({ clockSlot: 6 * PERIOD, ...options })
  const network = { ...MAINNET_PRESET, ...chain.network }
  const checkpoint = chain.add(execution(0), START)
  const open = (reply: Json = chain.bootstrap(checkpoint)) =>
    new LightClientStore(network, checkpoint.root, readBootstrap(reply, network))
  const store = open()
  const finalized = chain.add(execution(1), START + 32)
  const head = chain.add(execution(2), START + 96)
  const apply = async (reply: Json) => store.apply(readUpdate(reply, network))
  const standing = () => [store.head.slot, store.finalized.slot, store.lastPeriod]
  return { chain, checkpoint, finalized, head, store, open, apply, standing }
}

const UNMOVED = [START, START, 3]

describe.each(['capella', 'deneb', 'electra', 'fulu', 'gloas'] as ForkName[])('in %s', (fork) => {
  const forks = { [fork]: 0 }

  test("an update in the form of Lodestar's types moves the head, finality and the committee", async () => {
    const { chain, head, store, apply } = begin({ forks })
    const type: Json = ssz[fork].LightClientUpdate
    await apply({ version: fork, data: type.toJson(type.fromJson(chain.update(head).data)) })
    expect(store.head).toMatchObject({
      root: head.root,
      block: { hash: execution(2).hash, number: fork === 'gloas' ? undefined : 2 },
    })
    expect([store.finalized.block.hash, store.lastPeriod]).toEqual([execution(1).hash, 4])
  })

  const setHash = (header: Json) =>
    Object.assign(header.execution ?? header, { block_hash: FALSE, execution_block_hash: FALSE })
  test.each<[string, (data: Json) => unknown]>([
    ['another attested block', (data) => setHash(data.attested_header)],
    ['another finalized block', (data) => setHash(data.finalized_header)],
    ['an empty execution branch', (data) => data.attested_header.execution_branch.fill(zeroHash)],
    ['a short execution branch', (data) => data.attested_header.execution_branch.pop()],
    ['padding that is not zero', (data) => data.finality_branch.unshift(FALSE)],
    ['another header as finalized', (data) => Object.assign(data, { finalized_header: data.attested_header })],
    ['a false finality branch', (data) => data.finality_branch.splice(2, 1, FALSE)],
    ['another next committee', (data) => Object.assign(data, { next_sync_committee: committeeOf('thief', 4).json })],
    [
      'one key changed',
      (data) => data.next_sync_committee.pubkeys.splice(511, 1, committeeOf('thief', 4).json.pubkeys[0]),
    ],
    [
      'another aggregate key',
      (data) => Object.assign(data.next_sync_committee, { aggregate_pubkey: data.next_sync_committee.pubkeys[0] }),
    ],
  ])('%s fails its proof', async (_, forge) => {
    const { chain, head, apply, standing } = begin({ forks })
    const reply = chain.update(head)
    forge(reply.data)
    await expect(apply(reply)).rejects.toEqual(new Mismatch('beaconProof'))
    expect(standing()).toEqual(UNMOVED)
  })
})

test('every field of the execution payload is held to its branch', async () => {
  const { chain, head, apply } = begin()
  for (const [name, value] of Object.entries<string>(chain.optimisticUpdate(head).data.attested_header.execution)) {
    const reply = chain.optimisticUpdate(head)
    const other = value === '0x' ? '0x00' : value.slice(0, -1) + (value.endsWith('1') ? '2' : '1')
    reply.data.attested_header.execution[name] = other
    await expect(apply(reply), name).rejects.toEqual(new Mismatch('beaconProof'))
  }
})

describe('a bootstrap', () => {
  test.each<[string, (data: Json, other: Json) => unknown]>([
    ['of another block', (data, other) => Object.assign(data, other)],
    ['with another committee', (data) => Object.assign(data, { current_sync_committee: committeeOf('thief', 3).json })],
    ['with an empty branch', (data) => data.current_sync_committee_branch.fill(zeroHash)],
    [
      'with another execution block',
      (data, other) => Object.assign(data.header, { execution: other.header.execution }),
    ],
  ])('%s is a lie', (_, forge) => {
    const { chain, checkpoint, head, open } = begin()
    const reply = chain.bootstrap(checkpoint)
    forge(reply.data, chain.bootstrap(head).data)
    expect(() => open(reply)).toThrow(new Mismatch('beaconProof'))
  })

  test.each([
    ['fulu', 3532],
    ['gloas', 1575],
  ])('in %s expires after %i epochs', (fork, epochs) => {
    const { chain, store } = begin({ forks: { [fork]: 0 } })
    expect(store.expiresAt / 1000).toBe(chain.network.genesisTime + 12 * (START + 32 * epochs))
  })
})

describe('a signature', () => {
  test.each([
    ['by another committee', { owner: 'thief' }],
    ["by another period's committee", { period: 4 }],
    ['for another fork', { version: '0x01020304' }],
    ['for another network', { genesisValidatorsRoot: FALSE }],
    ["under the library's default tag", { tag: 'BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_NUL_' }],
    ['in the slot of its own block', { signatureSlot: START + 96 }],
  ] as const)('%s is a lie', async (_, signing) => {
    const { chain, head, apply, standing } = begin()
    await expect(apply(chain.update(head, signing))).rejects.toEqual(new Mismatch('beaconSignature'))
    expect(standing()).toEqual(UNMOVED)
  })

  test.each<[string, (data: Json) => unknown]>([
    [
      'with more seats marked than signed',
      (data) => Object.assign(data.sync_aggregate, { sync_committee_bits: `0x${'ff'.repeat(64)}` }),
    ],
    [
      'that is the point at infinity',
      (data) => Object.assign(data.sync_aggregate, { sync_committee_signature: '0xc0'.padEnd(194, '0') }),
    ],
    [
      'that is no point',
      (data) => Object.assign(data.sync_aggregate, { sync_committee_signature: '0x'.padEnd(194, 'f') }),
    ],
    ['on a header with another slot', (data) => Object.assign(data.attested_header.beacon, { slot: `${START + 95}` })],
  ])('%s is a lie', async (_, forge) => {
    const { chain, head, apply, standing } = begin()
    const reply = chain.update(head)
    forge(reply.data)
    await expect(apply(reply)).rejects.toEqual(new Mismatch('beaconSignature'))
    expect(standing()).toEqual(UNMOVED)
  })

  test('needs 342 of the 512 seats, and fewer is no lie', async () => {
    const { chain, head, apply, standing } = begin()
    for (const seats of [0, 341]) await expect(apply(chain.update(head, { seats }))).rejects.toThrow(Unverifiable)
    expect(standing()).toEqual(UNMOVED)
    await apply(chain.update(head, { seats: 342 }))
    expect(standing()).toEqual([START + 96, START + 32, 4])
  })

  test('from a slot that has not begun is not taken', async () => {
    const { chain, head, apply, standing } = begin({ clockSlot: START + 90 })
    await expect(apply(chain.update(head))).rejects.toThrow(/clock/)
    expect(standing()).toEqual(UNMOVED)
  })

  test('in the first slot of a fork is under the version before it', async () => {
    const { chain, apply, store } = begin({ forks: { fulu: 0, gloas: (START + 128) / 32 } })
    const last = chain.add(execution(3), START + 127)
    const { version } = chain.network.forks[1] as Json
    await expect(apply(chain.optimisticUpdate(last, { version }))).rejects.toThrow(Mismatch)
    await apply(chain.optimisticUpdate(last))
    expect(store.head.root).toBe(last.root)
  })

  test('in the first slot of a period is by the new committee, which must be known', async () => {
    const { chain, head, apply, store } = begin()
    const last = chain.add(execution(3), 4 * PERIOD - 1)
    await expect(apply(chain.optimisticUpdate(last))).rejects.toThrow(Unverifiable)
    await apply(chain.update(head))
    await expect(apply(chain.optimisticUpdate(last, { period: 3 }))).rejects.toThrow(Mismatch)
    await apply(chain.optimisticUpdate(last))
    expect(store.head.root).toBe(last.root)
  })
})

test('a finalized block above the attested one is a lie', async () => {
  const { chain, head, apply, standing } = begin()
  await expect(apply(chain.finalityUpdate(chain.add(execution(3), START + 50, head)))).rejects.toThrow(Mismatch)
  expect(standing()).toEqual(UNMOVED)
})

test('a part with an all-zero branch is absent, whatever stands in its place', async () => {
  const { chain, head, apply, standing } = begin()
  const reply = chain.update(head)
  reply.data.finality_branch.fill(zeroHash)
  reply.data.next_sync_committee_branch.fill(zeroHash)
  await apply(reply)
  expect(standing()).toEqual([START + 96, START, 3])
})

test('the next committee is taken only once a block of the period before it is final', async () => {
  const { chain, head, apply, standing } = begin()
  await apply(chain.update(head))
  const unfinal = chain.add(execution(3), 4 * PERIOD + 5)
  await apply(chain.update(unfinal))
  expect(standing()).toEqual([4 * PERIOD + 5, START + 96, 4])
  const withoutFinality = chain.update(chain.add(execution(4), 4 * PERIOD + 200))
  withoutFinality.data.finality_branch.fill(zeroHash)
  await apply(withoutFinality)
  expect(standing()[2]).toBe(4)
  await apply(chain.update(chain.head))
  expect(standing()).toEqual([4 * PERIOD + 200, 4 * PERIOD + 5, 5])
})

test('an update from before the checkpoint gives the next committee, and moves nothing back', async () => {
  const { chain, apply, standing } = begin()
  const earlier = chain.branch(0)
  const first = earlier.add(execution(5), 3 * PERIOD)
  await apply(earlier.update(earlier.add(execution(6), 3 * PERIOD + 40, first)))
  expect(standing()).toEqual([START, START, 4])
})

test('a committee that is known is never replaced, and a past one signs nothing', async () => {
  const { chain, head, apply, standing } = begin()
  await apply(chain.update(head))
  const corrupt = Object.assign(chain.branch(), { ownerOf: (period: number) => (period > 3 ? 'thief' : 'honest') })
  await apply(corrupt.update(corrupt.add(execution(3), START + 200)))
  await expect(apply(corrupt.optimisticUpdate(corrupt.add(execution(4), 4 * PERIOD + 1)))).rejects.toThrow(Mismatch)
  chain.add(execution(5), 4 * PERIOD)
  await apply(chain.update(chain.add(execution(6), 4 * PERIOD + 64)))
  await expect(apply(chain.optimisticUpdate(chain.add(execution(7), 4 * PERIOD + 70), { period: 3 }))).rejects.toThrow(
    Mismatch,
  )
  expect(standing()).toEqual([4 * PERIOD + 64, 4 * PERIOD, 5])
})

test.each(['capella', 'fulu'] as const)("a reply in Gloas's form may finalize a block of %s", async (fork) => {
  const { chain, finalized, head, apply, store } = begin({ forks: { [fork]: 0, gloas: (START + 64) / 32 } })
  await apply(chain.update(head))
  expect(store.finalized).toMatchObject({ root: (finalized as BeaconBlock).root, block: { hash: execution(1).hash } })
})

test('a reply from a fork that is not listed is no lie, and says what to do', async () => {
  const { chain, head, apply } = begin()
  await expect(apply({ ...chain.update(head), version: 'heze' })).rejects.toThrow(/anchor.network.forks/)
})

test('a reply without its version is read, and one that lacks a field is malformed', async () => {
  const { chain, head, apply, store } = begin()
  await expect(apply({ data: { ...chain.update(head).data, signature_slot: '1e3' } })).rejects.toThrow(Malformed)
  await apply({ data: chain.update(head).data })
  expect(store.head.root).toBe(head.root)
})

test('a checkpoint from the future is not taken, as when the length of a slot is set wrong', () => {
  expect(() => begin({ clockSlot: START - 5 })).toThrow('from the future')
})
