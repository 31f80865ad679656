import type { RawData, WebSocket } from 'ws'
import type { Subscription } from '../events/channel.ts'
import { newId } from '../events/filter-table.ts'
import { startHeartbeat } from '../node/heartbeat.ts'
import type { NodeClient } from '../node/host.ts'
import type { Answer } from '../rpc/answer.ts'
import { LIMIT_EXCEEDED, RpcError, SERVER_ERROR } from '../rpc/errors.ts'
import type { Session, StartEvents } from '../rpc/method.ts'
import { sharedController } from '../runtime/async.ts'
import { withDeadline } from '../runtime/request.ts'
import type { AccessControl } from './access-control.ts'
import { concatChunks } from './json-chunks.ts'
import { answerMessage } from './json-rpc.ts'
import type { RouteContext } from './request-guard.ts'
import { OVERLOADED } from './send-json.ts'

const WS_GOING_AWAY = 1001
const WS_POLICY_VIOLATION = 1008
const WS_INTERNAL_ERROR = 1011
/** Messages of one WebSocket that are served at once; the rest wait in the socket. */
const MESSAGE_CONCURRENCY = 64
const SUBSCRIPTIONS_PER_CONNECTION = 10_000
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
  readonly #markAlive: () => void
  readonly #closer: AbortController = sharedController()
  readonly #queued: RawData[] = []
  readonly #answering = new Set<Promise<unknown>>()
  /** Messages whose replies have not yet left this process. */
  #inFlight = 0
  #unsentEventBytes = 0
  #isInBurst = false
  #isShuttingDown = false

  constructor(socket: WebSocket, route: RouteContext, access: AccessControl) {
    this.#socket = socket
    this.#route = route
    this.#access = access
    this.#subscriptions = new Subscriptions(route.chain, access, {
      send: (json) => this.#sendEvent(json),
      // No client acts on an error sent for one subscription, but all notice a closed socket.
      end: (reason) => this.#close(WS_INTERNAL_ERROR, `subscriptions ended: ${reason}`),
    })
    const gauge = route.chain.metrics.connections.labels(route.chain.config.name)
    gauge.inc()
    this.#markAlive = startHeartbeat(socket, access.config.websocket.pingInterval, (isAlive) => {
      if (!isAlive) socket.terminate()
    })
    socket.on('message', (message) => {
      this.#queued.push(message)
      this.#serveQueued()
    })
    socket.on('close', () => {
      this.#release()
      gauge.dec()
    })
  }

  closeIfRevoked(): void {
    if (!this.#access.isAuthorized(this.#route.caller))
      this.#close(WS_POLICY_VIOLATION, 'the API key is no longer valid')
  }

  /** Answers the calls that have been started, then closes the socket. */
  async shutDown(): Promise<void> {
    this.#isShuttingDown = true
    await Promise.all(this.#answering)
    this.#close(WS_GOING_AWAY, 'verirpc is shutting down')
    setTimeout(() => this.#socket.terminate(), CLOSE_TIMEOUT_MS).unref()
  }

  #close(code: number, reason: string): void {
    if (this.#closer.signal.aborted) return
    if (code !== WS_GOING_AWAY) this.#route.chain.log.warn({ reason }, 'closed a WebSocket')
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
      (request) => answerMessage({ chain, request, session, throttle, rejection }, message.toString()),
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
    if (this.#socket.isPaused) this.#markAlive()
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
      this.#close(WS_POLICY_VIOLATION, `too slow: more than ${maxBufferedSize} bytes of events were waiting`)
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

interface EventSink {
  send(json: string): void
  end(reason: string): void
}

/** The subscriptions of one connection. */
class Subscriptions {
  readonly #chain: NodeClient
  readonly #access: AccessControl
  readonly #sink: EventSink
  readonly #active = new Map<string, Subscription>()
  #isClosed = false

  constructor(chain: NodeClient, access: AccessControl, sink: EventSink) {
    this.#chain = chain
    this.#access = access
    this.#sink = sink
  }

  /** No event may come before the reply that carries its subscription's id, so events are held until `replied`. */
  forMessage(): { session: Session; replied: () => void } {
    let held: (() => void)[] | undefined = []
    const afterReply = (action: () => void): void => (held ? void held.push(action) : action())
    const replied = (): void => {
      const actions = held ?? []
      held = undefined
      for (const action of actions) action()
    }
    const session: Session = {
      subscribe: (start) => this.#add(start, afterReply),
      unsubscribe: (id) => this.#remove(id),
    }
    return { session, replied }
  }

  close(): void {
    this.#isClosed = true
    for (const id of this.#active.keys()) this.#remove(id)
  }

  #add(start: StartEvents, afterReply: (action: () => void) => void): string {
    const { maxSubscriptions } = this.#access.config.websocket
    if (this.#isClosed) throw new RpcError(SERVER_ERROR, 'the connection is closed')
    if (this.#active.size >= SUBSCRIPTIONS_PER_CONNECTION || this.#access.subscriptions >= maxSubscriptions) {
      const limits = `${SUBSCRIPTIONS_PER_CONNECTION} for a connection and ${maxSubscriptions} in all`
      throw new RpcError(LIMIT_EXCEEDED, `too many subscriptions: the limits are ${limits}`)
    }
    const id = newId()
    const opening = `{"jsonrpc":"2.0","method":"eth_subscription","params":{"subscription":"${id}","result":`
    const notify = (events: readonly Answer[]): void => {
      for (const event of events) if (this.#active.has(id)) this.#sink.send(`${opening}${event.text}}}`)
    }
    const subscription = start({
      deliver: (events) => afterReply(() => notify(events)),
      end: (reason) => afterReply(() => this.#sink.end(reason)),
    })
    this.#active.set(id, subscription)
    this.#count(1)
    return id
  }

  #remove(id: string): boolean {
    const subscription = this.#active.get(id)
    if (!subscription) return false
    subscription.stop()
    this.#active.delete(id)
    this.#count(-1)
    return true
  }

  #count(change: number): void {
    this.#access.subscriptions += change
    this.#chain.metrics.subscriptions.labels(this.#chain.config.name).inc(change)
  }
}
