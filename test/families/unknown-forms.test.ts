// Blocks of a form that the rules lack: voted on off Ethereum, refused on it, and never on one upstream's word.

import { RLP } from '@ethereumjs/rlp'
import { type Hex, zeroAddress, zeroHash } from 'viem'
import { describe, expect, test } from 'vitest'
import { referenceKeccak } from '../support/chain/reference.ts'
import { addressOf, hashOf, type MadeBlock } from '../support/chain.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { hashOfTip, logsIn, move, slowDown, startWorld, TOKEN } from '../support/world.ts'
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

describe('what no root covers', () => {
  const syncLogs = { address: SYNC_LOG.address, fromBlock: '0xe' }

  test.each<[string, number, number, object]>([
    ['HyperEVM', 999, 2, {}],
    ['HyperEVM, under empty roots', 999, 0, {}],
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
