import { openArchive } from '../archive/archive.ts'
import { removeLeftovers } from '../archive/format/chunk-writer.ts'
import { lockForWriting } from '../archive/format/lock.ts'
import { Syncer } from '../archive/syncer.ts'
import type { ChainConfig, Config } from '../config/config.ts'
import { openEvidence } from '../evidence/open-evidence.ts'
import type { NodeClient } from '../node/host.ts'
import { pause, withRetries } from '../node/retry.ts'
import { Refusal } from '../quorum/refusal.ts'
import type { Range } from '../verify/log-report.ts'
import { type CommandResult, CouldNotRun, EXIT_ERROR, EXIT_FINDING, EXIT_OK } from './command-result.ts'
import { openChainAlone } from './one-chain.ts'
import { Progress } from './terminal/progress.ts'
import { counted } from './terminal/text.ts'

export interface SyncOrder {
  readonly dir: string
  /** Else the archive's first block. */
  readonly from: number | undefined
  /** Else the finalized block. */
  readonly to: number | undefined
  readonly follows: boolean
  readonly rechecks: boolean
}

const FOLLOW_MS = 1000
/** The last chunk is written anew each time it grows, so that gets only a share of the time. */
const REST_FACTOR = 4
const MAX_REST_MS = 60_000
const RETRY_HOLES_MS = 3_600_000

export async function syncArchive(
  config: Config,
  chainConfig: ChainConfig,
  order: SyncOrder,
  signal: AbortSignal,
): Promise<CommandResult> {
  const chain = openChainAlone(config, chainConfig, 'warn')
  const evidence = config.evidence.dir ? openEvidence(config.evidence.dir, config, [chain], chain.log) : undefined
  try {
    return await sync(chain, order, signal)
  } catch (error) {
    const { errno, code, path } = error as NodeJS.ErrnoException
    if (!errno) throw error
    throw new CouldNotRun(`could not write ${path ?? `to ${order.dir}`} (${code}). The chunks written before are whole`)
  } finally {
    await chain.close()
    await evidence?.flush()
  }
}

async function sync(chain: NodeClient, order: SyncOrder, signal: AbortSignal): Promise<CommandResult> {
  const archive = openArchive(order.dir, chain)
  chain.start()
  let finalized = await firstFinalizedHeight(chain, order, signal)
  const { catalog } = archive.parts
  await catalog.refresh()
  const from = order.from ?? catalog.chunks[0]?.from
  if (from === undefined) throw new CouldNotRun('the archive is empty; say where to start with --from N')
  checkRange(chain, from, order, finalized)
  const lock = await lockForWriting(catalog.dir)
  if (!lock) throw new CouldNotRun(`another process is writing to ${catalog.dir}`)
  const syncer = new Syncer(chain, archive, order.rechecks, signal)
  const progress = new Progress(0)
  let reached = from - 1
  let triedHolesAt = performance.now()
  try {
    await removeLeftovers(catalog.dir)
    do {
      const start = performance.now()
      try {
        if (start - triedHolesAt > RETRY_HOLES_MS) {
          reached = Math.min(reached, (syncer.holes.splice(0)[0]?.from ?? Number.POSITIVE_INFINITY) - 1)
          triedHolesAt = start
        }
        const to = order.to ?? finalized
        progress.total = Math.max(0, to - from + 1)
        progress.done = reached - from + 1
        await syncer.sync({ from: reached + 1, to }, finalized, progress)
        if (!signal.aborted) reached = Math.max(reached, to)
        if (order.follows) {
          const rest = Math.min(MAX_REST_MS, Math.max(FOLLOW_MS, REST_FACTOR * (performance.now() - start)))
          await pause(rest, signal)
          finalized = await finalizedHeight(chain, signal)
        }
      } catch (error) {
        if (!order.follows && !signal.aborted) throw error
        await waitOut(chain, error, signal)
      }
    } while (order.follows && !signal.aborted)
  } finally {
    progress.end()
    await lock.close()
  }
  const hasEnded = order.follows || reached === (order.to ?? finalized)
  return summary(syncer, catalog.dir, hasEnded ? { from, to: reached } : undefined)
}

function summary({ written, mended, holes }: Syncer, dir: string, done: Range | undefined): CommandResult {
  const blocks = [...written.values()].reduce((sum, { from, to }) => sum + to - from + 1, 0)
  const lines = [
    ...mended.map((line) => `Mended ${line}`),
    `Wrote ${counted(written.size, 'chunk')} of ${counted(blocks, 'block')} in all to ${dir}.`,
    ...holes.map(({ from, to, cause }) => `Could not complete blocks ${from} to ${to}: ${cause}`),
  ]
  if (!done || done.to < done.from) lines.push('It stopped early. The same command goes on from there.')
  else if (holes.length === 0) lines.push(`It holds blocks ${done.from} to ${done.to}.`)
  return { text: lines.join('\n'), code: !done ? EXIT_ERROR : holes.length > 0 ? EXIT_FINDING : EXIT_OK }
}

async function firstFinalizedHeight(chain: NodeClient, { follows }: SyncOrder, signal: AbortSignal): Promise<number> {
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
  if (!(error instanceof Refusal) || error.reason === 'halted') throw error
  if (!signal.aborted) log.warn(`the sync will go on when it can: ${error.message}`)
  await pause(FOLLOW_MS, signal)
}

async function finalizedHeight(chain: NodeClient, signal: AbortSignal): Promise<number> {
  const header = await withRetries(
    chain,
    signal,
    (request) => chain.consensus.header('finalized', request),
    chain.consensus.canonical.head ? undefined : 1,
  )
  if (!header) throw new CouldNotRun('the upstreams name no finalized block; set finalityConfirmations')
  return header.number
}

function checkRange({ log, upstreams }: NodeClient, from: number, { to, follows }: SyncOrder, finalized: number): void {
  const highest = to ?? (follows ? finalized : from)
  if (highest > finalized) {
    throw new CouldNotRun(
      `block ${highest} is not finalized; the finalized block is ${finalized}. ${to === undefined ? 'Wait for it with' : 'Leave out --to, or use'} --follow`,
    )
  }
  if (from > finalized) log.warn(`the sync waits for block ${from}; the finalized block is ${finalized}`)
  if (upstreams.rules.family.coverageOf(from) === 'nothing') {
    throw new CouldNotRun(
      `the hash of block ${from} cannot be recomputed on this chain, so an archive of it could not be verified`,
    )
  }
}
