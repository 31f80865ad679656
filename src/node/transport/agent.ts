import { unescape as percentDecode } from 'node:querystring'
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici'
import { ConfigError } from '../../config/config-error.ts'

/** As in Go, `HTTPS_PROXY` and `HTTP_PROXY` do not apply to this machine. */
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/

/** A pool of connections to a host: direct, or through the proxy that the environment names. */
export function agentFor(hostname: string): Dispatcher {
  if (LOOPBACK.test(hostname)) return new Agent()
  return new EnvHttpProxyAgent({ httpProxy: proxyIn('HTTP_PROXY'), httpsProxy: proxyIn('HTTPS_PROXY') })
}

/** As in curl, the scheme may be left out. undici's own complaint would quote the value, password and all. */
function proxyIn(variable: string): string {
  const value = process.env[variable.toLowerCase()] ?? process.env[variable] ?? ''
  const url = value && !value.includes('://') ? `http://${value}` : value
  if (!url || URL.canParse(url)) return url
  throw new ConfigError('environment', [{ path: [variable], message: 'expected the URL of a proxy' }])
}

/** The headers of every request to a provider. A user and password in its URL become basic authentication. */
export function headersFor(url: string, extra: Readonly<Record<string, string>>): Record<string, string> {
  const { username, password } = new URL(url)
  const credentials = Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')
  return { 'user-agent': 'verirpc', ...((username || password) && { authorization: `Basic ${credentials}` }), ...extra }
}
