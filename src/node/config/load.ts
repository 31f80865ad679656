import { readFileSync, statSync } from 'node:fs'
import { LineCounter, parseDocument, type YAMLError } from 'yaml'
import type { Config } from '../../config/config.ts'
import { COMMAND_LINE, ConfigError, type ConfigProblem } from '../../config/config-error.ts'
import { parseConfig } from '../../config/resolve.ts'
import { configSchema } from '../../config/schema.ts'
import { isMapping, isUnset, keyStem } from '../../config/section.ts'
import { FAMILY_NAMES } from '../../verify/families/index.ts'

type TextFlag =
  'config' | 'quorum' | 'chainId' | 'host' | 'port' | 'logLevel' | 'workers' | `${'state' | 'archive' | 'evidence'}Dir`
export type ConfigFlags = Readonly<Partial<Record<TextFlag, string> & { upstream: readonly string[] }>>
type Environment = Readonly<Record<string, string | undefined>>

const MAX_FILE_SIZE = 1024 * 1024
const REFERENCE = /\$\{(?:([a-z_]\w*)(?::-([^{}]*))?\})?/gi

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
  const message = '--upstream, --quorum and --chain-id cannot be used with --config; put them in the file'
  if (flags.upstream ?? flags.quorum ?? flags.chainId) throw errorIn(COMMAND_LINE, message)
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
  const rest = {
    workers: environment.VERIRPC_WORKERS,
    state: { dir: environment.VERIRPC_STATE_DIR },
    evidence: { dir: environment.VERIRPC_EVIDENCE_DIR },
    archive: { dir: environment.VERIRPC_ARCHIVE_DIR },
    cache: { valkey: environment.VERIRPC_CACHE_VALKEY },
  }
  if (upstreams.length > 0) return { server, log: { level: environment.VERIRPC_LOG_LEVEL }, ...rest, chains: [chain] }
  const message = 'no upstreams; give --upstream URL two or more times, or --config FILE, or set VERIRPC_UPSTREAMS'
  throw errorIn(COMMAND_LINE, message)
}

/** An error about a whole file or command line, and not about one key. */
function errorIn(source: string, message: string): ConfigError {
  return new ConfigError(source, [{ path: [], message }])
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
  const key = String(section === 'chains' ? chainKey : (serverKey ?? section))
  // `log.level` is --log-level, and `server.port` is --port.
  const capitalized = key.replace(/^./, (first) => first.toUpperCase())
  const name = section === 'chains' || section === 'server' || !serverKey ? key : `${String(section)}${capitalized}`
  const variable = `VERIRPC_${key === 'host' || key === 'port' ? 'LISTEN_' : ''}${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`
  return { path: [name in flags ? `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}` : variable], message }
}

/** The file as nested lists and mappings whose leaves are all text. */
function readYaml(file: string): unknown {
  const lineCounter = new LineCounter()
  // YAML counts a lone CR as a line break, but the parser does not.
  const document = parseDocument(readText(file).replace(/\r\n?/g, '\n'), {
    schema: 'failsafe',
    merge: true,
    prettyErrors: false,
    logLevel: 'error',
    lineCounter,
  })
  const [error] = document.errors
  if (error) throw errorIn(file, describeYamlError(error, lineCounter))
  try {
    // The round trip refuses an anchor that contains itself.
    return JSON.parse(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })))
  } catch {
    throw errorIn(file, 'is not valid YAML: an alias is undefined, circular or repeated too often')
  }
}

function readText(file: string): string {
  try {
    if (statSync(file).size <= MAX_FILE_SIZE)
      return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file))
  } catch (error) {
    throw errorIn(file, error instanceof TypeError ? 'is not UTF-8 text; save it as UTF-8' : (error as Error).message)
  }
  throw errorIn(file, 'is larger than the limit of 1 MiB')
}

function describeYamlError({ code, message, pos }: YAMLError, lineCounter: LineCounter): string {
  const { line, col } = lineCounter.linePos(pos[0])
  // What follows a colon or a quote in the parser's message is text from the file.
  const cause = code === 'MULTIPLE_DOCS' ? 'expected one document' : message.split(/: |"/)[0]?.trim()
  const hint = /flow/i.test(message) ? `; inside { } or [ ], put quotes around a value that holds \${...}` : ''
  return `line ${line}, column ${col}: not valid YAML: ${cause}${hint}`
}

/** Fills in `${NAME}` and `${NAME:-default}` after parsing, so that a variable can never change the file's structure. */
function expandVariables(file: string, tree: unknown, environment: Environment): unknown {
  const problems: ConfigProblem[] = []
  const expand = (node: unknown, path: readonly PropertyKey[]): unknown => {
    if (Array.isArray(node)) return node.map((child, index) => expand(child, [...path, index]))
    if (isMapping(node))
      return Object.fromEntries(Object.entries(node).map(([key, child]) => [key, expand(child, [...path, key])]))
    if (typeof node !== 'string') return node
    return node.replace(REFERENCE, (_reference, name: string | undefined, fallback: string | undefined) => {
      // Secrets that were saved with `echo` end in a newline.
      const value = name && ((Object.hasOwn(environment, name) && environment[name]?.trim()) || fallback)
      if (value !== undefined) return value
      const message = name ? `the variable ${name} is not set` : `expected \${NAME} or \${NAME:-default} after "\${"`
      problems.push({ path, message })
      return ''
    })
  }
  const expanded = expand(tree, [])
  if (problems.length > 0) throw new ConfigError(file, problems)
  return expanded
}
