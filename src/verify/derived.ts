// Fields that no root covers, but that follow from what the roots do.
import { fromHex, type Hex, keccakAddress, toQuantity } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import type { BlobSchedule } from './families/family.ts'
import type { Parties } from './receipt-claims.ts'
import { quantity } from './rlp/codecs.ts'
import { RlpWriter } from './rlp/writer.ts'
import type { Transaction } from './transaction.ts'

export function effectiveGasPrice({ fields }: Transaction, header: BlockHeader): Hex {
  if (fields.gasPrice) return fields.gasPrice
  const cap = BigInt(fields.maxFeePerGas ?? 0)
  const offered = BigInt(header.fields.baseFeePerGas ?? cap) + BigInt(fields.maxPriorityFeePerGas ?? 0)
  return toQuantity(offered < cap ? offered : cap)
}

/** A creation has its `contractAddress` even if it failed. */
export function partiesOf({ fields }: Transaction, from: Hex, nonce: unknown = fields.nonce): Parties {
  if (fields.to !== null) return { from, to: fields.to ?? null, contractAddress: null }
  const writer = new RlpWriter(64)
  const mark = writer.openList()
  writer.string(fromHex(from))
  quantity.write(writer, nonce)
  writer.closeList(mark)
  return { from, to: null, contractAddress: keccakAddress(writer.view()) }
}

export const BLOB_TYPE = 3
const GAS_PER_BLOB = 131_072

/** e to this power is past 256 bits. The series takes a step for each unit of it, so it needs a bound. */
const MAX_EXPONENT = 178n

export function blobGasUsed({ fields }: Transaction): Hex | undefined {
  return fields.blobVersionedHashes && toQuantity(fields.blobVersionedHashes.length * GAS_PER_BLOB)
}

/** EIP-4844's price, or nothing where the schedule does not cover the block. */
export function scheduledBlobGasPrice(header: BlockHeader, schedule: BlobSchedule | undefined): Hex | undefined {
  const { excessBlobGas } = header.fields
  if (!excessBlobGas || !schedule || header.timestamp > schedule.knownUntil) return undefined
  const fork = schedule.forks.findLast(({ timestamp }) => timestamp <= header.timestamp)
  if (!fork?.updateFraction) return undefined
  const excess = BigInt(excessBlobGas)
  const fraction = BigInt(fork.updateFraction)
  if (excess / fraction >= MAX_EXPONENT) return undefined
  let sum = 0n
  for (let term = fraction, step = 1n; term > 0n; term = (term * excess) / (fraction * step++)) sum += term
  return toQuantity(sum / fraction)
}
