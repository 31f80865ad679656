import { RLP } from '@ethereumjs/rlp'
import fc from 'fast-check'
import { bytesToHex, concat, hexToBytes, keccak256 } from 'viem'
import { describe, expect, test } from 'vitest'
import { rulesFor } from '../../src/verify/families/index.ts'
import { BadTransaction, decodeRawTransaction } from '../../src/verify/signed-transaction.ts'
import { signTransaction } from '../support/chain/transaction.ts'
import { addressOf, extend, hashOf, makeChain, senderOf } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { chainOver, eventually, startProxy } from '../support/proxy.ts'
import { afterPolls, busy, delay, hashOfTip, move, slowDown, startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const wanted = chain[5]?.block.transactions[1]
const sign = async (spec, chainId = 1337) => {
  const { envelope, json } = await signTransaction(spec, {
    chainId,
    fork: 'prague',
    baseFee: 7n,
    defaultNonce: 0,
  })
  return { raw: bytesToHex(envelope), json }
}
const fastLiar = (lie) => ({ prepare: ([a, b, c]) => [a.node.alter('eth_getTransactionByHash', lie), slowDown(b, c)] })

describe('a transaction by hash', () => {
  test('comes from its verified block, as do its receipt and its raw form', async () => {
    const { proxy, providers } = await startWorld(chain)
    expect(await proxy.call('eth_getTransactionByHash', wanted?.hash)).toEqual({
      result: wanted,
      assurance: 'proven',
      status: 200,
    })
    expect(await proxy.result('eth_getTransactionByBlockNumberAndIndex', '0x5', '0x1')).toEqual(wanted)
    expect(keccak256(await proxy.result('debug_getRawTransaction', wanted?.hash))).toBe(wanted?.hash)
    for (const receipt of chain[5]?.receipts ?? [])
      expect(await proxy.result('eth_getTransactionReceipt', receipt.transactionHash)).toEqual(receipt)
    const hinted = providers.flatMap(({ node }) =>
      node.callsTo('eth_getTransactionByHash').map(({ params }) => params[0]),
    )
    expect(new Set(hinted)).toEqual(new Set([wanted?.hash]))
  })

  test.each([
    ['hides it', () => null, []],
    ['calls it pending', (found) => ({ ...found, blockNumber: null, blockHash: null }), []],
    ['puts it above the head', (found) => ({ ...found, blockNumber: '0xffff' }), []],
    [
      'puts it in another block',
      (found) => ({ ...found, blockNumber: '0x6', blockHash: chain[6]?.block.hash }),
      ['a position'],
    ],
    ['alters it', (found) => ({ ...found, value: '0xbad' }), ['a transactionHash']],
  ])('is found although the fastest upstream %s', async (_, lie, lies) => {
    const { proxy } = await startWorld(chain, fastLiar(lie))
    expect(await proxy.result('eth_getTransactionByHash', wanted?.hash)).toEqual(wanted)
    expect(proxy.lies()).toEqual(lies)
  })

  test('that one upstream alone still has in its index is found', async () => {
    const { proxy } = await startWorld(chain, {
      prepare: ([a, b, c]) => [teach('eth_getTransactionByHash', null, a, b), slowDown(c)],
    })
    expect((await proxy.result('eth_getTransactionReceipt', wanted?.hash)).blockNumber).toBe('0x5')
  })

  test.each([
    ['a real block', '0x6'],
    ['a block that nobody has', '0x1'],
  ])('that one upstream invents in %s is null, by agreement', async (_, blockNumber) => {
    const { proxy } = await startWorld(chain.slice(3), {
      ...fastLiar(() => ({ ...wanted, blockNumber })),
      settings: { timeout: '2s' },
    })
    expect(await proxy.call('eth_getTransactionReceipt', hashOf('none'))).toEqual({
      result: null,
      assurance: 'agreed',
      status: 200,
    })
  })

  test('is not null on the word of upstreams that lack the head', async () => {
    const longer = await extend(chain, 1, { contents: busy })
    const { proxy, providers } = await startWorld(
      longer,
      fastLiar(() => null),
    )
    move(chain, providers[1])
    await afterPolls(providers)
    delay(700, providers[2])
    expect(await proxy.result('eth_getTransactionReceipt', longer[20]?.receipts[0]?.transactionHash)).toEqual(
      longer[20]?.receipts[0],
    )
  })

  test('is still awaited from an upstream that has been outvoted on calls', async () => {
    const prepare = ([a, b, c]) => [
      teach('eth_getTransactionByHash', null, a, b),
      teach('eth_call', '0x01', a, b),
      teach('eth_call', '0x02', c),
      slowDown(b),
    ]
    const { proxy, providers } = await startWorld(chain, { prepare })
    for (let round = 0; round < 20; round++) await proxy.result('eth_call', { nonce: round })
    delay(80, providers[2])
    expect(proxy.dissents()).toEqual(['c eth_call'])
    expect(await proxy.result('eth_getTransactionByHash', wanted?.hash)).toEqual(wanted)
  })

  test('that was signed for another chain is not shown as pending', async () => {
    const { json } = await sign({}, 5)
    const { proxy } = await startWorld(
      chain,
      fastLiar(() => json),
    )
    expect(await proxy.result('eth_getTransactionByHash', json.hash)).toBeNull()
  })

  test('is no longer found once a reorg has taken its block', async () => {
    const [first, second] = [await extend(chain, 1, { contents: busy }), await extend(chain, 2, { salt: 'second' })]
    const { proxy, providers } = await startWorld(first)
    const hash = first[20]?.receipts[0]?.transactionHash
    expect(await proxy.result('eth_getTransactionReceipt', hash)).toEqual(first[20]?.receipts[0])
    move(second, ...providers)
    await proxy.reaches(hashOfTip(second))
    expect(await proxy.result('eth_getTransactionReceipt', hash)).toBeNull()
  })

  test('that is not mined is checked against its hash, and its sender is recovered', async () => {
    const { json } = await sign({ nonce: 3 })
    const prepare = ([a, b, c]) => [
      teach('eth_getTransactionByHash', { ...json, to: addressOf('thief') }, a),
      teach('eth_getTransactionByHash', { ...json, from: addressOf('x') }, b),
      slowDown(b, c),
    ]
    const { proxy } = await startWorld(chain, { prepare })
    const unplaced = { blockHash: null, blockNumber: null, blockTimestamp: null, transactionIndex: null }
    expect(await proxy.result('eth_getTransactionByHash', json.hash)).toEqual({
      ...json,
      ...unplaced,
      gasPrice: json.maxFeePerGas,
    })
    expect(proxy.lies()).toEqual(['a transactionHash'])
  })
})

test('uncles, counts and raw forms come from the verified block', async () => {
  const [made] = await makeChain({ length: 1, fork: 'london', uncles: 2, transactions: [{ type: 0 }, { type: 2 }] })
  const { proxy } = await startWorld([made])
  const { hash, size } = made.block
  expect(await proxy.result('eth_getUncleByBlockHashAndIndex', hash, '0x1')).toEqual(made.uncles[1])
  expect(await proxy.result('eth_getUncleByBlockNumberAndIndex', '0x0', '0x2')).toBeNull()
  expect(await proxy.result('eth_getTransactionByBlockHashAndIndex', hash, '0x2')).toBeNull()
  expect([
    await proxy.result('eth_getUncleCountByBlockNumber', 'latest'),
    await proxy.result('eth_getBlockTransactionCountByHash', hash),
  ]).toEqual(['0x2', '0x2'])
  expect(keccak256(await proxy.result('debug_getRawHeader', '0x0'))).toBe(hash)
  const raw = hexToBytes(await proxy.result('debug_getRawBlock', hash))
  expect([raw.length, RLP.decode(raw).map((part) => part.length)]).toEqual([Number(size), [16, 2, 2]])
  expect(await proxy.result('debug_getRawReceipts', hash)).toEqual([
    expect.stringMatching(/^0xf9/),
    expect.stringMatching(/^0x02f9/),
  ])
})

describe('sending', async () => {
  const { raw, json } = await sign({ nonce: 77 })
  const TOO_LOW = new RpcError(-32000, 'nonce too low: next nonce 5, tx nonce 0')
  const given = (answers, blocks = chain) =>
    startWorld(blocks, {
      settings: { timeout: '1s' },
      prepare: (all) => all.map((provider, index) => teach('eth_sendRawTransaction', answers[index], provider)),
    })

  test.each([
    ['one takes it', [TOO_LOW, json.hash, new RpcError(-32603, 'oops')], json.hash],
    [
      "a liar adds its own reason to one pool's objection",
      [TOO_LOW, new RpcError(-32000, 'transaction underpriced'), json.hash],
      json.hash,
    ],
    [
      'all reject it, each for its own reason',
      [TOO_LOW, new RpcError(3, 'execution reverted', '0x01'), new RpcError(-32000, 'underpriced')],
      expect.stringMatching(/different reasons/),
    ],
    ['one already had it', [new RpcError(-32000, 'Known transaction'), null, null], json.hash],
    ['a quorum rejects it', [json.hash, TOO_LOW, new RpcError(-32001, 'Nonce too low')], 'nonce too low'],
    [
      'a quorum lacks the funds',
      Array(3).fill(new RpcError(-32004, 'Upfront cost exceeds account balance')),
      'insufficient funds for gas * price + value',
    ],
    ['none answers truly', [hashOf('other'), null, TOO_LOW], expect.stringMatching(/may have been sent/)],
  ])('where %s', async (_, answers, expected) => {
    const { result, error } = await (await given(answers)).proxy.call('eth_sendRawTransaction', raw)
    expect(result ?? error?.message).toEqual(expected)
  })

  test('succeeds where the slower upstreams reject it because it is mined already', async () => {
    const mined = await extend(chain, 1, { transactions: [{ nonce: 77 }] })
    const { proxy } = await given([json.hash, TOO_LOW, TOO_LOW], mined)
    expect(await proxy.result('eth_sendRawTransaction', raw)).toBe(mined[20]?.block.transactions[0]?.hash)
  })

  test('reaches every upstream but one that opts out, whose rejection is then not needed', async () => {
    const { providers } = await given([json.hash, json.hash, TOO_LOW])
    const settings = chainOver(providers)
    const start = (flags) =>
      startProxy({
        chains: [
          { ...settings, upstreams: settings.upstreams.map((each, i) => ({ ...each, sendTransactions: flags[i] })) },
        ],
      })
    const sent = () => providers.map(({ node }) => node.callsTo('eth_sendRawTransaction').length)
    const first = await start([true, true, false])
    await first.until('heard by all', ({ upstreams }) => upstreams.every(({ answering }) => answering))
    expect(await first.result('eth_sendRawTransaction', raw)).toBe(json.hash)
    await eventually(() => expect(sent()).toEqual([1, 1, 0]))
    expect((await (await start([false, false, true])).call('eth_sendRawTransaction', raw)).error?.message).toBe(
      'nonce too low',
    )
    expect(sent()).toEqual([1, 1, 1])
  })

  test('counts towards the pending nonce, which one upstream can neither raise nor lower', async () => {
    const { proxy, providers } = await given(Array(3).fill(keccak256))
    const pools = (...nonces) =>
      providers.map((provider, i) =>
        teach('eth_getTransactionCount', (_, block) => (block === 'pending' ? nonces[i] : 2), provider),
      )
    const pending = { jsonrpc: '2.0', id: 1, method: 'eth_getTransactionCount', params: [senderOf(0), 'pending'] }
    const nonce = async () => (await (await proxy.post(pending)).json()).result
    pools(900, 4, 3)
    expect(await nonce()).toBe('0x4')
    pools(0, 0, 0)
    expect(await nonce()).toBe('0x2')
    const sends = await Promise.all(
      [2, 3, 9].map(async (each) => ({
        jsonrpc: '2.0',
        id: 0,
        method: 'eth_sendRawTransaction',
        params: [(await sign({ nonce: each, sender: 0 })).raw],
      })),
    )
    expect((await (await proxy.post([...sends, pending])).json()).at(-1).result).toBe('0x4')
  })

  test('and waiting for the receipt ends at `timeout`, however long the client would wait', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1s' } })
    teach('eth_sendRawTransaction', keccak256(raw), ...providers)
    const { error } = await proxy.call('eth_sendRawTransactionSync', raw, '0xffffffff')
    expect(error).toMatchObject({ code: 4, data: keccak256(raw) })
    expect(providers[0].node.callsTo('eth_getTransactionByHash')).not.toEqual([])
  })

  test.each([
    ['0x', 'typed transaction too short'],
    ['0x00c0', 'transaction type not supported'],
    [`${raw}00`, 'rlp: not a well-formed signed transaction'],
  ])('of bad bytes %# is refused here', async (bytes, message) => {
    const { proxy } = await given([])
    expect((await proxy.call('eth_sendRawTransaction', bytes)).error).toEqual({ code: -32000, message })
  })
})

describe('a raw transaction', async () => {
  const decode = (hex) => decodeRawTransaction(Buffer.from(hexToBytes(hex)), rulesFor(1337))
  const all = await Promise.all([0, 1, 2, 3, 4].map((type) => sign({ type })))

  test('of each type gives its hash and sender, a blob transaction without its blobs', () => {
    const body = RLP.decode(hexToBytes(all[3].raw).subarray(1))
    const wrapped = concat(['0x03', bytesToHex(RLP.encode([body, 1, [new Uint8Array(131_072)], ['0x01'], ['0x02']]))])
    for (const { raw, json } of [...all, { ...all[3], raw: wrapped }])
      expect(decode(raw)).toMatchObject({ hash: json.hash, from: json.from })
  })

  test('that is damaged is either refused with a reason or hashed as it stands', () => {
    const damage = fc.tuple(fc.constantFrom(...all), fc.nat(), fc.nat(255), fc.option(fc.nat()))
    const property = fc.property(damage, ([{ raw }, at, byte, cut]) => {
      const bytes = hexToBytes(raw)
      bytes[at % bytes.length] = byte
      const damaged = bytesToHex(bytes.subarray(0, cut === null ? undefined : cut % bytes.length))
      let hash: string | undefined
      try {
        hash = decode(damaged).hash
      } catch (error) {
        return error instanceof BadTransaction
      }
      return hash === keccak256(damaged)
    })
    fc.assert(property, { seed: 3, numRuns: 2000 })
  })
})
