import { pad } from 'viem'
import { describe, expect, test } from 'vitest'
import { addressOf, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { makeState } from '../support/state.ts'
import { hashOfTip, slowDown, startWorld, teach } from '../support/world.ts'

const [CONTRACT, NOBODY] = [addressOf('contract'), addressOf('nobody')]
const crowd = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [addressOf(index), { balance: 1n }]))
const storage = Object.fromEntries(Array.from({ length: 40 }, (_, slot) => [slot, BigInt(slot + 100)]))
const { stateRoot, methods } = await makeState({
  ...crowd,
  [CONTRACT]: { balance: 7n, nonce: 1n, code: '0x6001', storage },
})
const chain = await makeChain({ length: 3, stateRoot })
const UNSUPPORTED = new RpcError(-32601, 'the method eth_getProof does not exist/is not available')

const READS = [
  [['eth_getBalance', CONTRACT], '0x7'],
  [['eth_getTransactionCount', CONTRACT, 'latest'], '0x1'],
  [['eth_getCode', CONTRACT, { blockHash: hashOfTip(chain), requireCanonical: true }], '0x6001'],
  [['eth_getStorageAt', CONTRACT, '0x2', '0x1'], pad('0x66')],
  [['eth_getStorageAt', CONTRACT, '0x999', 'pending'], pad('0x0')],
  [['eth_getStorageValues', { [CONTRACT]: [pad('0x0'), pad('0x1')] }], { [CONTRACT]: [pad('0x64'), pad('0x65')] }],
  [['eth_getBalance', NOBODY], '0x0'],
  [['eth_getCode', NOBODY], '0x'],
  [['eth_getStorageAt', NOBODY, '0x1'], pad('0x0')],
]

const start = (prepare?, settings?, blocks = chain) =>
  startWorld(blocks, {
    settings,
    prepare: (all) => {
      for (const { node } of all) Object.assign(node.methods, methods)
      slowDown(all[1], all[2])
      prepare?.(all)
    },
  })

async function expectReads(proxy, assurance) {
  for (const [request, result] of READS)
    expect(await proxy.call(...request)).toEqual({ result, assurance, status: 200 })
}

test('state is proven, absence included, at a block named by hash', async () => {
  const { proxy, providers } = await start()
  await expectReads(proxy, 'proven')
  expect(proxy.lies()).toEqual([])
  expect(providers[0].node.callsTo('eth_getProof')[0]?.params[2]).toEqual({ blockHash: hashOfTip(chain) })
})

test('eth_getProof gives the nodes on the path, and nothing that an upstream adds', async () => {
  const { proxy } = await start(([a]) =>
    a.node.alter('eth_getProof', (proof) => void proof.accountProof.push('0xbadbad')),
  )
  const keys = ['0x3', pad('0x999')]
  for (const address of [CONTRACT, NOBODY]) {
    expect(await proxy.result('eth_getProof', address, keys, 'latest')).toEqual(
      await methods.eth_getProof(address, keys),
    )
  }
})

const otherAccount = await methods.eth_getProof(addressOf(1), [])
describe.each([
  ['cuts the account proof short', 'stateRoot', (proof) => proof.accountProof.pop()],
  ['sends no nodes', 'stateRoot', (proof) => proof.accountProof.splice(0)],
  [
    "sends another account's proof",
    'stateRoot',
    (proof) => Object.assign(proof, { accountProof: otherAccount.accountProof }),
  ],
  ['cuts a storage proof short', 'storageRoot', (proof) => proof.storageProof[0].proof.pop()],
  ['misstates the balance beside a true proof', 'stateRoot', (proof) => Object.assign(proof, { balance: '0xbad' })],
  [
    'misstates a slot beside a true proof',
    'storageRoot',
    (proof) => Object.assign(proof.storageProof[0], { value: '0xbad' }),
  ],
])('an upstream that %s', (_, check, change) => {
  test(`changes no answer, and is named for ${check}`, async () => {
    const { proxy } = await start(([a]) => a.node.alter('eth_getProof', (proof) => void change(proof)))
    expect(await proxy.call('eth_getStorageAt', CONTRACT, '0x2')).toMatchObject({
      result: pad('0x66'),
      assurance: 'proven',
    })
    expect(proxy.lies()).toEqual([`a ${check}`])
  })
})

test('code must match its proven hash', async () => {
  const { proxy } = await start(([a]) => teach('eth_getCode', '0x6002', a))
  expect(await proxy.result('eth_getCode', CONTRACT)).toBe('0x6001')
  expect(proxy.lies()).toEqual(['a codeHash'])
})

describe('without proofs', () => {
  test('state is voted on, although one upstream is down or lies', async () => {
    const { proxy, providers } = await start((all) => [
      teach('eth_getProof', UNSUPPORTED, ...all),
      teach('eth_getBalance', '0xbad', all[0]),
    ])
    await expectReads(proxy, 'agreed')
    expect(proxy.dissents()).toEqual(['a eth_getBalance'])
    providers[0].goDown()
    expect(await proxy.result('eth_getBalance', addressOf(1))).toBe('0x1')
    expect((await proxy.call('eth_getProof', CONTRACT, [])).status).toBe(503)
  })

  test('one upstream that has them is enough', async () => {
    await expectReads((await start(([a, b]) => teach('eth_getProof', UNSUPPORTED, a, b))).proxy, 'proven')
  })

  test('a false proof rules a vote out', async () => {
    const { proxy } = await start(([a, b, c]) => [
      a.node.alter('eth_getProof', (proof) => void proof.accountProof.pop()),
      teach('eth_getProof', UNSUPPORTED, b, c),
    ])
    expect((await proxy.call('eth_getBalance', CONTRACT)).error?.data.reason).toBe('verificationFailed')
  })

  test('minAssurance proven refuses', async () => {
    const { proxy } = await start((all) => teach('eth_getProof', UNSUPPORTED, ...all), { minAssurance: 'proven' })
    expect((await proxy.call('eth_getBalance', CONTRACT)).error?.code).toBe(-32002)
  })

  test('a header with an empty state root is not taken to prove that nobody has anything', async () => {
    const blank = await makeChain({ length: 1, stateRoot: (await makeState({})).stateRoot })
    const { proxy } = await start(undefined, undefined, blank)
    expect(await proxy.call('eth_getBalance', CONTRACT)).toMatchObject({ result: '0x7', assurance: 'agreed' })
  })
})

test("an unknown block gets Geth's error", async () => {
  const { proxy } = await start()
  expect((await proxy.call('eth_getBalance', CONTRACT, '0x9')).error).toEqual({
    code: -32000,
    message: 'header not found',
  })
  expect((await proxy.call('eth_getBalance', CONTRACT, pad('0x9'))).error?.message).toBe('header for hash not found')
})
