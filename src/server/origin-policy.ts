// A browser sends any page's requests to any address, this machine's included. These rules keep other sites' pages out.
import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import type { ServerConfig } from '../config/config.ts'

/** Stops DNS rebinding: a name that DNS could point here passes only if listed, or if remote clients are expected. */
export function allowsHost({ host }: IncomingHttpHeaders, { allowedHosts }: ServerConfig, listensOn: string): boolean {
  const name = host?.toLowerCase().replace(/:\d*$/, '')
  if (name === undefined || cannotBeRebound(name) || allowedHosts.includes(name)) return true
  return allowedHosts.includes('*') || (allowedHosts.length === 0 && !isLoopback(listensOn))
}

/** Clients that are not browsers send no `Origin`, or repeat the `Host`. */
export function allowsOrigin({ origin, host }: IncomingHttpHeaders, config: ServerConfig): boolean {
  if (origin === undefined) return true
  if (config.allowedOrigins.some((allowed) => allowed === '*' || allowed === origin.toLowerCase())) return true
  if (!URL.canParse(origin)) return false
  const url = new URL(origin)
  if (url.protocol.endsWith('-extension:') || isLoopback(url.hostname)) return true
  return (
    url.host === host?.toLowerCase() && (cannotBeRebound(url.hostname) || config.allowedHosts.includes(url.hostname))
  )
}

export function isLoopback(name: string): boolean {
  return /^(localhost|.+\.localhost|127\.\d+\.\d+\.\d+|\[?::1\]?)$/i.test(name)
}

function cannotBeRebound(name: string): boolean {
  return isLoopback(name) || isIP(name.replace(/^\[|\]$/g, '')) !== 0
}
