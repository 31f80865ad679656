// All requests to the RPC URLs other than a POST: WebSockets, CORS preflights, page views and load balancers' probes.

import cors from '@fastify/cors'
import websocket from '@fastify/websocket'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { MAX_BODY_SIZE } from './json-rpc.ts'
import { type RequestGuard, type RouteContext, RPC_URLS, type RpcRequest, type RpcRoute } from './request-guard.ts'
import { REQUEST_ID_HEADER } from './request-id.ts'
import { EXPOSED_HEADERS, MODE_HEADER, reject } from './send-json.ts'
import { WebSocketConnection } from './websocket-connection.ts'

type SendPage = (request: RpcRequest, reply: FastifyReply) => Promise<FastifyReply>

/** The hooks also guard routes added to `server` later. */
export async function addWebSocketRoutes(
  server: FastifyInstance,
  guard: RequestGuard,
  connections: Set<WebSocketConnection>,
  sendPage: SendPage,
): Promise<void> {
  /** Further header lines for the reply to each. */
  const handshakes = new WeakMap<object, string[]>()
  await server.register(websocket, {
    // The library's own pongs would pile up for a client that pings and does not read.
    options: { maxPayload: MAX_BODY_SIZE, autoPong: false },
    preClose: async () => void (await Promise.all([...connections].map((connection) => connection.shutDown()))),
    // The library has sent its close frame by now; ending the socket here would cut that off.
    errorHandler: () => {},
  })
  server.websocketServer.on('headers', (lines, request) => lines.push(...(handshakes.get(request) ?? [])))
  // After the WebSocket plugin's hook, which closes the socket of a refused handshake; before CORS consents.
  server.addHook('onRequest', (request, reply, next) => {
    if (!guard.checkOrigin(request, reply) || !guard.checkHost(request, reply)) return
    // The plugin would accept a handshake on any route, past the check of keys.
    if (request.ws && !RPC_URLS.includes(request.routeOptions.url ?? '')) guard.notFound(reply)
    else next()
  })
  await server.register(cors, { origin: true, methods: ['POST'], exposedHeaders: EXPOSED_HEADERS, maxAge: 600 })
  // Here and not in the handler, so that no body is read.
  server.addHook('onRequest', (request, reply, next) => (request.is404 ? guard.notFound(reply) : next()))
  server.setNotFoundHandler((_, reply) => guard.notFound(reply))

  const admitted = new WeakMap<FastifyRequest, RouteContext>()
  const onRequest = (request: RpcRequest, reply: FastifyReply, next: () => void): void => {
    const caller = request.ws ? guard.checkKey(request, reply) : undefined
    const chain = (caller || !request.ws) && guard.checkChain(request, reply)
    if (!chain) return
    const isFull = connections.size >= guard.access.config.websocket.maxConnections
    if (caller && isFull) return void reject(reply, 503, 'too many WebSocket connections')
    if (caller)
      handshakes.set(request.raw, [
        `${REQUEST_ID_HEADER}: ${request.id}`,
        ...(chain.config.observe ? [`${MODE_HEADER}: observe`] : []),
      ])
    if (caller) admitted.set(request, guard.routeOf(request, chain, caller))
    next()
  }
  for (const url of RPC_URLS) {
    server.route<RpcRoute>({
      url,
      method: 'GET',
      onRequest,
      // Load balancers probe with an empty GET, which Geth answers.
      handler: (request, reply) =>
        request.headers.accept?.includes('text/html') ? sendPage(request, reply) : reply.send(),
      wsHandler: (socket, request) => {
        const connection = new WebSocketConnection(socket, admitted.get(request) as RouteContext, guard.access)
        connections.add(connection)
        socket.on('close', () => connections.delete(connection))
      },
    })
    const refuse = (_: FastifyRequest, reply: FastifyReply): void =>
      reject(reply.header('allow', 'GET, HEAD, POST'), 405, 'method not allowed')
    server.route({ url, method: ['PUT', 'PATCH', 'DELETE'], onRequest: refuse, handler: refuse })
  }
}
