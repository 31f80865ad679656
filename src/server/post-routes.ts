// Calls over HTTP. No plugin's hooks run on these routes: they would cost a cached answer a tenth of its time.

import type { FastifyError, FastifyInstance, FastifyReply } from 'fastify'
import type { NodeClient } from '../node/host.ts'
import { weakest } from '../quorum/assured.ts'
import { RequestContext } from '../runtime/request.ts'
import { answerMessage } from './answer-message.ts'
import {
  type Admitted,
  ASSURANCE_HEADER,
  EXPOSED_HEADERS,
  type RequestGuard,
  RPC_URLS,
  type RpcRequest,
  type RpcRoute,
} from './entrance.ts'
import type { AccessControl } from './gate.ts'
import { MAX_BODY_SIZE } from './limits.ts'
import { OVERLOADED, reject } from './reject.ts'
import { sendJson } from './send-json.ts'
import { whenDone } from './when-done.ts'

/** Geth's list. A web page cannot send any of these to another origin without the server's consent. */
const CONTENT_TYPES: string[] = ['application/json', 'application/json-rpc', 'application/jsonrequest']

const HTTP_FAULTS: ReadonlyMap<number | undefined, string> = new Map([
  [413, `request too large: the limit is ${MAX_BODY_SIZE} bytes`],
  [415, 'invalid content type, only application/json is supported'],
])

/** A request that has been let in. */
interface Visit extends Admitted {
  /** From when its body has been read. */
  request: RequestContext | undefined
}

export function addPostRoutes(server: FastifyInstance, guard: RequestGuard): void {
  server.removeAllContentTypeParsers()
  server.addContentTypeParser(CONTENT_TYPES, { parseAs: 'buffer' }, (_, body, done) => done(null, body.toString()))
  server.setErrorHandler(({ statusCode = 400 }: FastifyError, _, reply) =>
    reject(reply, statusCode, HTTP_FAULTS.get(statusCode) ?? 'invalid request'),
  )
  server.decorateRequest('visit', null)
  const onRequest = (request: RpcRequest, reply: FastifyReply, proceed: () => void): void => {
    const visit = letIn(guard, request, reply)
    if (!visit) return
    request.visit = visit
    proceed()
  }
  for (const url of RPC_URLS)
    server.post<RpcRoute>(url, { onRequest }, (request, reply) => answer(guard.access, request, reply))
}

declare module 'fastify' {
  interface FastifyRequest {
    visit: Visit | null
  }
}

/** Before the body is read, so that turning a request away costs next to nothing. */
function letIn(guard: RequestGuard, request: RpcRequest, reply: FastifyReply): Visit | undefined {
  if (!guard.checkOrigin(request, reply)) return undefined
  const { origin } = request.headers
  if (origin)
    reply.headers({
      vary: 'Origin',
      'access-control-allow-origin': origin,
      'access-control-expose-headers': EXPOSED_HEADERS,
    })
  const caller = guard.checkHost(request, reply) && guard.checkKey(request, reply)
  const chain = caller && guard.checkChain(request, reply)
  if (!caller || !chain) return undefined
  const leave = guard.access.enter()
  if (!leave) return shed(chain, reply)
  const visit: Visit = { chain, caller, request: undefined }
  whenDone(reply, () => {
    leave()
    visit.request?.signal.abort()
  })
  return visit
}

/** Counted as one refused call, since its body is not read. */
function shed({ metrics, config }: NodeClient, reply: FastifyReply): undefined {
  metrics.requests.labels(config.name, 'unknown', 'refused').inc()
  reject(reply.header('retry-after', 1), 503, OVERLOADED)
}

async function answer(access: AccessControl, request: RpcRequest, reply: FastifyReply): Promise<void> {
  const visit = request.visit as Visit
  const { chain, caller } = visit
  visit.request = new RequestContext(chain.config.timeout)
  const charge = (calls: number): number => access.charge(caller, calls)
  const { json, outcomes, waitMs } = await answerMessage({ chain, request: visit.request }, request.body ?? '', {
    charge,
  })
  visit.request.signal.abort()
  if (waitMs) return sendJson(reply, 429, json, { 'retry-after': `${Math.ceil(waitMs / 1000)}` })
  const assurance = weakest(outcomes)
  const isRefused = outcomes.length > 0 && outcomes.every((outcome) => outcome === 'refused')
  sendJson(reply, isRefused ? 503 : 200, json, assurance && { [ASSURANCE_HEADER]: assurance })
}
