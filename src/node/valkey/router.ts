import { Command, type RedisOptions, type Valkey } from 'iovalkey'
import type { CacheConfig } from '../../config/config.ts'
import { NotSentError, ValkeyServer } from './server.ts'
import { allSlotsAt, askCluster, askSentinel, type SlotRange } from './topology.ts'

/** How often a sentinel or a cluster node is asked for the primaries. */
const REFRESH_MS = 1000
const PORT = 6379
const SENTINEL_PORT = 26_379

/**
 * Sends each command to the primary that holds its key. The library's own Sentinel and Cluster clients open
 * connections that the parser guard cannot reach, queue commands for nodes that are down, and throw on a bad slot map.
 */
export class ValkeyRouter {
  readonly #config: CacheConfig
  readonly #onError: (error: Error) => void
  readonly #options: RedisOptions
  readonly #seeds: readonly string[]
  readonly #servers: Map<string, ValkeyServer> = new Map()
  /** Who is asked for the primaries, in this order. */
  #sources: string[]
  #ranges: readonly SlotRange[] = []
  readonly #timer: NodeJS.Timeout | undefined
  #isRefreshing = false
  #hasFailed = false
  #isClosed = false

  constructor(config: CacheConfig, onError: (error: Error) => void) {
    const urls = (config.valkey ?? []).map((url) => new URL(url))
    const { username, password, pathname, protocol } = urls[0] as URL
    const defaultPort = config.valkeyMode === 'sentinel' ? SENTINEL_PORT : PORT
    this.#config = config
    this.#onError = onError
    this.#options = {
      username: decodeURIComponent(username),
      password: decodeURIComponent(password),
      db: Number(pathname.slice(1)),
      ...(/^(rediss|valkeys):$/.test(protocol) && { tls: {} }),
    }
    this.#seeds = urls.map(({ hostname, port }) => `${hostname.replace(/[[\]]/g, '')}:${port || defaultPort}`)
    this.#sources = [...this.#seeds]
    if (config.valkeyMode === 'standalone') this.#setRanges(allSlotsAt(this.#seeds[0] as string))
    else {
      this.#setRanges([])
      this.#timer = setInterval(() => void this.#refresh(), REFRESH_MS)
    }
  }

  async send<T>(key: string, command: (client: Valkey) => Promise<T>): Promise<T> {
    const slot = new Command('get', [key]).getSlot() as number
    const range = this.#ranges.find(({ first, last }) => first <= slot && slot <= last)
    try {
      const primary = range && this.#servers.get(range.addresses[0])
      if (!primary) throw new NotSentError('no primary')
      return await primary.send(command)
    } catch (error) {
      this.#hasFailed = true
      // The slot has moved since the last refresh, or is being moved. The command has not run.
      const [, kind, address = ''] = /^(MOVED|ASK) \d+ (\S+)$/.exec((error as Error).message) ?? []
      const target = this.#servers.get(address)
      if (!target) throw error
      return target.send(async (client) => (await Promise.all([kind === 'ASK' && client.asking(), command(client)]))[1])
    }
  }

  close(): void {
    this.#isClosed = true
    clearInterval(this.#timer)
    for (const server of this.#servers.values()) server.close()
  }

  /** If nobody answers, the known primaries stay in use. */
  async #refresh(): Promise<void> {
    if (this.#isRefreshing) return
    this.#isRefreshing = true
    // The source may be cut off from the rest and name an old primary, so after a failure the next one is asked.
    if (this.#hasFailed) this.#sources.push(this.#sources.shift() as string)
    this.#hasFailed = false
    try {
      this.#setRanges(await this.#askSources())
    } catch (error) {
      if (!this.#isClosed) this.#onError(error as Error)
    }
    this.#isRefreshing = false
  }

  /** The first answer that names a primary. Without one, rejects with the first failure. */
  async #askSources(): Promise<SlotRange[]> {
    const { valkeyMode, valkeyPrimary } = this.#config
    let failure: unknown
    for (const source of this.#sources) {
      try {
        const ranges = await this.#servers
          .get(source)
          ?.send((client) => (valkeyMode === 'sentinel' ? askSentinel(client, valkeyPrimary) : askCluster(client)))
        if (ranges?.length) return ranges
        failure ??= new Error('NO_PRIMARY')
      } catch (error) {
        failure ??= error instanceof NotSentError ? error.cause : error
      }
    }
    throw failure ?? new Error('no answer')
  }

  /** Keeps a connection to each seed and to each node in `ranges`, and to no other. */
  #setRanges(ranges: readonly SlotRange[]): void {
    if (this.#isClosed) return
    this.#ranges = ranges
    const wanted = new Set([...this.#seeds, ...ranges.flatMap(({ addresses }) => addresses)])
    for (const [address, server] of this.#servers) {
      if (wanted.has(address)) continue
      server.close()
      this.#servers.delete(address)
    }
    for (const address of wanted) if (!this.#servers.has(address)) this.#servers.set(address, this.#connect(address))
    // Any node knows the slots, so the cluster is still found when the seeds are gone.
    if (this.#config.valkeyMode === 'cluster')
      this.#sources = [...new Set([...this.#sources, ...wanted])].filter((address) => wanted.has(address))
  }

  #connect(address: string): ValkeyServer {
    const { valkeyMode, valkeySentinelPassword = '' } = this.#config
    const isSentinel = valkeyMode === 'sentinel' && this.#seeds.includes(address)
    const colon = address.lastIndexOf(':')
    return new ValkeyServer(
      {
        ...this.#options,
        ...(isSentinel && { username: '', password: valkeySentinelPassword, db: 0 }),
        host: address.slice(0, colon),
        port: Number(address.slice(colon + 1)),
      },
      () => {
        if (this.#ranges.length === 0) void this.#refresh()
      },
      // The cache works without one of its sentinels, seeds or replicas.
      (error) => {
        if (this.#ranges.some(({ addresses }) => addresses[0] === address)) this.#onError(error)
      },
    )
  }
}
