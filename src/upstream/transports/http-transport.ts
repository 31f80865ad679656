import { stringifyJson, textOf } from '../../runtime/json.ts'
import type { Lane } from '../../runtime/request.ts'
import { type Claimed, isRecord } from '../../verify/claims.ts'
import { LARGE_REPLY, parseReply, type Reply } from '../../verify/reply.ts'
import { type Call, resultFor, resultIn, type Transport } from '../transport.ts'
import { HttpClient, type HttpReply } from './http-client.ts'

/** JSON-RPC over HTTP. */
export class HttpTransport extends HttpClient implements Transport {
  #lastId = 0

  async send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    return resultFor(call, this.#resultIn(await this.#post(call, this.#envelopeOf(call), lane, signal)))
  }

  async sendLarge(call: Call, signal: AbortSignal): Promise<Reply> {
    const reply = await this.#post(call, this.#envelopeOf(call), 'data', signal)
    const isLarge = reply.status === 200 && reply.bytes.length > LARGE_REPLY
    return isLarge ? { bytes: reply.bytes, maxReplySize: this.endpoint.maxReplySize, signal } : this.#resultIn(reply)
  }

  /** Gateways reorder a batch's replies, and refuse a batch with one error, bare or in a list. */
  async sendBatch(calls: readonly Call[], signal: AbortSignal): Promise<unknown[]> {
    const batch = calls.map((call) => this.#envelopeOf(call))
    const { bytes, status, retryAfter } = await this.#post(calls[0] as Call, batch, 'data', signal)
    const text = textOf(bytes)
    const items = [parseReply(text, this.endpoint.maxReplySize)].flat().filter(isRecord)
    const byId = new Map(items.map((item) => [item.id, item]))
    const stray = items.find((item) => !('result' in item))
    const claimFor = (id: number): Claimed =>
      resultIn(byId.get(id) ?? stray, items.length > 0 ? '' : text, status, retryAfter)
    return batch.map(({ id }, index) => resultFor(calls[index] as Call, claimFor(id)))
  }

  #resultIn({ bytes, status, retryAfter }: HttpReply): Claimed {
    const text = textOf(bytes)
    return resultIn(parseReply(text, this.endpoint.maxReplySize), text, status, retryAfter)
  }

  #envelopeOf({ method, params }: Call): Call & { jsonrpc: '2.0'; id: number } {
    return { jsonrpc: '2.0', id: ++this.#lastId, method, params }
  }

  #post(call: Call, message: object, lane: Lane, signal: AbortSignal): Promise<HttpReply> {
    const { pathname, search } = this.endpoint.url
    const headers = { 'content-type': 'application/json' }
    return this.request(
      call,
      { method: 'POST', path: pathname + search, headers, body: stringifyJson(message) },
      lane,
      signal,
    )
  }
}
