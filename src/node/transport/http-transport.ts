import { pipeline, type Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import type { Dispatcher } from 'undici'
import { unlessAborted } from '../../runtime/async.ts'
import { stringifyJson } from '../../runtime/json.ts'
import type { Lane } from '../../runtime/request.ts'
import { TakeOnce } from '../../runtime/take-once.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import { type Call, parseReply, replyLimitOn, resultIn, type Transport } from '../../upstream/transport.ts'
import { isRecord } from '../../verify/claims.ts'
import { schedule } from '../scheduler.ts'
import { agentFor, headersFor } from './agent.ts'
import { ReadBudget } from './read-budget.ts'
import { ReplyBuffer } from './reply-buffer.ts'

type ReplyReader<T> = (reply: unknown, text: string, status: number, retryAfter: string | undefined) => T

/** Parsing and verifying one of this size takes half a millisecond. */
const LARGE_REPLY: number = 64 * 1024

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

  send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    return this.#post(this.#envelopeOf(call), lane, signal, resultIn)
  }

  sendLarge(call: Call, signal: AbortSignal): Promise<TakeOnce<unknown>> {
    return this.#post(this.#envelopeOf(call), 'data', signal, (...reply) => new TakeOnce(resultIn(...reply)))
  }

  /** Gateways reorder a batch's replies, and refuse a batch with one error, bare or in a list. */
  sendBatch(calls: readonly Call[], signal: AbortSignal): Promise<unknown[]> {
    const batch = calls.map((call) => this.#envelopeOf(call))
    return this.#post(batch, 'data', signal, (reply, text, status, retryAfter) => {
      const items = [reply].flat().filter(isRecord)
      const byId = new Map(items.map((item) => [item.id, item]))
      const stray = items.find((item) => !('result' in item))
      return batch.map(({ id }) => resultIn(byId.get(id) ?? stray, items.length > 0 ? '' : text, status, retryAfter))
    })
  }

  #envelopeOf({ method, params }: Call): Call & { jsonrpc: '2.0'; id: number } {
    return { jsonrpc: '2.0', id: ++this.#lastId, method, params }
  }

  /** The parsed reply goes straight to `read`: a promise that held it would keep it in memory for long. */
  async #post<T>(message: object, lane: Lane, signal: AbortSignal, read: ReplyReader<T>): Promise<T> {
    let response: Dispatcher.ResponseData | undefined
    let text: string
    const buffer = new ReplyBuffer()
    try {
      const request = this.#agents[lane].request({ ...this.#target, body: stringifyJson(message), signal })
      // undici notices an abort only once the request has a connection, which a host that drops packets never gives.
      response = await unlessAborted(request, signal)
      await this.#readBody(response, buffer, lane, signal)
      text = buffer.text()
    } catch (error) {
      if (error instanceof CallFailure) throw error
      if (signal.aborted) throw new CallFailure('timeout')
      const failure = unreachable(error)
      // Broken gzip is an unreadable body, and the status and `Retry-After` still count.
      if (!response || !failure.details.code?.startsWith('Z_')) throw failure
      text = ''
    } finally {
      buffer.release()
    }
    const retryAfter = response.headers['retry-after']?.toString()
    return read(parseReply(text, this.#maxReplySize), text, response.statusCode, retryAfter)
  }

  countBytes(onBytes: (size: number) => void): void {
    this.#onBytes = onBytes
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#agents).map((agent) => agent.destroy()))
  }

  /** Counts bytes after decompression. A poll of the head has a small limit of its own, and never waits for room. */
  async #readBody(from: Dispatcher.ResponseData, into: ReplyBuffer, lane: Lane, signal: AbortSignal): Promise<void> {
    const { headers, body } = from
    const limit = replyLimitOn(lane, this.#maxReplySize)
    const isGzip = String(headers['content-encoding']).toLowerCase() === 'gzip'
    const stream: Readable = isGzip ? pipeline(body, createGunzip(), () => {}) : body
    try {
      for await (const chunk of stream) {
        into.add(chunk)
        if (into.size > limit) throw new CallFailure('tooBig')
        if (lane !== 'head') await this.#budget.waitForRoom(into, signal)
      }
      if (into.size > LARGE_REPLY && lane !== 'head') {
        await schedule('begin')
        if (signal.aborted) throw new CallFailure('busy')
      }
    } finally {
      this.#budget.release(into)
      this.#onBytes?.(into.size)
    }
  }
}
