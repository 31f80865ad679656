// The newest forks: Lagoon, Denim, BNB Chain's milliseconds, Glamsterdam, and those that only `eth_config` tells of.
import { readFileSync } from 'node:fs'
import { RLP } from '@ethereumjs/rlp'
import { bytesToHex, concat, concatBytes, keccak256, numberToHex, pad, zeroAddress } from 'viem'
import { describe, expect, test } from 'vitest'
import { chainTable } from '../../scripts/chain-table.ts'
import { addressOf, hashOf, makeChain } from '../support/chain.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { logsIn, move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'
import { at, expectRefused, expectServed, forge, read, set, signed, tamper, unsigned } from './forge.ts'

test('the table of chains is the generated one', () => {
  expect(readFileSync('src/verify/families/chain-table.ts', 'utf8'), 'run: npm run chains').toBe(chainTable())
})

describe("the OP Stack's type 0x7d", async () => {
  const postExec = (number: number) => {
    const input = RLP.encode([1, number, [[0, 2000]]])
    const envelope = concatBytes([Uint8Array.of(0x7d), input])
    const json = {
      type: '0x7d',
      hash: keccak256(envelope),
      from: zeroAddress,
      gas: '0x0',
      value: '0x0',
      input: bytesToHex(input),
    }
    return { envelope, json, receipt: { to: zeroAddress, contractAddress: null, effectiveGasPrice: '0x0' } }
  }
  const items = async (number: number) => [
    await signed(11155420, number, { l1Fee: '0x5', opGasRefund: '0x7d0' }),
    postExec(number),
  ]
  const chain = await forge({ chainId: 11155420, fork: 'prague', items })

  test('is proven', async () => {
    const { proxy } = await startWorld(chain)
    await expectServed(proxy, at(chain, 2), 'proven')
    expect([proxy.lies(), (await proxy.status()).unknownForms]).toEqual([[], []])
  })

  test('is refused with another refund, though all give it', async () => {
    const { proxy, providers } = await startWorld(chain)
    tamper('transactions', set(1, { input: bytesToHex(RLP.encode([1, 2, [[0, 2001]]])) }), ...providers)
    expectRefused(await read(proxy, 'transactions', '0x2'), 'verificationFailed')
  })
})

describe('milliseconds', () => {
  const DEPOSITOR = '0xdeaddeaddeaddeaddeaddeaddeaddeaddead0001'
  const [to, input] = ['0x4200000000000000000000000000000000000030', concat(['0x86bdf394', pad('0x190')])]
  const baseChain = (from: string) => {
    const clock = (number: number) => {
      const sourceHash = hashOf(number)
      return unsigned(0x7e, [sourceHash, from, to, 0, 0, 0, 0, input], { sourceHash, from, to, input, mint: '0x0' })
    }
    return forge({
      chainId: 8453,
      fork: 'prague',
      items: async (number) => [await signed(8453, number), clock(number)],
    })
  }

  test("Base's follow from its second transaction, though no upstream shows them", async () => {
    const bare = await baseChain(DEPOSITOR)
    const chain: Json[] = structuredClone(bare)
    for (const made of chain) {
      made.block.timestampMs = numberToHex(1000 * Number(made.block.timestamp) + 400)
      for (const item of [...made.block.transactions, ...logsIn([made])]) item.blockTimestampMs = made.block.timestampMs
    }
    const { proxy, providers } = await startWorld(bare.slice(0, 2))
    await expectServed(proxy, at(chain, 2), 'proven')
    const logs = await (await connect(proxy.url)).subscribe('logs', {})
    move(bare, ...providers)
    expect(await logs.atLeast(1)).toEqual(logsIn(chain.slice(2)))
  })

  test("a user's deposit cannot set them", async () => {
    const chain = await baseChain(addressOf('user'))
    await expectServed((await startWorld(chain)).proxy, at(chain, 2), 'proven')
  })

  test("BNB Chain's follow from mixHash, whatever upstreams show", async () => {
    const header = { timestamp: '0x10', mixHash: pad('0x190') }
    const chain = await forge({
      chainId: 56,
      fork: 'prague',
      items: () => [],
      header,
      shown: { milliTimestamp: '0x1' },
    })
    const reply = await (await startWorld(chain)).proxy.call('eth_getBlockByNumber', '0x2', false)
    expect(reply).toMatchObject({ result: { milliTimestamp: numberToHex(16_400) }, assurance: 'proven' })
  })
})

describe('eth_getBlockAccessList', async () => {
  const listOf = (word: (hex: `0x${string}`) => string, balance = '0x9') => [
    {
      address: TOKEN,
      storageChanges: [{ key: word('0x1'), changes: [{ index: '0x1', value: word('0x4d') }] }],
      storageReads: [word('0x0')],
      balanceChanges: [{ index: '0x1', value: balance }],
      nonceChanges: [],
      codeChanges: [{ index: '0x2', code: '0x0060' }],
    },
  ]
  const blockAccessListHash = keccak256(RLP.encode([[TOKEN, [[1, [[1, 0x4d]]]], [0], [[1, 9]], [], [[2, '0x0060']]]]))
  const chain = await forge({ chainId: 11155111, fork: 'amsterdam', items: () => [], header: { blockAccessListHash } })
  const METHOD = 'eth_getBlockAccessList'
  const proven = { result: listOf(pad), assurance: 'proven' }

  test.each([
    ['padded', listOf(pad)],
    ['not padded, and without its empty lists', listOf(String).map((each) => ({ ...each, nonceChanges: undefined }))],
  ])('is proven from a list that is %s', async (_, list) => {
    const { proxy, providers } = await startWorld(chain)
    teach(METHOD, list, ...providers)
    expect(await proxy.call(METHOD, '0x2')).toMatchObject(proven)
    expect((await proxy.call(METHOD, '0x9')).result).toBeNull()
  })

  test.each([
    ['a false list names its sender', listOf(pad, '0xbad'), ['a blockAccessListHash']],
    ['an empty one, from a node that lacks it, does not', [], []],
  ])('%s', async (_, list, lies) => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    teach(METHOD, listOf(pad), b, c)
    teach(METHOD, list, a)
    expect(await proxy.call(METHOD, '0x2')).toMatchObject(proven)
    expect(proxy.lies()).toEqual(lies)
  })

  test('is refused if all lie', async () => {
    const { proxy, providers } = await startWorld(chain)
    teach(METHOD, listOf(pad, '0xbad'), ...providers)
    expectRefused(await proxy.call(METHOD, '0x2'), 'verificationFailed')
  })
})

describe('eth_config', async () => {
  const NOW = 1_900_000_000
  const fork = (activationTime: number, baseFeeUpdateFraction = 5_007_716) => ({
    activationTime,
    blobSchedule: { baseFeeUpdateFraction },
  })
  // The chain's blob prices are made with Prague's fraction, which is not the last in the table.
  const chain = await makeChain({
    chainId: 1,
    length: 3,
    firstTimestamp: NOW,
    excessBlobGas: 50_000_000n,
    transactions: [{ type: 3 }],
  })
  const price = at(chain, 2).receipts[0]?.blobGasPrice
  const given = (config: object, blocks = chain) =>
    startWorld(blocks, { prepare: (providers) => teach('eth_config', config, ...providers) })
  const priceAt = async (proxy: Json) => (await read(proxy, 'receipts', '0x2')).result[0].blobGasPrice

  test("gives the blob price where the table ends, and one upstream's does not count", async () => {
    const { proxy, providers } = await startWorld(chain, {
      prepare: ([a, b, c]) => [
        teach('eth_config', { current: fork(NOW) }, b, c),
        teach('eth_config', { current: fork(NOW, 9e6) }, a),
        slowDown(b, c),
      ],
    })
    tamper('receipts', set(0, { blobGasPrice: '0xbad' }), ...providers)
    for (const { node } of providers) delete node.methods.eth_getTransactionReceipt
    expect(await priceAt(proxy)).toBe(price)
  })

  test('says nothing of a block before the present fork, whose price is voted on', async () => {
    expect(await priceAt((await given({ current: fork(NOW + 100, 9e6) })).proxy)).toBe(price)
  })

  test('warns ahead of a fork that this release does not list', async () => {
    const { proxy } = await given({ current: fork(NOW), next: fork(2_000_000_000) })
    const { unknownFork } = await proxy.until('warned', (status) => !!status.unknownFork)
    expect(unknownFork).toEqual({
      time: '2033-05-18T03:33:20.000Z',
      advice: expect.stringMatching(/^Upgrade to a release after/),
    })
    expect(proxy.log).toContainEqual(
      expect.objectContaining({ level: 'warn', msg: expect.stringMatching(/fork at 2033-05-18/) }),
    )
    expect(await (await proxy.get('/metrics')).text()).toContain(
      'verirpc_unknown_fork_timestamp_seconds{chain="default"} 2000000000',
    )
    expect(await proxy.page()).toContain('begins at 2033-05-18 03:33:20 UTC')
  })

  test('does not warn of one that it lists', async () => {
    const hoodi = await makeChain({ chainId: 560048, length: 3, firstTimestamp: NOW, transactions: [{ type: 3 }] })
    const { proxy, providers } = await given({ current: fork(1762955544), next: fork(1797361944) }, hoodi)
    await eventually(() => expect(providers.flatMap(({ node }) => node.callsTo('eth_config'))).not.toEqual([]))
    // This waits for the vote.
    await priceAt(proxy)
    expect((await proxy.status()).unknownFork).toBeNull()
  })
})
