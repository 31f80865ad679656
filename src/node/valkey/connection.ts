import type { Valkey } from 'iovalkey'
import type { CacheConfig } from '../../config/config.ts'
import type { Logger } from '../../runtime/telemetry.ts'
import { ValkeyRouter } from './router.ts'
import { NotSentError } from './server.ts'

/** Each is routed by its first argument, which must be its only key. */
const COMMANDS = ['del', 'getrangeBuffer', 'hset', 'hvals', 'pexpireat', 'set'] as const
const WARN_MS = 60_000

export type ValkeyClient = Pick<Valkey, (typeof COMMANDS)[number]>

/** A Valkey or Redis, in any mode, that may fail. Its URLs and errors may hold a password: neither is logged. */
export class ValkeyConnection {
  readonly #router: ValkeyRouter
  readonly #client: ValkeyClient
  readonly #log: Logger
  #isFailing = false
  #warnedAt: number = Number.NEGATIVE_INFINITY

  constructor(config: CacheConfig, log: Logger) {
    this.#log = log
    this.#router = new ValkeyRouter(config, (error) => this.#logFailure(error))
    const methods = COMMANDS.map((name) => [
      name,
      (...args: [key: string, ...unknown[]]): Promise<unknown> =>
        this.#router.send(args[0], (client) => Reflect.apply(client[name], client, args)),
    ])
    this.#client = Object.fromEntries(methods)
  }

  /** Undefined if the command failed, or was not sent because its server is down or in backoff. */
  async run<T>(command: (client: ValkeyClient) => Promise<T>): Promise<T | undefined> {
    try {
      const result = await command(this.#client)
      if (this.#isFailing) this.#log.info('the shared cache answers again')
      this.#isFailing = false
      return result
    } catch (error) {
      if (!(error instanceof NotSentError)) this.#logFailure(error as Error)
      return undefined
    }
  }

  close(): void {
    this.#router.close()
  }

  #logFailure({ code, message }: NodeJS.ErrnoException): void {
    if (this.#isFailing || performance.now() - this.#warnedAt < WARN_MS) return
    this.#isFailing = true
    this.#warnedAt = performance.now()
    const cause = /^[A-Z_]{3,40}\b/.exec(code ?? message)?.[0] ?? 'no answer'
    this.#log.warn(`the shared cache is failing (${cause}); blocks come from the upstreams meanwhile`)
  }
}
