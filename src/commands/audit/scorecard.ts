import { createHistogram, type RecordableHistogram } from 'node:perf_hooks'
import { LRUCache } from 'lru-cache'
import type { Upstream } from '../../upstream/upstream.ts'
import type { Check } from '../../verify/errors.ts'

interface AuditFinding {
  readonly block: number
  readonly check: Check
  readonly difference: string | null
  file: string | null
}

export interface Score {
  readonly name: string
  readonly operator: string
  /** Blocks on which the upstream was shown right or wrong. The other audited blocks are `unavailable`. */
  readonly checked: number
  readonly unavailable: number
  readonly wrong: number
  readonly byCheck: Readonly<Record<string, number>>
  /** Why blocks were unavailable, and how many for each reason. */
  readonly reasons: Readonly<Record<string, number>>
  readonly latencyMs: { readonly median: number; readonly p95: number; readonly max: number } | null
  /** The first `MAX_FINDINGS`. `byCheck` counts all. */
  readonly findings: readonly AuditFinding[]
}

const MAX_FINDINGS = 1000
const MAX_REASONS = 32

/** One upstream's record in an audit. Its size does not depend on the range. */
export class Scorecard {
  wrong = 0
  readonly #upstream: Upstream
  readonly #latency: RecordableHistogram = createHistogram()
  readonly #byCheck: Record<string, number> = {}
  readonly #reasons: Record<string, number> = {}
  readonly #findings: AuditFinding[] = []
  /** Failed checks by block, so that a lie caught by both the header vote and the audit counts once. */
  readonly #recent = new LRUCache<number, Set<Check>>({ max: 4096 })
  #checked = 0
  #unavailable = 0

  constructor(upstream: Upstream) {
    this.#upstream = upstream
    upstream.client.onReply = (ms: number): void => this.#latency.record(Math.max(1, Math.round(ms * 1000)))
  }

  addFinding(finding: AuditFinding): void {
    const checks = this.#recent.get(finding.block) ?? new Set()
    if (checks.has(finding.check)) return
    if (checks.size === 0) this.wrong++
    this.#recent.set(finding.block, checks.add(finding.check))
    this.#byCheck[finding.check] = (this.#byCheck[finding.check] ?? 0) + 1
    if (this.#findings.length < MAX_FINDINGS) this.#findings.push(finding)
  }

  /** Call it after the block's findings. `unchecked` says which reply could not be checked, and why. */
  countBlock(block: number, unchecked: string | undefined): void {
    if (!unchecked || this.#recent.has(block)) {
      this.#checked++
      return
    }
    this.#unavailable++
    const hasRoom = unchecked in this.#reasons || Object.keys(this.#reasons).length < MAX_REASONS
    const reason = hasRoom ? unchecked : 'other reasons'
    this.#reasons[reason] = (this.#reasons[reason] ?? 0) + 1
  }

  get score(): Score {
    const at = (percentile: number): number => Math.round(this.#latency.percentile(percentile) / 100) / 10
    return {
      name: this.#upstream.name,
      operator: this.#upstream.operator,
      checked: this.#checked,
      unavailable: this.#unavailable,
      wrong: this.wrong,
      byCheck: this.#byCheck,
      reasons: this.#reasons,
      latencyMs: this.#latency.count > 0 ? { median: at(50), p95: at(95), max: at(100) } : null,
      findings: this.#findings.toSorted((a, b) => a.block - b.block),
    }
  }
}
