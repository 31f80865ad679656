import type { Config } from '../../config/config.ts'
import { COMMAND_LINE, ConfigError, type ConfigProblem } from '../../config/config-error.ts'
import { parseConfig } from '../../config/resolve.ts'
import { configSchema } from '../../config/schema.ts'
import { isMapping, isUnset, keyStem } from '../../config/section.ts'
import { FAMILY_NAMES } from '../../verify/families/index.ts'
import { type Environment, expandVariables, readYaml } from './read-file.ts'

export interface ConfigFlags {
  readonly config?: string | undefined
  readonly upstream?: readonly string[] | undefined
  readonly quorum?: string | undefined
  readonly chainId?: string | undefined
  readonly host?: string | undefined
  readonly port?: string | undefined
  readonly logLevel?: string | undefined
  readonly archiveDir?: string | undefined
  readonly evidenceDir?: string | undefined
}

/** Reads a file, or else flags and variables. The flags for the listener, log and folders override the file. */
export function loadConfig(flags: ConfigFlags, environment: Environment): Config {
  const tree = flags.config ? fromFile(flags.config, flags, environment) : fromFlags(flags, environment)
  const overrides = {
    server: { host: flags.host, port: flags.port },
    log: { level: flags.logLevel },
    evidence: { dir: flags.evidenceDir },
    archive: { dir: flags.archiveDir },
  }
  if (flags.config) checkOverrides(overrides, flags)
  const rename = flags.config ? undefined : (problem: ConfigProblem): ConfigProblem => asFlag(problem, flags)
  const config = parseConfig(overlay(tree, overrides), flags.config ?? COMMAND_LINE, FAMILY_NAMES, rename)
  // A file overrides all variables. Ignoring this one silently would leave open a listener that seems to need a key.
  if (flags.config && environment.VERIRPC_API_KEYS?.trim() && config.server.apiKeys.length === 0) {
    const message = 'is empty, and VERIRPC_API_KEYS does not count with a file; list the keys here, or unset it'
    throw new ConfigError(flags.config, [{ path: ['server', 'apiKeys'], message }])
  }
  return config
}

/** The error for a value that fails only in use, such as a taken port. Names the flag or file that it came from. */
export function configErrorFor(flags: ConfigFlags, environment: Environment, problem: ConfigProblem): ConfigError {
  const key = String(problem.path.at(-1))
  if (flags.config && !(key in flags)) return new ConfigError(flags.config, [problem])
  const named = asFlag(problem, flags)
  const isFromVariable = String(named.path[0]) in environment
  return new ConfigError(COMMAND_LINE, [isFromVariable ? named : { ...problem, path: [`--${key}`] }])
}

function fromFile(file: string, flags: ConfigFlags, environment: Environment): unknown {
  if (flags.upstream ?? flags.quorum ?? flags.chainId)
    throw usageError('--upstream, --quorum and --chain-id cannot be used with --config; put them in the file')
  return expandVariables(file, readYaml(file), environment)
}

/** The variables count only without a file, so that an image's defaults cannot open up a sidecar's listener. */
function fromFlags({ upstream, quorum, chainId }: ConfigFlags, environment: Environment): unknown {
  const list = (name: string): string[] | undefined => environment[name]?.split(/[\s,]+/).filter(Boolean)
  const upstreams = upstream ?? list('VERIRPC_UPSTREAMS') ?? []
  const chain = {
    quorum: quorum ?? environment.VERIRPC_QUORUM,
    chainId: chainId ?? environment.VERIRPC_CHAIN_ID,
    family: environment.VERIRPC_FAMILY,
    upstreams,
  }
  const server = {
    // Not VERIRPC_PORT, which Kubernetes sets to a URL when there is a Service of that name.
    host: environment.VERIRPC_LISTEN_HOST,
    port: environment.VERIRPC_LISTEN_PORT,
    opsPort: environment.VERIRPC_OPS_PORT,
    apiKeys: list('VERIRPC_API_KEYS'),
    allowedOrigins: list('VERIRPC_ALLOWED_ORIGINS'),
    allowedHosts: list('VERIRPC_ALLOWED_HOSTS'),
  }
  const stores = {
    evidence: { dir: environment.VERIRPC_EVIDENCE_DIR },
    archive: { dir: environment.VERIRPC_ARCHIVE_DIR },
    cache: { valkey: environment.VERIRPC_CACHE_VALKEY },
  }
  if (upstreams.length > 0) return { server, log: { level: environment.VERIRPC_LOG_LEVEL }, ...stores, chains: [chain] }
  throw usageError('no upstreams; give --upstream URL two or more times, or --config FILE, or set VERIRPC_UPSTREAMS')
}

function usageError(message: string): ConfigError {
  return new ConfigError(COMMAND_LINE, [{ path: [], message }])
}

/** Checks the flags on their own, so that the file is not blamed for a bad flag. */
function checkOverrides(overrides: object, flags: ConfigFlags): void {
  const issues = configSchema(FAMILY_NAMES).safeParse(overrides).error?.issues ?? []
  const problems = issues.filter(({ path }) => path[0] !== 'chains').map((problem) => asFlag(problem, flags))
  if (problems.length > 0) throw new ConfigError(COMMAND_LINE, problems)
}

function overlay(tree: unknown, overrides: object): unknown {
  if (!isMapping(tree)) return tree
  const result = { ...tree }
  for (const [key, value] of Object.entries(overrides)) {
    if (value === undefined) continue
    const written = Object.keys(tree).find((name) => keyStem(name) === keyStem(key)) ?? key
    result[written] = isMapping(value) ? overlay(isUnset(tree[written]) ? {} : tree[written], value) : value
  }
  return result
}

/** Names the flag or variable that a key came from. */
function asFlag({ path, message }: ConfigProblem, flags: ConfigFlags): ConfigProblem {
  const [section, serverKey, chainKey, index] = path
  if (chainKey === 'upstreams')
    return { path: [typeof index === 'number' ? `upstream ${index + 1}` : chainKey], message }
  const key = String(section === 'chains' ? chainKey : serverKey)
  // `log.level` is --log-level, and `server.port` is --port.
  const capitalized = key.replace(/^./, (first) => first.toUpperCase())
  const name = section === 'chains' || section === 'server' ? key : `${String(section)}${capitalized}`
  const variable = `VERIRPC_${key === 'host' || key === 'port' ? 'LISTEN_' : ''}${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`
  return { path: [name in flags ? `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}` : variable], message }
}
