import { join } from 'node:path'
import { type Columns, tableOf } from '../terminal/table.ts'
import { counted, tallied } from '../terminal/text.ts'
import type { Score } from './scorecard.ts'

export interface AuditReport {
  readonly chain: string
  readonly chainId: number
  readonly from: number
  readonly to: number
  readonly audited: number
  /** Blocks on which no quorum agreed, so that nobody could be checked. */
  readonly unagreed: { readonly count: number; readonly first: string | null }
  readonly interrupted: boolean
  readonly evidenceDir: string
  readonly upstreams: readonly Score[]
}

const FINDINGS_SHOWN = 5

const COLUMNS: Columns<Score> = {
  upstream: ({ name }) => name,
  operator: ({ operator }) => operator,
  checked: ({ checked }) => checked,
  unavailable: ({ unavailable }) => unavailable,
  wrong: ({ wrong }) => wrong,
  median: ({ latencyMs }) => latencyMs && `${Math.round(latencyMs.median)} ms`,
  p95: ({ latencyMs }) => latencyMs && `${Math.round(latencyMs.p95)} ms`,
  'failed checks': ({ byCheck }) => tallied(byCheck) || null,
}

export function formatScores(report: AuditReport): string {
  const { chain, chainId, from, to, audited, unagreed, interrupted, evidenceDir, upstreams } = report
  const [file] = upstreams.flatMap(({ findings }) => findings.flatMap((finding) => finding.file ?? []))
  const ending = interrupted ? ' before the interruption' : ''
  const isClean = upstreams.every(({ wrong }) => wrong === 0)
  const isAnyChecked = upstreams.some(({ checked }) => checked > 0)
  const { count, first } = unagreed
  const sections = [
    [`Chain ${chain} (id ${chainId}), blocks ${from} to ${to}: ${counted(audited, 'block')} audited${ending}`],
    tableOf(COLUMNS, upstreams),
    upstreams.flatMap(({ name, reasons }) =>
      Object.entries(reasons).map(([why, total]) => `${name} was unavailable for ${counted(total, 'block')} (${why})`),
    ),
    count > 0 ? [`${counted(count, 'block')} could not be audited. The first: ${first}`] : [],
    ...upstreams.map(findingsOf),
    isClean ? [isAnyChecked ? 'No false reply was found.' : 'Nothing could be checked.'] : [],
    file
      ? [`The evidence is in ${evidenceDir}. To check a file:`, `  verirpc evidence verify ${join(evidenceDir, file)}`]
      : [],
  ]
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n')
}

function findingsOf({ name, findings, byCheck }: Score): string[] {
  const more = Object.values(byCheck).reduce((sum, count) => sum + count, -FINDINGS_SHOWN)
  const lines = findings
    .slice(0, FINDINGS_SHOWN)
    .map(({ block, check, difference }) => `${name}, block ${block}, ${check}${difference ? `: ${difference}` : ''}`)
  return more > 0 ? [...lines, `${name}: ${more} more`] : lines
}
