import { describe, expect, test } from 'vitest'
import { addressOf, extend, hashOf, makeBlock, makeChain } from '../support/chain.ts'
import { connect } from '../support/socket.ts'
import { afterPolls, busy, hashOfTip, logsIn, move, startWorld, TOKEN } from '../support/world.ts'

const base = await makeChain({ length: 30 })
const first = await extend(base, 2, { contents: busy })
const second = await extend(base, 3, { salt: 'second', contents: (number) => busy(-number) })
const hashes = (chain) => chain.slice(30).map(({ block }) => block.hash)
const removed = (logs) => logs.map((log) => ({ ...log, removed: true }))

async function start(chain = base, options = {}) {
  const world = await startWorld(chain, options)
  return { ...world, client: await connect(world.proxy.url) }
}

const forgetOrphans = (providers, orphans) => {
  const isGone = ({ params }) => hashes(orphans).includes(params[0])
  for (const { node } of providers) node.intercept((call, next) => (isGone(call) ? null : next()))
}

describe('newHeads', () => {
  test("gives Geth's header, and every block once and in order across a reorg and a jump", async () => {
    const { providers, client } = await start()
    const heads = await client.subscribe('newHeads')
    move(first, ...providers)
    const { size, transactions, uncles, withdrawals, ...header } = first[30].block
    expect((await heads.atLeast(2))[0]).toEqual({ ...header, blockAccessListHash: null, slotNumber: null })
    move(second, ...providers)
    await heads.atLeast(5)
    const far = await extend(second, 200)
    move(far, ...providers)
    expect((await heads.atLeast(205)).map(({ hash }) => hash)).toEqual([...hashes(first), ...hashes(far)])
  })

  test('does not wait for receipts that the logs are waiting for', async () => {
    const { providers, client } = await start()
    const [heads, logs] = [await client.subscribe('newHeads'), await client.subscribe('logs')]
    const undo = providers.map(({ node }) => node.alter('eth_getBlockReceipts', () => null))
    move(first, ...providers)
    await heads.atLeast(2)
    expect(logs.events()).toEqual([])
    for (const each of undo) each()
    expect(await logs.atLeast(6)).toEqual(logsIn(first))
  })

  test('ends, with the reason, at a gap too long to fill', async () => {
    const { providers, client } = await start(base, { finalityDepth: 1e6 })
    await client.subscribe('newHeads')
    const { block } = await makeBlock({ number: 20_000, timestamp: Number(base[0]?.block.timestamp) + 12 * 20_000 })
    for (const { node } of providers)
      node.alter('eth_getBlockByNumber', (_, [tag]) => (tag === 'latest' ? block : undefined))
    expect(await client.closed).toEqual([1011, 'subscriptions ended: a gap of more than 10000 blocks cannot be filled'])
  })
})

describe('logs', () => {
  test('of orphans come again as removed, before the new ones, although upstreams have forgotten them', async () => {
    const { providers, client } = await start()
    const [all, some] = [
      await client.subscribe('logs', {}),
      await client.subscribe('logs', { topics: [null, hashOf('second')] }),
    ]
    move(first, ...providers)
    await all.atLeast(6)
    forgetOrphans(providers, first)
    move(second, ...providers)
    const expected = [...logsIn(first), ...removed(logsIn(first)), ...logsIn(second)]
    expect(await all.atLeast(21)).toEqual(expected)
    expect(await some.atLeast(7)).toEqual(expected.filter(({ topics }) => topics[1] === hashOf('second')))
  })

  test('that were read before the subscription are taken back too', async () => {
    const { proxy, providers, client } = await start(first)
    await proxy.result('eth_getLogs', { fromBlock: '0x1e' })
    const logs = await client.subscribe('logs')
    move(second, ...providers)
    expect(await logs.atLeast(15)).toEqual([...removed(logsIn(first)), ...logsIn(second)])
  })

  test('of an orphan whose receipts never came are neither sent nor waited for', async () => {
    const { proxy, providers, client } = await start(base, { settings: { timeout: '10m' } })
    const logs = await client.subscribe('logs')
    for (const { node } of providers)
      node.alter('eth_getBlockReceipts', (_, [hash]) => (hashes(first).includes(hash) ? null : undefined))
    move(first, ...providers)
    await proxy.reaches(hashOfTip(first))
    move(second, ...providers)
    expect(await logs.atLeast(9)).toEqual(logsIn(second))
  })

  test('start after the head for a client that joins while the others are behind', async () => {
    const { proxy, providers, client } = await start()
    const early = await client.subscribe('logs')
    const undo = providers.map(({ node }) => node.alter('eth_getBlockReceipts', () => null))
    move(first, ...providers)
    await proxy.reaches(hashOfTip(first))
    const late = await client.subscribe('logs')
    for (const each of undo) each()
    const longer = await extend(first, 1, { contents: busy })
    move(longer, ...providers)
    expect([await early.atLeast(9), await late.atLeast(3)]).toEqual([logsIn(longer), logsIn(longer.slice(-1))])
  })

  test('cost no call for a block that no filter can match, or that is outside its numbers', async () => {
    const { providers, client } = await start()
    await client.subscribe('logs', { address: addressOf('nobody') })
    const logs = await client.subscribe('logs', { address: TOKEN, fromBlock: '0x1f' })
    move(first, ...providers)
    expect((await logs.atLeast(2)).map(({ blockNumber }) => blockNumber)).toEqual(['0x1f', '0x1f'])
    const asked = providers.flatMap(({ node }) => node.callsTo('eth_getBlockReceipts').map(({ params }) => params[0]))
    expect(new Set(asked)).toEqual(new Set([hashOfTip(first)]))
  })

  test('end at a block that the family cannot read, rather than stall', async () => {
    const { providers, client } = await start(base, { settings: { family: 'ethereum' } })
    await client.subscribe('logs')
    for (const { node } of providers) node.alter('eth_getBlockReceipts', ([receipt]) => [{ ...receipt, type: '0x7e' }])
    move(first, ...providers)
    expect(await client.closed).toEqual([1011, "subscriptions ended: a block does not fit the chain's family"])
  })

  test('that are delayed show in the status and the log', async () => {
    const { proxy, providers, client } = await start(base, { settings: { timeout: '300ms' } })
    await client.subscribe('logs')
    for (const { node } of providers) node.alter('eth_getBlockReceipts', () => null)
    move(first, ...providers)
    await proxy.until(
      'late',
      ({ eventLag }) => eventLag === 2 && proxy.log.some(({ msg }) => /^events are delayed/.test(msg)),
    )
  })

  test('are refused once all filters together hold too many values, until one ends', async () => {
    const { client } = await start(base, { settings: { logs: { maxFilterValues: 100_000 } } })
    const filter = { address: Array(100_000).fill(TOKEN) }
    const ids = []
    for (let count = 0; count < 5; count++) ids.push((await client.subscribe('logs', filter)).id)
    await expect(client.subscribe('logs', { address: TOKEN })).rejects.toThrow('too many addresses and topics')
    await client.call('eth_unsubscribe', ids[0])
    await client.subscribe('logs', { address: TOKEN })
  })

  test('end when the chain halts', async () => {
    const { proxy, providers, client } = await start()
    await client.subscribe('logs')
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    move(await extend(base.slice(0, 10), 25, { salt: 'rewritten' }), ...providers)
    expect(await client.closed).toEqual([1011, 'subscriptions ended: the chain is halted'])
  })
})

test("eth_unsubscribe stops the events, and misuse gets Geth's errors", async () => {
  const { proxy, providers, client } = await start()
  const [gone, kept] = [await client.subscribe('newHeads'), await client.subscribe('newHeads')]
  expect((await client.call('eth_unsubscribe', gone.id)).result).toBe(true)
  move(first, ...providers)
  await kept.atLeast(2)
  expect(gone.events()).toEqual([])
  const errors = [
    await client.call('eth_unsubscribe', gone.id),
    await (await connect(proxy.url)).call('eth_unsubscribe', kept.id),
    await client.call('eth_subscribe', 'newPendingTransactions', true),
    await client.call('eth_subscribe', 'logs', { fromBlock: 'finalized' }),
    await proxy.call('eth_subscribe', 'newHeads'),
  ].map(({ error }) => `${error.code} ${error.message}`)
  expect(errors).toEqual([
    '-32000 subscription not found',
    '-32000 subscription not found',
    '-32601 no "newPendingTransactions" subscription in eth namespace',
    '-32602 invalid block range params',
    '-32601 notifications not supported',
  ])
})

describe('confirmations', () => {
  test.each([
    [3, 26],
    ['safe', 24],
    ['FINALIZED', 19],
  ])('of %s put latest at block %i, and hide what is above it', async (confirmations, number) => {
    const chain = await makeChain({ length: 30, contents: (n) => (n === number + 1 ? busy(n) : undefined) })
    const { proxy } = await startWorld(chain, { settings: { confirmations } })
    const { block } = chain[number + 1]
    expect(Number(await proxy.result('eth_blockNumber'))).toBe(number)
    expect(Number((await proxy.result('eth_getBlockByNumber', 'safe', false)).number)).toBe(Math.min(number, 24))
    expect(await proxy.result('eth_getBlockByNumber', block.number, false)).toBeNull()
    expect(await proxy.result('eth_getBlockByHash', block.hash, false)).toBeNull()
    expect(await proxy.result('eth_getTransactionReceipt', block.transactions[0].hash)).toBeNull()
    expect((await proxy.result('eth_getTransactionByHash', block.transactions[0].hash)).blockNumber).toBeNull()
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x0' })).toEqual([])
  })

  test('never move latest back when a reorg above it shortens the chain', async () => {
    const { proxy, providers } = await startWorld(second, { settings: { confirmations: 5 } })
    expect(await proxy.result('eth_blockNumber')).toBe('0x1b')
    move(first, ...providers)
    await proxy.reaches(hashOfTip(first))
    expect(await proxy.result('eth_blockNumber')).toBe('0x1b')
  })

  test('keep a shallower reorg from subscribers', async () => {
    const { proxy, providers, client } = await start(base, { settings: { confirmations: 2 } })
    const logs = await client.subscribe('logs')
    move(first, ...providers)
    await proxy.reaches(hashOfTip(first))
    await afterPolls(providers)
    move(second, ...providers)
    await logs.atLeast(3)
    await afterPolls(providers)
    expect(logs.events()).toEqual(logsIn(second.slice(0, 31)))
  })
})
