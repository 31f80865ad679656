import type { ChainConfig, Config } from '../config/config.ts'
import { createClients, type NodeClient } from '../node/host.ts'
import { createLogger } from '../node/logger.ts'
import { PrometheusMetrics } from '../node/metrics.ts'
import { badFlag } from './block-flags.ts'

/** The chain that `--chain` names. The flag may be left out where there is only one. */
export function chooseChain({ chains }: Config, name: string | undefined): ChainConfig {
  const [chain, another] = chains.filter((each) => name === undefined || each.name === name.toLowerCase())
  if (chain && !another) return chain
  throw badFlag('--chain', `expected one of ${chains.map((each) => each.name).join(', ')}`)
}

/** One chain for a command of its own, which shows clients nothing and so has no confirmations to wait for. */
export function openChainAlone(config: Config, chain: ChainConfig, usual: 'warn' | 'silent' = 'silent'): NodeClient {
  const { level } = config.log
  const isUsual = level === 'info' || (usual === 'silent' && level !== 'debug')
  const telemetry = { log: createLogger(isUsual ? usual : level, process.stderr), metrics: new PrometheusMetrics() }
  return createClients({ ...config, chains: [{ ...chain, confirmations: 0 }] }, telemetry)[0] as NodeClient
}
