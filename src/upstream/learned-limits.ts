// The limits that a provider has shown by its errors. Plans and nodes change, so all of them expire.
import type { Topic } from './health.ts'

const MINUTE = 60_000
const MEMORY_MS = 5 * MINUTE

/** An upper limit that doubles every `doublingMs`, until the provider shows it again. */
class AdaptiveLimit {
  readonly #doublingMs: number
  #value: number = Number.POSITIVE_INFINITY
  #since = 0

  constructor(doublingMs: number) {
    this.#doublingMs = doublingMs
  }

  get value(): number {
    return this.#value * 2 ** Math.floor((performance.now() - this.#since) / this.#doublingMs)
  }

  /** Doubles it ahead of time, at most once a second. */
  probe(): void {
    if (performance.now() - this.#since < 1000) return
    this.#value = 2 * this.value
    this.#since = performance.now()
  }

  lowerTo(value: number): void {
    if (value >= this.value) return
    this.#value = Math.max(1, Math.floor(value))
    this.#since = performance.now()
  }
}

/** Missing methods and pruned history only put an upstream last in line, so learning them wrongly costs no answer. */
export class LearnedLimits {
  readonly logRange: AdaptiveLimit = new AdaptiveLimit(10 * MINUTE)
  readonly batchSize: AdaptiveLimit = new AdaptiveLimit(10 * MINUTE)
  /** In calls a second. */
  readonly rate: AdaptiveLimit = new AdaptiveLimit(MINUTE / 4)
  readonly #lackedAt = new Map<string, number>()
  readonly #pruned = new Map<Topic, { readonly upTo: number; readonly at: number }>()
  readonly #kept = new Map<Topic, { readonly from: number; readonly at: number }>()

  lacks(method: string): boolean {
    return isFresh(this.#lackedAt.get(method))
  }

  noteOffered(method: string, isOffered: boolean): void {
    if (isOffered) this.#lackedAt.delete(method)
    else this.#lackedAt.set(method, performance.now())
  }

  hasPruned(topic: Topic, block: number): boolean {
    const pruned = this.#pruned.get(topic)
    return !!pruned && isFresh(pruned.at) && block <= pruned.upTo
  }

  /** Whether it has lately served this block or an older one. */
  hasKept(topic: Topic, block: number): boolean {
    const kept = this.#kept.get(topic)
    return !!kept && isFresh(kept.at) && block >= kept.from
  }

  noteKept(topic: Topic, block: number, isKept: boolean): void {
    if (isKept && !this.hasKept(topic, block - 1)) this.#kept.set(topic, { from: block, at: performance.now() })
    if (isKept !== this.hasPruned(topic, block)) return
    this.#pruned.set(topic, { upTo: isKept ? block - 1 : block, at: performance.now() })
  }
}

function isFresh(at: number | undefined): boolean {
  return at !== undefined && performance.now() - at < MEMORY_MS
}
