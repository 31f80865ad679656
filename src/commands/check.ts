import type { ChainConfig, Config } from '../config/config.ts'
import { operatorsOf, warningsAbout } from '../config/operators.ts'
import { timeoutsOf } from '../config/timeouts.ts'
import { SECP256K1_WARNINGS } from '../node/secp256k1.ts'
import { warningsAboutMethods } from '../rpc/configured-methods.ts'
import { withDeadline } from '../runtime/request.ts'
import type { AnchorStatus } from '../runtime/status.ts'
import { anchorFindings, checkAnchor } from './check/anchor.ts'
import { compareTips, plurality, type TipComparison } from './check/compare-tips.ts'
import { NO_PROOFS, reportRules } from './check/labels.ts'
import type { CheckReport, UpstreamReport } from './check/report.ts'
import { UpstreamProbe } from './check/upstream-probe.ts'
import { CONTRADICTS_CHECKPOINT, reportOn } from './check/upstream-report.ts'

/** Tries each upstream of one chain on its own, and says what they can do together. What takes too long is left blank. */
export function check(config: Config, chain: ChainConfig): Promise<CheckReport> {
  return withDeadline(timeoutsOf(chain).checkCommand, async ({ signal }) => {
    const probes = chain.upstreams.map((upstream) => new UpstreamProbe(config, chain, upstream, signal))
    try {
      const tips = await compareTips(chain, probes)
      const reports = await Promise.all(tips.statuses.map((status) => reportOn(status, tips.commonHeight)))
      return await summarize(chain, tips, reports, await checkAnchor(config, chain, signal))
    } finally {
      await Promise.all(probes.map((probe) => probe.chain.close()))
    }
  })
}

/** Adds what the upstreams' reports mean together, and what to change. */
async function summarize(
  config: ChainConfig,
  tips: TipComparison,
  reports: readonly UpstreamReport[],
  anchor: AnchorStatus | null,
): Promise<CheckReport> {
  const { name, quorum } = config
  const { chainId, commonHeight } = tips
  const hash = plurality(reports.map((each) => [each.operator, each.hash]))
  const upstreams = reports.map((each) => ({
    ...each,
    problem: each.problem ?? dissentOf(each, hash, commonHeight) ?? oddFormOf(each, reports),
  }))
  const sound = upstreams.filter(({ problem }) => !problem)
  const soundOperators = operatorsOf(sound).length
  const probes = tips.statuses.filter((_, index) => !upstreams[index]?.problem).map(({ probe }) => probe)
  const rules = await reportRules(probes, sound)
  // Elsewhere it is the chain, not the upstreams, that keeps state from being proven.
  const remedy = rules?.labels.some(({ why }) => why === NO_PROOFS) ? 'Add one that offers eth_getProof' : undefined
  const findings = [
    ...upstreams.flatMap((each) => (each.problem ? `${each.name} ${each.problem}` : [])),
    ...chainFindings(config, upstreams, remedy),
    ...anchorFindings(anchor),
  ]
  return {
    ok: findings.length === 0,
    chain: name,
    chainId,
    commonHeight,
    quorum,
    operators: operatorsOf(upstreams).length,
    soundOperators,
    mayFail: soundOperators - quorum,
    mayLie: quorum - 1,
    upstreams,
    rules,
    anchor,
    minBasis: config.minBasis,
    findings,
    notes: [
      ...(config.observe
        ? [`observe is set: clients get the answers of ${config.observe.upstream}, NOT VERIFIED`]
        : []),
      ...warningsAbout(config),
      ...warningsAboutMethods(config.methods),
      ...notesOn(config, sound, remedy),
      ...SECP256K1_WARNINGS,
    ],
  }
}

function dissentOf({ hash }: UpstreamReport, commonHash: string | null, height: number | null): string | null {
  if (hash === null) return `gave no block ${height} to compare with the others. Check again, then replace it`
  if (hash === commonHash) return null
  const others = commonHash ? 'most operators' : 'as many other operators'
  return `has another block ${height} than ${others}: it is on a fork, or lies. Check again, then replace it`
}

/** Tried alone, an upstream is its own quorum, so a form that it alone shows would pass for the chain's. */
function oddFormOf({ block }: UpstreamReport, all: readonly UpstreamReport[]): string | null {
  const isProven = all.some((other) => other.block?.number === block?.number && other.block?.assurance === 'proven')
  return isProven && block?.assurance === 'agreed'
    ? `sent block ${block.number} in a form that others do not. Replace it`
    : null
}

function chainFindings(
  { quorum, minAssurance }: ChainConfig,
  upstreams: readonly UpstreamReport[],
  remedy?: string,
): string[] {
  const sound = upstreams.filter(({ problem }) => !problem)
  if (upstreams.length > 1 && upstreams.every(({ problem }) => problem === CONTRADICTS_CHECKPOINT))
    return ['no upstream has the checkpoint, so its number or hash is likely mistyped']
  const tried = upstreams.filter(({ block }) => block)
  const findings: string[] = []
  if (operatorsOf(tried).length > 1 && tried.every(({ block }) => !block?.assurance)) {
    findings.push('no upstream gave a block that verifies, so the "family" setting may not fit this chain')
  }
  const short = quorum - operatorsOf(sound).length
  if (short > 0) findings.push(`the quorum of ${quorum} is ${short} short of sound operators. Mend or add upstreams`)
  if (minAssurance === 'proven' && sound.length > 0) {
    if (!sound.some(({ proofs }) => proofs)) {
      findings.push(`no upstream proves state, so minAssurance refuses it. ${remedy ?? 'Lower it to agreed'}`)
    }
    if (!sound.some(({ block }) => block?.assurance === 'proven')) {
      findings.push('blocks are only agreed, so minAssurance refuses them. Lower it to agreed')
    }
  }
  return findings
}

function notesOn({ minAssurance }: ChainConfig, sound: readonly UpstreamReport[], remedy?: string): string[] {
  if (sound.length === 0) return []
  const notes = sound.flatMap(({ name, receipts, logRange }) => [
    ...(receipts === 'oneByOne' ? [`${name} gives receipts one by one, at a call for each transaction`] : []),
    ...(logRange === null ? [`${name} did not answer eth_getLogs, which wide log ranges need from a quorum`] : []),
  ])
  if (minAssurance !== 'proven' && remedy) notes.push(`no upstream proves state, so it is voted on. ${remedy}`)
  if (sound.every(({ block }) => block?.transactions === 0)) {
    notes.push('the recent blocks are empty, so no transaction or receipt was verified')
  }
  return notes
}
