// What `verirpc check` prints, as JSON or as text. Null means unknown. No string here comes from an upstream.
import type { Assurance } from '../../quorum/assured.ts'
import type { AnchorStatus } from '../../runtime/status.ts'
import type { Basis } from '../../verify/block-header.ts'
import type { Certainty } from '../../verify/families/family.ts'
import { type Cell, type Columns, tableOf } from '../terminal/table.ts'

export interface CheckReport {
  readonly ok: boolean
  readonly chain: string
  readonly chainId: number | null
  /** The block at which the upstreams' hashes were compared. */
  readonly commonHeight: number | null
  readonly quorum: number
  readonly operators: number
  /** Operators with at least one upstream that has no problem. */
  readonly soundOperators: number
  /** How many sound operators may fail before requests are refused. Negative if too few are sound now. */
  readonly mayFail: number
  /** How many operators may lie together before a false block is served. */
  readonly mayLie: number
  readonly upstreams: readonly UpstreamReport[]
  /** Null unless some upstream is sound. */
  readonly rules: RulesReport | null
  readonly anchor: AnchorStatus | null
  readonly minBasis: Basis
  /** What to change. Any of these makes the exit code 1. */
  readonly findings: readonly string[]
  /** What works, but could be safer or cheaper. */
  readonly notes: readonly string[]
}

export interface RulesReport {
  /** The chain's own name, as viem has it. */
  readonly name: string | null
  readonly family: string
  readonly certainty: Certainty
  readonly onUnknownForm: string
  readonly labels: readonly ExpectedLabel[]
}

export interface ExpectedLabel {
  readonly part: string
  readonly assurance: 'proven' | 'agreed'
  readonly why: string
}

export interface UpstreamReport {
  readonly name: string
  readonly operator: string
  readonly reachable: boolean
  readonly chainId: number | null
  readonly height: number | null
  readonly lag: number | null
  readonly latencyMs: number | null
  /** The hash of the upstream's block at `commonHeight`. */
  readonly hash: string | null
  readonly blockHistory: HistoryDepth
  readonly stateHistory: HistoryDepth
  readonly logRange: number | null
  readonly proofs: boolean | null
  readonly receipts: 'perBlock' | 'oneByOne' | null
  /** The recent block that was tried, and how its transactions and receipts were served. */
  readonly block: {
    readonly number: number
    readonly transactions: number
    readonly assurance: Assurance | null
  } | null
  /** Why the upstream cannot be counted on, and what to do about it. */
  readonly problem: string | null
}

/** The upstream serves at least this many blocks below its tip. */
export type HistoryDepth = number | 'all' | null

const COLUMNS: Columns<UpstreamReport> = {
  upstream: ({ name }) => name,
  operator: ({ operator }) => operator,
  reachable: ({ reachable }) => yesOrNo(reachable),
  chain: ({ chainId }) => chainId,
  lag: ({ lag }) => lag,
  latency: ({ latencyMs }) => (latencyMs === null ? null : `${latencyMs} ms`),
  receipts: ({ receipts }) => receipts && (receipts === 'perBlock' ? 'per block' : 'one by one'),
  proofs: ({ proofs }) => yesOrNo(proofs),
  history: ({ blockHistory }) => atLeast(blockHistory),
  state: ({ stateHistory }) => atLeast(stateHistory),
  'log range': ({ logRange }) => logRange,
  hash: ({ hash }) => hash?.slice(0, 10) ?? null,
  verifies: ({ block }) => block && (block.assurance ?? 'no'),
}

export function formatReport(report: CheckReport): string {
  const { chain, chainId, commonHeight, upstreams, rules, anchor, findings, notes } = report
  const compared = commonHeight === null ? '' : `, hashes compared at block ${commonHeight}`
  const sections = [
    [`Chain ${chain} (id ${chainId ?? 'unknown'})${compared}`],
    tableOf(COLUMNS, upstreams),
    ...(rules ? [describeRules(rules)] : []),
    ...(anchor ? [describeAnchor(anchor)] : []),
    describeTolerance(report),
    findings.length > 0 ? listOf('To change:', findings) : ['Nothing to change.'],
    ...(notes.length > 0 ? [listOf('Notes:', notes)] : []),
  ]
  return sections.map((lines) => lines.join('\n')).join('\n\n')
}

function describeRules({ name, family, onUnknownForm, labels }: RulesReport): string[] {
  const lines = labels.map(({ part, assurance, why }) => `${part}: ${assurance} (${why})`)
  return listOf(`${name ?? 'This chain'} is read by the ${family} rules. ${onUnknownForm}.`, lines)
}

function describeAnchor({ kind, up, signed, beacons }: AnchorStatus): string[] {
  const verb = kind === 'beacon' ? 'signed by the sync committee' : 'settled on the parent chain'
  const lines = beacons.map(
    ({ name, answering, problem }) => `${name} ${problem ?? (answering ? 'answers' : 'has not answered')}`,
  )
  if (!up || !signed) return listOf(`No recent block is known to be ${verb}.`, lines)
  return listOf(
    `Block ${signed.number}, ${signed.ageSeconds} s old, is ${verb}: it and its ancestors have the basis consensus.`,
    lines,
  )
}

function describeTolerance({ quorum, operators, soundOperators, mayFail, mayLie, minBasis }: CheckReport): string[] {
  if (minBasis === 'consensus')
    return [
      `Sound operators: ${soundOperators} of ${operators}. For blocks one is enough, and all may lie without a false one being served.`,
    ]
  return [
    `Sound operators: ${soundOperators} of ${operators}, for a quorum of ${quorum}.`,
    mayFail < 0
      ? 'Requests would be refused now.'
      : `${mayFail || 'None'} of them may fail before requests are refused.`,
    `${mayLie || 'None'} may lie without a false block being served.`,
  ]
}

function listOf(title: string, items: readonly string[]): string[] {
  return [title, ...items.map((item) => `- ${item}.`)]
}

function yesOrNo(value: boolean | null): Cell {
  return value === null ? null : value ? 'yes' : 'no'
}

function atLeast(depth: HistoryDepth): Cell {
  return typeof depth === 'number' ? `${depth}+` : depth
}
