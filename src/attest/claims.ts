// What a signature says, as EIP-712 types. contracts/Claims.sol has the same, with what each means.
import * as TypedData from 'ox/TypedData'
import type { Hex } from '../runtime/bytes.ts'
import type { BlockRef } from '../verify/block-header.ts'
import type { LogFilter } from '../verify/log-filter.ts'
import type { Entry } from './claim-trie.ts'

/** The bond contract, which is the domain of a signature. */
export interface BondRef {
  readonly chainId: number
  readonly address: Hex
}

export type ClaimedBlock = BlockRef & { readonly chainId: number }

/** What all claims of one answer share. */
export interface ClaimTerms {
  readonly contract: BondRef
  readonly block: ClaimedBlock
  /** In seconds. Until then it can be challenged. */
  readonly expiry: number
}

export interface StateValue {
  /** An index into `STATE_FIELDS`. */
  readonly field: number
  readonly slot: Hex
  readonly value: bigint
}

interface ListClaim {
  readonly root: Hex
  /** Not signed themselves: the root is of these. */
  readonly entries: readonly Entry[]
}

export type ReceiptsClaim = ListClaim & Readonly<{ type: 'Receipts'; firstIndex: bigint; lastIndex: bigint }>
export type LogsClaim = ListClaim & LogFilter & Readonly<{ type: 'Logs'; fromBlock: number }>
export type StateClaim = Readonly<{ type: 'State'; account: Hex; values: readonly StateValue[] }>
export type Claim = ReceiptsClaim | LogsClaim | StateClaim | { readonly type: 'Final' }

export const FINAL: Claim = { type: 'Final' }
/** In the order of an account's leaf. */
export const STATE_FIELDS = ['nonce', 'balance', 'slot'] as const

/** The members of each. */
export const STRUCTS = {
  Block: 'uint256 chainId, uint64 number, bytes32 hash',
  Value: 'uint8 field, bytes32 slot, uint256 value',
  Receipts: 'Block block, uint64 firstIndex, uint64 lastIndex, bytes32 root, uint64 expiry',
  Logs: 'Block block, uint64 fromBlock, address[] addresses, bytes32[][] topics, bytes32 root, uint64 expiry',
  State: 'Block block, address account, Value[] values, uint64 expiry',
  Final: 'Block block, uint64 expiry',
} as const

const TYPES: Record<string, TypedData.Parameter[]> = Object.fromEntries(
  Object.entries(STRUCTS).map(([struct, members]) => [
    struct,
    members.split(', ').map((member) => {
      const [type, name] = member.split(' ') as [string, string]
      return { type, name }
    }),
  ]),
)

/** The claim as its struct. Encoders take only the struct's members from it. */
export function messageOf(claim: Claim, { block, expiry }: ClaimTerms): Record<string, unknown> {
  return { ...claim, block, expiry }
}

export function digestOf(claim: Claim, terms: ClaimTerms): Hex {
  const { chainId, address: verifyingContract } = terms.contract
  return TypedData.getSignPayload({
    domain: { name: 'verirpc', version: '1', chainId, verifyingContract },
    types: TYPES,
    primaryType: claim.type,
    message: messageOf(claim, terms),
  })
}
