// The list of a copy's chunks. A web server cannot be listed, and a bucket cannot publish three files at once.
import { readChunkName } from '../format/layout.ts'

export const MANIFEST = 'manifest.json'
const VERSION = 1

export interface Manifest {
  /** Undefined if the file is missing, damaged or of another version. */
  readonly chunks?: readonly string[] | undefined
  readonly isNewer?: boolean
  readonly etag?: string | undefined
}

export function encodeManifest(chunks: Iterable<string>): string {
  return `${JSON.stringify({ version: VERSION, chunks: [...new Set(chunks)].sort() })}\n`
}

export function decodeManifest(bytes: Buffer, etag: string | undefined): Manifest {
  try {
    const { version, chunks } = JSON.parse(bytes.toString()) as Record<string, unknown>
    const isValid = version === VERSION && Array.isArray(chunks) && chunks.every(isChunkPath)
    return { chunks: isValid ? chunks : undefined, isNewer: Number(version) > VERSION, etag }
  } catch {
    return { etag }
  }
}

function isChunkPath(path: unknown): path is string {
  return typeof path === 'string' && !!readChunkName(path)
}
