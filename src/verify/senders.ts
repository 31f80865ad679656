import { type Hex, keccak, keccakAddress } from '../runtime/bytes.ts'
import { platform } from '../runtime/platform.ts'
import type { BlockBody } from './body.ts'
import { deniesHex } from './claims.ts'
import { type Checked, UnknownForm } from './errors.ts'
import type { Family } from './families/family.ts'
import { quantity } from './rlp/codecs.ts'
import { type EncodedList, itemsOf } from './rlp/encoded-list.ts'
import { RlpWriter } from './rlp/writer.ts'
import { envelopeType, legacyChainId, openEnvelope, readTransaction } from './transaction.ts'

/** Reused, since a native addon needs memory off the heap, and making that costs a fifth of a recovery. */
const signature: Uint8Array = new Uint8Array(64)
const digest: Uint8Array = new Uint8Array(32)

export function recoverSenders(body: BlockBody, family: Family): Checked<readonly Hex[]> {
  return checkSenders(body, sendersOf(body.transactions, family))
}

/** The costliest work of all, so it runs only for answers that show a sender. */
export function sendersOf(transactions: EncodedList, family: Family): Hex[] {
  return itemsOf(transactions).map((envelope) => senderOf(envelope, family))
}

/** Compares the true senders with those that the body's reply gave. */
export function checkSenders({ claims }: BlockBody, senders: readonly Hex[]): Checked<readonly Hex[]> {
  const misstated = senders.some((sender, index) => deniesHex(claims.unchecked.senders[index], sender))
  return { value: senders, misstated: misstated ? 'sender' : undefined }
}

export function senderOf(envelope: Uint8Array, family: Family): Hex {
  const isUnsigned = family.unsignedTypes?.has(envelopeType(envelope))
  return isUnsigned ? (readTransaction(envelope, family).fields.from as Hex) : recoverSender(envelope, family)
}

function recoverSender(envelope: Uint8Array, family: Family): Hex {
  const type = envelopeType(envelope)
  const reader = openEnvelope(envelope)
  const starts: number[] = []
  for (const end = reader.enter(); reader.at < end; reader.skip()) starts.push(reader.at)
  reader.at = starts.at(-3) as number
  const unsigned = envelope.subarray(starts[0], reader.at)
  const v = reader.quantity()
  signature.fill(0)
  for (const end of [32, 64]) {
    const half = reader.payload()
    signature.set(half, end - half.length)
  }
  digest.set(signingHash(type, unsigned, type === 0 ? legacyChainId(v) : undefined))
  try {
    return keccakAddress(platform.recoverPublicKey(signature, parityOf(type, BigInt(v)), digest).subarray(1))
  } catch {
    throw new UnknownForm('sender', 'a signature that names no sender', family)
  }
}

function parityOf(type: number, v: bigint): number {
  const parity = type !== 0 ? v : v < 35n ? v - 27n : (v - 35n) % 2n
  if (parity !== 0n && parity !== 1n) throw new RangeError('not a parity')
  return Number(parity)
}

function signingHash(type: number, unsigned: Uint8Array, replayChainId: Hex | undefined): Uint8Array {
  const writer = new RlpWriter(unsigned.length + 64)
  if (type !== 0) writer.byte(type)
  const mark = writer.openList()
  writer.raw(unsigned)
  if (replayChainId) for (const value of [replayChainId, 0, 0]) quantity.write(writer, value)
  writer.closeList(mark)
  return keccak(writer.view())
}
