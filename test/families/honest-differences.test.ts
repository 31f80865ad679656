import { pad, zeroAddress } from 'viem'
import { describe, expect, test } from 'vitest'
import { addressOf, bytesOf, hashOf } from '../support/chain.ts'
import type { FakeProvider } from '../support/provider.ts'
import type { Json } from '../support/proxy.ts'
import { hashOfTip, move, slowDown, startWorld } from '../support/world.ts'
import { opaqueChain, opChain } from './chains.ts'
import { at, expectRefused, expectServed, forge, type Part, read, set, signed, tamper, truth } from './forge.ts'

const chain = await opaqueChain()
const TWO = ['one', 'two']

function showing(fields: object, ...providers: FakeProvider[]): void {
  for (const { node } of providers)
    for (const by of ['Number', 'Hash']) node.alter(`eth_getBlockBy${by}`, (block) => block && { ...block, ...fields })
}

describe("Polygon's miner", async () => {
  const items = async (number: number) => [await signed(80002, number)]
  const polygon = await forge({ chainId: 80002, fork: 'london', first: 15, header: { miner: zeroAddress }, items })
  const signer = { miner: addressOf('signer') }

  test('is served as it is hashed, although a node shows the signer', async () => {
    const { proxy } = await startWorld(polygon, { operators: TWO, prepare: ([a]) => showing(signer, a) })
    await expectServed(proxy, at(polygon, 16), 'agreed')
    await expectServed(proxy, at(polygon, 17), 'proven')
    expect([...proxy.lies(), ...proxy.dissents()]).toEqual([])
  })

  test('does not cover for another false field', async () => {
    const { proxy, providers } = await startWorld(polygon)
    showing({ ...signer, stateRoot: hashOf('false') }, providers[0])
    await proxy.until('naming the liar', () => proxy.lies().includes('a blockHash'))
  })
})

describe('a header that does not hash', () => {
  const follow = async (prepare: (providers: FakeProvider[]) => unknown, operators?: string[]) => {
    const { proxy, providers } = await startWorld(chain.slice(0, 4), { prepare, ...(operators && { operators }) })
    move(chain, ...providers)
    await proxy.reaches(hashOfTip(chain))
    return { proxy, block: await proxy.result('eth_getBlockByNumber', 'latest', true) }
  }
  const { block: tip } = at(chain, 6)

  test('is served without extraData where each node keeps its own seals there', async () => {
    const { proxy, block } = await follow((all) =>
      all.map((each, index) => showing({ extraData: bytesOf(`seal ${index}`, 65) }, each)),
    )
    expect(block).toEqual({ ...tip, extraData: undefined })
    expect([...proxy.lies(), ...proxy.dissents()]).toEqual([])
  })

  test.each([{ stateRoot: '0x' }, { logsBloom: '0x0' }, { miner: 'validator-7' }, { gasLimit: null }])(
    'is served with %o',
    async (odd) => expect((await follow((all) => showing(odd, ...all))).block).toEqual({ ...tip, ...odd }),
  )

  test('is served without a field that only one of two clients has', async () => {
    const { block } = await follow(([a]) => showing({ baseFeePerGas: undefined }, a as FakeProvider), TWO)
    expect(block).toEqual({ ...tip, baseFeePerGas: undefined })
  })

  test.each([{ extraData: '0xbad0' }, { miner: undefined }, { stateRoot: '0x' }, { baseFeePerGas: '0x1' }])(
    'is unchanged by one liar that gives %o',
    async (lie) => {
      const { block } = await follow(([a, ...honest]) => [showing(lie, a as FakeProvider), slowDown(...honest)])
      expect(block).toEqual(tip)
    },
  )

  test('is refused where two nodes differ in a root', async () => {
    const { proxy, providers } = await startWorld(chain, { operators: TWO })
    showing({ stateRoot: hashOf('false') }, providers[0])
    expectRefused(await proxy.call('eth_getBlockByNumber', '0x1', false), 'noQuorum')
  })
})

describe('two clients', async () => {
  const rollup = await opChain('Canyon')
  const padding = (keys: string[]) => (items: Json[]) => {
    for (const item of items) for (const key of keys) item[key] &&= pad(item[key], { size: 16 })
  }

  test.each<[string, typeof chain, Part, string[]]>([
    ["a rollup's fees", rollup, 'receipts', ['l1Fee', 'l1GasPrice']],
    ['a voted receipt', chain, 'receipts', ['l1Fee', 'status', 'gasUsed', 'blockNumber']],
    ['a voted transaction', chain, 'transactions', ['nonce', 'value', 'gas']],
  ])('agree on the numbers of %s, which one of them pads', async (_, blocks, part, keys) => {
    const { proxy, providers } = await startWorld(blocks, { operators: TWO })
    tamper(part, padding(keys), providers[0])
    expect((await read(proxy, part, '0x2')).result).toEqual(truth(at(blocks, 2), part))
  })

  test.each<[Part, object]>([
    ['transactions', { data: '0x', status: '0x1' }],
    ['receipts', { gas: '0x5208', nonce: '0x1' }],
  ])('agree on %s to which one of them adds keys', async (part, added) => {
    const { proxy, providers } = await startWorld(chain, { operators: TWO })
    tamper(part, set(1, added), providers[0])
    expect((await read(proxy, part, '0x2')).result).toEqual(truth(at(chain, 2), part))
  })

  test('keep the zeros of what may be bytes, and a liar cannot strip them', async () => {
    const { proxy, providers } = await startWorld(chain, { operators: TWO })
    tamper('transactions', set(1, { memo: '0x0001', input: '0x0001' }), ...providers)
    expect((await read(proxy, 'transactions', '0x2')).result[1]).toMatchObject({ memo: '0x0001', input: '0x0001' })
    tamper('transactions', set(1, { memo: '0x1' }), providers[0])
    expect((await read(proxy, 'transactions', '0x3')).result[1]).not.toHaveProperty('memo')
    tamper('transactions', set(1, { input: '0x1' }), providers[0])
    expectRefused(await read(proxy, 'transactions', '0x4'), 'noQuorum')
  })
})
