import type { ChainClient } from '../../src/client.ts'
import type { Listener, Subscription } from '../../src/events/channel.ts'
import { ignoreRefusal } from '../../src/quorum/refusal.ts'
import { withDeadline } from '../../src/runtime/request.ts'
import type { TrustedHeader } from '../../src/verify/block-header.ts'
import { logMatcher } from '../../src/verify/log-filter.ts'
import { HeadClient } from './head-client.ts'
import { LogClient } from './log-client.ts'
import type { Oracle } from './oracle.ts'
import type { SubscriberPlan } from './schedule.ts'
import { type Block, nameOf, realBlock } from './tree.ts'

const RETRY_MS = 500

/** The listeners of one schedule. They join as subscriptions do, and try again when they are refused. */
export class Subscribers {
  readonly #chain: ChainClient
  readonly #oracle: Oracle
  readonly #waiting = new Set<string>()
  readonly #present = new Map<string, { client: HeadClient | LogClient; watch: Subscription }>()

  constructor(chain: ChainClient, oracle: Oracle) {
    this.#chain = chain
    this.#oracle = oracle
  }

  async join(name: string, plan: SubscriberPlan): Promise<void> {
    const chain = this.#chain
    this.#waiting.add(name)
    const latest = await withDeadline(chain.config.timeout, (request) => chain.consensus.latest(request)).catch(
      ignoreRefusal,
    )
    if (!this.#waiting.has(name)) return
    if (latest) this.#seat(name, plan, latest)
    else setTimeout(() => this.#waiting.has(name) && this.join(name, plan), RETRY_MS)
  }

  leave(name: string): void {
    this.#waiting.delete(name)
    this.#present.get(name)?.watch.stop()
    if (this.#present.delete(name)) this.#oracle.tally.leaves++
  }

  /** The first way in which a listener is not yet at `tip`. */
  lacks(tip: Block): string | undefined {
    for (const name of this.#waiting) return `${name} could not join`
    return Array.from(this.#present.values(), ({ client }) => client.lacks(tip)).find(Boolean)
  }

  /** Without an orphan's header the fork cannot be found, and ending with an error is all that is promised. */
  #ended(name: string, reason: string): void {
    const oracle = this.#oracle
    const event = `${name} was ended: ${reason}`
    if (reason.includes('too deep') && oracle.hasUnseenOrphan()) oracle.note(event)
    else oracle.fail(event)
    this.#present.delete(name)
    oracle.tally.ended++
  }

  #seat(name: string, { wants, addresses }: SubscriberPlan, latest: TrustedHeader): void {
    const oracle = this.#oracle
    const start = realBlock(latest.hash)
    oracle.note(`${name} joins after ${nameOf(latest.hash)}`)
    if (!start) {
      oracle.fail(`forged block ${nameOf(latest.hash)} was given as the latest`)
      return
    }
    const listener = <Event>(client: Pick<Listener<Event>, 'deliver'>): Listener<Event> => ({
      deliver: (events) => (this.#present.has(name) ? client.deliver(events) : oracle.fail(`${name} had left`)),
      end: (reason) => this.#ended(name, reason),
    })
    if (wants === 'heads') {
      const client = new HeadClient(name, start, oracle)
      this.#present.set(name, { client, watch: this.#chain.events.heads.join(latest, undefined, listener(client)) })
    } else {
      const client = new LogClient(name, start, addresses, oracle)
      const interest = { from: 0, to: Number.POSITIVE_INFINITY, matcher: logMatcher({ addresses, topics: [] }) }
      this.#present.set(name, { client, watch: this.#chain.events.logs.join(latest, interest, listener(client)) })
    }
    this.#waiting.delete(name)
    oracle.tally.joins++
  }
}
