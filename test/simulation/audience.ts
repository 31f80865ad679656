import type { ChainClient } from '../../src/client.ts'
import type { Listener, Subscription } from '../../src/events/channel.ts'
import { ignoreRefusal } from '../../src/quorum/refusal.ts'
import { withDeadline } from '../../src/runtime/request.ts'
import type { TrustedHeader } from '../../src/verify/block-header.ts'
import { logMatcher } from '../../src/verify/log-filter.ts'
import { HeadClient } from './head-client.ts'
import { LogClient } from './log-client.ts'
import type { Referee } from './referee.ts'
import type { Visit } from './schedule.ts'
import { type Block, nameOf, realBlock } from './tree.ts'

const RETRY_MS = 500

/** The listeners of one schedule. They join as subscriptions do, and try again when they are refused. */
export class Audience {
  readonly #chain: ChainClient
  readonly #referee: Referee
  readonly #waiting = new Set<string>()
  readonly #present = new Map<string, { client: HeadClient | LogClient; watch: Subscription }>()

  constructor(chain: ChainClient, referee: Referee) {
    this.#chain = chain
    this.#referee = referee
  }

  async join(name: string, visit: Visit): Promise<void> {
    const chain = this.#chain
    this.#waiting.add(name)
    const latest = await withDeadline(chain.config.timeout, (request) => chain.consensus.latest(request)).catch(
      ignoreRefusal,
    )
    if (!this.#waiting.has(name)) return
    if (latest) this.#seat(name, visit, latest)
    else setTimeout(() => this.#waiting.has(name) && this.join(name, visit), RETRY_MS)
  }

  leave(name: string): void {
    this.#waiting.delete(name)
    this.#present.get(name)?.watch.stop()
    if (this.#present.delete(name)) this.#referee.tally.leaves++
  }

  /** The first way in which a listener is not yet at `tip`. */
  lacks(tip: Block): string | undefined {
    for (const name of this.#waiting) return `${name} could not join`
    return Array.from(this.#present.values(), ({ client }) => client.lacks(tip)).find(Boolean)
  }

  /** Without an orphan's header the fork cannot be found, and ending with an error is all that is promised. */
  #ended(name: string, reason: string): void {
    const referee = this.#referee
    const event = `${name} was ended: ${reason}`
    if (reason.includes('too deep') && referee.hasUnseenOrphan()) referee.note(event)
    else referee.fail(event)
    this.#present.delete(name)
    referee.tally.ended++
  }

  #seat(name: string, { wants, addresses }: Visit, latest: TrustedHeader): void {
    const referee = this.#referee
    const start = realBlock(latest.hash)
    referee.note(`${name} joins after ${nameOf(latest.hash)}`)
    if (!start) {
      referee.fail(`forged block ${nameOf(latest.hash)} was given as the latest`)
      return
    }
    const listener = <Event>(client: Pick<Listener<Event>, 'deliver'>): Listener<Event> => ({
      deliver: (events) => (this.#present.has(name) ? client.deliver(events) : referee.fail(`${name} had left`)),
      end: (reason) => this.#ended(name, reason),
    })
    if (wants === 'heads') {
      const client = new HeadClient(name, start, referee)
      this.#present.set(name, { client, watch: this.#chain.events.heads.join(latest, undefined, listener(client)) })
    } else {
      const client = new LogClient(name, start, addresses, referee)
      const interest = { from: 0, to: Number.POSITIVE_INFINITY, matcher: logMatcher({ addresses, topics: [] }) }
      this.#present.set(name, { client, watch: this.#chain.events.logs.join(latest, interest, listener(client)) })
    }
    this.#waiting.delete(name)
    referee.tally.joins++
  }
}
