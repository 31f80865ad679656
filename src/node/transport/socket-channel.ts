import { WebSocket } from 'ws'
import { unlessAborted } from '../../runtime/async.ts'
import { classify } from '../../upstream/classify.ts'
import { CallFailure, unreachable } from '../../upstream/failure.ts'
import { type Call, parseReply, resultIn } from '../../upstream/transport.ts'
import { isRecord } from '../../verify/claims.ts'

/** A socket that gives no sign of life for two of these is dead, although the system may not know for hours. */
const PING_MS = 10_000
/** So is one that lets this many calls in a row go unanswered for this long, although it answers pings. */
const LATE_MS = 2000
const MAX_UNANSWERED = 3
const MAX_ABANDONED = 10_000
/** What may come unasked between two pings, where each message counts for at least `LEAST_COST`. */
const UNASKED_BUDGET = 4 * 1024 * 1024
const LEAST_COST = 2048

/** One WebSocket to a provider, from its opening to its end. Calls are matched to replies by id. */
export class SocketChannel {
  isClosed = false
  readonly #socket: WebSocket
  readonly #opened: Promise<unknown>
  readonly #pending = new Map<unknown, (reply: unknown) => void>()
  readonly #maxReplySize: number
  readonly #onNotification: () => void
  #lastId = 0
  #isAlive = true
  #unanswered = 0
  #unasked = 0
  /** Calls that were given up, whose replies may still come. */
  readonly #abandoned = new Set<unknown>()

  constructor(url: string, headers: Record<string, string>, maxReplySize: number, onNotification: () => void) {
    this.#maxReplySize = maxReplySize
    this.#onNotification = onNotification
    const socket = new WebSocket(url, { headers, maxPayload: maxReplySize })
    this.#socket = socket
    this.#opened = new Promise((resolve) => socket.once('open', resolve))
    const heartbeat = setInterval(() => this.#checkPulse(), PING_MS)
    for (const sign of ['open', 'pong', 'message']) socket.on(sign, () => this.#noteLife())
    socket.on('message', (message) => this.#receive(message.toString()))
    socket.on('unexpected-response', (_, { statusCode: status = 500, headers: { 'retry-after': retryAfter } }) =>
      this.close(classify({ status, retryAfter, error: '' })),
    )
    socket.on('error', (error: NodeJS.ErrnoException) => {
      // With several calls under way, which of them had the oversized reply is not known.
      const isTooBig = error.code === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' && this.#pending.size === 1
      this.close(isTooBig ? new CallFailure('tooBig') : unreachable(error))
    })
    socket.on('close', () => {
      clearInterval(heartbeat)
      this.close()
    })
  }

  async send({ method, params }: Call, signal: AbortSignal): Promise<unknown> {
    if (this.isClosed) throw new CallFailure('unreachable', { code: 'socket closed' })
    const id = ++this.#lastId
    const sentAt = performance.now()
    const answered = new Promise((resolve) => this.#pending.set(id, resolve))
    const transmit = (): void => {
      if (this.#pending.has(id)) this.#socket.send(JSON.stringify({ jsonrpc: '2.0', id, method, params }))
    }
    void this.#opened.then(transmit)
    const reply = await unlessAborted(answered, signal).catch(() => new CallFailure('timeout'))
    if (this.#pending.delete(id) && !this.isClosed) this.#abandon(id, performance.now() - sentAt >= LATE_MS)
    if (reply instanceof CallFailure) throw reply
    return resultIn(reply, '', 200)
  }

  countBytes(onBytes: (size: number) => void): void {
    this.#socket.on('message', (message: Buffer) => onBytes(message.length))
  }

  close(failure: CallFailure = new CallFailure('unreachable', { code: 'socket closed' })): void {
    this.isClosed = true
    for (const settle of this.#pending.values()) settle(failure)
    this.#socket.terminate()
  }

  #receive(text: string): void {
    if (this.isClosed) return
    const reply = parseReply(text, this.#maxReplySize)
    if (!isRecord(reply)) this.close(new CallFailure('malformed'))
    else if (this.#pending.has(reply.id) || this.#abandoned.delete(reply.id)) {
      this.#unanswered = 0
      this.#pending.get(reply.id)?.(reply)
      this.#pending.delete(reply.id)
    } else {
      // Parsing a flood would take the whole process's time.
      this.#unasked += Math.max(text.length, LEAST_COST)
      if (this.#unasked > UNASKED_BUDGET) this.close(new CallFailure('malformed', { code: 'a flood of messages' }))
      else if (reply.method === 'eth_subscription') this.#onNotification()
    }
  }

  #abandon(id: number, wasLate: boolean): void {
    this.#abandoned.add(id)
    if (wasLate) this.#unanswered++
    if (this.#unanswered >= MAX_UNANSWERED || this.#abandoned.size > MAX_ABANDONED)
      this.close(new CallFailure('timeout'))
  }

  #noteLife(): void {
    this.#isAlive = true
  }

  #checkPulse(): void {
    this.#unasked = 0
    if (!this.#isAlive) this.close(new CallFailure('timeout'))
    else if (this.#socket.readyState === WebSocket.OPEN) this.#socket.ping()
    this.#isAlive = false
  }
}
