import type { Claims } from './claims.ts'

const PLACE = 'blockHash blockNumber transactionIndex'
const keys = (names: string): ReadonlySet<string> => new Set(names.split(/\s+/))

const OF_BLOCK: ReadonlySet<string> = keys('hash transactions gasUsed gasLimit stateRoot transactionsRoot receiptsRoot')
const OF_LOG: ReadonlySet<string> = keys(`${PLACE} transactionHash logIndex address topics data`)
const OF_RECEIPT: ReadonlySet<string> = keys(
  `${PLACE} transactionHash from to status gasUsed cumulativeGasUsed contractAddress logs effectiveGasPrice l1Fee
  gasUsedForL1`,
)
/** Also for the parts of one, such as an access list or a call. */
const OF_TRANSACTION: ReadonlySet<string> = keys(`${PLACE} hash from to value input nonce gas address`)

/**
 * Whether a block, transaction, receipt or log that is voted on whole would be wrong without this key. Each kind has
 * its own, since clients add one kind's keys to another: `data` to a transaction, or `gas` to a receipt.
 */
export function isEssentialInBlock(key: string, owner: Claims): boolean {
  if ('parentHash' in owner) return OF_BLOCK.has(key)
  if ('topics' in owner) return OF_LOG.has(key)
  if ('cumulativeGasUsed' in owner || 'logs' in owner) return OF_RECEIPT.has(key)
  return OF_TRANSACTION.has(key) || (key === 'data' && !('input' in owner))
}
