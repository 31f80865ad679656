import { type ChainClient, createChainClient } from '../client.ts'
import type { Config } from '../config/config.ts'
import { ASSURANCES } from '../quorum/assured.ts'
import { MemoryCache } from '../runtime/cache.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { Budgets } from '../upstream/budget.ts'
import { transportsOn } from '../upstream/transports/open-transport.ts'
import { loadShedder } from './job-queue.ts'
import type { PrometheusMetrics } from './metrics.ts'
import { serverNetwork } from './network/server-network.ts'
import './platform.ts'

export type NodeClient = ChainClient<PrometheusMetrics>

/** A client for each configured chain, on Node's sockets and with one cache for all. None is started. */
export function createClients(
  config: Config,
  telemetry: Telemetry<PrometheusMetrics>,
  budgets: Budgets = new Budgets(telemetry.log),
): NodeClient[] {
  const { metrics } = telemetry
  const cache = new MemoryCache(config.cache.maxSize, metrics)
  const chainNamed = (name: string): NodeClient => clients.find(({ config }) => config.name === name) as NodeClient
  const host = { ...telemetry, ...transportsOn(serverNetwork), cache, loadShedder, budgets, chainNamed }
  const clients: NodeClient[] = config.chains.map((chain) => createChainClient(chain, host))
  metrics.watchCache(() => cache.size)
  metrics.watchChains(() => clients.map((client) => client.status()))
  for (const { name } of config.chains) metrics.addChain(name, [...ASSURANCES, 'refused', 'error'])
  return clients
}
