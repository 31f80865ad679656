import type { RpcFeeHistory } from 'viem'
import type { BlockHeader } from './block-header.ts'
import { asCount, asList, type Claims } from './claims.ts'
import { Malformed, Missing } from './errors.ts'
import type { Family } from './families/family.ts'
import { listOf, normalize, quantity } from './rlp/codecs.ts'

export interface Fees extends Pick<RpcFeeHistory, 'baseFeePerGas' | 'gasUsedRatio'> {
  /** The first block whose base fee or gas ratio the reply gives falsely. */
  readonly misstatedAt: BlockHeader | undefined
}

/** Clients round the ratios differently. */
const RATIO_TOLERANCE = 1e-6

/**
 * Checks the reply to `eth_feeHistory` against the headers of the blocks asked for, oldest first. A node may leave out
 * the oldest. Unless the chain `isKnown` and its headers hash, it may compute these in its own way, and the reply is
 * only read, for a vote.
 */
export function readFees(claims: Claims, asked: readonly BlockHeader[], family: Family, isKnown = true): Fees {
  const baseFeePerGas = normalize(listOf(quantity), claims.baseFeePerGas ?? [], 'baseFeePerGas')
  const ratios = ratiosIn(claims.gasUsedRatio ?? [], 'gasUsedRatio')
  const headers = asked.slice(-ratios.length)
  if (asCount(claims.oldestBlock, 'oldestBlock') !== headers[0]?.number || ratios.length !== headers.length)
    throw new Missing()
  const own = headers.map(({ fields }) => Number(fields.gasUsed) / Number(fields.gasLimit) || 0)
  const isNear = (ratio: number, index: number): boolean => Math.abs(ratio - (own[index] as number)) <= RATIO_TOLERANCE
  if (!isKnown || !headers.every(({ encoded }) => encoded))
    return { baseFeePerGas, gasUsedRatio: ratios.every(isNear) ? own : ratios, misstatedAt: undefined }

  if (baseFeePerGas.length !== headers.length + 1) throw new Missing()
  const holds = ({ fields }: BlockHeader, index: number): boolean =>
    baseFeePerGas[index] === (fields.baseFeePerGas ?? '0x0') &&
    (!family.hasPlainGasRatio || isNear(ratios[index] as number, index))
  const gasUsedRatio = family.hasPlainGasRatio ? own : ratios
  return { baseFeePerGas, gasUsedRatio, misstatedAt: headers.find((header, index) => !holds(header, index)) }
}

export function ratiosIn(json: unknown, field: string): number[] {
  const ratios = asList(json, field).map((ratio) => ratio ?? 0)
  if (ratios.some((ratio) => typeof ratio !== 'number')) throw new Malformed('a list of numbers', field)
  return ratios as number[]
}
