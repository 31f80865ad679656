// The load shedder is the real one. It is filled by hand, since real load would make these tests timed.

import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { loadShedder, queueJob } from '../../src/node/job-queue.ts'
import { makeChain } from '../support/chain.ts'
import { busy, startWorld, TOKEN, teach } from '../support/world.ts'

const chain = await makeChain({ length: 100, contents: (n) => (n % 10 === 0 ? busy(n) : undefined) })
const hashIn = (number: number) => chain[number]?.receipts[0]?.transactionHash
const block = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

/** Keeps replies waiting for their turn, with so many fetches under way. Resolves with the function that ends it. */
async function load(fetches: number) {
  let isOver = false
  const keepBusy = async () => {
    while (!isOver) await queueJob({ name: 'load', stage: 'begin', run: block }, 1, { size: 0 })
  }
  const over = Promise.all(Array.from({ length: 8 }, keepBusy))
  for (let round = 0; round < 5; round++) await loadShedder.count(sleep(100))
  const held = Array.from({ length: fetches }, () => loadShedder.count(over))
  const end = async () => {
    isOver = true
    await Promise.all([over, ...held])
  }
  onTestFinished(end)
  return end
}

test('old contents are refused, and the newest blocks, cached ones and state are not', async () => {
  const { proxy, providers } = await startWorld(chain)
  teach('eth_call', '0x01', ...providers)
  await proxy.result('eth_getBlockReceipts', '0xa')
  const end = await load(10_000)
  expect(await proxy.call('eth_getBlockReceipts', '0x14')).toMatchObject({
    status: 503,
    error: { data: { reason: 'overloaded' } },
  })
  expect(await proxy.result('eth_getBlockReceipts', '0xa')).toEqual(chain[10]?.receipts)
  expect(await proxy.result('eth_getBlockReceipts', '0x5a')).toEqual(chain[90]?.receipts)
  expect(await proxy.result('eth_call', { to: TOKEN }, '0x21')).toBe('0x01')
  await end()
  expect(await proxy.result('eth_getBlockReceipts', '0x14')).toEqual(chain[20]?.receipts)
})

test('a mined transaction is refused, and never null, when only one upstream still indexes it', async () => {
  const { proxy, providers } = await startWorld(chain)
  teach('eth_getTransactionByHash', null, providers[1], providers[2])
  const end = await load(10_000)
  for (const method of ['eth_getTransactionReceipt', 'eth_getTransactionByHash'])
    expect((await proxy.call(method, hashIn(30))).error?.data).toEqual({ reason: 'overloaded' })
  await end()
  expect(await proxy.result('eth_getTransactionReceipt', hashIn(30))).toEqual(chain[30]?.receipts[0])
})

test('nor is it null when its block is slow to come', async () => {
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '2s' } })
  teach('eth_getTransactionByHash', null, providers[1], providers[2])
  for (const { node } of providers) node.intercept((call, next) => (call.params[1] === true ? sleep(4000) : next()))
  expect((await proxy.call('eth_getTransactionReceipt', hashIn(30))).error?.code).toBe(-32002)
})

test('clients that wait for the next block are no backlog', async () => {
  const { proxy } = await startWorld(chain, { settings: { pollInterval: '1s' } })
  await load(0)
  const poll = { jsonrpc: '2.0', id: 1, method: 'eth_getBlockByNumber', params: ['0x64', false] }
  const polls = Array.from({ length: 20 }, () => proxy.post(Array(32).fill(poll)))
  for (const number of [10, 20, 30, 40])
    expect(await proxy.result('eth_getBlockReceipts', `0x${number.toString(16)}`)).toEqual(chain[number]?.receipts)
  await Promise.all(polls)
})
