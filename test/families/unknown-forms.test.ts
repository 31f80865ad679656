// Blocks of a form that the rules lack: voted on off Ethereum, refused on it, and never on one upstream's word.

import { RLP } from '@ethereumjs/rlp'
import { type Hex, zeroAddress, zeroHash } from 'viem'
import { describe, expect, test } from 'vitest'
import { referenceBloom, referenceKeccak } from '../support/chain/reference.ts'
import { addressOf, hashOf, type MadeBlock, makeChain } from '../support/chain.ts'
import type { FakeProvider } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { afterPolls, hashOfTip, logsIn, move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'
import {
  arbitrumChain,
  novelHeaderChain,
  novelTypeChain,
  opaqueChain,
  opChain,
  SYNC_LOG,
  UNKNOWN_ID,
  unrootedChain,
} from './chains.ts'
import {
  at,
  expectRefused,
  expectServed,
  forge,
  LOG,
  NO_SIGNATURE,
  read,
  set,
  signed,
  tamper,
  unsigned,
} from './forge.ts'

const BASE = 8453
const stranger = addressOf('stranger')
const plain = (chainId: number, more = {}) =>
  forge({ chainId, fork: 'london', items: async (number) => [await signed(chainId, number)], ...more })

/** A deposit that hashes one more field than the OP Stack's. */
const ownDeposit = (number: number) => ({
  ...unsigned(0x7e, [hashOf(number), stranger, TOKEN, 0, 0, 0, 0, 7, '0x'], {
    sourceHash: hashOf(number),
    from: stranger,
    to: TOKEN,
    ethValue: '0x7',
  }),
  logs: [LOG],
})

/** A legacy transaction with no signature, as Sonic's own. */
function internal(number: number) {
  const envelope = RLP.encode([number, 0, 0, TOKEN, 0, '0x', 0, 0, 0])
  const nonce = `0x${number.toString(16)}`
  const json = { ...NO_SIGNATURE, type: '0x0', nonce, from: zeroAddress, to: TOKEN, hash: referenceKeccak(envelope) }
  return { envelope, json, logs: [LOG] }
}

const hashedFee = async (number: number) => ({
  ...(await signed(UNKNOWN_ID, number, { baseFee: '0x7' })),
  trailer: [7],
})

const FORMS: [string, MadeBlock[], string][] = [
  ['a new type on a known chain', await novelTypeChain(BASE), 'transaction type 0x5b'],
  ['a new type on an unknown chain', await novelTypeChain(UNKNOWN_ID), 'transaction type 0x5b'],
  ['a new header field on a known chain', await novelHeaderChain(56), 'a header layout'],
  ['a new header field on an unknown chain', await novelHeaderChain(UNKNOWN_ID), 'a header layout'],
  ['an OP Stack chain that is not listed', await opChain('Jovian', { chainId: UNKNOWN_ID }), 'transaction type 0x7e'],
  ['an Orbit chain that is not listed', await arbitrumChain({ chainId: UNKNOWN_ID }), 'transaction type 0x6a'],
  ['a listed chain whose hashes never hold', await opaqueChain({ chainId: 34443, shown: {} }), 'a header layout'],
  ['a chain whose hashes never hold', await opaqueChain({ chainId: UNKNOWN_ID, shown: {} }), 'a header layout'],
  [
    'a listed chain that has left its stack',
    await forge({ chainId: 252, fork: 'london', items: (n) => [ownDeposit(n)] }),
    'a layout of transaction type 0x7e',
  ],
]

const warningsIn = (log: Json[]) => log.filter(({ msg }) => /^a quorum shows/.test(msg))

describe.each(FORMS)('%s', (_, chain, form) => {
  test('is served as agreed, told once, and nobody is named a liar', async () => {
    const { proxy } = await startWorld(chain)
    for (const number of [2, 3]) await expectServed(proxy, at(chain, number), 'agreed')
    expect(await proxy.status()).toMatchObject({ ready: true, unknownForms: [{ form, outcome: 'voted' }] })
    expect(warningsIn(proxy.log)).toHaveLength(1)
    expect([...proxy.lies(), ...proxy.dissents()]).toEqual([])
  })

  test('is not changed by the upstream that is asked first', async () => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    tamper('transactions', set(-1, { value: '0xbad' }), a)
    tamper('receipts', set(-1, { logs: [] }), a)
    await expectServed(proxy, at(chain, 2), 'agreed')
  })

  test('is refused under minAssurance: proven, and the chain is not ready', async () => {
    const { proxy } = await startWorld(chain, { settings: { minAssurance: 'proven', timeout: '1s' }, waits: false })
    expect((await proxy.call('eth_getBlockByNumber', 'latest', true)).error?.code).toBe(-32002)
    expect(await proxy.status()).toMatchObject({ ready: false, unknownForms: [{ form, outcome: 'refused' }] })
    expect(proxy.lies()).toEqual([])
  })
})

test.each([
  ['a signature that names no sender', 'transactions', (number: number) => [internal(number)]],
  ['a receipt layout', 'receipts', async (number: number) => [await hashedFee(number)]],
] as const)('%s is voted on', async (form, part, items) => {
  const chain = await forge({ chainId: UNKNOWN_ID, fork: 'london', items })
  const { proxy } = await startWorld(chain)
  expect((await read(proxy, part, '0x2')).assurance).toBe('agreed')
  await expectServed(proxy, at(chain, 2), 'agreed')
  expect((await proxy.status()).unknownForms).toMatchObject([{ form }])
  expect(proxy.lies()).toEqual([])
})

test('withdrawals on a listed OP Stack chain are voted on', async () => {
  const chain = await makeChain({ chainId: 34443, length: 3, withdrawals: 2 })
  const { proxy } = await startWorld(chain)
  expect(await proxy.call('eth_getBlockByNumber', '0x2', true)).toMatchObject({
    result: at(chain, 2).block,
    assurance: 'agreed',
  })
  expect(proxy.lies()).toEqual([])
})

test('a transaction without a signature may have a hash of another kind, as when Anvil impersonates', async () => {
  const item = (number: number) => ({
    ...internal(number),
    json: { ...internal(number).json, gasPrice: '0x0', hash: hashOf(number) },
  })
  const chain = await forge({ chainId: 31337, fork: 'london', items: (number) => [item(number)] })
  const { proxy } = await startWorld(chain)
  const reply = await proxy.call('eth_getTransactionReceipt', hashOf(2))
  expect([reply.result, reply.assurance, proxy.lies()]).toEqual([at(chain, 2).receipts[0], 'agreed', []])
})

describe('a lie is no unknown form', () => {
  test.each([BASE, UNKNOWN_ID])('on chain %i, one upstream cannot bring about a vote', async (chainId) => {
    const chain = await plain(chainId)
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    tamper('transactions', set(0, { type: '0x5b', value: '0xbad' }), a)
    await expectServed(proxy, at(chain, 2), 'proven')
    expect([proxy.lies(), (await proxy.status()).unknownForms]).toEqual([['a transactionsRoot'], []])
  })

  test('one reply that verifies beats a quorum with an unknown form', async () => {
    const chain = await plain(UNKNOWN_ID)
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(c)
    tamper('transactions', set(0, { type: '0x5b', value: '0xbad' }), a, b)
    await expectServed(proxy, at(chain, 2), 'proven')
  })

  test('two unknown forms are no quorum', async () => {
    const { proxy, providers } = await startWorld(await plain(UNKNOWN_ID))
    for (const [index, provider] of providers.entries())
      tamper('transactions', set(0, { type: `0x5${index}`, value: '0xbad' }), provider)
    expectRefused(await read(proxy, 'transactions', '0x2'), 'unverifiable')
  })

  test.each([
    ['a changed amount', 'transactions', { value: '0xbad' }],
    ['a false type on an ordinary transaction', 'transactions', { type: '0x5b' }],
    ['a false type on its receipt', 'receipts', { type: '0x5b', logs: [] }],
    ['a dropped log', 'receipts', { logs: [] }],
  ] as const)('%s is refused on an unknown chain, though all tell it', async (_, part, lie) => {
    const { proxy, providers } = await startWorld(await plain(UNKNOWN_ID))
    tamper(part, set(0, lie), ...providers)
    expectRefused(await read(proxy, part, '0x2'), 'verificationFailed')
  })

  test('nor is a garbled value', async () => {
    const { proxy, providers } = await startWorld(await plain(UNKNOWN_ID), { settings: { timeout: '1s' } })
    tamper('transactions', set(0, { to: 7 }), ...providers)
    expect((await read(proxy, 'transactions', '0x2')).error?.code).toBe(-32002)
  })

  test('nor is a header that misses its hash with known keys, once the chain is seen to hash', async () => {
    const chain = await plain(UNKNOWN_ID)
    Object.assign(at(chain, 2).block, { miner: stranger })
    const { proxy } = await startWorld(chain)
    expectRefused(await read(proxy, 'transactions', '0x2'), 'verificationFailed')
  })

  test.each<[string, MadeBlock[] | Promise<MadeBlock[]>, object]>([
    ['Arbitrum', arbitrumChain(), {}],
    ['BNB Chain', plain(56, { shown: { milliTimestamp: '0x1' } }), {}],
    ['Base', plain(BASE, { shown: { timestampMs: '0x1' } }), {}],
    ['an unknown chain with keys of its own', plain(UNKNOWN_ID, { shown: { epoch: '0x1' } }), {}],
    ['Ethereum, behind a planted key', plain(1), { planted: '0x1' }],
  ])('a forged header is counted on %s', async (_, chain, planted) => {
    const forging = (block: Json) => ({ ...block, ...planted, stateRoot: hashOf('forged') })
    const { proxy } = await startWorld(await chain, { prepare: ([a]) => a.node.alter('eth_getBlockByNumber', forging) })
    await eventually(() => expect(proxy.lies()).toEqual(['a blockHash']))
  })
})

describe("one upstream's header", () => {
  const alterHeaders = ({ node }: FakeProvider, edit: (block: Json) => Json) => {
    for (const by of ['Number', 'Hash']) node.alter(`eth_getBlockBy${by}`, (block) => block && edit(block))
  }

  test.each([
    [56, 'prague', 'blockAccessListHash'],
    [UNKNOWN_ID, 'london', 'withdrawalsRoot'],
  ] as const)("cannot pass a fork's new field off as Ethereum's next, on chain %i", async (chainId, fork, name) => {
    const before = await plain(chainId, { fork, length: 1 })
    const header = { parentHash: hashOfTip(before) }
    const chain = [...before, ...(await novelHeaderChain(chainId, { fork, first: 2, length: 1, header }))]
    const { proxy, providers } = await startWorld(before)
    alterHeaders(providers[0], ({ validatorsRoot, ...block }) => ({
      ...block,
      ...(validatorsRoot && { [name]: validatorsRoot }),
    }))
    move(chain, providers[0])
    await afterPolls(providers)
    move(chain, ...providers)
    await proxy.reaches(hashOfTip(chain))
    await expectServed(proxy, at(chain, 2), 'agreed')
  })

  test('that alone hashes does not make liars of the others', async () => {
    const chain = await plain(UNKNOWN_ID, {
      fork: 'berlin',
      length: 5,
      items: () => [],
      shown: { baseFeePerGas: '0x0' },
    })
    const { proxy, providers } = await startWorld(chain.slice(0, 3))
    alterHeaders(providers[0], (block) => ({ ...block, baseFeePerGas: undefined }))
    move(chain.slice(0, 4), providers[0])
    await afterPolls(providers)
    for (const blocks of [chain.slice(0, 4), chain]) {
      move(blocks, ...providers)
      await proxy.reaches(hashOfTip(blocks))
    }
    await expectServed(proxy, at(chain, 4), 'agreed')
    expect(proxy.lies()).toEqual([])
  })

  test('of an unknown form does not end the search for a hash that another has pruned', async () => {
    const chain = await makeChain({ chainId: 56, length: 20 })
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain, { finalityDepth: 1 })
    const { hash } = at(chain, 3).block
    slowDown(b)
    let asked = 0
    a.node.alter('eth_getBlockByHash', (block) => (asked++ > 0 ? null : { ...block, gasUsed: '0x1', planted: '0x1' }))
    teach('eth_getBlockByHash', null, c)
    expect(await proxy.call('eth_getBlockByHash', hash, false)).toMatchObject({ result: { hash }, assurance: 'proven' })
  })
})

describe('what no root covers', () => {
  const syncLogs = { address: SYNC_LOG.address, fromBlock: '0xe' }

  test.each<[string, number, number, object]>([
    ['HyperEVM', 999, 2, {}],
    ['HyperEVM, under empty roots', 999, 0, {}],
    ['a listed OP Stack chain, under empty roots', 34443, 0, {}],
    ['an unknown chain without a state root', UNKNOWN_ID, 2, { header: { stateRoot: zeroHash } }],
    ['an unknown chain, under empty roots', UNKNOWN_ID, 0, {}],
  ])('is not proven absent on %s', async (_, chainId, count, more) => {
    const chain = await unrootedChain(chainId, count, more)
    const { proxy } = await startWorld(chain)
    expect(await proxy.call('eth_getLogs', syncLogs)).toMatchObject({ result: [SYNC_LOG], assurance: 'agreed' })
    await expectServed(proxy, at(chain, 16), 'agreed')
    expect(proxy.lies()).toEqual([])
  })

  test('once seen on an unknown chain, stops every bloom from ruling logs out', async () => {
    const chain = await unrootedChain(UNKNOWN_ID)
    const { proxy } = await startWorld(chain)
    await expectServed(proxy, at(chain, 16), 'agreed')
    const reply = await proxy.call('eth_getLogs', { ...syncLogs, toBlock: '0xf' })
    expect([reply.result, reply.assurance, proxy.lies()]).toEqual([[], 'agreed', []])
  })

  test('is refused under minAssurance: proven, and not shown as empty', async () => {
    const { proxy } = await startWorld(await unrootedChain(UNKNOWN_ID, 0), { settings: { minAssurance: 'proven' } })
    for (const number of ['0x10', '0x11'] as const)
      expectRefused(await read(proxy, 'transactions', number), 'belowMinAssurance')
    expect(proxy.lies()).toEqual([])
  })

  test('is found in a wide range, though the bloom rules it out', async () => {
    const { proxy } = await startWorld(await unrootedChain(UNKNOWN_ID), { settings: { logs: { provenRange: 1 } } })
    expect(await proxy.call('eth_getLogs', syncLogs)).toMatchObject({ result: [SYNC_LOG], assurance: 'agreed' })
    expect(proxy.lies()).toEqual([])
  })

  test('is found by hash, though the first upstream hides it', async () => {
    const chain = await unrootedChain(UNKNOWN_ID)
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    tamper('transactions', (items) => items.splice(2), a)
    teach('eth_getTransactionByHash', null, a)
    const hidden = at(chain, 16).block.transactions[2]
    expect(await proxy.call('eth_getTransactionByHash', hidden?.hash)).toMatchObject({
      result: hidden,
      assurance: 'agreed',
    })
    expect(proxy.lies()).toEqual([])
  })

  test('a blank bloom rules nothing out on an unknown chain', async () => {
    const chain = await plain(UNKNOWN_ID, { header: { logsBloom: referenceBloom([]) } })
    const reply = await (await startWorld(chain)).proxy.call('eth_getLogs', { address: TOKEN, fromBlock: '0x1' })
    expect(reply).toMatchObject({ result: logsIn(chain), assurance: 'agreed' })
  })

  test("an empty block keeps the chain's own fields", async () => {
    const chain = await plain(UNKNOWN_ID, { items: () => [], shown: { epoch: '0x7' } })
    await expectServed((await startWorld(chain)).proxy, at(chain, 2), 'proven')
  })

  test.each([UNKNOWN_ID, 324])("a fee history of the chain's own shape is voted on, on chain %i", async (chainId) => {
    const { proxy, providers } = await startWorld(await plain(chainId))
    const history = { oldestBlock: '0x3', baseFeePerGas: ['0x1'], gasUsedRatio: [0.99] }
    teach('eth_feeHistory', history, ...providers)
    teach('eth_feeHistory', { ...history, baseFeePerGas: ['0xbad'] }, providers[0])
    expect(await proxy.call('eth_feeHistory', '0x1', 'latest', [])).toMatchObject({
      result: history,
      assurance: 'agreed',
    })
    expect(proxy.lies()).toEqual([])
  })

  test('uncles and raw transactions of a block that is voted on are voted on too', async () => {
    const chain = await novelHeaderChain(UNKNOWN_ID)
    const { proxy, providers } = await startWorld(chain)
    teach('eth_getRawTransactionByHash', '0x02c0', ...providers)
    const replies = [
      await proxy.call('eth_getUncleCountByBlockNumber', '0x2'),
      await proxy.call('eth_getUncleByBlockNumberAndIndex', '0x2', '0x0'),
      await proxy.call('eth_getRawTransactionByHash', at(chain, 2).block.transactions[0]?.hash),
    ]
    expect(replies).toMatchObject(['0x0', null, '0x02c0'].map((result) => ({ result, assurance: 'agreed' })))
  })

  test("a chain's own fields are voted on beside the proven ones, and one upstream's are dropped", async () => {
    const items = async (number: number) => {
      const item = await signed(UNKNOWN_ID, number, { l1Fee: '0x5' })
      return [{ ...item, json: { ...item.json, queueOrigin: 'sequencer' } }]
    }
    const chain = await forge({ chainId: UNKNOWN_ID, fork: 'london', items, shown: { epoch: '0x7' } })
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    tamper('receipts', set(0, { l1Fee: '0xbad', planted: '0x1' }), a)
    a.node.alter('eth_getBlockByHash', (block) => ({ ...block, epoch: '0xbad', planted: '0x1' }))
    await expectServed(proxy, at(chain, 2), 'proven')
  })
})

describe('a fork', async () => {
  const forkAt3 = async (chainId: number, forked: typeof novelTypeChain) => {
    const before = await plain(chainId, { fork: 'prague', length: 2 })
    const header = { parentHash: hashOfTip(before) }
    return { before, after: [...before, ...(await forked(chainId, { fork: 'prague', first: 3, length: 1, header }))] }
  }

  test.each([novelTypeChain, novelHeaderChain])('off Ethereum is no outage for a subscriber %#', async (forked) => {
    const { before, after } = await forkAt3(BASE, forked)
    const { proxy, providers } = await startWorld(before)
    const logs = await (await connect(proxy.url)).subscribe('logs', {})
    const filter = await proxy.result('eth_newFilter', { address: stranger })
    move(after, ...providers)
    const expected = logsIn(after.slice(2))
    expect(await logs.atLeast(expected.length)).toEqual(expected)
    expect(await proxy.call('eth_getFilterChanges', filter)).toMatchObject({ result: [], assurance: 'agreed' })
    await expectServed(proxy, at(after, 2), 'proven')
    expect((await proxy.get('/readyz')).status).toBe(200)
  })

  test.each([novelTypeChain, novelHeaderChain])('on Ethereum is refused, and told everywhere %#', async (forked) => {
    const { before, after } = await forkAt3(1, forked)
    const { proxy, providers } = await startWorld(before, { settings: { timeout: '1s' } })
    move(after, ...providers)
    await eventually(async () => expect((await read(proxy, 'transactions', '0x3')).error?.code).toBe(-32002))
    const advice = /upgrade to a release after [\d.]+; until then "family: opaque"/
    expect((await proxy.unready()).unknownForms).toMatchObject([
      { outcome: 'refused', advice: expect.stringMatching(advice) },
    ])
    expect((await proxy.get('/readyz')).status).toBe(503)
    expect(warningsIn(proxy.log)).toMatchObject([{ msg: expect.stringMatching(advice) }])
    expect(await (await proxy.get('/metrics')).text()).toMatch(
      /^verirpc_unknown_forms_total.*outcome="refused"} [1-9]/m,
    )
    expect(await proxy.page()).toMatch(/which verirpc does not know, so it is refused. If the chain has forked/)
    expect(proxy.lies()).toEqual([])
  })

  test('the chain is ready again, with no request, once its newest block can be served', async () => {
    const { after } = await forkAt3(1, novelTypeChain)
    const later = await plain(1, {
      fork: 'prague',
      first: 4,
      length: 1,
      header: { parentHash: hashOfTip(after) as Hex },
    })
    const { proxy, providers } = await startWorld(after, { settings: { timeout: '1s' } })
    expectRefused(await read(proxy, 'receipts', '0x3'), 'unverifiable')
    expect(await proxy.status()).toMatchObject({ ready: false, reason: expect.stringMatching(/newest blocks.*0x5b/) })
    move([...after, ...later], ...providers)
    await proxy.ready()
  })

  test('one liar cannot make the chain unready', async () => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(await plain(1), { settings: { timeout: '1s' } })
    tamper('receipts', set(0, { logs: [] }), a)
    for (const { node } of [b, c]) node.alter('eth_getBlockReceipts', () => null)
    expectRefused(await read(proxy, 'receipts', '0x3'), 'verificationFailed')
    expect((await proxy.status()).reason ?? '').not.toMatch(/newest blocks/)
  })
})
