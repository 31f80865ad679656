import { createHash, timingSafeEqual } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { ServerConfig } from '../config/config.ts'

const MAX_CLIENTS = 100_000

export interface Caller {
  /** What its rate is counted by: its key's digest, or else its address. */
  readonly id: string
  readonly key: Buffer | undefined
}

/** Who may call, how fast, and how many at once. */
export class AccessControl {
  config: ServerConfig
  /** Readiness is off, though calls are still answered. */
  isClosing = false
  #keys: readonly Buffer[]
  #inFlight = 0
  /** When each client will have paid off its calls. */
  readonly #paidUpAt = new LRUCache<string, number>({ maxSize: MAX_CLIENTS, sizeCalculation: () => 1 })

  constructor(config: ServerConfig) {
    this.config = config
    this.#keys = config.apiKeys.map(digestOf)
  }

  get isQuiet(): boolean {
    return this.#inFlight === 0
  }

  /** Takes the settings that need no new listener. */
  reconfigure({ apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }: ServerConfig): void {
    this.config = { ...this.config, apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }
    this.#keys = apiKeys.map(digestOf)
  }

  identify(key: string | undefined, address: string): Caller {
    const digest = key === undefined ? undefined : digestOf(key)
    // Without keys a made-up one must not earn a rate of its own.
    return { id: this.#keys.length > 0 && digest ? digest.toString('hex') : address, key: digest }
  }

  /** Digests have one length, and all are compared, so the time taken tells nothing about any key. */
  admits({ key }: Caller): boolean {
    return this.#keys.length === 0 || (!!key && this.#keys.filter((known) => timingSafeEqual(known, key)).length > 0)
  }

  /**
   * Returns how long the client must wait, or 0 if its calls may go ahead. A second's worth may come at once. A larger
   * batch goes ahead too, or it never could, and is paid off afterwards.
   */
  charge({ id }: Caller, calls: number): number {
    const { rateLimit } = this.config
    if (!rateLimit) return 0
    const now = performance.now()
    const paidUpAt = Math.max(now, this.#paidUpAt.get(id) ?? now)
    if (paidUpAt - now >= 1000) return paidUpAt - now - 999
    this.#paidUpAt.set(id, paidUpAt + (1000 * calls) / rateLimit)
    return 0
  }

  /** Returns the function that frees the place, or nothing if there is none. */
  enter(): (() => void) | undefined {
    if (this.#inFlight >= this.config.maxRequests) return undefined
    this.#inFlight++
    return () => void this.#inFlight--
  }
}

function digestOf(key: string): Buffer {
  return createHash('sha256').update(key).digest()
}
