import type { Consensus } from '../../consensus/consensus.ts'
import { findByHash } from '../../consensus/history.ts'
import { type Assured, agreedHeader, combine, derive } from '../../quorum/assured.ts'
import { firstVerified } from '../../quorum/first-verified.ts'
import { agreedAmong, gather } from '../../quorum/gather.ts'
import { askUpstreams, type HedgedRequest, type UpstreamResult } from '../../quorum/hedged-request.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { SingleFlight } from '../../quorum/single-flight.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { firstDefined } from '../../runtime/async.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { CachePartition, MemoryCache } from '../../runtime/cache.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asCount, asRecord, deniesHex, isAbsent, remember } from '../../verify/claims.ts'
import { coverageOf } from '../../verify/coverage.ts'
import { Mismatch, Missing } from '../../verify/errors.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import {
  namesNoSender,
  type SignedTransaction,
  transactionIn,
  verifyTransaction,
} from '../../verify/signed-transaction.ts'
import { mayBeOutsideRoots, mayHaveUnknownForm, outsideRoots } from '../../verify/unknown-forms.ts'
import type { BlockCoverage } from '../block-coverage.ts'
import type { Blocks } from '../blocks.ts'
import type { Content, Prefetcher } from '../prefetcher.ts'

export interface Position {
  readonly header: TrustedHeader
  /** -1 if the block's list lacks it. In a block that is voted on whole, a quorum may place it there all the same. */
  readonly index: number
}

/** In a canonical block; or, as a quorum agrees, in none, and then perhaps pending. */
export type TransactionLocation =
  | { readonly position: Position }
  | { readonly position?: undefined; readonly pending: Assured<SignedTransaction | undefined> }

/** What one upstream says. The block that it names is only where to look. */
interface Hint {
  readonly signed: SignedTransaction | undefined
  readonly blockNumber: number | undefined
  readonly blockHash: string | undefined
  /** Only an upstream that has reached the head can say that the transaction is in no block. */
  readonly hasHead: boolean
  readonly mayBeOutsideRoots: boolean
}

/** Gives the canonical block at a height, if there is one, and the transaction's index in it or -1. */
type Lookup = (number: number, request: RequestContext) => Promise<Position | undefined>

interface Deps {
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly blocks: Blocks
  readonly prefetcher: Prefetcher
}

/** Finds transactions by hash. Where a header proves the block's list of transactions, only that list decides. */
export class TransactionLocator {
  readonly #deps: Deps
  /** Where each was last seen. These are hints too, so no reorg makes them wrong. */
  readonly #heights: CachePartition<number>
  readonly #flights = new SingleFlight<TransactionLocation>()

  constructor(deps: Deps, cache: MemoryCache) {
    this.#deps = deps
    this.#heights = cache.partition('transactionHeight', () => 0)
  }

  /** As clients see it: in a block that lacks its `confirmations`, it is still pending. */
  async locate(hash: Hex, request: RequestContext, content?: Content): Promise<TransactionLocation> {
    const { upstreams, consensus, blocks } = this.#deps
    const found = await this.locateMined(hash, request, content)
    if (!found.position || (await consensus.isConfirmed(found.position.header.number, request))) return found
    const { header, index } = found.position
    const prove = async (): Promise<Assured<SignedTransaction>> => {
      const body = await blocks.proven.body(header, request)
      // Refuses if a signature names no sender.
      await blocks.proven.senders(body, request)
      return derive(combine([agreedHeader(header), body]), ([, each]) =>
        transactionIn(each, index, upstreams.rules.family),
      )
    }
    return {
      pending: (await blocks.coverage.ifProvable(header, prove)) ?? derive(agreedHeader(header), () => undefined),
    }
  }

  /** The same, whatever `confirmations` is. `content` is what the caller will read of the block, and is fetched ahead. */
  async locateMined(hash: Hex, request: RequestContext, content: Content = 'hashes'): Promise<TransactionLocation> {
    const { upstreams, consensus, prefetcher } = this.#deps
    const lookup: Lookup = (number, step) => {
      // With the whole request, since the content is still needed when this step has ended.
      prefetcher.duringVote(number, content, request)
      return this.#lookIn(
        number,
        hash,
        step,
        (header) => content === 'receipts' && void prefetcher.load(header, content, request),
      )
    }
    const lookAt = async (number: number, step: RequestContext): Promise<TransactionLocation | undefined> => {
      const position = await lookup(number, step)
      return position && position.index >= 0 ? { position } : undefined
    }
    const seenAt = this.#heights.get(hash)
    const known = seenAt === undefined ? undefined : await lookAt(seenAt, request)
    if (known) return known
    const ask = async (): Promise<TransactionLocation> => {
      const head = await consensus.agreedHead(request)
      return this.#flights.run(`${hash} ${head.hash}`, request, () =>
        askUpstreams(upstreams, hintQuery(hash, head, upstreams.rules), request, (hedged) =>
          new HintSearch(hedged, lookup, this.#deps.blocks.coverage, request).run(),
        ),
      )
    }
    const isFound = (found: TransactionLocation): boolean => !!(found.position ?? found.pending.value)
    await consensus.head.chainId(request)
    return findByHash(
      consensus.history,
      upstreams.timeouts,
      { kind: 'transactions', hash, lookAt, ask, isFound },
      request,
    )
  }

  async #lookIn(
    number: number,
    hash: Hex,
    request: RequestContext,
    onHeader: (header: TrustedHeader) => void,
  ): Promise<Position | undefined> {
    const header = await this.#deps.consensus.at(number, request)
    if (!header || header.isSkipped) return undefined
    const { blocks } = this.#deps
    if (blocks.coverage.isProvable(header) && !blocks.proven.isCached('receipts', header)) onHeader(header)
    const { value: hashes } = await blocks.transactionHashes(header, request)
    // An indexer will ask for the block's other transactions next. Those of a voted block may be in another too.
    if (this.#heights.peek(hash) !== number && !blocks.coverage.isVotedWhole(header))
      for (const each of hashes) this.#heights.set(each, number)
    return { header, index: hashes.indexOf(hash) }
  }
}

/**
 * One hint that proves true beats any number of nulls, and "in no block" needs a quorum. A block that is voted on whole
 * proves less, since another may list the transaction too. It needs a quorum's hints, or to be the only one named.
 */
class HintSearch {
  readonly #hedged: HedgedRequest<Hint>
  readonly #lookup: Lookup
  readonly #coverage: BlockCoverage
  readonly #request: RequestContext
  /** Hints at canonical blocks that are voted on whole, which have no quorum so far. */
  readonly #unconfirmed = new Map<Hint, Position>()
  /** Hints that led nowhere, which makes them votes for "in no block". */
  readonly #followed = new Set<Hint>()
  /** Who has placed a system transaction in a canonical block whose proven list lacks it. */
  readonly #showingUnrooted: Upstream[] = []

  constructor(hedged: HedgedRequest<Hint>, lookup: Lookup, coverage: BlockCoverage, request: RequestContext) {
    this.#coverage = coverage
    this.#hedged = hedged
    this.#lookup = lookup
    this.#request = request
  }

  async run(): Promise<TransactionLocation> {
    const hedged = this.#hedged
    const isOpen = (hint: Hint): boolean =>
      hint.blockNumber !== undefined && !this.#followed.has(hint) && !this.#unconfirmed.has(hint)
    const { value: first } = await firstVerified(hedged)
    // Most often the first hint is true, and nobody else need be asked.
    let position = isOpen(first) ? await this.#follow(first.blockNumber as number, false) : undefined
    while (!position) {
      hedged.askAll()
      const results = await gather(hedged, isOpen)
      const heights = new Set(results.flatMap(({ value }) => (isOpen(value) ? (value.blockNumber as number) : [])))
      const settled = heights.size === 0 && this.#settle(results)
      if (settled) return settled
      if (heights.size === 0) await hedged.progress()
      else position = await firstDefined([...heights].map((number) => this.#follow(number, true)))
    }
    return { position }
  }

  /** Once every hint has been followed. Nothing while another upstream must decide. */
  #settle(results: readonly UpstreamResult<Hint>[]): TransactionLocation | undefined {
    const listing = [...this.#unconfirmed.values()].filter(({ index }) => index >= 0)
    const [position] = listing
    if (position) return listing.every(({ header }) => header.hash === position.header.hash) ? { position } : undefined
    const denials = results.filter(({ value }) => !this.#unconfirmed.has(value))
    if (!this.#hedged.upstreams.isQuorum(denials)) return undefined
    return { pending: agreedAmong(this.#hedged, denials, (hints) => hints.find(({ signed }) => signed)?.signed) }
  }

  #voteOn(position: Position, hints: readonly UpstreamResult<Hint>[]): Position | undefined {
    const { header, index } = position
    const backs = ({ blockHash }: Hint): boolean => index >= 0 || !deniesHex(blockHash ?? '', header.hash)
    for (const { upstream, value } of hints) {
      if (backs(value)) this.#unconfirmed.set(value, position)
      else this.#dismiss(upstream, value, header)
    }
    return this.#hedged.upstreams.isQuorum(hints.filter(({ value }) => backs(value))) ? position : undefined
  }

  /** A liar can name a block that nobody has, so a hint without a quorum gets only a share of the time. */
  async #follow(number: number, isLastChance: boolean): Promise<Position | undefined> {
    const hedged = this.#hedged
    const { upstreams } = hedged
    const hints = (): UpstreamResult<Hint>[] => hedged.results.filter(({ value }) => value.blockNumber === number)
    const look = (step: RequestContext): Promise<Position | undefined> => this.#lookup(number, step)
    const limit = isLastChance ? upstreams.timeouts.attempt : upstreams.timeouts.optionalStep
    for (let isLimited = true; ; isLimited = false) {
      try {
        const found = await (isLimited ? withDeadline(limit, look, this.#request) : look(this.#request))
        if (found && this.#coverage.isVotedWhole(found.header)) return this.#voteOn(found, hints())
        if (found && found.index >= 0) return found
        for (const { upstream, value } of hints()) this.#dismiss(upstream, value, found?.header)
        if (upstreams.unknownForms.outsideRoots || !upstreams.isQuorum(this.#showingUnrooted)) return undefined
        // The list came from an upstream that hides such transactions. From now on it is voted on.
        upstreams.unknownForms.note(outsideRoots('transactionsRoot', upstreams.rules), number)
        const voted = await look(this.#request)
        return voted && voted.index >= 0 ? voted : undefined
      } catch (error) {
        if (!(error instanceof Refusal) || !isLimited) throw error
        const hinting = hints().map(({ upstream }) => upstream)
        if (upstreams.isQuorum(hinting)) continue
        if (!isLastChance) return undefined
        if (!this.#othersLackBlock(error, hinting)) continue
        for (const upstream of hinting) hedged.withdraw(upstream, new Missing(), number)
        return undefined
      }
    }
  }

  /** Whether a quorum of the others had its chance to give the block. Slowness, here or there, disproves no hint. */
  #othersLackBlock({ reason, faults }: Refusal, hinting: readonly Upstream[]): boolean {
    const { upstreams } = this.#hedged
    const hadItsChance = (upstream: Upstream): boolean =>
      !isFailure(faults.get(upstream), 'timeout', 'busy', 'rateLimited') && !hinting.includes(upstream)
    return reason !== 'overloaded' && reason !== 'timeout' && upstreams.isQuorum(upstreams.all.filter(hadItsChance))
  }

  /** For a hint that led nowhere. It may be honest if it named a fork, but not if it named the canonical block's hash. */
  #dismiss(upstream: Upstream, hint: Hint, header: TrustedHeader | undefined): void {
    const isFalse = header && !deniesHex(hint.blockHash ?? '', header.hash)
    if (!isFalse && hint.hasHead) return void this.#followed.add(hint)
    if (isFalse && hint.mayBeOutsideRoots) this.#showingUnrooted.push(upstream)
    const isLie = isFalse && !hint.mayBeOutsideRoots
    this.#hedged.withdraw(upstream, isLie ? new Mismatch('position') : new Missing(), hint.blockNumber as number)
  }
}

function hintQuery(hash: Hex, head: TrustedHeader, rules: ChainRules): UpstreamQuery<Hint> {
  const run = async (send: Send, upstream: Upstream): Promise<Hint> => {
    const hasHead = upstream.hasReached(head.number)
    const reply = (await send('eth_getTransactionByHash', hash)).unchecked
    const claims = asRecord(reply ?? {}, 'the transaction')
    const blockNumber = isAbsent(claims.blockNumber) ? undefined : asCount(claims.blockNumber, 'blockNumber')
    if (blockNumber === undefined && !hasHead) throw new Missing()
    const hint = {
      signed: undefined,
      blockNumber,
      blockHash: remember(claims.blockHash),
      hasHead,
      mayBeOutsideRoots: mayBeOutsideRoots(claims, rules),
    }
    try {
      return isAbsent(reply) ? hint : { ...hint, signed: verifyTransaction(hash, reply, rules) }
    } catch (error) {
      // The hint may be good although the fields are not, and the block's body has the true ones.
      const isCovered =
        coverageOf(head, rules) !== 'nothing' && rules.family.coverageOf(blockNumber ?? head.number) === 'all'
      if (!isCovered || mayHaveUnknownForm(claims, rules)) return hint
      if (blockNumber === undefined) throw error
      if (error instanceof Mismatch && (rules.certainty === 'strict' || !namesNoSender(claims, rules)))
        upstream.lied(error.check, blockNumber, query)
      return hint
    }
  }
  const query: UpstreamQuery<Hint> = {
    topic: 'transaction',
    description: `transaction ${hash}`,
    block: head.number,
    oldestBlock: 0,
    run,
  }
  return query
}
