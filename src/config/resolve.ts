// The rules and defaults that span several keys.
import type { ChainConfig, Config } from './config.ts'
import { type AddProblem, ConfigError, type ConfigProblem } from './config-error.ts'
import { majorityOf, operatorsOf, trustsNobody } from './operators.ts'
import { resolveAnchor } from './resolve-anchor.ts'
import { repeats, resolveUpstreams } from './resolve-upstreams.ts'
import { configSchema, type RawChain, type RawConfig } from './schema.ts'

const ROUTES: readonly string[] = ['healthz', 'readyz', 'status', 'metrics', 'key']

/** Checks nested lists and mappings whose leaves are text. `rename` can name a key by the flag that it came from. */
export function parseConfig(
  tree: unknown,
  source: string,
  families: readonly string[],
  rename?: (problem: ConfigProblem) => ConfigProblem,
): Config {
  const { value, problems } = configSchema(families).parse(tree)
  const config = value && resolve(value, problems)
  if (config && problems.length === 0) return config
  throw new ConfigError(source, rename ? problems.map(rename) : problems)
}

function resolve(raw: RawConfig, problems: ConfigProblem[]): Config {
  const report: AddProblem = (message, ...path) => problems.push({ path, message })
  const chains = raw.chains.map((chain, index) => {
    if (!chain.name && raw.chains.length > 1) report('is missing; each chain needs one', 'chains', index, 'name')
    return resolveChain(chain, raw.chains, (message, ...path) => report(message, 'chains', index, ...path))
  })
  for (const key of ['name', 'chainId'] as const) {
    for (const [index, first] of repeats(raw.chains.map((chain) => chain[key]?.toString().toLowerCase()))) {
      report(`repeats that of chains[${first}]; it is a route, so it must be unique`, 'chains', index, key)
    }
  }
  const { port, opsPort } = raw.server
  if (port !== 0 && opsPort === port) report('equals server.port; leave it out to use one port', 'server', 'opsPort')
  if (raw.server.opsHost && opsPort === undefined) report('needs server.opsPort', 'server', 'opsHost')
  return { ...raw, chains }
}

function resolveChain(chain: RawChain, all: readonly RawChain[], report: AddProblem): ChainConfig {
  const name = chain.name?.toLowerCase() ?? 'default'
  if (ROUTES.includes(name)) report(`is taken by the route /${name}`, 'name')
  const upstreams = resolveUpstreams(chain.upstreams, report)
  const operators = operatorsOf(upstreams)
  const counted = `${operators.length} (${operators.join(', ')}); upstreams on one domain are one operator unless "operator" says otherwise`
  if (chain.quorum === undefined && operators.length === 1 && !trustsNobody(chain)) {
    const advice = chain.anchor
      ? 'Set minBasis to consensus and minAssurance to proven, or add an upstream run by someone else'
      : 'Add an upstream run by someone else, or set quorum to 1 to trust it about which block is real'
    report(`one operator cannot be outvoted. ${advice}. Operators: ${counted}`, 'upstreams')
  }
  const quorum = chain.quorum ?? majorityOf(operators.length)
  if (quorum > operators.length) report(`is ${quorum}; expected at most the number of operators, ${counted}`, 'quorum')
  if (!upstreams.some(({ sendTransactions }) => sendTransactions)) {
    report('none has sendTransactions on; to take no transactions, put eth_sendRaw* in methods.barred', 'upstreams')
  }
  for (const method of chain.methods.agreed.filter((each) => chain.methods.unverified.includes(each))) {
    report(`lists ${method} as both agreed and unverified; expected it in one list`, 'methods')
  }
  return { ...chain, name, quorum, upstreams, anchor: resolveAnchor(chain, all, upstreams, report) }
}
