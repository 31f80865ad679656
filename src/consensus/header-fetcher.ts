import { type Agreed, type Assured, derive } from '../quorum/assured.ts'
import { seek } from '../quorum/gather.ts'
import { askUpstreams, type HedgedRequest } from '../quorum/hedged-request.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { type VoteResult, vote } from '../quorum/vote.ts'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { isAbsent } from '../verify/claims.ts'
import { Mismatch } from '../verify/errors.ts'
import { contradicts, formOf, isForgery, type ReportedHeader, withHash, withNumber } from '../verify/header.ts'
import { Agreements } from './agreements.ts'
import type { CanonicalChain } from './canonical-chain.ts'
import { HeaderReader } from './header-reader.ts'
import { parentOf, refOf, type TrustedRef, trustHeader, trustVoted } from './trust.ts'

/** How many headers a walk asks for ahead of itself. */
const PREFETCH = 32

/** `upstream` is who sent the header. It is absent after a vote. */
type Fetched = { readonly value: ReportedHeader | TrustedHeader; readonly upstream?: Upstream }

/** Fetches headers: from anyone where the hash is already trusted, and otherwise by a vote. */
export class HeaderFetcher {
  readonly agreements: Agreements = new Agreements()
  readonly reader: HeaderReader
  readonly #upstreams: UpstreamSet
  readonly #canonical: CanonicalChain
  readonly #flights = new SingleFlight<Fetched>()

  constructor(upstreams: UpstreamSet, canonical: CanonicalChain) {
    this.#upstreams = upstreams
    this.#canonical = canonical
    this.reader = new HeaderReader(upstreams, canonical)
  }

  async fetch(block: TrustedRef, request: RequestContext): Promise<TrustedHeader> {
    const { number, hash } = block
    const cached = this.#canonical.cached(hash)
    if (cached) return trustHeader(block, cached)
    const query = this.#query(number, async (send) =>
      withHash(this.reader.read((await send('eth_getBlockByHash', hash, false)).unchecked), hash),
    )
    const { value } = await this.#flights.run(`${request.lane} ${hash}`, request, () =>
      this.#ask(query, number, request),
    )
    return trustHeader(block, value)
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
        for (let ahead = wanted.number; ahead >= Math.max(lowest, last.number - PREFETCH); ahead--) {
          if (!prefetched.has(ahead)) prefetched.set(ahead, this.#prefetch(ahead, onOtherBranch, request))
        }
        const next = await prefetched.get(wanted.number)
        // Taken directly, since the cache may have dropped it already.
        if (next?.value.hash === wanted.hash) {
          last = trustHeader(wanted, next.value)
          continue
        }
        if (next?.upstream) onOtherBranch.add(next.upstream)
        mayPrefetch = next?.upstream !== undefined && onOtherBranch.size < this.#upstreams.all.length
        prefetched.clear()
      }
      last = await this.fetch(wanted, request)
    }
    return found
  }

  /** The header that a quorum has at this height. */
  async vote(number: number, request: RequestContext): Promise<TrustedHeader> {
    // Until the height is final, another block there may be an honest node's fork.
    const isFinal = this.#canonical.isFinal(number)
    const query = this.queryAt(number)
    const { winner, operators, dissent } = await askUpstreams(this.#upstreams, query, request, voteOnHeader)
    const header = this.#trustVoted(winner)
    this.agreements.note(header, operators)
    // The fields that an evidence file may compare: the hash, and where that cannot be recomputed, the others too.
    const isEssential = (key: string): boolean => key === 'hash' || (!header.encoded && key in header.fields)
    for (const { upstream, value } of dissent) {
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
    const sought = cached
      ? { found: cached }
      : await askUpstreams(this.#upstreams, query, request, (hedged) => seek(hedged, isDecisive))
    if ('absent' in sought) return sought.absent
    // Where hashes cannot be recomputed, the height is one upstream's word, and may be one that nobody has.
    const canonical = sought.found.encoded && (await canonicalAt(sought.found.number))
    if (canonical) return canonical
    const { winner, operators } = await askUpstreams(this.#upstreams, query, request, voteOnHeader)
    if (!winner.value) return derive(winner, () => null)
    const header = this.#trustVoted(winner as Agreed<ReportedHeader>)
    this.agreements.note(header, operators)
    headers.set(hash, header)
    trusted.set(hash, refOf(header))
    return header
  }

  queryAt(number: number): UpstreamQuery<ReportedHeader> {
    return this.#query(number, async (send) =>
      withNumber(this.reader.read((await send('eth_getBlockByNumber', toQuantity(number), false)).unchecked), number),
    )
  }

  #prefetch(number: number, excluded: ReadonlySet<Upstream>, request: RequestContext): Promise<Fetched | undefined> {
    const query = { ...this.queryAt(number), isEligible: (upstream: Upstream) => !excluded.has(upstream) }
    const ask = (step: RequestContext): Promise<Fetched> =>
      this.#flights.run(`${step.lane} ${number} ${excluded.size}`, step, () => this.#ask(query, number, step))
    return withDeadline(this.#upstreams.timeouts.attempt, ask, request).catch(ignoreRefusal)
  }

  /** From one upstream where the hash proves the header, and otherwise from a quorum. */
  #ask(query: UpstreamQuery<ReportedHeader>, number: number, request: RequestContext): Promise<Fetched> {
    return askUpstreams(this.#upstreams, query, request, async (hedged) => {
      const hashed = this.#mayProve(number) && (await this.#firstProven(hedged))
      if (hashed) return hashed
      const value = this.#trustVoted((await voteOnHeader(hedged)).winner)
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
      // Where hashes cannot be recomputed, the right hash says nothing about the number.
      if (!header.encoded && header.number !== number) throw new Mismatch('blockNumber')
      this.reader.cache(header)
      return header
    }
    return { topic: 'header', description: `block ${number}`, block: number, run }
  }
}

function voteOnHeader<T extends ReportedHeader | null>(hedged: HedgedRequest<T>): Promise<VoteResult<T>> {
  return vote(hedged, (header) => `${header?.identity}`)
}
