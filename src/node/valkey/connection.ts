import { Valkey } from 'iovalkey'
import type { CacheConfig } from '../../config/config.ts'
import type { Logger } from '../../runtime/telemetry.ts'

const COMMAND_TIMEOUT_MS = 500
const CONNECT_TIMEOUT_MS = 5000
/** How long a server that has failed is not used, so that a slow server does not slow every request. */
const BACKOFF_MS = 2000
const WARN_MS = 60_000

/** A Valkey or Redis that may be slow, down or garbled. Its URL and errors may hold a password: neither is logged. */
export class ValkeyConnection {
  readonly #client: Valkey
  readonly #log: Logger
  #backoffUntil = 0
  #isFailing = false
  #warnedAt: number = Number.NEGATIVE_INFINITY

  constructor({ valkey = [] }: CacheConfig, log: Logger) {
    this.#log = log
    this.#client = new Valkey(valkey[0] as string, {
      commandTimeout: COMMAND_TIMEOUT_MS,
      connectTimeout: CONNECT_TIMEOUT_MS,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      retryStrategy: (tries: number): number => Math.min(100 * tries, BACKOFF_MS),
    })
    this.#client.on('error', (error: Error) => this.#logFailure(error))
    this.#client.on('connect', () => this.#guardParser())
  }

  /** Undefined if the command failed, or was not sent because the server is down or in backoff. */
  async run<T>(command: (client: Valkey) => Promise<T>): Promise<T | undefined> {
    if (this.#client.status !== 'ready' || performance.now() < this.#backoffUntil) return undefined
    try {
      const result = await command(this.#client)
      if (this.#isFailing) this.#log.info('the shared cache answers again')
      this.#isFailing = false
      return result
    } catch (error) {
      // An error reply, as when the server is full or a key has another type, says nothing about the next command.
      if ((error as Error).name !== 'ReplyError' && performance.now() >= this.#backoffUntil) {
        this.#backoffUntil = performance.now() + BACKOFF_MS
        // Or commands that the server has not read would pile up in the socket.
        this.#client.stream?.destroy()
      }
      this.#logFailure(error as Error)
      return undefined
    }
  }

  close(): void {
    this.#client.disconnect()
  }

  /** The library's parser throws past all handlers on some garbage, and buffers whatever comes unasked. */
  #guardParser(): void {
    const { stream } = this.#client
    const parsers = stream.listeners('data')
    stream.removeAllListeners('data').on('data', (data: Buffer) => {
      try {
        if (this.#client.commandQueue.length === 0) throw new RangeError('nothing was asked')
        for (const parse of parsers) parse(data)
      } catch {
        stream.destroy(new Error('GARBLED'))
      }
    })
  }

  #logFailure({ code, message }: NodeJS.ErrnoException): void {
    if (this.#isFailing || performance.now() - this.#warnedAt < WARN_MS) return
    this.#isFailing = true
    this.#warnedAt = performance.now()
    const cause = /^[A-Z_]{3,24}\b/.exec(code ?? message)?.[0] ?? 'no answer'
    this.#log.warn(`the shared cache is failing (${cause}); blocks come from the upstreams meanwhile`)
  }
}
