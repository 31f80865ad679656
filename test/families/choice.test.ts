import { zeroHash } from 'viem'
import { expect, test } from 'vitest'
import { referenceBloom } from '../support/chain/reference.ts'
import { logsIn, slowDown, startWorld, TOKEN } from '../support/world.ts'
import { arbitrumChain, opaqueChain, opChain } from './chains.ts'
import { at, expectRefused, expectServed, forge, read, set, signed, tamper } from './forge.ts'

const chainId = 987_654
const unknown = {
  'op-stack': await opChain('Jovian', { chainId }),
  arbitrum: await arbitrumChain({ chainId }),
  opaque: await opaqueChain({ chainId }),
}
const FAMILIES = ['op-stack', 'arbitrum', 'opaque'] as const

test.each([
  [8453, 'op-stack'],
  [10, 'op-stack'],
  [42161, 'arbitrum'],
  [137, 'polygon'],
  [56, 'ethereum'],
  [43114, 'opaque'],
  [204, 'op-stack'],
  [747474, 'op-stack'],
  [666666666, 'arbitrum'],
  [2741, 'opaque'],
  [11142220, 'opaque'],
  [999, 'ethereum'],
  [chainId, 'ethereum'],
])('chain %i picks the family %s', async (id, family) => {
  const { proxy } = await startWorld(await forge({ chainId: id, fork: 'london', items: () => [] }))
  expect(proxy.log).toContainEqual(expect.objectContaining({ chainId: id, family }))
})

test.each(FAMILIES)('an unknown chain is served once its family is set to %s', async (family) => {
  const { proxy } = await startWorld(unknown[family], { settings: { family } })
  await expectServed(proxy, at(unknown[family], 2), family === 'opaque' ? 'agreed' : 'proven')
})

test.each(FAMILIES)(
  'a %s chain that is set to ethereum is refused with a message that names the setting',
  async (family) => {
    const { proxy } = await startWorld(unknown[family], { settings: { family: 'ethereum' }, waits: false })
    const { error } = await read(proxy, 'transactions', '0x2')
    expect(error).toMatchObject({ code: -32002, message: expect.stringMatching(`"family" setting.*${family}`) })
    expect(proxy.lies()).toEqual([])
  },
)

test.each([
  ['OP Mainnet', 10, 105_235_063, {}],
  ['OP Mainnet with its family named', 10, 105_235_063, { family: 'op-stack' }],
  ['Arbitrum One', 42161, 22_207_817, {}],
])('on %s, history is agreed up to the migration and proven from it on', async (_, id, first, settings) => {
  const items = async (number: number) => [await signed(id, number, { l1Fee: '0x5' }, { type: 0 })]
  const header = { receiptsRoot: zeroHash, logsBloom: referenceBloom([]) }
  const old = await forge({ chainId: id, fork: 'berlin', first: first - 2, length: 2, items, header })
  const parent = { parentHash: at(old, first - 1).block.hash }
  const migrated = await forge({ chainId: id, fork: 'london', first, length: 1, items, header: parent })
  const {
    proxy,
    providers: [a, b, c],
  } = await startWorld([...old, ...migrated], { settings })
  slowDown(b, c)
  tamper('receipts', set(0, { l1Fee: '0x1' }), a)
  await expectServed(proxy, at(old, first - 1), 'agreed')
  expect((await read(proxy, 'receipts', at(migrated, first).block.number)).assurance).toBe('proven')
  const reply = await proxy.call('eth_getLogs', { fromBlock: old[0]?.block.number, address: TOKEN })
  expect(reply).toMatchObject({ result: logsIn([...old, ...migrated]), assurance: 'agreed' })
})

test('a header from before a migration must still match its hash', async () => {
  const chain = await forge({ chainId: 10, fork: 'berlin', items: async (number) => [await signed(10, number)] })
  const { proxy, providers } = await startWorld(chain)
  for (const { node } of providers) node.alter('eth_getBlockByHash', (block) => ({ ...block, gasUsed: '0x1' }))
  expectRefused(await read(proxy, 'transactions', '0x2'), 'verificationFailed')
})

test('on Gnosis, a liar cannot escape the hash check by naming a height before the merge', async () => {
  const first = 25_349_600
  const chain = await forge({
    chainId: 100,
    fork: 'london',
    first,
    items: async (number) => [await signed(100, number)],
  })
  const { proxy } = await startWorld(chain, {
    prepare: ([a, b, c]) => {
      slowDown(b, c)
      a.node.alter('eth_getBlockByHash', (block) => block && { ...block, number: '0x5', timestamp: '0x1' })
    },
  })
  await expectServed(proxy, at(chain, first + 1), 'proven')
})
