import { posix } from 'node:path'
import { type Archive, openArchives } from '../archive/archive.ts'
import type { Catalog } from '../archive/catalog.ts'
import { checkChunk } from '../archive/check-chunk.ts'
import { type ChunkName, CopyError, readChunkName } from '../archive/format/layout.ts'
import type { ChainConfig, Config } from '../config/config.ts'
import { withRetries } from '../node/retry.ts'
import { RequestContext } from '../runtime/request.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'
import { Progress } from './terminal/progress.ts'
import { counted, printable } from './terminal/text.ts'

/** Checks every byte of every chunk, and that the chunks are the agreed chain's. It changes nothing, and checks no mirror. */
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
    const { name } = catalog.primary.source
    const [chunks] = await Promise.all([catalog.listPrimary(), catalog.refresh()])
    if (chunks.length === 0)
      throw new CouldNotRun(`${name} ${catalog.primary.paths ? 'holds no chunks' : 'has no manifest'}`)

    const progress = new Progress(chunks.reduce((sum, { from, to }) => sum + to - from + 1, 0))
    const findings: string[] = []
    let needsRecheck = false
    // From the top down, so that each chunk links the one below it.
    for (const chunk of chunks.toReversed()) {
      const done = progress.done + chunk.to - chunk.from + 1
      const result = signal.aborted ? undefined : await checkChunk(chain, chunk, signal, () => progress.done++)
      if (!result || signal.aborted) break
      progress.done = done
      // A writer may have replaced the chunk meanwhile.
      if (result.state === 'sound' || !(await catalog.listPrimary(chunk)).includes(chunk)) continue
      needsRecheck ||= result.needsRecheck
      findings.unshift(`${result.state === 'bad' ? 'Bad' : 'Unlinked'} chunk ${chunk.path}: ${result.problem}`)
    }
    progress.end()
    findings.push(...gapsAndOverlaps(chunks))
    const outside = await tablesOutsideChunks(catalog)
    const extraFiles = outside.filter((path) => !readChunkName(posix.dirname(path)))
    const unlisted = [...new Set(outside.map(posix.dirname))].flatMap((path) => readChunkName(path) ?? [])
    findings.push(...unlisted.map(({ path }) => `Unlisted chunk ${path}: a writer is at work on it, or was stopped`))
    const isSound = findings.length + extraFiles.length === 0

    const [first, last] = [chunks[0]?.from ?? 0, chunks.reduce((highest, { to }) => Math.max(highest, to), 0)]
    const lines = [
      `${name}: ${counted(chunks.length, 'chunk')}, blocks ${first} to ${last}`,
      ...findings,
      ...extraFiles.map((path) => `Stray file ${path}: it is in no chunk, but a query would read it. Move it away`),
    ]
    if (signal.aborted) lines.push('It was interrupted, and checked only some of them.')
    else if (isSound) lines.push('All is sound.')
    const from = Math.min(first, ...unlisted.map((chunk) => chunk.from))
    const highest = Math.max(last, ...unlisted.map((chunk) => chunk.to))
    const to = Math.min(highest, chain.consensus.canonical.finalized?.number ?? highest)
    const flags = `--from ${from} --to ${to}${needsRecheck ? ' --recheck' : ''}`
    if (findings.length > 0) lines.push(`To mend it, run with the same flags: archive sync ${flags}`)
    const code = !isSound ? EXIT_FINDING : signal.aborted ? EXIT_ERROR : EXIT_OK
    return { text: lines.map(printable).join('\n'), code }
  } catch (error) {
    throw error instanceof CopyError ? new CouldNotRun(error.message) : error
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

async function tablesOutsideChunks(catalog: Catalog): Promise<string[]> {
  const listBoth = async (): Promise<string[]> => {
    const files = (await catalog.primary.source.tableFiles?.()) ?? []
    const listed = new Set((await catalog.listPrimary()).map(({ path }) => path))
    return files.filter((path) => !listed.has(posix.dirname(path)))
  }
  // A chunk that was replaced between the two listings is gone from the second try.
  const found = await listBoth()
  return found.length > 0 ? listBoth() : found
}
