// What the soak's blocks and states hold.
import type { Hex } from 'viem'
import type { Random } from '../../test/simulation/random.ts'
import { addressOf, bytesOf, hashOf, type LogSpec, type TransactionSpec } from '../../test/support/chain.ts'
import { type AccountSpec, makeState } from '../../test/support/state.ts'

export type State = Awaited<ReturnType<typeof makeState>>

export const TOKEN: Hex = addressOf('token')
export const POOL: Hex = addressOf('pool')
/** Seldom logs, so that wide ranges have few blocks to prove. */
export const BRIDGE: Hex = addressOf('bridge')
export const TOPICS: readonly Hex[] = ['Transfer', 'Approval', 'Swap'].map(hashOf)
export const ACCOUNTS: readonly Hex[] = Array.from({ length: 12 }, (_, index) => addressOf(index))
export const SLOTS = 4
const STATES = 8
/** Some blocks have a body and receipts that are large enough to go to a worker. */
const LARGE_SHARE = 0.03
const LARGE_SIZE = 34_000

/** Each block takes one of these, so an answer from the wrong block is most often a wrong answer. */
export function makeStates(random: Random): Promise<State[]> {
  const amount = (): bigint => BigInt(random.int(1, 1e9))
  const account = (): AccountSpec => ({
    balance: amount(),
    nonce: amount(),
    code: bytesOf(String(amount()), 200),
    storage: Object.fromEntries(Array.from({ length: SLOTS - 1 }, (_, slot) => [slot, amount()])),
  })
  const state = (): Promise<State> =>
    makeState(Object.fromEntries(ACCOUNTS.filter(() => random.chance(0.9)).map((address) => [address, account()])))
  return Promise.all(Array.from({ length: STATES }, state))
}

export function someTransactions(random: Random): TransactionSpec[] {
  const log = (): LogSpec => ({
    address: random.chance(0.04) ? BRIDGE : random.pick([TOKEN, POOL]),
    topics: [random.pick(TOPICS), hashOf(random.int(0, 9))],
    data: bytesOf(random.int(0, 1e9), 64),
  })
  // Few variants, so that a reorg often moves a transaction into the new branch.
  const transaction = (): TransactionSpec => ({
    type: random.pick([0, 2, 2]),
    sender: random.int(0, 1),
    logs: Array.from({ length: random.int(0, 3) }, log),
  })
  const usual = Array.from({ length: random.int(0, 4) }, transaction)
  if (!random.chance(LARGE_SHARE)) return usual
  const bulk = bytesOf(random.int(0, 1e9), LARGE_SIZE)
  return [...usual, { ...transaction(), input: bulk, logs: [{ ...log(), data: bulk }] }]
}
