import type { FileHandle } from 'node:fs/promises'
import type { ChunkName } from '../format/layout.ts'
import type { FileSource } from '../format/table-reader.ts'

/** One chain's chunks in one place: a folder, a bucket or a web server. Paths are relative to the chain's folder. */
export interface ArchiveCopy extends FileSource {
  /** For messages: a folder's path, or the key in the configuration. Never a URL, which may hold a key. */
  readonly name: string
  readonly isRemote: boolean
  /** The paths of its chunks, perhaps in the array that it gave before. Undefined if it has no way to tell. */
  list(): Promise<readonly string[] | undefined>
  /** The files that a query over `{top}/{chunk}/{table}.parquet` would read. Absent if it cannot be listed. */
  tableFiles?(): Promise<string[]>
  /** When a file of the chunk was last replaced. Absent if it would take requests to find out. */
  changedAt?(chunkPath: string): Promise<number>
  /** Resolves with undefined if another writer has the lock. Absent if it can only be read. */
  openWriter?(): Promise<CopyWriter | undefined>
}

/** Changes a copy so that readers see only whole chunks, wherever the writer is stopped. */
export interface CopyWriter {
  draft(): Promise<Draft>
  /** Deletes a chunk whose blocks are all in `successor`. Like `setAside`, it leaves it if another writer has removed that. */
  retire(chunk: ChunkName, successor: ChunkName): Promise<void>
  /** Moves away a chunk that may hold what its successor does not. Resolves with its path, if anything was left of it. */
  setAside(chunk: ChunkName, successor: ChunkName): Promise<string | undefined>
  close(): Promise<void>
}

/** The files of a chunk that has no name yet. */
export interface Draft {
  /** In the order of `TABLES`. */
  readonly files: readonly FileHandle[]
  /** Once this resolves, the chunk outlasts a loss of power, and those that it replaces may go. */
  publish(chunk: ChunkName): Promise<void>
  /** Drops whatever was not published. */
  close(): Promise<void>
}

/** Where bad chunks are kept, each in a folder of its own, which is too deep for a query's glob. */
export const SET_ASIDE = '.replaced'
