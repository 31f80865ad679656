// Calls over HTTP. No plugin's hooks run on these routes: they would cost a cached answer a tenth of its time.

import { TLSSocket } from 'node:tls'
import type { FastifyError, FastifyInstance, FastifyReply } from 'fastify'
import { weakest } from '../quorum/assured.ts'
import { RequestContext } from '../runtime/request.ts'
import { answerMessage, MAX_BODY_SIZE, readMessage } from './json-rpc.ts'
import { type RequestGuard, type RouteContext, RPC_URLS, type RpcRequest, type RpcRoute } from './request-guard.ts'
import { SendAccount } from './send-budget.ts'
import {
  ASSURANCE_HEADER,
  BASIS_HEADER,
  EXPOSED_HEADERS,
  MODE_HEADER,
  OVERLOADED,
  reject,
  SIGNATURE_HEADER,
  sendJson,
} from './send-json.ts'

/** Geth's list. A web page cannot send any of these to another origin without the server's consent. */
const CONTENT_TYPES: string[] = ['application/json', 'application/json-rpc', 'application/jsonrequest']

const HTTP_ERRORS: ReadonlyMap<number | undefined, string> = new Map([
  [413, `request too large: the limit is ${MAX_BODY_SIZE} bytes`],
  [415, 'invalid content type, only application/json is supported'],
])

interface PostState {
  readonly route: RouteContext
  readonly freeSlot: () => void
  readonly account: SendAccount
  /** Set once the body has been read. */
  context: RequestContext | undefined
}

declare module 'fastify' {
  interface FastifyRequest {
    postState: PostState | null
  }
}

export function addPostRoutes(server: FastifyInstance, guard: RequestGuard): void {
  server.removeAllContentTypeParsers()
  server.addContentTypeParser(CONTENT_TYPES, { parseAs: 'buffer' }, (_, body, done) => done(null, body.toString()))
  server.setErrorHandler(({ statusCode = 400 }: FastifyError, _, reply) =>
    reject(reply, statusCode, HTTP_ERRORS.get(statusCode) ?? 'invalid request'),
  )
  server.decorateRequest('postState', null)
  const onRequest = (request: RpcRequest, reply: FastifyReply, next: () => void): void => {
    request.postState = admit(guard, request, reply)
    if (request.postState) next()
  }
  for (const url of RPC_URLS)
    server.post<RpcRoute>(url, { onRequest }, (request, reply) => answer(guard, request, reply))
}

/** Runs before the body is read, so that a rejection costs next to nothing. Null if the request was rejected. */
function admit(guard: RequestGuard, request: RpcRequest, reply: FastifyReply): PostState | null {
  if (!guard.checkOrigin(request, reply)) return null
  const { origin } = request.headers
  if (origin)
    reply.headers({
      vary: 'Origin',
      'access-control-allow-origin': origin,
      'access-control-expose-headers': EXPOSED_HEADERS,
    })
  const caller = guard.checkHost(request, reply) && guard.checkKey(request, reply)
  const chain = caller && guard.checkChain(request, reply)
  if (!caller || !chain) return null
  if (chain.config.observe) reply.header(MODE_HEADER, 'observe')
  const freeSlot = guard.access.acquireSlot()
  if (!freeSlot) {
    // The body is not read, so the whole request counts as one refused call.
    chain.metrics.requests.labels(chain.config.name, 'unknown', 'refused').inc()
    reject(reply.header('retry-after', 1), 503, OVERLOADED)
    return null
  }
  const account = new SendAccount(guard.access.sendBudget, (reason) => {
    chain.log.warn({ reason, requestId: request.id }, 'dropped a client')
    // A plain close would leave the unread bytes with the kernel.
    // Node cannot reset a TLS socket.
    if (request.socket instanceof TLSSocket) request.socket.destroy()
    else request.socket.resetAndDestroy()
  })
  const state: PostState = { route: guard.routeOf(request, chain, caller), freeSlot, account, context: undefined }
  reply.raw.on('close', () => {
    freeSlot()
    account.close()
    state.context?.signal.abort()
  })
  return state
}

async function answer({ access }: RequestGuard, { postState, body }: RpcRequest, reply: FastifyReply): Promise<void> {
  const state = postState as PostState
  const { route, freeSlot, account } = state
  const { chain, caller, requestId, explains, attests, startSpan } = route
  const request = new RequestContext(chain.config.timeout)
  request.id = requestId
  state.context = request
  const throttle = (calls: number): number => access.throttle(caller, calls)
  const reserve = (size: number, mustFit: boolean): boolean => account.reserve(size, mustFit)
  try {
    const context = { chain, request, key: access.settingsOf(caller), explains, attests, startSpan, throttle, reserve }
    const { json, outcomes, basis, attestation, status, waitMs } = await answerMessage(context, readMessage(body ?? ''))
    request.signal.abort()
    // From here on the reply costs only memory, which the account bounds.
    freeSlot()
    if (waitMs) return await sendJson(reply, account, 429, json, { 'retry-after': `${Math.ceil(waitMs / 1000)}` })
    const assurance = weakest(outcomes)
    const labels = basis
      ? { [ASSURANCE_HEADER]: assurance, [BASIS_HEADER]: basis }
      : assurance && { [ASSURANCE_HEADER]: assurance }
    // Without its two long parts, since proxies limit the size of headers.
    if (attestation && !attestation.unsigned)
      reply.header(SIGNATURE_HEADER, JSON.stringify({ ...attestation, header: undefined, request: undefined }))
    await sendJson(reply, account, status, json, labels)
  } catch (error) {
    chain.log.error({ err: error, requestId }, 'a request failed through a fault in verirpc')
    reply.hijack().raw.destroy()
  }
}
