import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { type Evidence, NotEvidence, NotShown, readEvidence } from '../evidence/format.ts'
import { ALL_WELL, type CommandResult, CouldNotRun } from './ending.ts'
import { type Columns, tableOf } from './terminal/table.ts'
import { counted, printable, tallied } from './terminal/text.ts'

type Entry = Pick<
  Evidence,
  'kind' | 'check' | 'upstream' | 'operator' | 'difference' | 'count' | 'time' | 'lastTime'
> & {
  readonly file: string
  readonly chainId: number
  readonly block: number
}

const NEWEST_SHOWN = 20

const BY_UPSTREAM: Columns<readonly [Entry, ...Entry[]]> = {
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

const BY_FILE: Columns<Entry> = { file: ({ file }) => file, difference: ({ difference }) => difference }

/** Sums up what the files claim. It does not verify them. */
export async function listEvidence(dir: string, asJson: boolean): Promise<CommandResult> {
  const names = await readdir(dir).catch(({ code }: NodeJS.ErrnoException) => {
    throw new CouldNotRun(
      printable(`${dir}: ${code === 'ENOENT' ? 'there is no such folder' : `cannot be listed (${code})`}`),
    )
  })
  const files: Entry[] = []
  const unreadable: { file: string; problem: string }[] = []
  for (const file of names.filter((name) => name.endsWith('.json')).sort()) {
    try {
      const { kind, check, upstream, operator, difference, count, time, lastTime, chain, block } = await readEvidence(
        join(dir, file),
      )
      files.push({
        file,
        kind,
        check,
        upstream,
        operator,
        chainId: chain.id,
        block: block.number,
        difference,
        count,
        time,
        lastTime,
      })
    } catch (error) {
      if (!(error instanceof NotEvidence || error instanceof NotShown)) throw error
      unreadable.push({ file, problem: error.message })
    }
  }
  files.sort((a, b) => Date.parse(b.lastTime) - Date.parse(a.lastTime))
  if (asJson) return { text: JSON.stringify({ files, unreadable }, undefined, 2), code: ALL_WELL }
  const lines = [
    `${counted(files.length, 'evidence file')} in ${dir}`,
    ...(files.length > 0 ? summaryOf(files) : []),
    ...unreadable.map(({ file, problem }) => `Passed over ${file}: ${problem}`),
  ]
  return { text: lines.map(printable).join('\n'), code: ALL_WELL }
}

function summaryOf(files: readonly Entry[]): string[] {
  const groups = new Map<string, [Entry, ...Entry[]]>()
  for (const entry of files) {
    const key = JSON.stringify([entry.chainId, entry.upstream, entry.operator])
    if (!groups.get(key)?.push(entry)) groups.set(key, [entry])
  }
  const rest = files.length > NEWEST_SHOWN ? [`and ${files.length - NEWEST_SHOWN} older; --json lists all`] : []
  return [
    '',
    ...tableOf(BY_UPSTREAM, [...groups.values()]),
    '',
    ...tableOf(BY_FILE, files.slice(0, NEWEST_SHOWN)),
    ...rest,
  ]
}
