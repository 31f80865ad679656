import { newId } from '../events/filter-table.ts'
import type { Answer } from '../rpc/answer.ts'
import { SERVER_ERROR } from '../rpc/errors.ts'
import type { Session, StartEvents } from '../rpc/method.ts'
import { platform } from '../runtime/platform.ts'
import type { Emitter } from './emitter.ts'
import { providerError } from './errors.ts'
import { keepAlive } from './keep-alive.ts'

/** Turns `eth_subscribe` into a client's `message` events. */
export class EmittedSubscriptions implements Session {
  readonly #emitter: Emitter
  /** By id, the function that stops each. */
  readonly #active = new Map<string, () => void>()

  constructor(emitter: Emitter) {
    this.#emitter = emitter
  }

  subscribe(start: StartEvents): string {
    const subscription = newId()
    // By the next task the caller has the id, without which it would not know the events for its own.
    const replied = platform.nextTask()
    const afterReply = (action: () => void): void => void replied.then(() => this.#active.has(subscription) && action())
    const { stop } = start({
      deliver: (events: readonly Answer[]): void =>
        afterReply(() => {
          for (const { text } of events)
            this.#emitter.emit('message', {
              type: 'eth_subscription',
              data: { subscription, result: JSON.parse(text) },
            })
        }),
      end: (reason: string): void => afterReply(() => this.#end(subscription, reason)),
    })
    const release = keepAlive()
    this.#active.set(subscription, () => {
      stop()
      release()
    })
    return subscription
  }

  unsubscribe(id: string): boolean {
    this.#active.get(id)?.()
    return this.#active.delete(id)
  }

  close(): void {
    for (const id of this.#active.keys()) this.unsubscribe(id)
  }

  #end(subscription: string, reason: string): void {
    this.unsubscribe(subscription)
    this.#emitter.emit(
      'subscriptionError',
      providerError(`the subscription ended: ${reason}`, { code: SERVER_ERROR, data: { subscription } }),
    )
  }
}
