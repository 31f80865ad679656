// How one configuration protects less than another, as lines for the log. None shows a key or a URL.
import type { ApiKeyConfig, ChainConfig, ServerConfig, UpstreamConfig } from '../config/config.ts'
import { operatorsOf } from '../config/operators.ts'
import { isLoopback } from '../server/request-guard.ts'
import { counted } from './terminal/text.ts'

type Line = string | false | undefined

export function weakeningsOfServer(before: ServerConfig, after: ServerConfig): string[] {
  const newKeys = after.apiKeys.filter(({ key }) => !before.apiKeys.some((old) => old.key === key)).length
  const hadKeys = before.apiKeys.length > 0
  return linesOf([
    hadKeys && after.apiKeys.length === 0 && 'server.apiKeys is now empty: calls need no key',
    hadKeys && newKeys > 0 && `server.apiKeys has ${counted(newKeys, 'new key')}`,
    ...after.apiKeys.flatMap((key, index) => weakeningsOfKey(before, after, key, index)),
    widened('server.allowedOrigins', before.allowedOrigins, after.allowedOrigins),
    // Each listener has its own default, so either can be the one that is opened up.
    ...[after.host, after.opsHost ?? after.host].map((address) =>
      widened('server.allowedHosts', hostsAt(address, before), hostsAt(address, after)),
    ),
    raised('server.rateLimit', before.rateLimit, after.rateLimit),
    raised('server.maxRequests', before.maxRequests, after.maxRequests),
  ])
}

function weakeningsOfKey(before: ServerConfig, after: ServerConfig, key: ApiKeyConfig, index: number): Line[] {
  const old = before.apiKeys.find((each) => each.key === key.key)
  const name = key.name ?? `server.apiKeys[${index}]`
  const hasOwnRate = old?.rateLimit ?? key.rateLimit
  return [
    old &&
      !!hasOwnRate &&
      raised(`the rateLimit of ${name}`, old.rateLimit ?? before.rateLimit, key.rateLimit ?? after.rateLimit),
    old?.methods && added(old.methods, key.methods ?? ['*']).length > 0 && `${name} may now call other methods`,
  ]
}

export function weakeningsOfChain(before: ChainConfig, after: ChainConfig): string[] {
  const [had, has] = [operatorsOf(before.upstreams), operatorsOf(after.upstreams)]
  const [lost, gained] = [added(has, had), added(had, has)]
  const standing = `the quorum is ${after.quorum} of ${has.length}`
  return linesOf([
    after.quorum < before.quorum && `the quorum fell from ${before.quorum} to ${after.quorum}`,
    lost.length > 0 && `operators lost their vote (${lost.join(', ')}); ${standing}`,
    gained.length > 0 && `operators gained a vote (${gained.join(', ')}); ${standing}`,
    ...after.upstreams.flatMap((upstream) => weakeningsOfUpstream(before.upstreams, upstream)),
  ])
}

function weakeningsOfUpstream(before: readonly UpstreamConfig[], upstream: UpstreamConfig): Line[] {
  const { name, url, operator, sendTransactions, rateLimit } = upstream
  const old = before.find((each) => each.url === url) ?? before.find((each) => each.name === name)
  const wasPrivate = before.some((each) => !each.sendTransactions)
  return [
    wasPrivate && sendTransactions && !old?.sendTransactions && `${name} is now sent transactions`,
    old && isEncrypted(old.url) && !isEncrypted(url) && `${name} is now reached without TLS`,
    old && old.operator !== operator && `${name} now votes as the operator ${operator}, and not as ${old.operator}`,
    old && raised(`the rateLimit of ${name}`, old.rateLimit, rateLimit),
  ]
}

/** Beyond loopback, an empty list admits every name. */
function hostsAt(address: string, { allowedHosts }: ServerConfig): readonly string[] {
  return allowedHosts.length === 0 && !isLoopback(address) ? ['*'] : allowedHosts
}

function widened(key: string, before: readonly string[], after: readonly string[]): Line {
  const more = before.includes('*') ? [] : added(before, after)
  return more.length > 0 && `${key} now admits ${more.includes('*') ? 'everyone' : more.join(', ')}`
}

function raised(limit: string, before: number | undefined, after: number | undefined): Line {
  if (before === undefined) return undefined
  return after === undefined ? `${limit} was removed` : after > before && `${limit} rose from ${before} to ${after}`
}

function added(before: readonly string[], after: readonly string[]): string[] {
  return after.filter((item) => !before.includes(item))
}

function isEncrypted(url: string): boolean {
  return /^(https|wss):/.test(url)
}

function linesOf(lines: readonly Line[]): string[] {
  return [...new Set(lines)].filter((line) => typeof line === 'string')
}
