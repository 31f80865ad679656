import { setTimeout as sleep } from 'node:timers/promises'
import { CopyError } from '../format/layout.ts'
import type { BucketClient } from './bucket-client.ts'
import { decodeManifest, encodeManifest, MANIFEST, type Manifest } from './manifest.ts'

const TRIES = 8
const RETRY_MS = 50

/** The manifest of a bucket, which several writers may change at once. */
export class BucketManifest {
  readonly #bucket: BucketClient
  #last: Manifest = {}

  constructor(bucket: BucketClient) {
    this.#bucket = bucket
  }

  async read(): Promise<Manifest> {
    const last = this.#last
    const object = await this.#bucket.get(MANIFEST, { IfNoneMatch: last.etag })
    this.#last = !object ? {} : last.etag && object.etag === last.etag ? last : decodeManifest(object.body, object.etag)
    return this.#last
  }

  /** A compare-and-swap: if another writer came between, `change` is applied again, to what that one left. */
  async update(
    change: (chunks: readonly string[] | undefined) => Promise<readonly string[]>,
  ): Promise<readonly string[]> {
    const { name } = this.#bucket
    for (let tried = 1; tried <= TRIES; tried++) {
      const { chunks, isNewer, etag } = await this.read()
      if (isNewer) throw new CopyError(`the manifest of ${name} needs a newer verirpc`, false)
      const changed = await change(chunks)
      if (await this.#bucket.replace(MANIFEST, encodeManifest(changed), etag)) return changed
      await sleep(RETRY_MS * tried * Math.random())
    }
    throw new CopyError(`the manifest of ${name} keeps changing; stop the other writers`, true)
  }
}
