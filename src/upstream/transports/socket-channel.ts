import { unlessAborted } from '../../runtime/async.ts'
import { copyBytes } from '../../runtime/bytes.ts'
import { stringifyJson, textOf } from '../../runtime/json.ts'
import { isRecord } from '../../verify/claims.ts'
import { LARGE_REPLY, parseReply, type Reply } from '../../verify/reply.ts'
import { CallFailure } from '../failure.ts'
import { type Call, type OnBytes, PUSHED, resultFor, resultIn } from '../transport.ts'
import type { OpenSocket, Socket } from './network.ts'

/** A socket is dead, even if it answers pings, when `MAX_UNANSWERED` calls in a row time out after this long. */
const LATE_MS = 2000
const MAX_UNANSWERED = 3
const MAX_ABANDONED = 10_000
/** The limit on unsolicited messages within `FLOOD_MS`, where each message counts for at least `MIN_MESSAGE_SIZE`. */
const MAX_UNSOLICITED_BYTES = 4 * 1024 * 1024
const FLOOD_MS = 10_000
const MIN_MESSAGE_SIZE = 2048

export type ChannelListener = { readonly onBytes: OnBytes; onEvent(): void }

/** One WebSocket to a provider, from its opening to its end. Calls are matched to replies by id. */
export class SocketChannel {
  isClosed = false
  readonly #socket: Socket
  readonly #opened: Promise<unknown>
  readonly #pending = new Map<
    unknown,
    { settle(reply: unknown): void; readonly takesBytes: boolean; readonly label: string }
  >()
  readonly #maxReplySize: number
  readonly #listener: ChannelListener
  #lastId = 0
  #unanswered = 0
  #unsolicited = { bytes: 0, since: Number.NEGATIVE_INFINITY }
  /** Calls that were given up, whose replies may still come. */
  readonly #abandoned = new Set<unknown>()

  constructor(open: OpenSocket, maxReplySize: number, listener: ChannelListener) {
    this.#maxReplySize = maxReplySize
    this.#listener = listener
    let onOpen = (): void => {}
    this.#opened = new Promise<void>((resolve) => {
      onOpen = resolve
    })
    this.#socket = open(maxReplySize, {
      onOpen,
      onMessage: (message: Uint8Array): void => this.#receive(message),
      // With several calls under way, which of them had an oversized reply is not known.
      onEnd: (failure?: CallFailure): void =>
        this.close(failure?.kind === 'tooBig' && this.#pending.size !== 1 ? undefined : failure),
    })
  }

  async send(call: Call, signal: AbortSignal): Promise<unknown> {
    return resultFor(call, resultIn(await this.#exchange(call, signal, false), '', 200))
  }

  async sendLarge(call: Call, signal: AbortSignal): Promise<Reply> {
    const reply = await this.#exchange(call, signal, true)
    if (reply instanceof Uint8Array) return { bytes: copyBytes(reply), maxReplySize: this.#maxReplySize, signal }
    return resultIn(reply, '', 200)
  }

  async #exchange(
    { method, params, label = method }: Call,
    signal: AbortSignal,
    takesBytes: boolean,
  ): Promise<unknown> {
    if (this.isClosed) throw new CallFailure('unreachable', { code: 'socket closed' })
    const id = ++this.#lastId
    const sentAt = performance.now()
    const answered = new Promise((settle) => this.#pending.set(id, { settle, takesBytes, label }))
    const transmit = (): void => {
      if (this.#pending.has(id) && !this.isClosed)
        this.#socket.send(stringifyJson({ jsonrpc: '2.0', id, method, params }))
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
    this.#socket.close()
  }

  #receive(message: Uint8Array): void {
    if (this.isClosed) return
    const id = message.length > LARGE_REPLY ? idAtEdgeOf(message) : undefined
    const isLeftUnparsed = !!this.#pending.get(id)?.takesBytes
    const reply = isLeftUnparsed ? { id } : parseReply(textOf(message), this.#maxReplySize)
    const { id: repliesTo, method } = isRecord(reply) ? reply : {}
    this.#listener.onBytes(
      message.length,
      this.#pending.get(repliesTo)?.label ?? (method === PUSHED ? PUSHED : 'unknown'),
    )
    if (!isRecord(reply)) this.close(new CallFailure('malformed'))
    else if (this.#pending.has(reply.id) || this.#abandoned.delete(reply.id)) {
      this.#unanswered = 0
      this.#pending.get(reply.id)?.settle(isLeftUnparsed ? message : reply)
      this.#pending.delete(reply.id)
    } else {
      // Parsing a flood would take the whole process's time.
      if (performance.now() - this.#unsolicited.since > FLOOD_MS)
        this.#unsolicited = { bytes: 0, since: performance.now() }
      this.#unsolicited.bytes += Math.max(message.length, MIN_MESSAGE_SIZE)
      if (this.#unsolicited.bytes > MAX_UNSOLICITED_BYTES)
        this.close(new CallFailure('malformed', { code: 'a flood of messages' }))
      else if (method === PUSHED) this.#listener.onEvent()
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
function idAtEdgeOf(message: Uint8Array): number {
  const [start, end] = [textOf(message.subarray(0, 64)), textOf(message.subarray(-32))]
  return Number((/^\{(?:"jsonrpc":"2\.0",)?"id":(\d+),/.exec(start) ?? /,"id":(\d+)\}\s*$/.exec(end))?.[1])
}
