// The upstreams move on while verirpc still has the old head. The simulation tries many more such timings.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { extend, makeChain } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { busy, hashOfTip, logsIn, move, startWorld } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })

test.each([1, 3])('an orphaned head is not finalized by claims %i blocks above it', async (above) => {
  const branch = await extend(chain.slice(0, -1), 1 + above, { salt: 'other' })
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '5m', pollInterval: '4m' } })
  // Only `finalized` has been looked up yet, so this asks the upstreams.
  for (const { node } of providers) node.finalityDepth = 0
  move(branch, ...providers)
  expect((await proxy.result('eth_getBlockByNumber', 'safe', false)).hash).toBe(hashOfTip(branch))
})

test('a read that is still walking an orphaned branch when the other is finalized is done again', async () => {
  const [longer, branch] = [await extend(chain, 2), await extend(chain, 5, { salt: 'other', contents: busy })]
  const { proxy, providers } = await startWorld(longer, { settings: { timeout: '20s' } })
  let isWaiting = false
  let isReleased = false
  for (const { node } of providers) {
    node.intercept(async ({ params: [block] }, next) => {
      if (block !== '0x2' && block !== chain[2].block.hash) return next()
      isWaiting = true
      await eventually(() => expect(isReleased).toBe(true))
      return next()
    })
  }
  const reading = proxy.result('eth_getLogs', { fromBlock: '0x0' })
  await eventually(() => expect(isWaiting).toBe(true))
  for (const { node } of providers) node.finalityDepth = 4
  move(branch, ...providers)
  await proxy.reaches(hashOfTip(branch))
  expect((await proxy.result('eth_getBlockByNumber', 'finalized', false)).hash).toBe(branch[20].block.hash)
  isReleased = true
  expect(await reading).toEqual(logsIn(branch))
})

test('the request that ends a quiet spell gets the block that came during it', async () => {
  const longer = await extend(chain, 1)
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1500ms', pollInterval: '4m' } })
  move(longer, ...providers)
  await sleep(1600)
  expect((await proxy.result('eth_getBlockByNumber', 'latest', false)).hash).toBe(hashOfTip(longer))
})
