import { expect } from 'vitest'
import { type ChainClient, createChainClient } from '../../src/client.ts'
import type { ChainConfig, UpstreamConfig } from '../../src/config/config.ts'
import { parseConfig } from '../../src/config/resolve.ts'
import { loadShedder } from '../../src/node/job-queue.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import { MemoryCache } from '../../src/runtime/cache.ts'
import { Budgets } from '../../src/upstream/budget.ts'
import { FAMILY_NAMES } from '../../src/verify/families/index.ts'
import type { Oracle } from './oracle.ts'
import type { Provider } from './provider.ts'

const WRITTEN = { chains: [{ upstreams: ['http://a.invalid', 'http://b.invalid'] }] }
const DEFAULTS = parseConfig(WRITTEN, 'simulation', FAMILY_NAMES).chains[0] as ChainConfig
const UPSTREAM_DEFAULTS = DEFAULTS.upstreams[0] as UpstreamConfig

type Settings = Partial<ChainConfig> & { readonly operators: number; readonly cacheSize: number }

/** The real chain, from `createChainClient`, with the oracle reading its log and seeing each head. */
export function openChain(settings: Settings, providers: readonly Provider[], oracle: Oracle): ChainClient {
  const write = (line: string) => {
    const { level, msg, upstream = '', check = '', err } = JSON.parse(line)
    // Halting is logged as an error too.
    if (level === 'error') oracle.fail(`logged an error: ${msg} ${err?.stack ?? ''}`)
    else oracle.note(`log: ${msg} ${upstream} ${check}`)
  }
  const telemetry = { log: createLogger('warn', { write }), metrics: new PrometheusMetrics() }
  const { operators: _, cacheSize, ...chosen } = settings
  const entryOf = ({ traits: { name, operator } }: Provider) => ({ ...UPSTREAM_DEFAULTS, name, operator })
  const config: ChainConfig = { ...DEFAULTS, ...chosen, upstreams: providers.map(entryOf) }
  const chain = createChainClient(config, {
    ...telemetry,
    cache: new MemoryCache(cacheSize, telemetry.metrics),
    loadShedder,
    budgets: new Budgets(telemetry.log),
    openBeacon: () => expect.unreachable(),
    chainNamed: () => expect.unreachable(),
    openTransport: (upstream) => providers[config.upstreams.indexOf(upstream)] as Provider,
  })

  // Every move of the head goes through here, also one that is undone before anyone could look.
  const { canonical } = chain.consensus
  const adopt = canonical.adopt.bind(canonical)
  canonical.adopt = (branch) => {
    oracle.sawHead(branch.at(-1)?.hash as string)
    for (const { hash } of branch) oracle.linked.add(hash)
    return adopt(branch)
  }
  return chain
}
