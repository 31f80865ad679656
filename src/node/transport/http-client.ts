import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import type { Dispatcher } from 'undici'
import { unlessAborted } from '../../runtime/async.ts'
import type { Lane } from '../../runtime/request.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import { replyLimitOn } from '../../upstream/transport.ts'
import { agentFor, headersFor } from './agent.ts'
import { ReadBudget } from './read-budget.ts'

export interface HttpReply {
  readonly bytes: Buffer
  readonly status: number
  readonly retryAfter: string | undefined
}

interface RequestOptions {
  readonly method: 'GET' | 'POST'
  readonly path: string
  readonly headers: Readonly<Record<string, string>>
  readonly body?: string
}

/** Requests to one provider's origin, with its headers, and replies of bounded size. */
export class HttpClient {
  protected readonly url: URL
  protected readonly maxReplySize: number
  readonly #agents: Record<Lane, Dispatcher>
  readonly #headers: Readonly<Record<string, string>>
  readonly #budget: ReadBudget
  #onBytes: ((size: number) => void) | undefined

  constructor(url: string, maxReplySize: number, extraHeaders: Readonly<Record<string, string>> = {}, timeout = 0) {
    this.url = new URL(url)
    this.maxReplySize = maxReplySize
    this.#headers = { ...headersFor(this.url, extraHeaders), 'accept-encoding': 'gzip' }
    this.#agents = { head: agentFor(this.url, timeout), data: agentFor(this.url, timeout) }
    this.#budget = new ReadBudget(maxReplySize)
  }

  protected async request(options: RequestOptions, lane: Lane, signal: AbortSignal): Promise<HttpReply> {
    let response: Dispatcher.ResponseData | undefined
    let bytes: Buffer
    try {
      const request = this.#agents[lane].request({
        ...options,
        origin: this.url.origin,
        headers: { ...this.#headers, ...options.headers },
        signal,
      })
      // undici notices an abort only once the request has a connection, which a host that drops packets never gives.
      response = await unlessAborted(request, signal)
      bytes = await this.#readBody(response, lane, signal)
    } catch (error) {
      if (error instanceof CallFailure) throw error
      if (signal.aborted) throw new CallFailure('timeout')
      const failure = unreachable(error)
      // Broken gzip is an unreadable body, and the status and `Retry-After` still count.
      if (!response || !failure.details.code?.startsWith('Z_')) throw failure
      bytes = Buffer.alloc(0)
    }
    return { bytes, status: response.statusCode, retryAfter: response.headers['retry-after']?.toString() }
  }

  countBytes(onBytes: (size: number) => void): void {
    this.#onBytes = onBytes
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#agents).map((agent) => agent.destroy()))
  }

  /** Counts bytes after decompression. A poll of the head has a small limit of its own, and never waits for room. */
  async #readBody({ headers, body }: Dispatcher.ResponseData, lane: Lane, signal: AbortSignal): Promise<Buffer> {
    const limit = replyLimitOn(lane, this.maxReplySize)
    const isGzip = String(headers['content-encoding']).toLowerCase() === 'gzip'
    const stream: Readable = isGzip ? pipeline(body, createGunzip(), () => {}) : body
    const chunks: Buffer[] = []
    const read = { size: 0 }
    try {
      for await (const chunk of stream) {
        chunks.push(chunk)
        read.size += chunk.length
        if (read.size > limit) throw new CallFailure('tooBig')
        if (lane !== 'head') await this.#budget.waitForRoom(read, signal)
      }
      // Emptied, since this frame may have grown old, and would keep the chunks until a full collection.
      return Buffer.concat(chunks.splice(0))
    } finally {
      this.#budget.release(read)
      this.#onBytes?.(read.size)
    }
  }
}
