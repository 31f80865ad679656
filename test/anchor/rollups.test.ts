// The contracts' storage and events are written here with viem, from the contracts' own definitions.
import fc from 'fast-check'
import {
  bytesToHex,
  concatHex,
  encodeAbiParameters,
  encodeEventTopics,
  encodePacked,
  type Hex,
  hexToBytes,
  keccak256,
  numberToHex,
  pad,
  parseAbi,
  parseAbiParameters,
  size,
  slice,
  zeroHash,
} from 'viem'
import { expect, onTestFinished, test } from 'vitest'
import { outputIn } from '../../src/consensus/rollup/op-stack.ts'
import { Refusal } from '../../src/quorum/refusal.ts'
import { byteChange, changedBytes } from '../fuzz/changes.ts'
import { fuzz } from '../fuzz/fuzz.ts'
import { addressOf, extend, hashOf, type MadeBlock, makeChain, tipOf } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, eventually, type Json, startProxy } from '../support/proxy.ts'
import { type AccountSpec, makeState } from '../support/state.ts'
import { move } from '../support/world.ts'
import { STRICT, serves, signedChain, startServers } from './stage.ts'

const L2 = 4242
const rollup = await makeChain({ chainId: L2, length: 200 })
const SETTLED = rollup[30] as MadeBlock
const [PORTAL, REGISTRY, GAME, BRIDGE, ROLLUP] = ['portal', 'registry', 'game', 'bridge', 'rollup'].map(addressOf) as [
  Hex,
  Hex,
  Hex,
  Hex,
  Hex,
]
const word = (value: number | Hex) => pad(numberToHex(BigInt(value)))
const inMapping = (key: Hex, slot: number) => `${BigInt(keccak256(concatHex([word(key), word(slot)])))}`

const outputRoot = ({ block }: MadeBlock) =>
  keccak256(concatHex([zeroHash, block.stateRoot, block.withdrawalsRoot as Hex, block.hash]))

/** Solady's clone with immutable arguments. */
function gameCode(rootClaim: Hex, ...rest: Hex[]): Hex {
  const args = concatHex([addressOf('proposer'), rootClaim, hashOf('l1 head'), ...rest])
  const length = numberToHex(size(args) + 2, { size: 2 })
  const start =
    '0x36602c57343d527f9e4ac34f21c619cefc926c8bd93b54bf5a39c7ab2127a895af1cc0691d7e3dff593da1005b363d3d373d3d3d3d61'
  return concatHex([
    start,
    length,
    '0x806062363936013d73',
    addressOf('implementation'),
    '0x5af43d3d93803e606057fd5bf3',
    args,
    length,
  ])
}

function superRoot(made: MadeBlock, late = 0): Hex {
  const pairs = [10n, hashOf('another chain'), BigInt(L2), outputRoot(made)] as const
  return encodePacked(
    ['uint8', 'uint64', 'uint256', 'bytes32', 'uint256', 'bytes32'],
    [1, BigInt(made.block.timestamp) + BigInt(late), ...pairs],
  )
}

const GAME_ARGS = pad('0x01', { size: 124 })
const GAMES: Record<string, (made: MadeBlock) => Hex> = {
  'an output root': (made) => gameCode(outputRoot(made), word(made.block.number)),
  'an output root after a game type': (made) =>
    gameCode(outputRoot(made), '0x00000000', word(made.block.number), GAME_ARGS),
  'a super root': (made) => gameCode(keccak256(superRoot(made)), '0x00000009', superRoot(made), GAME_ARGS),
  'a super root between two blocks, after a parent index': (made) =>
    gameCode(keccak256(superRoot(made, 5)), '0x0000000a', '0xffffffff', superRoot(made, 5), GAME_ARGS),
}

function opContracts(code: Hex, registry: Record<string, bigint> = {}): Record<Hex, AccountSpec> {
  return {
    [PORTAL]: { storage: { 62: BigInt(REGISTRY) } },
    [REGISTRY]: {
      storage: Object.fromEntries(Object.entries({ 2: BigInt(GAME), ...registry }).filter(([, value]) => value)),
    },
    [GAME]: { code },
  }
}

const STATE = '((bytes32[2],uint64[2]),uint8,bytes32)'
const INPUTS = `((bytes32,bytes32,(bytes32,uint256,address,uint64,uint64)),${STATE},${STATE})`
const CREATED = `${INPUTS},bytes32,uint256,bytes32,uint256,address,uint64`

function assertionOf({ block }: MadeBlock, chainId = L2) {
  const stateOf = (hash: Hex): Json => [
    [
      [hash, hashOf('send root')],
      [7n, 0n],
    ],
    1,
    hashOf('history'),
  ]
  const [parent, inbox, after] = [hashOf('parent assertion'), hashOf('inbox'), stateOf(block.hash)]
  const id = keccak256(concatHex([parent, keccak256(encodeAbiParameters(parseAbiParameters(STATE), [after])), inbox]))
  const inputs = [[zeroHash, zeroHash, [zeroHash, 1n, ROLLUP, 45_818n, 1n]], stateOf(block.parentHash), after]
  const abi: Json = parseAbi([`event AssertionCreated(bytes32 indexed,bytes32 indexed,${CREATED})` as string])
  const log = {
    topics: encodeEventTopics({ abi, args: [id, parent] as Json }),
    data: encodeAbiParameters(parseAbiParameters(CREATED as string), [
      inputs,
      inbox,
      8n,
      zeroHash,
      1n,
      ROLLUP,
      45_818n,
    ]),
  }
  const node = encodePacked(['uint8', 'bool', 'uint64', 'uint64', 'uint64'], [2, true, 3n, 0n, 9n])
  const contracts = {
    [BRIDGE]: { storage: { 8: BigInt(ROLLUP) } },
    [ROLLUP]: { storage: { 101: BigInt(chainId), 116: BigInt(id), [inMapping(id, 117)]: BigInt(node) } },
  }
  return { contracts, log }
}

async function start(
  contracts: Record<Hex, AccountSpec>,
  anchor: object,
  settings: object = {},
  blocks = rollup,
  offersProofs = true,
) {
  const { stateRoot, methods } = await makeState(contracts)
  const l1 = await makeChain({ length: 10, stateRoot })
  const signed = signedChain(l1)
  const parent = await startServers(l1, signed)
  for (const { node } of parent.providers)
    Object.assign(node.methods, methods, !offersProofs && { eth_getProof: undefined })
  const providers = await Promise.all([0, 1, 2].map(() => FakeProvider.start(blocks, { finalityDepth: 20 })))
  for (const provider of providers) onTestFinished(() => provider.close())
  const own = chainOver(providers, {
    name: 'l2',
    chainId: L2,
    pollInterval: '100ms',
    anchor: { parent: 'L1', ...anchor },
    ...settings,
  })
  const proxy = await startProxy({ chains: [own, { ...parent.chain, name: 'l1' }] })
  const call = async (method: string, ...params: unknown[]) => {
    const response = await proxy.post({ jsonrpc: '2.0', id: 1, method, params }, '/l2')
    return { ...((await response.json()) as Json), basis: response.headers.get('x-verirpc-basis') }
  }
  const fails = (words: RegExp) => proxy.until('failing', (status) => words.test(status.anchor?.problem ?? ''))
  return { proxy: { ...proxy, call }, providers, parent, l1, signed, fails }
}

test.each(Object.keys(GAMES))(
  'the block of %s and its ancestors rest on consensus, and later ones on the quorum',
  async (form) => {
    const { proxy } = await start(opContracts(GAMES[form]?.(SETTLED) as Hex), { portal: PORTAL })
    await serves(proxy, SETTLED, 'consensus')
    await serves(proxy, rollup[3] as MadeBlock, 'consensus')
    await serves(proxy, rollup[31] as MadeBlock, 'quorum')
    await serves(proxy, tipOf(rollup), 'quorum', 'latest')
    await serves(proxy, rollup[179] as MadeBlock, 'quorum', 'finalized')
  },
)

test('with minBasis, latest is the settled block, and follows the next game, whatever a quorum says', async () => {
  const code = GAMES['a super root'] as (made: MadeBlock) => Hex
  const forged = await extend(rollup.slice(0, 20), 40, { salt: 'forged' })
  const { proxy, providers, parent, l1, signed } = await start(
    opContracts(code(SETTLED)),
    { portal: PORTAL },
    STRICT,
    forged,
  )
  move(rollup, providers[2] as FakeProvider)
  await serves(proxy, SETTLED, 'consensus', 'latest')
  await serves(proxy, rollup[25] as MadeBlock, 'consensus')
  expect((await proxy.call('eth_getBlockByNumber', '0x1f', false)).result).toBeNull()

  const [next, game] = [rollup[60] as MadeBlock, addressOf('next game')]
  const { stateRoot, methods } = await makeState({
    ...opContracts('0x', { 2: BigInt(game) }),
    [game]: { code: code(next) },
  })
  const longer = await extend(l1, 1, { stateRoot })
  for (const { node } of parent.providers) {
    node.chain = longer
    node.intercept(({ method, params }, honest) =>
      (params.at(-1) as Json)?.blockHash === tipOf(longer).block.hash ? methods[method](...params) : honest(),
    )
  }
  signed.add(tipOf(longer).block)
  await serves(proxy, next, 'consensus', 'latest')
})

test.each([
  ['blacklisted', { [inMapping(GAME, 5)]: 1n }, /blacklisted/],
  ['not there yet', { 2: 0n }, /no game has been resolved/],
])('an anchor game that is %s settles nothing', async (_, registry, words) => {
  const { proxy, fails } = await start(opContracts(GAMES['an output root']?.(SETTLED) as Hex, registry), {
    portal: PORTAL,
  })
  await fails(words)
  await serves(proxy, SETTLED, 'quorum')
})

test('nothing is settled by a vote on the parent chain', async () => {
  const { fails } = await start(
    opContracts(GAMES['an output root']?.(SETTLED) as Hex),
    { portal: PORTAL },
    {},
    rollup,
    false,
  )
  expect((await fails(/no upstream offers eth_getProof/)).anchor?.signed).toBeNull()
})

test('a confirmed assertion settles its block, and a log that does not hash to it is passed over', async () => {
  const { contracts, log } = assertionOf(SETTLED)
  const { proxy, parent } = await start(contracts, { bridge: BRIDGE }, STRICT)
  const forgery = { ...assertionOf(rollup[90] as MadeBlock).log, topics: log.topics }
  for (const { node } of parent.providers) node.methods.eth_getLogs = () => [forgery]
  await eventually(() =>
    expect(parent.providers.every(({ node }) => node.callsTo('eth_getLogs').length > 0)).toBe(true),
  )
  parent.providers[2].node.methods.eth_getLogs = ({ fromBlock, toBlock, topics }) =>
    [fromBlock, toBlock, ...topics].join() === ['0x3', '0x3', ...log.topics.slice(0, 2)].join() ? [log] : []
  await serves(proxy, SETTLED, 'consensus', 'latest')
})

test("another chain's bridge is refused", async () => {
  const { fails } = await start(assertionOf(SETTLED, 7).contracts, { bridge: BRIDGE })
  expect((await fails(/with this chain id/)).anchor?.up).toBe(false)
})

fuzz("a game's changed code gives its claim, or the root that its claim hashes", { runs: 500 }, () =>
  fc.property(fc.constantFrom(...Object.values(GAMES)), byteChange, (game, change) => {
    const code = bytesToHex(changedBytes(hexToBytes(game(SETTLED)), change))
    try {
      expect([outputRoot(SETTLED), size(code) > 118 ? slice(code, 118, 150) : '0x']).toContain(outputIn(code, L2).root)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
    }
  }),
)
