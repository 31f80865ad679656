import { createHash, timingSafeEqual } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { ApiKeyConfig, ServerConfig } from '../config/config.ts'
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
  #keys: readonly Buffer[] = []
  /** By the digest of the key. */
  #settings = new Map<string, ApiKeyConfig>()
  #inFlight = 0
  /** When each caller's token bucket will be full again. */
  readonly #refilledAt = new LRUCache<string, number>({ maxSize: MAX_CALLERS, sizeCalculation: () => 1 })

  constructor(config: ServerConfig) {
    this.config = config
    this.sendBudget = new SendBudget(config)
    this.reconfigure(config)
  }

  get isIdle(): boolean {
    return this.#inFlight === 0 && this.sendBudget.total === 0
  }

  /** Takes the settings that need no new listener. */
  reconfigure({ apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }: ServerConfig): void {
    this.config = { ...this.config, apiKeys, allowedHosts, allowedOrigins, rateLimit, maxRequests }
    this.#keys = apiKeys.map(({ key }) => digestOf(key))
    this.#settings = new Map(apiKeys.map((each) => [digestOf(each.key).toString('hex'), each]))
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

  /** As they are now: a reload may change them while a WebSocket is open. */
  settingsOf({ id }: Caller): ApiKeyConfig | undefined {
    return this.#settings.size > 0 ? this.#settings.get(id) : undefined
  }

  /**
   * Counts calls against the rate limit. Returns the ms that the caller must wait, or 0 if the calls may go ahead. The
   * burst is a second's worth. A larger batch goes ahead too, or it never could, and delays the calls after it.
   */
  throttle(caller: Caller, calls: number): number {
    const { id } = caller
    const rateLimit = this.settingsOf(caller)?.rateLimit ?? this.config.rateLimit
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
