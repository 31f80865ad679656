import { createHash } from 'node:crypto'
import type { FileHandle } from 'node:fs/promises'
import { Readable } from 'node:stream'
import {
  CopyObjectCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  type GetObjectCommandInput,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from '@aws-sdk/client-s3'
import { hideUrls } from '../../config/config-error.ts'
import { CopyError } from '../format/layout.ts'
import { type BoundedHttp, isTransientStatus, RequestFailure, retrying } from './bounded-http.ts'
import type { RangeReply } from './remote-file.ts'
import { createS3Client } from './s3-client.ts'

interface StoredObject extends RangeReply {
  readonly etag: string | undefined
}

interface SdkError extends Error {
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean }
}

/** A listing ends after this many characters of keys, and a page counts as at least a full one. As many fit a manifest. */
const MAX_LISTING = 200_000_000
const FULL_PAGE = 100_000
const UPLOAD_PIECE: number = 1024 * 1024

/** The objects under one prefix of an S3 bucket. What goes wrong is a `CopyError`. */
export class BucketClient {
  readonly name: string
  readonly #client: S3Client
  readonly #bucket: string
  readonly #prefix: string

  /** The path of `folder` ends in a slash. */
  constructor(name: string, folder: URL, endpoint: string | undefined, http: BoundedHttp) {
    this.name = name
    this.#client = createS3Client(endpoint, http)
    this.#bucket = folder.hostname
    this.#prefix = folder.pathname.slice(1)
  }

  /** Undefined if there is no such object. If its ETag is `IfNoneMatch`, it comes without a body. */
  get(path: string, options: Pick<GetObjectCommandInput, 'Range' | 'IfNoneMatch'>): Promise<StoredObject | undefined> {
    return this.#call('read', async () => {
      try {
        const reply = await this.#client.send(new GetObjectCommand({ ...this.#at(path), ...options }))
        const body = Buffer.concat(await (reply.Body as Readable).toArray())
        return { body, contentRange: reply.ContentRange, etag: reply.ETag }
      } catch (error) {
        if (isMissing(error)) return undefined
        // An empty file has no range: 416.
        if (!hasStatus(error, 304, 416)) throw error
        return { body: Buffer.alloc(0), contentRange: undefined, etag: options.IfNoneMatch }
      }
    })
  }

  async list(isWanted: (path: string) => boolean): Promise<string[]> {
    const paths: string[] = []
    for (let room = MAX_LISTING, token: string | undefined; room > 0; ) {
      const input = { Bucket: this.#bucket, Prefix: this.#prefix, ContinuationToken: token }
      const page = await this.#call('listed', () => this.#client.send(new ListObjectsV2Command(input)))
      const found = (page.Contents ?? []).map(({ Key = '' }) => Key.slice(this.#prefix.length))
      for (const path of found) if (isWanted(path)) paths.push(path)
      if (!page.IsTruncated) return paths
      token = page.NextContinuationToken
      room -= Math.max(FULL_PAGE, found.join('').length)
    }
    throw new CopyError(`${this.name} cannot be listed (the listing does not end)`, false)
  }

  async upload(path: string, file: FileHandle): Promise<void> {
    const md5 = createHash('md5')
    for await (const piece of piecesOf(file)) md5.update(piece)
    const input = { ...this.#at(path), ContentLength: (await file.stat()).size, ContentMD5: md5.digest('base64') }
    await this.#call('written', () =>
      this.#client.send(new PutObjectCommand({ ...input, Body: Readable.from(piecesOf(file), { objectMode: false }) })),
    )
  }

  /** Writes JSON if the object still has this ETag or, without one, does not exist. Resolves with whether it did. */
  replace(path: string, json: string, etag: string | undefined): Promise<boolean> {
    const condition = etag ? { IfMatch: etag } : { IfNoneMatch: '*' }
    const input = {
      ...this.#at(path),
      ...condition,
      Body: json,
      ContentType: 'application/json',
      CacheControl: 'no-cache',
    }
    return this.#call('written', () =>
      this.#client.send(new PutObjectCommand(input)).then(
        () => true,
        (error: unknown) => (isMissing(error) || hasStatus(error, 409, 412) ? false : Promise.reject(error)),
      ),
    )
  }

  /** Resolves with false if there is nothing to copy. */
  async copy(from: string, to: string): Promise<boolean> {
    const input = { ...this.#at(to), CopySource: `${this.#bucket}/${this.#prefix}${from}` }
    try {
      await this.#call('written', () => this.#client.send(new CopyObjectCommand(input)))
      return true
    } catch (error) {
      // Servers differ in how they report a missing source.
      if (await this.get(from, { Range: 'bytes=0-0' })) throw error
      return false
    }
  }

  async delete(path: string): Promise<void> {
    await this.#call('deleted from', () => this.#client.send(new DeleteObjectCommand(this.#at(path))))
  }

  #at(path: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + path }
  }

  #call<T>(verb: string, work: () => Promise<T>): Promise<T> {
    return retrying(`${this.name} cannot be ${verb}`, () =>
      work().catch((error: SdkError) => Promise.reject(error instanceof RequestFailure ? error : failureOf(error))),
    )
  }
}

/** Not a read stream of the handle, which would close it when a request fails. */
async function* piecesOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(UPLOAD_PIECE), 0, UPLOAD_PIECE, position)
    if (bytesRead === 0) return
    position += bytesRead
    yield buffer.subarray(0, bytesRead)
  }
}

function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return statuses.includes((error as SdkError).$metadata?.httpStatusCode ?? 0)
}

function isMissing(error: unknown): boolean {
  return hasStatus(error, 404) && (error as SdkError).name !== 'NoSuchBucket'
}

/** A server's message can quote a key or a URL, so of its errors only the status and the name are shown. */
function failureOf({ name, message, $metadata }: SdkError): RequestFailure {
  const status = $metadata?.httpStatusCode
  // The SDK's own, such as "Region is missing". Credentials may come from a service that is down for a moment.
  if (!status) return new RequestFailure(hideUrls(message).split('\n')[0] ?? '', name === 'CredentialsProviderError')
  const cause = `HTTP ${status}${/^[A-Za-z]{1,40}$/.test(name) ? ` ${name}` : ''}`
  return new RequestFailure(cause, !!$metadata?.clockSkewCorrected || isTransientStatus(status))
}
