import { basename } from 'node:path'
import { DEFAULT_HEADERS } from '../../node/network/http-response.ts'
import { basicAuthOf } from '../../upstream/transports/open-transport.ts'
import { BadChunk, CopyError } from '../format/layout.ts'
import type { TableFile } from '../format/table-reader.ts'
import { type BoundedHttp, type CopyReply, isTransientStatus, RequestFailure, retrying } from './bounded-http.ts'
import type { ArchiveCopy } from './copy.ts'
import { decodeManifest, MANIFEST, type Manifest } from './manifest.ts'
import { type RangeCache, type RangeReply, RemoteFile } from './remote-file.ts'

/** A public bucket that may not be listed answers 403 for a missing file. An empty file has no range: 416. */
const EXPECTED_STATUSES: readonly number[] = [200, 206, 304, 403, 404, 416]

/** A chain's folder on a web server. It cannot be listed, so without a manifest it gives only what other copies name. */
export class HttpCopy implements ArchiveCopy {
  readonly name: string
  readonly isRemote = true
  readonly #folder: URL
  readonly #http: BoundedHttp
  readonly #cache: RangeCache
  #manifest: Manifest = {}

  /** The path of `folder` ends in a slash. Its user and query go with every request. */
  constructor(name: string, folder: URL, http: BoundedHttp, cache: RangeCache) {
    this.name = name
    this.#folder = folder
    this.#http = http
    this.#cache = cache
  }

  async list(): Promise<readonly string[] | undefined> {
    const { status, headers, body } = await this.#get(MANIFEST, { 'if-none-match': this.#manifest.etag })
    if (status === 403) throw new CopyError(`the manifest of ${this.name} is missing or forbidden (HTTP 403)`, false)
    if (status !== 304) this.#manifest = status === 200 ? decodeManifest(body, headers.etag) : {}
    return this.#manifest.chunks
  }

  open(path: string, tailSize: number): Promise<TableFile> {
    const getRange = async (range: string): Promise<RangeReply | undefined> => {
      const { status, headers, body } = await this.#get(path, { range })
      if (status === 403) throw new BadChunk(`${basename(path)} is missing or forbidden (HTTP 403)`)
      if (status === 416) throw new RangeError('the file ends early')
      return status === 404 ? undefined : { body, contentRange: headers['content-range'] }
    }
    return RemoteFile.open(getRange, this.#cache, tailSize)
  }

  #get(path: string, conditions: Record<string, string | undefined>): Promise<CopyReply> {
    const { origin, pathname, search } = this.#folder
    const authorization = basicAuthOf(this.#folder)
    // A range of a compressed reply would be a range of other bytes.
    const headers = { ...DEFAULT_HEADERS, 'accept-encoding': 'identity', authorization, ...conditions }
    return retrying(`${this.name} cannot be read`, async () => {
      const reply = await this.#http.request({ origin, path: pathname + path + search, method: 'GET', headers })
      if (EXPECTED_STATUSES.includes(reply.status)) return reply
      throw new RequestFailure(`HTTP ${reply.status}`, isTransientStatus(reply.status))
    })
  }
}
