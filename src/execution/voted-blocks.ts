import type { HeaderReader } from '../consensus/header-reader.ts'
import { type Agreed, type Assured, derive } from '../quorum/assured.ts'
import { voteOnFields } from '../quorum/field-vote.ts'
import { askUpstreams } from '../quorum/hedged-request.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { LoadingCache } from '../quorum/single-flight.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { vote } from '../quorum/vote.ts'
import type { Hex } from '../runtime/bytes.ts'
import { HEX_SIZE, type MemoryCache } from '../runtime/cache.ts'
import type { Json, JsonObject } from '../runtime/json.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { IsEssential, UpstreamQuery } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import {
  asFilledList,
  asList,
  asPresent,
  asRecord,
  type Claims,
  deniesHex,
  isAbsent,
  isRecord,
} from '../verify/claims.ts'
import { coverageOf } from '../verify/coverage.ts'
import { Missing } from '../verify/errors.ts'
import { isEssentialInBlock } from '../verify/essential-keys.ts'
import type { Extras, PartialVerifier } from '../verify/families/family.ts'
import { unknownHeaderKeys, withHash } from '../verify/header.ts'
import type { Proven } from '../verify/proven.ts'
import type { BlockLog } from '../verify/read-receipts.ts'
import { claimIn, type Reply } from '../verify/reply.ts'
import { hash, normalize, quantity } from '../verify/rlp/codecs.ts'
import type { Part } from '../verify/stored.ts'
import { EMPTY_ROOT } from '../verify/trie.ts'
import { hashesIn, type VotedBlock } from './block-items.ts'
import { BLOCK_RECEIPTS } from './fetch-part.ts'
import { receiptFetcher } from './fetch-receipts.ts'
import { blockLogsQuery, readBlockLogs, voteOnLogs } from './logs/voted-logs.ts'
import type { ProvenBlocks } from './proven-blocks.ts'

type Items = Extras['replies'][number]

const FULL_BLOCK = 'eth_getBlockByHash'
/** The method that looks an item up by its transaction's hash, and the key under which the item has that hash. */
const BY_HASH = {
  transactions: ['eth_getTransactionByHash', 'hash'],
  receipts: ['eth_getTransactionReceipt', 'transactionHash'],
} as const

/** What no root covers, as a quorum reports it: a rollup's extra fields, or the whole content of a block. */
export class VotedBlocks {
  readonly #upstreams: UpstreamSet
  readonly #headers: HeaderReader
  readonly #proven: ProvenBlocks
  readonly #contents: LoadingCache<Assured<unknown>>
  readonly #blobGasPrices: LoadingCache<Agreed<Hex | undefined>>

  constructor(upstreams: UpstreamSet, headers: HeaderReader, proven: ProvenBlocks, cache: MemoryCache) {
    this.#headers = headers
    this.#upstreams = upstreams
    this.#proven = proven
    this.#contents = new LoadingCache(
      cache,
      'votedContent',
      ({ value }) => 2 * JSON.stringify(value).length,
      upstreams.voteLifetime,
    )
    this.#blobGasPrices = new LoadingCache(cache, 'blobGasPrice', () => HEX_SIZE, upstreams.voteLifetime)
  }

  /** The fields beside the proven ones, by index, if the family has any. Each reply is proven first, and cached. */
  async extras(
    items: Items,
    header: TrustedHeader,
    request: RequestContext,
  ): Promise<Agreed<JsonObject[]> | undefined> {
    const { extras } = this.#upstreams.rules.family
    if (!extras?.replies.includes(items) || header.fields.transactionsRoot === EMPTY_ROOT) return undefined
    return this.#voteOnExtras(items, header, extras.isEssential, request)
  }

  /**
   * The same, for a chain that is not known to have such fields, if the reply that was proven had some. One upstream
   * may have made them up, so the answer does without them if no quorum replies.
   */
  async ownFields(
    items: Items,
    part: Proven<unknown>,
    request: RequestContext,
  ): Promise<Agreed<JsonObject[]> | undefined> {
    if (!this.#proven.withOwnFields.has(part) || this.#upstreams.trustsNobody) return undefined
    const ask = (step: RequestContext): Promise<Agreed<JsonObject[]>> =>
      this.#voteOnExtras(items, part.block, () => false, step)
    return withDeadline(this.#upstreams.timeouts.attempt, ask, request).catch(ignoreRefusal)
  }

  /** The unhashed fields of the block itself, on a chain whose headers come with some that the family does not know. */
  async ownBlockFields(header: TrustedHeader, request: RequestContext): Promise<Agreed<JsonObject> | undefined> {
    if (!this.#headers.hasOwnFields || this.#upstreams.trustsNobody) return undefined
    const { rules, timeouts } = this.#upstreams
    const run = async (send: Send): Promise<Claims> => {
      const block = asRecord(asPresent((await send(FULL_BLOCK, header.hash, false)).unchecked), 'the block')
      return Object.fromEntries(unknownHeaderKeys(block, rules.family).map((key) => [key, block[key]]))
    }
    const query = { ...queryOn('transactions', header, run), topic: 'header' } as const
    const ask = (step: RequestContext): Promise<Agreed<JsonObject>> => this.#vote(header, query, () => false, step)
    return withDeadline(timeouts.attempt, ask, request).catch(ignoreRefusal)
  }

  #voteOnExtras(
    items: Items,
    header: TrustedHeader,
    isEssential: IsEssential,
    request: RequestContext,
  ): Promise<Agreed<JsonObject[]>> {
    const proven = this.#proven
    const { run, earlyCalls } =
      items === 'receipts' ? proven.receiptsQuery(header, request, true) : proven.bodyQuery(header, true)
    const query = queryOn(items, header, async (send, upstream) => {
      const checked = await run(send, upstream)
      proven.keep<Part>(checked, query, upstream)
      return checked.extras?.unchecked
    })
    // Once one reply is proven, another's unknown form was a lie. Not for receipts from before Byzantium, where nodes differ.
    query.provesFormat = (): boolean => items === 'transactions' || !!header.fields.baseFeePerGas
    return this.#vote(header, Object.assign(query, { earlyCalls }), isEssential, request, 'extras')
  }

  /** No root covers the price, and it follows from the header only where the chain's blob schedule is known. */
  async blobGasPrice(
    header: TrustedHeader,
    hash: Hex,
    index: number,
    request: RequestContext,
  ): Promise<Agreed<Hex | undefined>> {
    const run = async (send: Send): Promise<Hex | undefined> => {
      const { blobGasPrice } = await receiptOf(send, header, hash, index)
      return isAbsent(blobGasPrice) ? undefined : normalize(quantity, blobGasPrice, 'blobGasPrice')
    }
    const description = `the blob gas price of block ${header.number}`
    const query = { topic: 'transaction', description, block: header.number, header, run } as const
    return this.#blobGasPrices.get(header.hash, request, () =>
      askUpstreams(this.#upstreams, query, request, async (hedged) => (await vote(hedged, String)).winner),
    )
  }

  async block(header: TrustedHeader, request: RequestContext): Promise<Assured<VotedBlock>> {
    const { rules } = this.#upstreams
    const fetchBlock = async (send: Send): Promise<VotedBlock> => {
      const reply = (await send(FULL_BLOCK, header.hash, true)).unchecked
      const { fields } = withHash(this.#headers.read(reply), header.hash)
      for (const item of asList((reply as Claims).transactions, 'transactions'))
        normalize(hash, asRecord(item, 'transactions').hash, 'hash')
      return { ...(reply as VotedBlock), ...fields } as VotedBlock
    }
    const fetchReceipts = receiptFetcher(header, async (send) => hashesIn(await fetchBlock(send)), asReceipts)
    const query = queryOn('transactions', header, async (send, upstream) => {
      const block = await fetchBlock(send)
      const verifier = this.#partialVerifierFor(header)
      if (verifier?.block(header, block, rules) === 'needsReceipts')
        verifier.receipts(header, await fetchReceipts(send, upstream), block.transactions, rules)
      return block
    })
    const agreed = await this.#vote<VotedBlock>(header, query, isEssentialInBlock, request)
    // A header is kept for good, so the fields that no hash pins give way to this later vote.
    const { number, parentHash, timestamp } = header.fields
    const pinned = header.encoded ? header.fields : { number, parentHash, timestamp }
    return derive(agreed, (block) => ({ ...header.fields, ...block, ...pinned, hash: header.hash }) as VotedBlock)
  }

  async receipts(header: TrustedHeader, request: RequestContext): Promise<Agreed<JsonObject[]>> {
    const verifier = this.#partialVerifierFor(header)
    const fetch = receiptFetcher(header, async () => hashesIn((await this.block(header, request)).value), asReceipts)
    const query = queryOn('receipts', header, async (send, upstream) => {
      const receipts = await fetch(send, upstream)
      const places = [...receipts, ...logsIn(receipts, header)]
      if (places.some(({ blockHash }) => deniesHex(blockHash, header.hash))) throw new Missing()
      // A node that has pruned the receipts may give an empty list.
      if (receipts.length === 0 || verifier) {
        const { transactions } = (await this.block(header, request)).value
        if (receipts.length !== transactions.length) throw new Missing()
        verifier?.receipts(header, receipts, transactions, this.#upstreams.rules)
      }
      return receipts
    })
    return this.#vote(header, query, isEssentialInBlock, request)
  }

  async logs(header: TrustedHeader, request: RequestContext): Promise<Assured<readonly BlockLog[]>> {
    const inReceipts = async (): Promise<Assured<BlockLog[]>> =>
      derive(await this.receipts(header, request), (receipts) => logsIn(receipts, header))
    // These receipts are held to the header as far as it goes, which a list of logs could not be.
    if (this.#partialVerifierFor(header)) return inReceipts()
    // Some nodes give no receipts for a block without transactions.
    const query = blockLogsQuery(header, async () => {
      const limit = this.#upstreams.timeouts.optionalStep
      const block = await withDeadline(limit, (step) => this.block(header, step), request).catch(ignoreRefusal)
      return block?.value.transactions.length === 0 ? [] : (await inReceipts()).value
    })
    return this.#cached(`logs ${header.hash}`, request, () => askUpstreams(this.#upstreams, query, request, voteOnLogs))
  }

  /**
   * What a quorum gives for a transaction's hash, or null. That need not be what the block's lists hold: they may
   * leave the transaction out, or have it twice. Those stand in only for an upstream that has not indexed it.
   */
  async byHash(items: Items, header: TrustedHeader, hash: Hex, request: RequestContext): Promise<Agreed<Json>> {
    const { timeouts } = this.#upstreams
    const [method, key] = BY_HASH[items]
    const inBlock = async (step: RequestContext): Promise<Claims | undefined> =>
      items === 'receipts'
        ? (await this.receipts(header, step)).value.find((receipt) => receipt[key] === hash)
        : (await this.block(header, step)).value.transactions.find((transaction) => transaction[key] === hash)
    const run = async (send: Send): Promise<Claims | null> => {
      const reply = await lookUp(send, method, hash)
      const found = reply ?? (await withDeadline(timeouts.attempt, inBlock, request).catch(ignoreRefusal))
      if (!found && reply === null) return null
      const item = asRecord(asPresent(found), 'the reply')
      if (deniesHex(item.blockHash ?? '', header.hash) || deniesHex(item[key], hash)) throw new Missing()
      return item
    }
    const query = {
      ...queryOn(items, header, run),
      topic: 'transaction',
      method,
      description: `transaction ${hash}`,
    } as const
    return askUpstreams(this.#upstreams, query, request, (hedged) => voteOnFields(hedged, isEssentialInBlock))
  }

  #partialVerifierFor(header: TrustedHeader): PartialVerifier | undefined {
    const { rules } = this.#upstreams
    return coverageOf(header, rules) === 'most' ? rules.family.partialVerifier : undefined
  }

  async #vote<T>(
    header: TrustedHeader,
    query: UpstreamQuery<unknown>,
    isEssential: IsEssential,
    request: RequestContext,
    scope: 'whole' | 'extras' = 'whole',
  ): Promise<Agreed<T>> {
    return this.#cached(`${scope} ${query.topic} ${header.hash}`, request, () =>
      askUpstreams(this.#upstreams, query, request, (hedged) => voteOnFields(hedged, isEssential)),
    ) as Promise<Agreed<T>>
  }

  #cached<T>(key: string, request: RequestContext, load: () => Promise<Assured<T>>): Promise<Assured<T>> {
    return this.#contents.get(key, request, load) as Promise<Assured<T>>
  }
}

function queryOn(
  items: Items,
  header: TrustedHeader,
  run: UpstreamQuery<unknown>['run'],
): UpstreamQuery<unknown> & { topic: Part } {
  const [topic, method] = items === 'receipts' ? ([items, BLOCK_RECEIPTS] as const) : (['body', FULL_BLOCK] as const)
  return { topic, method, description: `the ${items} of block ${header.number}`, block: header.number, header, run }
}

/** One receipt is far cheaper than the block's, but nodes drop old hashes from their index, and orphans are in none. */
async function receiptOf(send: Send, header: TrustedHeader, hash: Hex, index: number): Promise<Claims> {
  const receipt = await lookUp(send, 'eth_getTransactionReceipt', hash)
  if (isRecord(receipt) && !deniesHex(receipt.blockHash ?? '', header.hash)) return receipt
  return asRecord(asFilledList((await send(BLOCK_RECEIPTS, header.hash)).unchecked)[index], 'a receipt')
}

/** Nothing if the node's index lacks the transaction. */
async function lookUp(send: Send, method: string, hash: Hex): Promise<unknown> {
  const reply = await send(method, hash).catch((error: unknown) => {
    if (!isFailure(error, 'behind', 'pruned', 'unsupported')) throw error
  })
  return reply?.unchecked
}

function logsIn(receipts: readonly Claims[], header: TrustedHeader): BlockLog[] {
  const logs = receipts.flatMap((receipt) => asList(receipt.logs ?? [], 'logs'))
  return readBlockLogs(logs, header)
}

function asReceipts(reply: Reply): Claims[] {
  return asList(asPresent(claimIn(reply).unchecked), 'the receipts').map((receipt) => asRecord(receipt, 'a receipt'))
}
