// An upstream's limits, each from a short ladder of probes. Every figure is one that was seen to work.

import { toQuantity } from '../../runtime/bytes.ts'
import { isFailure } from '../../upstream/failure.ts'
import { asList, asRecord } from '../../verify/claims.ts'
import type { Candidate } from './candidate.ts'
import type { Depth } from './report.ts'

/** An address with no code, and so with no logs: only the range can make a query too big. */
export const NOBODY = '0x000000000000000000000000000000000000dead'

const TIMINGS = 3
const DEPTHS: readonly number[] = [10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 0]
const RANGES: readonly number[] = [10_000, 5000, 2000, 1000, 500, 100, 50, 10, 1]

/** The median of a few cheap calls, on a connection that is already open. */
export async function latencyOf(candidate: Candidate): Promise<number | null> {
  const timings: number[] = []
  while (timings.length < TIMINGS) {
    await candidate.awaitTurn()
    const start = performance.now()
    if ('fault' in (await candidate.probe(String, 'eth_blockNumber'))) break
    timings.push(Math.round(performance.now() - start))
  }
  return timings.sort((a, b) => a - b)[Math.floor(timings.length / 2)] ?? null
}

export function blockHistoryOf(candidate: Candidate, height: number): Promise<Depth> {
  return depthOf(height, (block) => candidate.probe(asRecord, 'eth_getBlockByNumber', block, false))
}

export function stateHistoryOf(candidate: Candidate, height: number): Promise<Depth> {
  return depthOf(height, (block) => candidate.probe(String, 'eth_getBalance', NOBODY, block))
}

export async function logRangeOf(candidate: Candidate, height: number): Promise<number | null> {
  let width: number | undefined = Math.min(RANGES[0] as number, height + 1)
  for (let tries = 0; width !== undefined && tries <= RANGES.length; tries++) {
    const tried: number = width
    const query = { address: NOBODY, fromBlock: toQuantity(height - tried + 1), toBlock: toQuantity(height) }
    const outcome = await candidate.probe(asList, 'eth_getLogs', query)
    if ('value' in outcome) return tried
    if (isFailure(outcome.fault, 'unsupported')) break
    const stated = isFailure(outcome.fault, 'tooBig') ? outcome.fault.details.maxRange : undefined
    width = stated && stated < tried ? stated : RANGES.find((range) => range < tried)
  }
  return null
}

async function depthOf(height: number, probe: (block: string) => ReturnType<Candidate['probe']>): Promise<Depth> {
  // Block 1, since a node that prunes still keeps its genesis.
  for (const depth of ['all', ...DEPTHS.filter((each) => each < height - 1)] as const) {
    const outcome = await probe(toQuantity(depth === 'all' ? Math.min(1, height) : height - depth))
    if ('value' in outcome) return depth
    if (isFailure(outcome.fault, 'unsupported')) break
  }
  return null
}
