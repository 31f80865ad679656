import { fromHex, type Hex, keccakHex } from '../../../runtime/bytes.ts'
import { ABSENT, type AccountFields, hasCode, hasStorage } from '../../../verify/account.ts'
import { ZERO_HASH } from '../../../verify/coverage.ts'
import { type EvmInput, noReads, type Reads, readsOf } from '../messages.ts'
import { type Budget, Stop } from './budget.ts'

/** Guesses lead to reads that the real run never makes, so one run has no more than these fetched. */
const MAX_GUESSES = 1024
/** Several times what any chain allows. Only an override can be larger. */
export const MAX_CODE_SIZE: number = 128 * 1024
/** EIP-7702. */
const DELEGATION = /^0xef0100[\da-f]{40}$/

/** The state before a call: what is proven, under the client's overrides. What is not known reads as empty, and is noted. */
export class BlockState {
  readonly reads: Reads = noReads()
  readonly #input: EvmInput
  readonly #budget: Budget
  readonly #guessed = new Set<string>()
  /** Decoded once, since a multicall loads the same code many times. */
  readonly #code = new Map<Hex, Uint8Array>()

  constructor(input: EvmInput, budget: Budget) {
    this.#input = input
    this.#budget = budget
  }

  /** Once this is true, no result counts. */
  get hasGuessed(): boolean {
    return this.#guessed.size > 0
  }

  account(address: Hex): AccountFields {
    readsOf(this.reads, address)
    const proven = this.#input.state.accounts.get(address) ?? this.#guess(address, ABSENT)
    const override = this.#input.call.overrides.get(address)
    return {
      nonce: override?.nonce ?? proven.nonce,
      balance: override?.balance ?? proven.balance,
      storageHash: proven.storageHash,
      codeHash: override?.code ? keccakHex(this.code(address)) : proven.codeHash,
    }
  }

  code(address: Hex): Uint8Array {
    const decoded = this.#code.get(address)
    if (decoded) return decoded
    const code = this.#input.call.overrides.get(address)?.code ?? this.#provenCode(address)
    if (code.length / 2 > MAX_CODE_SIZE) throw new Stop('tooHeavy', 'its code is too large')
    // The library reads some such code as EOF, and Base marks its native tokens so.
    if (code.startsWith('0xef') && !DELEGATION.test(code))
      throw new Stop('unsupported', 'it meets code that starts with 0xef')
    this.#code.set(address, fromHex(code))
    return this.code(address)
  }

  /** The key has 32 bytes. */
  slot(address: Hex, key: Hex): Hex {
    const override = this.#input.call.overrides.get(address)
    const given = override?.slots.get(key) ?? (override?.replacesStorage ? ZERO_HASH : undefined)
    if (given) return given
    const account = this.#input.state.accounts.get(address)
    if (account && !hasStorage(account)) return ZERO_HASH
    readsOf(this.reads, address).slots.add(key)
    return account?.slots.get(key) ?? this.#guess(address + key, ZERO_HASH)
  }

  hasStorageOverride(address: Hex): boolean {
    return !!this.#input.call.overrides.get(address)?.slots.size
  }

  /** For one of the 256 blocks before this one. */
  blockHash(number: number): Hex {
    const { header, state } = this.#input
    this.reads.depth = Math.max(this.reads.depth, Number(header.number) - number)
    return state.blockHashes.get(number) ?? this.#guess(String(number), ZERO_HASH)
  }

  #provenCode(address: Hex): Hex {
    readsOf(this.reads, address).needsCode = true
    const account = this.#input.state.accounts.get(address)
    return account && !hasCode(account) ? '0x' : (account?.code ?? this.#guess(`code ${address}`, '0x'))
  }

  #guess<T>(name: string, empty: T): T {
    if (!this.#guessed.has(name)) this.#budget.noteGuess()
    if (this.#guessed.add(name).size > MAX_GUESSES) throw new Stop('missingState', 'it has guessed enough')
    return empty
  }
}
