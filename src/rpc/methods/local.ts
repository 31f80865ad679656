// Answered from what verirpc itself knows.

import { fromHex, keccakHex, toQuantity } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { VERSION } from '../../runtime/version.ts'
import { proveHeader } from '../../verify/proven.ts'
import { answer, localAnswer } from '../answer.ts'
import { type Method, method, type Services } from '../method.ts'
import { bytes } from '../params.ts'

export const headNumber: Method = method([], async ({ consensus }, request) =>
  answer(proveHeader(await consensus.latest(request)), ({ fields }) => fields.number),
)
export const ethChainId: Method = local(async ({ consensus }, request) =>
  toQuantity(await consensus.head.chainId(request)),
)
export const networkId: Method = local(async ({ consensus }, request) => String(await consensus.head.chainId(request)))
export const listening: Method = local(async () => true)
export const accounts: Method = local(async () => [])
export const clientVersion: Method = local(async () => `verirpc/v${VERSION}`)
export const sha3: Method = method([bytes], async (_services, _request, input) =>
  localAnswer(keccakHex(fromHex(input))),
)

/** Load balancers take `false` for health, so without a confirmed head it is refused. */
export const syncing: Method = local(({ consensus }, request) => consensus.latest(request).then(() => false))

export const peerCount: Method = local(async ({ upstreams }) =>
  toQuantity(upstreams.all.filter((upstream) => upstreams.isMember(upstream) && !upstream.problem).length),
)

function local(read: (services: Services, request: RequestContext) => Promise<string | boolean | []>): Method {
  return method([], async (services, request) => localAnswer(await read(services, request)))
}
