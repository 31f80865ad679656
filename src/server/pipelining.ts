import type { FastifyInstance } from 'fastify'
import type { AccessControl } from './access-control.ts'
import { OVERLOADED, reject } from './send-json.ts'

/**
 * Starts a pipelined request only when the reply before it has left, as Geth does. Node would start them all at once,
 * and hold every reply for a client that reads none. `maxRequests` more may wait, without a slot.
 */
export function servePipelinedInTurn(server: FastifyInstance, access: AccessControl): void {
  let waiting = 0
  server.addHook('onRequest', ({ raw: request }, reply, next) => {
    if (reply.raw.socket) return next()
    // Node stops reading from a connection once such refusals pile up.
    if (waiting >= access.config.maxRequests) return reject(reply.header('retry-after', 1), 503, OVERLOADED)
    waiting++
    const stopWaiting = (): void => void waiting--
    request.once('close', stopWaiting)
    reply.raw.once('socket', () => {
      if (request.destroyed) return
      request.off('close', stopWaiting)
      stopWaiting()
      // Node has yet to finish handing the socket over.
      process.nextTick(() => request.socket.destroyed || next())
    })
  })
}
