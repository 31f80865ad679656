import type { AccountFields, StateManagerInterface } from '@ethereumjs/common'
import { Account, type Address, bigIntToUnpaddedBytes, MAX_INTEGER } from '@ethereumjs/util'
import { fromHex, keccak, toHex } from '../../../runtime/bytes.ts'
import { hasCode, hasStorage } from '../../../verify/account.ts'
import type { BlockState } from './block-state.ts'
import { Stop } from './budget.ts'

type Written = Account | Uint8Array
type UsedByEvm =
  'getAccount' | 'putAccount' | 'modifyAccountFields' | 'getCode' | 'putCode' | 'getStorage' | 'putStorage'

/** What one run has written over the block's state, with a journal to take it back. */
export class CallState implements Pick<StateManagerInterface, UsedByEvm | 'checkpoint' | 'commit' | 'revert'> {
  /** Set by `reset`. */
  block!: BlockState
  readonly originalStorageCache = {
    get: async (address: Address, key: Uint8Array): Promise<Uint8Array> =>
      bigIntToUnpaddedBytes(BigInt(this.block.slot(address.toString(), toHex(key)))),
  }
  readonly #writes = new Map<string, Written | undefined>()
  #journal: (readonly [name: string, before: Written | undefined])[] = []
  #checkpoints: number[] = []

  reset(block: BlockState): void {
    this.block = block
    this.#writes.clear()
    this.#journal = []
    this.#checkpoints = []
  }

  /** A copy, which the EVM may change. It treats an empty account as one that does not exist. */
  async getAccount(address: Address): Promise<Account> {
    const written = this.#writes.get(`account ${address}`) as Account | undefined
    if (written) return copyOf(written)
    const fields = this.block.account(address.toString())
    const storageRoot = hasStorage(fields) ? fromHex(fields.storageHash) : undefined
    const codeHash = hasCode(fields) ? fromHex(fields.codeHash) : undefined
    return new Account(BigInt(fields.nonce), BigInt(fields.balance), storageRoot, codeHash)
  }

  async putAccount(address: Address, account: Account = new Account()): Promise<void> {
    if (account.balance > MAX_INTEGER) throw new Stop('unsupported', 'a balance overflows')
    this.#write(`account ${address}`, copyOf(account))
  }

  async modifyAccountFields(address: Address, fields: AccountFields): Promise<void> {
    await this.putAccount(address, Object.assign(await this.getAccount(address), fields))
  }

  async getCode(address: Address): Promise<Uint8Array> {
    return (this.#writes.get(`code ${address}`) as Uint8Array | undefined) ?? this.block.code(address.toString())
  }

  async putCode(address: Address, code: Uint8Array): Promise<void> {
    this.#write(`code ${address}`, code)
    await this.modifyAccountFields(address, { codeHash: keccak(code) })
  }

  async getStorage(address: Address, key: Uint8Array): Promise<Uint8Array> {
    const written = this.#writes.get(`slot ${address} ${toHex(key)}`) as Uint8Array | undefined
    return written ?? this.originalStorageCache.get(address, key)
  }

  async putStorage(address: Address, key: Uint8Array, value: Uint8Array): Promise<void> {
    this.#write(`slot ${address} ${toHex(key)}`, value)
  }

  /** Called for a new contract. An account that has storage collides before that, so there is nothing to clear. */
  async clearStorage(address: Address): Promise<void> {
    if (this.block.hasStorageOverride(address.toString()))
      throw new Stop('unsupported', 'it creates a contract whose storage is overridden')
  }

  async checkpoint(): Promise<void> {
    this.#checkpoints.push(this.#journal.length)
  }

  async commit(): Promise<void> {
    this.#checkpoints.pop()
  }

  async revert(): Promise<void> {
    for (const [name, before] of this.#journal.splice(this.#checkpoints.pop() as number).reverse())
      this.#writes.set(name, before)
  }

  #write(name: string, value: Written): void {
    this.#journal.push([name, this.#writes.get(name)])
    this.#writes.set(name, value)
  }
}

function copyOf({ nonce, balance, storageRoot, codeHash }: Account): Account {
  return new Account(nonce, balance, storageRoot, codeHash)
}
