import { IncomingMessage } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { Server as TlsServer } from 'node:tls'
import { type FastifyInstance, type FastifyReply, fastify } from 'fastify'
import type { ServerConfig } from '../config/config.ts'
import type { NodeClient } from '../node/host.ts'
import type { PrometheusMetrics } from '../node/metrics.ts'
import type { Telemetry } from '../runtime/telemetry.ts'
import { AccessControl } from './access-control.ts'
import type { Certificate } from './certificate.ts'
import { MAX_BODY_SIZE } from './json-rpc.ts'
import { ListenError } from './listen-error.ts'
import { addOpsRoutes } from './ops-routes.ts'
import { servePipelinedInTurn } from './pipelining.ts'
import { addPostRoutes } from './post-routes.ts'
import { RequestGuard, type RpcRequest, type RpcRoute } from './request-guard.ts'
import { requestIdOf } from './request-id.ts'
import { reject } from './send-json.ts'
import type { Tracing } from './tracing.ts'
import type { WebSocketConnection } from './websocket-connection.ts'
import { addWebSocketRoutes } from './websocket-routes.ts'

const BODY_TIMEOUT_MS = 30_000
const MAX_KEY_LENGTH = 256
/** How often a server that is shutting down closes its idle connections. */
const SWEEP_MS = 50
/** Sockets are destroyed after this long without a request: enough for WebSockets' close handshakes. */
const IDLE_MS = 1500
/** The longest wait for a slow client. With `shutdownDelay`, it fits in the 30 s that Kubernetes allows. */
const MAX_DRAIN_MS = 20_000

export interface RunningServer {
  readonly url: string
  readonly opsUrl: string
  /** Takes new keys and access rules. Only a client whose key is gone is disconnected. */
  reconfigure(config: ServerConfig): void
  /** Turns readiness off, and lets the requests under way finish. */
  close(): Promise<void>
}

export async function listen(
  config: ServerConfig,
  chains: readonly NodeClient[],
  { log, metrics }: Telemetry<PrometheusMetrics>,
  tracing?: Tracing,
): Promise<RunningServer> {
  const access = new AccessControl(config)
  const connections = new Set<WebSocketConnection>()
  const certificate = config.tls && new (await import('./certificate.ts')).Certificate(config.tls)
  const rpc = createServer(access, certificate?.pem)
  const ops = config.opsPort === undefined ? rpc : createServer(access)
  const stopFollowing = certificate?.follow(rpc.server as unknown as TlsServer, log)
  if (certificate) metrics.watchCertificate(() => certificate.expiresAt)
  const sendPage = async (request: RpcRequest, reply: FastifyReply, isOnRpcPort = true): Promise<FastifyReply> => {
    const rpcUrl = config.publicUrl ?? (isOnRpcPort ? undefined : urlOf(rpc, config.host, request.hostname))
    const page = await import('./page/send-page.ts')
    return page.sendPage(request, reply, { guard, rpcUrl, showsStatus: ops === rpc || !isOnRpcPort })
  }
  const guard = new RequestGuard(chains, access, config.host, tracing)
  // Two scopes, so that the plugins of the second do not reach the first.
  rpc.register(async (scope) => addPostRoutes(scope, guard))
  rpc.register(async (scope) => {
    await addWebSocketRoutes(scope, guard, connections, sendPage)
    if (ops === rpc) addOpsRoutes(scope, guard, metrics)
  })
  if (ops !== rpc) {
    const opsGuard = new RequestGuard(chains, access, config.opsHost ?? config.host)
    ops.addHook('onRequest', (request, reply, next) => void (opsGuard.checkHost(request, reply) && next()))
    for (const url of ['/', '/:chain']) ops.get<RpcRoute>(url, (request, reply) => sendPage(request, reply, false))
    addOpsRoutes(ops, opsGuard, metrics)
  }

  const drains = [...new Set([rpc, ops])].map((server) => prepareDrain(server, access))
  const stop = async (): Promise<void> => {
    stopFollowing?.()
    for (const drain of drains) await drain()
  }
  const close = async (): Promise<void> => {
    access.isClosing = true
    // A load balancer goes on sending until it has seen `/readyz` fail.
    if (config.shutdownDelay > 0) await sleep(config.shutdownDelay)
    await stop()
  }
  const reconfigure = (next: ServerConfig): void => {
    access.reconfigure(next)
    for (const connection of connections) connection.closeIfRevoked()
  }
  try {
    const url = await bind(rpc, config, 'host', 'port')
    const opsUrl = ops === rpc ? url : await bind(ops, config, config.opsHost ? 'opsHost' : 'host', 'opsPort')
    return { url, opsUrl, reconfigure, close }
  } catch (error) {
    await stop()
    throw error
  }
}

/** Node takes any `Upgrade` header for an upgrade, and Java's HTTP client offers `h2c` with every POST. */
class WebSocketAwareMessage extends IncomingMessage {
  declare wantsUpgrade: boolean

  get upgrade(): boolean {
    if (!this.wantsUpgrade || this.method === 'POST') return false
    return this.method === 'CONNECT' || this.headers.upgrade?.toLowerCase() === 'websocket'
  }

  set upgrade(value: boolean) {
    this.wantsUpgrade = value
  }
}

function createServer(access: AccessControl, pem?: Certificate['pem']): FastifyInstance {
  const { trustedProxies } = access.config
  const http = { IncomingMessage: WebSocketAwareMessage as typeof IncomingMessage }
  const server = fastify({
    http,
    ...(pem && { https: { ...http, ...pem } }),
    trustProxy: trustedProxies.length > 0 && [...trustedProxies],
    genReqId: requestIdOf,
    bodyLimit: MAX_BODY_SIZE,
    requestTimeout: BODY_TIMEOUT_MS,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_KEY_LENGTH },
    // Fastify's own reply would quote the path, which may hold a key.
    frameworkErrors: (_error, { raw }, reply) => {
      // Node has let go of a handshake's socket, and the WebSocket plugin has not seen it.
      reply.raw.once('finish', () => raw.socket.destroySoon())
      reject(reply.header('connection', 'close'), 400, 'invalid request')
    },
  })
  servePipelinedInTurn(server, access)
  return server
}

async function bind(
  server: FastifyInstance,
  config: ServerConfig,
  hostKey: 'host' | 'opsHost',
  portKey: 'port' | 'opsPort',
): Promise<string> {
  const { [hostKey]: host = '', [portKey]: port = 0 } = config
  await server.listen({ host, port }).catch(({ code }: NodeJS.ErrnoException) => {
    if (code === 'EADDRINUSE') throw new ListenError([portKey], `${port} is in use on ${host}; expected a free port`)
    if (code === 'EACCES') throw new ListenError([portKey], `${port} needs privileges; expected a port above 1023`)
    throw new ListenError([hostKey], `cannot listen on ${host} (${code}); expected an address of this machine`)
  })
  return urlOf(server, host)
}

/** The server's URL. `reachedAs`, the name that a request used, replaces a wildcard address. */
function urlOf({ server }: FastifyInstance, host: string, reachedAs?: string): string {
  const name = reachedAs && ['0.0.0.0', '::'].includes(host) ? reachedAs : host.includes(':') ? `[${host}]` : host
  return `${server instanceof TlsServer ? 'https' : 'http'}://${name}:${(server.address() as AddressInfo | null)?.port}`
}

/**
 * Returns the function that closes a server once its calls are answered. Node alone would wait for a kept-alive
 * connection that was busy at the start, for one that never sent anything, and for one stuck in a handshake.
 */
function prepareDrain(server: FastifyInstance, access: AccessControl): () => Promise<void> {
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
