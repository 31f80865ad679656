// Requests to an anchored chain, each held to what had been signed when it began.
import type { ChainClient } from '../../../src/client.ts'
import { MAX_NEW_HOPS } from '../../../src/consensus/anchor/old-blocks.ts'
import { MAX_WALK } from '../../../src/consensus/canonical-chain.ts'
import { Refusal } from '../../../src/quorum/refusal.ts'
import { RpcError } from '../../../src/rpc/errors.ts'
import { toQuantity } from '../../../src/runtime/bytes.ts'
import { withDeadline } from '../../../src/runtime/request.ts'
import type { Basis } from '../../../src/verify/block-header.ts'
import type { Json } from '../../support/proxy.ts'
import { placesOf } from '../readers.ts'
import { anyBlock, type Block, CONTRACTS, leadsTo, nameOf, realBlock } from '../tree.ts'
import { type AnchoredOracle, areOnOneChain } from './oracle.ts'
import { HEALTHY_LAG, type Schedule, SLOT_MS } from './schedule.ts'

type Tag = 'latest' | 'finalized' | 'safe'
export type Target = Tag | { readonly by: 'number' | 'hash'; readonly block: Block }

interface Read {
  call(id: string, target: Target): [method: string, ...params: unknown[]]
  /** Whether this is the true result for that block. */
  fits(result: Json, block: Block): boolean
}

export const READS = {
  block: {
    call: (id) => [isHash(id) ? 'eth_getBlockByHash' : 'eth_getBlockByNumber', id, true],
    fits: (result, { hash }) => result.hash === hash,
  },
  receipts: {
    call: (id) => ['eth_getBlockReceipts', id],
    fits: (result, { made }) => placesOf(result) === placesOf(made.receipts),
  },
  logs: {
    call: (id, target) => {
      const fromBlock = typeof target === 'string' ? id : toQuantity(Math.max(0, target.block.number - 5))
      return ['eth_getLogs', isHash(id) ? { blockHash: id } : { fromBlock, toBlock: id }]
    },
    fits: (result, tip) => result.every(({ blockHash }: Json) => leadsTo(anyBlock(blockHash) as Block, tip)),
  },
  // Its result is the quorum's word, whatever the basis of its block.
  call: { call: (id) => ['eth_call', { to: CONTRACTS[0] }, id], fits: () => true },
} satisfies Record<string, Read>

export type ReadKind = keyof typeof READS

export interface Served {
  readonly block: Block
  readonly basis: Basis | undefined
}

/** Longer than any poll of a healthy node takes. */
const TRAVEL_MS = 100
/** Time for a healthy node to supply a signed block's header, and for the fork choice to take it up. */
const UPTAKE_MS = 1000

export class Readers {
  inFlight = 0
  readonly #chain: ChainClient
  readonly #schedule: Schedule
  readonly #oracle: AnchoredOracle
  /** The real tip of each slot so far. */
  readonly #tips: readonly Block[]

  constructor(chain: ChainClient, schedule: Schedule, oracle: AnchoredOracle, tips: readonly Block[]) {
    this.#chain = chain
    this.#schedule = schedule
    this.#oracle = oracle
    this.#tips = tips
  }

  /** Nothing, if it is refused or the block is not found. */
  async read(kind: ReadKind, target: Target): Promise<Served | undefined> {
    const [oracle, read] = [this.#oracle, READS[kind] as Read]
    const { isHealthy, hasSteadyUpstream, settings } = this.#schedule
    const [start, signedBefore] = [performance.now(), oracle.signed.length]
    const isTag = typeof target === 'string'
    const id = isTag ? target : target.by === 'hash' ? target.block.hash : toQuantity(target.block.number)
    const name = `the read of ${kind} at ${isTag ? id : `${target.by} ${nameOf(target.block.hash)}`} begun at ${start}`
    const [method, ...params] = read.call(id, target)
    this.inFlight++
    const answer = await withDeadline(settings.timeout, (request) => this.#chain.call(method, params, request)).catch(
      (error) => (error instanceof Refusal || error instanceof RpcError ? error : Promise.reject(error)),
    )
    this.inFlight--

    if (answer instanceof Error || answer.text === 'null') {
      const outcome = answer instanceof Error ? answer.message : 'null'
      oracle.note(`${name} ended: ${outcome}`)
      if (answer instanceof Refusal) oracle.counts.refusals++
      // A quorum can name a forgery above the signed block, and withhold its contents.
      const isSupplied = hasSteadyUpstream && kind === 'block' && (target !== 'latest' || oracle.forgedUntil < start)
      const isOwed = isTag ? isHealthy || isSupplied : this.#isOwed(target.block, answer)
      if (isOwed) oracle.fail(`${name} was not served: ${outcome}`)
      return undefined
    }
    const served = { block: anyBlock(answer.block?.hash ?? '') as Block, basis: this.#chain.basisOf(answer) }
    const { block, basis } = served
    oracle.note(`${name} ended: ${nameOf(block.hash)}, ${basis}`)
    oracle.checkServed(name, block, basis, settings.minBasis)
    if (basis === 'consensus') oracle.counts[isTag ? 'signedAnswers' : 'signedOldBlocks']++
    if (!realBlock(block.hash)) oracle.counts.forgedAnswers++
    const isAsked = isTag || (target.by === 'hash' ? block === target.block : block.number === target.block.number)
    const fault =
      (isAsked && read.fits(JSON.parse(answer.text), block) ? undefined : 'which is not what was asked for') ??
      (isTag || basis === 'consensus' ? this.#contradiction(block, signedBefore, start) : undefined) ??
      (isHealthy ? this.#shortfall(target, served, start) : undefined)
    if (fault) oracle.fail(`${name} gave ${nameOf(block.hash)} with the basis ${basis}, ${fault}`)
    return served
  }

  /** Whether old blocks at this height can be reached from a signed one. */
  canReach({ number }: Block): boolean {
    const { historyWindow = 0, settings } = this.#schedule
    const hops = settings.minBasis === 'consensus' ? Number.MAX_SAFE_INTEGER : MAX_NEW_HOPS
    return (this.#tips.at(-1) as Block).number - number < Math.max(MAX_WALK, hops * historyWindow)
  }

  /** Among healthy nodes a block may be too new to be found, or an orphan, but only what is out of reach is refused. */
  #isOwed(block: Block, answer: unknown): boolean {
    const { isHealthy, settings } = this.#schedule
    if (!isHealthy || (settings.minBasis === 'consensus' && !this.canReach(block))) return false
    return answer instanceof Refusal || block.number <= (this.#oracle.signed[0]?.block.number ?? 0) - 16
  }

  /** It may follow any block that was signed meanwhile, since that may have replaced the one before. */
  #contradiction(block: Block, signedBefore: number, start: number): string | undefined {
    const since = this.#oracle.signed.slice(signedBefore - 1)
    const [first] = since
    if (signedBefore === 0 || !first || since.some((each) => areOnOneChain(block, each.block))) return undefined
    // Upstreams that withhold the newer signed blocks can keep an older one the head, for `maxHeadAge`.
    const { settings, hasSteadyUpstream } = this.#schedule
    const recent = this.#oracle.signed.filter(({ at }) => start - at <= settings.maxHeadAge)
    if (!hasSteadyUpstream && recent.some((each) => leadsTo(block, each.block))) return undefined
    // Once the beacons have failed, a head beyond a walk is the quorum's word, as it is without an anchor.
    const isStale = performance.now() - first.at > settings.maxHeadAge
    const head = this.#chain.consensus.canonical.head?.number ?? 0
    if (isStale && Math.max(block.number, head) - first.block.number > MAX_WALK) return undefined
    return `though ${nameOf(first.block.hash)} was signed before`
  }

  /** How an answer among healthy nodes is weaker or later than it should be. */
  #shortfall(target: Target, { block, basis }: Served, start: number): string | undefined {
    const { settings, beacon } = this.#schedule
    const { signed, polledAt } = this.#oracle
    const taken = signed.findLast(({ at }) => at + (4 * SLOT_MS) / 3 + UPTAKE_MS < start)?.block
    const isTaken = taken && start > beacon.firstReplyAt + UPTAKE_MS && leadsTo(block, taken)
    if (isTaken && basis !== 'consensus' && this.canReach(block)) return 'though it is signed'
    if (target !== 'latest' || settings.confirmations !== 0) return undefined
    if (settings.minBasis === 'consensus') return isTaken && block !== taken ? 'below the signed block' : undefined
    // As without an anchor: what the nodes had at the last poll, or at a new one if that has expired.
    const polled = polledAt.findLast((time) => time < start - TRAVEL_MS && time >= start - settings.timeout - TRAVEL_MS)
    const slot = Math.floor(((polled ?? start) - 2 * TRAVEL_MS - HEALTHY_LAG) / SLOT_MS)
    return this.#tips.slice(Math.max(0, slot)).includes(block) ? undefined : 'later than without an anchor'
  }
}

function isHash(id: string): boolean {
  return id.length === 66
}
