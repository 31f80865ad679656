import type { Socket } from 'node:net'
import { type ClientOptions, WebSocket } from 'ws'
import { unlessAborted } from '../../runtime/async.ts'
import { copyBytes } from '../../runtime/bytes.ts'
import { stringifyJson } from '../../runtime/json.ts'
import { type Lane, withDeadline } from '../../runtime/request.ts'
import { classify } from '../../upstream/classify.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import { type Call, replyLimitOn, resultIn, type Transport } from '../../upstream/transport.ts'
import { Claimed, isRecord } from '../../verify/claims.ts'
import { LARGE_REPLY, parseReply, type Reply } from '../../verify/reply.ts'
import { startHeartbeat } from '../heartbeat.ts'
import { headersFor } from './agent.ts'
import { openTunnel, proxyFor } from './outbound-proxy.ts'

const SUBSCRIBE_MS = 10_000
const RESUBSCRIBE_MS = 60_000
/**
 * A socket that is silent for two ping intervals is dead, although the OS may not notice for hours. Some nodes answer no
 * ping while they work on a call, so an interval is never shorter than the chain's `timeout`.
 */
const MIN_PING_MS = 10_000
/** A socket is dead too, even if it answers pings, when `MAX_UNANSWERED` calls in a row time out after this long. */
const LATE_MS = 2000
const MAX_UNANSWERED = 3
const MAX_ABANDONED = 10_000
/** The limit on unsolicited messages between two pings, where each message counts for at least `MIN_MESSAGE_SIZE`. */
const MAX_UNSOLICITED_BYTES = 4 * 1024 * 1024
const MIN_MESSAGE_SIZE = 2048

/** A socket for each lane, opened by the first call that finds none. The callers' retries are the reconnection. */
export class SocketTransport implements Transport {
  readonly #openChannel: (lane: Lane) => SocketChannel
  readonly #channels = new Map<Lane, SocketChannel>()
  #onHead: (() => void) | undefined
  #onBytes: ((size: number) => void) | undefined
  /** The channel on which `newHeads` was asked for, and the id that came of it. */
  #subscription: { readonly channel: SocketChannel; readonly id: Promise<unknown>; retryAt: number } | undefined
  #isClosed = false

  constructor(url: string, maxReplySize: number, extraHeaders: Readonly<Record<string, string>> = {}, timeout = 0) {
    const target = new URL(url)
    const endpoint: Endpoint = {
      url: new URL(target.origin + target.pathname + target.search),
      headers: headersFor(target, extraHeaders),
      proxy: proxyFor(target),
      pingMs: Math.max(MIN_PING_MS, timeout),
    }
    const listener: ChannelListener = { onBytes: (size) => this.#onBytes?.(size), onEvent: () => this.#onHead?.() }
    this.#openChannel = (lane: Lane): SocketChannel =>
      new SocketChannel(endpoint, replyLimitOn(lane, maxReplySize), listener)
  }

  async send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    const channel = this.#channelFor(lane)
    const result = await channel.send(call, signal)
    if (lane === 'head') this.#syncSubscription(channel)
    return result
  }

  async sendLarge(call: Call, signal: AbortSignal): Promise<Reply> {
    return this.#channelFor('data').sendLarge(call, signal)
  }

  watchHeads(onHead: (() => void) | undefined): void {
    this.#onHead = onHead
  }

  countBytes(onBytes: (size: number) => void): void {
    this.#onBytes = onBytes
  }

  async close(): Promise<void> {
    this.#isClosed = true
    for (const channel of this.#channels.values()) channel.close()
  }

  #channelFor(lane: Lane): SocketChannel {
    if (this.#isClosed) throw new CallFailure('unreachable')
    const existing = this.#channels.get(lane)
    const channel = existing && !existing.isClosed ? existing : this.#openChannel(lane)
    this.#channels.set(lane, channel)
    return channel
  }

  /** Providers bill for notifications, so `newHeads` is subscribed only while someone listens. Polling goes on either way. */
  #syncSubscription(channel: SocketChannel): void {
    const call = (method: string, param: unknown): Promise<unknown> =>
      withDeadline(SUBSCRIBE_MS, ({ signal }) => channel.send({ method, params: [param] }, signal)).catch(
        () => undefined,
      )
    const current = this.#subscription?.channel === channel ? this.#subscription : undefined
    if (this.#onHead && (!current || performance.now() >= current.retryAt)) {
      const subscription = { channel, id: call('eth_subscribe', 'newHeads'), retryAt: Number.POSITIVE_INFINITY }
      this.#subscription = subscription
      void subscription.id.then((id) => {
        if (id === undefined) subscription.retryAt = performance.now() + RESUBSCRIBE_MS
      })
    }
    if (!this.#onHead && current) {
      this.#subscription = undefined
      void current.id.then((id) => typeof id === 'string' && call('eth_unsubscribe', id))
    }
  }
}

interface Endpoint {
  readonly url: URL
  readonly headers: Record<string, string>
  readonly proxy: URL | undefined
  readonly pingMs: number
}

type ChannelListener = { onBytes(size: number): void; onEvent(): void }

/** One WebSocket to a provider, from its opening to its end. Calls are matched to replies by id. */
class SocketChannel {
  isClosed = false
  readonly #socket: WebSocket
  readonly #closer = new AbortController()
  readonly #opened: Promise<unknown>
  readonly #pending = new Map<unknown, { settle(reply: unknown): void; readonly takesBytes: boolean }>()
  readonly #maxReplySize: number
  readonly #listener: ChannelListener
  #lastId = 0
  #unanswered = 0
  #unsolicitedBytes = 0
  /** Calls that were given up, whose replies may still come. */
  readonly #abandoned = new Set<unknown>()

  constructor({ url, headers, proxy, pingMs }: Endpoint, maxReplySize: number, listener: ChannelListener) {
    this.#maxReplySize = maxReplySize
    this.#listener = listener
    const route = proxy && through(proxy, url, this.#closer.signal)
    const socket = new WebSocket(url, { headers, maxPayload: maxReplySize, ...route })
    this.#socket = socket
    this.#opened = new Promise((resolve) => socket.once('open', resolve))
    startHeartbeat(socket, pingMs, (isAlive) => {
      this.#unsolicitedBytes = 0
      if (!isAlive) this.close(new CallFailure('timeout'))
    })
    socket.on('message', (message: Buffer) => this.#receive(message))
    socket.on('unexpected-response', (_, { statusCode: status = 500, headers: { 'retry-after': retryAfter } }) =>
      this.close(classify({ status, retryAfter, error: '' })),
    )
    socket.on('error', (error: NodeJS.ErrnoException) => {
      // With several calls under way, which of them had the oversized reply is not known.
      const isTooBig = error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' && this.#pending.size === 1
      this.close(isTooBig ? new CallFailure('tooBig') : unreachable(error))
    })
    socket.on('close', () => this.close())
  }

  async send(call: Call, signal: AbortSignal): Promise<unknown> {
    return resultIn(await this.#exchange(call, signal, false), '', 200)
  }

  async sendLarge(call: Call, signal: AbortSignal): Promise<Reply> {
    const reply = await this.#exchange(call, signal, true)
    if (reply instanceof Buffer) return { bytes: copyBytes(reply), maxReplySize: this.#maxReplySize, signal }
    return new Claimed(resultIn(reply, '', 200))
  }

  async #exchange({ method, params }: Call, signal: AbortSignal, takesBytes: boolean): Promise<unknown> {
    if (this.isClosed) throw new CallFailure('unreachable', { code: 'socket closed' })
    const id = ++this.#lastId
    const sentAt = performance.now()
    const answered = new Promise((settle) => this.#pending.set(id, { settle, takesBytes }))
    const transmit = (): void => {
      if (this.#pending.has(id)) this.#socket.send(stringifyJson({ jsonrpc: '2.0', id, method, params }))
    }
    void this.#opened.then(transmit)
    const reply = await unlessAborted(answered, signal).catch(() => new CallFailure('timeout'))
    if (this.#pending.delete(id) && !this.isClosed) this.#abandon(id, performance.now() - sentAt >= LATE_MS)
    if (reply instanceof CallFailure) throw reply
    return reply
  }

  close(failure: CallFailure = new CallFailure('unreachable', { code: 'socket closed' })): void {
    this.isClosed = true
    for (const { settle } of this.#pending.values()) settle(failure)
    this.#closer.abort()
    this.#socket.terminate()
  }

  #receive(message: Buffer): void {
    this.#listener.onBytes(message.length)
    if (this.isClosed) return
    const id = message.length > LARGE_REPLY ? idAtEdgeOf(message) : undefined
    const isLeftUnparsed = !!this.#pending.get(id)?.takesBytes
    const reply = isLeftUnparsed ? { id } : parseReply(message.toString(), this.#maxReplySize)
    if (!isRecord(reply)) this.close(new CallFailure('malformed'))
    else if (this.#pending.has(reply.id) || this.#abandoned.delete(reply.id)) {
      this.#unanswered = 0
      this.#pending.get(reply.id)?.settle(isLeftUnparsed ? message : reply)
      this.#pending.delete(reply.id)
    } else {
      // Parsing a flood would take the whole process's time.
      this.#unsolicitedBytes += Math.max(message.length, MIN_MESSAGE_SIZE)
      if (this.#unsolicitedBytes > MAX_UNSOLICITED_BYTES)
        this.close(new CallFailure('malformed', { code: 'a flood of messages' }))
      else if (reply.method === 'eth_subscription') this.#listener.onEvent()
    }
  }

  #abandon(id: number, wasLate: boolean): void {
    this.#abandoned.add(id)
    if (wasLate) this.#unanswered++
    if (this.#unanswered >= MAX_UNANSWERED || this.#abandoned.size > MAX_ABANDONED)
      this.close(new CallFailure('timeout'))
  }
}

/** Nodes write the id before the result, or last. A wrong guess gives a call a reply that fails its proof. */
function idAtEdgeOf(message: Buffer): number {
  const [start, end] = [message.toString('latin1', 0, 64), message.toString('latin1', message.length - 32)]
  return Number((/^\{(?:"jsonrpc":"2\.0",)?"id":(\d+),/.exec(start) ?? /,"id":(\d+)\}\s*$/.exec(end))?.[1])
}

/** `ws` hands `createConnection` to Node's HTTP client, which takes the socket by callback; the types know no such form. */
function through(proxy: URL, target: URL, signal: AbortSignal): ClientOptions {
  const createConnection = (_: unknown, done: (error: Error | null, socket?: Socket) => void): void =>
    void openTunnel(proxy, target, signal).then((socket) => done(null, socket), done)
  return { createConnection } as unknown as ClientOptions
}
