// Three providers of a few contracts. Their `eth_call` gives `VOTED`, so a result shows who ran the call.
import type { Hex } from 'viem'
// Loaded now, since in a test the EVM shares the proxy's thread, and loading it would eat into a timeout.
import '../../src/execution/evm/engine/execute.ts'
import { addressOf, type BlockSpec, extend, makeChain } from '../support/chain.ts'
import type { Json, TestProxy } from '../support/proxy.ts'
import { makeState } from '../support/state.ts'
import { move, startWorld, teach, type WorldOptions } from '../support/world.ts'
import { op, push, word } from './programs.ts'

export const VOTED = word(0xbad)
export const [FRONT, BACK, RICH] = ['front', 'back', 'rich'].map(addressOf) as [Hex, Hex, Hex]

/** Code that returns the word which this code leaves on the stack. */
export const returning = (code: string): Hex => `0x${op(0x52, push(0), code)}${op(0xf3, push(0), push(32))}`
export const sload = (key: string) => op(0x54, key)
export const staticCall = (to: string, size = 0) => op(0xfa, op(0x5a), to, push(0), push(size), push(0), push(32))

/** As a token behind a proxy does it: FRONT's slot 0 names BACK, whose code then reads FRONT's slot 7. */
function stateWith(balance: bigint) {
  const delegate = op(0xf4, op(0x5a), sload(push(0)), push(0), push(0), push(0), push(32))
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [1000 + index, 1n]))
  return makeState({
    [FRONT]: {
      code: returning(`${delegate}50${op(0x51, push(0))}`),
      storage: { ...many, 0: BigInt(BACK), 7: balance },
    },
    [BACK]: { code: returning(sload(push(7))) },
    [RICH]: { balance: 10n ** 18n },
  })
}

const [before, after] = [await stateWith(100n), await stateWith(101n)]
export const READ = { to: FRONT }
export const HINT = {
  accessList: [
    { address: FRONT, storageKeys: [word(0), word(7)] },
    { address: BACK, storageKeys: [] },
  ],
}

export async function startStage({ settings, prepare, block }: WorldOptions & { block?: BlockSpec } = {}) {
  const chain = await makeChain({ length: 6, stateRoot: before.stateRoot, ...block })
  const world = await startWorld(chain, {
    settings: { hardfork: 'prague', ...settings },
    prepare: (providers) => {
      for (const { node } of providers) Object.assign(node.methods, before.methods)
      teach('eth_call', VOTED, ...providers)
      teach('eth_createAccessList', HINT, ...providers)
      prepare?.(providers)
    },
  })
  const { proxy, providers } = world
  /** With this code in place of FRONT's. */
  const run = (code: Hex, fields: object = {}, method = 'eth_call') =>
    proxy.call(method, { ...READ, ...fields }, 'latest', { [FRONT]: { code } })
  /** A block in which slot 7 has grown. */
  const mine = async () => {
    const longer = await extend(chain, 1, { stateRoot: after.stateRoot })
    for (const { node } of providers) Object.assign(node.methods, after.methods)
    move(longer, ...providers)
    await proxy.reaches(longer[6]?.block.hash as Hex)
  }
  /** The calls about state since it was last called. */
  const asked = (): Json[] =>
    providers
      .flatMap(({ node }) => node.calls.splice(0))
      .filter(({ method }) => !/^eth_(getBlockBy|chainId|config)/.test(method))
  return { ...world, chain, run, mine, asked }
}

export async function fallbacksOf(proxy: TestProxy): Promise<string[]> {
  const text = await (await proxy.get('/metrics')).text()
  return [...text.matchAll(/^verirpc_evm_calls_total\{.*fallback="(\w+)"\} [1-9]/gm)].map(
    ([, reason]) => reason as string,
  )
}
