import { type ChainClient, createClient } from '../client.ts'
import type { ChainConfig, Config, UpstreamConfig } from '../config/config.ts'
import { ASSURANCES } from '../quorum/assured.ts'
import { MemoryCache } from '../runtime/cache.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import type { Transport } from '../upstream/transport.ts'
import { loadShedder } from './job-queue.ts'
import type { PrometheusMetrics } from './metrics.ts'
import { BeaconTransport } from './transport/beacon-transport.ts'
import { HttpTransport } from './transport/http-transport.ts'
import { SocketTransport } from './transport/socket-transport.ts'
import { VERSION } from './version.ts'
import './platform.ts'

export type NodeClient = ChainClient<PrometheusMetrics>

/** A client for each configured chain, on Node's sockets and with one cache for all. None is started. */
export function createClients(config: Config, telemetry: Telemetry<PrometheusMetrics>): NodeClient[] {
  const { metrics } = telemetry
  const cache = new MemoryCache(config.cache.maxSize, metrics)
  const chainNamed = (name: string): NodeClient => clients.find(({ config }) => config.name === name) as NodeClient
  const host = { ...telemetry, version: VERSION, cache, loadShedder, openTransport, openBeacon, chainNamed }
  const clients: NodeClient[] = config.chains.map((chain) => createClient(chain, host))
  metrics.watchCache(() => cache.size)
  metrics.watchChains(() => clients.map((client) => client.status()))
  for (const { name } of config.chains) metrics.addChain(name, [...ASSURANCES, 'refused', 'error'])
  return clients
}

function openTransport({ url, headers }: UpstreamConfig, { maxReplySize, timeout }: ChainConfig): Transport {
  return new (url.startsWith('ws') ? SocketTransport : HttpTransport)(url, maxReplySize, headers, timeout)
}

export function openBeacon(
  { url, headers }: UpstreamConfig,
  { maxReplySize, timeout }: Pick<ChainConfig, 'maxReplySize' | 'timeout'>,
): Transport {
  return new BeaconTransport(url, maxReplySize, headers, timeout)
}
