import type { Config } from '../config/config.ts'
import { hideUrls } from '../config/config-error.ts'
import { warningsAbout } from '../config/operators.ts'
import type { BudgetLedger } from '../node/budget-ledger.ts'
import { type ConfigFlags, configErrorFor, loadConfig } from '../node/config/load.ts'
import { createClients } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { PrometheusMetrics } from '../node/metrics.ts'
import { SECP256K1_WARNINGS } from '../node/secp256k1.ts'
import { warningsAboutMethods } from '../rpc/configured-methods.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { listen, type RunningServer } from '../server/listen.ts'
import { ListenError } from '../server/listen-error.ts'
import { isLoopback } from '../server/request-guard.ts'
import { Budgets } from '../upstream/budget.ts'
import { reloader } from './reload.ts'
import { startWorkers, workerCountOf } from './start-workers.ts'

interface RunningProxy extends Omit<RunningServer, 'reconfigure'> {
  reload(config: Config): void
}

/** The default command: serves until a signal ends it, and reloads the configuration on SIGHUP. */
export async function runServe(config: Config, flags: ConfigFlags): Promise<void> {
  const metrics = new PrometheusMetrics()
  const log = createLogger(config.log.level)
  metrics.watchProcess()
  const serving = startWorkers(config, log).then(() => serve(config, { log, metrics }))
  const stop = (): Promise<void> => serving.then((proxy) => proxy.close()).then(() => process.exit(0))
  // Only the first signal is caught, so a second ends the process at once.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stop)
  const reload = async (): Promise<void> => (await serving).reload(loadConfig(flags, process.env))
  process.on('SIGHUP', () =>
    reload().catch((error: Error) => log.error(`the old settings stay in force: ${hideUrls(error.message)}`)),
  )
  await serving.catch((error: unknown) => {
    throw error instanceof ListenError
      ? configErrorFor(flags, process.env, { path: ['server', ...error.path], message: error.message })
      : error
  })
}

export async function serve(config: Config, telemetry: Telemetry<PrometheusMetrics>): Promise<RunningProxy> {
  const { log } = telemetry
  const budgets = new Budgets(log)
  const chains = createClients(config, telemetry, budgets)
  // The code of each optional part is loaded only where that is configured.
  const tracing = wantsTracing(process.env) ? await (await import('../server/tracing.ts')).startTracing(log) : undefined
  const state = config.state.dir
    ? await (await import('../node/state/open-state.ts')).openState(config.state.dir, chains)
    : undefined
  const { dir } = config.evidence
  const evidence = dir
    ? (await import('../evidence/open-evidence.ts')).openEvidence(dir, config, chains, log)
    : undefined
  await evidence?.folder.prepare()
  if (config.archive.dir ?? config.archive.url)
    await (await import('../archive/archive.ts')).openArchives(config.archive, chains)
  if (config.attest) {
    const { AnswerSigner } = await import('../attest/attester.ts')
    for (const chain of chains) chain.attester = new AnswerSigner(config.attest, chain)
  }
  const valkey =
    config.cache.valkey && new (await import('../node/valkey/connection.ts')).ValkeyConnection(config.cache, log)
  if (valkey) (await import('../node/valkey/shared-cache.ts')).shareCache(valkey, config.cache.valkeyTtl, chains)
  let ledger: Promise<BudgetLedger> | undefined
  /** A reload may bring the first trial or budget. */
  const plugInLate = async (next: Config): Promise<void> => {
    if (chains.some(({ shadow }) => shadow) || next.chains.some(({ observe, trials }) => observe || trials.length > 0))
      (await import('../shadow/shadow.ts')).openShadows(next, chains)
    if (budgets.all.length > 0)
      ledger ??= import('../node/budget-ledger.ts').then(({ BudgetLedger }) =>
        BudgetLedger.open(budgets, config.state.dir, valkey, log),
      )
    await ledger
  }
  const closeParts = async (): Promise<void> => {
    await Promise.all(chains.map((chain) => chain.close()))
    await Promise.allSettled([ledger?.then((opened) => opened.close()), tracing?.close()])
    await state?.close()
    valkey?.close()
    await evidence?.flush()
  }
  const server = await plugInLate(config)
    .then(() => listen(config.server, chains, telemetry, tracing))
    .catch((error: unknown) => closeParts().then(() => Promise.reject(error)))
  log.info({ url: server.url, opsUrl: server.opsUrl, pid: process.pid, workers: workerCountOf(config) }, 'listening')
  for (const warning of SECP256K1_WARNINGS) log.warn(warning)
  if (!isLoopback(config.server.host) && config.server.apiKeys.length === 0) {
    log.warn(`listening on ${config.server.host} without apiKeys: whoever can reach it spends your providers' quota`)
  }
  for (const { config: chain, upstreams, log: chainLog, start } of chains) {
    const { quorum, operators } = upstreams
    chainLog.info({ url: `${server.url}/${chain.name}`, quorum, operators }, 'following the chain')
    for (const warning of [...warningsAbout(chain), ...warningsAboutMethods(chain.methods)]) chainLog.warn(warning)
    start()
  }
  const close = (): Promise<void> => server.close().then(closeParts)
  const apply = reloader(config, chains, server, log)
  const reload = (next: Config): void => {
    evidence?.secrets.learn(next)
    apply(next)
    plugInLate(next).catch(({ message }: Error) => log.error(hideUrls(message)))
  }
  return { ...server, close, reload }
}

/** By OpenTelemetry's own variables. */
function wantsTracing(variables: NodeJS.ProcessEnv): boolean {
  const { OTEL_SDK_DISABLED: isOff = '', OTEL_TRACES_EXPORTER: exporters } = variables
  const hasEndpoint = !!(variables.OTEL_EXPORTER_OTLP_ENDPOINT || variables.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT)
  return isOff.toLowerCase() !== 'true' && (exporters ? /\botlp\b/i.test(exporters) : hasEndpoint)
}
