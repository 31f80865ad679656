import { IncomingMessage } from 'node:http'
import type { WebSocket } from 'ws'
import { Connection } from './connection.ts'
import type { Admitted } from './entrance.ts'
import type { AccessControl } from './gate.ts'

/** How long a client has to answer the close at shutdown. */
const FAREWELL_MS = 1000

/** Node takes any `Upgrade` header for an upgrade, and Java's HTTP client offers `h2c` with every POST. */
export class WebSocketAwareMessage extends IncomingMessage {
  declare wantsUpgrade: boolean

  get upgrade(): boolean {
    if (!this.wantsUpgrade || this.method === 'POST') return false
    return this.method === 'CONNECT' || this.headers.upgrade?.toLowerCase() === 'websocket'
  }

  set upgrade(value: boolean) {
    this.wantsUpgrade = value
  }
}

/** All clients' WebSockets. */
export class Sockets {
  readonly #access: AccessControl
  readonly #connections = new Map<WebSocket, Connection>()
  readonly #tally = { subscriptions: 0 }

  constructor(access: AccessControl) {
    this.#access = access
  }

  get isFull(): boolean {
    return this.#connections.size >= this.#access.config.websocket.maxConnections
  }

  accept(socket: WebSocket, { chain, caller }: Admitted): void {
    const gauge = chain.metrics.connections.labels(chain.config.name)
    this.#connections.set(socket, new Connection(socket, chain, this.#access, caller, this.#tally))
    gauge.inc()
    socket.on('close', () => {
      this.#connections.delete(socket)
      gauge.dec()
    })
  }

  closeRevoked(): void {
    for (const connection of this.#connections.values()) connection.closeUnlessAdmitted()
  }

  async closeAll(): Promise<void> {
    const close = async ([socket, connection]: [WebSocket, Connection]): Promise<void> => {
      await connection.finish()
      setTimeout(() => socket.terminate(), FAREWELL_MS).unref()
    }
    await Promise.all([...this.#connections].map(close))
  }
}
