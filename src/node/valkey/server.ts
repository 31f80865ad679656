import { type RedisOptions, Valkey } from 'iovalkey'

const COMMAND_TIMEOUT_MS = 500
const CONNECT_TIMEOUT_MS = 5000
/** How long a server that has failed is not used, so that a slow server does not slow every request. */
const BACKOFF_MS = 2000

/** A command was not sent. Its `cause`, if any, is the server's last failure. */
export class NotSentError extends Error {}

/** The connection to one server, sentinel or cluster node, which may be slow, down or garbled. It reconnects itself. */
export class ValkeyServer {
  readonly #client: Valkey
  #backoffUntil = 0
  #lastError: unknown

  constructor(options: RedisOptions, onReady: () => void, onError: (error: Error) => void) {
    this.#client = new Valkey({
      ...options,
      commandTimeout: COMMAND_TIMEOUT_MS,
      connectTimeout: CONNECT_TIMEOUT_MS,
      // The library's timers for these two outlive close().
      disconnectTimeout: 0,
      maxLoadingRetryTime: COMMAND_TIMEOUT_MS,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      retryStrategy: (tries: number): number => Math.min(100 * tries, BACKOFF_MS),
    })
    this.#client.on('connect', () => this.#guardParser())
    this.#client.on('ready', onReady)
    this.#client.on('error', (error: Error) => {
      this.#lastError = error
      onError(error)
    })
  }

  /** Rejects at once if the server is down or in backoff. */
  async send<T>(command: (client: Valkey) => Promise<T>): Promise<T> {
    if (this.#client.status !== 'ready' || performance.now() < this.#backoffUntil)
      throw new NotSentError('not ready', { cause: this.#lastError })
    try {
      return await command(this.#client)
    } catch (error) {
      // An error reply, as when the server is full or a key has another type, says nothing about the next command.
      if ((error as Error).name !== 'ReplyError' && performance.now() >= this.#backoffUntil) {
        this.#backoffUntil = performance.now() + BACKOFF_MS
        this.#lastError = error
        // Or commands that the server has not read would pile up in the socket.
        this.#client.stream?.destroy()
      }
      throw error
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
}
