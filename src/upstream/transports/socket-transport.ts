import { type Lane, withDeadline } from '../../runtime/request.ts'
import type { Reply } from '../../verify/reply.ts'
import { CallFailure } from '../failure.ts'
import { type Call, type OnBytes, replyLimitOn, type Transport } from '../transport.ts'
import type { Endpoint, Network } from './network.ts'
import { type ChannelListener, SocketChannel } from './socket-channel.ts'

const SUBSCRIBE_MS = 10_000
const RESUBSCRIBE_MS = 60_000

/** A socket for each lane, opened by the first call that finds none. The callers' retries are the reconnection. */
export class SocketTransport implements Transport {
  readonly #openChannel: (lane: Lane) => SocketChannel
  readonly #channels = new Map<Lane, SocketChannel>()
  #onHead: (() => void) | undefined
  #onBytes: OnBytes | undefined
  /** The channel on which `newHeads` was asked for, and the id that came of it. */
  #subscription: { readonly channel: SocketChannel; readonly id: Promise<unknown>; retryAt: number } | undefined
  #isClosed = false

  constructor(endpoint: Endpoint, network: Network) {
    const open = network.socketOpener(endpoint)
    const listener: ChannelListener = {
      onBytes: (...args) => this.#onBytes?.(...args),
      onEvent: () => this.#onHead?.(),
    }
    this.#openChannel = (lane: Lane): SocketChannel =>
      new SocketChannel(open, replyLimitOn(lane, endpoint.maxReplySize), listener)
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
    // No further poll may come.
    if (!onHead && this.#subscription) this.#syncSubscription(this.#subscription.channel)
  }

  countBytes(onBytes: OnBytes): void {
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
