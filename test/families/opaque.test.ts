import { describe, expect, test } from 'vitest'
import { addressOf, hashOf } from '../support/chain.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { afterPolls, hashOfTip, logsIn, move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'
import { opaqueChain } from './chains.ts'
import { at, type Edit, expectRefused, expectServed, type Part, read, set, tamper, truth } from './forge.ts'

const chain = await opaqueChain()
const fork = await opaqueChain({ length: 7 }, (number) => (number >= 6 ? 'fork' : ''))
const stranger = addressOf('stranger')

test('blocks, receipts, logs and transactions are served as agreed', async () => {
  const { proxy } = await startWorld(chain)
  await expectServed(proxy, at(chain, 2), 'agreed')
  const reply = await proxy.call('eth_getLogs', { fromBlock: '0x1', toBlock: 'latest', address: TOKEN })
  expect(reply).toMatchObject({ result: logsIn(chain), assurance: 'agreed' })
  expect([...proxy.lies(), ...proxy.dissents()]).toEqual([])
})

test('state is voted on, and no proof is asked for', async () => {
  const { proxy, providers } = await startWorld(chain)
  teach('eth_getBalance', '0x7', ...providers)
  teach('eth_getBalance', '0xff', providers[0])
  expect(await proxy.call('eth_getBalance', TOKEN, 'latest')).toMatchObject({ result: '0x7', assurance: 'agreed' })
  expect(providers.flatMap(({ node }) => node.callsTo('eth_getProof'))).toEqual([])
})

test('filters follow the head through a reorg', async () => {
  const { proxy, providers } = await startWorld(chain.slice(0, 5))
  const [blocks, logs] = [await proxy.result('eth_newBlockFilter'), await proxy.result('eth_newFilter', {})]
  const expectChanges = async (id: string, expected: unknown[]) => {
    const seen: Json[] = []
    await eventually(async () => {
      const { result, assurance } = await proxy.call('eth_getFilterChanges', id)
      seen.push(...result)
      expect({ seen, assurance }).toEqual({ seen: expected, assurance: 'agreed' })
    })
  }
  move(chain, ...providers)
  await expectChanges(logs, logsIn(chain.slice(5)))
  await expectChanges(blocks, [hashOfTip(chain)])
  move(fork, ...providers)
  await expectChanges(logs, [
    ...logsIn(chain.slice(5)).map((log) => ({ ...log, removed: true })),
    ...logsIn(fork.slice(5)),
  ])
  await expectChanges(
    blocks,
    fork.slice(5).map(({ block }) => block.hash),
  )
  await expectServed(proxy, at(fork, 6), 'agreed')
})

test('minAssurance: proven refuses everything that a header would prove', async () => {
  const { proxy } = await startWorld(chain, { settings: { minAssurance: 'proven' } })
  expectRefused(await read(proxy, 'transactions', '0x2'), 'belowMinAssurance')
  expectRefused(await proxy.call('eth_getLogs', { fromBlock: '0x1' }), 'belowMinAssurance')
  expectRefused(await proxy.call('eth_newFilter', {}), 'belowMinAssurance')
  expectRefused(await proxy.call('eth_getBalance', TOKEN, 'latest'), 'unverifiable')
})

test('two nodes that have pruned the receipts do not outvote the block', async () => {
  const {
    proxy,
    providers: [a, b],
  } = await startWorld(chain, { settings: { timeout: '1s' } })
  teach('eth_getBlockReceipts', [], a, b)
  expect((await read(proxy, 'receipts', '0x2')).error?.code).toBe(-32002)
})

describe('one liar', () => {
  const cases: [string, Part, Edit][] = [
    ['alter a sender', 'transactions', set(0, { from: stranger })],
    ['drop a transaction', 'transactions', (items) => items.pop()],
    ['reorder the transactions', 'transactions', (items) => items.reverse()],
    ['drop a status', 'receipts', set(0, { status: undefined })],
    ['drop a log', 'receipts', set(0, { logs: [] })],
    ['drop l1Fee', 'receipts', set(1, { l1Fee: undefined })],
    ['drop the gas price', 'receipts', set(1, { effectiveGasPrice: undefined })],
    ['plant a contract', 'receipts', set(1, { contractAddress: stranger })],
  ]

  test.each(cases)('cannot %s', async (_, part, edit) => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    tamper(part, edit, a)
    expect((await read(proxy, part, '0x2')).result).toEqual(truth(at(chain, 2), part))
  })

  test.each(cases)('beside one honest upstream gets a refusal if it tries to %s', async (_, part, edit) => {
    const { proxy, providers } = await startWorld(chain, { operators: ['one', 'two'] })
    tamper(part, edit, providers[0])
    expectRefused(await read(proxy, part, '0x2'), 'noQuorum')
  })

  test.each<[string, object]>([
    ['timestamp', { timestamp: '0x1' }],
    ['parent', { parentHash: hashOf('elsewhere') }],
    ['height', { number: '0x3' }],
  ])('cannot put another %s under a true hash', async (_, lie) => {
    const { proxy, providers } = await startWorld(chain.slice(0, 4), {
      prepare: ([a, b, c]) => {
        slowDown(b, c)
        for (const by of ['Number', 'Hash'])
          a.node.alter(`eth_getBlockBy${by}`, (block) => block && { ...block, ...lie })
      },
    })
    move(chain, providers[0])
    await afterPolls(providers)
    move(chain, ...providers)
    await proxy.reaches(hashOfTip(chain))
    for (const { block } of chain) {
      expect(await proxy.result('eth_getBlockByHash', block.hash, true)).toEqual(block)
      expect(await proxy.result('eth_getBlockByNumber', block.number, true)).toEqual(block)
    }
  })

  test('cannot have a block of its own served, by hash or as the head', async () => {
    const { proxy, providers } = await startWorld(chain)
    move(fork, providers[0])
    await afterPolls(providers)
    expect(await proxy.result('eth_getBlockByHash', at(fork, 6).block.hash, false)).toBeNull()
    expect(await proxy.result('eth_getTransactionByHash', at(fork, 6).block.transactions[0]?.hash)).toBeNull()
    expect(await proxy.result('eth_getBlockByNumber', 'latest', true)).toEqual(at(chain, 6).block)
  })

  test.each<[string, Edit]>([
    ['drop', (logs) => logs.splice(2, 2)],
    ['alter', set(1, { data: '0xff' })],
  ])('cannot %s the logs of a block in a range', async (_, edit) => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain)
    slowDown(b, c)
    a.node.alter('eth_getLogs', (logs) => void edit(logs))
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x1', toBlock: '0x6' })).toEqual(logsIn(chain))
  })
})

test('a liar cannot get a block by hash refused by placing it at a height that nobody has', async () => {
  const recent = await opaqueChain({ first: 1000 })
  const old = await opaqueChain({ first: 500, length: 1 })
  const { proxy, providers } = await startWorld(recent)
  for (const { node } of providers) for (const blocks of [old, recent]) node.chain = blocks
  providers[0].node.alter('eth_getBlockByHash', (block) => ({ ...block, number: '0x1' }))
  expect((await proxy.result('eth_getBlockByHash', old[0]?.block.hash, true)).number).toBe('0x1f4')
})
