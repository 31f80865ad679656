import type { ChainClient } from '../../../src/client.ts'
import type { LogEvent } from '../../../src/events/log-channel.ts'
import { ignoreRefusal } from '../../../src/quorum/refusal.ts'
import type { About } from '../../../src/rpc/answer.ts'
import { withDeadline } from '../../../src/runtime/request.ts'
import { logMatcher } from '../../../src/verify/log-filter.ts'
import { anyBlock, type Block, leadsTo, nameOf, realBlock } from '../tree.ts'
import type { AnchoredOracle } from './oracle.ts'
import type { Schedule } from './schedule.ts'

const RETRY_MS = 1000
const ALL_LOGS = { from: 0, to: Number.POSITIVE_INFINITY, matcher: logMatcher({ addresses: [], topics: [] }) }

/** Listens to heads or to logs. It may be told of a forgery, but that must be taken back. */
export class Subscriber {
  readonly #wants: 'heads' | 'logs'
  readonly #chain: ChainClient
  readonly #schedule: Schedule
  readonly #oracle: AnchoredOracle
  #start: Block | undefined
  #tip: Block | undefined
  /** How many logs of each block it holds. */
  readonly #held = new Map<Block, number>()
  #hasEnded = false

  constructor(wants: 'heads' | 'logs', chain: ChainClient, schedule: Schedule, oracle: AnchoredOracle) {
    this.#wants = wants
    this.#chain = chain
    this.#schedule = schedule
    this.#oracle = oracle
  }

  async join(): Promise<void> {
    const { config, consensus, events } = this.#chain
    const latest = await withDeadline(config.timeout, (request) => consensus.latest(request)).catch(ignoreRefusal)
    if (!latest) return void setTimeout(() => this.join(), RETRY_MS)
    this.#start = this.#tip = anyBlock(latest.hash)
    this.#oracle.note(`${this.#wants} joins after ${nameOf(latest.hash)}`)
    const end = (reason: string) => this.#end(reason)
    if (this.#wants === 'logs') events.logs.join(latest, ALL_LOGS, { end, deliver: (logs) => this.#takeLogs(logs) })
    else events.heads.join(latest, undefined, { end, deliver: ([block]) => this.#takeHead({ block }) })
  }

  /** How it differs from one that has followed the real chain at least to `block`. */
  lacks(block: Block): string | undefined {
    const start = this.#start
    if (this.#hasEnded) return undefined
    if (!start) return `${this.#wants} could not join`
    if (this.#wants === 'heads')
      return leadsTo(block, this.#tip as Block) ? undefined : `heads is at ${nameOf(this.#tip?.hash)}`
    const wrong = [...new Set([...block.path, ...this.#held.keys()])].find((each) => {
      const held = this.#held.get(each) ?? 0
      if (!leadsTo(each, block)) return held > 0 && each.number <= block.number
      return !leadsTo(each, start) && held !== each.made.receipts.flatMap(({ logs }) => logs).length
    })
    return wrong && `logs holds ${this.#held.get(wrong) ?? 0} of ${nameOf(wrong.hash)}`
  }

  #takeHead(event: About): void {
    const block = this.#take(event, 'a head')
    if (!leadsTo(block.path.at(-2) as Block, this.#tip as Block))
      this.#oracle.fail(`heads got ${nameOf(block.hash)}, which does not link to ${nameOf(this.#tip?.hash)}`)
    this.#tip = block
  }

  #takeLogs(events: readonly LogEvent[]): void {
    for (const event of events) {
      const { removed } = event.value
      const block = this.#take(event, removed ? 'a removal' : 'a log')
      if (removed) this.#oracle.counts.removals++
      this.#held.set(block, Math.max(0, (this.#held.get(block) ?? 0) + (removed ? -1 : 1)))
    }
  }

  #take(event: About, what: string): Block {
    const oracle = this.#oracle
    const [block, basis] = [anyBlock(event.block?.hash ?? '') as Block, this.#chain.basisOf(event)]
    oracle.note(`${this.#wants} gets ${what} of ${nameOf(block.hash)}, ${basis}`)
    oracle.checkServed(what, block, basis, this.#schedule.settings.minBasis)
    if (basis === 'consensus') oracle.counts.signedEvents++
    if (!realBlock(block.hash)) oracle.counts.forgedEvents++
    return block
  }

  /** Without the headers of a branch that it joined on, the fork cannot be found. */
  #end(reason: string): void {
    const event = `${this.#wants} was ended: ${reason}`
    const start = this.#start as Block
    if (reason.includes('too deep') && start.branch.kind !== 'trunk' && !this.#schedule.isHealthy)
      this.#oracle.note(event)
    else this.#oracle.fail(event)
    this.#hasEnded = true
  }
}
