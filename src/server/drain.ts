import type { Socket } from 'node:net'
import type { FastifyInstance } from 'fastify'
import type { AccessControl } from './access-control.ts'

const SWEEP_MS = 50
/** Sockets are destroyed after this long without a request: enough for WebSockets' close handshakes. */
const IDLE_MS = 1500
/** The longest wait for a slow client. With `shutdownDelay`, it fits in the 30 s that Kubernetes allows. */
const MAX_DRAIN_MS = 20_000

/**
 * Returns the function that closes a server once its calls are answered. Node alone would wait for a kept-alive
 * connection that was busy at the start, for one that never sent anything, and for one stuck in a handshake.
 */
export function prepareDrain(server: FastifyInstance, access: AccessControl): () => Promise<void> {
  const sockets = new Set<Socket>()
  server.server.on('connection', (socket: Socket) => {
    sockets.add(socket)
    socket.once('close', () => sockets.delete(socket))
  })
  return async () => {
    let busyAt = performance.now()
    const deadline = busyAt + MAX_DRAIN_MS
    const sweep = (): void => {
      const now = performance.now()
      if (!access.isIdle) busyAt = now
      if (now > Math.min(deadline, busyAt + IDLE_MS)) for (const socket of sockets) socket.destroy()
      else if (access.isIdle) server.server.closeAllConnections()
      else server.server.closeIdleConnections()
    }
    const sweeper = setInterval(sweep, SWEEP_MS)
    await server.close().finally(() => clearInterval(sweeper))
  }
}
