// What following a chain costs at the providers. Calls and waits depend on time, not on this machine, so the real code
// runs on a virtual clock, and an hour of chain takes a second.
import assert from 'node:assert/strict'
import { logMatcher } from '../src/verify/log-filter.ts'
import { Clock } from '../test/simulation/clock.ts'
import { Random } from '../test/simulation/random.ts'
import { type MadeBlock, makeChain } from '../test/support/chain.ts'
import { type MeteredChain, openMeteredChain } from './metered-chain.ts'

/** Blocks that every node has at the start. */
const HISTORY = 200
const MINUTE = 60_000

interface Run extends MeteredChain {
  readonly clock: Clock
  /** When a quorum had each block, by height. */
  readonly quorumAt: ReadonlyMap<number, number>
  pass(ms: number): Promise<unknown>
}

interface Pace {
  readonly blockMs: number
  /** How long after its slot a block reaches the first node, and how much later the others. */
  readonly lateness: readonly [least: number, most: number]
  readonly spread: number
}

const MAINNET: Pace = { blockMs: 12_000, lateness: [1500, 2500], spread: 300 }
const ROLLUP: Pace = { blockMs: 250, lateness: [0, 0], spread: 200 }

export async function benchBill(): Promise<void> {
  const slow = await makeChain({ length: HISTORY + 330, transactions: [{ logs: [{}] }] })
  const fast = await makeChain({
    length: HISTORY + 2500,
    contents: (number) => ({ timestamp: 1_750_000_000 + (number >> 2) }),
  })
  const following = await withRun(slow, MAINNET, (run) => follow(run, false))
  const withLogs = await withRun(slow, MAINNET, (run) => follow(run, true))
  const keepingUp = await withRun(fast, ROLLUP, keepUp)
  const row = (measured: number | string, target: number | string): object => ({ measured, target })
  console.table({
    'calls a block to the busiest upstream, heads': row(following.calls, 4),
    'the same, with the logs of every block': row(withLogs.calls, 4),
    'the same, for a client that reads each new block and its receipts': row(await withRun(slow, MAINNET, readEach), 4),
    'calls a minute to the busiest upstream, idle': row(await withRun(slow, MAINNET, idle), 3),
    'seconds from a quorum to serving, median': row(following.median, 1.5),
    'the same, worst': row(following.worst, 1.5),
    'lag at 4 blocks a second, first minute': row(keepingUp.first, ''),
    'the same, tenth minute': row(keepingUp.last, 'no more'),
  })
}

/** Gives the blocks beyond the history to the nodes at this pace. */
async function withRun<T>(blocks: readonly MadeBlock[], pace: Pace, measure: (run: Run) => Promise<T>): Promise<T> {
  const clock = new Clock()
  const uninstall = clock.install()
  const metered = openMeteredChain(blocks.slice(0, HISTORY))
  const random = new Random(1)
  const quorumAt = new Map<number, number>()
  for (let number = HISTORY; number < blocks.length; number++) {
    const first = (number - HISTORY + 1) * pace.blockMs + random.int(...pace.lateness)
    const arrivals = metered.meters.map(({ node }) => {
      const at = first + random.int(0, pace.spread)
      setTimeout(() => Object.assign(node, { chain: blocks.slice(Math.max(0, number - 400), number + 1) }), at)
      return at
    })
    quorumAt.set(number, arrivals.sort((a, b) => a - b)[1] as number)
  }
  try {
    return await measure({ ...metered, clock, quorumAt, pass: (ms) => clock.runUntil(clock.now + ms, () => false) })
  } finally {
    await metered.chain.close()
    uninstall()
  }
}

/** Returns the list in which each block's wait, from a quorum having it to its announcement, will arrive. */
async function subscribe(run: Run, withLogs: boolean): Promise<number[]> {
  const { chain, clock, quorumAt } = run
  const waits: number[] = []
  const started = run.call('eth_blockNumber')
  await run.pass(1000)
  await started
  const head = chain.consensus.canonical.head ?? assert.fail('no head')
  const everything = { from: 0, to: Number.POSITIVE_INFINITY, matcher: logMatcher({ addresses: [], topics: [] }) }
  if (withLogs) chain.events.logs.join(head, everything, { deliver: () => {}, end: (reason) => assert.fail(reason) })
  chain.events.heads.join(head, undefined, {
    deliver: (heads) => waits.push(...heads.map(({ number }) => clock.now - (quorumAt.get(number) as number))),
    end: (reason) => assert.fail(reason),
  })
  return waits
}

async function follow(run: Run, withLogs: boolean): Promise<{ calls: number; median: number; worst: number }> {
  const waits = await subscribe(run, withLogs)
  await run.pass(4 * MINUTE)
  waits.length = 0
  const calls = await busiest(run, 60 * MINUTE)
  assert.equal(waits.length, 300)
  waits.sort((a, b) => a - b)
  return {
    calls: round(calls / waits.length),
    median: round((waits[150] as number) / 1000),
    worst: round((waits[299] as number) / 1000),
  }
}

/** It polls every two seconds, and the blocks are read ahead for it. */
async function readEach(run: Run): Promise<number> {
  const read = (): Promise<unknown> =>
    Promise.all([run.call('eth_getBlockByNumber', 'latest', true), run.call('eth_getBlockReceipts', 'latest')])
  const timer = setInterval(read, 2000)
  await run.pass(4 * MINUTE)
  const calls = await busiest(run, 60 * MINUTE)
  clearInterval(timer)
  await run.pass(1000)
  return round(calls / 300)
}

/** It has been used, so a finalized block is known and must be checked at every jump. */
async function idle(run: Run): Promise<number> {
  const used = run.call('eth_getBlockByNumber', 'finalized', false)
  await run.pass(2 * MINUTE)
  await used
  const calls = await busiest(run, 60 * MINUTE)
  assert(run.chain.consensus.head.isReady)
  return round(calls / 60)
}

/** The mean wait, in blocks. */
async function keepUp(run: Run): Promise<{ first: number; last: number }> {
  const waits = await subscribe(run, false)
  const lags: number[] = []
  for (let minute = 0; minute < 10; minute++) {
    await run.pass(MINUTE)
    assert(waits.length > 200)
    lags.push(round(waits.reduce((sum, wait) => sum + wait, 0) / waits.splice(0).length / ROLLUP.blockMs))
  }
  return { first: lags[0] as number, last: lags[9] as number }
}

async function busiest({ meters, pass }: Run, ms: number): Promise<number> {
  for (const meter of meters) meter.calls = 0
  await pass(ms)
  return Math.max(...meters.map(({ calls }) => calls))
}

function round(value: number): number {
  return Number(value.toFixed(2))
}
