// How many round trips to the providers a client waits for. The real code runs on a virtual clock, so the count is exact.
import assert from 'node:assert/strict'
import { Clock } from '../test/simulation/clock.ts'
import { addressOf, type MadeBlock, makeChain } from '../test/support/chain.ts'
import { type MeteredChain, openMeteredChain } from './metered-chain.ts'
import { hex, type Request } from './rig/client.ts'
import { report } from './rig/figures.ts'

export interface Scenario {
  readonly name: string
  readonly target: number
  readonly request: Request
  /** What the client did before. */
  before?(client: SimulatedClient): Promise<void>
}

export interface SimulatedClient extends MeteredChain {
  /** Resolves with the round trips that it took. */
  ask(request: Request): Promise<number>
  pass(ms: number): Promise<unknown>
  /** The providers get the next block, and a slot goes by. */
  mine(): Promise<void>
}

const ROUND_TRIP_MS = 300
const SLOT_MS = 12_000
const [OLD, HEAD, LENGTH] = [200, 500, 510]
const TOKEN = addressOf('token')

export const chain: readonly MadeBlock[] = await makeChain({
  length: LENGTH,
  transactions: [{ logs: [{ address: TOKEN }] }],
})

const blockAt = (number: number): MadeBlock['block'] => (chain[number] as MadeBlock).block
const transactionIn = (number: number): unknown => blockAt(number).transactions[0]?.hash
const logsOf = (from: number, to: number): Request => [
  'eth_getLogs',
  { address: TOKEN, fromBlock: hex(from), toBlock: hex(to) },
]
const fullBlock = (number: number): Request => ['eth_getBlockByNumber', hex(number), true]
const receipts = (number: number): Request => ['eth_getBlockReceipts', hex(number)]

/** It spends two round trips' time on each of three blocks, and then asks for the fourth. */
function inOrder(name: string, read: (number: number) => Request): Scenario {
  const before = async ({ ask, pass }: SimulatedClient): Promise<void> => {
    for (const number of [OLD, OLD + 1, OLD + 2]) await ask(read(number)).then(() => pass(2 * ROUND_TRIP_MS))
  }
  return { name, target: 0, before, request: read(OLD + 3) }
}

/** It has read three blocks as they came, and polls a moment after the fourth is agreed on. */
function following(name: string, read: (number: number) => Request): Scenario {
  const before = async ({ ask, mine }: SimulatedClient): Promise<void> => {
    for (const number of [HEAD, HEAD + 1, HEAD + 2]) await ask(read(number)).then(mine)
  }
  return { name, target: 0, before, request: read(HEAD + 3) }
}

export const SCENARIOS: readonly Scenario[] = [
  { name: 'An old block by number', target: 1, request: fullBlock(OLD) },
  { name: 'Its receipts', target: 1, request: receipts(OLD) },
  { name: 'A block by hash', target: 1, request: ['eth_getBlockByHash', blockAt(OLD).hash, true] },
  { name: 'A transaction by hash', target: 2, request: ['eth_getTransactionByHash', transactionIn(OLD)] },
  { name: 'Its receipt', target: 2, request: ['eth_getTransactionReceipt', transactionIn(OLD)] },
  { name: 'A receipt in the newest block', target: 2, request: ['eth_getTransactionReceipt', transactionIn(HEAD)] },
  { name: 'Logs of 100 old blocks', target: 4, request: logsOf(OLD, OLD + 99) },
  { name: 'Logs of the newest 100', target: 4, request: logsOf(HEAD - 99, HEAD) },
  inOrder('The next block of a client that reads in order', fullBlock),
  inOrder('Its next receipts', receipts),
  following('The newest block, for a client that follows', () => ['eth_getBlockByNumber', 'latest', true]),
  following('Its logs', (number) => logsOf(number, number)),
]

export async function benchTrips(): Promise<void> {
  for (const scenario of SCENARIOS)
    report({ name: scenario.name, unit: 'round trips', ours: await tripsFor(scenario), atMost: scenario.target })
}

export function tripsFor({ before, request }: Scenario): Promise<number> {
  return withClient(async (client) => {
    await before?.(client)
    return client.ask(request)
  })
}

/** A new proxy, which knows the head and the finalized block and nothing else. */
export async function withClient<T>(work: (client: SimulatedClient) => Promise<T>): Promise<T> {
  const clock = new Clock()
  const uninstall = clock.install()
  const metered = openMeteredChain(chain.slice(0, HEAD + 1), ROUND_TRIP_MS)
  const pass = (ms: number): Promise<unknown> => clock.runUntil(clock.now + ms, () => false)
  const ask = async (request: Request): Promise<number> => {
    const start = clock.now
    let end: number | undefined
    const answer = metered.call(...request).finally(() => {
      end = clock.now
    })
    await Promise.all([answer, clock.runUntil(start + SLOT_MS, () => end !== undefined)])
    assert.doesNotMatch(await answer, /^(null|\[\])$/)
    return Math.ceil(((end as number) - start) / ROUND_TRIP_MS)
  }
  const mine = async (): Promise<void> => {
    for (const { node } of metered.meters) node.chain = chain.slice(0, node.chain.length + 1)
    await pass(SLOT_MS)
  }
  try {
    await ask(['eth_getBlockByNumber', 'finalized', false])
    return await work({ ...metered, ask, pass, mine })
  } finally {
    await metered.chain.close()
    uninstall()
  }
}
