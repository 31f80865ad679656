import { feeHistoryCall } from '../../execution/call-results.ts'
import { type Assured, agreedHeader } from '../../quorum/assured.ts'
import type { Outcome } from '../../quorum/outcome.ts'
import { Orphaned } from '../../quorum/refusal.ts'
import { TrustedHeader } from '../../verify/block-header.ts'
import { answer, outcomeAnswer } from '../answer.ts'
import { RpcError, SERVER_ERROR } from '../errors.ts'
import { findBlock, requireBlock } from '../find-block.ts'
import { type Method, method } from '../method.ts'
import {
  BadArgument,
  blockNumber,
  blockOrLatest,
  extra,
  list,
  object,
  optional,
  uint64,
  withoutTrailingGaps,
} from '../params.ts'

/** Geth's limits. It cuts a longer history short. */
const MAX_HISTORY = 1024
const MAX_PERCENTILES = 100

/** Upstreams are asked by number, since not every client takes a hash here. Only a client that names a hash is promised that very block. */
export const estimateGas: Method = method(
  [object, blockOrLatest, extra, extra],
  async (services, request, call, id, state, overrides) => {
    const block = await requireBlock(services, request, id)
    const mayBeReorged = typeof id === 'object' && !services.consensus.canonical.isFinal(block.number)
    if (typeof id === 'object' && !(await services.consensus.isCanonical(block, request))) throw new Orphaned(block)
    const params = withoutTrailingGaps([call, block.fields.number, state, overrides])
    const atTip = id === 'latest' && params.length === 2 ? [call] : undefined
    const { calls, localCalls } = services.execution
    const method = 'eth_estimateGas'
    const median = (): Promise<Assured<Outcome<string>>> =>
      calls.estimate({ method, params, atTip, mayBeReorged }, block, request)
    return outcomeAnswer(await localCalls.answer({ method, params: [call, state, overrides], block }, median, request))
  },
)

export function suggestFee(name: string): Method {
  return method([], async ({ consensus, execution }, request) =>
    outcomeAnswer(
      await execution.calls.estimate({ method: name, params: [] }, await consensus.latest(request), request),
    ),
  )
}

export const feeHistory: Method = method(
  [blockCount, blockNumber, optional(percentiles, [])],
  async (services, request, count, id, points) => {
    const { upstreams, consensus, execution } = services
    const newest = await findBlock(services, request, id)
    if (!(newest instanceof TrustedHeader)) {
      const { number } = await consensus.latest(request)
      throw new RpcError(SERVER_ERROR, `request beyond head block: requested ${id}, head ${number}`)
    }
    if (count === 0) return answer(agreedHeader(newest), () => ({ oldestBlock: '0x0', gasUsedRatio: null }))
    const headers = await consensus.heights.range(
      Math.max(0, newest.number - Math.min(count, MAX_HISTORY) + 1),
      newest,
      request,
    )
    const call = feeHistoryCall(headers, points, consensus.canonical.isFinal(newest.number), upstreams.rules)
    return outcomeAnswer(await execution.calls.agree(call, request))
  },
)

/** Geth takes this one in decimal too. */
function blockCount(json: unknown): number {
  const isDecimal = (typeof json === 'string' || typeof json === 'number') && /^\d+$/.test(String(json))
  return isDecimal ? Number(json) : uint64(json)
}

function percentiles(json: unknown): number[] {
  const points = list(json)
  if (!points.every((point) => typeof point === 'number')) throw new BadArgument('percentiles must be numbers')
  const isOutOfPlace = (point: number, index: number): boolean => point < (points[index - 1] ?? 0) || point > 100
  if (points.length > MAX_PERCENTILES || points.some(isOutOfPlace)) {
    throw new RpcError(
      SERVER_ERROR,
      `invalid reward percentile: expected at most ${MAX_PERCENTILES}, rising from 0 to 100`,
    )
  }
  return points
}
