import pMap from 'p-map'
import { type Agreed, type Assured, combine, derive } from '../quorum/assured.ts'
import { firstIfOffered, firstVerified } from '../quorum/first-verified.ts'
import { askUpstreams } from '../quorum/hedged-request.ts'
import { ignoreRefusal, outOfTime, Pruned, Refusal } from '../quorum/refusal.ts'
import { LoadingCache, SingleFlight } from '../quorum/single-flight.ts'
import { ignoreIfVotable } from '../quorum/unknown-forms.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { vote } from '../quorum/vote.ts'
import type { Hex } from '../runtime/bytes.ts'
import { type CachePartition, HEX_SIZE, type MemoryCache } from '../runtime/cache.ts'
import { platform } from '../runtime/platform.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import { type Account, hasCode, hasStorage } from '../verify/account.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { asPresent, asRecord, type Claimed } from '../verify/claims.ts'
import { stateCoverageOf } from '../verify/coverage.ts'
import { type Checked, Mismatch, UnknownForm } from '../verify/errors.ts'
import { type Proven, proveAccount, proveCode, withoutSlots } from '../verify/proven.ts'
import { type Codec, data, normalize, quantity } from '../verify/rlp/codecs.ts'
import type { RlpWriter } from '../verify/rlp/writer.ts'
import { pinnedCall, sendPinned } from './send-at-block.ts'

const VOTES_AT_ONCE = 16
/** Geth takes 1,024. Fewer keep a reply near a megabyte. */
const KEYS_AT_ONCE = 256

/** Takes the balance from a reply to `eth_getProof`, without reading the proof. */
const statedBalance: Codec<Hex> = {
  write: (writer: RlpWriter, json: unknown): void => quantity.write(writer, asRecord(json).balance),
  read: quantity.read,
}

export interface StateQuery {
  readonly header: TrustedHeader
  readonly address: Hex
  readonly request: RequestContext
  /** Set where a vote would not be served anyway, so that the whole time goes to waiting for a proof. */
  readonly needsProof: boolean
  readonly isBulk?: boolean
}

export interface AccountRead {
  readonly account: Proven<Account>
  /** As quantities, in the order of the keys. */
  readonly values: Assured<readonly Hex[]>
}

/** Accounts, by Merkle proof against a trusted header. They are voted on only where no upstream offers a proof. */
export class State {
  readonly #upstreams: UpstreamSet
  readonly #accounts: CachePartition<Proven<Account>>
  readonly #proofs = new SingleFlight<Proven<Account> | undefined>()
  /** By storage root and key, so they hold at every block where the account's storage is the same. */
  readonly #slots: CachePartition<Assured<Hex>>
  /** By block hash. */
  readonly #falseProofs: CachePartition<true>
  /** By code hash. */
  readonly #code: LoadingCache<Proven<Hex>>
  readonly #voted: LoadingCache<Agreed<Hex>>

  constructor(upstreams: UpstreamSet, cache: MemoryCache) {
    this.#upstreams = upstreams
    this.#accounts = cache.partition('account', sizeOfAccount)
    this.#slots = cache.partition('slot', () => 2 * HEX_SIZE)
    this.#falseProofs = cache.partition('falseProof', () => 0)
    this.#code = new LoadingCache(cache, 'code', ({ value }) => value.length)
    this.#voted = new LoadingCache(cache, 'agreedState', ({ value }) => value.length, upstreams.voteLifetime)
  }

  async balance(query: StateQuery): Promise<Assured<Hex>> {
    const { rules } = this.#upstreams
    const voteOnBalance = (): Promise<Agreed<Hex>> => this.#vote(query, 'eth_getBalance', quantity)
    // Begun at once on an unknown chain, since `holdsBalance` will need it.
    if (rules.certainty === 'unknown') voteOnBalance().catch(() => {})
    const account = stateCoverageOf(query.header, rules) !== 'noBalance' && (await this.account(query, []))
    const isProven = account && (await this.holdsBalance(query, account))
    return isProven ? derive(account, ({ balance }) => balance) : voteOnBalance()
  }

  /**
   * Whether the balance in the account's leaf is the one that the chain goes by. Some keep ether in a contract, so on an
   * unknown chain a quorum must bear that out, in `eth_getBalance` or in what it states beside its proofs.
   */
  async holdsBalance(query: StateQuery, { value: { balance } }: Proven<Account>): Promise<boolean> {
    const { rules, unknownForms } = this.#upstreams
    if (rules.certainty !== 'unknown') return stateCoverageOf(query.header, rules) === 'all'
    if ((await this.#vote(query, 'eth_getBalance', quantity).catch(ignoreRefusal))?.value === balance) return true
    const stated = await this.#vote(query, 'eth_getProof', statedBalance, []).catch(ignoreRefusal)
    if (stated && stated.value !== balance)
      unknownForms.note(
        new UnknownForm('stateRoot', 'balances outside their accounts', rules.family),
        query.header.number,
      )
    return stated?.value === balance
  }

  async nonce(query: StateQuery): Promise<Assured<Hex>> {
    const account = await this.account(query, [])
    return account ? derive(account, ({ nonce }) => nonce) : this.#vote(query, 'eth_getTransactionCount', quantity)
  }

  async code(query: StateQuery): Promise<Assured<Hex>> {
    const account = await this.account(query, [])
    return account ? this.provenCode(query, account) : this.#vote(query, 'eth_getCode', data)
  }

  /** `early` is a reply to `eth_getCode` that was asked for before the account was known. */
  async provenCode(
    { header, address, request }: StateQuery,
    account: Proven<Account>,
    early?: Promise<Claimed | undefined>,
  ): Promise<Assured<Hex>> {
    if (!hasCode(account.value)) return derive(account, (): Hex => '0x')
    const call = pinnedCall('eth_getCode', header, (id) => [address, id])
    const run = async (send: Send, upstream: Upstream): Promise<Proven<Hex>> =>
      this.#notingLies(header, async () => proveCode(account, await sendPinned(send, upstream, call)))
    const ofCode = { topic: 'state', description: `the code of ${address}`, block: header.number, header, run } as const
    const fetch = async (): Promise<Proven<Hex>> =>
      ifItProves(account, await early) ?? (await askUpstreams(this.#upstreams, ofCode, request, firstVerified)).value
    // The fetch is shared only within a block, since upstreams may have pruned another.
    const code = await this.#code.get(account.value.codeHash, request, fetch, `${header.hash} ${address}`)
    return derive(combine([account, code]), ([, bytes]) => bytes)
  }

  /** As quantities. The keys have 32 bytes. */
  async slots(query: StateQuery, keys: readonly Hex[]): Promise<Assured<readonly Hex[]>> {
    const read = await this.read(query, keys)
    if (read) return read.values
    const voteOn = (key: Hex): Promise<Agreed<Hex>> => this.#vote(query, 'eth_getStorageAt', quantity, key)
    return combine(await pMap(keys, voteOn, { concurrency: VOTES_AT_ONCE }))
  }

  /** An account and the values of these slots, which are kept by its storage root. Nothing, if there is no proof. */
  async read(query: StateQuery, keys: readonly Hex[]): Promise<AccountRead | undefined> {
    const known = this.#accounts.get(keyOf(query.header, query.address))
    const values = new Map(keys.map((key) => [key, known && this.#slotOf(known, key)]))
    const missing = [...values.keys()].filter((key) => !values.get(key))
    const count = Math.max(known ? 0 : 1, Math.ceil(missing.length / KEYS_AT_ONCE))
    const prove = async (index: number): Promise<Proven<Account> | undefined> => {
      const some = missing.slice(index * KEYS_AT_ONCE, (index + 1) * KEYS_AT_ONCE)
      const account = await this.#prove(query, some)
      for (const [at, key] of some.entries()) values.set(key, account && slotAt(account, at))
      return account
    }
    const proofs = await Promise.all(Array.from({ length: count }, (_, index) => prove(index)))
    const account = known ?? proofs[0]
    if (!account || proofs.includes(undefined)) return undefined
    const parts = combine([account, ...keys.map((key) => values.get(key) as Assured<Hex>)] as const)
    return { account, values: derive(parts, ([, ...slots]) => slots) }
  }

  /** Whether `read` would need no upstream. */
  hasRead(header: TrustedHeader, address: Hex, keys: readonly Hex[]): boolean {
    const known = this.#accounts.peek(keyOf(header, address))
    return !!known && keys.every((key) => this.#slotOf(known, key))
  }

  /** Nothing, if there is no proof and the query does not need one. Ask `holdsBalance` before using its balance. */
  async account(query: StateQuery, keys: readonly Hex[]): Promise<Proven<Account> | undefined> {
    const key = keyOf(query.header, query.address, keys)
    const account = this.#accounts.get(key) ?? (await this.#prove(query, keys))
    if (account && keys.length > 0) this.#accounts.set(key, account)
    return account
  }

  hadFalseProof({ hash }: TrustedHeader): boolean {
    return !!this.#falseProofs.peek(hash)
  }

  #notingLies<T>({ hash }: TrustedHeader, check: () => Promise<T>): Promise<T> {
    return check().catch((error: unknown) => {
      if (error instanceof Mismatch) this.#falseProofs.set(hash, true)
      throw error
    })
  }

  #slotOf(account: Proven<Account>, key: Hex): Assured<Hex> | undefined {
    return hasStorage(account.value)
      ? this.#slots.get(account.value.storageHash + key)
      : derive(account, (): Hex => '0x0')
  }

  async #prove(
    { header, address, request, needsProof, isBulk }: StateQuery,
    keys: readonly Hex[],
  ): Promise<Proven<Account> | undefined> {
    const { rules } = this.#upstreams
    if (stateCoverageOf(header, rules) === 'nothing') {
      if (needsProof) throw new Refusal('unverifiable', `the header of block ${header.number} cannot prove state`)
      return undefined
    }
    const pause = async (): Promise<void> => {
      await platform.nextTask()
      if (request.aborted) throw outOfTime()
    }
    const query: UpstreamQuery<Checked<Proven<Account>>> = {
      ...aboutState(header, address),
      topic: 'proof',
      method: 'eth_getProof',
      isBulk,
      run: async (send: Send, upstream: Upstream) => {
        const reply = await sendPinned(
          send.batched,
          upstream,
          pinnedCall('eth_getProof', header, (id) => [address, keys, id]),
        )
        return this.#notingLies(header, () => proveAccount(header, address, keys, reply, rules, pause))
      },
      // Once one proof verifies, another of an unknown kind was a lie.
      provesFormat: () => true,
    }
    const fetch = async (): Promise<Proven<Account> | undefined> => {
      const result = await askUpstreams(
        this.#upstreams,
        query,
        request,
        needsProof ? firstVerified : firstIfOffered,
      ).catch((error: unknown) => (!needsProof && lacksOnlyProofs(error) ? undefined : ignoreIfVotable(error)))
      if (!result) return undefined
      const { value: account, misstated } = result.value
      if (misstated) result.upstream.lied(misstated, header.number, query)
      this.#accounts.set(keyOf(header, address), withoutSlots(account))
      for (const [at, key] of keys.entries()) this.#slots.set(account.value.storageHash + key, slotAt(account, at))
      return account
    }
    return this.#proofs.run(`${needsProof} ${keyOf(header, address, keys)}`, request, fetch)
  }

  async #vote(
    { header, address, request }: StateQuery,
    method: string,
    codec: Codec<Hex>,
    ...rest: unknown[]
  ): Promise<Agreed<Hex>> {
    const call = pinnedCall(method, header, (id) => [address, ...rest, id])
    const run = async (send: Send, upstream: Upstream): Promise<Hex> =>
      normalize(codec, asPresent((await sendPinned(send, upstream, call)).unchecked), 'the result')
    const query = { ...aboutState(header, address), topic: 'state', run } as const
    return this.#voted.get(`${method} ${header.hash} ${address} ${rest}`, request, async () => {
      const { winner, dissent } = await askUpstreams(this.#upstreams, query, request, (hedged) => vote(hedged, String))
      for (const { upstream } of dissent) upstream.dissented(method, query)
      return winner
    })
  }
}

export function noProof({ number }: TrustedHeader): Refusal {
  return new Refusal('unavailable', `no upstream offers eth_getProof for block ${number}`)
}

function keyOf({ hash }: TrustedHeader, address: Hex, keys: readonly Hex[] = []): string {
  return `${hash} ${address} ${keys}`
}

function slotAt(account: Proven<Account>, index: number): Assured<Hex> {
  return derive(account, ({ slots }) => slots[index]?.value as Hex)
}

/** A reply that was asked for by number may honestly be about another branch. */
function ifItProves(account: Proven<Account>, reply: Claimed | undefined): Proven<Hex> | undefined {
  try {
    return reply && proveCode(account, reply)
  } catch {
    return undefined
  }
}

/** Reth keeps state for longer than it proves it, so a vote must tell. Never after a proof that did not verify. */
function lacksOnlyProofs(error: unknown): boolean {
  const isSuspect = (fault: unknown): boolean => fault instanceof Mismatch || fault instanceof UnknownForm
  return error instanceof Pruned && ![...error.faults.values()].some(isSuspect)
}

function aboutState(
  header: TrustedHeader,
  address: Hex,
): Pick<UpstreamQuery<unknown>, 'description' | 'block' | 'header'> {
  return { description: `the state of ${address} at block ${header.number}`, block: header.number, header }
}

function sizeOfAccount({ value: { accountProof, slots } }: Proven<Account>): number {
  const nodes = [accountProof, ...slots.map(({ proof }) => proof)].flat()
  return nodes.reduce((sum, { length }) => sum + length, 0) + HEX_SIZE * (nodes.length + 2 * slots.length + 4)
}
