import { platform, type Timer } from '../runtime/platform.ts'
import { CallFailure } from './failure.ts'

/** `head` is for following the head, `prompt` for a call that a client waits on, and `bulk` for history and traces. */
export type Priority = 'head' | 'prompt' | 'bulk'

const PRIORITIES: readonly Priority[] = ['head', 'prompt', 'bulk']
const MAX_WAITING = 2000

interface Waiter {
  /** How many calls it makes. */
  readonly cost: number
  admit(): void
}

/**
 * Lets calls through to one provider, evenly spread under its rate and within its concurrency. The three priorities
 * take turns, and the lower ones cannot fill every slot, so a backfill starves neither the head nor a wallet.
 */
export class PriorityLimiter {
  /** The most requests in flight of each priority and those below it together. */
  readonly #slots: Record<Priority, number>
  readonly #rate: () => number
  readonly #waiting: Record<Priority, Set<Waiter>> = { head: new Set(), prompt: new Set(), bulk: new Set() }
  readonly #inFlight: Record<Priority, number> = { head: 0, prompt: 0, bulk: 0 }
  #turn = 0
  #opensAt: number = Number.NEGATIVE_INFINITY
  #timer: Timer | undefined

  constructor(concurrency: number, rate: () => number) {
    this.#slots = {
      head: concurrency,
      prompt: Math.max(1, concurrency - 1),
      bulk: Math.max(1, Math.min(concurrency - 2, Math.floor(concurrency * 0.75))),
    }
    this.#rate = rate
  }

  get inFlight(): number {
    return this.#inFlight.head + this.#inFlight.prompt + this.#inFlight.bulk
  }

  get waiting(): number {
    return this.#waiting.head.size + this.#waiting.prompt.size + this.#waiting.bulk.size
  }

  /** A call whose `signal` aborts while it waits is never made. */
  async run<T>(priority: Priority, cost: number, signal: AbortSignal, call: () => Promise<T>): Promise<T> {
    await this.#admission(this.#waiting[priority], cost, signal)
    try {
      return await call()
    } finally {
      this.#inFlight[priority]--
      this.#admitNext()
    }
  }

  #admission(queue: Set<Waiter>, cost: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      if (signal.aborted || queue.size >= MAX_WAITING) return reject(new CallFailure('busy'))
      const leave = (): void => {
        queue.delete(waiter)
        reject(new CallFailure('busy'))
      }
      const admit = (): void => {
        signal.removeEventListener('abort', leave)
        resolve()
      }
      const waiter: Waiter = { cost, admit }
      signal.addEventListener('abort', leave)
      queue.add(waiter)
      this.#admitNext()
    })
  }

  #admitNext(): void {
    for (let priority = this.#next(); priority && !this.#timer; priority = this.#next()) {
      const now = performance.now()
      if (now < this.#opensAt) {
        const reopen = (): void => {
          this.#timer = undefined
          this.#admitNext()
        }
        this.#timer = platform.setTimeout(reopen, Math.ceil(this.#opensAt - now))
        return
      }
      const waiter = this.#waiting[priority].values().next().value as Waiter
      this.#waiting[priority].delete(waiter)
      this.#turn = PRIORITIES.indexOf(priority) + 1
      // Timers fire a little late, and that must not lower the rate.
      this.#opensAt = Math.max(this.#opensAt, now - 2) + (1000 * waiter.cost) / this.#rate()
      this.#inFlight[priority]++
      waiter.admit()
    }
  }

  #next(): Priority | undefined {
    const inTurn = [...PRIORITIES.slice(this.#turn), ...PRIORITIES.slice(0, this.#turn)]
    return inTurn.find((priority) => this.#waiting[priority].size > 0 && this.#hasRoomFor(priority))
  }

  #hasRoomFor(priority: Priority): boolean {
    const { prompt, bulk } = this.#inFlight
    if (priority === 'bulk' && bulk >= this.#slots.bulk) return false
    if (priority !== 'head' && prompt + bulk >= this.#slots.prompt) return false
    return this.inFlight < this.#slots.head
  }
}
