import type { ChainConfig, UpstreamConfig } from '../../config/config.ts'
import type { Transport } from '../transport.ts'
import { BeaconTransport } from './beacon-transport.ts'
import { HttpTransport } from './http-transport.ts'
import type { Endpoint, Network } from './network.ts'
import { SocketTransport } from './socket-transport.ts'

type Provider = Pick<UpstreamConfig, 'url' | 'headers'>
type Limits = Pick<ChainConfig, 'maxReplySize' | 'timeout'>

export interface Transports {
  openTransport(upstream: Provider, limits: Limits): Transport
  openBeacon(beacon: Provider, limits: Limits): Transport
}

export function transportsOn(network: Network): Transports {
  return {
    openTransport: (upstream: Provider, limits: Limits): Transport =>
      new (upstream.url.startsWith('ws') ? SocketTransport : HttpTransport)(endpointOf(upstream, limits), network),
    openBeacon: (beacon: Provider, limits: Limits): Transport =>
      new BeaconTransport(endpointOf(beacon, limits), network),
  }
}

/** The user and password of a URL as the value of an authorization header. */
export function basicAuthOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined
  // A parsed URL is ASCII, and `btoa` takes each character for one byte.
  const byteOf = (_: string, digits: string): string => String.fromCharCode(Number.parseInt(digits, 16))
  return `Basic ${btoa(`${username}:${password}`.replace(/%([\da-f]{2})/gi, byteOf))}`
}

function endpointOf({ url, headers }: Provider, { maxReplySize, timeout }: Limits): Endpoint {
  const given = new URL(url)
  const authorization = basicAuthOf(given)
  return {
    url: new URL(given.origin + given.pathname + given.search),
    headers: { ...(authorization && { authorization }), ...headers },
    maxReplySize,
    timeout,
  }
}
