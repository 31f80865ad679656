import { createHash, timingSafeEqual } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { ServerConfig } from '../config/config.ts'
import { SendBudget } from './send-budget.ts'

const MAX_CALLERS = 100_000

export interface Caller {
  /** What the rate limit counts by: the digest of the API key, or else the IP address. */
  readonly id: string
  readonly key: Buffer | undefined
}

/** Who may call, how fast, and how many at once. */
export class AccessControl {
  config: ServerConfig
  /** Set at shutdown: `/readyz` fails, though calls are still answered. */
  isClosing = false
  /** Open subscriptions, over all WebSockets. */
  subscriptions = 0
  readonly sendBudget: SendBudget
  #keys: readonly Buffer[]
  #inFlight = 0
  /** When each caller's token bucket will be full again. */
  readonly #refilledAt = new LRUCache<string, number>({ maxSize: MAX_CALLERS, sizeCalculation: () => 1 })

  constructor(config: ServerConfig) {
    this.config = config
    this.sendBudget = new SendBudget(config)
    this.#keys = config.apiKeys.map(({ key }) => digestOf(key))
  }

  get isIdle(): boolean {
    return this.#inFlight === 0 && this.sendBudget.total === 0
  }

  /** Takes the settings that need no new listener. */
  reconfigure({ apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }: ServerConfig): void {
    this.config = { ...this.config, apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }
    this.#keys = apiKeys.map(({ key }) => digestOf(key))
  }

  identify(key: string | undefined, address: string): Caller {
    const digest = key === undefined ? undefined : digestOf(key)
    // Where no keys are configured, a made-up key must not get a rate limit of its own.
    return { id: this.#keys.length > 0 && digest ? digest.toString('hex') : address, key: digest }
  }

  /** Digests have one length, and all are compared, so the time taken tells nothing about any key. */
  isAuthorized({ key }: Caller): boolean {
    return this.#keys.length === 0 || (!!key && this.#keys.filter((known) => timingSafeEqual(known, key)).length > 0)
  }

  /**
   * Counts calls against the rate limit. Returns the ms that the caller must wait, or 0 if the calls may go ahead. The
   * burst is a second's worth. A larger batch goes ahead too, or it never could, and delays the calls after it.
   */
  throttle({ id }: Caller, calls: number): number {
    const { rateLimit } = this.config
    if (!rateLimit) return 0
    const now = performance.now()
    const refilledAt = Math.max(now, this.#refilledAt.get(id) ?? now)
    if (refilledAt - now >= 1000) return refilledAt - now - 999
    this.#refilledAt.set(id, refilledAt + (1000 * calls) / rateLimit)
    return 0
  }

  /** Takes one of the `maxRequests` slots, and returns the function that frees it, once. Undefined if all are taken. */
  acquireSlot(): (() => void) | undefined {
    if (this.#inFlight >= this.config.maxRequests) return undefined
    this.#inFlight++
    let isHeld = true
    return () => {
      if (isHeld) this.#inFlight--
      isHeld = false
    }
  }
}

function digestOf(key: string): Buffer {
  return createHash('sha256').update(key).digest()
}
