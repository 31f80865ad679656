// The rules and defaults that span several keys.
import type { ApiKeyConfig, ArchiveConfig, ChainConfig, Config, UpstreamConfig } from './config.ts'
import { type AddProblem, ConfigError, type ConfigProblem } from './config-error.ts'
import { majorityOf, operatorsOf, trustsNobody } from './operators.ts'
import { resolveAnchor } from './resolve-anchor.ts'
import { repeats, resolveUpstreams } from './resolve-upstreams.ts'
import type { RawChain } from './schema/chain.ts'
import { configSchema, type RawConfig } from './schema/root.ts'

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
  checkKeys(raw.server.apiKeys, report)
  checkBudgets(chains, report)
  checkArchive(raw.archive, report)
  if (raw.attest?.final && chains.some(({ finalityConfirmations }) => finalityConfirmations !== undefined))
    report('cannot be used with finalityConfirmations: a deep reorg would cost the bond', 'attest', 'final')
  if (Number(raw.cache.valkey?.length) > 1 && raw.cache.valkeyMode === 'standalone')
    report('lists several servers; set cache.valkeyMode to sentinel or cluster', 'cache', 'valkey')
  if (raw.cache.valkeyMode === 'cluster' && raw.cache.valkey?.some((url) => Number(new URL(url).pathname.slice(1)) > 0))
    report('names a database, and cluster mode uses only database 0; remove the number from the URL', 'cache', 'valkey')
  return { ...raw, chains }
}

function checkArchive({ dir, url, endpoint, mirrors }: ArchiveConfig, report: AddProblem): void {
  if (dir && url) report('cannot be used with archive.dir; list further copies in archive.mirrors', 'archive', 'url')
  if (!dir && !url && mirrors.length > 0) report('needs archive.url or archive.dir', 'archive', 'mirrors')
  if (endpoint && ![url, ...mirrors].some((each) => each?.startsWith('s3:')))
    report('needs an s3 URL in archive.url or archive.mirrors', 'archive', 'endpoint')
}

function resolveChain(chain: RawChain, all: readonly RawChain[], report: AddProblem): ChainConfig {
  const name = chain.name?.toLowerCase() ?? 'default'
  if (ROUTES.includes(name)) report(`is taken by the route /${name}`, 'name')
  const listed = resolveUpstreams(chain.upstreams, report, { chain: name })
  const upstreams = listed.filter(({ trial }) => !trial)
  if (upstreams.length === 0) report('are all on trial; expected some with a vote', 'upstreams')
  const operators = operatorsOf(upstreams)
  const counted = `${operators.length} (${operators.join(', ')}); upstreams on one domain are one operator unless "operator" says otherwise`
  if (chain.quorum === undefined && operators.length === 1 && !trustsNobody(chain)) {
    const advice = chain.anchor
      ? 'Set minBasis to consensus and minAssurance to proven, or add an upstream run by someone else'
      : 'Add an upstream run by someone else, or set quorum to 1 to trust it about which block is real'
    report(`one operator cannot be outvoted. ${advice}. Operators: ${counted}`, 'upstreams')
  }
  const quorum = chain.quorum ?? majorityOf(operators.length)
  if (operators.length > 0 && quorum > operators.length)
    report(`is ${quorum}; expected at most the number of operators, ${counted}`, 'quorum')
  if (upstreams.length > 0 && !upstreams.some(({ sendTransactions }) => sendTransactions)) {
    report('none has sendTransactions on; to take no transactions, put eth_sendRaw* in methods.barred', 'upstreams')
  }
  for (const method of chain.methods.agreed.filter((each) => chain.methods.unverified.includes(each))) {
    report(`lists ${method} as both agreed and unverified; expected it in one list`, 'methods')
  }
  const [trials, observe] = [listed.filter(({ trial }) => trial), resolveObserve(chain, upstreams, report)]
  return { ...chain, name, quorum, upstreams, trials, observe, anchor: resolveAnchor(chain, all, listed, report) }
}

function resolveObserve(
  { observe, minAssurance, minBasis }: RawChain,
  upstreams: readonly UpstreamConfig[],
  report: AddProblem,
): ChainConfig['observe'] {
  if (!observe) return undefined
  if (minAssurance || minBasis === 'consensus')
    report('serves unverified answers, so it cannot be used with minAssurance, or with minBasis: consensus', 'observe')
  const chosen = upstreams.find(({ name }) => name.toLowerCase() === observe.upstream.toLowerCase())
  if (!chosen)
    return void report(`expected one of: ${upstreams.map(({ name }) => name).join(', ')}`, 'observe', 'upstream')
  if (!chosen.sendTransactions) report('has sendTransactions off, and would be sent them all', 'observe', 'upstream')
  return { ...observe, upstream: chosen.name }
}

/** Two keys may have one name, as while a key is replaced. */
function checkKeys(keys: readonly ApiKeyConfig[], report: AddProblem): void {
  for (const [index, first] of repeats(keys.map(({ key }) => key))) {
    if (JSON.stringify(keys[index]) !== JSON.stringify(keys[first]))
      report(`repeats the key of apiKeys[${first}], with other settings`, 'server', 'apiKeys', index)
  }
  for (const [index, { name }] of keys.entries()) {
    if (keys.some(({ key }) => name?.includes(key)))
      report('holds a key, and is shown in metrics', 'server', 'apiKeys', index, 'name')
  }
}

function checkBudgets(chains: readonly ChainConfig[], report: AddProblem): void {
  const byAccount = new Map<string, string>()
  for (const [index, { upstreams, trials }] of chains.entries()) {
    for (const { name, billing: { budget } = {} } of [...upstreams, ...trials]) {
      if (!budget) continue
      const text = JSON.stringify(budget, Object.keys(budget).sort())
      if ((byAccount.get(budget.account) ?? text) !== text)
        report(`${name} shares the account ${budget.account}, and has another budget`, 'chains', index, 'upstreams')
      byAccount.set(budget.account, text)
    }
  }
}
