import type { NodeClient } from '../node/host.ts'
import {
  COMPARISON_OUTCOMES,
  type ComparisonOutcome,
  type ComparisonStatus,
  type Discrepancy,
} from '../runtime/status.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { Verdict } from './compare.ts'

const KEPT = 20

/** The results of one upstream's comparisons, for the status, the metrics and the log. */
export class Tally {
  readonly #chain: NodeClient
  readonly #labels: { chain: string; upstream: string }
  readonly #outcomes = Object.fromEntries(COMPARISON_OUTCOMES.map((name) => [name, 0])) as Record<
    ComparisonOutcome,
    number
  >
  readonly #sums = { timed: 0, upstreamMs: 0, verifiedMs: 0, calls: 0 }
  #recent: readonly Discrepancy[] = []

  constructor(chain: NodeClient, upstream: string) {
    this.#chain = chain
    this.#labels = { chain: chain.config.name, upstream }
    for (const outcome of COMPARISON_OUTCOMES)
      chain.metrics.comparisons.inc({ ...this.#labels, method: 'unknown', outcome }, 0)
  }

  count({ outcome, detail }: Verdict, about: Pick<Discrepancy, 'method' | 'requestId' | 'block'>): void {
    this.#outcomes[outcome]++
    this.#chain.metrics.comparisons.inc({ ...this.#labels, method: about.method, outcome })
    if (!detail || (outcome !== 'differed' && outcome !== 'refused')) return
    this.#recent = [{ ...about, time: new Date().toISOString(), outcome, detail }, ...this.#recent].slice(0, KEPT)
    const message =
      outcome === 'differed' ? 'an answer differs from the verified one' : 'an answer would have been refused'
    this.#chain.log.warn({ upstream: this.#labels.upstream, ...about, detail }, message)
  }

  time(upstreamMs: number, verifiedMs: number, calls: number): void {
    const { comparisonDuration, comparisonCalls } = this.#chain.metrics
    comparisonDuration.observe({ ...this.#labels, side: 'upstream' }, upstreamMs / 1000)
    comparisonDuration.observe({ ...this.#labels, side: 'verified' }, verifiedMs / 1000)
    comparisonCalls.inc(this.#labels, calls)
    const sums = this.#sums
    sums.timed++
    sums.upstreamMs += upstreamMs
    sums.verifiedMs += verifiedMs
    sums.calls += calls
  }

  status(upstream: Upstream, sample: number): ComparisonStatus {
    const { timed, upstreamMs, verifiedMs, calls } = this.#sums
    const mean = (sum: number): number | null => (timed > 0 ? Math.round((10 * sum) / timed) / 10 : null)
    return {
      upstream: upstream.status(this.#chain.consensus.canonical.head?.number),
      sample,
      outcomes: { ...this.#outcomes },
      upstreamMs: mean(upstreamMs),
      verifiedMs: mean(verifiedMs),
      verifyingCalls: mean(calls),
      recent: this.#recent,
    }
  }
}
