import { readdir } from 'node:fs/promises'
import { sep } from 'node:path'
import { type Archive, openArchives } from '../archive/archive.ts'
import { checkChunk } from '../archive/check-chunk.ts'
import { type ChunkName, readChunkName, TABLES } from '../archive/format/layout.ts'
import type { ChainConfig, Config } from '../config/config.ts'
import { withRetries } from '../node/retry.ts'
import { RequestContext } from '../runtime/request.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'
import { Progress } from './terminal/progress.ts'
import { counted, printable } from './terminal/text.ts'

/** Checks every byte of every chunk, and that the chunks are the agreed chain's. It changes nothing. */
export async function verifyArchive(
  config: Config,
  chainConfig: ChainConfig,
  signal: AbortSignal,
): Promise<CommandResult> {
  const chain = openChainAlone(config, chainConfig)
  try {
    const [archive] = (await openArchives(config.archive, [chain])) as [Archive]
    chain.start()
    await withRetries(chain, signal, (request) => chain.consensus.agreedHead(request), 1)
    const { catalog } = archive.parts
    await chain.consensus.awaitFinality(RequestContext.until(signal))
    await catalog.refresh()
    const { chunks } = catalog
    if (catalog.problem || chunks.length === 0)
      throw new CouldNotRun(catalog.problem ?? `${catalog.dir} holds no chunks`)

    const progress = new Progress(chunks.reduce((sum, { from, to }) => sum + to - from + 1, 0))
    const findings: string[] = []
    let needsRecheck = false
    // From the top down, so that each chunk links the one below it.
    for (const chunk of chunks.toReversed()) {
      const done = progress.done + chunk.to - chunk.from + 1
      const result = signal.aborted ? undefined : await checkChunk(chain, chunk, signal, () => progress.done++)
      if (!result || signal.aborted) break
      progress.done = done
      await catalog.refresh()
      // A writer may have replaced the chunk meanwhile.
      if (result.state === 'sound' || !catalog.chunks.includes(chunk)) continue
      needsRecheck ||= result.needsRecheck
      findings.unshift(`${result.state === 'bad' ? 'Bad' : 'Unlinked'} chunk ${chunk.path}: ${result.problem}`)
    }
    progress.end()
    findings.push(...gapsAndOverlaps(chunks))
    const extraFiles = await tablesOutsideChunks(catalog.dir)
    const isSound = findings.length + extraFiles.length === 0

    const [first, last] = [chunks[0]?.from, chunks.reduce((highest, { to }) => Math.max(highest, to), 0)]
    const lines = [
      `${catalog.dir}: ${counted(chunks.length, 'chunk')}, blocks ${first} to ${last}`,
      ...findings,
      ...extraFiles.map((path) => `Stray file ${path}: it is in no chunk, but a query would read it. Move it away`),
    ]
    if (signal.aborted) lines.push('It was interrupted, and checked only some of them.')
    else if (isSound) lines.push('All is sound.')
    const to = Math.min(last, chain.consensus.canonical.finalized?.number ?? last)
    const flags = `--from ${first} --to ${to}${needsRecheck ? ' --recheck' : ''}`
    if (findings.length > 0) lines.push(`To mend it, run with the same flags: archive sync ${flags}`)
    const code = !isSound ? EXIT_FINDING : signal.aborted ? EXIT_ERROR : EXIT_OK
    return { text: lines.map(printable).join('\n'), code }
  } finally {
    await chain.close()
  }
}

function gapsAndOverlaps(chunks: readonly ChunkName[]): string[] {
  let next = chunks[0]?.from ?? 0
  return chunks.flatMap(({ from, to }) => {
    const gap = `Gap: blocks ${next} to ${from - 1} are missing`
    const overlap = `Overlap: blocks ${from} to ${Math.min(to, next - 1)} are stored twice`
    const found = from === next ? [] : [from > next ? gap : overlap]
    next = Math.max(next, to + 1)
    return found
  })
}

async function tablesOutsideChunks(dir: string): Promise<string[]> {
  const paths = (await readdir(dir, { recursive: true })).map((path) => path.split(sep))
  return paths
    .filter((parts) => parts.length === 3 && TABLES.some((table) => parts[2] === `${table}.parquet`))
    .filter(([top, folder]) => !readChunkName(`${top}/${folder}`))
    .map((parts) => parts.join('/'))
}
