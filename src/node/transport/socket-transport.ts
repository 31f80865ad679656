import { type Lane, withDeadline } from '../../runtime/request.ts'
import { CallFailure } from '../../upstream/failure.ts'
import { type Call, replyLimitOn, type Transport } from '../../upstream/transport.ts'
import { headersFor } from './agent.ts'
import { SocketChannel } from './socket-channel.ts'

const SUBSCRIBE_MS = 10_000
const RESUBSCRIBE_MS = 60_000

/** A socket for each lane, opened by the first call that finds none. The callers' retries are the reconnection. */
export class SocketTransport implements Transport {
  readonly #url: string
  readonly #headers: Record<string, string>
  readonly #maxReplySize: number
  readonly #channels = new Map<Lane, SocketChannel>()
  #onHead: (() => void) | undefined
  #onBytes: ((size: number) => void) | undefined
  /** The channel on which `newHeads` was asked for, and the id that came of it. */
  #subscription: { readonly channel: SocketChannel; readonly id: Promise<unknown>; retryAt: number } | undefined
  #isClosed = false

  constructor(url: string, maxReplySize: number, extraHeaders: Readonly<Record<string, string>> = {}) {
    const { origin, pathname, search } = new URL(url)
    this.#url = origin + pathname + search
    this.#headers = headersFor(url, extraHeaders)
    this.#maxReplySize = maxReplySize
  }

  async send(call: Call, lane: Lane, signal: AbortSignal): Promise<unknown> {
    if (this.#isClosed) throw new CallFailure('unreachable')
    const channel = this.#channelFor(lane)
    const result = await channel.send(call, signal)
    if (lane === 'head') this.#keepSubscription(channel)
    return result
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
    const open = this.#channels.get(lane)
    if (open && !open.isClosed) return open
    const channel = new SocketChannel(this.#url, this.#headers, replyLimitOn(lane, this.#maxReplySize), () =>
      this.#onHead?.(),
    )
    channel.countBytes((size) => this.#onBytes?.(size))
    this.#channels.set(lane, channel)
    return channel
  }

  /** Providers bill for notifications, so they are had only while someone listens. Polling goes on either way. */
  #keepSubscription(channel: SocketChannel): void {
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
