import { isTableFile, wholeChunksAmong } from '../format/layout.ts'
import type { TableFile } from '../format/table-reader.ts'
import type { BoundedHttp } from './bounded-http.ts'
import { BucketClient } from './bucket-client.ts'
import { BucketManifest } from './bucket-manifest.ts'
import { BucketWriter } from './bucket-writer.ts'
import type { ArchiveCopy, CopyWriter } from './copy.ts'
import { type RangeCache, RemoteFile } from './remote-file.ts'

/** A chain's folder in an S3 bucket. Its chunks are those of the manifest or, without one, those that are whole. */
export class BucketCopy implements ArchiveCopy {
  readonly name: string
  readonly isRemote = true
  readonly #bucket: BucketClient
  readonly #manifest: BucketManifest
  readonly #cache: RangeCache

  constructor(name: string, folder: URL, endpoint: string | undefined, http: BoundedHttp, cache: RangeCache) {
    this.name = name
    this.#bucket = new BucketClient(name, folder, endpoint, http)
    this.#manifest = new BucketManifest(this.#bucket)
    this.#cache = cache
  }

  async list(): Promise<readonly string[]> {
    return (await this.#manifest.read()).chunks ?? wholeChunksAmong(await this.tableFiles())
  }

  open(path: string, tailSize: number): Promise<TableFile> {
    return RemoteFile.open((range) => this.#bucket.get(path, { Range: range }), this.#cache, tailSize)
  }

  tableFiles(): Promise<string[]> {
    return this.#bucket.list(isTableFile)
  }

  openWriter(): Promise<CopyWriter> {
    return BucketWriter.open(this.#bucket, this.#manifest)
  }
}
