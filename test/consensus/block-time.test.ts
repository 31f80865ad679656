import { expect, test } from 'vitest'
import { BlockTime } from '../../src/runtime/block-time.ts'
import { extend, makeChain } from '../support/chain.ts'
import { connect } from '../support/socket.ts'
import { hashOfTip, logsIn, move, startWorld } from '../support/world.ts'

test.each([
  [12, 128],
  [2, 128],
  [0.25, 1024],
  [0, 2560],
])('with %s seconds a block, 128 blocks count as %i', (seconds, blocks) => {
  const time = new BlockTime()
  for (let number = 0; number < 200; number++) time.note({ number, timestamp: Math.floor(number * seconds) })
  expect(time.scale(128)).toBe(blocks)
})

test('on a chain of five blocks a second, a reorg of one minute is followed and taken back', async () => {
  const contents = (number: number) => ({
    timestamp: 1_750_000_000 + Math.floor(number / 5),
    transactions: number === 101 ? [{ logs: [{}] }] : [],
  })
  const common = await makeChain({ length: 101, contents })
  const [first, second] = [
    await extend(common, 300, { contents }),
    await extend(common, 301, { contents, salt: 'second' }),
  ]
  const { proxy, providers } = await startWorld(common.slice(0, 1), {
    finalityDepth: 1000,
    settings: { timeout: '15s' },
  })
  const logs = await (await connect(proxy.url)).subscribe('logs', {})
  for (const chain of [common, first]) {
    move(chain, ...providers)
    await proxy.until('caught up', ({ head, eventLag }) => head?.hash === hashOfTip(chain) && eventLag === 0)
  }
  move(second, ...providers)
  const orphaned = logsIn(first)
  expect(await logs.atLeast(3)).toEqual([
    ...orphaned,
    ...orphaned.map((log) => ({ ...log, removed: true })),
    ...logsIn(second),
  ])
  expect(proxy.log).toContainEqual(expect.objectContaining({ msg: 'followed a reorg', depth: 300 }))
})
