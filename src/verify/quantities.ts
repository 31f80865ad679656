import type { Claims } from './claims.ts'

/** Ethereum's, and then those that other chains add. */
const QUANTITIES: ReadonlySet<string> = new Set(
  `number timestamp difficulty totalDifficulty size gasLimit gasUsed baseFeePerGas blobGasUsed excessBlobGas slotNumber
  index validatorIndex amount blockNumber blockTimestamp transactionIndex type chainId nonce gas gasPrice value v r s
  yParity standardV maxFeePerGas maxPriorityFeePerGas maxFeePerBlobGas status cumulativeGasUsed effectiveGasPrice
  blobGasPrice logIndex transactionLogIndex

  mint depositNonce depositReceiptVersion l1Fee l1GasPrice l1GasUsed l1BaseFeeScalar l1BlobBaseFee l1BlobBaseFeeScalar
  operatorFeeScalar operatorFeeConstant daFootprintGasScalar opGasRefund timestampMs blockTimestampMs l1Timestamp
  queueIndex tokenRatio ethValue ethTxValue gasUsedForL1 l1BlockNumber l1BaseFee sendCount depositValue retryValue
  maxRefund maxSubmissionFee submissionFeeRefund l1SequenceNumber indexInParent arbType arbSubType l1BatchNumber
  l1BatchTimestamp l1BatchTxIndex blockGasCost extDataGasUsed milliTimestamp timestampMilliseconds timestampMillis
  timestampMillisPart timestampNano epoch gatewayFee nonceKey timeoutTimestamp sharedGasLimit
  mainBlockGeneralGasLimit`.split(/\s+/),
)

/** Whether this key of a block, transaction, receipt or log holds a number. Any other may hold bytes, whose zeros count. */
export function isQuantityIn(key: string, owner: Claims): boolean {
  // A header's `nonce` is the eight bytes of its seal.
  return QUANTITIES.has(key) && !(key === 'nonce' && 'parentHash' in owner)
}
