import { toQuantity } from '../../runtime/bytes.ts'
import { asRecord } from '../../verify/claims.ts'
import { type Candidate, valueIn } from './candidate.ts'
import { blockHistoryOf, latencyOf, logRangeOf, stateHistoryOf } from './measure.ts'
import type { Row } from './report.ts'
import type { Standing } from './survey.ts'
import { tryVerifying } from './try-verifying.ts'

/** One upstream's row. The probes go one at a time, those that can bring a finding first. */
export async function examine(standing: Standing, commonHeight: number | null): Promise<Row> {
  const { candidate, chainId, tip, lag, problem } = standing
  const { name, operator } = candidate.upstream
  const hash = tip && commonHeight !== null && commonHeight <= tip.number ? await hashAt(candidate, commonHeight) : null
  const verification = tip && (await tryVerifying(candidate, tip.number))
  return {
    name,
    operator,
    reachable: chainId !== null,
    chainId,
    height: tip?.number ?? null,
    lag,
    latencyMs: tip && (await latencyOf(candidate)),
    hash,
    receipts: verification?.receipts ?? null,
    proofs: verification?.proofs ?? null,
    blockHistory: tip && (await blockHistoryOf(candidate, tip.number)),
    stateHistory: tip && (await stateHistoryOf(candidate, tip.number)),
    logRange: tip && (await logRangeOf(candidate, tip.number)),
    block: verification?.block ?? null,
    problem: problem ?? verification?.problem ?? null,
  }
}

async function hashAt(candidate: Candidate, height: number): Promise<string | null> {
  const block = valueIn(await candidate.probe(asRecord, 'eth_getBlockByNumber', toQuantity(height), false))
  // It is printed, so it must be nothing but a hash.
  return typeof block?.hash === 'string' && /^0x[\da-f]{64}$/i.test(block.hash) ? block.hash.toLowerCase() : null
}
