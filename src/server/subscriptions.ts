import type { Subscription } from '../events/channel.ts'
import { newId } from '../events/filter-table.ts'
import type { NodeClient } from '../node/host.ts'
import type { Answer } from '../rpc/answer.ts'
import { LIMIT_EXCEEDED, RpcError, SERVER_ERROR } from '../rpc/errors.ts'
import type { Session, StartEvents } from '../rpc/method.ts'
import type { AccessControl } from './access-control.ts'
import { asMember, labelsOf } from './explain.ts'
import type { RouteContext } from './request-guard.ts'

const SUBSCRIPTIONS_PER_CONNECTION = 10_000

interface EventSink {
  send(json: string): void
  end(reason: string): void
}

/** The subscriptions of one connection. */
export class Subscriptions {
  readonly #chain: NodeClient
  readonly #explains: boolean
  readonly #access: AccessControl
  readonly #sink: EventSink
  readonly #active = new Map<string, Subscription>()
  #isClosed = false

  constructor({ chain, explains }: RouteContext, access: AccessControl, sink: EventSink) {
    this.#chain = chain
    this.#explains = explains
    this.#access = access
    this.#sink = sink
  }

  get size(): number {
    return this.#active.size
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
      for (const event of events) {
        const labels = this.#explains ? asMember(labelsOf(this.#chain, event)) : ''
        if (this.#active.has(id)) this.#sink.send(`${opening}${event.text}}${labels}}`)
      }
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
