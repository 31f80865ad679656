// The proxy that the environment names. HTTP and WebSocket upstreams both ask here, so that they take the same route.
import type { Socket } from 'node:net'
import { promisify } from 'node:util'
import { buildConnector, Client } from 'undici'
import { ConfigError } from '../../config/config-error.ts'
import { basicAuthOf } from '../../upstream/transports/open-transport.ts'

/** As in Go, `HTTPS_PROXY` and `HTTP_PROXY` do not apply to this machine. */
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/
const NO_PROXY_ENTRY = /^(?:\*?\.)?(.+?)(?::(\d+))?$/

/** Undefined if `target` is reached directly. */
export function proxyFor(target: URL): URL | undefined {
  if (
    LOOPBACK.test(target.hostname) ||
    variable('NO_PROXY')
      .split(/[,\s]+/)
      .some((entry) => covers(entry, target))
  )
    return undefined
  return (isSecure(target) ? proxyIn('HTTPS_PROXY') : undefined) ?? proxyIn('HTTP_PROXY')
}

/** A connection to `target` by `CONNECT`, with TLS inside it if the target's scheme says so. */
export async function openTunnel(proxy: URL, target: URL, signal: AbortSignal): Promise<Socket> {
  const { host, hostname } = target
  const port = portOf(target)
  const path = `${hostname}:${port}`
  const client = new Client(proxy.origin)
  const headers = { host: path, 'proxy-authorization': basicAuthOf(proxy) }
  const tunnel = await client.connect({ path, headers, signal }).finally(() => client.destroy())
  const socket = tunnel.socket as Socket
  if (tunnel.statusCode !== 200) {
    socket.on('error', () => {}).destroy()
    throw Object.assign(new Error('the proxy refused the tunnel'), { code: `PROXY_STATUS_${tunnel.statusCode}` })
  }
  if (!isSecure(target)) return socket
  const tls = { protocol: 'https:', host, hostname: hostname.replace(/^\[|\]$/g, ''), port, httpSocket: socket }
  return (await promisify(buildConnector({}))(tls)) as Socket
}

/** An entry of `NO_PROXY` is `*`, or a host with its subdomains and perhaps a port. */
function covers(entry: string, target: URL): boolean {
  const [, host, port = portOf(target)] = NO_PROXY_ENTRY.exec(entry.toLowerCase()) ?? []
  return entry === '*' || (!!host && port === portOf(target) && `.${target.hostname}`.endsWith(`.${host}`))
}

/** As in curl, the scheme may be left out. The complaint of `URL` would quote the value, password and all. */
function proxyIn(name: string): URL | undefined {
  const value = variable(name)
  if (!value) return undefined
  const url = value.includes('://') ? value : `http://${value}`
  if (URL.canParse(url)) return new URL(url)
  throw new ConfigError('environment', [{ path: [name], message: 'expected the URL of a proxy' }])
}

function variable(name: string): string {
  return process.env[name.toLowerCase()] ?? process.env[name] ?? ''
}

function isSecure({ protocol }: URL): boolean {
  return protocol === 'https:' || protocol === 'wss:'
}

function portOf(url: URL): string {
  return url.port || (isSecure(url) ? '443' : '80')
}
