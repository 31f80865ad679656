// The first step of `verirpc check`: which upstreams answer, on which chain, and how far each lags.

import type { ChainConfig } from '../../config/config.ts'
import { type Fault, isFailure } from '../../upstream/failure.ts'
import type { ValueOrFault } from '../../upstream/upstream.ts'
import { asCount, asRecord } from '../../verify/claims.ts'
import type { CheckReport } from './report.ts'
import { type UpstreamProbe, valueIn } from './upstream-probe.ts'

/** Hashes are compared this far below the lowest tip, since honest nodes may differ at the tip itself. */
const REORG_MARGIN = 2

interface LatestBlock {
  readonly number: number
  readonly timestamp: number
}

export interface TipStatus {
  readonly probe: UpstreamProbe
  readonly chainId: number | null
  /** Only for an upstream on the right chain. */
  readonly tip: LatestBlock | null
  readonly lag: number | null
  readonly problem: string | null
}

export interface TipComparison extends Pick<CheckReport, 'chainId' | 'commonHeight'> {
  readonly statuses: readonly TipStatus[]
}

export async function compareTips(config: ChainConfig, probes: readonly UpstreamProbe[]): Promise<TipComparison> {
  const ids = await Promise.all(probes.map(async (probe) => ({ probe, id: await probe.send(asCount, 'eth_chainId') })))
  const chainId = config.chainId ?? plurality(ids.map(({ probe, id }) => [probe.upstream.operator, valueIn(id)]))
  // All tips are fetched at one moment, or a slow upstream would make the others seem to lag.
  const fetched = await Promise.all(ids.map(({ probe, id }) => fetchTip(probe, id, chainId)))
  const tips = fetched.flatMap(({ tip }) => tip ?? []).sort((a, b) => b.number - a.number)
  // The median tip, so that one upstream's claim cannot make the others seem to lag either.
  const head = tips[Math.floor((tips.length - 1) / 2)]
  if (!head) return { chainId, commonHeight: null, statuses: fetched }

  const isStale = ({ number, timestamp }: LatestBlock): boolean =>
    number < head.number && (head.timestamp - timestamp) * 1000 > config.maxHeadAge
  const statuses = fetched.map((status): TipStatus => {
    if (!status.tip) return status
    const lag = Math.max(0, head.number - status.tip.number)
    const problem = isStale(status.tip) ? `is ${lag} blocks behind. Let it catch up, or replace it` : null
    return { ...status, lag, problem }
  })
  const lowest = Math.min(...tips.filter((tip) => !isStale(tip)).map(({ number }) => number))
  return { chainId, commonHeight: lowest > REORG_MARGIN ? lowest - REORG_MARGIN : lowest, statuses }
}

async function fetchTip(probe: UpstreamProbe, id: ValueOrFault<number>, expected: number | null): Promise<TipStatus> {
  const blank = { probe, chainId: valueIn(id), tip: null, lag: null, problem: null }
  if ('fault' in id) return { ...blank, problem: adviceFor(id.fault) }
  if (expected === null)
    return { ...blank, problem: `is on chain ${id.value}, and as many are on another. Set chainId` }
  if (id.value !== expected) return { ...blank, problem: `is on chain ${id.value}, not ${expected}. Correct its url` }
  const tip = await probe.send(readTip, 'eth_getBlockByNumber', 'latest', false)
  return 'fault' in tip ? { ...blank, problem: adviceFor(tip.fault) } : { ...blank, tip: tip.value }
}

function readTip(reply: unknown): LatestBlock {
  const { number, timestamp } = asRecord(reply, 'the block')
  return { number: asCount(number, 'number'), timestamp: asCount(timestamp, 'timestamp') }
}

function adviceFor(fault: Fault): string {
  if (isFailure(fault, 'denied')) return `${fault.message}. Check its key, headers and plan`
  if (isFailure(fault, 'rateLimited')) return `${fault.message}. Check its plan, and set rateLimit`
  return `${fault.message}. Check its url, or replace it`
}

/** The value that more operators give than any other. Null on a tie, and null casts no vote. */
export function plurality<T>(votes: readonly (readonly [operator: string, value: T | null])[]): T | null {
  const voters = new Map<T, Set<string>>()
  for (const [operator, value] of votes) {
    if (value !== null) voters.set(value, (voters.get(value) ?? new Set<string>()).add(operator))
  }
  const [first, second] = [...voters].sort(([, a], [, b]) => b.size - a.size)
  return first && first[1].size !== second?.[1].size ? first[0] : null
}
