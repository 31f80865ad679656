import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Deadline, waitAtMost } from '../../src/runtime/request.ts'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

test('a deadline that nothing listens to has no timer, and still ends', () => {
  const deadline = new Deadline(100)
  expect([vi.getTimerCount(), deadline.aborted]).toEqual([0, false])
  vi.advanceTimersByTime(100)
  expect(deadline.aborted).toBe(true)
})

test.for<[string, (deadline: Deadline, parent: AbortController) => unknown]>([
  ['its time is up', () => vi.advanceTimersByTime(60)],
  ['its parent aborts', (_, parent) => parent.abort()],
  ['it is told to', (deadline) => deadline.abort()],
])('a late listener is called once when %s', ([, end]) => {
  const parent = new AbortController()
  const deadline = new Deadline(100, parent.signal)
  const listener = vi.fn()
  vi.advanceTimersByTime(40)
  deadline.addEventListener('abort', listener)
  end(deadline, parent)
  expect([deadline.aborted, listener.mock.calls.length, vi.getTimerCount()]).toEqual([true, 1, 0])
  deadline.abort()
  expect(listener).toHaveBeenCalledOnce()
})

test('waitAtMost gives up on slow work, and passes a failure on', async () => {
  const slow = waitAtMost(new Promise(() => {}), 100)
  await vi.advanceTimersByTimeAsync(100)
  expect(await slow).toBeUndefined()
  await expect(waitAtMost(Promise.reject(new Error('failed')), 100)).rejects.toThrow('failed')
})
