import { RLP } from '@ethereumjs/rlp'
import { concatBytes, getContractAddress, type Hex, numberToHex } from 'viem'
import { blobFraction, type Fork } from './forks.ts'
import type { ReceiptJson, TransactionJson } from './json.ts'
import { referenceBlobGasPrice, referenceBloom } from './reference.ts'
import { addressOf, hashOf } from './seeded.ts'
import type { TransactionSpec } from './transaction.ts'

export interface LogSpec {
  address?: Hex
  topics?: readonly Hex[]
  data?: Hex
}

/** What `receiptsRoot` covers, and `gasUsed`. */
export type Execution = Pick<ReceiptJson, 'status' | 'root' | 'gasUsed' | 'cumulativeGasUsed' | 'logsBloom'> & {
  logs: { address: Hex; topics: Hex[]; data: Hex }[]
}

export const GAS_PER_BLOB = 131_072

export function execute(specs: readonly TransactionSpec[], fork: Fork): Execution[] {
  let cumulative = 0n
  return specs.map((spec, index) => {
    const logs = (spec.logs ?? []).map(({ address = addressOf('contract'), topics = [], data = '0x' as const }) => ({
      address,
      topics: [...topics],
      data,
    }))
    const gasUsed = spec.gasUsed ?? BigInt(21_000 + 1_500 * logs.length)
    cumulative += gasUsed
    return {
      ...(fork === 'frontier' ? { root: hashOf(`state ${index}`) } : { status: spec.failed ? '0x0' : '0x1' }),
      gasUsed: numberToHex(gasUsed),
      cumulativeGasUsed: numberToHex(cumulative),
      logsBloom: referenceBloom(logs),
      logs,
    }
  })
}

export function encodeReceipt(type: Hex, { root, status, cumulativeGasUsed, logsBloom, logs }: Execution): Uint8Array {
  const logItems = logs.map(({ address, topics, data }) => [address, topics, data])
  const fields = RLP.encode([root ?? BigInt(status as Hex), BigInt(cumulativeGasUsed), logsBloom, logItems])
  return type === '0x0' ? fields : concatBytes([Uint8Array.of(Number(type)), fields])
}

export function receiptsJson(
  transactions: readonly TransactionJson[],
  executions: readonly Execution[],
  fork: Fork,
  excessBlobGas: bigint,
): ReceiptJson[] {
  let logIndex = 0
  return transactions.map((transaction, index) => {
    const { blockHash, blockNumber, blockTimestamp, transactionIndex, type, from, to } = transaction
    const position = { blockHash, blockNumber, transactionIndex, transactionHash: transaction.hash }
    const execution = executions[index] as Execution
    const created = to !== null ? null : getContractAddress({ from, nonce: BigInt(transaction.nonce) })
    return {
      ...{ ...position, type, from, to, ...execution },
      effectiveGasPrice: transaction.gasPrice,
      contractAddress: created && (created.toLowerCase() as Hex),
      logs: execution.logs.map((log) => ({
        ...{ ...log, ...position, blockTimestamp },
        logIndex: numberToHex(logIndex++),
        removed: false,
      })),
      ...(transaction.blobVersionedHashes && {
        blobGasUsed: numberToHex(transaction.blobVersionedHashes.length * GAS_PER_BLOB),
        blobGasPrice: numberToHex(referenceBlobGasPrice(excessBlobGas, blobFraction(fork))),
      }),
    }
  })
}
