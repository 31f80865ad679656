import { setImmediate } from 'node:timers/promises'

interface Timer {
  readonly run: () => void
  readonly every: number | undefined
  at: number
}

/** Code that reads the clock this often without waiting would otherwise hang the run, with no seed printed. */
const MAX_READS_PER_STEP = 1_000_000

/** What `Date.now` gives at time 0. */
export const EPOCH_MS = 1_750_000_000_000

/** Stands in for the global timers and both `now`s. Much faster than stepping fake timers asynchronously. */
export class Clock {
  now = 0
  /** The next one is last. */
  readonly #timers: Timer[] = []
  #reads = 0

  /** Returns the function that puts real time back. */
  install(): () => void {
    const real = { setTimeout, setInterval, clearTimeout, clearInterval }
    const realDate = Date.now
    const clear = (timer: Timer | undefined) => this.#clear(timer)
    Object.assign(globalThis, {
      setTimeout: (run: () => void, ms = 1) => this.#add({ run, at: this.now + Math.max(1, ms), every: undefined }),
      setInterval: (run: () => void, ms: number) => this.#add({ run, at: this.now + ms, every: ms }),
      clearTimeout: clear,
      clearInterval: clear,
    })
    performance.now = () => {
      if (++this.#reads > MAX_READS_PER_STEP) throw new Error('a loop spins without waiting')
      return this.now
    }
    Date.now = () => EPOCH_MS + this.now
    return () => {
      Date.now = realDate
      Object.assign(globalThis, real)
      Reflect.deleteProperty(performance, 'now')
    }
  }

  /** Fires timers one by one until the time `end`, or until `isDone`. Returns which it was. */
  async runUntil(end: number, isDone: () => boolean): Promise<boolean> {
    for (;;) {
      // A real turn of the event loop, so that every promise settles before time moves.
      await setImmediate()
      this.#reads = 0
      if (isDone()) return true
      const timer = this.#timers.at(-1)
      if (!timer || timer.at > end) break
      this.#timers.pop()
      this.now = timer.at
      if (timer.every) this.#add(Object.assign(timer, { at: this.now + timer.every }))
      timer.run()
    }
    this.now = end
    return false
  }

  #add(timer: Timer): Timer {
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer)
    return timer
  }

  #clear(timer: Timer | undefined): void {
    const index = timer ? this.#timers.indexOf(timer) : -1
    if (index >= 0) this.#timers.splice(index, 1)
  }
}
