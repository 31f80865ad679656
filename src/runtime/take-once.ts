/**
 * Carries a large value through promises. A promise that has waited long keeps its value until V8's next full
 * collection, even as garbage. Taking the value out frees it at once, which saves a backfill a quarter of its CPU.
 */
export class TakeOnce<T> {
  #held: [T] | undefined

  constructor(value: T) {
    this.#held = [value]
  }

  peek(): T {
    if (!this.#held) throw new Error('the value has been taken')
    return this.#held[0]
  }

  take(): T {
    const value = this.peek()
    this.#held = undefined
    return value
  }
}
