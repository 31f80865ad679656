// All that reaches the RPC URLs beside a POST: WebSockets, a browser's preflight and visit, and a load balancer's probe.
import cors from '@fastify/cors'
import websocket from '@fastify/websocket'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import {
  type Admitted,
  EXPOSED_HEADERS,
  type RequestGuard,
  RPC_URLS,
  type RpcRequest,
  type RpcRoute,
} from './entrance.ts'
import { describeRoutes } from './find-chain.ts'
import { MAX_BODY_SIZE } from './limits.ts'
import { reject } from './reject.ts'
import type { Sockets } from './sockets.ts'

type SendPage = (request: FastifyRequest, reply: FastifyReply) => FastifyReply

/** Its hooks also guard whatever routes are added to `server` later. `sendPage` is given where the status page shares it. */
export async function addSocketRoutes(
  server: FastifyInstance,
  guard: RequestGuard,
  sockets: Sockets,
  sendPage: SendPage | undefined,
): Promise<void> {
  const notFound = (reply: FastifyReply): void => reject(reply, 404, describeRoutes(guard.chains))
  await server.register(websocket, {
    options: { maxPayload: MAX_BODY_SIZE },
    preClose: () => sockets.closeAll(),
    // The library has sent its close frame by now; ending the socket here would cut that off.
    errorHandler: () => {},
  })
  // After the WebSocket plugin's hook, which closes the socket of a refused handshake; before CORS consents.
  server.addHook('onRequest', (request, reply, proceed) => {
    if (!guard.checkOrigin(request, reply) || !guard.checkHost(request, reply)) return
    // The plugin would accept a handshake on any route, past the check of keys.
    if (request.ws && !RPC_URLS.includes(request.routeOptions.url ?? '')) notFound(reply)
    else proceed()
  })
  await server.register(cors, { origin: true, methods: ['POST'], exposedHeaders: EXPOSED_HEADERS, maxAge: 600 })
  // Here and not in the handler, so that no body is read.
  server.addHook('onRequest', (request, reply, proceed) => (request.is404 ? notFound(reply) : proceed()))
  server.setNotFoundHandler((_, reply) => notFound(reply))

  const admitted = new WeakMap<FastifyRequest, Admitted>()
  const onRequest = (request: RpcRequest, reply: FastifyReply, proceed: () => void): void => {
    const caller = request.ws ? guard.checkKey(request, reply) : undefined
    const chain = (caller || !request.ws) && guard.checkChain(request, reply)
    if (!chain) return
    if (caller && sockets.isFull) return void reject(reply, 503, 'too many WebSocket connections')
    if (caller) admitted.set(request, { chain, caller })
    proceed()
  }
  for (const url of RPC_URLS) {
    server.route<RpcRoute>({
      url,
      method: 'GET',
      onRequest,
      // Load balancers probe with an empty GET, which Geth answers.
      handler: (request, reply) =>
        sendPage && request.headers.accept?.includes('text/html') ? sendPage(request, reply) : reply.send(),
      wsHandler: (socket, request) => sockets.accept(socket, admitted.get(request) as Admitted),
    })
    const refuse = (_: FastifyRequest, reply: FastifyReply): void =>
      reject(reply.header('allow', 'GET, HEAD, POST'), 405, 'method not allowed')
    server.route({ url, method: ['PUT', 'PATCH', 'DELETE'], onRequest: refuse, handler: refuse })
  }
}
