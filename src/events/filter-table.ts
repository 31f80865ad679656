import { type Hex, toHex, toQuantity } from '../runtime/bytes.ts'
import { platform, type Timer } from '../runtime/platform.ts'
import type { Listener, Subscription } from './channel.ts'

const EXPIRY_MS = 300_000
/** Filters share their events, so these count references. */
const MAX_EVENTS = 200_000
const MAX_EVENTS_IN_ALL = 10_000_000

export interface InstalledFilter<Event, Query> {
  /** Absent for a block filter. */
  readonly query: Query | undefined
  readonly subscription: Subscription
  expiry: Timer
  events: Event[]
  /** Why it has missed events. It stays installed until it expires, so that its client hears of that. */
  endReason?: string
}

/** One chain's filters, and the events that wait in them to be polled. */
export class FilterTable<Event, Query> {
  readonly #filters = new Map<string, InstalledFilter<Event, Query>>()
  readonly #onResize: (size: number) => void
  #events = 0

  constructor(onResize: (size: number) => void) {
    this.#onResize = onResize
  }

  get size(): number {
    return this.#filters.size
  }

  install(start: (listener: Listener<Event>) => Subscription, query?: Query): string {
    const id = newId()
    const subscription = start({
      deliver: (events) => this.#append(filter, events),
      end: (reason) => this.#end(filter, reason),
    })
    const filter: InstalledFilter<Event, Query> = { query, subscription, expiry: this.#expire(id), events: [] }
    this.#filters.set(id, filter)
    this.#onResize(this.size)
    return id
  }

  find(id: string): InstalledFilter<Event, Query> | undefined {
    return this.#filters.get(id)
  }

  /** Takes an installed filter's events. Only this keeps it from expiring. */
  drain(id: string): Event[] {
    const filter = this.#filters.get(id) as InstalledFilter<Event, Query>
    clearTimeout(filter.expiry)
    filter.expiry = this.#expire(id)
    this.#events -= filter.events.length
    return filter.events.splice(0)
  }

  clear(): void {
    for (const id of this.#filters.keys()) this.uninstall(id)
  }

  uninstall(id: string): boolean {
    const filter = this.#filters.get(id)
    if (!filter) return false
    filter.subscription.stop()
    clearTimeout(filter.expiry)
    this.#events -= filter.events.length
    this.#filters.delete(id)
    this.#onResize(this.size)
    return true
  }

  #append(filter: InstalledFilter<Event, Query>, events: readonly Event[]): void {
    const held = filter.events.length + events.length
    const exceedsItsShare = this.#events >= MAX_EVENTS_IN_ALL && held > MAX_EVENTS_IN_ALL / this.size
    if (held > MAX_EVENTS || exceedsItsShare) {
      this.#end(filter, 'too many events were waiting to be polled')
      return
    }
    for (const event of events) filter.events.push(event)
    this.#events += events.length
  }

  #end(filter: InstalledFilter<Event, Query>, reason: string): void {
    filter.endReason = reason
    filter.subscription.stop()
  }

  #expire(id: string): Timer {
    return platform.unref(setTimeout(() => this.uninstall(id), EXPIRY_MS))
  }
}

/** For a filter or a subscription. Whoever knows it can poll the filter, so it cannot be guessed. */
export function newId(): Hex {
  return toQuantity(BigInt(toHex(crypto.getRandomValues(new Uint8Array(16)))))
}
