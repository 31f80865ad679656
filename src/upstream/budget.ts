import type { BudgetConfig } from '../config/config.ts'
import type { BudgetStatus } from '../runtime/status.ts'
import type { Logger } from '../runtime/telemetry.ts'

/** The budgets of all chains by account. A count outlives a reload that changes or drops its upstream. */
export class Budgets {
  readonly #byAccount = new Map<string, Budget>()
  readonly #log: Logger

  constructor(log: Logger) {
    this.#log = log
  }

  get all(): Budget[] {
    return [...this.#byAccount.values()]
  }

  /** Puts these settings in force for their account. */
  of(config: BudgetConfig): Budget {
    const budget = this.#byAccount.get(config.account) ?? new Budget(config, this.#log)
    budget.config = config
    this.#byAccount.set(config.account, budget)
    return budget
  }
}

/** What has been used in one day or month. */
export interface Usage {
  /** As in `month:2026-12-01`. */
  readonly period: string
  readonly endsAt: number
  own: number
  /** By other replicas, as far as is known. */
  others: number
}

/** One account's units for a day or a month, in UTC. */
export class Budget {
  config: BudgetConfig
  readonly #log: Logger
  #usage: Usage
  #usageFor: BudgetConfig
  #loggedLevel: BudgetStatus['level'] = 'ok'

  constructor(config: BudgetConfig, log: Logger) {
    this.config = config
    this.#log = log
    this.#usage = newUsage(config)
    this.#usageFor = config
  }

  get usage(): Usage {
    if (Date.now() >= this.#usage.endsAt || this.#usageFor !== this.config) {
      const next = newUsage(this.config)
      if (next.period !== this.#usage.period) this.#usage = next
      this.#usageFor = this.config
    }
    return this.#usage
  }

  get level(): BudgetStatus['level'] {
    const { own, others } = this.usage
    const { units, warnAt } = this.config
    return own + others >= units ? 'spent' : own + others >= warnAt * units ? 'low' : 'ok'
  }

  spend(units: number): void {
    this.usage.own += units
    const { level } = this
    if (level === this.#loggedLevel) return
    this.#loggedLevel = level
    const { account, used, units: limit, renewsAt } = this.status()
    const fate = this.config.whenSpent === 'stop' ? 'are not asked' : 'are asked only when the quorum needs them'
    const fields = { account, used, units: limit, renewsAt }
    if (level === 'ok') this.#log.info(fields, 'a budget has room again')
    else
      this.#log.warn(fields, level === 'low' ? 'a budget is running low' : `a budget is spent: its upstreams ${fate}`)
  }

  status(): BudgetStatus {
    const { own, others, endsAt } = this.usage
    const { account, units } = this.config
    return { account, units, used: own + others, level: this.level, renewsAt: new Date(endsAt).toISOString() }
  }
}

function newUsage({ per, startDay }: BudgetConfig): Usage {
  const now = new Date()
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()]
  const startOf = (ahead: number): number =>
    per === 'day'
      ? Date.UTC(year, month, day + ahead)
      : Date.UTC(year, month - Number(day < startDay) + ahead, startDay)
  const period = `${per}:${new Date(startOf(0)).toISOString().slice(0, 10)}`
  return { period, endsAt: startOf(1), own: 0, others: 0 }
}
