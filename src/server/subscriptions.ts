import type { WebSocketConfig } from '../config/config.ts'
import type { Subscription } from '../events/channel.ts'
import { newId } from '../events/filter-table.ts'
import type { NodeClient } from '../node/host.ts'
import type { Answer } from '../rpc/answer.ts'
import { LIMIT_EXCEEDED, RpcError, SERVER_ERROR } from '../rpc/errors.ts'
import type { Session, StartEvents } from '../rpc/method.ts'
import { SUBSCRIPTIONS_PER_CONNECTION } from './limits.ts'

export interface Outlet {
  send(json: string): void
  end(reason: string): void
}

/** The subscriptions of one connection. */
export class Subscriptions {
  readonly #chain: NodeClient
  readonly #config: WebSocketConfig
  /** Of all connections together. */
  readonly #tally: { subscriptions: number }
  readonly #outlet: Outlet
  readonly #watches = new Map<string, Subscription>()
  #isClosed = false

  constructor(chain: NodeClient, config: WebSocketConfig, tally: { subscriptions: number }, outlet: Outlet) {
    this.#chain = chain
    this.#config = config
    this.#tally = tally
    this.#outlet = outlet
  }

  /** No event may come before the reply that carries its subscription's id, so they are held until `replied`. */
  forMessage(): { session: Session; replied: () => void } {
    let held: (() => void)[] | undefined = []
    const inTurn = (act: () => void): void => (held ? void held.push(act) : act())
    const replied = (): void => {
      const acts = held ?? []
      held = undefined
      for (const act of acts) act()
    }
    return {
      session: { subscribe: (start) => this.#add(start, inTurn), unsubscribe: (id) => this.#remove(id) },
      replied,
    }
  }

  close(): void {
    this.#isClosed = true
    for (const id of this.#watches.keys()) this.#remove(id)
  }

  #add(start: StartEvents, inTurn: (act: () => void) => void): string {
    const { maxSubscriptions } = this.#config
    if (this.#isClosed) throw new RpcError(SERVER_ERROR, 'the connection is closed')
    if (this.#watches.size >= SUBSCRIPTIONS_PER_CONNECTION || this.#tally.subscriptions >= maxSubscriptions) {
      const limits = `${SUBSCRIPTIONS_PER_CONNECTION} for a connection and ${maxSubscriptions} in all`
      throw new RpcError(LIMIT_EXCEEDED, `too many subscriptions: the limits are ${limits}`)
    }
    const id = newId()
    const notify = (events: readonly Answer[]): void => {
      for (const event of events) {
        if (!this.#watches.has(id)) return
        this.#outlet.send(
          `{"jsonrpc":"2.0","method":"eth_subscription","params":{"subscription":"${id}","result":${event.text}}}`,
        )
      }
    }
    this.#watches.set(
      id,
      start({
        deliver: (events) => inTurn(() => notify(events)),
        end: (reason) => inTurn(() => this.#outlet.end(reason)),
      }),
    )
    this.#count(1)
    return id
  }

  #remove(id: string): boolean {
    const watch = this.#watches.get(id)
    if (!watch) return false
    watch.stop()
    this.#watches.delete(id)
    this.#count(-1)
    return true
  }

  #count(change: number): void {
    const { metrics, config } = this.#chain
    this.#tally.subscriptions += change
    metrics.subscriptions.labels(config.name).inc(change)
  }
}
