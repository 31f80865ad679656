// Where a chunk stands on disk. docs/storage.md describes version 1 of the format.
import type { Hex } from '../../runtime/bytes.ts'
import type { Range } from '../../verify/log-report.ts'

export const ARCHIVE_VERSION = 1
export const CHUNK_SIZE = 1000
const GROUP_SIZE = 1_000_000

export const TABLES = ['blocks', 'transactions', 'logs'] as const
export type Table = (typeof TABLES)[number]

export interface ChunkName extends Range {
  /** The last 8 hex digits of its last block's hash. */
  readonly suffix: string
  /** Below the chain's folder. */
  readonly path: string
}

/** A chunk that cannot be used. The message says why, and quotes nothing of the file. */
export class BadChunk extends Error {}

export function nameChunk({ from, to }: Range, lastHash: Hex): ChunkName {
  const suffix = lastHash.slice(-8)
  return { from, to, suffix, path: `${padded(from - (from % GROUP_SIZE))}/${padded(from)}-${padded(to)}-${suffix}` }
}

/** Nothing unless a chunk could have this path. */
export function readChunkName(path: string): ChunkName | undefined {
  const [, from, to, suffix] = /^\d{10}\/(\d{10})-(\d{10})-([\da-f]{8})$/.exec(path) ?? []
  const name = nameChunk({ from: Number(from), to: Number(to) }, `0x${suffix}`)
  return name.path === path && name.from <= name.to && name.to <= slotOf(name.from).to ? name : undefined
}

/** The heights between two breaks. */
export function slotOf(number: number): Range {
  const from = number - (number % CHUNK_SIZE)
  return { from, to: from + CHUNK_SIZE - 1 }
}

/** What each file says of itself, beside its checksum. */
export function labelsOf(chainId: number): Record<string, string> {
  return { 'verirpc.version': String(ARCHIVE_VERSION), 'verirpc.chain_id': String(chainId) }
}

/** The checksum of the `hash` column alone, which is read for the index without any root to hold it to. */
export const HASHES_KEY = 'verirpc.hash_column_sha256'
export const CHECKSUM_KEY = 'verirpc.sha256'
/** A file's checksum is taken with this in the checksum's place. */
export const BLANK_CHECKSUM: string = '0'.repeat(64)

function padded(number: number): string {
  return String(number).padStart(10, '0')
}
