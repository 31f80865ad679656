import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import type { Dispatcher } from 'undici'
import { unlessAborted } from '../../runtime/async.ts'
import { stringifyJson } from '../../runtime/json.ts'
import type { Lane } from '../../runtime/request.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import { type Call, replyLimitOn, resultIn, type Transport } from '../../upstream/transport.ts'
import { Claimed, isRecord } from '../../verify/claims.ts'
import { LARGE_REPLY, parseReply, type Reply } from '../../verify/reply.ts'
import { agentFor, headersFor } from './agent.ts'
import { ReadBudget } from './read-budget.ts'

interface HttpReply {
  readonly bytes: Buffer
  readonly status: number
  readonly retryAfter: string | undefined
}

export class HttpTransport implements Transport {
  readonly #agents: Record<Lane, Dispatcher>
  readonly #target: { origin: string; path: string; method: 'POST'; headers: Record<string, string> }
  readonly #maxReplySize: number
  readonly #budget: ReadBudget
  #onBytes: ((size: number) => void) | undefined
  #lastId = 0

  constructor(url: string, maxReplySize: number, extraHeaders: Readonly<Record<string, string>> = {}, timeout = 0) {
    const target = new URL(url)
    const { origin, pathname, search } = target
    const headers = {
      ...headersFor(target, extraHeaders),
      'content-type': 'application/json',
      'accept-encoding': 'gzip',
    }
    this.#agents = { head: agentFor(target, timeout), data: agentFor(target, timeout) }
    this.#budget = new ReadBudget(maxReplySize)
    this.#target = { origin, path: pathname + search, method: 'POST', headers }
    this.#maxReplySize = maxReplySize
  }

  async send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    return this.#resultIn(await this.#post(this.#envelopeOf(call), lane, signal))
  }

  async sendLarge(call: Call, signal: AbortSignal): Promise<Reply> {
    const reply = await this.#post(this.#envelopeOf(call), 'data', signal)
    const isLarge = reply.status === 200 && reply.bytes.length > LARGE_REPLY
    return isLarge
      ? { bytes: reply.bytes, maxReplySize: this.#maxReplySize, signal }
      : new Claimed(this.#resultIn(reply))
  }

  /** Gateways reorder a batch's replies, and refuse a batch with one error, bare or in a list. */
  async sendBatch(calls: readonly Call[], signal: AbortSignal): Promise<unknown[]> {
    const batch = calls.map((call) => this.#envelopeOf(call))
    const { bytes, status, retryAfter } = await this.#post(batch, 'data', signal)
    const text = bytes.toString()
    const items = [parseReply(text, this.#maxReplySize)].flat().filter(isRecord)
    const byId = new Map(items.map((item) => [item.id, item]))
    const stray = items.find((item) => !('result' in item))
    return batch.map(({ id }) => resultIn(byId.get(id) ?? stray, items.length > 0 ? '' : text, status, retryAfter))
  }

  #resultIn({ bytes, status, retryAfter }: HttpReply): unknown {
    const text = bytes.toString()
    return resultIn(parseReply(text, this.#maxReplySize), text, status, retryAfter)
  }

  #envelopeOf({ method, params }: Call): Call & { jsonrpc: '2.0'; id: number } {
    return { jsonrpc: '2.0', id: ++this.#lastId, method, params }
  }

  async #post(message: object, lane: Lane, signal: AbortSignal): Promise<HttpReply> {
    let response: Dispatcher.ResponseData | undefined
    let bytes: Buffer
    try {
      const request = this.#agents[lane].request({ ...this.#target, body: stringifyJson(message), signal })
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
    const limit = replyLimitOn(lane, this.#maxReplySize)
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
