import { readFileSync } from 'node:fs'
import { keccak256 } from 'viem'
import { expect, test } from 'vitest'
import { METHODS } from '../../src/rpc/table.ts'
import { hashOf, makeChain } from '../support/chain.ts'
import { slowDown, startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 3 })

test("the docs' table of methods is the code's", () => {
  const rows = [...readFileSync('docs/json-rpc.md', 'utf8').matchAll(/^\| (`\w+_\w+`.*?) \| `(\w+)` \|/gm)]
  const documented = rows.flatMap(([, names, level]) =>
    [...names.matchAll(/`(\w+)`/g)].map(([, name]) => `${name} ${level}`),
  )
  expect(documented.sort()).toEqual([...METHODS].map(([name, { assurance }]) => `${name} ${assurance}`).sort())
})

test('local methods are answered here, and barred ones are not forwarded', async () => {
  const { proxy, providers } = await startWorld(chain)
  const local = ['net_version', 'net_listening', 'eth_syncing', 'eth_accounts', 'web3_clientVersion']
  const answers = await Promise.all(local.map((method) => proxy.result(method)))
  expect(answers).toEqual(['1337', true, false, [], expect.stringMatching(/^verirpc\/v\d/)])
  expect(await proxy.result('web3_sha3', '0x1234')).toBe(keccak256('0x1234'))
  for (const method of ['eth_sign', 'eth_sendTransaction', 'admin_peers', 'anvil_nodeInfo', 'evm_mine']) {
    expect((await proxy.call(method)).error?.code).toBe(-32601)
  }
  const asked = new Set(providers.flatMap(({ node }) => node.calls.map(({ method }) => method)))
  // Asked once in the background, and perhaps not yet.
  asked.delete('eth_config')
  expect(asked).toEqual(new Set(['eth_chainId', 'eth_getBlockByNumber']))
})

const methods = {
  agreed: ['zk_batch'],
  unverified: ['txpool_status'],
  barred: ['debug_*', 'eth_getLogs', 'eth_getLog'],
}
const prepare = ([a, b, c]) => {
  for (const method of ['zk_batch', 'txpool_status', 'eth_call']) {
    teach(method, '0x0bad', a)
    teach(method, '0x01', b, c)
  }
  slowDown(b, c)
}

test('the configuration adds methods at a level, and bars others', async () => {
  const { proxy } = await startWorld(chain, { settings: { methods }, prepare })
  expect(await proxy.call('txpool_status')).toMatchObject({ result: '0x0bad', assurance: 'unverified' })
  expect(await proxy.call('zk_batch', 1)).toMatchObject({ result: '0x01', assurance: 'agreed' })
  for (const method of ['debug_getRawBlock', 'eth_getLogs']) expect((await proxy.call(method)).error?.code).toBe(-32601)
  expect(proxy.log.map(({ msg }) => msg)).toContain(
    'methods.barred has eth_getLog, which matches no method that would be served',
  )
})

test.each([
  [{ unverified: ['personal_sign'] }, /methods.unverified\[0\]: expected a method name, and none that signs/],
  [{ agreed: ['x_y'], unverified: ['x_y'] }, /lists x_y as both/],
])('the configuration refuses %j', async (methods, message) => {
  await expect(startWorld(chain, { settings: { methods } })).rejects.toThrow(message)
})

test.each([
  ['agreed', ['txpool_status']],
  ['proven', ['txpool_status', 'zk_batch', 'eth_call', 'eth_getTransactionReceipt', 'eth_getLogs']],
])('minAssurance %s refuses what is weaker, errors included', async (minAssurance, expected) => {
  const { proxy } = await startWorld(chain, {
    settings: { minAssurance, methods: { ...methods, barred: [] } },
    prepare,
  })
  const calls = [
    ['txpool_status'],
    ['zk_batch'],
    ['eth_call', {}],
    ['eth_getTransactionReceipt', hashOf(1)],
    ['eth_getLogs', { blockHash: hashOf(1) }],
    ['eth_blockNumber'],
  ]
  const replies = await Promise.all(calls.map((call) => proxy.call(...call)))
  const refused = calls.filter((_, index) => replies[index]?.error?.data?.reason === 'belowMinAssurance')
  expect(refused.map(([method]) => method)).toEqual(expected)
})
