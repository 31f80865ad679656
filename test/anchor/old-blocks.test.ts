import { expect, test } from 'vitest'
import { history } from '../storage/history.ts'
import { startSite } from '../storage/site.ts'
import { type MadeBlock, makeBlock, makeChain } from '../support/chain.ts'
import { type FakeProvider, RpcError } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { makeState } from '../support/state.ts'
import { STRICT, serves, signedChain, startStage } from './stage.ts'

const CONTRACT = '0x0000f90827f1c53a10cb7a02335b175320002935'
const WINDOW = 8191
const states = new Map<string, Json>()

/** The state of a block whose history contract holds these blocks. */
async function rootWith(...blocks: MadeBlock[]) {
  const storage = Object.fromEntries(blocks.map(({ block }) => [Number(block.number) % WINDOW, BigInt(block.hash)]))
  const { stateRoot, methods } = await makeState({ [CONTRACT]: { nonce: 1n, storage } })
  states.set(stateRoot, methods)
  return stateRoot
}

// Only the blocks that the hops pass through are made.
const ancient = await makeBlock({ number: 8 * WINDOW + 5 })
const beforeFork = await makeBlock({ number: 8 * WINDOW + 500 })
const second = await makeBlock({ number: 9 * WINDOW, stateRoot: await rootWith(ancient) })
const first = await makeBlock({ number: 10 * WINDOW, stateRoot: await rootWith(second) })
const recent = await makeBlock({ number: 10 * WINDOW + 1000 })
const chain = await makeChain({ firstNumber: 10 * WINDOW + 5000, length: 10, stateRoot: await rootWith(first, recent) })
const OLD = [ancient, beforeFork, second, first, recent]

function teachOld({ node }: FakeProvider, byNumber = OLD, hasArchive = true): void {
  node.intercept(({ method, params: [name] }, next) => {
    const found = [...byNumber, ...OLD].find(({ block }) => block.number === name || block.hash === name)
    return found && method.startsWith('eth_getBlockBy') ? found.block : next()
  })
  node.methods.eth_getProof = (address, keys, { blockHash }) => {
    const made = [...chain, ...(hasArchive ? OLD : [])].find(({ block }) => block.hash === blockHash)
    if (!made) throw new RpcError(-32000, 'missing trie node')
    return states.get(made.block.stateRoot).eth_getProof(address, keys)
  }
}

async function start(
  settings: object,
  teach: (provider: FakeProvider, index: number) => void = (each) => teachOld(each),
) {
  const stage = await startStage(chain, signedChain(chain), {
    settings,
    prepare: ({ providers }) => providers.forEach(teach),
  })
  await serves(stage.proxy, chain[5] as MadeBlock, 'consensus', 'finalized')
  const proofs = () => stage.providers.flatMap(({ node }) => node.callsTo('eth_getProof')).length
  const read = async ({ block }: MadeBlock) => {
    const { result, error, basis } = await stage.proxy.call('eth_getBlockByNumber', block.number, false)
    return error?.data.reason ?? [result.hash === block.hash, basis]
  }
  return { ...stage, proofs, read }
}

test('a block within the window takes one proof, and an older one a proof for each hop, made once', async () => {
  const { read, proofs } = await start(STRICT)
  expect([await read(recent), proofs()]).toEqual([[true, 'consensus'], 1])
  expect([await read(ancient), proofs()]).toEqual([[true, 'consensus'], 4])
  expect([await read(second), await read(ancient), proofs()]).toEqual([[true, 'consensus'], [true, 'consensus'], 4])
})

test("the history contract's block is served, though every upstream names another at that height", async () => {
  const forgery = await makeBlock({ number: Number(recent.block.number), salt: 'forged' })
  const { read, proxy } = await start({}, (provider) => teachOld(provider, [forgery]))
  expect(await read(recent)).toEqual([true, 'consensus'])
  expect(await proxy.result('eth_getBlockByHash', forgery.block.hash, false)).toBeNull()
})

test('a false proof is a lie, and another upstream is asked', async () => {
  let lies = 1
  const { read, proxy } = await start(STRICT, (provider) => {
    teachOld(provider)
    provider.node.alter('eth_getProof', (proof) => void (lies-- > 0 && proof.storageProof[0].proof.pop()))
  })
  expect(await read(recent)).toEqual([true, 'consensus'])
  await eventually(() => expect(proxy.lies()).toEqual([expect.stringMatching(/storageRoot/)]))
})

test.each([
  [{}, [true, 'quorum']],
  [STRICT, 'belowMinBasis'],
])(
  'with %j, a block from before the contract, or beyond the state that upstreams keep, gives %j',
  async (settings, outcome) => {
    expect(await (await start(settings)).read(beforeFork)).toEqual(outcome)
    const { read } = await start(settings, (provider) => teachOld(provider, OLD, false))
    expect(await read(ancient)).toEqual(outcome)
    expect(await read(beforeFork)).toEqual(outcome)
  },
)

test('a slot that holds a block of another height proves nothing', async () => {
  const wrapped = await makeBlock({ number: 10 * WINDOW + 999 })
  const { stateRoot, methods } = await makeState({ [CONTRACT]: { storage: { 999: BigInt(recent.block.hash) } } })
  const odd = await makeChain({ firstNumber: 10 * WINDOW + 5000, length: 10, stateRoot })
  const prepare = ({ providers }) =>
    providers.map((each: FakeProvider) => [teachOld(each, [wrapped]), Object.assign(each.node.methods, methods)])
  const { proxy } = await startStage(odd, signedChain(odd), { prepare })
  await serves(proxy, odd[9] as MadeBlock, 'consensus', 'latest')
  await serves(proxy, wrapped, 'quorum')
})

test('without proofs, the archive links its blocks to a signed one, with or without minBasis', async () => {
  const site = await startSite(history)
  await site.sync(990)
  const old = history[5] as MadeBlock
  const { proxy: without } = await startStage(history, signedChain(history))
  await serves(without, history.at(-100) as MadeBlock, 'consensus')
  await serves(without, old, 'quorum')
  for (const settings of [STRICT, {}]) {
    const { proxy } = await startStage(history, signedChain(history), {
      settings,
      root: { archive: { dir: site.dir } },
    })
    await serves(proxy, old, 'consensus')
    expect(await proxy.call('eth_getLogs', { fromBlock: old.block.number, toBlock: 'latest' })).toMatchObject({
      assurance: 'proven',
      basis: 'consensus',
    })
  }
})

test.each([
  ['from the archive', 5],
  ["by a vote, as a chunk's last block is", 9],
])('a block that was served %s before the anchor was up is later served as signed', async (_, index) => {
  const site = await startSite(history)
  await site.sync(990)
  const { proxy, beacons } = await startStage(history, signedChain(history), {
    root: { archive: { dir: site.dir } },
    prepare: ({ beacons }) => Object.assign(beacons[0], { failure: 503 }),
  })
  const old = history[index] as MadeBlock
  for (const _ of [1, 2, 3]) await serves(proxy, old, 'quorum')
  beacons[0].failure = undefined
  await serves(proxy, old, 'consensus')
})
