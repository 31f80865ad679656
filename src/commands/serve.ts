import { isDeepStrictEqual } from 'node:util'
import type { ChainConfig, Config } from '../config/config.ts'
import { hideUrls } from '../config/config-error.ts'
import { warningsAbout } from '../config/operators.ts'
import { type ConfigFlags, configErrorFor, loadConfig } from '../node/config/load.ts'
import { createClients, type NodeClient } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { PrometheusMetrics } from '../node/metrics.ts'
import { warningsAboutMethods } from '../rpc/configured-methods.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { ListenError, listen, type RunningServer } from '../server/listen.ts'
import { isLoopback } from '../server/request-guard.ts'

interface RunningProxy extends Omit<RunningServer, 'reconfigure'> {
  reload(config: Config): void
}

/** The settings that a reload can change. The rest need a restart. */
const LIVE_SERVER_KEYS: readonly string[] = ['apiKeys', 'allowedOrigins', 'allowedHosts', 'rateLimit', 'maxRequests']
const LIVE_CHAIN_KEYS: readonly string[] = ['upstreams', 'quorum']

/** The default command: serves until a signal ends it, and reloads the configuration on SIGHUP. */
export async function runServe(config: Config, flags: ConfigFlags): Promise<void> {
  const metrics = new PrometheusMetrics()
  const log = createLogger(config.log.level)
  metrics.watchProcess()
  const serving = serve(config, { log, metrics })
  const stop = (): Promise<void> => serving.then((proxy) => proxy.close()).then(() => process.exit(0))
  // Only the first signal is caught, so a second ends the process at once.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stop)
  const reload = async (): Promise<void> => (await serving).reload(loadConfig(flags, process.env))
  process.on('SIGHUP', () =>
    reload().catch((error: Error) => log.error(`the old settings stay in force: ${hideUrls(error.message)}`)),
  )
  await serving.catch((error: unknown) => {
    throw error instanceof ListenError
      ? configErrorFor(flags, process.env, { path: ['server', error.key], message: error.message })
      : error
  })
}

export async function serve(config: Config, telemetry: Telemetry<PrometheusMetrics>): Promise<RunningProxy> {
  const { log, metrics } = telemetry
  const chains = createClients(config, telemetry)
  // The code of evidence, the archive and Valkey is loaded only where they are configured.
  const { dir } = config.evidence
  const evidence = dir
    ? (await import('../evidence/open-evidence.ts')).openEvidence(dir, config, chains, log)
    : undefined
  await evidence?.folder.prepare()
  if (config.archive.dir) {
    const { openArchive } = await import('../archive/archive.ts')
    for (const chain of chains) openArchive(config.archive.dir, chain)
  }
  const { valkey, valkeyTtl } = config.cache
  const sharedCache = valkey
    ? (await import('../node/valkey/shared-cache.ts')).openSharedCache(valkey, valkeyTtl, chains, log)
    : undefined
  const server = await listen(config.server, chains, metrics)
  log.info({ url: server.url, opsUrl: server.opsUrl, pid: process.pid }, 'listening')
  if (!isLoopback(config.server.host) && config.server.apiKeys.length === 0) {
    log.warn(`listening on ${config.server.host} without apiKeys: whoever can reach it spends your providers' quota`)
  }
  for (const { config: chain, upstreams, log: chainLog, start } of chains) {
    const { quorum, operators } = upstreams
    chainLog.info({ url: `${server.url}/${chain.name}`, quorum, operators }, 'following the chain')
    for (const warning of [...warningsAbout(chain), ...warningsAboutMethods(chain.methods)]) chainLog.warn(warning)
    start()
  }
  const close = async (): Promise<void> => {
    await server.close()
    await Promise.all(chains.map((chain) => chain.close()))
    sharedCache?.close()
    await evidence?.flush()
  }
  const reload = (next: Config): void => {
    evidence?.secrets.learn(next)
    applyConfig(config, next, chains, server)
    const ignored = changesNeedingRestart(config, next)
    if (ignored.length > 0) log.warn({ ignored }, 'some changes need a restart')
    log.info('reloaded the configuration')
  }
  return { ...server, close, reload }
}

/** Puts new upstreams and keys in force. Heads, caches, sockets and filters stay, and so does each unchanged upstream. */
function applyConfig(started: Config, next: Config, chains: readonly NodeClient[], server: RunningServer): void {
  // A file that is read while it is being written can be valid and lack its keys.
  if (started.server.apiKeys.length > 0 && next.server.apiKeys.length === 0 && !isLoopback(started.server.host)) {
    throw new Error('server.apiKeys is now empty; opening this listener to everyone needs a restart')
  }
  // All upstreams are opened before any is swapped in, so that a fault leaves the old settings whole.
  const plans = chains.flatMap((chain) => {
    const config = next.chains.find(({ name }) => name === chain.config.name)
    return config ? { chain, config, apply: chain.prepareUpstreams(config) } : []
  })
  for (const { chain, config, apply } of plans) {
    apply()
    for (const warning of warningsAbout(config)) chain.log.warn(warning)
  }
  server.reconfigure(next.server)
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
