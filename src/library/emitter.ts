import type { ClientEvents } from './types.ts'

type Listener = (value: never) => void

/** `EventTarget` would wrap each value in an event, where EIP-1193 passes the value itself. */
export class Emitter {
  readonly #listeners = new Map<string, readonly Listener[]>()

  add(event: string, listener: Listener): void {
    this.#listeners.set(event, [...(this.#listeners.get(event) ?? []), listener])
  }

  remove(event: string, listener: Listener): void {
    const listeners = this.#listeners.get(event) ?? []
    if (listeners.includes(listener))
      this.#listeners.set(event, listeners.toSpliced(listeners.lastIndexOf(listener), 1))
  }

  /** Each listener runs on its own, so that one which throws is the app's uncaught error, and breaks nothing here. */
  emit<Name extends keyof ClientEvents>(event: Name, value: ClientEvents[Name]): void {
    for (const listener of this.#listeners.get(event) ?? []) {
      queueMicrotask(() => this.#listeners.get(event)?.includes(listener) && listener(value as never))
    }
  }
}
