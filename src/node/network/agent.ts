import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici'
import { proxyFor } from './outbound-proxy.ts'

/** undici's defaults. They stay as the end of a call that has no deadline, and of a connection that nobody awaits. */
const CONNECT_TIMEOUT_MS = 10_000
const REPLY_TIMEOUT_MS = 300_000

/** A pool of connections to `target`, direct or through a proxy. None of its own timeouts is shorter than `timeout`. */
export function agentFor(target: URL, timeout: number): Dispatcher {
  const connect = { timeout: Math.max(CONNECT_TIMEOUT_MS, timeout) }
  const replyTimeout = Math.max(REPLY_TIMEOUT_MS, timeout)
  const timeouts = { headersTimeout: replyTimeout, bodyTimeout: replyTimeout }
  const proxy = proxyFor(target)
  if (!proxy) return new Agent({ ...timeouts, connect })
  const clientFactory = (origin: URL, options: object): Dispatcher => new Pool(origin, { ...options, ...timeouts })
  return new ProxyAgent({ ...timeouts, uri: proxy.href, proxyTls: connect, requestTls: connect, clientFactory })
}
