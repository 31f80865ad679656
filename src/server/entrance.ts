import type { FastifyReply, FastifyRequest } from 'fastify'
import type { NodeClient } from '../node/host.ts'
import { refusalError } from '../rpc/errors.ts'
import { allowsHost, allowsOrigin } from './browsers.ts'
import { describeRoutes, findChain } from './find-chain.ts'
import type { AccessControl, Caller } from './gate.ts'
import { reject } from './reject.ts'

/** Wallets take a URL and nothing else, so the key may be in the path. */
export const RPC_URLS: readonly string[] = ['/', '/:chain', '/key/:key', '/key/:key/:chain']
export const ASSURANCE_HEADER = 'x-verirpc-assurance'
export const EXPOSED_HEADERS: string = `${ASSURANCE_HEADER}, retry-after`

export type RpcRoute = { Params: { chain?: string; key?: string }; Body: string | undefined }
export type RpcRequest = FastifyRequest<RpcRoute>

export interface Admitted {
  readonly chain: NodeClient
  readonly caller: Caller
}

/** The checks on a request to one listener, before its body is read. One that fails has also sent the rejection. */
export class RequestGuard {
  readonly chains: readonly NodeClient[]
  readonly access: AccessControl
  readonly #listensOn: string

  constructor(chains: readonly NodeClient[], access: AccessControl, listensOn: string) {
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
    if (this.access.admits(caller)) return caller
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
    else reject(reply, 404, describeRoutes(chains))
    return undefined
  }
}
