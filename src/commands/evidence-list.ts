import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { type Evidence, NotEvidence, NotShown, readEvidence } from '../evidence/format.ts'
import { type CommandResult, CouldNotRun, EXIT_OK } from './command-result.ts'
import { type Columns, tableOf } from './terminal/table.ts'
import { counted, printable, tallied } from './terminal/text.ts'

type CopiedField = 'kind' | 'check' | 'upstream' | 'operator' | 'difference' | 'count' | 'time' | 'lastTime'
type EvidenceSummary = Pick<Evidence, CopiedField> & Readonly<{ file: string; chainId: number; block: number }>

const NEWEST_SHOWN = 20

const BY_UPSTREAM: Columns<readonly [EvidenceSummary, ...EvidenceSummary[]]> = {
  chain: ([{ chainId }]) => chainId,
  upstream: ([{ upstream }]) => upstream,
  operator: ([{ operator }]) => operator,
  contradictions: (entries) => entries.filter(({ kind }) => kind === 'contradiction').length,
  dissents: (entries) => entries.filter(({ kind }) => kind === 'dissent').length,
  'times seen': (entries) => entries.reduce((sum, { count }) => sum + count, 0),
  'last seen': ([{ lastTime }]) => lastTime,
  'by check': (entries) => {
    const counts: Record<string, number> = {}
    for (const { check } of entries) counts[check] = (counts[check] ?? 0) + 1
    return tallied(counts)
  },
}

const BY_FILE: Columns<EvidenceSummary> = { file: ({ file }) => file, difference: ({ difference }) => difference }

/** Sums up what the evidence files in `dir` claim, without verifying them. */
export async function listEvidence(dir: string, asJson: boolean): Promise<CommandResult> {
  const names = await readdir(dir).catch(({ code }: NodeJS.ErrnoException) => {
    const problem = code === 'ENOENT' ? 'there is no such folder' : `cannot be listed (${code})`
    throw new CouldNotRun(printable(`${dir}: ${problem}`))
  })
  const files: EvidenceSummary[] = []
  const unreadable: { file: string; problem: string }[] = []
  for (const file of names.filter((name) => name.endsWith('.json')).sort()) {
    try {
      files.push(summaryOf(file, await readEvidence(join(dir, file))))
    } catch (error) {
      if (!(error instanceof NotEvidence || error instanceof NotShown)) throw error
      unreadable.push({ file, problem: error.message })
    }
  }
  files.sort((a, b) => Date.parse(b.lastTime) - Date.parse(a.lastTime))
  if (asJson) return { text: JSON.stringify({ files, unreadable }, undefined, 2), code: EXIT_OK }
  const lines = [
    `${counted(files.length, 'evidence file')} in ${dir}`,
    ...(files.length > 0 ? tablesOf(files) : []),
    ...unreadable.map(({ file, problem }) => `Passed over ${file}: ${problem}`),
  ]
  return { text: lines.map(printable).join('\n'), code: EXIT_OK }
}

function summaryOf(file: string, evidence: Evidence): EvidenceSummary {
  const { kind, check, upstream, operator, difference, count, time, lastTime, chain, block } = evidence
  const location = { chainId: chain.id, block: block.number }
  return { file, kind, check, upstream, operator, ...location, difference, count, time, lastTime }
}

function tablesOf(files: readonly EvidenceSummary[]): string[] {
  const groups = new Map<string, [EvidenceSummary, ...EvidenceSummary[]]>()
  for (const entry of files) {
    const key = JSON.stringify([entry.chainId, entry.upstream, entry.operator])
    if (!groups.get(key)?.push(entry)) groups.set(key, [entry])
  }
  const rest = files.length > NEWEST_SHOWN ? [`and ${files.length - NEWEST_SHOWN} older; --json lists all`] : []
  const newest = files.slice(0, NEWEST_SHOWN)
  return ['', ...tableOf(BY_UPSTREAM, [...groups.values()]), '', ...tableOf(BY_FILE, newest), ...rest]
}
