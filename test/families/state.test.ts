// State on chains whose account leaves do not mean what Ethereum's do.
import { pad } from 'viem'
import { describe, expect, test } from 'vitest'
import { addressOf, makeChain } from '../support/chain.ts'
import type { FakeProvider } from '../support/provider.ts'
import type { TestProxy } from '../support/proxy.ts'
import { makeState } from '../support/state.ts'
import { slowDown, startWorld, teach } from '../support/world.ts'
import { UNKNOWN_ID } from './chains.ts'
import { expectRefused } from './forge.ts'

const OWNER = addressOf('owner')
const account = { balance: 5n, nonce: 3n, code: '0x6001', storage: { 1: 77n } } as const
const stateWith = (held?: bigint[]) =>
  makeState({ [OWNER]: { ...account, held }, [addressOf('other')]: { balance: 1n } })
const [usual, inContract, sevenFields] = await Promise.all([stateWith(), stateWith([0n]), stateWith([0n, 0n, 4n, 1n])])

async function given(chainId: number, { stateRoot, methods }: typeof usual, settings = {}, firstNumber = 0) {
  const prepare = (providers: FakeProvider[]) => providers.map(({ node }) => Object.assign(node.methods, methods))
  return startWorld(await makeChain({ chainId, length: 2, stateRoot, firstNumber }), { prepare, settings })
}

async function expectState(proxy: TestProxy, ofBalance: string, ofRest: string) {
  const ask = (method: string, ...key: unknown[]) => proxy.call(method, OWNER, ...key, 'latest')
  expect(await ask('eth_getBalance')).toMatchObject({ result: '0x5', assurance: ofBalance })
  expect(await ask('eth_getProof', [])).toMatchObject({ result: { balance: '0x5' }, assurance: ofBalance })
  expect(await ask('eth_getTransactionCount')).toMatchObject({ result: '0x3', assurance: ofRest })
  expect(await ask('eth_getCode')).toMatchObject({ result: '0x6001', assurance: ofRest })
  expect(await ask('eth_getStorageAt', '0x1')).toMatchObject({ result: pad('0x4d'), assurance: ofRest })
}

test.each([
  ['OP Mainnet before Bedrock', 10, inContract, 0, 'agreed', 'proven'],
  ['OP Mainnet since', 10, usual, 105_235_063, 'proven', 'proven'],
  ['Metis', 1088, inContract, 0, 'agreed', 'proven'],
  ['Blast', 81457, sevenFields, 0, 'agreed', 'agreed'],
  ['a known chain whose accounts have gained fields', 8453, sevenFields, 0, 'agreed', 'agreed'],
  ['an unknown chain like Ethereum', UNKNOWN_ID, usual, 0, 'proven', 'proven'],
  ['an unknown chain with its ether in a contract', UNKNOWN_ID, inContract, 0, 'agreed', 'proven'],
  ['an unknown chain with longer accounts', UNKNOWN_ID, sevenFields, 0, 'agreed', 'agreed'],
])('state is true on %s', async (_, chainId, state, first, ofBalance, ofRest) => {
  const { proxy } = await given(chainId, state, {}, first)
  await expectState(proxy, ofBalance, ofRest)
  expect([...proxy.lies(), ...proxy.dissents()]).toEqual([])
})

describe('on an unknown chain', () => {
  test('one upstream cannot pass the leaf off as the balance', async () => {
    const {
      proxy,
      providers: [a, b, c],
    } = await given(UNKNOWN_ID, inContract)
    slowDown(b, c)
    teach('eth_getBalance', '0x0', a)
    a.node.alter('eth_getProof', (proof) => ({ ...proof, balance: '0x0' }))
    await expectState(proxy, 'agreed', 'proven')
  })

  test('the leaf wins where only eth_getBalance differs from it', async () => {
    const { proxy, providers } = await given(UNKNOWN_ID, usual)
    teach('eth_getBalance', '0xbad', ...providers)
    await expectState(proxy, 'proven', 'proven')
  })

  test("one upstream's proofs are enough, if a quorum gives the same balance", async () => {
    const { proxy, providers } = await given(UNKNOWN_ID, usual)
    for (const { node } of providers.slice(1)) delete node.methods.eth_getProof
    await expectState(proxy, 'proven', 'proven')
  })

  test('minAssurance: proven refuses a balance that is only agreed', async () => {
    const { proxy } = await given(UNKNOWN_ID, inContract, { minAssurance: 'proven' })
    expectRefused(await proxy.call('eth_getBalance', OWNER, 'latest'), 'belowMinAssurance')
  })

  test('a proof that starts well and breaks off is a lie, though all tell it', async () => {
    const { proxy, providers } = await given(UNKNOWN_ID, usual)
    for (const { node } of providers) node.alter('eth_getProof', (proof) => void proof.accountProof.pop())
    expectRefused(await proxy.call('eth_getBalance', OWNER, 'latest'), 'verificationFailed')
  })
})

describe('proofs of another kind of tree', () => {
  const foreign = ({ node }: FakeProvider) =>
    node.alter('eth_getProof', (proof) => ({ ...proof, accountProof: ['0x0a2b'] }))

  test('give way to a vote off Ethereum', async () => {
    const { proxy, providers } = await given(UNKNOWN_ID, usual)
    providers.forEach(foreign)
    await expectState(proxy, 'agreed', 'agreed')
    expect([proxy.lies(), (await proxy.status()).unknownForms.length]).toEqual([[], 1])
  })

  test('are a lie beside one that verifies', async () => {
    const {
      proxy,
      providers: [a, b, c],
    } = await given(UNKNOWN_ID, usual)
    slowDown(b, c)
    foreign(a)
    await expectState(proxy, 'proven', 'proven')
    expect(proxy.lies()).toEqual(['a stateRoot'])
  })

  test('are refused on Ethereum', async () => {
    const { proxy, providers } = await given(1, usual)
    providers.forEach(foreign)
    expectRefused(await proxy.call('eth_getBalance', OWNER, 'latest'), 'verificationFailed')
  })
})

test("under Ethereum's rules the leaf is the balance, and a longer one is refused", async () => {
  const settings = { family: 'ethereum' }
  const [first, second] = [
    await given(UNKNOWN_ID, inContract, settings),
    await given(UNKNOWN_ID, sevenFields, settings),
  ]
  expect(await first.proxy.call('eth_getBalance', OWNER, 'latest')).toMatchObject({
    result: '0x0',
    assurance: 'proven',
  })
  expectRefused(await second.proxy.call('eth_getBalance', OWNER, 'latest'), 'unverifiable')
})
