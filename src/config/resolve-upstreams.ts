import type { UpstreamConfig } from './config.ts'
import type { AddProblem } from './config-error.ts'
import { operatorOf } from './operators.ts'
import type { RawUpstream } from './schema/upstream.ts'

/** Gives each its operator, and a name of its own that starts with `prefix`. `key` is that of the list, for messages. */
export function resolveUpstreams(
  raw: readonly RawUpstream[],
  report: AddProblem,
  { key = 'upstreams', prefix = '', chain = '' }: { key?: string; prefix?: string; chain?: string },
): UpstreamConfig[] {
  for (const [index, first] of repeats(raw.map(({ url }) => url))) {
    report(`repeats that of ${key}[${first}]; one node cannot vote twice`, key, index, 'url')
  }
  for (const [index, first] of repeats(raw.map(({ name }) => name?.toLowerCase()))) {
    report(`repeats that of ${key}[${first}]`, key, index, 'name')
  }
  const taken = new Set(raw.map(({ name }) => name?.toLowerCase()))
  return raw.map(({ name, operator: given, billing, attest, ...rest }) => {
    // Lower case, or `Alchemy` and `alchemy` would have a vote each.
    const operator = given?.toLowerCase() ?? operatorOf(rest.url)
    let free = prefix + operator
    for (let suffix = 2; taken.has(free); suffix++) free = `${prefix}${operator}-${suffix}`
    if (!name) taken.add(free)
    const headers = attest ? { ...rest.headers, 'x-verirpc-attest': '1' } : rest.headers
    const resolved = { ...rest, headers, name: name ?? free, operator }
    if (!billing) return resolved
    const account = (billing.budget?.account ?? `${chain}/${resolved.name}`).toLowerCase()
    return { ...resolved, billing: { ...billing, budget: billing.budget && { ...billing.budget, account } } }
  })
}

/** Each index whose value came before, with the index where it did. */
export function repeats(values: readonly (string | undefined)[]): [number, number][] {
  return values.flatMap((value, index): [number, number][] =>
    value !== undefined && values.indexOf(value) < index ? [[index, values.indexOf(value)]] : [],
  )
}
