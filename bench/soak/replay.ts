// Applies events as an indexer would, and holds each one to the true chain.
import { isDeepStrictEqual } from 'node:util'
import type { HeaderJson, LogJson } from '../../test/support/chain.ts'
import type { Oracle, Ticket } from './oracle.ts'
import type { LogFilter } from './questions.ts'
import type { Block } from './truth.ts'

export interface Replay {
  /** Says what is wrong with the event, if anything is. */
  apply(event: unknown): string | undefined
  /** Says what it has not been told of the chain up to this canonical block, if anything. */
  lacks(block: Block): string | undefined
}

/** Events start after one of the heads that the call to subscribe could be answered from. These are their serials. */
interface Start {
  readonly earliest: number
  readonly latest: number
}

/** In `newHeads`, Geth gives null for the fields of forks that are not active. */
const LATER_FORKS = { blockAccessListHash: null, slotNumber: null }

function startOf(oracle: Oracle, ticket: Ticket): Start {
  return { earliest: (oracle.headsFor(ticket)[0] as Block).serial, latest: oracle.truth.tip.serial }
}

/** For `newHeads`, which gives headers, and block filters, which give hashes. */
export class HeadReplay implements Replay {
  readonly #oracle: Oracle
  readonly #start: Start
  readonly #told = new Set<Block>()

  constructor(oracle: Oracle, ticket: Ticket) {
    this.#oracle = oracle
    this.#start = startOf(oracle, ticket)
  }

  apply(event: unknown): string | undefined {
    const hash = typeof event === 'string' ? event : (event as HeaderJson).hash
    const block = this.#oracle.truth.withHash(hash)
    if (!block) return `got the forged block ${hash}`
    const { transactions, withdrawals, uncles, size, ...header } = block.made.block
    if (event !== hash && !isDeepStrictEqual(event, { ...header, ...LATER_FORKS })) {
      return `got a false header of block ${block.number}`
    }
    if (block.serial <= this.#start.earliest || this.#told.has(block)) return `got block ${block.number} again`
    const skipped = this.lacks(block.parent as Block)
    this.#told.add(block)
    this.#oracle.sawHead(block)
    this.#oracle.checked.add('new heads')
    return skipped
  }

  lacks(block: Block): string | undefined {
    const isFromBefore = block.serial <= this.#start.latest && !this.#toldOfAncestor(block)
    return this.#told.has(block) || isFromBefore ? undefined : `missed block ${block.number}`
  }

  #toldOfAncestor({ parent }: Block): boolean {
    if (!parent || parent.serial <= this.#start.earliest) return false
    return this.#told.has(parent) || this.#toldOfAncestor(parent)
  }
}

interface Placed {
  readonly block: Block
  readonly log: LogJson
}

export class LogReplay implements Replay {
  readonly #oracle: Oracle
  readonly #filter: LogFilter
  readonly #start: Start
  readonly #held: Placed[] = []
  readonly #removed = new Set<LogJson>()

  constructor(oracle: Oracle, ticket: Ticket, filter: LogFilter) {
    this.#oracle = oracle
    this.#filter = filter
    this.#start = startOf(oracle, ticket)
  }

  apply(event: unknown): string | undefined {
    const { blockHash, blockNumber, logIndex, removed } = event as LogJson
    const block = this.#oracle.truth.withHash(blockHash)
    const log = block && this.#logsIn(block).find((each) => isDeepStrictEqual({ ...each, removed }, event))
    const fault = !log ? 'false or unwanted' : removed ? this.#remove({ block, log }) : this.#add({ block, log })
    if (!fault) this.#oracle.checked.add(removed ? 'removed logs' : 'new logs')
    return fault && `${removed ? 'lost' : 'got'} log ${Number(logIndex)} of block ${Number(blockNumber)}: ${fault}`
  }

  lacks(block: Block): string | undefined {
    const { truth } = this.#oracle
    const stale = this.#held.find(
      (held) => held.block.serial < block.serial && held.block.number <= block.number && truth.isOrphan(held.block),
    )
    if (stale) return `still holds a log of the orphan at ${stale.block.number}`
    const last = this.#lastUpTo(block, Number.POSITIVE_INFINITY)
    const isMissing = last && last.block.serial > this.#start.latest && !this.#held.some(({ log }) => log === last.log)
    return isMissing ? `missed a log of block ${last.block.number}` : undefined
  }

  /** A log must follow the one before it on its own branch. That rules out gaps, repeats and orphans left standing. */
  #add(placed: Placed): string | undefined {
    const previous = this.#lastUpTo(placed.block, Number(placed.log.logIndex))
    const last = this.#held.at(-1)
    this.#held.push(placed)
    if (placed.block.serial <= this.#start.earliest) return 'from before it joined'
    const isFirst = !previous || (previous.block !== placed.block && previous.block.serial <= this.#start.latest)
    return (last ? last.log === previous?.log : isFirst) ? undefined : 'it does not follow the last one held'
  }

  #remove({ block, log }: Placed): string | undefined {
    if (!this.#oracle.truth.isOrphan(block)) return 'its block is no orphan'
    if (this.#removed.has(log)) return 'for the second time'
    this.#removed.add(log)
    const index = this.#held.findLastIndex((held) => held.log === log)
    if (index >= 0) this.#held.splice(index, 1)
    // As in Geth, logs from just before it joined are taken back too.
    return index >= 0 || block.serial <= this.#start.latest ? undefined : 'it never had it'
  }

  /** The last wanted log on a block's branch, counting only those below `logIndex` in the block itself. */
  #lastUpTo(top: Block, logIndex: number): Placed | undefined {
    for (let block: Block | undefined = top; block; block = block.parent) {
      const log = this.#logsIn(block).findLast((each) => block !== top || Number(each.logIndex) < logIndex)
      if (log) return { block, log }
    }
    return undefined
  }

  #logsIn({ made }: Block): LogJson[] {
    const { address, topics } = this.#filter
    return made.receipts
      .flatMap(({ logs }) => logs)
      .filter((log) => (address?.includes(log.address) ?? true) && (!topics || topics[0] === log.topics[0]))
  }
}
