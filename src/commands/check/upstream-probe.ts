import type { ChainConfig, Config, UpstreamConfig } from '../../config/config.ts'
import type { NodeClient } from '../../node/host.ts'
import { Refusal } from '../../quorum/refusal.ts'
import type { Answer } from '../../rpc/answer.ts'
import { RpcError } from '../../rpc/errors.ts'
import { sleep } from '../../runtime/async.ts'
import { toQuantity } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery, ValueOrFault } from '../../upstream/upstream.ts'
import { asList, asPresent, asRecord } from '../../verify/claims.ts'
import { openChainAlone } from '../one-chain.ts'
import type { HistoryDepth } from './report.ts'

/** An address with no code, and so with no logs: only the range can make a query too big. */
export const EMPTY_ADDRESS = '0x000000000000000000000000000000000000dead'

const TRIES = 3
/** So long that the head is polled only when a method needs it. */
const POLL_MS = 3_600_000
const TIMINGS = 3
/** The limits that are tried, largest first. Every figure that is reported was seen to work. */
const DEPTHS: readonly number[] = [10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 0]
const RANGES: readonly number[] = [10_000, 5000, 2000, 1000, 500, 100, 50, 10, 1]

/** Tests one upstream. It runs as a chain with its own cache, so that no other upstream can answer for it. */
export class UpstreamProbe {
  readonly chain: NodeClient
  readonly upstream: Upstream
  /** The time between calls that the upstream's `rateLimit` asks for. */
  readonly spacingMs: number
  readonly #signal: AbortSignal

  constructor(config: Config, chain: ChainConfig, upstream: UpstreamConfig, signal: AbortSignal) {
    const alone: ChainConfig = {
      ...chain,
      upstreams: [upstream],
      quorum: 1,
      pollInterval: POLL_MS,
      // Or linking the finalized block to the head would cost a call for each block between them.
      finalityConfirmations: 0,
      minAssurance: undefined,
      methods: { agreed: [], unverified: [], barred: [] },
    }
    this.chain = openChainAlone({ ...config, log: { level: 'silent' } }, alone)
    this.upstream = this.chain.upstreams.all[0] as Upstream
    this.spacingMs = upstream.rateLimit ? 1000 / upstream.rateLimit : 0
    this.#signal = signal
  }

  /** One raw call. It is made again only after a pause that the provider asked for, or a lost connection. */
  send<T>(read: (reply: unknown) => T, method: string, ...params: unknown[]): Promise<ValueOrFault<T>> {
    const run = async (send: Send): Promise<T> => read(asPresent((await send(method, ...params)).unchecked))
    const query: UpstreamQuery<T> = { topic: 'call', description: method, block: 'latest', run }
    return this.#withTimeout(async (request) => {
      for (let tries = 1; ; tries++) {
        const outcome = await this.upstream.ask(query, request)
        if (!('fault' in outcome) || !isFailure(outcome.fault, 'rateLimited', 'unreachable')) return outcome
        const pauseMs = this.upstream.client.pausedUntil - performance.now()
        if (tries === TRIES || pauseMs > this.chain.config.timeout) return outcome
        await this.waitAtLeast(pauseMs, request.signal)
        if (request.aborted) return outcome
      }
    })
  }

  async waitAtLeast(ms: number, signal: AbortSignal = this.#signal): Promise<void> {
    // A timer may fire a little early.
    if (ms > 0) await sleep(ms + 2, signal)
  }

  /** Calls a method as a client of the proxy would. */
  async call(name: string, ...params: unknown[]): Promise<Answer | Refusal | RpcError> {
    try {
      return await this.#withTimeout((request) => this.chain.call(name, params, request))
    } catch (error) {
      if (error instanceof Refusal || error instanceof RpcError) return error
      throw error
    }
  }

  #withTimeout<T>(work: (request: RequestContext) => Promise<T>): Promise<T> {
    return withDeadline(this.chain.config.timeout, work, this.#signal)
  }
}

export function valueIn<T>(outcome: ValueOrFault<T>): T | null {
  return 'value' in outcome ? outcome.value : null
}

/** The median of a few cheap calls, on a connection that is already open. */
export async function latencyOf(probe: UpstreamProbe): Promise<number | null> {
  const timings: number[] = []
  while (timings.length < TIMINGS) {
    // Or the time would include the wait in the rate limiter.
    await probe.waitAtLeast(probe.spacingMs)
    const start = performance.now()
    if ('fault' in (await probe.send(String, 'eth_blockNumber'))) break
    timings.push(Math.round(performance.now() - start))
  }
  return timings.sort((a, b) => a - b)[Math.floor(timings.length / 2)] ?? null
}

export async function logRangeOf(probe: UpstreamProbe, height: number): Promise<number | null> {
  let width: number | undefined = Math.min(RANGES[0] as number, height + 1)
  for (let tries = 0; width !== undefined && tries <= RANGES.length; tries++) {
    const tried: number = width
    const query = { address: EMPTY_ADDRESS, fromBlock: toQuantity(height - tried + 1), toBlock: toQuantity(height) }
    const outcome = await probe.send(asList, 'eth_getLogs', query)
    if ('value' in outcome) return tried
    if (isFailure(outcome.fault, 'unsupported')) break
    const stated = isFailure(outcome.fault, 'tooBig') ? outcome.fault.details.maxRange : undefined
    width = stated && stated < tried ? stated : RANGES.find((range) => range < tried)
  }
  return null
}

/** How far below `height` the upstream still serves blocks, or state. */
export async function historyOf(probe: UpstreamProbe, height: number, kind: 'blocks' | 'state'): Promise<HistoryDepth> {
  // Block 1 stands for all history, since a node that prunes still keeps its genesis.
  for (const depth of ['all', ...DEPTHS.filter((each) => each < height - 1)] as const) {
    const block = toQuantity(depth === 'all' ? Math.min(1, height) : height - depth)
    const outcome = await (kind === 'blocks'
      ? probe.send(asRecord, 'eth_getBlockByNumber', block, false)
      : probe.send(String, 'eth_getBalance', EMPTY_ADDRESS, block))
    if ('value' in outcome) return depth
    if (isFailure(outcome.fault, 'unsupported')) break
  }
  return null
}
