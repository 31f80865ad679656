// A synthetic chain with state, and a signing proxy before it.
import type { Hex } from 'viem'
import { privateKeyToAddress } from 'viem/accounts'
import { askSigned } from '../../examples/slashing/liar.ts'
import { addressOf, type BlockSpec, bytesOf, extend, hashOf, type MadeBlock, makeChain } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { makeState } from '../support/state.ts'
import { startWorld, TOKEN, TRANSFER, type WorldOptions } from '../support/world.ts'

export const KEY = hashOf('signing key')
export const SIGNER = privateKeyToAddress(KEY).toLowerCase() as Hex
export const HOLDER = addressOf('holder')
export const NOBODY = addressOf('nobody')
export const OTHER = addressOf('other contract')
export const TIP = 15
/** Branches part above this block, which is also the finalized one. */
export const FINALIZED = 11

export function stateOf(salt: number) {
  const crowd = Array.from({ length: 20 }, (_, index) => [addressOf(index), { balance: BigInt(index) }])
  const storage = Object.fromEntries(Array.from({ length: 20 }, (_, slot) => [slot, BigInt(1 + salt + 100 * slot)]))
  return makeState({
    ...Object.fromEntries(crowd),
    [HOLDER]: { balance: 10n ** 18n + BigInt(salt), nonce: BigInt(3 + salt) },
    [TOKEN]: { code: '0x00', storage },
  })
}

/** Every fifth block is empty, and every fourth has no log of the token. */
function contents(number: number, salt: number): BlockSpec {
  const log = (address: Hex, ...topics: Hex[]) => ({ address, topics, data: bytesOf(`${number} ${salt}`, number) })
  const emitter = number % 4 === 0 ? OTHER : TOKEN
  const transactions = [
    { logs: [log(emitter, TRANSFER, hashOf('a')), log(OTHER), log(emitter, TRANSFER, hashOf('b'))] },
    { type: 0 as const, failed: true },
    { logs: [log(OTHER, TRANSFER), log(emitter, hashOf('Approval'), hashOf('a'))] },
  ]
  return { salt, transactions: number % 5 === 0 ? [] : transactions.slice(salt) }
}

async function makeBranches() {
  const states = await Promise.all([stateOf(0), stateOf(1)])
  const options = (salt: 0 | 1) => ({ stateRoot: states[salt].stateRoot, contents: (n: number) => contents(n, salt) })
  const first = await makeChain({ length: TIP + 1, ...options(0) })
  return { states, first, second: await extend(first.slice(0, FINALIZED + 1), TIP - FINALIZED + 1, options(1)) }
}

let branches: ReturnType<typeof makeBranches> | undefined

export async function startSigner(attest: object = {}, options: WorldOptions = {}) {
  branches ??= makeBranches()
  const { first, second, states } = await branches
  const stateAt = ({ blockHash }: Json) =>
    states[first.some(({ block }) => block.hash === blockHash) ? 0 : 1].methods as Json
  const prepare: WorldOptions['prepare'] = (providers) => {
    for (const { node } of providers)
      for (const method of Object.keys(states[0].methods))
        node.methods[method] = (...params) => stateAt(params.at(-1))[method](...params)
    options.prepare?.(providers)
  }
  const world = await startWorld(first, {
    finalityDepth: TIP - FINALIZED,
    ...options,
    prepare,
    attest: { key: KEY, ...attest },
  })
  const ask = (method: string, ...params: unknown[]): Promise<Json> => askSigned(world.proxy.url, method, ...params)
  return { ...world, ask, first, second }
}

export const transactionOf = (chain: readonly MadeBlock[], number: number, index = 0) =>
  chain[number]?.block.transactions[index]?.hash as Hex
