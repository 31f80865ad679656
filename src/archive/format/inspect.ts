// Checks all of a chunk, and not only what the proxy reads: an analyst trusts the other columns too.

import { emptyBodyOf } from '../../verify/body.ts'
import type { ChainRules, Family } from '../../verify/families/family.ts'
import { recoverSenders } from '../../verify/senders.ts'
import { type BlockParts, type Part, verifyStored } from '../../verify/stored.ts'
import { ChunkEncoder } from './chunk-encoder.ts'
import { blaming, type ChunkReader } from './chunk-reader.ts'
import { BadChunk, CHECKSUM_KEY, TABLES } from './layout.ts'
import type { ArchivedBlock } from './rows.ts'
import type { Sink } from './table-writer.ts'

const NOWHERE: Sink = { writeFile: async (): Promise<void> => {}, sync: async (): Promise<void> => {} }

/** Quick: finds any damage, but no edit that came with a new checksum. */
export async function checkFiles(chunk: ChunkReader): Promise<void> {
  for (const table of TABLES) await blaming(`${table}.parquet`, async () => (await chunk.table(table)).checkChecksum())
  await chunk.headers()
}

/**
 * Rebuilds every block and encodes the chunk again, which must give the same checksums. That covers what a query
 * engine believes beside the cells, such as statistics. Yields after each block.
 */
export async function* checkContents(chunk: ChunkReader, rules: ChainRules): AsyncGenerator<number> {
  const { family } = rules
  const run = await chunk.headers()
  const encoder = new ChunkEncoder(rules, [NOWHERE, NOWHERE, NOWHERE])
  for (let number = chunk.name.from; number <= chunk.name.to; number++) {
    await encoder.add(await blaming(`block ${number}`, () => readBlock(chunk, run.header(number), family)))
    yield number
  }
  for (const [table, checksum] of await encoder.finish()) {
    if ((await chunk.table(table)).label(CHECKSUM_KEY) !== checksum)
      throw new BadChunk(`${table}.parquet is not the file that its blocks give`)
  }
}

async function readBlock(chunk: ChunkReader, header: ArchivedBlock['header'], family: Family): Promise<ArchivedBlock> {
  if (family.coverageOf(header.number) !== 'all') return { header, content: undefined }
  const read = <P extends Part>(part: P): Promise<BlockParts[P]> =>
    chunk.read(part, header.number, (stored) => verifyStored(header, stored, family))
  const [body, receipts, uncles] = [
    emptyBodyOf(header) ?? (await read('body')),
    await read('receipts'),
    await read('uncles'),
  ]
  return { header, content: { body, receipts, uncles, senders: recoverSenders(body, family).value } }
}
