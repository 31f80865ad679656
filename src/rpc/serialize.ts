// Proven data in the shapes that Geth gives it. What a quorum voted on whole is served as the quorum gave it.

import {
  type BlockDetails,
  hashesIn,
  type ReceiptDetails,
  type TransactionDetails,
  type Voted,
  type VotedBlock,
} from '../execution/block-items.ts'
import { logJson } from '../execution/logs/log-json.ts'
import { toQuantity } from '../runtime/bytes.ts'
import type { JsonObject } from '../runtime/json.ts'
import type { BlockHeader, TrustedHeader } from '../verify/block-header.ts'
import { encodeBlock, readWithdrawals } from '../verify/body.ts'
import { blobGasUsed, effectiveGasPrice } from '../verify/derived.ts'
import { withVotedFields } from '../verify/extras.ts'
import type { Family } from '../verify/families/family.ts'
import { placeLog } from '../verify/read-receipts.ts'
import { EMPTY_LIST } from '../verify/rlp/encoded-list.ts'
import type { SignedTransaction } from '../verify/signed-transaction.ts'
import { chainIdOf } from '../verify/transaction.ts'

/** For `newHeads`. Geth gives null here for the fields of forks that are not active, where a block leaves them out. */
export function headerJson(header: TrustedHeader, { forkFields }: Family): JsonObject {
  return { ...Object.fromEntries(forkFields.map(([name]) => [name, null])), ...header.fields, hash: header.hash }
}

/** With the hashes of its transactions. */
export function blockJson(block: BlockDetails | Voted<VotedBlock>, family: Family): JsonObject {
  if ('voted' in block) return { ...block.voted, transactions: hashesIn(block.voted) }
  const { header, body, uncles, votedFields } = block
  const json = {
    ...header.fields,
    ...family.impliedBy?.(header.fields).block,
    timestampMs: body.timestampMs,
    hash: header.hash,
    size: toQuantity(encodeBlock(header, body, uncles).length),
    uncles: uncles.map(({ hash }) => hash),
    withdrawals: body.withdrawals && readWithdrawals(body.withdrawals),
    transactions: body.transactionHashes,
  }
  return withVotedFields(json, votedFields, family)
}

/** Geth shows an uncle as a block with no body. */
export function uncleJson(uncle: BlockHeader): JsonObject {
  const { length } = encodeBlock(uncle, { transactions: EMPTY_LIST, withdrawals: undefined }, [])
  return { ...uncle.fields, hash: uncle.hash, size: toQuantity(length), uncles: [] }
}

export function transactionJson(details: TransactionDetails, family: Family): JsonObject {
  const { header, timestampMs, index, transaction, votedFields } = details
  const { gasPrice, maxFeePerGas } = transaction.fields
  const json = {
    blockHash: header.hash,
    blockNumber: header.fields.number,
    blockTimestamp: header.fields.timestamp,
    blockTimestampMs: timestampMs,
    transactionIndex: toQuantity(index),
    ...signedJson(details),
    gasPrice: (gasPrice ?? maxFeePerGas) && effectiveGasPrice(transaction, header),
  }
  return withVotedFields(json, votedFields, family)
}

export function pendingTransactionJson(signed: SignedTransaction): JsonObject {
  const { gasPrice, maxFeePerGas } = signed.transaction.fields
  const position = { blockHash: null, blockNumber: null, blockTimestamp: null, transactionIndex: null }
  return { ...position, ...signedJson(signed), gasPrice: gasPrice ?? maxFeePerGas }
}

function signedJson({ transaction, hash, from }: Omit<SignedTransaction, 'envelope'>): JsonObject {
  const { type, fields } = transaction
  return {
    hash,
    type: toQuantity(type),
    from,
    ...fields,
    chainId: chainIdOf(transaction),
    v: fields.v ?? fields.yParity,
  }
}

export function receiptJson(details: ReceiptDetails, family: Family): JsonObject {
  const { header, timestampMs, hash, transaction, parties, receipt, outcome, blobGasPrice, votedFields } = details
  const blobGas = blobGasUsed(transaction)
  const json = {
    blockHash: header.hash,
    blockNumber: header.fields.number,
    transactionHash: hash,
    transactionIndex: toQuantity(receipt.index),
    type: toQuantity(transaction.type),
    ...parties,
    gasUsed: toQuantity(receipt.gasUsed),
    cumulativeGasUsed: receipt.cumulativeGasUsed,
    effectiveGasPrice: effectiveGasPrice(transaction, header),
    logs: receipt.logs.map((log) => logJson(placeLog(log, header, hash, timestampMs))),
    logsBloom: receipt.logsBloom,
    [outcome]: receipt.outcome,
    ...(blobGas && { blobGasUsed: blobGas, blobGasPrice }),
    ...receipt.trailer,
    ...family.impliedBy?.(header.fields).receipt,
  }
  return withVotedFields(json, votedFields, family)
}
