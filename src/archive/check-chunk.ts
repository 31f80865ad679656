import type { NodeClient } from '../node/host.ts'
import { RequestContext } from '../runtime/request.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { emptyBodyOf } from '../verify/body.ts'
import { recoverSenders } from '../verify/senders.ts'
import { type BlockParts, type Part, verifyStored } from '../verify/stored.ts'
import type { Archive } from './archive.ts'
import { type ChunkReader, orBadChunk } from './format/chunk-reader.ts'
import { BadChunk, type ChunkName, TABLES, type Table } from './format/layout.ts'
import { RowChecker } from './format/row-checker.ts'
import { type ArchivedBlock, rowsOf } from './format/rows.ts'
import { OF_ANOTHER_CHAIN } from './links.ts'

type ChunkState =
  | { readonly state: 'sound' }
  /** With `needsRecheck`, the checksums do not show the problem, so only `archive sync --recheck` finds it. */
  | { readonly state: 'bad' | 'unlinked'; readonly problem: string; readonly needsRecheck: boolean }

const UNLINKED = 'no quorum has its last block or one that it leads to'

/** Checks the checksums of the primary's chunk, and its link to the agreed chain. With `onBlock`, also its content. */
export async function checkChunk(
  { consensus: { canonical, history } }: NodeClient,
  chunk: ChunkName,
  signal: AbortSignal,
  onBlock?: () => void,
): Promise<ChunkState> {
  const { catalog, links } = (history as Archive).parts
  const reader = catalog.primary.reader(chunk)
  let needsRecheck = false
  try {
    await checkFiles(reader)
    const run = await reader.headers()
    const last = await links.lastBlockOf(chunk, RequestContext.until(signal))
    if (last && last.hash !== run.lastHash) throw new BadChunk(OF_ANOTHER_CHAIN)
    // Finds another chain's chunk even if it ends above the head, as after a development node was started anew.
    const { number = -1, hash } = canonical.finalized ?? {}
    const holdsFinalized = number >= chunk.from && number <= chunk.to
    if (holdsFinalized && run.header(number).hash !== hash) throw new BadChunk(OF_ANOTHER_CHAIN)
    needsRecheck = true
    if (onBlock) await checkContents(reader, signal, onBlock)
    return last ? { state: 'sound' } : { state: 'unlinked', problem: UNLINKED, needsRecheck: false }
  } catch (error) {
    // The reader remembers its failure, which may have been the network's.
    catalog.primary.forget(chunk)
    if (!(error instanceof BadChunk)) throw error
    return { state: 'bad', problem: error.message, needsRecheck }
  }
}

/** The quick check: finds any damage, but no edit that came with a new checksum. */
export async function checkFiles(chunk: ChunkReader): Promise<void> {
  for (const table of TABLES)
    await orBadChunk(`${table}.parquet`, async () => (await chunk.table(table)).checkChecksum())
  await chunk.headers()
}

/**
 * Rebuilds every block, and compares each table with the rows that they give. That covers what the proxy never reads
 * and an analyst trusts: the other columns, and statistics. How a writer cut rows into pages and groups does not count.
 */
async function checkContents(chunk: ChunkReader, signal: AbortSignal, onBlock: () => void): Promise<void> {
  const run = await chunk.headers()
  const checkers = await Promise.all(TABLES.map((table) => openChecker(chunk, table)))
  for (let number = chunk.name.from; number <= chunk.name.to; number++) {
    const rows = await orBadChunk(`block ${number}`, async () =>
      rowsOf(await readBlock(chunk, run.header(number)), chunk.rules.family),
    )
    for (const checker of checkers)
      await orBadChunk(`${checker.table}.parquet`, () => checker.expect(rows[checker.table]))
    if (signal.aborted) return
    onBlock()
  }
  for (const checker of checkers) checker.finish()
}

function openChecker(chunk: ChunkReader, table: Table): Promise<RowChecker<Table>> {
  return orBadChunk(`${table}.parquet`, async () => {
    const reader = await chunk.table(table)
    reader.checkMetadata()
    return new RowChecker(table, reader, await reader.readFooter())
  })
}

async function readBlock(chunk: ChunkReader, header: BlockHeader): Promise<ArchivedBlock> {
  const { family } = chunk.rules
  if (family.coverageOf(header.number) !== 'all') return { header, content: undefined }
  const read = <P extends Part>(part: P): Promise<BlockParts[P]> =>
    chunk.read(part, header.number, (stored) => verifyStored(header, stored, family))
  const body = emptyBodyOf(header) ?? (await read('body'))
  const [receipts, uncles] = [await read('receipts'), await read('uncles')]
  return { header, content: { body, receipts, uncles, senders: recoverSenders(body, family).value } }
}
