// The rules and defaults that span several keys.
import type { ChainConfig, Config, UpstreamConfig } from './config.ts'
import { ConfigError, type ConfigProblem } from './config-error.ts'
import { majorityOf, operatorOf, operatorsOf } from './operators.ts'
import { configSchema, type RawChain, type RawConfig, type RawUpstream } from './schema.ts'

type AddProblem = (message: string, ...path: PropertyKey[]) => void

const ROUTES: readonly string[] = ['healthz', 'readyz', 'status', 'metrics', 'key']

/** Checks nested lists and mappings whose leaves are text. `rename` can name a key by the flag that it came from. */
export function parseConfig(
  tree: unknown,
  source: string,
  families: readonly string[],
  rename?: (problem: ConfigProblem) => ConfigProblem,
): Config {
  const { data, error } = configSchema(families).safeParse(tree)
  const problems: ConfigProblem[] = error?.issues ?? []
  const config = data && resolve(data, problems)
  if (config && problems.length === 0) return config
  throw new ConfigError(source, rename ? problems.map(rename) : problems)
}

function resolve(raw: RawConfig, problems: ConfigProblem[]): Config {
  const report: AddProblem = (message, ...path) => problems.push({ path, message })
  const chains = raw.chains.map((chain, index) => {
    if (!chain.name && raw.chains.length > 1) report('is missing; each chain needs one', 'chains', index, 'name')
    return resolveChain(chain, (message, ...path) => report(message, 'chains', index, ...path))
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

function resolveChain(chain: RawChain, report: AddProblem): ChainConfig {
  const name = chain.name?.toLowerCase() ?? 'default'
  if (ROUTES.includes(name)) report(`is taken by the route /${name}`, 'name')
  const upstreams = resolveUpstreams(chain.upstreams, report)
  const operators = operatorsOf(upstreams)
  const counted = `${operators.length} (${operators.join(', ')}); upstreams on one domain are one operator unless "operator" says otherwise`
  if (chain.quorum === undefined && operators.length === 1) {
    const advice = 'Add an upstream run by someone else, or set quorum to 1 to trust it about which block is real'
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
  return { ...chain, name, quorum, upstreams }
}

function resolveUpstreams(raw: readonly RawUpstream[], report: AddProblem): UpstreamConfig[] {
  for (const [index, first] of repeats(raw.map(({ url }) => url))) {
    report(`repeats that of upstreams[${first}]; one node cannot vote twice`, 'upstreams', index, 'url')
  }
  for (const [index, first] of repeats(raw.map(({ name }) => name?.toLowerCase()))) {
    report(`repeats that of upstreams[${first}]`, 'upstreams', index, 'name')
  }
  const taken = new Set(raw.map(({ name }) => name?.toLowerCase()))
  return raw.map(({ name, operator: given, ...rest }) => {
    // Lower case, or `Alchemy` and `alchemy` would have a vote each.
    const operator = given?.toLowerCase() ?? operatorOf(rest.url)
    let free = operator
    for (let suffix = 2; taken.has(free); suffix++) free = `${operator}-${suffix}`
    if (!name) taken.add(free)
    return { ...rest, name: name ?? free, operator }
  })
}

/** Each index whose value came before, with the index where it did. */
function repeats(values: readonly (string | undefined)[]): [number, number][] {
  return values.flatMap((value, index): [number, number][] =>
    value !== undefined && values.indexOf(value) < index ? [[index, values.indexOf(value)]] : [],
  )
}
