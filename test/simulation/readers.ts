// Requests that are in flight while the chain moves. None may be wrong, and among healthy nodes none may be refused.
import type { ChainClient } from '../../src/client.ts'
import { Refusal } from '../../src/quorum/refusal.ts'
import { RpcError } from '../../src/rpc/errors.ts'
import { withDeadline } from '../../src/runtime/request.ts'
import type { Json } from '../support/proxy.ts'
import { IDLE_SPELLS_MS } from './history.ts'
import type { Oracle } from './oracle.ts'
import type { Schedule } from './schedule.ts'
import { type Block, CONTRACTS, leadsTo, nameOf } from './tree.ts'

interface Read {
  readonly names: 'latest' | 'finalized' | 'hash'
  call(block: string): [method: string, ...params: unknown[]]
  /** Whether this is the true result for that block. */
  fits(result: Json, block: Block): boolean
}

const isBlock: Read['fits'] = (result, { hash }) => result.hash === hash
const isRunOn: Read['fits'] = (result, { hash }) => (result[0].output ?? result) === hash
const hasReceipts: Read['fits'] = (result, { made }) => placesOf(result) === placesOf(made.receipts)
const hasAllLogs: Read['fits'] = (result, { path }) =>
  placesOf(result) === placesOf(path.flatMap(({ made }) => made.receipts.flatMap(({ logs }) => logs)))

const block: Read['call'] = (id) => ['eth_getBlockByNumber', id, true]
const call: Read['call'] = (id) => ['eth_call', { to: CONTRACTS[0] }, id]
const receipts: Read['call'] = (id) => ['eth_getBlockReceipts', id]
const replay: Read['call'] = (id) => ['trace_replayBlockTransactions', id, ['trace']]

export const READS = {
  finalized: { names: 'finalized', call: block, fits: isBlock },
  block: { names: 'latest', call: block, fits: isBlock },
  call: { names: 'latest', call, fits: isRunOn },
  receipts: { names: 'latest', call: receipts, fits: hasReceipts },
  replay: { names: 'latest', call: replay, fits: isRunOn },
  logs: { names: 'latest', call: (toBlock) => ['eth_getLogs', { fromBlock: '0x0', toBlock }], fits: hasAllLogs },
  callByHash: { names: 'hash', call, fits: isRunOn },
  receiptsByHash: { names: 'hash', call: receipts, fits: hasReceipts },
  replayByHash: { names: 'hash', call: replay, fits: isRunOn },
} satisfies Record<string, Read>

/** Longer than any poll of a healthy node takes. */
const TRAVEL_MS = 100

export type ReadKind = keyof typeof READS

export class Readers {
  inFlight = 0
  readonly #chain: ChainClient
  readonly #schedule: Schedule
  readonly #oracle: Oracle
  #lastReadAt = 0

  constructor(chain: ChainClient, schedule: Schedule, oracle: Oracle) {
    this.#chain = chain
    this.#schedule = schedule
    this.#oracle = oracle
  }

  /** A read by hash names the head of the moment, as a client would that has just been told of it. */
  async read(kind: ReadKind): Promise<void> {
    const [oracle, read] = [this.#oracle, READS[kind] as Read]
    const { isHealthy, settings, history } = this.#schedule
    const [start, head] = [performance.now(), oracle.heads.at(-1)]
    if (!head || (kind === 'logs' && history.last.number >= this.#chain.config.logs.provenRange)) return
    if (start - this.#lastReadAt >= IDLE_SPELLS_MS[0] - settings.timeout) oracle.tally.readsAfterIdling++
    this.#lastReadAt = start

    const [method, ...params] = read.call(read.names === 'hash' ? head.hash : read.names)
    this.inFlight++
    const result = await withDeadline(settings.timeout, (request) => this.#chain.call(method, params, request)).then(
      ({ text }) => JSON.parse(text),
      (error) => (error instanceof Refusal || error instanceof RpcError ? error : Promise.reject(error)),
    )
    this.inFlight--
    oracle.tally.reads++
    if (oracle.wasOrphaned(head)) oracle.tally.readsAcrossReorgs++
    const name = `the read of ${kind} begun at ${start}`
    oracle.note(`${name} ended: ${result instanceof Error ? result.message : 'answered'}`)

    if (result instanceof Refusal || (result instanceof RpcError && result.message.includes('within the timeout'))) {
      if (isHealthy) oracle.fail(`${name} was refused: ${result.message}`)
    } else if (result === null || result instanceof RpcError) {
      const mayBeAbsent = read.names === 'hash' && (oracle.wasOrphaned(head) || settings.confirmations !== 0)
      if (!mayBeAbsent || (result && !/not found/.test(result.message))) oracle.fail(`${name} gave ${result}`)
      oracle.tally.orphansNotFound++
    } else if (!this.#candidates(read, head, start).some((each) => read.fits(result, each))) {
      oracle.fail(`${name} gave a wrong or stale result: ${nameOf(result.hash ?? result[0]?.output ?? result)}`)
    }
  }

  /** The blocks that a read may be about. */
  #candidates({ names }: Read, head: Block, start: number): readonly Block[] {
    const { isHealthy, settings, history } = this.#schedule
    if (names === 'hash') return [head]
    // Counted from the head, finality is only as good as the head.
    if (names === 'finalized' && settings.finalityConfirmations === undefined) return history.last.path
    const { heads, polledAt } = this.#oracle
    if (names === 'finalized' || settings.confirmations !== 0) return heads.flatMap(({ path }) => path)
    if (!isHealthy) return heads
    // Once the last poll has expired, a read waits for the next, and gets what the nodes have then.
    const since =
      (polledAt.findLast((time) => time < start - TRAVEL_MS && time >= start - settings.timeout - TRAVEL_MS) ?? start) -
      2 * TRAVEL_MS
    const known = history.steps.findLast(({ at }) => at < since)?.tip ?? history.start
    const tips = [known, ...history.steps.flatMap(({ at, tip }) => (at >= since ? tip : []))]
    return heads.filter((each) => tips.includes(each) || !leadsTo(each, known))
  }
}

export function placesOf(items: readonly Json[]): string {
  return String(items.map(({ blockHash, transactionHash, logIndex }) => [blockHash, transactionHash, logIndex]))
}
