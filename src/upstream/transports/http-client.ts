import { unlessAborted } from '../../runtime/async.ts'
import { joinBytes } from '../../runtime/bytes.ts'
import type { Lane } from '../../runtime/request.ts'
import { CallFailure, unreachable } from '../failure.ts'
import { type Call, type OnBytes, replyLimitOn } from '../transport.ts'
import type { Endpoint, HttpConnection, HttpRequest, HttpResponse, Network } from './network.ts'
import { ReadBudget } from './read-budget.ts'

export interface HttpReply extends Omit<HttpResponse, 'body'> {
  readonly bytes: Uint8Array
}

/** Requests to one provider's origin, with its headers, and replies of bounded size. */
export class HttpClient {
  protected readonly endpoint: Endpoint
  readonly #connection: HttpConnection
  readonly #budget: ReadBudget
  #onBytes: OnBytes | undefined

  constructor(endpoint: Endpoint, network: Network) {
    this.endpoint = endpoint
    this.#connection = network.openHttp(endpoint)
    this.#budget = new ReadBudget(endpoint.maxReplySize)
  }

  protected async request(
    { method, label = method }: Call,
    request: HttpRequest,
    lane: Lane,
    signal: AbortSignal,
  ): Promise<HttpReply> {
    const headers = { ...this.endpoint.headers, ...request.headers }
    let response: HttpResponse | undefined
    let bytes: Uint8Array
    try {
      // undici notices an abort only once the request has a connection, which a host that drops packets never gives.
      response = await unlessAborted(this.#connection.request({ ...request, headers }, lane, signal), signal)
      bytes = await this.#readBody(response, label, lane, signal)
    } catch (error) {
      if (error instanceof CallFailure) throw error
      if (signal.aborted) throw new CallFailure('timeout')
      const failure = unreachable(error)
      // Broken gzip is an unreadable body, and the status and `Retry-After` still count.
      if (!response || !failure.details.code?.startsWith('Z_')) throw failure
      bytes = new Uint8Array()
    }
    return { bytes, status: response.status, retryAfter: response.retryAfter }
  }

  countBytes(onBytes: OnBytes): void {
    this.#onBytes = onBytes
  }

  async close(): Promise<void> {
    await this.#connection.close?.()
  }

  /** Counts bytes after decompression. A poll of the head has a small limit of its own, and never waits for room. */
  async #readBody({ body }: HttpResponse, label: string, lane: Lane, signal: AbortSignal): Promise<Uint8Array> {
    const limit = replyLimitOn(lane, this.endpoint.maxReplySize)
    const chunks: Uint8Array[] = []
    const read = { size: 0 }
    try {
      for await (const chunk of body) {
        chunks.push(chunk)
        read.size += chunk.length
        if (read.size > limit) throw new CallFailure('tooBig')
        if (lane !== 'head') await this.#budget.waitForRoom(read, signal)
      }
      // Emptied, since this frame may have grown old, and would keep the chunks until a full collection.
      return joinBytes(chunks.splice(0))
    } finally {
      this.#budget.release(read)
      this.#onBytes?.(read.size, label)
    }
  }
}
