import type { ChainConfig, Config } from '../config/config.ts'
import { flagError } from '../config/config-error.ts'
import { createClients, type NodeClient } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { PrometheusMetrics } from '../node/metrics.ts'

/** The chain that `--chain` names. The flag may be left out where there is only one. */
export function chooseChain({ chains }: Config, name: string | undefined): ChainConfig {
  const [chain, another] = chains.filter((each) => name === undefined || each.name === name.toLowerCase())
  if (chain && !another) return chain
  throw flagError('--chain', `expected one of ${chains.map((each) => each.name).join(', ')}`)
}

/** Opens one chain for a command, which serves no clients and so needs no confirmations or anchor. It logs to stderr. */
export function openChainAlone(config: Config, chain: ChainConfig, quiet: 'warn' | 'silent' = 'silent'): NodeClient {
  const { level } = config.log
  const isQuiet = level === 'info' || (quiet === 'silent' && level !== 'debug')
  const telemetry = { log: createLogger(isQuiet ? quiet : level, process.stderr), metrics: new PrometheusMetrics() }
  return createClients(
    { ...config, chains: [{ ...chain, confirmations: 0, minBasis: 'quorum', anchor: undefined }] },
    telemetry,
  )[0] as NodeClient
}
