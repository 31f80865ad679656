import { sharedController } from '../runtime/async.ts'
import { type FailureKind, isFailure, orTimeout } from './failure.ts'
import type { Priority } from './priority-limiter.ts'
import type { Call } from './transport.ts'

/** How providers refuse a batch. Some of these read like any other error. */
export const BATCH_REFUSALS: readonly FailureKind[] = [
  'tooBig',
  'malformed',
  'rejected',
  'error',
  'denied',
  'unsupported',
]

interface Deps {
  size(): number
  sendOne(call: Call, priority: Priority, signal: AbortSignal): Promise<unknown>
  sendBatch(calls: readonly Call[], priority: Priority, signal: AbortSignal, onSent: () => void): Promise<unknown[]>
  onTooLarge(size: number): void
}

interface WaitingCall {
  readonly call: Call
  readonly signal: AbortSignal
  resolve(result: Promise<unknown>): void
}

/** Joins the calls that separate queries make in one tick into batches. Each still gets its own result or failure. */
export class CallBatcher {
  waiting = 0
  readonly #deps: Deps
  readonly #groups = new Map<string, WaitingCall[]>()

  constructor(deps: Deps) {
    this.#deps = deps
  }

  add(call: Call, priority: Priority, signal: AbortSignal): Promise<unknown> {
    const key = `${priority} ${call.method}`
    const group = this.#groups.get(key) ?? []
    if (group.length === 0) {
      this.#groups.set(key, group)
      queueMicrotask(() => {
        this.#groups.delete(key)
        this.waiting -= group.length
        while (group.length > 0) this.#send(group.splice(0, this.#deps.size()), priority)
      })
    }
    this.waiting++
    return new Promise((resolve) => group.push({ call, signal, resolve }))
  }

  #send(batch: readonly WaitingCall[], priority: Priority): void {
    const { sendOne, sendBatch, onTooLarge } = this.#deps
    const sendAlone = ({ call, signal }: WaitingCall): Promise<unknown> => sendOne(call, priority, signal)
    if (batch.length === 1) {
      for (const only of batch) only.resolve(sendAlone(only))
      return
    }
    const controller = sharedController()
    const abortIfUnwanted = (): void => void (batch.every(({ signal }) => signal.aborted) && controller.abort())
    for (const { signal } of batch) signal.addEventListener('abort', abortIfUnwanted, { once: true })
    const calls = batch.map(({ call }) => call)
    let isSent = false
    const onSent = (): void => {
      isSent = true
    }
    const results = sendBatch(calls, priority, controller.signal, onSent).catch((failure: unknown) => {
      // One call's error fails a whole batch, and says nothing of the other calls.
      if (isFailure(failure, 'timeout', 'unreachable', 'rateLimited', 'busy')) throw failure
      const alone = batch.map(sendAlone)
      const noteRefusal = (): void => void (isFailure(failure, ...BATCH_REFUSALS) && onTooLarge(batch.length))
      Promise.all(alone).then(noteRefusal, () => {})
      return alone
    })
    for (const [index, { signal, resolve }] of batch.entries())
      resolve(orTimeout(results, signal, () => isSent).then((all) => all[index]))
  }
}
