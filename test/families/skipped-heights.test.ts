import { numberToHex } from 'viem'
import { describe, expect, test } from 'vitest'
import type { MadeBlock } from '../support/chain.ts'
import { type FakeProvider, RpcError } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { afterPolls, hashOfTip, logsIn, move, slowDown, startWorld, type WorldOptions } from '../support/world.ts'
import { opaqueChain } from './chains.ts'
import { at, expectServed } from './forge.ts'

const SKIPPED = [3, 7, 8, 9]
const heightOf = ({ block }: MadeBlock) => Number(block.number)

/** A node's chain is indexed by height, so each height without a block repeats the block before it. */
function skipping(heights: readonly number[], full: readonly MadeBlock[]): MadeBlock[] {
  const held: MadeBlock[] = []
  for (const made of full) {
    const last = held.at(-1)
    if (last && heights.includes(heightOf(made))) held.push({ ...last, receipts: [] })
    else held.push(last ? { ...made, block: { ...made.block, parentHash: last.block.hash } } : made)
  }
  return held
}

const full = await opaqueChain({ length: 12 })
const chain = skipping(SKIPPED, full)
const blocks = chain.filter((made, index) => heightOf(made) === index + 1)

const ANSWERS: Record<string, (before: Json) => unknown> = {
  'an error': () => Promise.reject(new RpcError(12, 'no tipset in this epoch')),
  null: () => null,
  'the block before': (before) => before,
}

function start(held: MadeBlock[], options: WorldOptions = {}, answer = 'an error') {
  const prepare = (providers: FakeProvider[]) => {
    for (const { node } of providers) {
      node.alter('eth_getBlockByNumber', (block, [id]) =>
        block && id.startsWith('0x') && block.number !== id ? ANSWERS[answer]?.(block) : block,
      )
    }
  }
  return startWorld(held, { ...options, prepare })
}

describe.each(Object.keys(ANSWERS))('where nodes give %s for a height without a block', (answer) => {
  test('the head, filters and reads by number go on past it', async () => {
    const { proxy, providers } = await start(chain.slice(0, 2), {}, answer)
    const [heads, logs] = [await proxy.result('eth_newBlockFilter'), await proxy.result('eth_newFilter', {})]
    move(chain, ...providers)
    const seen: Json[][] = [[], []]
    await eventually(async () => {
      for (const [index, id] of [heads, logs].entries())
        seen[index]?.push(...(await proxy.result('eth_getFilterChanges', id)))
      expect(seen).toEqual([blocks.slice(2).map(({ block }) => block.hash), logsIn(blocks.slice(2))])
    })
    expect(await proxy.call('eth_getBlockByNumber', '0x8', false)).toMatchObject({ result: null, assurance: 'agreed' })
    for (const number of [6, 10]) await expectServed(proxy, at(blocks, number), 'agreed')
    expect(proxy.lies()).toEqual([])
  })

  test('a finalized one is null, and a log range may start or end at it', async () => {
    const { proxy } = await start(chain, { finalityDepth: 1 }, answer)
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    for (const number of SKIPPED) expect(await proxy.result('eth_getBlockReceipts', numberToHex(number))).toBeNull()
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x3', toBlock: '0x8' })).toEqual(logsIn(blocks.slice(2, 5)))
    expect(await proxy.result('eth_getLogs', { fromBlock: '0x7', toBlock: '0x7' })).toEqual([])
  })
})

test('an unfinalized log range may end at a height without a block', async () => {
  const { proxy } = await start(chain)
  expect(await proxy.result('eth_getLogs', { fromBlock: '0x1', toBlock: '0x9' })).toEqual(logsIn(blocks.slice(0, 5)))
})

test.each([
  ['latest', { confirmations: 4 }],
  ['finalized', { finalityConfirmations: 4 }],
])('%s is the block before, where %o leads to a height without one', async (tag, settings) => {
  const { proxy } = await start(chain, { settings })
  expect(await proxy.result('eth_getBlockByNumber', tag, true)).toEqual(at(blocks, 6).block)
  expect(await proxy.result('eth_getBlockByHash', at(blocks, 6).block.hash, true)).toEqual(at(blocks, 6).block)
})

test('a reorg may fill the height, and takes back no log twice', async () => {
  const fork = skipping([3], await opaqueChain({ length: 11 }, (number) => (number > 6 ? 'fork' : '')))
  const { proxy, providers } = await start(chain.slice(0, 6))
  const id = await proxy.result('eth_newFilter', {})
  const seen: Json[] = []
  const expectSeen = (expected: Json[]) =>
    eventually(async () => {
      seen.push(...(await proxy.result('eth_getFilterChanges', id)))
      expect(seen).toEqual(expected)
    })
  const orphaned = logsIn([at(blocks, 10)])
  move(chain.slice(0, 10), ...providers)
  await expectSeen(orphaned)
  move(fork, ...providers)
  await expectSeen([...orphaned, ...orphaned.map((log) => ({ ...log, removed: true })), ...logsIn(fork.slice(6))])
  for (const number of [6, 7]) await expectServed(proxy, at(fork, number), 'agreed')
})

test('one liar cannot pass a block off as a height without one', async () => {
  const { proxy, providers } = await start(full.slice(0, 6), { finalityDepth: 1 })
  slowDown(providers[1], providers[2])
  move(chain, providers[0])
  await afterPolls(providers)
  move(full, providers[1], providers[2])
  await proxy.reaches(hashOfTip(full))
  for (const number of SKIPPED)
    expect(await proxy.result('eth_getBlockByNumber', numberToHex(number), true)).toEqual(at(full, number).block)
})

test('a block that nodes fail to give by number is not taken for a height without one', async () => {
  const { proxy, providers } = await start(full, { finalityDepth: 1 })
  for (const { node } of providers) node.alter('eth_getBlockByNumber', (block, [id]) => (id === '0x3' ? null : block))
  await proxy.result('eth_getBlockByNumber', 'finalized', false)
  expect(await proxy.result('eth_getBlockByNumber', '0x3', true)).toEqual(at(full, 3).block)
})
