import { WebSocket } from 'ws'

/**
 * Pings `socket` every `ms` until it closes. Each time, `onBeat` is told whether the peer has been heard from since the
 * last. Returns a function that records any other sign of life.
 */
export function startHeartbeat(socket: WebSocket, ms: number, onBeat: (isAlive: boolean) => void): () => void {
  let isAlive = true
  const markAlive = (): void => {
    isAlive = true
  }
  const timer = setInterval(() => {
    onBeat(isAlive)
    if (socket.readyState === WebSocket.OPEN) socket.ping()
    isAlive = false
  }, ms).unref()
  for (const event of ['open', 'pong', 'message']) socket.on(event, markAlive)
  socket.on('close', () => clearInterval(timer))
  return markAlive
}
