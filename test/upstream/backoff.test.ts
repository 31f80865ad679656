import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Backoff } from '../../src/upstream/health.ts'

let backoff: Backoff<string>

beforeEach(() => {
  vi.useFakeTimers()
  backoff = new Backoff()
})
afterEach(() => vi.useRealTimers())

/** Fails once, waits until the backoff ends, and returns it. */
function sitOut(): number {
  backoff.fail('body')
  const start = performance.now()
  while (backoff.holds('body')) vi.advanceTimersByTime(10)
  return performance.now() - start
}

test('each failure in a run benches for longer, up to ten seconds', () => {
  expect(Array.from({ length: 9 }, sitOut)).toEqual([0, 100, 200, 500, 1000, 2000, 5000, 10_000, 10_000])
})

test.each<[string, () => unknown, number]>([
  ['a success of the same kind ends a run', () => backoff.succeed('body'), 0],
  ['a success of another kind does not end a run', () => backoff.succeed('tip'), 200],
  ['two quiet minutes end a run', () => vi.advanceTimersByTime(120_000), 0],
])('%s', (_, event, next) => {
  sitOut()
  sitOut()
  event()
  expect(sitOut()).toBe(next)
})

test('only the kind that failed backs off', () => {
  backoff.fail('body')
  backoff.fail('body')
  expect([backoff.holds('body'), backoff.holds('tip'), backoff.holdsAny()]).toEqual([true, false, true])
})
