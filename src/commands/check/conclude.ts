// From the rows to what they mean together, and what to change.
import type { ChainConfig } from '../../config/config.ts'
import { operatorsOf } from '../../config/operators.ts'
import { warningsAbout } from '../../config/warnings.ts'
import { warningsAboutMethods } from '../../rpc/configured-methods.ts'
import { leading } from './leading.ts'
import type { Report, Row } from './report.ts'
import { CONTRADICTS_CHECKPOINT } from './try-verifying.ts'

export function conclude(
  config: ChainConfig,
  chainId: number | null,
  commonHeight: number | null,
  examined: readonly Row[],
): Report {
  const { name, quorum } = config
  const hash = leading(examined.map((row) => [row.operator, row.hash]))
  const upstreams = examined.map((row) => ({ ...row, problem: row.problem ?? dissentOf(row, hash, commonHeight) }))
  const sound = upstreams.filter(({ problem }) => !problem)
  const soundOperators = operatorsOf(sound).length
  const findings = [
    ...upstreams.flatMap((row) => (row.problem ? `${row.name} ${row.problem}` : [])),
    ...findingsOnAll(config, upstreams, sound),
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
    findings,
    notes: [...warningsAbout(config), ...warningsAboutMethods(config.methods), ...notesOn(config, sound)],
  }
}

function dissentOf(row: Row, hash: string | null, height: number | null): string | null {
  if (row.hash === null) return `gave no block ${height} to compare with the others. Check again, then replace it`
  if (row.hash === hash) return null
  const others = hash ? 'most operators' : 'as many other operators'
  return `has another block ${height} than ${others}: it is on a fork, or lies. Check again, then replace it`
}

function findingsOnAll({ quorum, minAssurance }: ChainConfig, rows: readonly Row[], sound: readonly Row[]): string[] {
  if (rows.length > 1 && rows.every(({ problem }) => problem === CONTRADICTS_CHECKPOINT))
    return ['no upstream has the checkpoint, so its number or hash is likely mistyped']
  const tried = rows.filter(({ block }) => block)
  const findings: string[] = []
  if (operatorsOf(tried).length > 1 && tried.every(({ block }) => !block?.assurance)) {
    findings.push('no upstream gave a block that verifies, so the "family" setting may not fit this chain')
  }
  const short = quorum - operatorsOf(sound).length
  if (short > 0) findings.push(`the quorum of ${quorum} is ${short} short of sound operators. Mend or add upstreams`)
  if (minAssurance === 'proven' && sound.length > 0) {
    if (!sound.some(({ proofs }) => proofs)) {
      findings.push('no upstream proves state, so minAssurance refuses it. Add one that offers eth_getProof')
    }
    if (!sound.some(({ block }) => block?.assurance === 'proven')) {
      findings.push('blocks are only agreed, so minAssurance refuses them. Lower it to agreed')
    }
  }
  return findings
}

function notesOn({ minAssurance }: ChainConfig, sound: readonly Row[]): string[] {
  if (sound.length === 0) return []
  const notes = sound.flatMap(({ name, receipts, logRange }) => [
    ...(receipts === 'oneByOne' ? [`${name} gives receipts one by one, at a call for each transaction`] : []),
    ...(logRange === null ? [`${name} did not answer eth_getLogs, which wide log ranges need from a quorum`] : []),
  ])
  if (minAssurance !== 'proven' && !sound.some(({ proofs }) => proofs)) {
    notes.push('no upstream proves state, so it is voted on. Add one that offers eth_getProof')
  }
  if (sound.every(({ block }) => block?.transactions === 0)) {
    notes.push('the recent blocks are empty, so no transaction or receipt was verified')
  }
  return notes
}
