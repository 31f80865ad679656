import { type ClientOptions, WebSocket } from 'ws'
import { classify } from '../../upstream/classify.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import type { Endpoint, Socket, SocketEvents } from '../../upstream/transports/network.ts'
import { startHeartbeat } from '../heartbeat.ts'
import { DEFAULT_HEADERS } from './http-response.ts'

/**
 * A socket that is silent for two ping intervals is dead, although the OS may not notice for hours. Some nodes answer no
 * ping while they work on a call, so an interval is never shorter than the chain's `timeout`.
 */
const MIN_PING_MS = 10_000

export function openSocket({ url, headers, timeout }: Endpoint, events: SocketEvents, options: ClientOptions): Socket {
  const socket = new WebSocket(url, { ...options, headers: { ...DEFAULT_HEADERS, ...headers } })
  startHeartbeat(socket, Math.max(MIN_PING_MS, timeout), (isAlive) => {
    if (!isAlive) events.onEnd(new CallFailure('timeout'))
  })
  socket.on('open', events.onOpen)
  socket.on('message', events.onMessage)
  socket.on('unexpected-response', (_, { statusCode: status = 500, headers: { 'retry-after': retryAfter } }) =>
    events.onEnd(classify({ status, retryAfter, error: '' })),
  )
  socket.on('error', (error: NodeJS.ErrnoException) =>
    events.onEnd(error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' ? new CallFailure('tooBig') : unreachable(error)),
  )
  socket.on('close', () => events.onEnd())
  return { send: (text: string): void => socket.send(text), close: (): void => socket.terminate() }
}
