import type { ChainConfig } from '../config/config.ts'
import { warningsAbout } from '../config/operators.ts'
import { warningsAboutMethods } from '../rpc/configured-methods.ts'
import { toQuantity } from '../runtime/bytes.ts'
import type { ChainStatus, UpstreamStatus } from '../runtime/status.ts'
import type { Logger } from '../runtime/telemetry.ts'
import type { Emitter } from './emitter.ts'
import { CLOSED, NORMAL_CLOSURE, providerError, TRY_AGAIN_LATER } from './errors.ts'
import type { Status } from './types.ts'

const MAX_WARNINGS = 20

/** Turns changes of a chain's status into events. The core logs each such change, so this is its log, and prints nothing. */
export class Monitor {
  readonly log: Logger
  readonly #emitter: Emitter
  readonly #chainStatus: () => ChainStatus
  readonly #warnings: Set<string>
  readonly #liesTold = new WeakSet<object>()
  #summary = ''
  #isConnected = false
  #isClosed = false

  constructor(config: ChainConfig, emitter: Emitter, chainStatus: () => ChainStatus) {
    this.#emitter = emitter
    this.#chainStatus = chainStatus
    this.#warnings = new Set([...warningsAbout(config), ...warningsAboutMethods(config.methods)])
    // Later, since the core may log a change before it has made it.
    const check = (): void => queueMicrotask(() => this.#check())
    const error = (first: object | string, second?: string): void => {
      if (this.#warnings.size < MAX_WARNINGS) this.#warnings.add(second ?? String(first))
      check()
    }
    this.log = { debug: (): void => {}, info: check, warn: check, error, child: (): Logger => this.log }
  }

  status(): Status {
    const { ready, reason, chainId, head, anchor, upstreams, unknownFork, unknownForms } = this.#chainStatus()
    const brief = ({ name, problem, failedChecks, dissents }: UpstreamStatus): Status['upstreams'][number] => ({
      name,
      problem,
      lies: failedChecks,
      dissents,
    })
    return {
      ready: ready && !this.#isClosed,
      reason: this.#isClosed ? CLOSED : reason,
      chainId,
      head: head && { number: head.number, hash: head.hash },
      anchor: anchor && { up: anchor.up, problem: anchor.problem },
      upstreams: [...upstreams, ...(anchor?.beacons ?? [])].map(brief),
      warnings: [
        ...this.#warnings,
        ...upstreams.flatMap(({ name, budget }) =>
          budget && budget.level !== 'ok' ? `the budget of ${name} is ${budget.level}` : [],
        ),
        ...(unknownFork ? [`an unknown fork is due at ${unknownFork.time}. ${unknownFork.advice}`] : []),
        ...unknownForms.map(({ form, outcome, advice }) => `${form} is not known, and was ${outcome}. ${advice}`),
      ],
    }
  }

  close(): void {
    if (this.#isClosed) return
    this.#isClosed = true
    this.#announce(this.status())
  }

  #check(): void {
    if (this.#isClosed) return
    for (const lie of this.#chainStatus().recentLies.toReversed()) {
      if (!this.#liesTold.has(lie)) this.#emitter.emit('lie', { ...lie })
      this.#liesTold.add(lie)
    }
    this.#announce(this.status())
  }

  #announce(status: Status): void {
    const { ready, reason, chainId, anchor, upstreams, warnings } = status
    const code = this.#isClosed ? NORMAL_CLOSURE : TRY_AGAIN_LATER
    if (ready && !this.#isConnected) this.#emitter.emit('connect', { chainId: toQuantity(chainId as number) })
    if (!ready && this.#isConnected) this.#emitter.emit('disconnect', providerError(reason as string, { code }))
    this.#isConnected = ready
    // Without the head and the reasons, which change with every block.
    const summary = JSON.stringify([ready, anchor?.up, upstreams, warnings])
    if (summary !== this.#summary) this.#emitter.emit('status', status)
    this.#summary = summary
  }
}
