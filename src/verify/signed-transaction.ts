// A transaction that no block vouches for: only its hash and signature can be checked.
import { equalBytes, type Hex, keccakHex } from '../runtime/bytes.ts'
import type { BlockBody } from './body.ts'
import { asRecord, type Claims } from './claims.ts'
import { BLOB_TYPE } from './derived.ts'
import { Malformed, Mismatch } from './errors.ts'
import type { ChainRules, Family } from './families/family.ts'
import { itemAt, joinItems } from './rlp/encoded-list.ts'
import { RlpWriter } from './rlp/writer.ts'
import { senderOf } from './senders.ts'
import {
  chainIdOf,
  encodeTransaction,
  envelopeType,
  openEnvelope,
  readTransaction,
  type Transaction,
} from './transaction.ts'

export interface SignedTransaction {
  readonly hash: Hex
  readonly from: Hex
  readonly envelope: Uint8Array
  readonly transaction: Transaction
}

/** Says what is wrong with a client's raw transaction, in Geth's words where it has any. */
export class BadTransaction extends Error {}

const FIRST_LIST_PREFIX = 0xc0
const SIDECAR_LISTS = 3

/** Checks the reply to `eth_getTransactionByHash`. */
export function verifyTransaction(hash: Hex, reply: unknown, rules: ChainRules): SignedTransaction {
  const envelope = encodeTransaction(asRecord(reply, 'the transaction'), rules)
  if (keccakHex(envelope) !== hash) throw new Mismatch('transactionHash')
  const signed = describe(envelope, rules.family)
  if (Number(chainIdOf(signed.transaction) ?? rules.chainId) === rules.chainId) return signed
  throw new Malformed("this chain's id", 'chainId')
}

/** For fields that can be encoded. */
export function namesNoSender(claims: Claims, rules: ChainRules): boolean {
  try {
    senderOf(encodeTransaction(claims, rules), rules.family)
    return false
  } catch {
    return true
  }
}

export function transactionIn(body: BlockBody, index: number, family: Family): SignedTransaction {
  return describe(itemAt(body.transactions, index), family)
}

/** Whether the bytes start like an EIP-2718 envelope of a type that the family lacks. */
export function hasUnknownType(raw: Uint8Array, { transactionTypes }: Family): boolean {
  return raw.length > 1 && !transactionTypes.has(envelopeType(raw))
}

export function decodeRawTransaction(raw: Uint8Array, rules: ChainRules): SignedTransaction {
  if (raw.length === 0) throw new BadTransaction('typed transaction too short')
  const { transactionTypes, unsignedTypes } = rules.family
  if (raw[0] === 0 || !transactionTypes.has(envelopeType(raw)) || unsignedTypes?.has(envelopeType(raw))) {
    throw new BadTransaction('transaction type not supported')
  }
  const envelope = canonicalEnvelope(raw, rules)
  if (!envelope) throw new BadTransaction('rlp: not a well-formed signed transaction')
  try {
    return describe(envelope, rules.family)
  } catch {
    throw new BadTransaction('invalid sender: invalid transaction v, r, s values')
  }
}

/** `RlpReader` does not validate, so the bytes count as well-formed only if encoding what it read gives them back. */
function canonicalEnvelope(raw: Uint8Array, rules: ChainRules): Uint8Array | undefined {
  try {
    const envelope = withoutSidecar(raw)
    const { type, fields } = readTransaction(envelope, rules.family)
    return equalBytes(encodeTransaction({ ...fields, type }, rules), envelope) ? envelope : undefined
  } catch {
    return undefined
  }
}

/**
 * A blob transaction travels as a list of itself, a version (from Osaka on), and its blobs, commitments and proofs.
 * The hash covers the first alone, but all of it is sent on, so all of it must be written back the same.
 */
function withoutSidecar(raw: Uint8Array): Uint8Array {
  const reader = openEnvelope(raw)
  const isAtList = (): boolean => (raw[reader.at] as number) >= FIRST_LIST_PREFIX
  reader.enter()
  if (envelopeType(raw) !== BLOB_TYPE || !isAtList()) return raw
  const transaction = reader.item()
  const writer = new RlpWriter(raw.length)
  const copyString = (): void => writer.string(reader.payload())
  writer.byte(BLOB_TYPE)
  const whole = writer.openList()
  writer.raw(transaction)
  if (!isAtList()) copyString()
  for (let lists = 0; lists < SIDECAR_LISTS; lists++) {
    const mark = writer.openList()
    reader.list(copyString)
    writer.closeList(mark)
  }
  writer.closeList(whole)
  if (!equalBytes(writer.view(), raw)) throw new Malformed('a sidecar')
  return joinItems([raw.subarray(0, 1), transaction]).bytes
}

function describe(envelope: Uint8Array, family: Family): SignedTransaction {
  const [hash, from] = [keccakHex(envelope), senderOf(envelope, family)]
  return { hash, from, envelope, transaction: readTransaction(envelope, family) }
}
