import type { ChainConfig } from '../config/config.ts'
import { ConfigError, type ConfigProblem } from '../config/config-error.ts'
import { parseConfig } from '../config/resolve.ts'
import { isMapping } from '../config/schema/section.ts'
import { FAMILY_NAMES } from '../verify/families/index.ts'
import type { ClientOptions, ClientStorage } from './types.ts'

const SOURCE = 'verirpc'
const ONLY_IN_PROXY = 'reports to metrics and the status page, so only the proxy has it'

export interface Settings {
  readonly chain: ChainConfig
  readonly cacheSize: number
  readonly storage: ClientStorage | undefined
}

export function withUpstreams(options: ClientOptions | readonly string[]): ClientOptions {
  return (isMapping(options) ? options : { upstreams: options }) as ClientOptions
}

/** Checks them as the one chain of a configuration file. Throws a `ConfigError`. */
export function parseOptions(options: ClientOptions | readonly string[]): Settings {
  const { storage, ...entry } = withUpstreams(options)
  if (storage && (typeof storage.getItem !== 'function' || typeof storage.setItem !== 'function'))
    throw optionError('storage', 'expected an object with getItem and setItem, such as localStorage')
  const { chains, cache } = parseConfig({ chains: [entry] }, SOURCE, FAMILY_NAMES, withinEntry)
  const chain = chains[0] as ChainConfig
  if (chain.observe) throw optionError('observe', ONLY_IN_PROXY)
  if (chain.trials.length > 0) throw optionError('upstreams', `trial ${ONLY_IN_PROXY}`)
  return { chain, cacheSize: cache.maxSize, storage }
}

export function optionError(key: string, message: string): ConfigError {
  return new ConfigError(SOURCE, [{ path: [key], message }])
}

function withinEntry({ path: [, , ...path], message }: ConfigProblem): ConfigProblem {
  const isRollup = path.join('.') === 'anchor.parent'
  return { path, message: isRollup ? "a rollup's anchor needs a second chain, so only the proxy has it" : message }
}
