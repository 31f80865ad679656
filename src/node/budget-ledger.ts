// Keeps the budgets' counts over a restart, in state.dir, and adds them up among replicas, in Valkey.
import { randomUUID } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { errorIn } from '../config/config-error.ts'
import type { Logger } from '../runtime/telemetry.ts'
import type { Budget, Budgets } from '../upstream/budget.ts'
import { replaceFile } from './files.ts'
import type { ValkeyConnection } from './valkey/connection.ts'

const SYNC_MS = 2000
/** After its period, so that a replica whose clock is slow still finds it. */
const KEPT_MS = 86_400_000

/** `budgets.json`, a released format. `used` is by account and period. */
const SAVED = z.object({
  version: z.literal(1),
  replica: z.string(),
  used: z.record(z.string(), z.object({ own: z.number().nonnegative(), others: z.number().nonnegative() })),
})
type Saved = z.infer<typeof SAVED>

/** Each replica writes only its own total, so a write that is lost or repeated does no harm. */
export class BudgetLedger {
  readonly #budgets: Budgets
  readonly #path: string | undefined
  readonly #valkey: ValkeyConnection | undefined
  readonly #log: Logger
  readonly #replica: string
  /** What the file held, until a budget takes it up. */
  readonly #unclaimed: Map<string, Saved['used'][string]>
  readonly #timer: NodeJS.Timeout = setInterval(() => void this.sync(), SYNC_MS).unref()
  #written = ''
  #isFailing = false
  #syncing: Promise<void> | undefined

  /** Throws a `ConfigError` rather than start from nothing beside a damaged file. `dir` must be locked. */
  static async open(
    budgets: Budgets,
    dir: string | undefined,
    valkey: ValkeyConnection | undefined,
    log: Logger,
  ): Promise<BudgetLedger> {
    if (!dir && !valkey) log.warn('budgets count from 0 after each restart; set state.dir or cache.valkey')
    const path = dir && join(dir, 'budgets.json')
    const ledger = new BudgetLedger(budgets, path, valkey, log, path ? await readSaved(path) : undefined)
    await ledger.sync()
    return ledger
  }

  private constructor(
    budgets: Budgets,
    path: string | undefined,
    valkey: ValkeyConnection | undefined,
    log: Logger,
    saved: Saved | undefined,
  ) {
    this.#budgets = budgets
    this.#path = path
    this.#valkey = valkey
    this.#log = log
    this.#replica = saved?.replica ?? randomUUID()
    this.#unclaimed = new Map(Object.entries(saved?.used ?? {}))
  }

  sync(): Promise<void> {
    this.#syncing ??= Promise.all(this.#budgets.all.map((budget) => this.#syncOne(budget)))
      .then(() => this.#write())
      .finally(() => {
        this.#syncing = undefined
      })
    return this.#syncing
  }

  async close(): Promise<void> {
    clearInterval(this.#timer)
    await this.#syncing
    await this.sync()
  }

  async #syncOne(budget: Budget): Promise<void> {
    const { usage } = budget
    const name = nameOf(budget)
    const saved = this.#unclaimed.get(name)
    this.#unclaimed.delete(name)
    usage.own += saved?.own ?? 0
    const { own } = usage
    const key = `verirpc:budget:${name}`
    const totals = await this.#valkey?.run(async (client) => {
      const written = [client.hset(key, this.#replica, own), client.pexpireat(key, usage.endsAt + KEPT_MS)]
      return (await Promise.all([client.hvals(key), ...written]))[0]
    })
    const all = Array.isArray(totals) ? totals.reduce((sum, each) => sum + Math.max(0, Number(each)), 0) : 0
    // Never lower: a Valkey that restarts forgets the replicas that are gone.
    usage.others = Math.max(usage.others, saved?.others ?? 0, Number.isFinite(all) ? all - own : 0)
    budget.spend(0)
  }

  async #write(): Promise<void> {
    const used = this.#budgets.all.map((budget) => [
      nameOf(budget),
      { own: budget.usage.own, others: budget.usage.others },
    ])
    const text = `${JSON.stringify({ version: 1, replica: this.#replica, used: Object.fromEntries(used) }, undefined, 2)}\n`
    if (!this.#path || text === this.#written) return
    try {
      await replaceFile(this.#path, text)
      this.#written = text
    } catch (error) {
      const cause = (error as NodeJS.ErrnoException).code
      if (!this.#isFailing)
        this.#log.error({ file: this.#path }, `could not save the budgets (${cause}): a restart would lose them`)
    }
    this.#isFailing = this.#written !== text
  }
}

function nameOf({ config, usage }: Budget): string {
  return `${config.account}:${usage.period}`
}

async function readSaved(path: string): Promise<Saved | undefined> {
  try {
    return SAVED.parse(JSON.parse(new TextDecoder().decode(await readFile(path))))
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT') return undefined
    throw errorIn(
      path,
      code
        ? `cannot be read (${code})`
        : 'is damaged, or from a newer verirpc. Restore it, or delete it to count from 0',
    )
  }
}
