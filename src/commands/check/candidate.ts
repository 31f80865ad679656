import type { ChainConfig, Config, UpstreamConfig } from '../../config/config.ts'
import { createClients, type NodeClient } from '../../node/host.ts'
import { createLogger } from '../../node/logger.ts'
import { PrometheusMetrics } from '../../node/metrics.ts'
import { pause } from '../../node/retry.ts'
import { Refusal } from '../../quorum/refusal.ts'
import type { Answer } from '../../rpc/answer.ts'
import { RpcError } from '../../rpc/errors.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery, ValueOrFault } from '../../upstream/upstream.ts'
import { asPresent } from '../../verify/claims.ts'

const TRIES = 3
/** The head is looked at only when a method needs it. */
const POLL_MS = 3_600_000

/** One upstream as a chain of its own, with a cache of its own, so that no other can answer for it. */
export class Candidate {
  readonly chain: NodeClient
  readonly upstream: Upstream
  readonly #spacingMs: number
  readonly #signal: AbortSignal

  constructor(config: Config, chain: ChainConfig, upstream: UpstreamConfig, signal: AbortSignal) {
    const alone: ChainConfig = {
      ...chain,
      upstreams: [upstream],
      quorum: 1,
      pollInterval: POLL_MS,
      confirmations: 0,
      // Or linking the finalized block to the head would cost a call for each block between them.
      finalityConfirmations: 0,
      minAssurance: undefined,
      methods: { agreed: [], unverified: [], barred: [] },
    }
    const telemetry = { log: createLogger('silent'), metrics: new PrometheusMetrics() }
    this.chain = createClients({ ...config, chains: [alone] }, telemetry)[0] as NodeClient
    this.upstream = this.chain.upstreams.all[0] as Upstream
    this.#spacingMs = upstream.rateLimit ? 1000 / upstream.rateLimit : 0
    this.#signal = signal
  }

  /** One raw call. It is made again only after a pause that the provider asked for, or a lost connection. */
  probe<T>(read: (reply: unknown) => T, method: string, ...params: unknown[]): Promise<ValueOrFault<T>> {
    const ask = async (send: Send): Promise<T> => {
      const reply = await send(method, ...params)
      return read(asPresent(reply.unchecked))
    }
    const query: UpstreamQuery<T> = { topic: 'call', description: method, block: 'latest', run: ask }
    return this.#inTime(async (request) => {
      for (let tries = 1; ; tries++) {
        const outcome = await this.upstream.ask(query, request)
        if (!('fault' in outcome) || !isFailure(outcome.fault, 'rateLimited', 'unreachable')) return outcome
        const pause = this.upstream.client.pausedUntil - performance.now()
        if (tries === TRIES || pause > this.chain.config.timeout) return outcome
        await rest(pause, request.signal)
        if (request.aborted) return outcome
      }
    })
  }

  /** Waits out `rateLimit`, so that the next call is sent at once and can be timed. */
  awaitTurn(): Promise<void> {
    return rest(this.#spacingMs, this.#signal)
  }

  /** Calls a method as a client of the proxy would. */
  async serve(name: string, ...params: unknown[]): Promise<Answer | Refusal | RpcError> {
    try {
      return await this.#inTime((request) => this.chain.call(name, params, request))
    } catch (error) {
      if (error instanceof Refusal || error instanceof RpcError) return error
      throw error
    }
  }

  #inTime<T>(work: (request: RequestContext) => Promise<T>): Promise<T> {
    return withDeadline(this.chain.config.timeout, work, this.#signal)
  }
}

export function valueIn<T>(outcome: ValueOrFault<T>): T | null {
  return 'value' in outcome ? outcome.value : null
}

async function rest(ms: number, signal: AbortSignal): Promise<void> {
  // A timer may fire a little early.
  if (ms > 0) await pause(ms + 2, signal)
}
