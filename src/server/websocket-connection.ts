import type { RawData, WebSocket } from 'ws'
import { sharedController } from '../runtime/async.ts'
import { withDeadline } from '../runtime/request.ts'
import type { AccessControl } from './access-control.ts'
import { answerMessage } from './answer-message.ts'
import { concatChunks } from './json-chunks.ts'
import { MESSAGE_CONCURRENCY } from './limits.ts'
import type { RouteContext } from './request-guard.ts'
import { OVERLOADED } from './send-json.ts'
import { Subscriptions } from './subscriptions.ts'

const GOING_AWAY = 1001
const POLICY_VIOLATION = 1008
const INTERNAL_ERROR = 1011
/** How many times `maxBufferedSize` may wait while the events of one block are being sent. */
const BURST_FACTOR = 4
/** How long a client has to complete the close handshake at shutdown. */
const CLOSE_TIMEOUT_MS = 1000

/** One client's WebSocket. Requests wait for a client that does not read; events cannot, so it is closed instead. */
export class WebSocketConnection {
  readonly #socket: WebSocket
  readonly #route: RouteContext
  readonly #access: AccessControl
  readonly #subscriptions: Subscriptions
  readonly #closer: AbortController = sharedController()
  readonly #queued: RawData[] = []
  readonly #answering = new Set<Promise<unknown>>()
  /** Messages whose replies have not yet left this process. */
  #inFlight = 0
  #unsentEventBytes = 0
  #isInBurst = false
  #isShuttingDown = false
  #isAlive = true

  constructor(socket: WebSocket, route: RouteContext, access: AccessControl) {
    this.#socket = socket
    this.#route = route
    this.#access = access
    this.#subscriptions = new Subscriptions(route.chain, access, {
      send: (json) => this.#sendEvent(json),
      // No client acts on an error sent for one subscription, but all notice a closed socket.
      end: (reason) => this.#close(INTERNAL_ERROR, `subscriptions ended: ${reason}`),
    })
    const gauge = route.chain.metrics.connections.labels(route.chain.config.name)
    gauge.inc()
    const heartbeat = setInterval(() => {
      if (this.#isAlive) socket.ping()
      else socket.terminate()
      this.#isAlive = false
    }, access.config.websocket.pingInterval)
    socket.on('pong', () => {
      this.#isAlive = true
    })
    socket.on('message', (message) => {
      this.#isAlive = true
      this.#queued.push(message)
      this.#serveQueued()
    })
    socket.on('close', () => {
      clearInterval(heartbeat)
      this.#release()
      gauge.dec()
    })
  }

  closeIfRevoked(): void {
    if (!this.#access.isAuthorized(this.#route.caller)) this.#close(POLICY_VIOLATION, 'the API key is no longer valid')
  }

  /** Answers the calls that have been started, then closes the socket. */
  async shutDown(): Promise<void> {
    this.#isShuttingDown = true
    await Promise.all(this.#answering)
    this.#close(GOING_AWAY, 'verirpc is shutting down')
    setTimeout(() => this.#socket.terminate(), CLOSE_TIMEOUT_MS).unref()
  }

  #close(code: number, reason: string): void {
    if (this.#closer.signal.aborted) return
    if (code !== GOING_AWAY) this.#route.chain.log.warn({ reason }, 'closed a WebSocket')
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
    for (const message of this.#queued.splice(0, MESSAGE_CONCURRENCY - this.#inFlight)) void this.#serve(message)
    if (this.#queued.length > 0) this.#socket.pause()
    else this.#socket.resume()
  }

  async #serve(message: RawData): Promise<void> {
    const { chain, caller } = this.#route
    this.#inFlight++
    const { session, replied } = this.#subscriptions.forMessage()
    const freeSlot = this.#access.acquireSlot()
    const throttle = (calls: number): number => this.#access.throttle(caller, calls)
    const rejection = freeSlot ? undefined : OVERLOADED
    const answering = withDeadline(
      chain.config.timeout,
      (request) => answerMessage({ chain, request, session }, message.toString(), throttle, rejection),
      this.#closer.signal,
    )
    this.#answering.add(answering)
    const { json } = await answering
    this.#answering.delete(answering)
    freeSlot?.()
    const sent =
      json.length > 0 && new Promise((resolve) => this.#socket.send(concatChunks(json), { binary: false }, resolve))
    replied()
    await sent
    // While the socket is paused no pong is read, so replies that leave are the sign of life.
    if (this.#socket.isPaused) this.#isAlive = true
    this.#inFlight--
    this.#serveQueued()
  }

  #sendEvent(json: string): void {
    // A block's events are all sent in one turn of the event loop, in which even the quickest reader takes none.
    if (!this.#isInBurst) setImmediate(() => this.#endBurst())
    const { maxBufferedSize } = this.#access.config.websocket
    const allowed = maxBufferedSize * (this.#isInBurst ? BURST_FACTOR : 1)
    this.#isInBurst = true
    if (this.#unsentEventBytes > allowed)
      this.#close(POLICY_VIOLATION, `too slow: more than ${maxBufferedSize} bytes of events were waiting`)
    if (this.#closer.signal.aborted) return
    this.#unsentEventBytes += json.length
    this.#socket.send(json, () => {
      this.#unsentEventBytes -= json.length
    })
  }

  #endBurst(): void {
    this.#isInBurst = false
  }
}
