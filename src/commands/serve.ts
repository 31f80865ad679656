import type { Config } from '../config/config.ts'
import { warningsAbout } from '../config/warnings.ts'
import { createClients } from '../node/host.ts'
import type { PrometheusMetrics } from '../node/metrics.ts'
import { warningsAboutMethods } from '../rpc/configured-methods.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { listen, type RunningServer } from '../server/listen.ts'
import { isLoopback } from '../server/origin-policy.ts'
import { reload } from './reload.ts'

export interface Serving extends Omit<RunningServer, 'reconfigure'> {
  reload(config: Config): void
}

export async function serve(config: Config, telemetry: Telemetry<PrometheusMetrics>): Promise<Serving> {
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
  const reloadAll = (next: Config): void => {
    evidence?.secrets.learn(next)
    reload(config, next, chains, server, telemetry)
  }
  return { ...server, close, reload: reloadAll }
}
