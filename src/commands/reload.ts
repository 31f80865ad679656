import { isDeepStrictEqual } from 'node:util'
import type { ChainConfig, Config } from '../config/config.ts'
import { warningsAbout } from '../config/warnings.ts'
import type { NodeClient } from '../node/host.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import type { RunningServer } from '../server/listen.ts'
import { isLoopback } from '../server/origin-policy.ts'

const LIVE_SERVER_KEYS: readonly string[] = ['apiKeys', 'allowedOrigins', 'allowedHosts', 'rateLimit', 'maxRequests']
const LIVE_CHAIN_KEYS: readonly string[] = ['upstreams', 'quorum']

/** Puts new upstreams and keys in force. Heads, caches, sockets and filters stay, and so does each unchanged upstream. */
export function reload(
  started: Config,
  next: Config,
  chains: readonly NodeClient[],
  server: RunningServer,
  telemetry: Telemetry,
): void {
  // A file that is read while it is being written can be valid and lack its keys.
  if (started.server.apiKeys.length > 0 && next.server.apiKeys.length === 0 && !isLoopback(started.server.host)) {
    throw new Error('server.apiKeys is now empty; opening this listener to everyone needs a restart')
  }
  const nextOf = ({ name }: ChainConfig): ChainConfig | undefined => next.chains.find((chain) => chain.name === name)
  // All are opened before any is swapped in, so that a fault leaves the old settings whole.
  const plans = chains.flatMap((chain) => {
    const config = nextOf(chain.config)
    return config ? { chain, config, apply: chain.prepareUpstreams(config) } : []
  })
  for (const { chain, config, apply } of plans) {
    apply()
    for (const warning of warningsAbout(config)) chain.log.warn(warning)
  }
  server.reconfigure(next.server)

  const ignored = [
    ...changedKeys(started, next, ['server', 'chains']),
    ...changedKeys(started.server, next.server, LIVE_SERVER_KEYS).map((key) => `server.${key}`),
    ...started.chains.flatMap((chain) =>
      changedKeys(chain, nextOf(chain) ?? chain, LIVE_CHAIN_KEYS).map((key) => `${chain.name}.${key}`),
    ),
    ...(String(started.chains.map(({ name }) => name)) === String(next.chains.map(({ name }) => name))
      ? []
      : ['the list of chains']),
  ]
  if (ignored.length > 0) telemetry.log.warn({ ignored }, 'some changes need a restart')
  telemetry.log.info('reloaded the configuration')
}

function changedKeys(before: object, after: object, except: readonly string[]): string[] {
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])]
  return keys.filter(
    (key) => !except.includes(key) && !isDeepStrictEqual(Reflect.get(before, key), Reflect.get(after, key)),
  )
}
