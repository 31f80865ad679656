import type { RawData, WebSocket } from 'ws'
import type { WebSocketConfig } from '../config/config.ts'
import type { NodeClient } from '../node/host.ts'
import { sharedController } from '../runtime/async.ts'
import { withDeadline } from '../runtime/request.ts'
import { type Admission, answerMessage } from './answer-message.ts'
import type { AccessControl, Caller } from './gate.ts'
import { MESSAGES_AT_ONCE } from './limits.ts'
import { joined } from './pieces.ts'
import { OVERLOADED } from './reject.ts'
import { Subscriptions } from './subscriptions.ts'

const GOING_AWAY = 1001
const POLICY_VIOLATION = 1008
const CANNOT_GO_ON = 1011
const BURST_FACTOR = 4

/** One client's WebSocket. Requests wait for a client that does not read; events cannot, so it is closed instead. */
export class Connection {
  readonly #socket: WebSocket
  readonly #chain: NodeClient
  readonly #access: AccessControl
  readonly #caller: Caller
  /** The answers being made. */
  readonly #answering = new Set<Promise<unknown>>()
  readonly #config: WebSocketConfig
  readonly #subscriptions: Subscriptions
  readonly #closer: AbortController = sharedController()
  readonly #waiting: RawData[] = []
  /** Messages whose replies have not yet left this process. */
  #underWay = 0
  #unsentEventBytes = 0
  #isInBurst = false
  #isFinishing = false
  #isAlive = true

  constructor(
    socket: WebSocket,
    chain: NodeClient,
    access: AccessControl,
    caller: Caller,
    tally: { subscriptions: number },
  ) {
    const config = access.config.websocket
    this.#access = access
    this.#caller = caller
    this.#socket = socket
    this.#chain = chain
    this.#config = config
    this.#subscriptions = new Subscriptions(chain, config, tally, {
      send: (json) => this.#sendEvent(json),
      // No client acts on an error sent for one subscription, but all notice a closed socket.
      end: (reason) => this.#close(CANNOT_GO_ON, `subscriptions ended: ${reason}`),
    })
    const heartbeat = setInterval(() => this.#checkPulse(), config.pingInterval)
    socket.on('pong', () => this.#noteLife())
    socket.on('message', (message) => {
      this.#noteLife()
      this.#waiting.push(message)
      this.#serveWaiting()
    })
    socket.on('close', () => {
      clearInterval(heartbeat)
      this.#release()
    })
  }

  closeUnlessAdmitted(): void {
    if (!this.#access.admits(this.#caller)) this.#close(POLICY_VIOLATION, 'the API key is no longer valid')
  }

  /** Answers the calls that have been started, and says goodbye. */
  async finish(): Promise<void> {
    this.#isFinishing = true
    await Promise.all(this.#answering)
    this.#close(GOING_AWAY, 'verirpc is shutting down')
  }

  #close(code: number, reason: string): void {
    if (this.#closer.signal.aborted) return
    if (code !== GOING_AWAY) this.#chain.log.warn({ reason }, 'closed a WebSocket')
    this.#release()
    this.#socket.resume()
    this.#socket.close(code, reason)
  }

  #release(): void {
    this.#closer.abort('closed')
    this.#subscriptions.close()
  }

  #serveWaiting(): void {
    if (this.#closer.signal.aborted || this.#isFinishing) this.#waiting.length = 0
    for (const message of this.#waiting.splice(0, MESSAGES_AT_ONCE - this.#underWay)) void this.#serve(message)
    if (this.#waiting.length > 0) this.#socket.pause()
    else this.#socket.resume()
  }

  async #serve(message: RawData): Promise<void> {
    const chain = this.#chain
    this.#underWay++
    const { session, replied } = this.#subscriptions.forMessage()
    const leave = this.#access.enter()
    const admission: Admission = {
      charge: (calls) => this.#access.charge(this.#caller, calls),
      objection: leave ? undefined : OVERLOADED,
    }
    const answering = withDeadline(
      chain.config.timeout,
      (request) => answerMessage({ chain, request, session }, message.toString(), admission),
      this.#closer.signal,
    )
    this.#answering.add(answering)
    const { json } = await answering
    this.#answering.delete(answering)
    leave?.()
    const sent =
      json.length > 0 && new Promise((resolve) => this.#socket.send(joined(json), { binary: false }, resolve))
    replied()
    await sent
    // While the socket is paused no pong is read, so replies that leave are the sign of life.
    if (this.#socket.isPaused) this.#noteLife()
    this.#underWay--
    this.#serveWaiting()
  }

  #sendEvent(json: string): void {
    // A block's events are all sent in one turn of the event loop, in which even the quickest reader takes none.
    if (!this.#isInBurst) setImmediate(() => this.#endBurst())
    const allowed = this.#config.maxBufferedSize * (this.#isInBurst ? BURST_FACTOR : 1)
    this.#isInBurst = true
    if (this.#unsentEventBytes > allowed) {
      this.#close(POLICY_VIOLATION, `too slow: more than ${this.#config.maxBufferedSize} bytes of events were waiting`)
    }
    if (this.#closer.signal.aborted) return
    this.#unsentEventBytes += json.length
    this.#socket.send(json, () => {
      this.#unsentEventBytes -= json.length
    })
  }

  #endBurst(): void {
    this.#isInBurst = false
  }

  #noteLife(): void {
    this.#isAlive = true
  }

  #checkPulse(): void {
    if (!this.#isAlive) this.#socket.terminate()
    else this.#socket.ping()
    this.#isAlive = false
  }
}
