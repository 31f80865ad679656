import { randomUUID } from 'node:crypto'
import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, posix } from 'node:path'
import { type ChunkName, isTableFile, readChunkName, TABLE_FILES, wholeChunksAmong } from '../format/layout.ts'
import type { BucketClient } from './bucket-client.ts'
import type { BucketManifest } from './bucket-manifest.ts'
import { type CopyWriter, type Draft, SET_ASIDE } from './copy.ts'

/**
 * A chunk enters the manifest after its files are uploaded, and leaves it before they are deleted. Writers need no
 * lock: a name stands for the same rows whoever wrote them, and a chunk goes only while its successor is listed.
 */
export class BucketWriter implements CopyWriter {
  readonly #bucket: BucketClient
  readonly #manifest: BucketManifest
  /** Chunks outside the manifest that lack a file: left by a writer that was killed, or being uploaded by another. */
  #unfinished: readonly ChunkName[] = []

  private constructor(bucket: BucketClient, manifest: BucketManifest) {
    this.#bucket = bucket
    this.#manifest = manifest
  }

  /** Adds to the manifest every whole chunk in the bucket. It always writes, so that a lack of permission shows at once. */
  static async open(bucket: BucketClient, manifest: BucketManifest): Promise<BucketWriter> {
    const writer = new BucketWriter(bucket, manifest)
    let files: string[] = []
    const listed = await manifest.update(async (chunks = []) => {
      files = await bucket.list(isTableFile)
      return [...chunks, ...wholeChunksAmong(files)]
    })
    const paths = new Set(listed)
    const unlisted = [...new Set(files.map(posix.dirname))].filter((path) => !paths.has(path))
    writer.#unfinished = unlisted.flatMap((path) => readChunkName(path) ?? [])
    await writer.#removeUnfinished(listed)
    return writer
  }

  async draft(): Promise<Draft> {
    const files = await Promise.all(TABLE_FILES.map(openNameless))
    const publish = async ({ path }: ChunkName): Promise<void> => {
      for (const [index, name] of TABLE_FILES.entries())
        await this.#bucket.upload(`${path}/${name}`, files[index] as FileHandle)
      await this.#removeUnfinished(await this.#change((chunks) => [...chunks, path]))
    }
    return {
      files,
      publish,
      close: async (): Promise<void> => void (await Promise.all(files.map((file) => file.close()))),
    }
  }

  async retire({ path }: ChunkName, successor: ChunkName): Promise<void> {
    const unlist = (chunks: readonly string[]): readonly string[] =>
      chunks.includes(successor.path) ? chunks.filter((each) => each !== path) : chunks
    if (!(await this.#change(unlist)).includes(successor.path)) return
    await this.#deleteFiles(path)
    // A writer that started meanwhile found the files still whole, and listed them again.
    if ((await this.#manifest.read()).chunks?.includes(path)) await this.#change(unlist)
  }

  async setAside(chunk: ChunkName, successor: ChunkName): Promise<string | undefined> {
    const place = `${SET_ASIDE}/chunk-${randomUUID()}/${posix.basename(chunk.path)}`
    const copied = await Promise.all(
      TABLE_FILES.map((name) => this.#bucket.copy(`${chunk.path}/${name}`, `${place}/${name}`)),
    )
    await this.retire(chunk, successor)
    return copied.includes(true) ? place : undefined
  }

  async close(): Promise<void> {}

  /** A manifest that was lost or damaged meanwhile is made anew, as a reader would see the bucket. */
  #change(change: (chunks: readonly string[]) => readonly string[]): Promise<readonly string[]> {
    return this.#manifest.update(async (chunks) =>
      change(chunks ?? wholeChunksAmong(await this.#bucket.list(isTableFile))),
    )
  }

  /** Only those whose blocks are all in a listed chunk, so that another writer's upload is lost only if it is needless. */
  async #removeUnfinished(listed: readonly string[]): Promise<void> {
    if (this.#unfinished.length === 0) return
    const paths = new Set(listed)
    const chunks = listed.flatMap((path) => readChunkName(path) ?? [])
    const kept: ChunkName[] = []
    for (const chunk of this.#unfinished.filter(({ path }) => !paths.has(path))) {
      if (chunks.some(({ from, to }) => from <= chunk.from && to >= chunk.to)) await this.#deleteFiles(chunk.path)
      else kept.push(chunk)
    }
    this.#unfinished = kept
  }

  async #deleteFiles(path: string): Promise<void> {
    for (const name of TABLE_FILES) await this.#bucket.delete(`${path}/${name}`)
  }
}

/** A temporary file that the system removes however the process ends. */
async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `verirpc-${randomUUID()}`)
  const file = await open(path, 'wx+')
  await unlink(path)
  return file
}
