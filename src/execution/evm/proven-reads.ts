import type { HeaderFetcher } from '../../consensus/header-fetcher.ts'
import { type Assured, combine, derive } from '../../quorum/assured.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { CachePartition } from '../../runtime/cache.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { proveHeader } from '../../verify/proven.ts'
import { noProof, type State, type StateQuery } from '../state.ts'
import type { Hints } from './hints.ts'
import { type AccountReads, addReads, type KnownAccount, type KnownState, noReads, type Reads } from './messages.ts'

export interface ProvenReadsDeps {
  readonly state: State
  readonly headers: HeaderFetcher
  readonly hints: Hints
  /** The accounts whose code has been asked for, at any block. It is then most likely cached by its hash. */
  readonly seenCode: CachePartition<true>
}

/** What has been proven for one call. It is held here, since the cache may drop it between two runs. */
export class ProvenReads {
  /** All that has been asked for. */
  readonly #reads: Reads = noReads()
  readonly #deps: ProvenReadsDeps
  readonly #query: Omit<StateQuery, 'address'>
  readonly #accounts = new Map<Hex, Assured<KnownAccount>>()
  /** Newest first, from the block itself. */
  readonly #headers: TrustedHeader[]

  constructor(deps: ProvenReadsDeps, query: Omit<StateQuery, 'address'>) {
    this.#deps = deps
    this.#query = query
    this.#headers = [query.header]
  }

  get known(): Assured<KnownState> {
    const headers = combine(this.#headers.map(proveHeader))
    const accounts = [...this.#accounts].map(([address, each]) => derive(each, (value) => [address, value] as const))
    return derive(combine([headers, ...accounts] as const), ([proven, ...entries]) => ({
      accounts: new Map(entries),
      blockHashes: new Map(proven.map(({ number, parentHash }) => [number - 1, parentHash])),
    }))
  }

  /** How many of these accounts need a proof from an upstream. */
  countUncached({ accounts }: Reads): number {
    const { header } = this.#query
    return [...accounts].filter(([address, { slots }]) => !this.#deps.state.hasRead(header, address, [...slots])).length
  }

  /** Proves whatever of these it lacks, side by side. */
  async add(more: Reads, isBulk: boolean): Promise<void> {
    addReads(this.#reads, more)
    const accounts = [...this.#reads.accounts].map(([address, reads]) =>
      this.#addAccount({ ...this.#query, address, isBulk }, reads),
    )
    await Promise.all([this.#addHeaders(), ...accounts])
  }

  async #addHeaders(): Promise<void> {
    const { header, request } = this.#query
    const oldest = this.#headers.at(-1) as TrustedHeader
    this.#headers.push(...(await this.#deps.headers.ancestors(oldest, header.number - this.#reads.depth + 1, request)))
  }

  async #addAccount(query: StateQuery, { needsCode, slots }: AccountReads): Promise<void> {
    const { state, hints, seenCode } = this.#deps
    const { address } = query
    const before = this.#accounts.get(address)
    const keys = [...slots].filter((key) => !before?.value.slots.has(key))
    const lacksCode = needsCode && before?.value.code === undefined
    if (before && !lacksCode && keys.length === 0) return
    const isNew = lacksCode && !before && !seenCode.peek(address)
    const earlyCode = isNew ? hints.code(query) : undefined
    if (isNew) seenCode.set(address, true)
    const read = await state.read(query, keys)
    if (!read) throw noProof(query.header)
    const code = lacksCode ? await state.provenCode(query, read.account, earlyCode) : undefined
    const parts = combine([read.account, read.values, before ?? read.account, code ?? read.account])
    const known = ([{ nonce, balance, storageHash, codeHash }, values]: typeof parts.value): KnownAccount => ({
      ...{ nonce, balance, storageHash, codeHash, code: code?.value ?? before?.value.code },
      slots: new Map([
        ...(before?.value.slots ?? []),
        ...keys.map((key, index) => [key, values[index] as Hex] as const),
      ]),
    })
    this.#accounts.set(address, derive(parts, known))
  }
}
