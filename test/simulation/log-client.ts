import type { LogEvent } from '../../src/events/log-channel.ts'
import type { Oracle } from './oracle.ts'
import { type Block, leadsTo, nameOf, realBlock } from './tree.ts'

interface Held {
  readonly block: Block
  readonly index: number
  readonly key: string
}

/** Applies log events as an indexer would, and checks each against what it holds. */
export class LogClient {
  readonly #name: string
  readonly #start: Block
  readonly #addresses: readonly string[]
  readonly #oracle: Oracle
  readonly #headsBefore: readonly Block[]
  readonly #held: Held[] = []
  #lastRemoved: Held | undefined
  /** Logs from before it joined that it was told to drop. If their block comes back, so must they. */
  readonly #dropped = new Set<string>()

  constructor(name: string, start: Block, addresses: readonly string[], oracle: Oracle) {
    this.#name = name
    this.#start = start
    this.#addresses = addresses
    this.#oracle = oracle
    this.#headsBefore = [...oracle.heads]
  }

  deliver(events: readonly LogEvent[]): void {
    for (const { value: event } of events) {
      const told = `${event.removed ? 'the removal of ' : ''}log ${event.logIndex} of ${nameOf(event.blockHash)}`
      this.#oracle.note(`${this.#name} gets ${told}`)
      this.#oracle.tally[event.removed ? 'removals' : 'logs']++
      const block = realBlock(event.blockHash)
      const log = block && this.#logsIn(block).find(({ key }) => key === keyOf(event))
      const fault = !log ? 'which is false or unwanted' : event.removed ? this.#remove(log) : this.#add(log)
      if (fault) this.#oracle.fail(`${this.#name} got ${told}, ${fault}`)
    }
  }

  /** How it differs from a client that holds exactly the canonical logs up to `tip`. */
  lacks(tip: Block): string | undefined {
    const stale = this.#held.find(({ block }) => !leadsTo(block, tip))
    if (stale) return `${this.#name} still holds log ${stale.index} of ${nameOf(stale.block.hash)}`
    const held = new Set(this.#held.map(({ key }) => key))
    const missing = tip.path
      .flatMap((block) => this.#logsIn(block))
      .find(({ block, key }) => !held.has(key) && (!leadsTo(block, this.#start) || this.#dropped.has(key)))
    return missing && `${this.#name} lacks log ${missing.index} of ${nameOf(missing.block.hash)}`
  }

  #add(log: Held): string | undefined {
    const last = this.#held.at(-1)
    this.#held.push(log)
    if (last && !leadsTo(last.block, log.block)) return `while it holds a log of ${nameOf(last.block.hash)}`
    if (last && !precedes(last, log)) return 'twice or out of order'
    const isOld = leadsTo(log.block, this.#start) && !this.#oracle.wasOrphaned(log.block)
    return isOld ? 'from before it joined' : undefined
  }

  #remove(log: Held): string | undefined {
    const at = this.#held.findIndex(({ key }) => key === log.key)
    const isFromBefore = this.#headsBefore.some((head) => leadsTo(log.block, head))
    if (at < 0 && !isFromBefore) return 'which it does not hold'
    if (!this.#oracle.wasOrphaned(log.block)) return 'which was never orphaned'
    if (isFromBefore) this.#dropped.add(log.key)
    if (at >= 0) this.#held.splice(at, 1)
    return this.#checkOrder(log)
  }

  /** One reorg's removals are delivered in one go, so a run of them ends with the turn. */
  #checkOrder(log: Held): string | undefined {
    const previous = this.#lastRemoved
    this.#lastRemoved = log
    queueMicrotask(() => {
      this.#lastRemoved = undefined
    })
    return previous && !precedes(previous, log) ? 'after that of a newer log' : undefined
  }

  #logsIn(block: Block): Held[] {
    return block.made.receipts
      .flatMap(({ logs }) => logs)
      .filter(({ address }) => this.#addresses.length === 0 || this.#addresses.includes(address))
      .map((log) => ({ block, index: Number(log.logIndex), key: keyOf(log) }))
  }
}

function precedes(one: Held, other: Held): boolean {
  return one.block === other.block ? one.index < other.index : one.block.number < other.block.number
}

function keyOf(log: Record<'blockHash' | 'transactionHash' | 'address' | 'data' | 'logIndex', unknown>): string {
  return [log.blockHash, Number(log.logIndex), log.transactionHash, log.address, log.data].join()
}
