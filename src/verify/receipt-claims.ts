// The fields of a receipt that no root covers. verirpc serves the values that it derives, so these checks of an
// upstream's own values only serve to name a liar.

import type { RpcTransactionReceipt } from 'viem'
import { type Hex, ZERO_ADDRESS } from '../runtime/bytes.ts'
import { type BlockHeader, deniesPosition } from './block-header.ts'
import { Claimed, type Claims, deniesHex, deniesNumber, isAbsent, remember } from './claims.ts'
import type { Check } from './errors.ts'

export type ReceiptClaims = Claimed<Record<'transactionHash' | 'from' | 'to' | 'contractAddress', string | undefined>>

export type Parties = Readonly<Pick<RpcTransactionReceipt, 'from' | 'to'> & { contractAddress: Hex | null }>

/** For receipts that have been encoded, and so have the right shape. */
function logsOf(receipt: Claims): readonly Claims[] {
  return (receipt.logs ?? []) as Claims[]
}

export function rememberReceipt(receipt: Claims): ReceiptClaims {
  return new Claimed({
    transactionHash: remember(receipt.transactionHash),
    from: remember(receipt.from),
    to: remember(receipt.to),
    // Nodes that pass receipts through Go's types write the zero address for "none".
    contractAddress: receipt.contractAddress === ZERO_ADDRESS ? undefined : remember(receipt.contractAddress),
  })
}

export function misstatedLogIndex(receipts: readonly Claims[]): Check | undefined {
  let next = 0
  const misstated = receipts.some((receipt) => logsOf(receipt).some((log) => deniesNumber(log.logIndex, next++)))
  return misstated ? 'logIndex' : undefined
}

export function misstatedReceipt(receipts: readonly Claims[], header: BlockHeader): Check | undefined {
  let gasBefore = 0
  for (const [index, receipt] of receipts.entries()) {
    const gasAfter = Number(receipt.cumulativeGasUsed)
    if (deniesNumber(receipt.gasUsed, gasAfter - gasBefore)) return 'gasUsed'
    gasBefore = gasAfter
    if (deniesPosition(receipt, header, index)) return 'position'
    const transactionHash = remember(receipt.transactionHash)?.toLowerCase() as Hex | undefined
    for (const log of logsOf(receipt)) {
      if (deniesPosition(log, header, index)) return 'position'
      if (!isAbsent(transactionHash) && deniesHex(log.transactionHash, transactionHash)) return 'transactionHash'
    }
  }
  return undefined
}

export function misstatesHashes(claims: readonly ReceiptClaims[], hashes: readonly Hex[]): boolean {
  return claims.some(({ unchecked }, index) => deniesHex(unchecked.transactionHash, hashes[index] ?? null))
}

/** Receipts from a store come without claims. */
export function misstatedParties(claimed: ReceiptClaims | undefined, parties: Parties): Check | undefined {
  const claims = claimed?.unchecked
  if (!claims) return undefined
  if (deniesHex(claims.from, parties.from)) return 'sender'
  if (claims.to !== ZERO_ADDRESS && deniesHex(claims.to, parties.to)) return 'recipient'
  return deniesHex(claims.contractAddress, parties.contractAddress) ? 'contractAddress' : undefined
}
