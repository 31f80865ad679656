import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import type { UpstreamConfig } from '../../src/config/config.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import { sharedController } from '../../src/runtime/async.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import { LearnedLimits } from '../../src/upstream/learned-limits.ts'
import type { Priority } from '../../src/upstream/priority-limiter.ts'
import { RateLimitedClient } from '../../src/upstream/rate-limited-client.ts'
import type { Call } from '../../src/upstream/transport.ts'

const MINUTE = 60_000

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

/** A provider that takes `latency` for each request, and throws whatever `refusal` returns. */
function lineWith(settings: Partial<UpstreamConfig>, latency = 10, refusal?: () => CallFailure | undefined) {
  const sent: { method: string; at: number }[] = []
  const answer = async (calls: readonly Call[]) => {
    sent.push(...calls.map(({ method }) => ({ method, at: performance.now() })))
    await new Promise((resolve) => setTimeout(resolve, latency))
    const failure = refusal?.()
    if (failure) throw failure
    return [...calls]
  }
  const config = { name: 'a', maxConcurrency: 32, batchSize: 32, ...settings } as UpstreamConfig
  const transport = { send: (call: Call) => answer([call]), sendBatch: answer, close: async () => {} }
  const learned = new LearnedLimits()
  const line = new RateLimitedClient(config, 'test', transport, learned, new PrometheusMetrics())
  const controller = sharedController()
  const send = (priority: Priority, count = 1) =>
    Array.from({ length: count }, () =>
      line.send({ method: priority, params: [] }, priority, controller.signal).then(
        () => 'ok',
        ({ kind }) => kind,
      ),
    )
  const sendAll = (count: number) =>
    line.sendAll(Array(count).fill({ method: 'item', params: [] }), 'bulk', controller.signal).catch(({ kind }) => kind)
  return { line, learned, sent, send, sendAll, controller }
}

test('rateLimit spreads calls evenly, and saves up no burst while idle', async () => {
  const { sent, send } = lineWith({ rateLimit: 10 })
  await vi.advanceTimersByTimeAsync(5000)
  send('prompt', 4)
  await vi.runAllTimersAsync()
  expect(sent.map(({ at }) => Math.round(at / 10) * 10)).toEqual([5000, 5100, 5200, 5300])
})

test('the calls in a batch count towards rateLimit, and make no second much busier than it', async () => {
  const { sent, send, sendAll } = lineWith({ rateLimit: 40 })
  send('bulk', 39)
  sendAll(200)
  await vi.runAllTimersAsync()
  const inSecondFrom = (start: number) => sent.filter(({ at }) => at >= start && at < start + 990).length
  expect(sent).toHaveLength(239)
  expect(Math.max(...sent.map(({ at }) => inSecondFrom(at)))).toBeLessThanOrEqual(44)
})

test('maxConcurrency caps the requests in flight', async () => {
  const { sent, send } = lineWith({ maxConcurrency: 4 })
  send('head', 9)
  await vi.runAllTimersAsync()
  expect(sent.map(({ at }) => at)).toEqual([0, 0, 0, 0, 10, 10, 10, 10, 20])
})

test.for([3, 4, 8, 32])("a stuck backfill leaves the head and a wallet's call a slot of %i", async (maxConcurrency) => {
  const { sent, send } = lineWith({ maxConcurrency }, MINUTE)
  send('bulk', 100)
  send('prompt')
  send('head')
  await vi.advanceTimersByTimeAsync(1)
  expect(sent.slice(-2).map(({ method }) => method)).toEqual(['prompt', 'head'])
})

test("a stream of wallets' calls does not starve a backfill", async () => {
  const { sent, send } = lineWith({ maxConcurrency: 8 })
  send('prompt', 100)
  send('bulk')
  await vi.advanceTimersByTimeAsync(10)
  expect(sent.map(({ method }) => method)).toContain('bulk')
})

test("under a rate limit the head, a wallet's calls and a backfill take turns", async () => {
  const { sent, send } = lineWith({ rateLimit: 10 })
  for (const priority of ['bulk', 'prompt', 'head'] as const) send(priority, 100)
  await vi.advanceTimersByTimeAsync(550)
  expect(sent.map(({ method }) => method)).toEqual(['bulk', 'head', 'prompt', 'bulk', 'head', 'prompt'])
})

test('a full queue turns away only calls of its own kind', async () => {
  const { send } = lineWith({ maxConcurrency: 1 })
  const outcomes = Promise.all([...send('bulk', 2002).slice(-2), ...send('prompt')])
  await vi.runAllTimersAsync()
  expect(await outcomes).toEqual(['ok', 'busy', 'ok'])
})

test('a call that is no longer wanted leaves the queue unsent', async () => {
  const { sent, send, controller } = lineWith({ rateLimit: 1 })
  const outcomes = Promise.all(send('prompt', 3))
  controller.abort()
  await vi.runAllTimersAsync()
  expect([await outcomes, sent.length]).toEqual([['ok', 'busy', 'busy'], 1])
})

const refusing = (...spans: [from: number, to: number][]) => {
  const start = performance.now()
  const isRefusing = () =>
    spans.some(([from, to]) => performance.now() - start >= from && performance.now() - start < to)
  return () => (isRefusing() ? new CallFailure('rateLimited', { waitMs: 1000 }) : undefined)
}

test("a burst of refusals stops all calls for the provider's wait, and alone does not lower the rate", async () => {
  const { learned, sent, send } = lineWith({}, 10, refusing([0, 100]))
  send('prompt', 20)
  await vi.advanceTimersByTimeAsync(900)
  expect([await send('head')[0], sent.length]).toEqual(['rateLimited', 20])
  await vi.advanceTimersByTimeAsync(200)
  send('bulk', 20)
  await vi.advanceTimersByTimeAsync(20)
  expect([sent.length, learned.rate.value]).toEqual([40, Number.POSITIVE_INFINITY])
})

test('a second burst soon after lowers the rate once, and for a while', async () => {
  const { learned, send } = lineWith({}, 10, refusing([0, 100], [5000, 9000]))
  for (const count of [20, 1, 1, 1, 20, 1, 1]) {
    send('bulk', count)
    await vi.advanceTimersByTimeAsync(1250)
  }
  expect(learned.rate.value).toBe(15)
  await vi.advanceTimersByTimeAsync(MINUTE / 4)
  expect(learned.rate.value).toBe(30)
})

test('one refusal lowers a rate that calls were running near', async () => {
  const { learned, send } = lineWith({ rateLimit: 20 }, 10, refusing([950, 1100]))
  send('bulk', 20)
  await vi.advanceTimersByTimeAsync(1100)
  expect(learned.rate.value).toBe(15)
})

test.for([
  ['prompt', 10],
  ['bulk', 5],
] as const)('a learned rate that holds %s calls back is then %i', async ([priority, rate]) => {
  const { learned, send } = lineWith({}, 10)
  learned.rate.lowerTo(5)
  send(priority, 8)
  await vi.advanceTimersByTimeAsync(1900)
  expect(learned.rate.value).toBe(rate)
})

test('an outage is not taken for a cap on batches', async () => {
  const { learned, sent, sendAll } = lineWith({}, 10, () => new CallFailure('error'))
  const outcome = sendAll(32)
  await vi.runAllTimersAsync()
  expect([await outcome, learned.batchSize.value, sent.length]).toEqual(['error', Number.POSITIVE_INFINITY, 33])
})

test.for(['logRange', 'batchSize'] as const)('a learned %s doubles every ten minutes until it is met again', (name) => {
  const ceiling = new LearnedLimits()[name]
  ceiling.lowerTo(10)
  ceiling.lowerTo(50)
  const after = (minutes: number) => vi.advanceTimersByTime(minutes * MINUTE) && ceiling.value
  expect([after(9), after(1), after(10)]).toEqual([10, 20, 40])
  ceiling.lowerTo(10)
  expect(after(9)).toBe(10)
})

test('missing methods and pruned blocks are forgotten on a success, or after five minutes', () => {
  const learned = new LearnedLimits()
  for (const method of ['one', 'two']) learned.noteOffered(method, false)
  learned.noteKept('body', 100, false)
  const known = () => [
    ...['one', 'two'].map((m) => learned.lacks(m)),
    ...[10, 100].map((n) => learned.hasPruned('body', n)),
  ]
  expect(known()).toEqual([true, true, true, true])
  expect([learned.hasPruned('body', 101), learned.hasPruned('header', 10)]).toEqual([false, false])
  learned.noteOffered('one', true)
  learned.noteKept('body', 50, true)
  expect(known()).toEqual([false, true, true, false])
  vi.advanceTimersByTime(5 * MINUTE)
  expect(known()).toEqual([false, false, false, false])
})
