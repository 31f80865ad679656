// One transaction in its envelope: rlp(fields) for type 0, and the type byte before that for the others.
import type { RpcTransaction } from 'viem'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { asCount, type Claims, isAbsent } from './claims.ts'
import { type Check, UnknownForm } from './errors.ts'
import type { ChainRules, Family } from './families/family.ts'
import type { Codec, DecodedFields } from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'
import { RlpWriter } from './rlp/writer.ts'

type Optional =
  'from' | 'v' | 'yParity' | 'gasPrice' | 'maxFeePerGas' | 'maxPriorityFeePerGas' | 'blobVersionedHashes' | 'to'

/** `from` is among them only where the transaction is unsigned. `to` is null for a creation, and absent if it is no call. */
export type TransactionFields = DecodedFields &
  Readonly<Pick<RpcTransaction, 'nonce'> & Partial<Pick<RpcTransaction, Optional>>>

export interface Transaction {
  readonly type: number
  readonly fields: TransactionFields
}

/** What nodes show for the fields that an unsigned transaction lacks. */
const UNSIGNED: DecodedFields = {
  nonce: '0x0',
  gas: '0x0',
  gasPrice: '0x0',
  value: '0x0',
  input: '0x',
  v: '0x0',
  r: '0x0',
  s: '0x0',
}

/** The type that a transaction or a receipt claims, if the family knows it. */
export function claimedType(claims: Claims, family: Family, check: Check): number {
  const type = isAbsent(claims.type) ? 0 : asCount(claims.type, 'type')
  if (family.transactionTypes.has(type)) return type
  throw new UnknownForm(check, `transaction type ${toQuantity(type)}`, family, { type })
}

export function writeTransaction(writer: RlpWriter, claims: Claims, { family, chainId }: ChainRules): void {
  const type = claimedType(claims, family, 'transactionsRoot')
  if (type !== 0) writer.byte(type)
  // Some clients leave the chain id out. The root shows whether this guess is right.
  codecOf(type, family).write(writer, type !== 0 && isAbsent(claims.chainId) ? { ...claims, chainId } : claims)
}

export function encodeTransaction(claims: Claims, rules: ChainRules): Uint8Array {
  const writer = new RlpWriter()
  writeTransaction(writer, claims, rules)
  return writer.copy()
}

/** For receipts too, which share the envelope. */
export function envelopeType(envelope: Uint8Array): number {
  const first = envelope[0] as number
  return first < 0x80 ? first : 0
}

export function openEnvelope(envelope: Uint8Array): RlpReader {
  return new RlpReader(envelope, envelopeType(envelope) === 0 ? 0 : 1)
}

export function readTransaction(envelope: Uint8Array, family: Family): Transaction {
  const type = envelopeType(envelope)
  const hashed = codecOf(type, family).read(openEnvelope(envelope))
  const shown = family.unsignedTypes?.get(type)
  return { type, fields: (shown ? { ...UNSIGNED, ...hashed, ...shown(hashed) } : hashed) as TransactionFields }
}

export function chainIdOf({ type, fields }: Transaction): Hex | undefined {
  return type === 0 ? legacyChainId(fields.v as Hex) : (fields.chainId as Hex | undefined)
}

/** EIP-155 folds the chain id into `v`. Earlier transactions have none. */
export function legacyChainId(v: Hex): Hex | undefined {
  return BigInt(v) < 35n ? undefined : toQuantity((BigInt(v) - 35n) / 2n)
}

function codecOf(type: number, family: Family): Codec<DecodedFields> {
  return family.transactionTypes.get(type) as Codec<DecodedFields>
}
