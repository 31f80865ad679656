import type { ChainConfig } from '../config/config.ts'
import { type CanonicalChain, sizeOfHeader } from '../consensus/canonical-chain.ts'
import { firstVerified } from '../quorum/first-verified.ts'
import { askUpstreams } from '../quorum/hedged-request.ts'
import { Refusal } from '../quorum/refusal.ts'
import { LoadingCache, SingleFlight } from '../quorum/single-flight.ts'
import { UnknownFormRefusal } from '../quorum/unknown-forms.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { type CachePartition, HEX_SIZE, type MemoryCache } from '../runtime/cache.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { QuerySubject } from '../upstream/query-subject.ts'
import type { Send } from '../upstream/send.ts'
import { RECENT_BLOCKS, type Upstream, type UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { type BlockBody, misstatesUncles, type Uncles } from '../verify/body.ts'
import { type Check, type Checked, Mismatch, UnknownForm } from '../verify/errors.ts'
import { type ReportedHeader, verifyHeader } from '../verify/header.ts'
import {
  type CheckedReply,
  type Proven,
  proveAccessList,
  proveBody,
  proveEmpty,
  proveReceipts,
  proveSenders,
  proveUncles,
} from '../verify/proven.ts'
import { misstatesHashes } from '../verify/receipt-claims.ts'
import type { BlockReceipts } from '../verify/receipts.ts'
import type { Reply } from '../verify/reply.ts'
import type { BlockParts, Part } from '../verify/stored.ts'
import { EarlyCalls } from './early-calls.ts'
import { BLOCK_RECEIPTS, fetchPart } from './fetch-part.ts'
import { receiptFetcher } from './fetch-receipts.ts'
import type { LoadShedder } from './load-shedder.ts'

export type ProvenPart<P extends Part> = Proven<BlockParts[P]>

/** A store outside the process, such as the archive. It is trusted no more than an upstream, so it must prove what it gives. */
export interface BlockSource {
  /** From the store, or else from `fetch`. No fault of the store makes this fail. */
  obtain<P extends Part>(
    part: P,
    header: TrustedHeader,
    request: RequestContext,
    fetch: () => Promise<ProvenPart<P>>,
  ): Promise<ProvenPart<P>>
}

interface Deps {
  readonly config: Pick<ChainConfig, 'name'>
  readonly upstreams: UpstreamSet
  readonly canonical: CanonicalChain
  readonly loadShedder: LoadShedder
}

type How = 'run' | 'method' | 'earlyCalls'
type PartQuery<P extends Part> = Pick<UpstreamQuery<Checked<ProvenPart<P>>>, How | 'provesFormat'>
type ReplyQuery<T> = Pick<UpstreamQuery<CheckedReply<T>>, How>

/**
 * What a trusted header commits to: fetched from one upstream, and proven. It is cached by block hash,
 * so no reorg can make an entry wrong.
 */
export class ProvenBlocks {
  /** Asked in this order, before any upstream. */
  readonly sources: BlockSource[] = []
  /** The parts whose replies had keys that the family does not know. */
  readonly withOwnFields: WeakSet<Proven<unknown>> = new WeakSet()
  readonly earlyCalls: EarlyCalls
  readonly #deps: Deps
  readonly #cached: { readonly [P in Part]: CachePartition<ProvenPart<P>> }
  readonly #flights = new SingleFlight<unknown>()
  readonly #senders: LoadingCache<Proven<readonly Hex[]>>
  readonly #accessLists: LoadingCache<Proven<Uint8Array>>
  /** Who sent each part, until they are blamed for it: one reply counts as one lie. */
  readonly #suppliers = new WeakMap<Proven<unknown>, Upstream>()

  constructor(deps: Deps, cache: MemoryCache) {
    this.#deps = deps
    this.earlyCalls = new EarlyCalls(deps.upstreams)
    this.#cached = {
      body: cache.partition(
        'body',
        ({ value: { transactions, withdrawals } }) =>
          transactions.bytes.length + (withdrawals?.bytes.length ?? 0) + 2 * HEX_SIZE * transactions.ends.length + 600,
      ),
      receipts: cache.partition(
        'receipts',
        ({ value }) => value.encoded.bytes.length + 3 * HEX_SIZE * value.claims.length + 400,
      ),
      uncles: cache.partition('uncles', ({ value }) => value.reduce((sum, uncle) => sum + sizeOfHeader(uncle), 0)),
    }
    this.#senders = new LoadingCache(cache, 'senders', ({ value }) => HEX_SIZE * value.length)
    this.#accessLists = new LoadingCache(cache, 'accessList', ({ value }) => value.length)
  }

  /** For the bytes under the roots, which are the same whatever else nodes show. */
  requireProvable({ number, encoded }: TrustedHeader): void {
    if (!encoded || this.#deps.upstreams.rules.family.coverageOf(number) !== 'all')
      throw new Refusal('unverifiable', `the header of block ${number} cannot prove that`)
  }

  async body(header: TrustedHeader, request: RequestContext): Promise<Proven<BlockBody>> {
    this.requireProvable(header)
    return this.#obtain('body', header, request, () => ({
      ...this.bodyQuery(header),
      // Once one body is proven, another upstream's unknown transaction type was a lie.
      provesFormat: () => true,
    }))
  }

  async receipts(header: TrustedHeader, request: RequestContext): Promise<Proven<BlockReceipts>> {
    this.requireProvable(header)
    return this.#obtain('receipts', header, request, () => ({
      ...this.receiptsQuery(header, request),
      // Once these are proven, another's unverifiable receipts were a lie. Not before Byzantium, where nodes differ.
      provesFormat: ({ value: receipts }: Checked<Proven<BlockReceipts>>) => receipts.value.outcome === 'status',
    }))
  }

  /** How one upstream's body is fetched and proven. */
  bodyQuery(header: TrustedHeader, withExtras = false): ReplyQuery<BlockBody> {
    const prove = (reply: Reply, isByNumber?: boolean): Promise<CheckedReply<BlockBody>> =>
      proveBody(header, reply, this.#deps.upstreams.rules, { isByNumber, withExtras })
    const run = (send: Send): Promise<CheckedReply<BlockBody>> => fetchPart(send, 'body', header, prove)
    return { run, earlyCalls: this.earlyCalls.about('body', header) }
  }

  receiptsQuery(header: TrustedHeader, request: RequestContext, withExtras = false): ReplyQuery<BlockReceipts> {
    const prove = (reply: Reply, isByNumber?: boolean): Promise<CheckedReply<BlockReceipts>> =>
      proveReceipts(header, reply, this.#deps.upstreams.rules, { isByNumber, withExtras })
    const hashes = async (): Promise<readonly Hex[]> => (await this.body(header, request)).value.transactionHashes
    const fetch = receiptFetcher(header, hashes, prove)
    const run = (send: Send, upstream: Upstream): Promise<CheckedReply<BlockReceipts>> =>
      fetch(send, upstream).catch((error: unknown) => this.#rethrowUnlessRefuted(error, header, request))
    return { run, method: BLOCK_RECEIPTS, earlyCalls: this.earlyCalls.about('receipts', header) }
  }

  /** A receipt has its transaction's type, so an unknown type is a lie if the block's transactions can be proven. */
  async #rethrowUnlessRefuted(error: unknown, header: TrustedHeader, request: RequestContext): Promise<never> {
    const isOfUnknownType = error instanceof UnknownForm && error.details.type !== undefined
    if (!isOfUnknownType || this.#deps.upstreams.rules.certainty === 'strict') throw error
    await this.body(header, request).catch((refusal: unknown) => {
      // A body that is merely not to be had must cost only this reply.
      throw refusal instanceof Refusal && !(refusal instanceof UnknownFormRefusal) ? error : refusal
    })
    throw new Mismatch(error.check)
  }

  /** For a header that has a `blockAccessListHash`. The list is as it is hashed. */
  async accessList(header: TrustedHeader, request: RequestContext): Promise<Proven<Uint8Array>> {
    const method = 'eth_getBlockAccessList'
    const run = async (send: Send): Promise<Proven<Uint8Array>> =>
      proveAccessList(header, await send.large(method, header.hash))
    const description = `the access list of block ${header.number}`
    const query = { topic: 'accessList', method, description, block: header.number, header, run } as const
    return this.#accessLists.get(header.hash, request, async () => {
      this.#admit(header.number, request)
      return (await this.#deps.loadShedder.count(askUpstreams(this.#deps.upstreams, query, request, firstVerified)))
        .value
    })
  }

  async uncles(header: TrustedHeader, request: RequestContext): Promise<Proven<Uncles>> {
    if (!header.encoded) this.requireProvable(header)
    const { family } = this.#deps.upstreams.rules
    const run = async (send: Send): Promise<Checked<Proven<Uncles>>> => {
      for (const uncles: ReportedHeader[] = []; uncles.length < family.maxUncles; ) {
        const reply = await send('eth_getUncleByBlockHashAndIndex', header.hash, toQuantity(uncles.length))
        uncles.push(verifyHeader(reply.unchecked, family))
        const value = proveUncles(header, uncles)
        if (value) return { value }
      }
      throw new Mismatch('sha3Uncles')
    }
    return this.#obtain('uncles', header, request, () => ({ run }))
  }

  /** `receiptsRoot` covers no transaction hash, so receipts are served only beside their body. */
  async receiptsWithBody(
    header: TrustedHeader,
    request: RequestContext,
  ): Promise<[Proven<BlockReceipts>, Proven<BlockBody>]> {
    const [receipts, body] = await Promise.all([this.receipts(header, request), this.body(header, request)])
    const { transactionHashes } = body.value
    if (receipts.value.encoded.ends.length !== transactionHashes.length) {
      const { rules, unknownForms } = this.#deps.upstreams
      const form = 'more or fewer receipts than transactions'
      throw unknownForms.refusal(
        new UnknownForm('receiptsRoot', form, rules.family, { isOutsideRoots: true }),
        header.number,
      )
    }
    if (this.#suppliers.has(receipts) && misstatesHashes(receipts.value.claims, transactionHashes))
      this.blame(receipts, 'transactionHash', { topic: 'receipts', header })
    return [receipts, body]
  }

  async bodyWithUncles(header: TrustedHeader, request: RequestContext): Promise<[Proven<BlockBody>, Proven<Uncles>]> {
    const [body, uncles] = await Promise.all([this.body(header, request), this.uncles(header, request)])
    if (misstatesUncles(body.value, uncles.value)) this.blame(body, 'sha3Uncles', { topic: 'body', header })
    return [body, uncles]
  }

  async senders(body: Proven<BlockBody>, request: RequestContext): Promise<Proven<readonly Hex[]>> {
    const header = body.block
    try {
      return await this.#senders.get(header.hash, request, async () => {
        const { value, misstated } = await proveSenders(body, this.#deps.upstreams.rules)
        this.blame(body, misstated, { topic: 'body', header })
        return value
      })
    } catch (error) {
      // The transactions are proven, so it takes no quorum to show that the block has this form.
      throw error instanceof UnknownForm ? this.#deps.upstreams.unknownForms.refusal(error, header.number) : error
    }
  }

  isCached(part: Part, { hash }: TrustedHeader): boolean {
    return !!this.#cached[part].peek(hash)
  }

  /** Caches a part, wherever it came from. */
  keep<P extends Part>(
    { value, misstated, hasOwnFields }: Checked<ProvenPart<P>>,
    subject: QuerySubject & { topic: P },
    from?: Upstream,
  ): void {
    this.#cached[subject.topic as P].set(value.block.hash, value)
    if (hasOwnFields) this.withOwnFields.add(value)
    if (from) this.#suppliers.set(value, from)
    this.blame(value, misstated, subject)
  }

  /** Names the upstream whose reply was proven, but misstated something beside it, such as a sender. */
  blame(part: Proven<unknown>, check: Check | undefined, subject: QuerySubject): void {
    const supplier = check && this.#suppliers.get(part)
    if (!check || !supplier) return
    this.#suppliers.delete(part)
    supplier.lied(check, part.block.number, subject)
  }

  /** For the header of a block whose contents are wanted. Under overload it refuses before `resolve` waits for a vote. */
  async resolveHeaderOrShed<T>(block: unknown, request: RequestContext, resolve: () => Promise<T>): Promise<T> {
    const { config, canonical, loadShedder } = this.#deps
    if (typeof block !== 'number' || !this.#isOld(block) || canonical.known(block)) return resolve()
    this.#admit(block, request)
    return loadShedder.expect(`${config.name} ${block}`, resolve())
  }

  async #obtain<P extends Part>(
    part: P,
    header: TrustedHeader,
    request: RequestContext,
    how: () => PartQuery<P>,
  ): Promise<ProvenPart<P>> {
    const known = proveEmpty(header, part) ?? this.#cached[part].get(header.hash)
    if (known) return known
    const description = `the ${part === 'body' ? 'transactions' : part} of block ${header.number}`
    const subject = { topic: part, description, block: header.number, header }
    const from = async ([source, ...rest]: readonly BlockSource[]): Promise<ProvenPart<P>> => {
      if (source) return source.obtain(part, header, request, () => from(rest))
      const query = { ...subject, ...how() }
      const { upstream, value: checked } = await askUpstreams(this.#deps.upstreams, query, request, firstVerified)
      this.keep(checked, query, upstream)
      return checked.value
    }
    return this.#flights.run(`${part} ${header.hash}`, request, async () => {
      this.#admit(header.number, request)
      const value = await this.#deps.loadShedder.count(from(this.sources))
      this.keep({ value }, subject)
      return value
    }) as Promise<ProvenPart<P>>
  }

  /** The newest blocks are never shed: they are few, and subscriptions need them. */
  #admit(number: number, request: RequestContext): void {
    if (this.#isOld(number)) this.#deps.loadShedder.admit(request, this.#deps.upstreams.timeouts.backlog)
  }

  #isOld(number: number): boolean {
    const { canonical, upstreams } = this.#deps
    return number < (canonical.head?.number ?? 0) - upstreams.blockTime.scale(RECENT_BLOCKS)
  }
}
