import type { NodeClient } from '../node/host.ts'
import { RequestContext } from '../runtime/request.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { emptyBodyOf } from '../verify/body.ts'
import { recoverSenders } from '../verify/senders.ts'
import { type BlockParts, type Part, verifyStored } from '../verify/stored.ts'
import type { Archive } from './archive.ts'
import { ChunkEncoder, type Sink } from './format/chunk-encoder.ts'
import { type ChunkReader, orBadChunk } from './format/chunk-reader.ts'
import { BadChunk, CHECKSUM_KEY, type ChunkName, TABLES } from './format/layout.ts'
import type { ArchivedBlock } from './format/rows.ts'
import { OF_ANOTHER_CHAIN } from './links.ts'

type ChunkState =
  | { readonly state: 'sound' }
  /** With `needsRecheck`, the checksums do not show the problem, so only `archive sync --recheck` finds it. */
  | { readonly state: 'bad' | 'unlinked'; readonly problem: string; readonly needsRecheck: boolean }

const UNLINKED = 'no quorum has its last block or one that it leads to'
const NULL_SINK: Sink = { writeFile: async (): Promise<void> => {}, sync: async (): Promise<void> => {} }

/** Checks a chunk's checksums, and its link to the agreed chain. With `onBlock`, it also rebuilds every block. */
export async function checkChunk(
  { consensus: { canonical, history } }: NodeClient,
  chunk: ChunkName,
  signal: AbortSignal,
  onBlock?: () => void,
): Promise<ChunkState> {
  const { catalog, links } = (history as Archive).parts
  const reader = catalog.reader(chunk)
  let needsRecheck = false
  try {
    await checkFiles(reader)
    const isLinked = !!(await links.headersOf(chunk, RequestContext.until(signal)))
    if (!isLinked && catalog.hasBadHeaders(chunk)) throw new BadChunk(catalog.problemOf(chunk))
    // Finds another chain's chunk even if it ends above the head, as after a development node was started anew.
    const { number = -1, hash } = canonical.finalized ?? {}
    const holdsFinalized = number >= chunk.from && number <= chunk.to
    if (holdsFinalized && (await reader.headers()).header(number).hash !== hash) throw new BadChunk(OF_ANOTHER_CHAIN)
    needsRecheck = true
    if (onBlock) await checkContents(reader, signal, onBlock)
    return isLinked ? { state: 'sound' } : { state: 'unlinked', problem: UNLINKED, needsRecheck: false }
  } catch (error) {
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
 * Rebuilds every block and encodes the chunk again, which must give the same checksums. That covers what the proxy
 * never reads and an analyst trusts: the other columns, and statistics.
 */
async function checkContents(chunk: ChunkReader, signal: AbortSignal, onBlock: () => void): Promise<void> {
  const run = await chunk.headers()
  const encoder = new ChunkEncoder(chunk.rules, [NULL_SINK, NULL_SINK, NULL_SINK])
  for (let number = chunk.name.from; number <= chunk.name.to; number++) {
    await encoder.add(await orBadChunk(`block ${number}`, () => readBlock(chunk, run.header(number))))
    if (signal.aborted) return
    onBlock()
  }
  for (const [table, checksum] of await encoder.finish()) {
    if ((await chunk.table(table)).label(CHECKSUM_KEY) !== checksum)
      throw new BadChunk(`${table}.parquet is not the file that its blocks give`)
  }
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
