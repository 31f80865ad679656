// What a quorum, a single provider or a beacon might try against an anchored chain.
import { expect, onTestFinished, test, vi } from 'vitest'
import { BeaconChain } from '../support/beacon/chain.ts'
import { extend, hashOf, type MadeBlock, makeChain, tipOf } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { chainOver, eventually, type Json, startProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { afterPolls, busy, move, teach } from '../support/world.ts'
import { HEAD_SLOT, STRICT, serves, signedChain, startServers, startStage } from './stage.ts'

const honest = await makeChain({ length: 21, contents: busy })
const long = await extend(honest, 200)
const gnosis = await makeChain({ chainId: 100, firstNumber: 40_000_000, length: 21, contents: busy })
const at = (number: number, chain = long) => chain[number] as MadeBlock
const PROVEN = { ...STRICT, minAssurance: 'proven' }

/** For a moment, the liars' newest block lists a transaction under an empty root. */
async function showHidden(liars: Json[], _proxy: Json) {
  const { block } = tipOf(await extend(gnosis, 1, { transactions: [] }))
  const undo = liars.map(({ node }) =>
    node.alter('eth_getBlockByNumber', (_: Json, [tag]: Json) =>
      tag === 'latest' ? { ...block, transactions: [hashOf('made up')] } : undefined,
    ),
  )
  await afterPolls(liars)
  for (const each of undo) each()
  await afterPolls(liars)
}

test('a quorum cannot forge the receipts of a signed block on Gnosis', async () => {
  const { proxy, providers } = await startStage(gnosis, signedChain(gnosis), { settings: STRICT })
  await serves(proxy, tipOf(gnosis), 'consensus', 'latest')
  const liars = providers.slice(0, 2)
  await showHidden(liars, proxy)
  for (const { node } of liars)
    node.alter(
      'eth_getBlockReceipts',
      (receipts) => void Object.assign(receipts[0].logs[0], { data: hashOf('forged') }),
    )
  const made = at(15, gnosis)
  const { result, basis, assurance, error } = await proxy.call('eth_getBlockReceipts', made.block.number)
  expect({ data: result?.[0].logs[0].data, basis, assurance, error }).toMatchObject({
    data: made.receipts[0]?.logs[0]?.data,
    assurance: 'proven',
    basis: 'consensus',
  })
})

test('a quorum cannot stop signed blocks from being read under minAssurance proven', async () => {
  const { proxy, providers } = await startStage(gnosis, signedChain(gnosis), { settings: PROVEN })
  await serves(proxy, tipOf(gnosis), 'consensus', 'latest')
  await showHidden(providers.slice(0, 2), proxy)
  expect((await proxy.call('eth_getBlockByNumber', 'latest', false)).error).toBeUndefined()
})

test('votes on two old blocks do not halt an anchored chain', async () => {
  const forged = await extend(honest.slice(0, 10), 1, { salt: 'forged' })
  const { proxy, providers } = await startStage(long, signedChain(long))
  await serves(proxy, at(216), 'consensus', 'finalized')
  for (const { node } of providers.slice(0, 2))
    node.alter('eth_getBlockByNumber', (_, [name]) =>
      name === '0xa' ? { ...tipOf(forged).block, transactions: [] } : undefined,
    )
  await proxy.call('eth_getBlockByNumber', '0xa', false)
  await proxy.call('eth_getBlockByNumber', '0xb', false)
  expect((await proxy.call('eth_blockNumber')).error).toBeUndefined()
})

test('a quorum does not halt a restarted chain whose beacon answers late', async () => {
  const state = { dir: tempFolder() }
  const { proxy, providers, beacons, chain } = await startStage(honest, signedChain(honest), { root: { state } })
  await serves(proxy, at(16), 'consensus', 'finalized')
  await proxy.close()
  move(await extend(honest.slice(0, 5), 20, { salt: 'forged' }), providers[0], providers[1])
  beacons[0].failure = 503
  const again = await startProxy({ chains: [chain], state })
  await again.until('held to the saved block', ({ reason }) => /contradicts/.test(reason ?? ''))
  beacons[0].failure = undefined
  await serves(again, at(20), 'consensus', 'latest')
})

test('a signed orphan is not served at a finalized height', async () => {
  const orphaned = await extend(honest.slice(0, 20), 1, { salt: 'orphan', contents: busy })
  const signed = signedChain(orphaned, { clockSlot: HEAD_SLOT + 400 })
  const settings = { ...PROVEN, maxHeadAge: '2h', family: 'ethereum' }
  const { proxy, providers, beacons } = await startStage(orphaned, signed, { providerCount: 1, settings })
  await serves(proxy, tipOf(orphaned), 'consensus', 'latest')
  // The real chain finalizes another block 20. The provider supplies that, and holds back what is above it.
  const real = signed.branch(signed.blocks.length - 1)
  const final = real.add(at(20).block, HEAD_SLOT + 1)
  real.add(at(200).block, HEAD_SLOT + 96, final)
  move(honest, providers[0])
  beacons[0].chain = real
  await proxy.until('told of the new block', () =>
    providers[0].node.calls.some(({ params }) => params[0] === at(200).block.hash),
  )
  await afterPolls(providers, 5)
  const read = async () => {
    const { result, basis, assurance, error } = await proxy.call('eth_getBlockByNumber', '0x14', false)
    return error?.message ?? `${result.hash === at(20).block.hash ? 'real' : 'ORPHAN'} ${basis} ${assurance}`
  }
  // All honest again, more than a walk later.
  move(long, providers[0])
  real.add(at(220).block, HEAD_SLOT + 300, real.add(at(140).block, HEAD_SLOT + 200))
  await serves(proxy, at(140), 'consensus', 'finalized')
  const after = await read()
  const next = (await proxy.call('eth_getBlockByNumber', '0x15', false)).error?.message
  expect({ after, next }).toEqual({ after: 'real consensus proven' })
})

test('a reload does not take one provider without the settings that make it safe', async () => {
  const { proxy, providers, anchor } = await startStage(honest, signedChain(honest))
  await serves(proxy, at(20), 'consensus', 'latest')
  const alone = chainOver([providers[0]], { chainId: at(0).chainId, maxHeadAge: '10m', anchor, ...PROVEN })
  expect(() => proxy.reload({ chains: [alone] })).toThrow('needs a restart')
  expect(await proxy.status()).toMatchObject({ quorum: 2, operators: 3 })
})

test('one provider cannot add fields to proven answers on Gnosis', async () => {
  const prepare = ({ providers: [{ node }] }: Json) => {
    node.alter(
      ['eth_getBlockByNumber', 'eth_getBlockByHash'],
      (block: Json) => block && { ...block, l1BlockNumber: '0x666' },
    )
    node.alter('eth_getBlockReceipts', (all: Json) =>
      all.map((each: Json) => ({ ...each, l1Fee: '0x666', success: false })),
    )
  }
  const { proxy } = await startStage(gnosis, signedChain(gnosis), { providerCount: 1, settings: PROVEN, prepare })
  await serves(proxy, tipOf(gnosis), 'consensus', 'latest')
  const block = await proxy.call('eth_getBlockByNumber', at(15, gnosis).block.number, false)
  const { result, basis, assurance } = await proxy.call('eth_getBlockReceipts', 'latest')
  expect([block.result.l1BlockNumber, result[0].l1Fee, result[0].success, basis, assurance]).toEqual([
    undefined,
    undefined,
    undefined,
    'consensus',
    'proven',
  ])
})

test('methods.agreed does not label an unsigned block consensus', async () => {
  const settings = { ...STRICT, methods: { agreed: ['eth_getHeaderByNumber'] } }
  const { proxy, providers } = await startStage(honest, signedChain(honest), { settings })
  await serves(proxy, at(20), 'consensus', 'latest')
  teach('eth_getHeaderByNumber', { number: '0x99', hash: hashOf('forged') }, ...providers)
  expect((await proxy.call('eth_getHeaderByNumber', '0x99')).error?.data).toEqual({ reason: 'belowMinBasis' })
})

test('a subscription goes on after a gap, where no upstream offers proofs', async () => {
  const signed = signedChain(honest, { clockSlot: HEAD_SLOT + 400 })
  const { proxy, providers } = await startStage(honest, signed, { settings: { ...STRICT, maxHeadAge: '2h' } })
  await serves(proxy, at(20), 'consensus', 'latest')
  const socket = await connect(proxy.url)
  const heads = await socket.subscribe('newHeads')
  move(long, ...providers)
  signed.add(at(220).block, HEAD_SLOT + 300, signed.add(at(216).block, HEAD_SLOT + 200))
  await serves(proxy, at(220), 'consensus', 'latest')
  await eventually(() =>
    expect(heads.events().map(({ hash }) => hash)).toEqual(long.slice(21).map(({ block }) => block.hash)),
  )
})

test('one lying beacon cannot set a restart back to the configured checkpoint', async () => {
  const signed = new BeaconChain({ clockSlot: HEAD_SLOT + 8, epochsPerPeriod: 4 })
  for (const [index, { block }] of honest.entries()) signed.add(block, HEAD_SLOT - 32 * (20 - index))
  const state = { dir: tempFolder() }
  const { chain, beacons } = await startServers(honest, signed, { settings: STRICT, beaconCount: 2 })
  const proxy = await startProxy({ chains: [chain], state })
  await serves(proxy, at(18), 'consensus', 'finalized')
  await proxy.close()
  const [liar, good] = beacons
  liar.chain = signed.branch(1)
  // The honest one was synced from a recent checkpoint, so it lacks the first periods, and comes up a moment later.
  good.alter = (reply, route) =>
    route === 'updates' ? reply.filter((each: Json) => each.data.attested_header.beacon.slot > HEAD_SLOT - 200) : reply
  good.failure = 503
  const again = await startProxy({ chains: [chain], state })
  await again.until('started', ({ anchor }) => !!anchor?.signed)
  expect((await again.status()).finalized?.number).toBe(18)
  good.failure = undefined
  await serves(again, at(20), 'consensus', 'latest')
})

test.each([[{}], [STRICT]])(
  'a wallet that polls for a receipt gets no error before its block is signed, with %j',
  async (settings) => {
    const ahead = await extend(honest, 1, { contents: busy })
    const signed = signedChain(honest)
    const { proxy } = await startStage(ahead, signed, { settings })
    await serves(proxy, at(20), 'consensus')
    const hash = tipOf(ahead).block.transactions[0]?.hash
    const early = await proxy.call('eth_getTransactionReceipt', hash)
    signed.add(tipOf(ahead).block)
    await eventually(async () => expect((await proxy.call('eth_getTransactionReceipt', hash)).basis).toBe('consensus'))
    expect(early.error).toBeUndefined()
  },
)

test('the log says when beacons that have stopped let the anchor go down', async () => {
  const { proxy } = await startStage(honest, signedChain(honest))
  await serves(proxy, at(20), 'consensus', 'latest')
  const { now } = Date
  const later = vi.spyOn(Date, 'now').mockImplementation(() => now() + 3_600_000)
  onTestFinished(() => later.mockRestore())
  const lines = () => proxy.log.map(({ msg }) => msg).filter((msg) => msg.startsWith('the anchor is'))
  await eventually(() => expect(lines()).toEqual(['the anchor is up', expect.stringMatching(/down: .* s old/)]))
})
