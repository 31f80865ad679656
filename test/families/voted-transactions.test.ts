import { describe, expect, test } from 'vitest'
import type { FakeProvider } from '../support/provider.ts'
import type { Json, TestProxy } from '../support/proxy.ts'
import { slowDown, startWorld, teach } from '../support/world.ts'
import { opaqueChain } from './chains.ts'
import { at, expectRefused, signed, tamper } from './forge.ts'

// Blocks 2 and 4 end with the same transaction.
const chain = await opaqueChain({
  items: async (number) => [await signed(324, 100 + number), await signed(324, number === 4 ? 2 : number)],
})
const lastOf = (number: number): [Json, Json] => [
  at(chain, number).block.transactions[1],
  at(chain, number).receipts[1],
]
const [earlier, later] = [lastOf(2), lastOf(4)]
const { hash } = later[0]

function giving([transaction, receipt]: readonly Json[], ...providers: FakeProvider[]): void {
  for (const { node } of providers) {
    node.alter('eth_getTransactionByHash', (own, [asked]) => (asked === hash ? transaction : own))
    node.alter('eth_getTransactionReceipt', (own, [asked]) => (asked === hash ? receipt : own))
  }
}

async function lookUp(proxy: TestProxy, wanted = hash): Promise<Json[]> {
  return [
    await proxy.result('eth_getTransactionByHash', wanted),
    await proxy.result('eth_getTransactionReceipt', wanted),
  ]
}

describe('a transaction that two blocks list', () => {
  test('is the one that the nodes give, although the other block was read before', async () => {
    const { proxy } = await startWorld(chain, { prepare: (all) => giving(later, ...all) })
    await lookUp(proxy, at(chain, 2).block.transactions[0]?.hash)
    expect(await lookUp(proxy)).toEqual(later)
  })

  test('cannot be moved to the other block by one liar', async () => {
    const { proxy } = await startWorld(chain, {
      prepare: ([a, b, c]) => [giving(earlier, a), giving(later, b, c), slowDown(b, c)],
    })
    expect(await lookUp(proxy)).toEqual(later)
  })

  test('is refused where two nodes name one block each', async () => {
    const { proxy } = await startWorld(chain, {
      operators: ['one', 'two'],
      prepare: ([a, b]) => [giving(earlier, a), giving(later, b)],
    })
    expectRefused(await proxy.call('eth_getTransactionReceipt', hash), 'noQuorum')
  })
})

describe("a transaction that its block's lists leave out", () => {
  const hide = (providers: FakeProvider[]) => {
    for (const part of ['transactions', 'receipts'] as const) tamper(part, (items) => items.pop(), ...providers)
  }

  test('is served if a quorum gives it by its hash', async () => {
    const { proxy } = await startWorld(chain, { prepare: hide })
    expect(await lookUp(proxy)).toEqual(earlier)
    expect(proxy.lies()).toEqual([])
  })

  test("is null on one upstream's word", async () => {
    const { proxy } = await startWorld(chain, { prepare: (all) => [hide(all), giving([null, null], ...all.slice(1))] })
    expect(await lookUp(proxy)).toEqual([null, null])
  })
})

test("a transaction that only one node has indexed comes from the quorum's block, not from that node", async () => {
  const altered = earlier.map((item) => ({ ...item, to: item.from }))
  const { proxy } = await startWorld(chain, {
    prepare: ([a, b, c]) => [giving(altered, a), giving([null, null], b, c)],
  })
  expect(await lookUp(proxy)).toEqual(earlier)
})

test('a listed transaction that has no receipt anywhere has the receipt null', async () => {
  const { proxy, providers } = await startWorld(chain)
  tamper('receipts', (receipts) => receipts.pop(), ...providers)
  teach('eth_getTransactionReceipt', null, ...providers)
  expect(await lookUp(proxy)).toEqual([earlier[0], null])
})
