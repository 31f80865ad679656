import { describe, expect, test } from 'vitest'
import { GET_BLOCK } from '../support/chain/node.ts'
import { addressOf, extend, FORKS, hashOf, makeChain, transactionTypesOf } from '../support/chain.ts'
import { busy, hashOfTip, logsIn, slowDown, startWorld } from '../support/world.ts'

const chain = await makeChain({ length: 30, contents: (number) => ({ ...busy(number), withdrawals: 2 }) })
const wanted = chain[12]

async function expectServed(proxy, made) {
  const { block, receipts } = made
  const hashes = { ...block, transactions: block.transactions.map(({ hash }) => hash) }
  expect(await proxy.call('eth_getBlockByNumber', block.number, true)).toEqual({
    result: block,
    assurance: 'proven',
    status: 200,
  })
  expect(await proxy.result('eth_getBlockByHash', block.hash, false)).toEqual(hashes)
  expect(await proxy.result('eth_getBlockReceipts', block.number)).toEqual(receipts)
  expect(await proxy.result('eth_getLogs', { blockHash: block.hash })).toEqual(logsIn([made]))
}

test.each(FORKS)("a %s block is served in Geth's shape", async (fork) => {
  const transactions = [
    ...transactionTypesOf(fork).map((type) => ({ type, logs: [{}] })),
    { to: null },
    { failed: true },
  ]
  const uncles = ['frontier', 'london'].includes(fork) ? 2 : 0
  const blocks = await makeChain({ length: 2, fork, transactions, withdrawals: 2, uncles })
  const { proxy } = await startWorld(blocks)
  for (const made of blocks) await expectServed(proxy, made)
  expect(proxy.lies()).toEqual([])
})

const inBody = (change) => [GET_BLOCK, (block, [, isFull]) => void (isFull && change(block))]
const inReceipts = (change) => ['eth_getBlockReceipts', (receipts) => void change(receipts)]
const LIES = [
  ['drops a transaction', 'transactionsRoot', ...inBody((block) => block.transactions.pop())],
  [
    'alters a withdrawal',
    'withdrawalsRoot',
    ...inBody((block) => Object.assign(block.withdrawals[0], { amount: '0x1' })),
  ],
  [
    'names another sender',
    'sender',
    ...inBody((block) => Object.assign(block.transactions[0], { from: addressOf('x') })),
  ],
  ['drops a log', 'logIndex', ...inReceipts(([first]) => first.logs.shift())],
  ['alters an amount', 'receiptsRoot', ...inReceipts(([first]) => Object.assign(first.logs[0], { data: '0x01' }))],
  ['misstates gasUsed', 'gasUsed', ...inReceipts(([first]) => Object.assign(first, { gasUsed: '0x1' }))],
  ['names another recipient', 'recipient', ...inReceipts(([first]) => Object.assign(first, { to: addressOf('x') }))],
  [
    'names another transaction',
    'transactionHash',
    ...inReceipts(([first]) =>
      [first, ...first.logs].map((item) => Object.assign(item, { transactionHash: hashOf('x') })),
    ),
  ],
]

describe.each(LIES)('an upstream that %s', (_, check, method, change) => {
  test(`is routed round and named for ${check}`, async () => {
    const { proxy, providers } = await startWorld(chain, { prepare: ([, b, c]) => slowDown(b, c) })
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    providers[0].node.alter(method, change)
    await expectServed(proxy, wanted)
    expect(proxy.log).toContainEqual(expect.objectContaining({ upstream: 'a', block: 12, check }))
    expect(proxy.lies()).toEqual([`a ${check}`])
  })
})

test('when every upstream tells the same lie, the answer is refused and each is asked once', async () => {
  const [method, change] = inReceipts(([first]) => Object.assign(first.logs[0], { data: '0x01' }))
  const { proxy, providers } = await startWorld(chain, {
    prepare: (all) => all.map(({ node }) => node.alter(method, change)),
  })
  const { error, status } = await proxy.call('eth_getBlockReceipts', '0xc')
  expect([status, error?.code, error?.data]).toEqual([503, -32002, { reason: 'verificationFailed' }])
  expect(providers.map(({ node }) => node.callsTo(method).length)).toEqual([1, 1, 1])
})

test('an old block that every upstream empties is refused, and not called pruned', async () => {
  const [method, change] = inBody((block) => block.transactions.splice(0))
  const prepare = (all) => all.map(({ node }) => node.alter(method, change))
  const { proxy } = await startWorld(chain, { prepare, settings: { timeout: '1s' } })
  expect((await proxy.call('eth_getBlockByNumber', '0xc', true)).error?.code).toBe(-32002)
})

describe('an unknown transaction type', () => {
  const [method, change] = inBody((block) => Object.assign(block.transactions[0], { type: '0x7e' }))

  test('from every upstream is refused by name under Ethereum rules, and nobody is called a liar', async () => {
    const prepare = (all) => all.map(({ node }) => node.alter(method, change))
    const { proxy } = await startWorld(chain, { prepare, settings: { family: 'ethereum' } })
    const { error } = await proxy.call('eth_getBlockByNumber', '0xc', false)
    expect(error?.data.reason).toBe('unverifiable')
    expect(error?.message).toMatch(/type 0x7e, which the ethereum family does not know.*"family" setting/)
    expect(proxy.lies()).toEqual([])
  })

  test('from one upstream switches no check off, and is a lie once another reply verifies', async () => {
    const { proxy } = await startWorld(chain, {
      prepare: ([a, b, c]) => [a.node.alter(method, change), slowDown(b, c)],
    })
    await expectServed(proxy, wanted)
    expect(proxy.lies()).toEqual(['a transactionsRoot'])
  })
})

test('a state root cannot pass as a status, although it hashes the same', async () => {
  const old = await makeChain({ length: 2, fork: 'frontier', contents: busy })
  const rename = (receipts) => receipts.map(({ root, ...rest }) => ({ ...rest, status: root }))
  const { proxy } = await startWorld(old, {
    prepare: ([a, b, c]) => [a.node.alter('eth_getBlockReceipts', rename), slowDown(b, c)],
  })
  expect(await proxy.result('eth_getBlockReceipts', '0x1')).toEqual(old[1]?.receipts)
  expect(proxy.lies()).toEqual(['a receiptsRoot'])
})

test('a forged block deep in history is outvoted', async () => {
  const fake = await extend(chain.slice(0, 12), 1, { salt: 'fake' })
  const { proxy, providers } = await startWorld(chain, { prepare: ([, b, c]) => slowDown(b, c) })
  await proxy.result('eth_getBlockByNumber', 'finalized', false)
  providers[0].node.chain = [...fake, ...chain.slice(13)]
  expect(await proxy.result('eth_getBlockByHash', hashOfTip(fake), true)).toBeNull()
  await expectServed(proxy, wanted)
  expect(proxy.lies()).toEqual(['a outvoted'])
})

test('a block that exists and that no upstream gives is an error, never null', async () => {
  const hide = (block) => (block?.number === '0xc' ? null : block)
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1500ms' } })
  for (const { node } of providers) node.alter('eth_getBlockByNumber', hide)
  expect((await proxy.call('eth_getBlockByNumber', '0xc', false)).error?.code).toBe(4444)
})

test('one upstream cannot hide a block that is asked for by hash', async () => {
  const { proxy } = await startWorld(chain, {
    prepare: ([a, b, c]) => [a.node.alter('eth_getBlockByHash', () => null), slowDown(b, c)],
  })
  expect(await proxy.result('eth_getBlockByHash', wanted?.block.hash, true)).toEqual(wanted?.block)
})

test('equal requests share one fetch, and later ones need none', async () => {
  const { proxy, providers } = await startWorld(chain, {
    prepare: (all) => slowDown(...all),
    settings: { timeout: '30s' },
  })
  const answers = await Promise.all(Array.from({ length: 20 }, () => proxy.result('eth_getBlockReceipts', '0xc')))
  answers.push(await proxy.result('eth_getBlockReceipts', wanted?.block.hash))
  expect(answers).toEqual(Array(21).fill(wanted?.receipts))
  // The second is a hedge, which a busy machine may set off.
  expect(providers.flatMap(({ node }) => node.callsTo('eth_getBlockReceipts')).length).toBeLessThanOrEqual(2)
})

describe('the blob gas price', async () => {
  const blobs = await makeChain({ length: 2, transactions: [{ type: 3 }] })
  const inflate = ({ node }) =>
    node.intercept(async ({ method }, next) => {
      const reply = await next()
      if (method.includes('Receipt')) for (const receipt of [reply].flat()) receipt.blobGasPrice = '0xbad'
      return reply
    })

  test('is voted on where the schedule is unknown', async () => {
    const { proxy } = await startWorld(blobs, { prepare: ([a, b, c]) => [inflate(a), slowDown(b, c)] })
    expect(await proxy.result('eth_getBlockReceipts', '0x1')).toEqual(blobs[1]?.receipts)
  })

  test('is derived where the schedule is configured, whatever all upstreams say', async () => {
    const settings = { blobSchedule: [{ timestamp: 0, updateFraction: 5007716 }] }
    const { proxy } = await startWorld(blobs, { prepare: (all) => all.map(inflate), settings })
    expect(await proxy.result('eth_getBlockReceipts', '0x1')).toEqual(blobs[1]?.receipts)
  })
})
