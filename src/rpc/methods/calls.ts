import { readAccessList, readCallResult, traceReader } from '../../execution/call-results.ts'
import type { VotedCall } from '../../execution/calls.ts'
import type { LocalMethod } from '../../execution/evm/read-call.ts'
import { pinnedCall } from '../../execution/send-at-block.ts'
import type { Assured } from '../../quorum/assured.ts'
import { KNOWN_TRACERS, withSharedKeys } from '../../quorum/json-equivalence.ts'
import type { Outcome } from '../../quorum/outcome.ts'
import { Orphaned } from '../../quorum/refusal.ts'
import { toQuantity } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import type { Call } from '../../upstream/transport.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asPresent, isRecord } from '../../verify/claims.ts'
import { type Answer, answer, outcomeAnswer } from '../answer.ts'
import { RpcError, SERVER_ERROR } from '../errors.ts'
import { requireBlock } from '../find-block.ts'
import { type Method, method, type Services } from '../method.ts'
import {
  type BlockId,
  blockNumber,
  blockOrLatest,
  extra,
  hash,
  list,
  object,
  withKeys,
  withoutTrailingGaps,
} from '../params.ts'
import type { ByBlock } from './blocks.ts'
import { invalidRange } from './logs.ts'

export const ethCall: Method = method(
  [object, blockOrLatest, extra, extra],
  (services, request, call, id, ...overrides) =>
    runOrVote(services, request, id, 'eth_call', [call, ...overrides], readCallResult),
)

export const createAccessList: Method = method([object, blockOrLatest, extra], (services, request, call, id, state) =>
  runOrVote(services, request, id, 'eth_createAccessList', [call, state], readAccessList),
)

export const simulate: Method = method([object, blockOrLatest], (services, request, options, id) =>
  voteAtBlock(services, request, id, 'eth_simulateV1', (pin) => [options, pin]),
)

export const ethConfig: Method = method([], async (services, request) =>
  outcomeAnswer(await voteAtLatest(services, request, { method: 'eth_config', params: [] }, asPresent)),
)

/** `params` are those of the method, without its block. */
async function runOrVote(
  services: Services,
  request: RequestContext,
  id: BlockId,
  name: LocalMethod,
  params: readonly unknown[],
  read: VotedCall['read'],
): Promise<Answer> {
  const block = await requireBlock(services, request, id)
  const vote = (): Promise<Assured<Outcome<string>>> =>
    voteOn(services, request, block, name, (pin) => params.toSpliced(1, 0, pin), read)
  return outcomeAnswer(await services.execution.localCalls.answer({ method: name, params, block }, vote, request))
}

async function voteAtBlock(
  services: Services,
  request: RequestContext,
  id: BlockId,
  name: string,
  paramsWith: (pin: unknown) => unknown[],
): Promise<Answer> {
  return outcomeAnswer(await voteOn(services, request, await requireBlock(services, request, id), name, paramsWith))
}

/** Has a quorum run the call on that very block, named by its hash. */
function voteOn(
  { execution }: Services,
  request: RequestContext,
  block: TrustedHeader,
  name: string,
  paramsWith: (pin: unknown) => unknown[],
  read: VotedCall['read'] = asPresent,
): Promise<Assured<Outcome<string>>> {
  const call = pinnedCall(name, block, (pin) => withoutTrailingGaps(paramsWith(pin)))
  const topic = name.startsWith('eth_') ? 'call' : 'trace'
  return execution.calls.agree({ ...call, topic, read, sharedPart: sharedPartFor(call.params) }, request)
}

/** For a call that names no block. Only upstreams that have reached `latest` are asked. */
export async function voteAtLatest(
  { consensus, execution }: Services,
  request: RequestContext,
  call: Call,
  read?: VotedCall['read'],
): Promise<Assured<Outcome<string>>> {
  const block = await consensus.latest(request)
  return execution.calls.agree({ ...call, topic: 'call', block, read }, request)
}

export const debugTraceCall: Method = method([object, blockOrLatest, extra], (services, request, call, id, options) =>
  voteAtBlock(services, request, id, 'debug_traceCall', (pin) => [call, pin, options]),
)

export const traceCall: Method = method(
  [object, list, blockOrLatest, extra, extra],
  (services, request, call, kinds, id, state, block) =>
    voteAtBlock(services, request, id, 'trace_call', (pin) => [call, kinds, pin, state, block]),
)

export const traceCallMany: Method = method([list, blockOrLatest], (services, request, calls, id) =>
  voteAtBlock(services, request, id, 'trace_callMany', (pin) => [calls, pin]),
)

export const debugTraceBlock: ByBlock = (param) =>
  method([param, extra], async (services, request, id, options) => {
    const block = await requireBlock(services, request, id)
    const params = withoutTrailingGaps([block.hash, options])
    const byNumber = { method: 'debug_traceBlockByNumber', params: params.with(0, block.fields.number) }
    const call = { method: 'debug_traceBlockByHash', params, byNumber, block, sharedPart: sharedPartFor(params) }
    return outcomeAnswer(
      await services.execution.calls.agree({ ...call, topic: 'trace', read: traceReader(block) }, request),
    )
  })

/** For the `trace_` methods of a whole block, which not every client takes a hash for. */
export function traceBlock(name: string): Method {
  return method([blockOrLatest, extra], async (services, request, id, kinds) => {
    const block = await requireBlock(services, request, id)
    return voteOnCanonical(services, request, {
      method: name,
      params: [block.fields.number, kinds],
      block,
      read: traceReader(block),
    })
  })
}

export function traceTransaction(name: string): Method {
  return method([hash, extra], async (services, request, wanted, options) => {
    const found = await services.execution.locator.locate(wanted, request)
    if (!found.position && name.startsWith('trace_')) return answer(found.pending, () => null)
    if (!found.position) throw new RpcError(SERVER_ERROR, 'transaction not found', undefined, found.pending)
    const block = found.position.header
    // `trace_get` gives null for a path that the transaction does not have.
    const read = (reply: unknown): unknown => (name === 'trace_get' && !reply ? null : traceReader(block)(reply))
    return voteOnCanonical(services, request, { method: name, params: [wanted, options], block, read })
  })
}

export const traceFilter: Method = method([traceRange], async (services, request, { filter, fromBlock, toBlock }) => {
  const from = typeof fromBlock === 'number' ? fromBlock : (await requireBlock(services, request, fromBlock)).number
  const block = await requireBlock(services, request, toBlock)
  if (from > block.number) throw invalidRange()
  const params = [{ ...filter, fromBlock: toQuantity(from), toBlock: block.fields.number }]
  return voteOnCanonical(services, request, {
    method: 'trace_filter',
    params,
    block,
    oldestBlock: from,
    read: asPresent,
  })
})

function traceRange(json: unknown): { filter: object; fromBlock: BlockId; toBlock: BlockId } {
  const filter = withKeys(object(json), ['fromBlock', 'toBlock'])
  return {
    filter,
    fromBlock: blockNumber(filter.fromBlock ?? 'earliest'),
    toBlock: blockNumber(filter.toBlock ?? 'latest'),
  }
}

/** A call that cannot name its block by hash is about whatever a node has at that height. An orphan is not found. */
async function voteOnCanonical(
  { consensus, execution }: Services,
  request: RequestContext,
  call: Omit<VotedCall, 'topic'>,
): Promise<Answer> {
  if (!(await consensus.isCanonical(call.block, request))) throw new Orphaned(call.block)
  const params = withoutTrailingGaps(call.params)
  const mayBeReorged = !consensus.canonical.isFinal(call.block.number)
  const sharedPart = sharedPartFor(params)
  return outcomeAnswer(
    await execution.calls.agree({ ...call, params, mayBeReorged, sharedPart, topic: 'trace' }, request),
  )
}

/** A key can be taken for a newer client's only where all those that matter are known. */
function sharedPartFor(params: readonly unknown[]): VotedCall['sharedPart'] {
  const tracers = params.filter(isRecord).map((param) => withKeys(param, ['tracer']).tracer ?? '')
  return tracers.every((tracer) => KNOWN_TRACERS.includes(tracer)) ? withSharedKeys : undefined
}
