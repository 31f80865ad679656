// A claim about receipts or logs holds only the root of a trie, with an entry for each transaction. So a challenge needs
// one path of it, however long the answer is. contracts/ReceiptHashes.sol computes the same hashes.
import { fromHex, type Hex, keccakHex, toWord } from '../runtime/bytes.ts'
import { ZERO_HASH } from '../verify/coverage.ts'
import type { Log, Receipt } from '../verify/read-receipts.ts'
import type { Trie } from '../verify/trie.ts'

export interface Place {
  readonly blockNumber: number
  readonly index: number
}

export interface Entry extends Place {
  readonly blockHash: Hex
  readonly transactionHash: Hex
  /** Of the receipt, or of its matching logs. */
  readonly contentHash: Hex
}

export type LogContent = Pick<Log, 'address' | 'topics' | 'data'>
export type ReceiptContent = Pick<Receipt, 'outcome' | 'cumulativeGasUsed' | 'logsBloom'> & {
  readonly logs: readonly LogContent[]
}

export function keyOf({ blockNumber, index }: Place): string {
  return [blockNumber, index].map((number) => number.toString(16).padStart(16, '0')).join('')
}

/** The entries must be in the order of their places. */
export function claimTrie(entries: readonly Entry[]): Trie {
  const valueAt = (position: number): Uint8Array => {
    const { blockHash, transactionHash, contentHash } = entries[position] as Entry
    return packed([blockHash, transactionHash, contentHash])
  }
  return { keys: entries.map(keyOf), valueAt }
}

export function hashOfLogs(logs: readonly LogContent[]): Hex {
  const append = (earlier: Hex, { address, topics, data }: LogContent): Hex =>
    keccakHex(packed([earlier, address, ...topics, keccakHex(fromHex(data))]))
  return logs.reduce(append, ZERO_HASH)
}

export function hashOfReceipt({ outcome, cumulativeGasUsed, logsBloom, logs }: ReceiptContent): Hex {
  return keccakHex(
    packed([toWord(outcome), toWord(cumulativeGasUsed), keccakHex(fromHex(logsBloom)), hashOfLogs(logs)]),
  )
}

function packed(parts: readonly Hex[]): Uint8Array {
  return fromHex(`0x${parts.map((part) => part.slice(2)).join('')}`)
}
