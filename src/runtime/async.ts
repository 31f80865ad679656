import { platform } from './platform.ts'

/** A condition variable: lets loops sleep until something has changed. */
export class Notifier {
  readonly #sleepers = new Set<() => void>()

  notify(): void {
    for (const wake of this.#sleepers) wake()
  }

  /** Resolves at the next `notify`, at the time `until`, or when `signal` aborts. */
  wait(signal: AbortSignal, until: number = Number.POSITIVE_INFINITY): Promise<void> {
    return new Promise((resolve) => {
      if (signal.aborted) return resolve()
      const wake = (): void => {
        clearTimeout(timer)
        signal.removeEventListener('abort', wake)
        this.#sleepers.delete(wake)
        resolve()
      }
      const delay = Math.max(1, Math.ceil(until - performance.now()))
      const timer = Number.isFinite(until) ? platform.setTimeout(wake, delay) : undefined
      signal.addEventListener('abort', wake)
      this.#sleepers.add(wake)
    })
  }
}

/** Ends early, without an error, when `signal` aborts. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Notifier().wait(signal, performance.now() + ms)
}

/** A controller whose signal any number of fetches may listen to. */
export function sharedController(): AbortController {
  const controller = new AbortController()
  platform.allowManyListeners(controller.signal)
  return controller
}

/** Stops waiting for `work` when `signal` aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason)
    const giveUp = (): void => reject(signal.reason)
    signal.addEventListener('abort', giveUp, { once: true })
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp))
  })
}

/** The first result that is not undefined, without waiting for the rest. */
export function firstDefined<T>(work: readonly Promise<T | undefined>[]): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const ended = work.map((each) => each.then((value) => value !== undefined && resolve(value)))
    Promise.all(ended).then(() => resolve(undefined), reject)
  })
}
