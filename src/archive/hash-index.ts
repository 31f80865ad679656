import { createHash } from 'node:crypto'
import { pMapIterable } from 'p-map'
import type { HashKind } from '../consensus/history.ts'
import { fromHex, type Hex } from '../runtime/bytes.ts'
import type { Catalog, Tier } from './catalog.ts'
import { type ChunkReader, orBadChunk } from './format/chunk-reader.ts'
import { BadChunk, type ChunkName, HASHES_KEY } from './format/layout.ts'

interface ChunkIndex {
  /** The first four bytes of each row's hash. */
  readonly prefixes: Int32Array
  /** For transactions: the row at which each block begins. */
  readonly starts: Int32Array | undefined
}

/** Rows indexed, from the newest chunk down. Each costs 4 bytes, and a little time in every search. */
const MAX_ROWS = { blocks: 32_000_000, transactions: 4_000_000 } as const
/** Blocks take thousands of small reads, each a round trip to a bucket. Transactions take a few large ones. */
const CHUNKS_AT_ONCE = { blocks: 8, transactions: 1 } as const
const MAX_HINTS = 16
const ROWS_AT_ONCE = 16_384
/** A chunk that could not be read may have been mended by then. */
const RETRY_MS = 2000

/** Hints at the heights where a hash may stand. Built when first asked, from a column that no root covers. */
export class HashIndex {
  readonly #catalog: Catalog
  readonly #table: HashKind
  readonly #tier: Tier
  readonly #readMs: number
  #retryAt: number = Number.POSITIVE_INFINITY
  #entries = new Map<ChunkName, ChunkIndex>()
  #indexed: readonly ChunkName[] | undefined
  #building: Promise<void> = Promise.resolve()

  /** A chunk that takes longer than `readMs` is left out for the moment. */
  constructor(catalog: Catalog, table: HashKind, tier: Tier, readMs: number) {
    this.#tier = tier
    this.#readMs = readMs
    this.#catalog = catalog
    this.#table = table
  }

  async heightsOf(hash: Hex): Promise<number[]> {
    const chunks = this.#catalog.tiers[this.#tier]
    if (this.#indexed !== chunks || performance.now() > this.#retryAt) {
      this.#indexed = chunks
      this.#retryAt = Number.POSITIVE_INFINITY
      this.#building = this.#building.then(() => this.#build(chunks))
    }
    await this.#building
    const prefix = prefixOf(fromHex(hash))
    const heights: number[] = []
    for (const [{ from }, { prefixes, starts }] of this.#entries) {
      for (let row = prefixes.indexOf(prefix); row >= 0; row = prefixes.indexOf(prefix, row + 1)) {
        if (heights.length >= MAX_HINTS) return heights
        heights.push(from + (starts ? starts.findLastIndex((start) => start <= row) : row))
      }
    }
    return heights
  }

  async #build(chunks: readonly ChunkName[]): Promise<void> {
    const entries = new Map<ChunkName, ChunkIndex>()
    const file = `${this.#table}.parquet`
    let room: number = MAX_ROWS[this.#table]
    const read = (reader: ChunkReader): Promise<ChunkIndex> => orBadChunk(file, () => this.#read(reader))
    const indexOf = async (chunk: ChunkName): Promise<[ChunkName, ChunkIndex | undefined]> => [
      chunk,
      this.#entries.get(chunk) ?? (await this.#catalog.read(chunk, 'content', this.#readMs, read)),
    ]
    const concurrency = CHUNKS_AT_ONCE[this.#table]
    for await (const [chunk, entry] of pMapIterable(chunks.toReversed(), indexOf, { concurrency })) {
      if (!entry) this.#retryAt = performance.now() + RETRY_MS
      room -= entry?.prefixes.length ?? 0
      if (room < 0) break
      if (entry) entries.set(chunk, entry)
    }
    this.#entries = entries
  }

  async #read(reader: ChunkReader): Promise<ChunkIndex> {
    const table = await reader.table(this.#table)
    const prefixes = new Int32Array(Math.min(table.rowCount, MAX_ROWS.transactions))
    const checksum = createHash('sha256')
    for (let from = 0; from < prefixes.length; from += ROWS_AT_ONCE) {
      const hashes = (await table.read(['hash'], from, Math.min(prefixes.length, from + ROWS_AT_ONCE)))
        .hash as Uint8Array[]
      for (const [row, bytes] of hashes.entries()) prefixes[from + row] = prefixOf(bytes)
      checksum.update(Buffer.concat(hashes))
    }
    const starts = this.#table === 'blocks' ? undefined : Int32Array.from((await reader.starts()).transactions)
    const isDamaged = checksum.digest('hex') !== table.label(HASHES_KEY) || (starts && starts.at(-1) !== table.rowCount)
    if (isDamaged && prefixes.length === table.rowCount)
      throw new BadChunk(`the hashes in ${this.#table}.parquet are damaged`)
    return { prefixes, starts }
  }
}

function prefixOf(hash: Uint8Array): number {
  return (hash[0] as number) | ((hash[1] as number) << 8) | ((hash[2] as number) << 16) | ((hash[3] as number) << 24)
}
