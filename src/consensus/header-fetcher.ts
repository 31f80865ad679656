import { type Agreed, type Assured, derive } from '../quorum/assured.ts'
import { firstVerified } from '../quorum/first-verified.ts'
import { seek } from '../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../quorum/hedged-request.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { askMoreOperators } from '../quorum/vote.ts'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { BlockRef, Range, TrustedHeader } from '../verify/block-header.ts'
import { isAbsent } from '../verify/claims.ts'
import { Mismatch, Missing } from '../verify/errors.ts'
import {
  contradicts,
  formOf,
  Header,
  isForgery,
  type ReportedHeader,
  unknownLayout,
  withHash,
  withNumber,
} from '../verify/header.ts'
import { Agreements } from './agreements.ts'
import type { CanonicalChain } from './canonical-chain.ts'
import { HeaderReader } from './header-reader.ts'
import { type HeaderReply, type HeaderVote, voteOnHeader } from './header-vote.ts'
import { parentOf, refOf, type TrustedRef, trustHeader, trustVoted } from './trust.ts'

/** How far above a height without a block the next block is looked for, in turn. Few, since it may only be pruned. */
const STEPS_ABOVE: readonly number[] = [1, 2, 4, 16, 64]

/** `upstream` is who sent the header. It is absent after a vote. */
type Fetched = { readonly value: ReportedHeader | TrustedHeader; readonly upstream?: Upstream }

/** Fetches headers: from anyone where the hash is already trusted, and otherwise by a vote. */
export class HeaderFetcher {
  readonly agreements: Agreements = new Agreements()
  readonly reader: HeaderReader
  readonly #upstreams: UpstreamSet
  readonly #canonical: CanonicalChain
  readonly #flights = new SingleFlight<Fetched | undefined>()

  constructor(upstreams: UpstreamSet, canonical: CanonicalChain) {
    this.#upstreams = upstreams
    this.#canonical = canonical
    this.reader = new HeaderReader(upstreams, canonical)
  }

  async fetch(block: TrustedRef, request: RequestContext): Promise<TrustedHeader> {
    const { number, hash } = block
    const cached = this.#canonical.cached(hash)
    if (cached && (cached.encoded || block.basis === 'quorum')) return trustHeader(block, cached)
    if (block.basis === 'consensus') return trustHeader(block, await this.fetchHashed(hash, request, block))
    const query = this.#query(number, async (send) =>
      withHash(this.reader.read((await send('eth_getBlockByHash', hash, false)).unchecked), hash),
    )
    const fetched = await this.#flights.run(`${request.lane} ${hash}`, request, () =>
      this.#ask({ ...query, target: block }, number, request),
    )
    return trustHeader(block, (fetched as Fetched).value)
  }

  /** From any one upstream, for a hash that is known to be real. No vote can stand in for a header that hashes to it. */
  async fetchHashed(hash: Hex, request: RequestContext, target?: BlockRef): Promise<Header | TrustedHeader> {
    const cached = this.#canonical.cached(hash)
    if (cached?.encoded) return cached
    const run = async (send: Send): Promise<Header> => {
      const header = withHash(this.reader.read((await send('eth_getBlockByHash', hash, false)).unchecked), hash)
      if (!(header instanceof Header)) throw formOf(header) ?? unknownLayout(this.#upstreams.rules.family)
      this.#canonical.headers.set(hash, header)
      return header
    }
    const block = target?.number ?? hash
    const query = { topic: 'header', description: `block ${block}`, block, ...(target && { target }), run } as const
    const ask = (): Promise<Fetched> => askUpstreams(this.#upstreams, query, request, firstVerified)
    return ((await this.#flights.run(`hashed ${request.lane} ${hash}`, request, ask)) as Fetched).value as Header
  }

  /**
   * The ancestors down to height `lowest`, newest first. Following `parentHash` takes a round trip a block, so the
   * heights ahead are prefetched by number. Such a header is used only if it has the hash that the walk needs.
   */
  async ancestors(child: TrustedHeader, lowest: number, request: RequestContext): Promise<TrustedHeader[]> {
    const found: TrustedHeader[] = []
    const prefetched = new Map<number, Promise<Fetched | undefined>>()
    const onOtherBranch = new Set<Upstream>()
    let mayPrefetch = true
    for (let last = child; last.number > lowest; found.push(last)) {
      const wanted = parentOf(last)
      if (mayPrefetch && (wanted.number > lowest || prefetched.has(lowest)) && !this.#canonical.cached(wanted.hash)) {
        const { fanOut } = this.#upstreams
        // More are asked for only once half are used, so that they fill batches.
        const isLow = !prefetched.has(wanted.number) || !prefetched.has(Math.max(lowest, last.number - (fanOut >> 1)))
        for (let ahead = wanted.number; isLow && ahead >= Math.max(lowest, last.number - fanOut); ahead--) {
          if (!prefetched.has(ahead)) prefetched.set(ahead, this.#prefetch(ahead, onOtherBranch, request))
        }
        const next = await prefetched.get(wanted.number)
        // Taken directly, since the cache may have dropped it already.
        if (next?.value.hash === wanted.hash && (next.value.encoded || wanted.basis === 'quorum')) {
          last = trustHeader(wanted, next.value)
          continue
        }
        last = await this.fetch(wanted, request)
        if (last.isSkipped) continue
        if (next?.upstream) onOtherBranch.add(next.upstream)
        mayPrefetch = next?.upstream !== undefined && onOtherBranch.size < this.#upstreams.all.length
        prefetched.clear()
      } else last = await this.fetch(wanted, request)
    }
    return found
  }

  /** Caches the headers that some upstream has at these heights, for a walk that is to come. */
  prefetch({ from, to }: Range, request: RequestContext): Promise<unknown> {
    const heights = Array.from({ length: to - from + 1 }, (_, index) => to - index)
    const unknown = heights.filter((number) => !this.#canonical.known(number))
    return Promise.all(unknown.map((number) => this.#prefetch(number, new Set(), request)))
  }

  /** The header that a quorum has at this height. That a height has no block is believed only from a later block's parent. */
  async vote(number: number, request: RequestContext): Promise<TrustedHeader> {
    const head = this.#canonical.head?.number ?? 0
    for (const step of this.#maySkip ? [0, ...STEPS_ABOVE] : []) {
      const height = Math.max(number, Math.min(number + step, head))
      const found = await this.#voteAt(height, this.#queryOrNull(height), request)
      if (found) return (await this.ancestors(found, number, request)).at(-1) ?? found
    }
    return (await this.#voteAt(number, this.queryAt(number), request)) as TrustedHeader
  }

  async #voteAt(
    number: number,
    query: UpstreamQuery<HeaderReply>,
    request: RequestContext,
  ): Promise<TrustedHeader | undefined> {
    // Until the height is final, another block there may be an honest node's fork.
    const isFinal = this.#canonical.isFinal(number)
    const { winner, operators, dissent } = await askUpstreams(this.#upstreams, query, request, voteOnHeader)
    if (!winner.value) return undefined
    const header = this.#trustVoted(winner as Agreed<ReportedHeader>)
    this.agreements.note(header, operators)
    // The fields that an evidence file may compare: the hash, and where that cannot be recomputed, the others too.
    const isEssential = (key: string): boolean => key === 'hash' || (!header.encoded && key in header.fields)
    for (const { upstream, value } of dissent) {
      if (!value) continue
      if (isForgery(value, header)) upstream.lied('blockHash', number, query)
      else if (isFinal && contradicts(value, header))
        upstream.lied('outvoted', number, query, { method: 'eth_getBlockByNumber', isEssential })
    }
    return header
  }

  /** For a hash that is not trusted yet. `canonicalAt` gives its header if it is the canonical one at that height. */
  async byHash(
    hash: Hex,
    headNumber: number,
    canonicalAt: (number: number) => Promise<TrustedHeader | undefined>,
    request: RequestContext,
  ): Promise<TrustedHeader | Assured<null>> {
    const { headers, trusted } = this.#canonical
    const run = async (send: Send, upstream: Upstream): Promise<ReportedHeader | null> => {
      const hasHead = upstream.hasReached(headNumber)
      const reply = (await send('eth_getBlockByHash', hash, false)).unchecked
      // Only an upstream that has reached the head can say that there is no such block.
      return isAbsent(reply) && hasHead ? null : withHash(this.reader.read(reply), hash)
    }
    const query = { topic: 'header', description: `block ${hash}`, block: hash, run } as const
    const cached = headers.get(hash)
    const isDecisive = (header: ReportedHeader): boolean =>
      !this.#mayProve(headNumber) || this.reader.provesItself(header)
    const find = async (hedged: HedgedRequest<HeaderReply>): Promise<Assured<null> | TrustedHeader | HeaderVote> => {
      const { quorum } = this.#upstreams
      // A quorum is asked at once: if it has the block, no vote on its height need follow.
      if (!cached) askMoreOperators(hedged, quorum)
      const sought = cached ? { found: cached } : await seek(hedged, isDecisive)
      if ('absent' in sought) return sought.absent
      const { number, encoded } = sought.found
      const hasQuorum = (): boolean => this.#upstreams.isQuorum(hedged.results.filter(({ value }) => value))
      // Asking for a height above the head moves the head up to it, so that `latest` is never below a served block.
      const needsVote = number <= headNumber && !this.#canonical.known(number)
      while (needsVote && !hasQuorum() && hedged.expected.length > 0) await hedged.progress()
      // Pruned nodes may deny a canonical block, so any denial is settled by the vote on its height.
      const isSettled = needsVote && hasQuorum() && hedged.results.every(({ value }) => value)
      // Where hashes cannot be recomputed, the height is one upstream's word, and may be one that nobody has.
      const canonical = encoded && !isSettled && (await canonicalAt(number))
      if (canonical) return canonical
      return hasQuorum() ? voteOnHeader(hedged) : askUpstreams(this.#upstreams, query, request, voteOnHeader)
    }
    const found = await askUpstreams(this.#upstreams, query, request, find)
    if (!('winner' in found)) return found
    const { winner, operators } = found
    if (!winner.value) return derive(winner, () => null)
    const header = this.#trustVoted(winner as Agreed<ReportedHeader>)
    this.agreements.note(header, operators)
    headers.set(hash, header)
    trusted.set(hash, refOf(header))
    return header
  }

  queryAt(number: number): UpstreamQuery<ReportedHeader> {
    return this.#query(number, async (send) => {
      const header = this.reader.read((await send.batched('eth_getBlockByNumber', toQuantity(number), false)).unchecked)
      // For a height without a block, some nodes give the block before it.
      if (!header.encoded && header.number < number) throw new Missing()
      return withNumber(header, number)
    })
  }

  /** Whether a height may have no block, as in Filecoin's null rounds. Only where headers do not hash. */
  get #maySkip(): boolean {
    return !!this.#canonical.head && !this.#canonical.head.encoded
  }

  /** On such a chain it gives null, in place of a fault, once a quorum has had no block to give, in whatever words. */
  #queryOrNull(number: number): UpstreamQuery<HeaderReply> {
    const query = this.queryAt(number)
    const lacking: Upstream[] = []
    const run = (send: Send, upstream: Upstream): Promise<HeaderReply> =>
      query.run(send, upstream).catch((fault: unknown) => {
        const isNodeError = isFailure(fault, 'error', 'behind', 'rejected') && !!fault.details.nodeError
        if (!(fault instanceof Missing || isNodeError) || !upstream.hasReached(number)) throw fault
        lacking.push(upstream)
        if (!this.#upstreams.isQuorum(lacking)) throw fault
        return null
      })
    return this.#maySkip ? { ...query, run } : query
  }

  #prefetch(number: number, excluded: ReadonlySet<Upstream>, request: RequestContext): Promise<Fetched | undefined> {
    const query = { ...this.#queryOrNull(number), isEligible: (upstream: Upstream) => !excluded.has(upstream) }
    const ask = (step: RequestContext): Promise<Fetched | undefined> =>
      this.#flights.run(`${step.lane} ${number} ${excluded.size}`, step, () => this.#ask(query, number, step))
    return withDeadline(this.#upstreams.timeouts.attempt, ask, request).catch(ignoreRefusal)
  }

  /** From one upstream where the hash proves the header, and otherwise from a quorum. */
  #ask(query: UpstreamQuery<HeaderReply>, number: number, request: RequestContext): Promise<Fetched | undefined> {
    return askUpstreams(this.#upstreams, query, request, async (hedged) => {
      const hashed = this.#mayProve(number) && (await this.#firstProven(hedged as HedgedRequest<ReportedHeader>))
      if (hashed) return hashed
      const { winner } = await voteOnHeader(hedged)
      if (!winner.value) return undefined
      const value = this.#trustVoted(winner as Agreed<ReportedHeader>)
      this.#canonical.headers.set(value.hash, value)
      return { value }
    })
  }

  /** Whether it is worth looking for a header that proves itself before voting. */
  #mayProve(number: number): boolean {
    const { head } = this.#canonical
    return (
      this.reader.canProve && this.#upstreams.rules.family.coverageOf(number) !== 'nothing' && (!head || !!head.encoded)
    )
  }

  /** Nothing, if a quorum has replied and no reply proves itself. */
  async #firstProven(hedged: HedgedRequest<ReportedHeader>): Promise<Fetched | undefined> {
    await seek(hedged, (header) => this.reader.provesItself(header))
    const proven = hedged.results.find(({ value }) => this.reader.provesItself(value))
    for (const { upstream, value } of hedged.results) {
      if (proven && isForgery(value, proven.value)) hedged.withdraw(upstream, new Mismatch('blockHash'), value.number)
    }
    return proven
  }

  #trustVoted(winner: Agreed<ReportedHeader>): TrustedHeader {
    this.reader.confirmLayout(winner.value)
    const form = formOf(winner.value)
    if (form) this.#upstreams.unknownForms.note(form, winner.value.number)
    return trustVoted(winner)
  }

  #query(number: number, read: (send: Send) => Promise<ReportedHeader>): UpstreamQuery<ReportedHeader> {
    const run = async (send: Send): Promise<ReportedHeader> => {
      const header = await read(send)
      // Where hashes cannot be recomputed, the right hash says nothing about the number. A parent may stand lower.
      if (!header.encoded && header.number > number) throw new Mismatch('blockNumber')
      this.reader.cache(header)
      return header
    }
    return { topic: 'header', description: `block ${number}`, block: number, run }
  }
}
