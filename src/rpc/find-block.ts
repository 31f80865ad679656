import type { Content } from '../execution/prefetcher.ts'
import { type Assured, agreedHeader, derive } from '../quorum/assured.ts'
import type { RequestContext } from '../runtime/request.ts'
import { TrustedHeader } from '../verify/block-header.ts'
import { proveHeader } from '../verify/proven.ts'
import { type Answer, answer } from './answer.ts'
import { RpcError, SERVER_ERROR } from './errors.ts'
import { type Method, method, type Services } from './method.ts'
import type { BlockId, Params } from './params.ts'

/** The header, or the null that stands for no such block: the head shows that for a height, and a quorum for a hash. */
export async function findBlock(
  { consensus }: Services,
  request: RequestContext,
  id: BlockId,
): Promise<TrustedHeader | Assured<null>> {
  if (typeof id !== 'object') {
    const header = await consensus.header(id, request)
    if (!header && typeof id !== 'number') throw new RpcError(SERVER_ERROR, `${id} block not found`)
    if (header?.isSkipped) return derive(agreedHeader(header.atOrBelow), () => null)
    return header ?? derive(proveHeader(consensus.canonical.head as TrustedHeader), () => null)
  }
  const found = await consensus.headerByHash(id.hash, request)
  if (found instanceof TrustedHeader && id.requireCanonical && !(await consensus.isCanonical(found, request)))
    throw new RpcError(SERVER_ERROR, 'hash is not currently canonical')
  return found
}

export async function requireBlock(services: Services, request: RequestContext, id: BlockId): Promise<TrustedHeader> {
  const found = await findBlock(services, request, id)
  if (found instanceof TrustedHeader) return found
  if (typeof id === 'object') throw new RpcError(SERVER_ERROR, 'header for hash not found', undefined, found)
  throw new RpcError(SERVER_ERROR, 'header not found')
}

export const HEADER_ONLY = (): undefined => undefined

/**
 * For a method whose first parameter is a block, and which answers null if there is no such block. `contentOf` says
 * what the handler will read, so that it can be fetched ahead.
 */
export function blockMethod<Args extends unknown[]>(
  params: Params<[BlockId, ...Args]>,
  contentOf: (...args: Args) => Content | undefined,
  handler: (services: Services, request: RequestContext, header: TrustedHeader, ...args: Args) => Promise<Answer>,
): Method {
  return method<[BlockId, ...Args]>(params, async (services, request, id, ...args) => {
    const { blocks, prefetcher } = services.execution
    const content = contentOf(...args)
    const found = await blocks.proven.resolveHeaderOrShed(id, request, () => {
      if (content && typeof id !== 'string')
        prefetcher.duringVote(typeof id === 'number' ? id : id.hash, content, request)
      return findBlock(services, request, id)
    })
    if (!(found instanceof TrustedHeader)) return answer(found)
    if (content) prefetcher.noteRead(content, found)
    return handler(services, request, found, ...args)
  })
}
