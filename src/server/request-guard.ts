import type { IncomingHttpHeaders } from 'node:http'
import { isIP } from 'node:net'
import type { FastifyReply, FastifyRequest } from 'fastify'
import type { ServerConfig } from '../config/config.ts'
import type { NodeClient } from '../node/host.ts'
import { refusalError } from '../rpc/errors.ts'
import type { AccessControl, Caller } from './access-control.ts'
import type { MessageContext } from './answer-call.ts'
import { reject } from './send-json.ts'
import type { Tracing } from './tracing.ts'

const EXPLAIN_HEADER = 'x-verirpc-explain'
const ATTEST_HEADER = 'x-verirpc-attest'

/** Wallets take a URL and nothing else, so the key may be in the path. */
export const RPC_URLS: readonly string[] = ['/', '/:chain', '/key/:key', '/key/:key/:chain']

export type RpcRoute = {
  Params: { chain?: string; key?: string }
  Querystring: { explain?: unknown; attest?: unknown }
  Body: string | undefined
}
export type RpcRequest = FastifyRequest<RpcRoute>

/** Who sent a request that passed the checks, and the chain that it is for. */
export interface RouteContext extends Pick<MessageContext, 'chain' | 'explains' | 'attests' | 'startSpan'> {
  readonly caller: Caller
  readonly requestId: string
}

/** The checks on a request to one listener, before its body is read. A check that fails sends the rejection. */
export class RequestGuard {
  readonly chains: readonly NodeClient[]
  readonly access: AccessControl
  readonly #listensOn: string
  readonly #tracing: Tracing | undefined

  constructor(chains: readonly NodeClient[], access: AccessControl, listensOn: string, tracing?: Tracing) {
    this.#tracing = tracing
    this.chains = chains
    this.access = access
    this.#listensOn = listensOn
  }

  checkOrigin({ headers }: FastifyRequest, reply: FastifyReply): boolean {
    if (allowsOrigin(headers, this.access.config)) return true
    reject(reply, 403, "this page's origin is not in server.allowedOrigins")
    return false
  }

  checkHost({ headers }: FastifyRequest, reply: FastifyReply): boolean {
    if (allowsHost(headers, this.access.config, this.#listensOn)) return true
    reject(reply, 403, 'this host name is not in server.allowedHosts')
    return false
  }

  checkKey({ params, headers, ip }: RpcRequest, reply: FastifyReply): Caller | undefined {
    const key =
      params.key ?? headers['x-api-key']?.toString() ?? /^bearer +(.+)/i.exec(headers.authorization ?? '')?.[1]
    const caller = this.access.identify(key, ip)
    if (this.access.isAuthorized(caller)) return caller
    reject(reply, 401, 'a valid API key is required')
    return undefined
  }

  checkChain({ params }: RpcRequest, reply: FastifyReply): NodeClient | undefined {
    const { chains } = this
    const chain = params.chain ? findChain(chains, params.chain) : chains[0]
    if (chain) return chain
    // Until every chain's id is known, a numeric route may yet turn out to exist.
    if (/^\d+$/.test(params.chain ?? '') && chains.some(({ upstreams }) => upstreams.chainId === undefined))
      reject(reply, 503, refusalError('the chain id is not agreed yet', 'notReady'))
    else this.notFound(reply)
    return undefined
  }

  /** For a request that has passed. A browser's WebSocket can send no header, so the query will do too. */
  routeOf({ id, headers, query }: RpcRequest, chain: NodeClient, caller: Caller): RouteContext {
    const tracing = this.#tracing
    return {
      chain,
      caller,
      requestId: id,
      explains: isYes(headers[EXPLAIN_HEADER] ?? query.explain),
      attests: isYes(headers[ATTEST_HEADER] ?? query.attest),
      startSpan: tracing && ((method: string) => tracing.start(chain.config.name, method, headers)),
    }
  }

  notFound(reply: FastifyReply): void {
    reject(reply, 404, describeRoutes(this.chains))
  }
}

/** Finds a chain by name or chain id. An id that two chains report without being configured with it finds neither. */
export function findChain(chains: readonly NodeClient[], route: string): NodeClient | undefined {
  const name = route.toLowerCase()
  const named = chains.find(({ config }) => config.name === name || String(config.chainId) === name)
  if (named) return named
  const reporting = chains.filter(({ upstreams }) => String(upstreams.chainId ?? '') === name)
  return reporting.length === 1 ? reporting[0] : undefined
}

export function describeRoutes(chains: readonly NodeClient[]): string {
  return `no chain at this path; the chains are ${chains.map(({ config }) => `/${config.name}`).join(', ')}`
}

function isYes(wish: unknown): boolean {
  return wish !== undefined && /^(|1|true)$/i.test(String(wish))
}

/** Stops DNS rebinding: a name that DNS could point here passes only if listed, or if remote clients are expected. */
function allowsHost({ host }: IncomingHttpHeaders, { allowedHosts }: ServerConfig, listensOn: string): boolean {
  const name = host?.toLowerCase().replace(/:\d*$/, '')
  if (name === undefined || cannotBeRebound(name) || allowedHosts.includes(name)) return true
  return allowedHosts.includes('*') || (allowedHosts.length === 0 && !isLoopback(listensOn))
}

/**
 * Keeps out other sites' pages, whose requests a browser sends to any address, this machine's included. Clients that are
 * not browsers send no `Origin`, or repeat the `Host`.
 */
function allowsOrigin({ origin, host }: IncomingHttpHeaders, config: ServerConfig): boolean {
  if (origin === undefined) return true
  if (config.allowedOrigins.some((allowed) => allowed === '*' || allowed === origin.toLowerCase())) return true
  if (!URL.canParse(origin)) return false
  const url = new URL(origin)
  if (url.protocol.endsWith('-extension:') || isLoopback(url.hostname)) return true
  if (url.host !== host?.toLowerCase()) return false
  return cannotBeRebound(url.hostname) || config.allowedHosts.includes(url.hostname)
}

export function isLoopback(name: string): boolean {
  return /^(localhost|.+\.localhost|127\.\d+\.\d+\.\d+|\[?::1\]?)$/i.test(name)
}

function cannotBeRebound(name: string): boolean {
  return isLoopback(name) || isIP(name.replace(/^\[|\]$/g, '')) !== 0
}
