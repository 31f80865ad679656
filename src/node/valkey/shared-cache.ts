import { setTimeout as sleep } from 'node:timers/promises'
import type { BlockSource, ProvenPart } from '../../execution/proven-blocks.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { proveStored } from '../../verify/proven.ts'
import type { BlockParts, Part, StoredPart } from '../../verify/stored.ts'
import type { NodeClient } from '../host.ts'
import type { ValkeyConnection } from './connection.ts'
import { keyOf, readEntry, type SharedPart, writeEntry } from './entries.ts'

/** The entry, or why there is none. With `leased`, other replicas are waiting for this one to fetch it. */
type CacheLookup = Buffer | 'leased' | 'late' | 'unreachable'

const MAX_ENTRY_SIZE: number = 32 * 1024 * 1024
const POLL_MS = 20
const SLOW_MS = 100

/** Puts the Valkey before the upstreams of these chains. */
export function shareCache(connection: ValkeyConnection, ttl: number, chains: readonly NodeClient[]): void {
  for (const chain of chains) chain.execution.blocks.proven.sources.push(new SharedCache(connection, ttl, chain))
}

/** One chain's bodies and receipts, shared among replicas. If several miss at once, one fetches and the rest wait. */
class SharedCache implements BlockSource {
  readonly #connection: ValkeyConnection
  readonly #ttl: number
  readonly #chain: NodeClient
  /** How long to wait for the replica that is fetching a block. */
  readonly #leaseMs: number

  constructor(connection: ValkeyConnection, ttl: number, chain: NodeClient) {
    this.#connection = connection
    this.#ttl = ttl
    this.#chain = chain
    this.#leaseMs = chain.upstreams.timeouts.optionalStep
    chain.metrics.addStore(chain.config.name, 'valkey')
  }

  async obtain<P extends Part>(
    part: P,
    header: TrustedHeader,
    request: RequestContext,
    fetch: () => Promise<ProvenPart<P>>,
  ): Promise<ProvenPart<P>> {
    if (part === 'uncles') return fetch()
    const { config, upstreams, log, metrics } = this.#chain
    const key = keyOf(upstreams.rules.chainId, header, part)
    const found = await this.#findWithinBudget(key, request)
    let result = found === 'unreachable' ? 'failed' : 'miss'
    try {
      if (typeof found !== 'string') {
        const content = await proveStored(header, readEntry(part, found) as StoredPart<P>, upstreams.rules)
        result = 'hit'
        return content
      }
    } catch {
      result = 'bad'
      log.warn({ block: header.number, topic: part }, 'the shared cache held a false entry')
    } finally {
      metrics.storeReads.inc({ chain: config.name, store: 'valkey', result })
    }
    const content = await fetch().catch((error: unknown) => {
      if (found === 'leased') void this.#connection.run((client) => client.del(leaseOf(key)))
      throw error
    })
    const { buffer, byteOffset, length } = writeEntry(content.value as BlockParts[SharedPart])
    void this.#connection.run<unknown>((client) =>
      length <= MAX_ENTRY_SIZE
        ? client.set(key, Buffer.from(buffer, byteOffset, length), 'PX', this.#ttl)
        : client.del(leaseOf(key)),
    )
    return content
  }

  /** A request for many blocks must not wait on a slow server, or on a lease that nobody honours, for each of them. */
  async #findWithinBudget(key: string, request: RequestContext): Promise<CacheLookup> {
    const start = performance.now()
    request.cacheWait ??= start
    const since = request.cacheWait
    if (since === 'spent') return 'late'
    const found = await this.#find(key, request.signal)
    const now = performance.now()
    if (now - start > SLOW_MS && now - since > this.#leaseMs) request.cacheWait = 'spent'
    return found
  }

  async #find(key: string, signal: AbortSignal): Promise<CacheLookup> {
    const end = performance.now() + this.#leaseMs
    for (let delay = POLL_MS; ; delay *= 1.25) {
      const entry = await this.#connection.run((client) => client.getrangeBuffer(key, 0, MAX_ENTRY_SIZE))
      if (!Buffer.isBuffer(entry)) return 'unreachable'
      if (entry.length > 0) return entry
      if (performance.now() >= end || signal.aborted) return 'late'
      const lease = await this.#connection.run((client) =>
        client.set(leaseOf(key), '', 'PX', Math.ceil(this.#leaseMs), 'NX'),
      )
      if (lease !== null) return lease ? 'leased' : 'unreachable'
      await sleep(delay)
    }
  }
}

function leaseOf(key: string): string {
  return `${key}:lease`
}
