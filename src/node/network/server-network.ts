// How the server and the commands reach providers: by undici and ws, through the proxy that the environment names.
import type { Socket as TcpSocket } from 'node:net'
import type { ClientOptions } from 'ws'
import type { Lane } from '../../runtime/request.ts'
import type {
  Endpoint,
  HttpConnection,
  HttpRequest,
  HttpResponse,
  Network,
  OpenSocket,
  Socket,
  SocketEvents,
} from '../../upstream/transports/network.ts'
import { agentFor } from './agent.ts'
import { DEFAULT_HEADERS, responseOf } from './http-response.ts'
import { openSocket } from './open-socket.ts'
import { openTunnel, proxyFor } from './outbound-proxy.ts'

export const serverNetwork: Network = { openHttp, socketOpener }

function openHttp({ url, timeout }: Endpoint): HttpConnection {
  const agents = { head: agentFor(url, timeout), data: agentFor(url, timeout) }
  return {
    async request(request: HttpRequest, lane: Lane, signal: AbortSignal): Promise<HttpResponse> {
      const headers = { ...DEFAULT_HEADERS, ...request.headers }
      const response = await agents[lane].request({ ...request, origin: url.origin, headers, signal })
      return responseOf(response.statusCode, response.headers, response.body)
    },
    close: (): Promise<unknown> => Promise.all([agents.head.destroy(), agents.data.destroy()]),
  }
}

function socketOpener(endpoint: Endpoint): OpenSocket {
  const proxy = proxyFor(endpoint.url)
  return (maxPayload: number, events: SocketEvents): Socket => {
    const closer = new AbortController()
    const socket = openSocket(endpoint, events, {
      maxPayload,
      ...(proxy && through(proxy, endpoint.url, closer.signal)),
    })
    const close = (): void => {
      closer.abort()
      socket.close()
    }
    return { ...socket, close }
  }
}

/** `ws` hands `createConnection` to Node's HTTP client, which takes the socket by callback; the types know no such form. */
function through(proxy: URL, target: URL, signal: AbortSignal): ClientOptions {
  const createConnection = (_: unknown, done: (error: Error | null, socket?: TcpSocket) => void): void =>
    void openTunnel(proxy, target, signal).then((socket) => done(null, socket), done)
  return { createConnection } as unknown as ClientOptions
}
