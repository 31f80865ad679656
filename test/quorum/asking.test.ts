import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import type { ChainConfig } from '../../src/config/config.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import { firstVerified } from '../../src/quorum/first-verified.ts'
import { gather, seek } from '../../src/quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../../src/quorum/hedged-request.ts'
import { Refusal, WRONG_FAMILY_HINT } from '../../src/quorum/refusal.ts'
import { UpstreamSet } from '../../src/quorum/upstream-set.ts'
import { vote } from '../../src/quorum/vote.ts'
import { withDeadline } from '../../src/runtime/request.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import type { Transport } from '../../src/upstream/transport.ts'
import { Upstream, type UpstreamQuery } from '../../src/upstream/upstream.ts'
import { Mismatch, Missing, Unverifiable } from '../../src/verify/errors.ts'

type Value = string | null
type Reply = Value | Error
/** By upstream, its replies in turn; the last one repeats. `a1` and `a2` are both run by the operator `a`. */
type Scripts = Record<string, (Reply | { after: number; reply: Reply })[]>
type Strategy = (hedged: HedgedRequest<Value>) => Promise<unknown>

const TIMEOUT = 3000
const HANG = { after: 1e6, reply: null }
const LIE = new Mismatch('receiptsRoot')
const ODD = new Unverifiable('receiptsRoot', 'sent something odd')
const DOWN = new CallFailure('unreachable')
const DENIED = new CallFailure('denied')
const pause = (waitMs: number) => new CallFailure('rateLimited', { waitMs })
const slow = (after: number, reply: Reply) => ({ after, reply })

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

/** `calls` holds `name@time` for each call. A reply takes 10 ms unless its script says otherwise. */
function setOf(scripts: Scripts) {
  const calls: string[] = []
  const telemetry = { log: createLogger('silent'), metrics: new PrometheusMetrics() }
  const upstreams = Object.entries(scripts).map(([name, script]) => {
    let turn = 0
    const send: Transport['send'] = async (_call, _lane, signal) => {
      calls.push(`${name}@${performance.now()}`)
      const step = script[Math.min(turn++, script.length - 1)] ?? null
      const { after, reply } = step instanceof Object && 'after' in step ? step : slow(10, step)
      await new Promise((resolve, reject) => {
        setTimeout(resolve, after)
        signal.addEventListener('abort', () => reject(new CallFailure('timeout')))
      })
      if (reply instanceof CallFailure) throw reply
      return reply
    }
    const config = { name, operator: name.charAt(0), url: '', maxConcurrency: 32, priority: 0 }
    return Object.assign(new Upstream(config, 'test', { send, close: async () => {} }, telemetry), { chainId: 1 })
  })
  const set = new UpstreamSet({ quorum: 2, timeout: TIMEOUT, chainId: 1 } as ChainConfig, upstreams, {
    ...telemetry,
  })
  const query: UpstreamQuery<Value> = {
    topic: 'receipts',
    description: 'the receipts',
    block: 1,
    provesFormat: () => true,
    async run(send) {
      const reply = (await send('test_ask')).unchecked
      if (reply instanceof Error) throw reply
      return reply as Value
    },
  }
  async function run(strategy: Strategy): Promise<unknown> {
    const outcome = withDeadline(TIMEOUT, (request) => askUpstreams(set, query, request, strategy)).catch(
      (error) => error,
    )
    let ended = false
    outcome.then(() => (ended = true))
    while (!ended) await vi.advanceTimersByTimeAsync(10)
    return outcome
  }
  const liars = () => upstreams.filter((upstream) => upstream.status(1).failedChecks > 0).map(({ name }) => name)
  return { set, query, calls, run, liars }
}

function cases(strategy: Strategy, table: [name: string, Scripts, outcome: unknown, calls?: string][]): void {
  for (const [name, scripts, expected, expectedCalls] of table) {
    test(name, async () => {
      const { run, calls } = setOf(scripts)
      const outcome = await run(strategy)
      expect(outcome instanceof Refusal ? `refused: ${outcome.reason}` : outcome).toEqual(expected)
      if (expectedCalls) expect(calls.join(' ')).toBe(expectedCalls)
    })
  }
}

describe('firstVerified', () => {
  const first: Strategy = async (hedged) => (await firstVerified(hedged)).value

  cases(first, [
    ['asks one upstream when it answers', { a: ['x'], b: ['y'] }, 'x', 'a@0'],
    ['asks the next at once after a lie', { a: [LIE], b: ['x'] }, 'x', 'a@0 b@10'],
    ['hedges a late call', { a: [HANG], b: ['x'], c: ['x'] }, 'x', 'a@0 b@300'],
    ['still takes a late answer', { a: [slow(400, 'x')], b: [HANG] }, 'x', 'a@0 b@300'],
    ['tries again, ever slower, what may pass', { a: [DOWN, new Missing(), 'x'] }, 'x', 'a@0 a@60 a@170'],
    ['keeps a pause that the provider asked for', { a: [pause(2000), 'x'] }, 'x', 'a@0 a@2010'],
    ['keeps a pause that outlasts the request', { a: [pause(9000), 'x'] }, 'refused: unavailable', 'a@0'],
    ['never asks a liar again', { a: [LIE, 'x'], b: [DENIED, 'x'] }, 'refused: verificationFailed', 'a@0 b@10'],
    ['refuses when nobody answers in time', { a: [HANG], b: [HANG] }, 'refused: timeout', 'a@0 b@300'],
    ['lets a bug through, and does not take it for a fault', { a: [new Error('bug')] }, new Error('bug')],
  ])

  test.each([
    ['hedges at once an early call that is late', undefined, ['a@1000', 'b@1001']],
    ['does not hedge an early call that only waited for the vote', 10, ['a@1000']],
  ])('%s', async (_, endedAt, expected) => {
    const { set, query, run, calls } = setOf({ a: ['x'], b: ['x'] })
    Object.assign(query, { earlyCalls: new Map([[set.all[0], { sentAt: 0, endedAt }]]) })
    await vi.advanceTimersByTimeAsync(1000)
    expect([await run(first), calls]).toEqual(['x', expected])
  })

  test('asks an upstream that has lied last, and still asks it', async () => {
    const { set, run, calls } = setOf({ a: ['x'], b: [DENIED] })
    for (const block of [1, 2]) set.all[0]?.lied('sender', block, { topic: 'body' })
    expect(await run(first)).toBe('x')
    expect(calls).toEqual(['b@0', 'a@10'])
  })

  test('counts an unverifiable reply as a lie once another verifies, and an outage never', async () => {
    const { run, liars } = setOf({ a: [ODD], b: [DOWN], c: ['x'] })
    await run(first)
    expect(liars()).toEqual(['a'])
  })

  test('suspects the family, and no upstream, when all fail alike', async () => {
    const { run, liars } = setOf({ a: [ODD], b: [ODD] })
    expect(await run(first)).toMatchObject({
      reason: 'unverifiable',
      message: `no upstream could prove the receipts: a sent something odd; b sent something odd. ${WRONG_FAMILY_HINT}`,
    })
    expect(liars()).toEqual([])
  })
})

describe('vote', () => {
  /** The winner, then the dissenters. */
  const voted: Strategy = async (hedged) => {
    const { winner, dissent } = await vote(hedged, String)
    return [winner.value, ...dissent.map(({ upstream }) => upstream.name)]
  }

  cases(voted, [
    ['asks no more operators than the quorum', { a: ['x'], b: ['x'], c: ['x'] }, ['x'], 'a@0 b@0'],
    ['asks another to settle a dispute', { a: ['y'], b: ['x'], c: ['x'] }, ['x', 'a'], 'a@0 b@0 c@10'],
    ['asks another when one is late', { a: [HANG], b: ['x'], c: ['x'] }, ['x'], 'a@0 b@0 c@300'],
    ['refuses when all differ', { a: ['x'], b: ['y'], c: ['z'] }, 'refused: noQuorum', 'a@0 b@0 c@10'],
    ['gives an operator one vote for all its upstreams', { a1: ['y'], a2: ['y'], b: [DOWN] }, 'refused: noQuorum'],
    ['outvotes two upstreams of one operator', { a1: ['y'], a2: ['y'], b: ['x'], c: ['x'] }, ['x', 'a1', 'a2']],
    [
      'has an operator that contradicts itself abstain',
      { a1: ['x'], a2: [slow(99, 'y')], b: ['x'] },
      'refused: noQuorum',
    ],
    ['counts an operator whose other upstream hangs', { a1: ['x'], a2: [HANG], b: ['x'] }, ['x']],
    ['waits for an operator to come back', { a: ['x'], b: [DOWN, 'x'] }, ['x'], 'a@0 b@0 b@60'],
  ])

  test('gives no vote to an upstream on another chain', async () => {
    const { set, run, calls } = setOf({ a: ['x'], b: ['x'] })
    Object.assign(set.all[1] as Upstream, { chainId: 5 })
    expect(await run(voted)).toMatchObject({ reason: 'noQuorum' })
    expect(calls).toEqual(['a@0'])
  })
})

describe('gather', () => {
  cases(
    async (hedged) => (await gather(hedged)).map(({ value }) => value).join(''),
    [
      ['asks everyone, and waits briefly past the quorum', { a: ['x'], b: ['y'], c: [slow(400, 'z')] }, 'xyz'],
      ['leaves a straggler behind', { a: ['x'], b: ['y'], c: [slow(900, 'z')] }, 'xy', 'a@0 b@0 c@0'],
      ['needs answers from a quorum of operators', { a1: ['x'], a2: ['x'], b: [HANG] }, 'refused: noQuorum'],
    ],
  )
})

describe('seek', () => {
  const sought: Strategy = async (hedged) => {
    const outcome = await seek(hedged)
    return 'found' in outcome ? outcome.found : outcome.absent.value
  }
  cases(sought, [
    ['stops at the first proof', { a: ['x'], b: [null] }, 'x', 'a@0'],
    ['prefers one proof to a quorum of nulls', { a: [null], b: [null], c: [slow(400, 'x')] }, 'x'],
    ['answers null on the word of a quorum', { a: [null], b: [null], c: [HANG] }, null],
    ['refuses a null from one operator', { a1: [null], a2: [null], b: [DOWN] }, 'refused: noQuorum'],
  ])
})

test.each<[string, (number | undefined)[], number | undefined]>([
  ['is the one that a majority reports', [5, 1, 1, 1, undefined], 1],
  ['needs a quorum', [1, undefined, undefined], undefined],
  ['is not settled by a tie', [1, 1, 5, 5], undefined],
  ['is not settled by a minority while others are unheard', [5, 5, undefined, undefined, undefined], undefined],
])('the chain id %s', (_, reported, expected) => {
  const { set } = setOf(Object.fromEntries(reported.map((_, index) => [index, []])))
  set.chainId = undefined
  for (const [index, upstream] of set.all.entries()) upstream.chainId = reported[index]
  set.voteOnChainId()
  expect(set.chainId).toBe(expected)
})
