import type { ChainConfig, Config, UpstreamConfig } from '../../config/config.ts'
import { COMMAND_LINE, ConfigError, type ConfigProblem, errorIn, flagError } from '../../config/config-error.ts'
import { parseConfig } from '../../config/resolve.ts'
import { resolveBeacons } from '../../config/resolve-anchor.ts'
import { configSchema } from '../../config/schema/root.ts'
import { isMapping, isUnset, keyStem } from '../../config/schema/section.ts'
import { FAMILY_NAMES } from '../../verify/families/index.ts'
import { type Environment, readConfigFile } from './read-file.ts'

type TextFlag =
  | 'config'
  | 'checkpoint'
  | 'minBasis'
  | 'minAssurance'
  | 'quorum'
  | 'chainId'
  | 'host'
  | 'port'
  | 'logLevel'
  | 'workers'
  | `${'state' | 'archive' | 'evidence'}Dir`
export type ConfigFlags = Readonly<Partial<Record<TextFlag, string> & Record<'upstream' | 'beacon', readonly string[]>>>

/** Reads a file, or else flags and variables. The flags for the listener, log and folders override the file. */
export function loadConfig(flags: ConfigFlags, environment: Environment): Config {
  const tree = flags.config ? fromFile(flags.config, flags, environment) : fromFlags(flags, environment)
  const overrides = {
    server: { host: flags.host, port: flags.port },
    log: { level: flags.logLevel },
    workers: flags.workers,
    state: { dir: flags.stateDir },
    evidence: { dir: flags.evidenceDir },
    archive: { dir: flags.archiveDir },
  }
  if (flags.config) checkOverrides(overrides, flags)
  const rename = flags.config ? undefined : (problem: ConfigProblem): ConfigProblem => asFlag(problem, flags)
  const config = parseConfig(overlay(tree, overrides), flags.config ?? COMMAND_LINE, FAMILY_NAMES, rename)
  const dropped = flags.config ? droppedSafeguards(config, environment) : []
  if (flags.config && dropped.length > 0) throw new ConfigError(flags.config, dropped)
  return config
}

/** A file overrides all variables. To ignore one of these in silence would leave off a safeguard that seems to be on. */
function droppedSafeguards({ server, chains }: Config, environment: Environment): ConfigProblem[] {
  const lacks = (has: (chain: ChainConfig) => unknown): boolean => !chains.some(has)
  const safeguards: [variable: string, value: RegExp, isOff: boolean, ...path: string[]][] = [
    ['VERIRPC_API_KEYS', /\S/, server.apiKeys.length === 0, 'server', 'apiKeys'],
    ['VERIRPC_TLS_CERT', /\S/, !server.tls, 'server', 'tls'],
    ['VERIRPC_BEACONS', /\S/, lacks(({ anchor }) => anchor), 'anchor'],
    ['VERIRPC_MIN_BASIS', /consensus/i, lacks(({ minBasis }) => minBasis === 'consensus'), 'minBasis'],
    ['VERIRPC_MIN_ASSURANCE', /\S/, lacks(({ minAssurance }) => minAssurance), 'minAssurance'],
  ]
  return safeguards.flatMap(([name, value, isOff, ...path]) =>
    isOff && value.test(environment[name] ?? '')
      ? { path, message: `is not set, and ${name} does not count with a file; set it here, or unset the variable` }
      : [],
  )
}

/** For `verirpc checkpoint`, which runs before there is a checkpoint, and needs no upstreams. */
export function loadBeacons(
  flags: ConfigFlags & { readonly chain?: string },
  environment: Environment,
): UpstreamConfig[] {
  // Beacons on the command line are asked in place of the file's.
  const file = flags.beacon ? undefined : flags.config
  const tree = file
    ? readConfigFile(file, environment)
    : { chains: [{ anchor: { beacon: beaconsFromFlags(flags, environment) } }] }
  const { value, problems } = configSchema(FAMILY_NAMES, true).parse(tree)
  const anchored =
    value?.chains.filter(
      ({ name, anchor }) =>
        anchor?.beacon && (!file || !flags.chain || name?.toLowerCase() === flags.chain.toLowerCase()),
    ) ?? []
  const [chain, another] = anchored
  if (another) throw flagError('--chain', `expected one of ${anchored.map(({ name }) => name).join(', ')}`)
  const beacons = resolveBeacons(chain?.anchor?.beacon ?? [], (message, ...path) =>
    problems.push({ path: ['chains', 0, 'anchor', ...path], message }),
  )
  if (problems.length > 0)
    throw new ConfigError(file ?? COMMAND_LINE, file ? problems : problems.map((each) => asFlag(each, flags)))
  return beacons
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
  const message = '--upstream, --quorum and --chain-id cannot be used with --config; put them in the file'
  if (flags.upstream ?? flags.quorum ?? flags.chainId) throw errorIn(COMMAND_LINE, message)
  const ofChain = (['beacon', 'checkpoint', 'minBasis', 'minAssurance'] as const).find((name) => flags[name])
  if (ofChain) throw errorIn(COMMAND_LINE, `${flagNamed(ofChain)} cannot be used with --config; put it in the file`)
  return readConfigFile(file, environment)
}

/** The variables count only without a file, so that an image's defaults cannot open up a sidecar's listener. */
function fromFlags(flags: ConfigFlags, environment: Environment): unknown {
  const { upstream, quorum, chainId } = flags
  const list = (name: string): string[] | undefined => listIn(environment[name])
  const beacon = beaconsFromFlags(flags, environment)
  const checkpoint = flags.checkpoint ?? environment.VERIRPC_CHECKPOINT
  const upstreams = upstream ?? list('VERIRPC_UPSTREAMS') ?? []
  const chain = {
    quorum: quorum ?? environment.VERIRPC_QUORUM,
    chainId: chainId ?? environment.VERIRPC_CHAIN_ID,
    family: environment.VERIRPC_FAMILY,
    hardfork: environment.VERIRPC_HARDFORK,
    calls: environment.VERIRPC_CALLS,
    minBasis: flags.minBasis ?? environment.VERIRPC_MIN_BASIS,
    minAssurance: flags.minAssurance ?? environment.VERIRPC_MIN_ASSURANCE,
    anchor: beacon || !isUnset(checkpoint) ? { beacon, checkpoint } : undefined,
    upstreams,
  }
  const { VERIRPC_TLS_CERT: cert, VERIRPC_TLS_KEY: key } = environment
  const server = {
    // Not VERIRPC_PORT, which Kubernetes sets to a URL when there is a Service of that name.
    host: environment.VERIRPC_LISTEN_HOST,
    port: environment.VERIRPC_LISTEN_PORT,
    opsPort: environment.VERIRPC_OPS_PORT,
    trustedProxies: list('VERIRPC_TRUSTED_PROXIES'),
    publicUrl: environment.VERIRPC_PUBLIC_URL,
    tls: cert || key ? { cert, key } : undefined,
    apiKeys: list('VERIRPC_API_KEYS'),
    allowedOrigins: list('VERIRPC_ALLOWED_ORIGINS'),
    allowedHosts: list('VERIRPC_ALLOWED_HOSTS'),
  }
  // A password may hold a comma, so a comma splits only before the next URL.
  const valkey = environment.VERIRPC_CACHE_VALKEY?.split(/[\s,]+(?=\w+:\/\/|$)/).filter(Boolean)
  const attest = {
    key: environment.VERIRPC_ATTEST_KEY,
    contract: environment.VERIRPC_ATTEST_CONTRACT,
    chainId: environment.VERIRPC_ATTEST_CHAIN_ID,
    final: environment.VERIRPC_ATTEST_FINAL,
  }
  const rest = {
    workers: environment.VERIRPC_WORKERS,
    state: { dir: environment.VERIRPC_STATE_DIR },
    evidence: { dir: environment.VERIRPC_EVIDENCE_DIR },
    archive: {
      dir: environment.VERIRPC_ARCHIVE_DIR,
      url: environment.VERIRPC_ARCHIVE_URL,
      endpoint: environment.VERIRPC_ARCHIVE_ENDPOINT,
      mirrors: list('VERIRPC_ARCHIVE_MIRRORS'),
    },
    attest: Object.values(attest).every(isUnset) ? undefined : attest,
    cache: {
      valkey: valkey?.length ? valkey : undefined,
      valkeyMode: environment.VERIRPC_CACHE_VALKEY_MODE,
      valkeyPrimary: environment.VERIRPC_CACHE_VALKEY_PRIMARY,
      valkeySentinelPassword: environment.VERIRPC_CACHE_VALKEY_SENTINEL_PASSWORD,
    },
  }
  if (upstreams.length > 0) return { server, log: { level: environment.VERIRPC_LOG_LEVEL }, ...rest, chains: [chain] }
  const message = 'no upstreams; give --upstream URL two or more times, or --config FILE, or set VERIRPC_UPSTREAMS'
  throw errorIn(COMMAND_LINE, message)
}

function beaconsFromFlags({ beacon }: ConfigFlags, environment: Environment): readonly string[] | undefined {
  const urls = beacon ?? listIn(environment.VERIRPC_BEACONS)
  return urls?.length ? urls : undefined
}

function listIn(variable: string | undefined): string[] | undefined {
  return variable?.split(/[\s,]+/).filter(Boolean)
}

/** Checks the flags on their own, so that the file is not blamed for a bad flag. */
function checkOverrides(overrides: object, flags: ConfigFlags): void {
  const { problems } = configSchema(FAMILY_NAMES).parse(overrides)
  const ofFlags = problems.filter(({ path }) => path[0] !== 'chains').map((problem) => asFlag(problem, flags))
  if (ofFlags.length > 0) throw new ConfigError(COMMAND_LINE, ofFlags)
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
  if (serverKey === 'tls') return { path: [`VERIRPC_TLS_${String(chainKey).toUpperCase()}`], message }
  if (chainKey === 'upstreams')
    return { path: [typeof index === 'number' ? `upstream ${index + 1}` : chainKey], message }
  if (chainKey === 'anchor' && index !== 'checkpoint') {
    const name =
      typeof path[4] === 'number'
        ? `beacon ${path[4] + 1}`
        : index === 'network'
          ? 'the network needs --config'
          : '--beacon'
    return { path: [name], message }
  }
  const key = String(section === 'chains' ? (chainKey === 'anchor' ? index : chainKey) : (serverKey ?? section))
  // `log.level` is --log-level, and `server.port` is --port.
  const capitalized = key.replace(/^./, (first) => first.toUpperCase())
  const name = section === 'chains' || section === 'server' || !serverKey ? key : `${String(section)}${capitalized}`
  const variable = `VERIRPC_${key === 'host' || key === 'port' ? 'LISTEN_' : ''}${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`
  return { path: [name in flags ? flagNamed(name) : variable], message }
}

function flagNamed(key: string): string {
  return `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`
}
