import type { BillingConfig } from '../config/config.ts'
import { matchesMethod } from '../config/method-patterns.ts'
import type { UpstreamStatus } from '../runtime/status.ts'
import type { Metrics } from '../runtime/telemetry.ts'
import type { Budget } from './budget.ts'
import { PUSHED } from './transport.ts'

/** What one upstream's calls come to: in bytes, and in the provider's units and their price. */
export class Meter {
  readonly budget: Budget | undefined
  readonly #billing: BillingConfig | undefined
  readonly #metrics: Metrics
  readonly #labels: { chain: string; upstream: string }
  /** Longest first, so that a name wins over a prefix. */
  readonly #units: readonly (readonly [pattern: string, units: number])[]
  readonly #total = { calls: 0, bytes: 0, units: 0 }

  constructor(
    billing: BillingConfig | undefined,
    budget: Budget | undefined,
    metrics: Metrics,
    labels: { chain: string; upstream: string },
  ) {
    this.budget = budget
    this.#billing = billing
    this.#metrics = metrics
    this.#labels = labels
    const lengthOf = (pattern: string): number => pattern.length - (pattern.endsWith('*') ? 1.5 : 0)
    this.#units = Object.entries(billing?.units ?? {}).sort(([a], [b]) => lengthOf(b) - lengthOf(a))
    metrics.upstreamBytes.inc(labels, 0)
  }

  /** What becomes of the upstream, if its budget is spent. */
  get whenSpent(): 'reserve' | 'stop' | undefined {
    return this.budget?.level === 'spent' ? this.budget.config.whenSpent : undefined
  }

  priceOf(method: string): number {
    return this.#billing ? (this.#unitsOf(method) * this.#billing.price) / 1e6 : 0
  }

  /** `label` stands for the method in the metrics. */
  countCalls(method: string, count: number, label: string = method): void {
    this.#total.calls += count
    if (!this.#billing) return
    const units = count * this.#unitsOf(method)
    this.#total.units += units
    this.#metrics.upstreamUnits.inc({ ...this.#labels, method: label }, units)
    this.#metrics.upstreamCost.inc({ ...this.#labels, method: label }, count * this.priceOf(method))
    this.budget?.spend(units)
  }

  countBytes(size: number, method: string): void {
    this.#total.bytes += size
    this.#metrics.upstreamBytes.inc(this.#labels, size)
    this.#metrics.upstreamMethodBytes.inc({ ...this.#labels, method }, size)
    if (method === PUSHED) this.countCalls(method, 1)
  }

  status(): UpstreamStatus['bill'] {
    const { calls, bytes, units } = this.#total
    const price = this.#billing?.price
    return {
      calls,
      bytes,
      units: price === undefined ? null : units,
      cost: price === undefined ? null : (units * price) / 1e6,
    }
  }

  #unitsOf(method: string): number {
    return this.#units.find(([pattern]) => matchesMethod(pattern, method))?.[1] ?? 1
  }
}
