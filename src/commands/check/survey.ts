// The first look: who answers, on which chain, and how far each has come.
import type { ChainConfig } from '../../config/config.ts'
import { type Fault, isFailure } from '../../upstream/failure.ts'
import type { ValueOrFault } from '../../upstream/upstream.ts'
import { asCount, asRecord } from '../../verify/claims.ts'
import { type Candidate, valueIn } from './candidate.ts'
import { leading } from './leading.ts'

/** Hashes are compared this far below the lowest tip, since honest nodes may differ at the tip itself. */
const SETTLING_BLOCKS = 2

interface Tip {
  readonly number: number
  readonly timestamp: number
}

export interface Standing {
  readonly candidate: Candidate
  readonly chainId: number | null
  /** Only for an upstream on the right chain. */
  readonly tip: Tip | null
  readonly lag: number | null
  readonly problem: string | null
}

export interface Survey {
  readonly chainId: number | null
  readonly commonHeight: number | null
  readonly standings: readonly Standing[]
}

export async function survey(config: ChainConfig, candidates: readonly Candidate[]): Promise<Survey> {
  const ids = await Promise.all(
    candidates.map(async (candidate) => ({ candidate, id: await candidate.probe(asCount, 'eth_chainId') })),
  )
  const chainId = config.chainId ?? leading(ids.map(({ candidate, id }) => [candidate.upstream.operator, valueIn(id)]))
  // All at one moment, or a slow upstream would make the others seem to lag.
  const sightings = await Promise.all(ids.map(({ candidate, id }) => sight(candidate, id, chainId)))
  const tips = sightings.flatMap(({ tip }) => tip ?? []).sort((a, b) => b.number - a.number)
  // The middle tip, so that one upstream's claim cannot make the others seem to lag either.
  const head = tips[Math.floor((tips.length - 1) / 2)]
  if (!head) return { chainId, commonHeight: null, standings: sightings }

  const isStale = ({ number, timestamp }: Tip): boolean =>
    number < head.number && (head.timestamp - timestamp) * 1000 > config.maxHeadAge
  const standings = sightings.map((sighting): Standing => {
    if (!sighting.tip) return sighting
    const lag = Math.max(0, head.number - sighting.tip.number)
    const problem = isStale(sighting.tip) ? `is ${lag} blocks behind. Let it catch up, or replace it` : null
    return { ...sighting, lag, problem }
  })
  const lowest = Math.min(...tips.filter((tip) => !isStale(tip)).map(({ number }) => number))
  return { chainId, commonHeight: lowest > SETTLING_BLOCKS ? lowest - SETTLING_BLOCKS : lowest, standings }
}

async function sight(candidate: Candidate, id: ValueOrFault<number>, expected: number | null): Promise<Standing> {
  const blank = { candidate, chainId: valueIn(id), tip: null, lag: null, problem: null }
  if ('fault' in id) return { ...blank, problem: explain(id.fault) }
  if (expected === null)
    return { ...blank, problem: `is on chain ${id.value}, and as many are on another. Set chainId` }
  if (id.value !== expected) return { ...blank, problem: `is on chain ${id.value}, not ${expected}. Correct its url` }
  const tip = await candidate.probe(readTip, 'eth_getBlockByNumber', 'latest', false)
  return 'fault' in tip ? { ...blank, problem: explain(tip.fault) } : { ...blank, tip: tip.value }
}

function readTip(reply: unknown): Tip {
  const { number, timestamp } = asRecord(reply, 'the block')
  return { number: asCount(number, 'number'), timestamp: asCount(timestamp, 'timestamp') }
}

function explain(fault: Fault): string {
  if (isFailure(fault, 'denied')) return `${fault.message}. Check its key, headers and plan`
  if (isFailure(fault, 'rateLimited')) return `${fault.message}. Check its plan, and set rateLimit`
  return `${fault.message}. Check its url, or replace it`
}
