import { describe, expect, test } from 'vitest'
import { addressOf, extend, hashOf, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { busy, hashOfTip, logsIn, move, startWorld, TOKEN, TRANSFER } from '../support/world.ts'

const BUSY = [10, 20, 30, 40, 95]
const chain = await makeChain({ length: 100, contents: (number) => (BUSY.includes(number) ? busy(number) : undefined) })
const everything = { fromBlock: 'earliest', address: TOKEN }
const truth = logsIn(chain).filter(({ address }) => address === TOKEN)
const receiptFetches = (providers) =>
  new Set(providers.flatMap(({ node }) => node.callsTo('eth_getBlockReceipts').map(({ params }) => params[0]))).size
const without = (number) => (logs) => logs.filter(({ blockNumber }) => Number(blockNumber) !== number)

describe('within provenRange', () => {
  test('logs come from the receipts of the blocks that the bloom allows, not from eth_getLogs', async () => {
    const { proxy, providers } = await startWorld(chain, {
      prepare: (all) => all.map(({ node }) => node.alter('eth_getLogs', () => [])),
    })
    expect(await proxy.call('eth_getLogs', everything)).toMatchObject({ result: truth, assurance: 'proven' })
    expect(receiptFetches(providers)).toBe(BUSY.length)
  })

  test("filters follow Geth's rules", async () => {
    const { proxy, providers } = await startWorld(chain)
    const filters = [
      { address: [TOKEN.toUpperCase().replace('0X', '0x'), addressOf('nobody')] },
      { address: [], topics: [] },
      { topics: [null, hashOf('second')] },
      { topics: [[TRANSFER, hashOf('other')]] },
      { topics: [[hashOf('nothing'), null]] },
      { topics: [hashOf('other'), null] },
      { topics: [[], [hashOf('first')]], toBlock: 'finalized' },
    ].map((filter) => ({ fromBlock: '0x0', ...filter }))
    const answers = await Promise.all(filters.map((filter) => proxy.result('eth_getLogs', filter)))
    expect(answers).toEqual(
      await Promise.all(filters.map((filter) => providers[0].node.request('eth_getLogs', [filter]))),
    )
    expect(answers.map(({ length }) => length)).toEqual([10, 15, 5, 15, 15, 0, 4])
  })

  test('too many results give a range that fits, and one block is served whole', async () => {
    const { proxy } = await startWorld(chain, { settings: { logs: { maxResults: 1 } } })
    const { error } = await proxy.call('eth_getLogs', { ...everything, toBlock: '0xf' })
    expect(error).toMatchObject({
      code: -32602,
      message: expect.stringMatching(/returned more than 1 results.*range: \[0x0, 0x9\]/),
    })
    expect(await proxy.result('eth_getLogs', { fromBlock: '0xa', toBlock: '0xa' })).toHaveLength(3)
  })

  test('a range that cannot finish in time gets the range error, and keeps the work done', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1500ms' } })
    const stall = ({ method, params }, next) =>
      method === 'eth_getBlockReceipts' && params[0] === chain[95]?.block.hash ? new Promise(() => {}) : next()
    for (const { node } of providers) node.intercept(stall)
    expect((await proxy.call('eth_getLogs', everything)).error?.message).toMatch(
      /Try with this block range: \[0x0, 0x31\]/,
    )
    for (const { node } of providers) node.alter('eth_getBlockReceipts', () => null)
    expect(await proxy.result('eth_getLogs', { ...everything, toBlock: '0x31' })).toEqual(truth.slice(0, 8))
  })
})

describe('a wide range', () => {
  const start = (wideRanges, prepare?, logs = {}) =>
    startWorld(chain, { settings: { timeout: '1s', logs: { provenRange: 16, wideRanges, ...logs } }, prepare })

  test.each(['verify', 'vote'])('under %s is whole although each upstream drops a block', async (mode) => {
    const { proxy } = await start(mode, (all) =>
      all.map(({ node }, index) => node.alter('eth_getLogs', without(BUSY[index]))),
    )
    expect(await proxy.call('eth_getLogs', everything)).toMatchObject({ result: truth, assurance: 'agreed' })
    // A report that merely starts late may come from a pruned node.
    expect(proxy.lies().sort()).toEqual(['b missingLog', 'c missingLog'])
  })

  test.each(['verify', 'vote'])('under %s holds no altered log', async (mode) => {
    const { proxy } = await start(mode, ([a]) =>
      a.node.alter('eth_getLogs', ([log]) => void Object.assign(log, { data: '0x01' })),
    )
    expect(await proxy.result('eth_getLogs', everything)).toEqual(truth)
    expect(proxy.lies()).toEqual(['a inventedLog'])
  })

  test('under vote fetches only the blocks near the head when all agree', async () => {
    const { proxy, providers } = await start('vote')
    expect(await proxy.result('eth_getLogs', everything)).toEqual(truth)
    expect(receiptFetches(providers)).toBe(1)
  })

  test('costs little when one upstream names every block', async () => {
    const everywhere = () =>
      chain.map(({ block }) => ({ ...truth[0], blockNumber: block.number, blockHash: block.hash }))
    const { proxy, providers } = await start('verify', ([a]) => a.node.alter('eth_getLogs', everywhere))
    expect(await proxy.result('eth_getLogs', everything)).toEqual(truth)
    const asked = providers.flatMap(({ node }) =>
      node.callsTo('eth_getBlockByNumber').map(({ params }) => Number(params[0])),
    )
    expect(asked.filter((number) => number > 41 && number < 80)).toEqual([])
  })

  test('is refused when an inventor leaves no quorum', async () => {
    const failing = ({ node }) =>
      Object.assign(node.methods, { eth_getLogs: () => Promise.reject(new RpcError(-32603, 'oops')) })
    const invent = () => [{ ...truth[0], data: '0x01' }]
    const { proxy } = await start('verify', ([a, b]) => [a.node.alter('eth_getLogs', invent), failing(b)])
    expect((await proxy.call('eth_getLogs', everything)).error).toMatchObject({
      code: -32002,
      data: { reason: 'noQuorum' },
    })
  })

  test('is read again after a deep reorg, and never mixes two branches', async () => {
    const other = await extend(chain.slice(0, 70), 31, {
      salt: 'other',
      contents: (n) => (n === 75 ? busy(n) : undefined),
    })
    const settings = { logs: { provenRange: 16 } }
    const { proxy, providers } = await startWorld(chain, { settings, finalityDepth: 50 })
    const reorgFirst = async ({ method }, next) => {
      if (method === 'eth_getLogs') move(other, ...providers)
      if (method === 'eth_getLogs') await proxy.reaches(hashOfTip(other))
      return next()
    }
    for (const { node } of providers) node.intercept(reorgFirst)
    expect(await proxy.result('eth_getLogs', everything)).toEqual(
      logsIn(other).filter(({ address }) => address === TOKEN),
    )
  })

  test('loses no log when the upstreams answer from a new branch that the head has not followed yet', async () => {
    // Block 80 is searched by the upstreams, and block 95 proven here.
    const first = await extend(chain.slice(0, 70), 30, {
      contents: (n) => (n === 80 || n === 95 ? busy(n) : undefined),
    })
    const other = await extend(chain.slice(0, 70), 31, { salt: 'other' })
    const settings = { pollInterval: '1s', logs: { provenRange: 16 } }
    const { proxy, providers } = await startWorld(first, { settings, finalityDepth: 50 })
    await proxy.result('eth_getLogs', everything)
    for (const { node } of providers) {
      node.intercept(({ method }, next) => {
        if (method === 'eth_getLogs') move(other, ...providers)
        return next()
      })
    }
    expect(await proxy.result('eth_getLogs', everything)).toEqual(
      logsIn(other).filter(({ address }) => address === TOKEN),
    )
  })

  test('is read at most twice for a liar that feigns a fork, however the head grows', async () => {
    const settings = { logs: { provenRange: 4 } }
    const { proxy, providers } = await startWorld(chain, { settings, operators: ['one', 'two'], finalityDepth: 90 })
    const [liar, honest] = providers
    liar.node.alter('eth_getLogs', (logs) => logs.map((log) => ({ ...log, blockHash: hashOf('fork') })))
    const longer = await extend(chain, 30)
    let length = chain.length
    const growing = setInterval(() => move(longer.slice(0, ++length), ...providers), 100)
    const { error } = await proxy.call('eth_getLogs', { ...everything, fromBlock: '0x28', toBlock: '0x40' })
    clearInterval(growing)
    expect(error?.code).toBe(-32002)
    expect(honest.node.callsTo('eth_getLogs').length).toBeLessThanOrEqual(2)
  })

  test('is served with an upstream that is back but still asked last, once another is caught lying', async () => {
    const settings = { timeout: '1s', logs: { provenRange: 4 } }
    const { proxy, providers } = await startWorld(chain.slice(0, 60), { settings })
    const [liar, returning] = providers
    returning.goDown()
    move(chain, ...providers)
    await proxy.reaches(hashOfTip(chain))
    // Its seventh failure backs it off for 5 s.
    await proxy.until('done with it', ({ upstreams }) => (upstreams[1]?.failedCalls ?? 0) >= 7)
    returning.recover()
    liar.node.alter('eth_getLogs', (logs) => logs.map((log) => ({ ...log, data: hashOf('false') })))
    expect(await proxy.result('eth_getLogs', everything)).toEqual(
      logsIn(chain).filter(({ address }) => address === TOKEN),
    )
  })

  test('that runs out of time gets the range error, which names the timeout as the cause', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1s' } })
    for (const { node } of providers) node.alter('eth_getBlockReceipts', () => new Promise(() => {}))
    expect((await proxy.call('eth_getLogs', everything)).error?.message).toMatch(
      /^the range could not be verified within the timeout of 1000 ms; .*query returned more than 20000 results, retry with the range 0-\d+/,
    )
  })

  test('under minAssurance proven gets the range error, so that clients ask for what can be proven', async () => {
    const { proxy } = await startWorld(chain, { settings: { minAssurance: 'proven', logs: { provenRange: 16 } } })
    expect((await proxy.call('eth_getLogs', everything)).error?.message).toMatch(/retry with the range 0-15/)
  })

  test('that upstreams find too big gets the range error', async () => {
    const eth_getLogs = () => Promise.reject(new RpcError(-32005, 'query returned more than 10000 results'))
    const { proxy } = await start('verify', (all) =>
      all.map(({ node }) => Object.assign(node.methods, { eth_getLogs })),
    )
    expect((await proxy.call('eth_getLogs', everything)).error?.message).toMatch(/retry with the range 0-49\./)
  })

  test('with too many results for a quorum is split before any block is fetched', async () => {
    const { proxy, providers } = await start('verify', undefined, { maxResults: 5 })
    const { error } = await proxy.call('eth_getLogs', { ...everything, toBlock: '0x40' })
    expect(error?.message).toMatch(/retry with the range 0-29\./)
    expect(receiptFetches(providers)).toBe(0)
  })

  test('under refuse gets the range error with the fixed width', async () => {
    const { proxy } = await start('refuse')
    expect((await proxy.call('eth_getLogs', everything)).error?.message).toBe(
      'query returned more than 20000 results or spans more than 16 blocks, retry with the range 0-15. Try with this block range [0x0, 0xf].',
    )
  })
})
