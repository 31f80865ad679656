import { isDeepStrictEqual } from 'node:util'
import type { ChainConfig, Config, ServerConfig } from '../config/config.ts'
import { warningsAbout } from '../config/operators.ts'
import type { NodeClient } from '../node/host.ts'
import type { Logger } from '../runtime/telemetry.ts'
import type { RunningServer } from '../server/listen.ts'
import { isLoopback } from '../server/request-guard.ts'
import { weakeningsOfChain, weakeningsOfServer } from './weakenings.ts'

/** The settings that a reload can change. The rest need a restart. */
const LIVE_SERVER_KEYS = ['apiKeys', 'allowedOrigins', 'allowedHosts', 'rateLimit', 'maxRequests'] as const
const LIVE_CHAIN_KEYS = ['upstreams', 'trials', 'quorum'] as const

/**
 * Returns the function that puts new upstreams and keys in force, or throws and changes nothing. Heads, caches, sockets
 * and filters stay, and so does each unchanged upstream.
 */
export function reloader(
  started: Config,
  chains: readonly NodeClient[],
  server: RunningServer,
  log: Logger,
): (next: Config) => void {
  let serverInForce: ServerConfig = started.server
  const chainsInForce = new Map<NodeClient, ChainConfig>()
  return (next: Config): void => {
    const nextServer = {
      ...serverInForce,
      ...Object.fromEntries(LIVE_SERVER_KEYS.map((key) => [key, next.server[key]])),
    }
    // A file that is read while it is being written can be valid and lack its keys.
    if (serverInForce.apiKeys.length > 0 && nextServer.apiKeys.length === 0 && !isLoopback(nextServer.host)) {
      throw new Error('server.apiKeys is now empty; opening this listener to everyone needs a restart')
    }
    for (const { config } of chains) {
      const { quorum, minBasis, minAssurance, observe, upstreams } =
        next.chains.find(({ name }) => name === config.name) ?? config
      // The file would say that answers are verified, and they would not be.
      if (config.observe && (!observe || !upstreams.some(({ name }) => name === config.observe?.upstream)))
        throw new Error(
          `${config.name}: ending observe, or removing its upstream, needs a restart. Answers are still NOT VERIFIED`,
        )
      // The lower quorum would be in force at once, and the minimums that make up for it only after a restart.
      if (quorum < config.quorum && (minBasis !== config.minBasis || minAssurance !== config.minAssurance))
        throw new Error(`${config.name}: a lower quorum with another minBasis or minAssurance needs a restart`)
    }
    // All upstreams are opened before any is swapped in, so that a fault leaves the old settings whole.
    const plans = chains.flatMap((chain) => {
      const config = next.chains.find(({ name }) => name === chain.config.name)
      return config ? { chain, config, apply: chain.prepareUpstreams(config) } : []
    })
    for (const { chain, config, apply } of plans) {
      apply()
      const weakenings = weakeningsOfChain(chainsInForce.get(chain) ?? chain.config, config)
      for (const warning of [...weakenings, ...warningsAbout(config)]) chain.log.warn(warning)
      chainsInForce.set(chain, config)
    }
    server.reconfigure(nextServer)
    for (const warning of weakeningsOfServer(serverInForce, nextServer)) log.warn(warning)
    serverInForce = nextServer
    const ignored = changesNeedingRestart(started, next)
    if (ignored.length > 0) log.warn({ ignored }, 'some changes need a restart')
    log.info('reloaded the configuration')
  }
}

function changesNeedingRestart(started: Config, next: Config): string[] {
  const nextOf = (chain: ChainConfig): ChainConfig => next.chains.find(({ name }) => name === chain.name) ?? chain
  const namesIn = ({ chains }: Config): string => String(chains.map(({ name }) => name))
  return [
    ...changedKeys('', started, next, ['server', 'chains']),
    ...changedKeys('server.', started.server, next.server, LIVE_SERVER_KEYS),
    ...started.chains.flatMap((chain) => changedKeys(`${chain.name}.`, chain, nextOf(chain), LIVE_CHAIN_KEYS)),
    ...(namesIn(started) === namesIn(next) ? [] : ['the list of chains']),
  ]
}

function changedKeys(prefix: string, before: object, after: object, except: readonly string[]): string[] {
  const keys = Object.keys({ ...before, ...after }).filter((key) => !except.includes(key))
  const changed = keys.filter((key) => !isDeepStrictEqual(Reflect.get(before, key), Reflect.get(after, key)))
  return changed.map((key) => prefix + key)
}
