import assert from 'node:assert'
import { type ChainClient, createChainClient } from '../src/client.ts'
import type { ChainConfig, UpstreamConfig } from '../src/config/config.ts'
import { parseConfig } from '../src/config/resolve.ts'
import { loadShedder } from '../src/node/job-queue.ts'
import { createLogger } from '../src/node/logger.ts'
import { PrometheusMetrics } from '../src/node/metrics.ts'
import { MemoryCache } from '../src/runtime/cache.ts'
import { withDeadline } from '../src/runtime/request.ts'
import { Budgets } from '../src/upstream/budget.ts'
import { type Call, resultIn, type Transport } from '../src/upstream/transport.ts'
import { FAMILY_NAMES } from '../src/verify/families/index.ts'
import { FakeNode, type RpcError } from '../test/support/chain/node.ts'
import type { MadeBlock } from '../test/support/chain.ts'

/** A provider at a fixed distance, which counts what it is asked and what it sends. */
export class Meter implements Transport {
  readonly node: FakeNode
  calls = 0
  bytes = 0
  readonly #roundTripMs: number

  constructor(blocks: readonly MadeBlock[], roundTripMs: number) {
    this.#roundTripMs = roundTripMs
    this.node = new FakeNode(blocks)
  }

  async send({ method, params }: Call): Promise<unknown> {
    this.calls++
    await this.#travel()
    const reply = await this.node.request(method, params).then(
      (result) => ({ result }),
      ({ code, message }: RpcError) => ({ error: { code, message } }),
    )
    this.bytes += JSON.stringify(reply).length
    await this.#travel()
    return resultIn(reply, '', 200).unchecked
  }

  sendBatch(calls: readonly Call[]): Promise<unknown[]> {
    return Promise.all(calls.map((call) => this.send(call)))
  }

  async close(): Promise<void> {}

  #travel(): Promise<void> {
    return new Promise((resolve) => setTimeout(resolve, this.#roundTripMs / 2))
  }
}

export interface MeteredChain {
  readonly chain: ChainClient
  readonly meters: readonly Meter[]
  /** Resolves with the result's JSON. */
  call(method: string, ...params: unknown[]): Promise<string>
}

/** The real chain with its default settings, over three providers. */
export function openMeteredChain(blocks: readonly MadeBlock[], roundTripMs = 100): MeteredChain {
  const written = { chains: [{ upstreams: ['http://a.invalid', 'http://b.invalid', 'http://c.invalid'] }] }
  const { chains, cache } = parseConfig(written, 'benchmark', FAMILY_NAMES)
  const config = chains[0] as ChainConfig
  const metrics = new PrometheusMetrics()
  const meters = config.upstreams.map(() => new Meter(blocks, roundTripMs))
  const chain = createChainClient(config, {
    log: createLogger('silent'),
    metrics,
    cache: new MemoryCache(cache.maxSize, metrics),
    loadShedder,
    budgets: new Budgets(createLogger('silent')),
    openBeacon: () => assert.fail('it has no anchor'),
    chainNamed: () => assert.fail('it has no anchor'),
    openTransport: (upstream: UpstreamConfig) => meters[config.upstreams.indexOf(upstream)] as Meter,
  })
  chain.start()
  const call = async (method: string, ...params: unknown[]): Promise<string> =>
    (await withDeadline(config.timeout, (request) => chain.call(method, params, request))).text
  return { chain, meters, call }
}
