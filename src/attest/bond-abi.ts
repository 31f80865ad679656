// The parts of contracts/Bond.sol that verirpc calls.
import * as Abi from 'ox/Abi'
import * as AbiFunction from 'ox/AbiFunction'
import * as AbiItem from 'ox/AbiItem'
import type { Hex } from '../runtime/bytes.ts'
import type { SignedClaim } from './check-answer.ts'
import { messageOf, STRUCTS } from './claims.ts'

const ALL_STRUCTS = {
  ...STRUCTS,
  ItemProof: 'bytes[] headers, uint64 index, bytes[] claimed, bool isOfTransaction, bytes[] actual',
  StateProof: 'bytes header, uint256 index, bytes[] account, bytes[] slot',
} as const

const ABI: Abi.Abi = Abi.from([
  ...Object.entries(ALL_STRUCTS).map(([name, members]) => `struct ${name} { ${members.replaceAll(',', ';')}; }`),
  'function challengeReceipts(Receipts claim, bytes signature, ItemProof proof)',
  'function challengeLogs(Logs claim, bytes signature, ItemProof proof)',
  'function challengeState(State claim, bytes signature, StateProof proof)',
  'function challengeFinal(Final claim, bytes signature, bytes header)',
  'function challengeConflict(Final claim, bytes signature, Final other, bytes otherSignature)',
])

const REVERTS: Readonly<Record<string, string>> = {
  NoBond: 'the signer has no bond there, or has lost it already',
  Expired: 'the claim has expired',
  NotRefuted: 'the contract does not take the proof',
  WrongHeader: "the contract cannot see that block's hash: it is too old, or the chain lacks EIP-2935",
}

export function challengeData(signed: SignedClaim, proof: object | Hex): Hex {
  return encode(`challenge${signed.claim.type}`, [...argumentsOf(signed), proof])
}

export function conflictData(signed: SignedClaim, other: SignedClaim): Hex {
  return encode('challengeConflict', [...argumentsOf(signed), ...argumentsOf(other)])
}

/** The meaning of a revert's data, if it is one of the contract's errors. */
export function revertReason(data: unknown): string | undefined {
  return Object.entries(REVERTS).find(([name]) => AbiItem.getSelector(`${name}()`) === data)?.[1]
}

function argumentsOf(signed: SignedClaim): unknown[] {
  return [messageOf(signed.claim, signed), signed.signature]
}

function encode(name: string, values: unknown[]): Hex {
  return AbiFunction.encodeData(AbiFunction.fromAbi(ABI, name), values)
}
