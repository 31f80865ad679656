import { tmpdir } from 'node:os'
import { type Archive, openArchives } from '../archive/archive.ts'
import { CopyError } from '../archive/format/layout.ts'
import { Syncer } from '../archive/syncer.ts'
import type { ChainConfig, Config } from '../config/config.ts'
import { openEvidence } from '../evidence/open-evidence.ts'
import type { NodeClient } from '../node/host.ts'
import { withRetries } from '../node/retry.ts'
import { Refusal } from '../quorum/refusal.ts'
import { sleep } from '../runtime/async.ts'
import type { Range } from '../verify/block-header.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'
import { startWorkers } from './start-workers.ts'
import { Progress } from './terminal/progress.ts'
import { counted } from './terminal/text.ts'

export interface SyncOptions {
  /** By default, the archive's first block. */
  readonly from: number | undefined
  /** By default, the finalized block. */
  readonly to: number | undefined
  readonly follows: boolean
  readonly rechecks: boolean
}

const FOLLOW_MS = 1000
/** Each pass of `--follow` rewrites the last chunk, so the sync then idles for this multiple of the pass's time. */
const IDLE_FACTOR = 4
const MAX_IDLE_MS = 60_000
/** After a failed upload the chunk's blocks are fetched again, at the providers' prices. */
const RETRY_COPY_MS = 5000
const RETRY_SKIPPED_MS = 3_600_000

export async function syncArchive(
  config: Config,
  chainConfig: ChainConfig,
  options: SyncOptions,
  signal: AbortSignal,
): Promise<CommandResult> {
  const chain = openChainAlone(config, chainConfig, 'warn')
  await startWorkers(config, chain.log)
  const evidence = config.evidence.dir ? openEvidence(config.evidence.dir, config, [chain], chain.log) : undefined
  try {
    const [archive] = (await openArchives(config.archive, [chain])) as [Archive]
    return await sync(archive, chain, options, signal)
  } catch (error) {
    if (error instanceof CopyError) throw new CouldNotRun(error.message)
    const { errno, code, path } = error as NodeJS.ErrnoException
    if (!errno) throw error
    const target = path ?? `to ${config.archive.dir ?? tmpdir()}`
    throw new CouldNotRun(`could not write ${target} (${code}). The chunks written before are whole`)
  } finally {
    await chain.close()
    await evidence?.flush()
  }
}

async function sync(
  archive: Archive,
  chain: NodeClient,
  options: SyncOptions,
  signal: AbortSignal,
): Promise<CommandResult> {
  chain.start()
  let finalized = await firstFinalizedHeight(chain, options, signal)
  const { catalog } = archive.parts
  const { source } = catalog.primary
  if (!source.openWriter) throw new CouldNotRun(`${source.name} can only be read; to write, give it an s3 URL`)
  const [chunks] = await Promise.all([catalog.listPrimary(), catalog.refresh()])
  const from = options.from ?? chunks[0]?.from
  if (from === undefined) throw new CouldNotRun('the archive is empty; say where to start with --from N')
  checkRange(chain, from, options, finalized)
  const writer = await source.openWriter()
  if (!writer) throw new CouldNotRun(`another process is writing to ${source.name}`)
  const syncer = new Syncer(chain, catalog, writer, options.rechecks, signal)
  const progress = new Progress(0)
  let reached = from - 1
  let retriedAt = performance.now()
  try {
    do {
      const start = performance.now()
      try {
        if (start - retriedAt > RETRY_SKIPPED_MS) {
          reached = Math.min(reached, (syncer.skipped.splice(0)[0]?.from ?? Number.POSITIVE_INFINITY) - 1)
          retriedAt = start
        }
        const to = options.to ?? finalized
        progress.total = Math.max(0, to - from + 1)
        progress.done = reached - from + 1
        await syncer.sync({ from: reached + 1, to }, finalized, progress)
        if (!signal.aborted) reached = Math.max(reached, to)
        if (options.follows) {
          const idle = Math.min(MAX_IDLE_MS, Math.max(FOLLOW_MS, IDLE_FACTOR * (performance.now() - start)))
          await sleep(idle, signal)
          finalized = await finalizedHeight(chain, signal)
        }
      } catch (error) {
        if (!options.follows && !signal.aborted) throw error
        await waitOut(chain, error, signal)
      }
    } while (options.follows && !signal.aborted)
  } finally {
    progress.end()
    await writer.close()
  }
  const hasEnded = options.follows || reached === (options.to ?? finalized)
  return summary(syncer, source.name, hasEnded ? { from, to: reached } : undefined)
}

function summary({ written, repaired, skipped }: Syncer, name: string, done: Range | undefined): CommandResult {
  const blocks = [...written.values()].reduce((sum, { from, to }) => sum + to - from + 1, 0)
  const lines = [
    ...repaired.map((line) => `Mended ${line}`),
    `Wrote ${counted(written.size, 'chunk')} of ${counted(blocks, 'block')} in all to ${name}.`,
    ...skipped.map(({ from, to, cause }) => `Could not complete blocks ${from} to ${to}: ${cause}`),
  ]
  if (!done || done.to < done.from) lines.push('It stopped early. The same command goes on from there.')
  else if (skipped.length === 0) lines.push(`It holds blocks ${done.from} to ${done.to}.`)
  return { text: lines.join('\n'), code: !done ? EXIT_ERROR : skipped.length > 0 ? EXIT_FINDING : EXIT_OK }
}

async function firstFinalizedHeight(chain: NodeClient, { follows }: SyncOptions, signal: AbortSignal): Promise<number> {
  for (;;) {
    try {
      return await finalizedHeight(chain, signal)
    } catch (error) {
      if (!follows || signal.aborted) throw error
      await waitOut(chain, error, signal)
    }
  }
}

async function waitOut({ log }: NodeClient, error: unknown, signal: AbortSignal): Promise<void> {
  const mayPass = error instanceof CopyError ? error.isTransient : error instanceof Refusal && error.reason !== 'halted'
  if (!mayPass) throw error
  if (!signal.aborted) log.warn(`the sync will go on when it can: ${(error as Error).message}`)
  await sleep(error instanceof CopyError ? RETRY_COPY_MS : FOLLOW_MS, signal)
}

async function finalizedHeight(chain: NodeClient, signal: AbortSignal): Promise<number> {
  const tries = chain.consensus.canonical.head ? undefined : 1
  const header = await withRetries(chain, signal, (request) => chain.consensus.header('finalized', request), tries)
  if (!header) throw new CouldNotRun('the upstreams name no finalized block; set finalityConfirmations')
  return header.number
}

function checkRange(chain: NodeClient, from: number, { to, follows }: SyncOptions, finalized: number): void {
  const highest = to ?? (follows ? finalized : from)
  const advice = `${to === undefined ? 'Wait for it with' : 'Leave out --to, or use'} --follow`
  if (highest > finalized)
    throw new CouldNotRun(`block ${highest} is not finalized; the finalized block is ${finalized}. ${advice}`)
  if (from > finalized) chain.log.warn(`the sync waits for block ${from}; the finalized block is ${finalized}`)
  if (chain.upstreams.rules.family.coverageOf(from) !== 'nothing') return
  const problem = `the hash of block ${from} cannot be recomputed on this chain`
  throw new CouldNotRun(`${problem}, so an archive of it could not be verified`)
}
