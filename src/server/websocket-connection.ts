import type { RawData, WebSocket } from 'ws'
import { allowsMethod } from '../config/method-patterns.ts'
import { startHeartbeat } from '../node/heartbeat.ts'
import { sharedController } from '../runtime/async.ts'
import { type JsonChunks, sizeOf } from '../runtime/json.ts'
import { withDeadline } from '../runtime/request.ts'
import type { AccessControl } from './access-control.ts'
import { answerMessage, concurrencyOf, readMessage } from './json-rpc.ts'
import type { RouteContext } from './request-guard.ts'
import { SendAccount } from './send-budget.ts'
import { OVERLOADED } from './send-json.ts'
import { Subscriptions } from './subscriptions.ts'
import { WebSocketWriter } from './websocket-writer.ts'

const WS_GOING_AWAY = 1001
const WS_POLICY_VIOLATION = 1008
const WS_INTERNAL_ERROR = 1011
/** Messages wait in the socket while this many calls are being answered or sent. It bounds what one burst can make. */
const MAX_CALLS = 64
/** They also wait while the client has this much of its replies to read: enough to keep a quick link busy. */
const MAX_UNSENT_REPLIES: number = 4 * 1024 * 1024
/** RFC 6455, 5.5.3 lets pings go unanswered while pongs are waiting. */
const MAX_UNSENT_PONGS = 64
/** How many times `maxBufferedSize` may wait while the events of one block are being sent. */
const BURST_FACTOR = 4
/** How long a client has to complete the close handshake at shutdown. */
const CLOSE_TIMEOUT_MS = 1000

interface Reply {
  readonly json: JsonChunks
  /** What it took of `MAX_CALLS`, and of the connection's account. */
  readonly calls: number
  readonly reserved: number
  readonly replied: () => void
}

/** One client's WebSocket. Requests wait for a client that does not read; events cannot, so it is closed instead. */
export class WebSocketConnection {
  readonly #socket: WebSocket
  readonly #route: RouteContext
  readonly #access: AccessControl
  readonly #subscriptions: Subscriptions
  readonly #account: SendAccount
  readonly #writer: WebSocketWriter
  readonly #markAlive: () => void
  readonly #closer: AbortController = sharedController()
  readonly #queued: RawData[] = []
  /** Messages whose replies have not yet left this process. */
  readonly #serving = new Set<Promise<void>>()
  #messages = 0
  #calls = 0
  #unsentReplyBytes = 0
  #unsentPongs = 0
  #unsentEventBytes = 0
  #isInBurst = false
  #isShuttingDown = false

  constructor(socket: WebSocket, route: RouteContext, access: AccessControl) {
    this.#socket = socket
    this.#route = route
    this.#access = access
    this.#subscriptions = new Subscriptions(route, access, {
      send: (json) => this.#sendEvent(json),
      // No client acts on an error sent for one subscription, but all notice a closed socket.
      end: (reason) => this.#close(WS_INTERNAL_ERROR, `subscriptions ended: ${reason}`),
    })
    const gauge = route.chain.metrics.connections.labels(route.chain.config.name)
    gauge.inc()
    this.#markAlive = startHeartbeat(socket, access.config.websocket.pingInterval, (isAlive) => {
      // No pong is read while the socket is paused.
      if (!isAlive && !socket.isPaused) socket.terminate()
    })
    this.#account = new SendAccount(access.sendBudget, (reason) => {
      route.chain.log.warn({ reason, requestId: route.requestId }, 'dropped a client')
      this.#release()
      socket.terminate()
    })
    // A ping waits behind the bytes before it, so reading those is a sign of life too.
    this.#writer = new WebSocketWriter(socket, this.#account, this.#markAlive)
    socket.on('ping', (data) => {
      if (this.#unsentPongs >= MAX_UNSENT_PONGS) return
      this.#unsentPongs++
      socket.pong(data, false, () => this.#unsentPongs--)
    })
    socket.on('message', (message) => {
      this.#queued.push(message)
      this.#serveQueued()
    })
    socket.on('close', () => {
      this.#release()
      this.#account.close()
      gauge.dec()
    })
  }

  closeIfRevoked(): void {
    if (!this.#access.isAuthorized(this.#route.caller))
      this.#close(WS_POLICY_VIOLATION, 'the API key is no longer valid')
    else if (
      this.#subscriptions.size > 0 &&
      !allowsMethod(this.#access.settingsOf(this.#route.caller), 'eth_subscribe')
    )
      this.#close(WS_POLICY_VIOLATION, 'the API key may no longer subscribe')
  }

  /** Answers the calls that have been started, then closes the socket. */
  async shutDown(): Promise<void> {
    this.#isShuttingDown = true
    await Promise.all(this.#serving)
    this.#close(WS_GOING_AWAY, 'verirpc is shutting down')
    setTimeout(() => this.#socket.terminate(), CLOSE_TIMEOUT_MS).unref()
  }

  #close(code: number, reason: string): void {
    if (this.#closer.signal.aborted) return
    if (code !== WS_GOING_AWAY)
      this.#route.chain.log.warn({ reason, requestId: this.#route.requestId }, 'closed a WebSocket')
    this.#release()
    this.#socket.resume()
    this.#socket.close(code, reason)
  }

  #release(): void {
    this.#closer.abort('closed')
    this.#subscriptions.close()
  }

  #serveQueued(): void {
    if (this.#closer.signal.aborted || this.#isShuttingDown) this.#queued.length = 0
    while (this.#queued.length > 0 && this.#calls < MAX_CALLS && this.#unsentReplyBytes < MAX_UNSENT_REPLIES) {
      const serving = this.#answer(this.#queued.shift() as RawData)
        .then((reply) => this.#sendReply(reply))
        .catch((error: unknown) => {
          this.#route.chain.log.error({ err: error }, 'a request failed through a fault in verirpc')
          this.#close(WS_INTERNAL_ERROR, 'a fault in verirpc')
        })
        .then(() => {
          this.#serving.delete(serving)
          this.#serveQueued()
        })
      this.#serving.add(serving)
    }
    if (this.#queued.length > 0) this.#socket.pause()
    else if (this.#socket.isPaused) {
      this.#markAlive()
      this.#socket.resume()
    }
  }

  /** A fault closes the connection, so only what it shares with others needs freeing then. */
  async #answer(data: RawData): Promise<Reply> {
    const { chain, caller, requestId, explains, attests, startSpan } = this.#route
    const message = readMessage(data.toString())
    const calls = concurrencyOf(message)
    this.#calls += calls
    const { session, replied } = this.#subscriptions.forMessage()
    const freeSlot = this.#access.acquireSlot()
    const throttle = (count: number): number => this.#access.throttle(caller, count)
    const rejection = freeSlot ? undefined : OVERLOADED
    let reserved = 0
    const reserve = (size: number, mustFit: boolean): boolean => {
      const fits = this.#account.reserve(size, mustFit)
      if (fits) reserved += size
      return fits
    }
    const { json } = await withDeadline(
      chain.config.timeout,
      (request) => {
        request.id = `${requestId}.${++this.#messages}`
        const key = this.#access.settingsOf(caller)
        return answerMessage(
          { chain, request, session, key, explains, attests, startSpan, throttle, reserve, rejection },
          message,
        )
      },
      this.#closer.signal,
    ).finally(freeSlot)
    return { json, calls, reserved, replied }
  }

  /** Apart from `#answer`, so that the request is not kept in memory for as long as the client takes to read. */
  async #sendReply({ json, calls, reserved, replied }: Reply): Promise<void> {
    const size = sizeOf(json)
    this.#unsentReplyBytes += size
    const sent = size > 0 && new Promise<void>((resolve) => this.#writer.send(json, resolve))
    replied()
    await sent
    this.#account.release(reserved)
    this.#unsentReplyBytes -= size
    this.#calls -= calls
  }

  #sendEvent(json: string): void {
    // A block's events are all sent in one turn of the event loop, in which even the quickest reader takes none.
    if (!this.#isInBurst) setImmediate(() => this.#endBurst())
    const { maxBufferedSize } = this.#access.config.websocket
    const allowed = maxBufferedSize * (this.#isInBurst ? BURST_FACTOR : 1)
    this.#isInBurst = true
    if (this.#unsentEventBytes > allowed)
      this.#close(WS_POLICY_VIOLATION, `too slow: more than ${maxBufferedSize} bytes of events were waiting`)
    if (this.#closer.signal.aborted) return
    const { length } = json
    this.#unsentEventBytes += length
    this.#account.reserve(length, true)
    this.#writer.send([json], () => {
      this.#unsentEventBytes -= length
      this.#account.release(length)
    })
  }

  #endBurst(): void {
    this.#isInBurst = false
  }
}
