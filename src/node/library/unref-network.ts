// Sockets that do not hold the process open. `fetch` and undici have none, and importing undici sets a global.
import type { ClientRequest } from 'node:http'
import type { Lane } from '../../runtime/request.ts'
import { CallFailure } from '../../upstream/failure.ts'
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
import { DEFAULT_HEADERS, responseOf } from '../network/http-response.ts'

export const unrefNetwork: Network = { openHttp, socketOpener }

function openHttp({ url }: Endpoint): HttpConnection {
  // From Node 22 on, an `import` of `node:http` loads undici too.
  const { request: open } =
    url.protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http')
  return {
    request: ({ method, path, headers, body }: HttpRequest, _: Lane, signal: AbortSignal): Promise<HttpResponse> =>
      new Promise((resolve, reject) => {
        const request = open(url, { method, path, headers: { ...DEFAULT_HEADERS, ...headers }, signal })
        request.on('response', (response) =>
          resolve(responseOf(response.statusCode as number, response.headers, response)),
        )
        unref(request).on('error', reject).end(body)
      }),
  }
}

/** `ws` is loaded on first use: it cannot be loaded at all in some bundles. */
function socketOpener(endpoint: Endpoint): OpenSocket {
  const finishRequest = (request: ClientRequest): void => void unref(request).end()
  return (maxPayload: number, events: SocketEvents): Socket => {
    const opened = import('../network/open-socket.ts')
      .then(({ openSocket }) => openSocket(endpoint, events, { maxPayload, finishRequest }))
      .catch(() => events.onEnd(new CallFailure('unreachable', { code: 'the ws package did not load' })))
    return {
      send: (text: string): void => void opened.then((socket) => socket?.send(text)),
      close: (): void => void opened.then((socket) => socket?.close()),
    }
  }
}

function unref(request: ClientRequest): ClientRequest {
  return request.on('socket', (socket) => socket.unref())
}
