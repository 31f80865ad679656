// How the library reaches providers outside Node: by `fetch` and `WebSocket`.
import type { Lane } from '../runtime/request.ts'
import { CallFailure } from '../upstream/failure.ts'
import type {
  Endpoint,
  HttpConnection,
  HttpRequest,
  HttpResponse,
  Network,
  OpenSocket,
  Socket,
  SocketEvents,
} from '../upstream/transports/network.ts'
import { optionError } from './options.ts'

export const webNetwork: Network = { openHttp, socketOpener }

function openHttp({ url }: Endpoint): HttpConnection {
  return {
    async request({ path, ...request }: HttpRequest, _: Lane, signal: AbortSignal): Promise<HttpResponse> {
      signal.throwIfAborted()
      // `fetch` takes only the browser's own kind of signal.
      const controller = new AbortController()
      const abort = (): void => controller.abort()
      const stopListening = (): void => signal.removeEventListener('abort', abort)
      signal.addEventListener('abort', abort)
      const init = {
        ...request,
        signal: controller.signal,
        redirect: 'error',
        credentials: 'omit',
      } as const
      const { status, headers, body } = await fetch(url.origin + path, init).catch(() => {
        stopListening()
        // A browser tells a script no more than that.
        throw new CallFailure('unreachable', { code: 'no connection, or blocked by CORS or CSP' })
      })
      return { status, retryAfter: headers.get('retry-after') ?? undefined, body: chunksOf(body, stopListening) }
    },
  }
}

/** Safari cannot loop over a stream. */
async function* chunksOf(body: ReadableStream<Uint8Array> | null, onEnd: () => void): AsyncGenerator<Uint8Array> {
  const reader = body?.getReader()
  try {
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) yield read.value
  } finally {
    onEnd()
    reader?.cancel().catch(() => {})
  }
}

/** A browser has no pings, so a dead socket is noticed by its unanswered calls. */
function socketOpener({ url, headers }: Endpoint): OpenSocket {
  if (Object.keys(headers).length > 0)
    throw optionError('upstreams', 'a browser sends no headers, user or password on a WebSocket; use an https URL')
  return (maxMessageSize: number, events: SocketEvents): Socket => {
    const socket = connect(url)
    socket.binaryType = 'arraybuffer'
    socket.onopen = events.onOpen
    socket.onclose = (): void => events.onEnd()
    socket.onmessage = ({ data }: MessageEvent): void => {
      const bytes = typeof data === 'string' ? new TextEncoder().encode(data) : new Uint8Array(data)
      if (bytes.length > maxMessageSize) events.onEnd(new CallFailure('tooBig'))
      else events.onMessage(bytes)
    }
    return socket
  }
}

/** It throws for a `ws` URL on an https page, with a message that may quote the URL. */
function connect(url: URL): WebSocket {
  try {
    return new WebSocket(url)
  } catch {
    throw new CallFailure('unreachable', { code: 'blocked by the browser' })
  }
}
