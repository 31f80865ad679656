// The sockets that a transport needs. The server, the library in Node and the library on the web each bring their own.
import type { Lane } from '../../runtime/request.ts'
import type { CallFailure } from '../failure.ts'

export interface Network {
  openHttp(endpoint: Endpoint): HttpConnection
  /** Does not connect yet. Each call of the result opens one socket. */
  socketOpener(endpoint: Endpoint): OpenSocket
}

/** One provider. */
export interface Endpoint {
  /** Without a user and password, which are in `headers`. */
  readonly url: URL
  readonly headers: Readonly<Record<string, string>>
  readonly maxReplySize: number
  /** The chain's. A connection has no shorter timeout of its own. */
  readonly timeout: number
}

export interface HttpConnection {
  /** Follows no redirect, which would hand the provider's key to another host. */
  request(request: HttpRequest, lane: Lane, signal: AbortSignal): Promise<HttpResponse>
  close?(): Promise<unknown>
}

export interface HttpRequest {
  readonly method: 'GET' | 'POST'
  /** With its query. */
  readonly path: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string
}

export interface HttpResponse {
  readonly status: number
  readonly retryAfter: string | undefined
  /** Decompressed. Leaving a loop over it drops the rest. */
  readonly body: AsyncIterable<Uint8Array>
}

export type OpenSocket = (maxMessageSize: number, events: SocketEvents) => Socket

export interface Socket {
  send(text: string): void
  close(): void
}

export interface SocketEvents {
  onOpen(): void
  onMessage(bytes: Uint8Array): void
  /** May be called more than once. */
  onEnd(failure?: CallFailure): void
}
