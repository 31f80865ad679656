// What passes to the EVM and back.
import type { Outcome } from '../../quorum/outcome.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { AccountFields } from '../../verify/account.ts'
import type { HeaderFields } from '../../verify/block-header.ts'
import type { EvmRules } from '../../verify/families/evm-rules.ts'
import type { LocalCall } from './read-call.ts'

export interface KnownAccount extends AccountFields {
  readonly code: Hex | undefined
  /** By keys of 32 bytes. */
  readonly slots: ReadonlyMap<Hex, Hex>
}

/** The part of a block's state that has been proven so far. */
export interface KnownState {
  readonly accounts: ReadonlyMap<Hex, KnownAccount>
  readonly blockHashes: ReadonlyMap<number, Hex>
}

export interface AccountReads {
  needsCode: boolean
  readonly slots: Set<Hex>
}

export interface Reads {
  readonly accounts: Map<Hex, AccountReads>
  /** How far `BLOCKHASH` has reached below the block. */
  depth: number
}

export interface EvmInput {
  readonly call: LocalCall
  readonly rules: EvmRules
  readonly header: HeaderFields
  readonly state: KnownState
  readonly cpuMs: number
  /** As `Date.now` counts. */
  readonly endsAt: number
}

/** Why the EVM has no answer. `missingState`: it read something that is not known, so whatever followed was a guess. */
export type StopReason = 'missingState' | 'unsupported' | 'tooHeavy' | 'timeout'

export type EvmOutput = { readonly reads: Reads; readonly cpuMs: number } & (
  | { readonly outcome: Outcome<string>; readonly stop?: undefined }
  | { readonly stop: StopReason; readonly detail: string }
)

export function noReads(): Reads {
  return { accounts: new Map(), depth: 0 }
}

export function addReads(reads: Reads, more: Reads): void {
  reads.depth = Math.max(reads.depth, more.depth)
  for (const [address, { needsCode, slots }] of more.accounts) {
    const entry = readsOf(reads, address)
    entry.needsCode ||= needsCode
    for (const key of slots) entry.slots.add(key)
  }
}

export function countSlots({ accounts }: Reads): number {
  return [...accounts.values()].reduce((sum, { slots }) => sum + slots.size, 0)
}

/** The entry of an account, which is added if it is not there. */
export function readsOf({ accounts }: Reads, address: Hex): AccountReads {
  const entry = accounts.get(address) ?? { needsCode: false, slots: new Set() }
  accounts.set(address, entry)
  return entry
}
