import type { Config } from '../../config/config.ts'
import { ConfigError, type Problem } from '../../config/config-error.ts'
import { parseConfig } from '../../config/resolve.ts'
import { configSchema } from '../../config/schema.ts'
import { isMapping, isUnset, keyStem } from '../../config/section.ts'
import { FAMILY_NAMES } from '../../verify/families/index.ts'
import { readYaml } from './read-yaml.ts'
import { type Environment, expandVariables } from './variables.ts'

export interface Flags {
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

const COMMAND_LINE = 'command line'

/** From a file, or else from flags and `VERIRPC_UPSTREAMS`. The flags for the listener, log and folders override the file. */
export function loadConfig(flags: Flags, environment: Environment): Config {
  const problems: Problem[] = []
  const tree = flags.config ? fromFile(flags.config, flags, environment, problems) : fromFlags(flags, environment)
  if (problems.length > 0) throw new ConfigError(flags.config ?? COMMAND_LINE, problems)
  const overrides = {
    server: { host: flags.host, port: flags.port },
    log: { level: flags.logLevel },
    evidence: { dir: flags.evidenceDir },
    archive: { dir: flags.archiveDir },
  }
  if (flags.config) checkOverrides(overrides, flags)
  const rename = flags.config ? undefined : (problem: Problem): Problem => asFlag(problem, flags)
  const config = parseConfig(overlay(tree, overrides), flags.config ?? COMMAND_LINE, FAMILY_NAMES, rename)
  // Ignored like the other variables, this one would leave open a listener that its operator takes for closed.
  if (flags.config && environment.VERIRPC_API_KEYS?.trim() && config.server.apiKeys.length === 0) {
    const message = 'is empty, and VERIRPC_API_KEYS does not count with a file; list the keys here, or unset it'
    throw new ConfigError(flags.config, [{ path: ['server', 'apiKeys'], message }])
  }
  return config
}

/** For a value that proves unusable only when it is tried. Names the flag or the file that it came from. */
export function misconfigured(flags: Flags, environment: Environment, problem: Problem): ConfigError {
  const key = String(problem.path.at(-1))
  if (flags.config && !(key in flags)) return new ConfigError(flags.config, [problem])
  const named = asFlag(problem, flags)
  const isFromVariable = String(named.path[0]) in environment
  return new ConfigError(COMMAND_LINE, [isFromVariable ? named : { ...problem, path: [`--${key}`] }])
}

function fromFile(file: string, flags: Flags, environment: Environment, problems: Problem[]): unknown {
  if (flags.upstream ?? flags.quorum ?? flags.chainId) {
    const message = '--upstream, --quorum and --chain-id cannot be used with --config; put them in the file'
    throw new ConfigError(COMMAND_LINE, [{ path: [], message }])
  }
  return expandVariables(readYaml(file), environment, problems)
}

/** The variables count only without a file, so that an image's defaults cannot open up a sidecar's listener. */
function fromFlags({ upstream, quorum, chainId }: Flags, environment: Environment): unknown {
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
  const message = 'no upstreams; give --upstream URL two or more times, or --config FILE, or set VERIRPC_UPSTREAMS'
  throw new ConfigError(COMMAND_LINE, [{ path: [], message }])
}

/** On their own, so that the file is not blamed for a bad flag. */
function checkOverrides(overrides: object, flags: Flags): void {
  const issues = configSchema(FAMILY_NAMES).safeParse(overrides).error?.issues ?? []
  const problems = issues.filter(({ path }) => path[0] !== 'chains')
  if (problems.length > 0)
    throw new ConfigError(
      COMMAND_LINE,
      problems.map((problem) => asFlag(problem, flags)),
    )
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
function asFlag({ path, message }: Problem, flags: Flags): Problem {
  const [section, serverKey, chainKey, index] = path
  if (chainKey === 'upstreams')
    return { path: [typeof index === 'number' ? `upstream ${index + 1}` : chainKey], message }
  const key = String(section === 'chains' ? chainKey : serverKey)
  // `log.level` is --log-level, and `server.port` is --port.
  const name =
    section === 'chains' || section === 'server'
      ? key
      : `${String(section)}${key.replace(/^./, (first) => first.toUpperCase())}`
  const variable = `VERIRPC_${key === 'host' || key === 'port' ? 'LISTEN_' : ''}${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`
  return { path: [name in flags ? `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}` : variable], message }
}
