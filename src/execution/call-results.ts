// Readers for `VotedCall.read`: each brings one upstream's reply into the form that is voted on.
import type { AccessList, RpcFeeHistory } from 'viem'
import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { EXECUTION_FAILED, gethWordsFor } from '../upstream/execution-error.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { asPresent, asRecord, deniesHex, isAbsent, isRecord } from '../verify/claims.ts'
import { Mismatch, Missing } from '../verify/errors.ts'
import { accessTuple } from '../verify/families/ethereum.ts'
import type { ChainRules } from '../verify/families/family.ts'
import { ratiosIn, readFees } from '../verify/fee-history.ts'
import { data, listOf, normalize, quantity } from '../verify/rlp/codecs.ts'
import { EMPTY_ROOT } from '../verify/trie.ts'
import type { VotedCall } from './calls.ts'

type Reader = (reply: unknown) => unknown

export function readCallResult(reply: unknown): Hex {
  return normalize(data, asPresent(reply), 'the result')
}

/** Clients list the same entries in their own order. */
export function readAccessList(reply: unknown): object {
  const { accessList, gasUsed, error } = asRecord(asPresent(reply), 'the result')
  const entries = normalize(listOf(accessTuple), accessList ?? [], 'accessList') as unknown as AccessList
  return {
    accessList: entries
      .map(({ address, storageKeys }) => ({ address, storageKeys: storageKeys.toSorted() }))
      .sort((a, b) => (a.address < b.address ? -1 : 1)),
    gasUsed: normalize(quantity, gasUsed, 'gasUsed'),
    ...(!!error && { error: (typeof error === 'string' && gethWordsFor(error)) || EXECUTION_FAILED }),
  }
}

/** Traces of another block, or none where the block has transactions, come from a node that lacks this one. */
export function traceReader(block: TrustedHeader): Reader {
  return (reply) => {
    const traces = [asPresent(reply)].flat()
    const isEmpty = traces.length === 0 && !!block.encoded && block.fields.transactionsRoot !== EMPTY_ROOT
    if (isEmpty || traces.some((trace) => isRecord(trace) && deniesHex(trace.blockHash, block.hash)))
      throw new Missing()
    return reply
  }
}

type FeeHistory = RpcFeeHistory & { baseFeePerBlobGas?: Hex[]; blobGasUsedRatio?: number[] }

const BLOB_LISTS = ['baseFeePerBlobGas', 'blobGasUsedRatio'] as const

/** Base fees and gas ratios come from the headers, oldest first. Rewards and the next block's base fee are voted on. */
export function feeHistoryCall(
  headers: readonly TrustedHeader[],
  percentiles: readonly number[],
  isFinal: boolean,
  { family, certainty }: ChainRules,
): VotedCall {
  const newest = headers.at(-1) as TrustedHeader
  const read = (reply: unknown): FeeHistory => {
    const claims = asRecord(reply, 'the fee history')
    const { baseFeePerGas, gasUsedRatio, misstatedAt } = readFees(claims, headers, family, certainty !== 'unknown')
    // The call names its block by number, so above finality an honest node may be answering about a fork.
    if (misstatedAt) throw isFinal ? new Mismatch('feeHistory') : new Missing()
    const { reward, baseFeePerBlobGas, blobGasUsedRatio } = claims
    return {
      oldestBlock: (headers.at(-gasUsedRatio.length) as TrustedHeader).fields.number,
      reward: percentiles.length > 0 ? normalize(listOf(listOf(quantity)), reward, 'reward') : undefined,
      baseFeePerGas,
      gasUsedRatio,
      baseFeePerBlobGas: isAbsent(baseFeePerBlobGas) ? undefined : normalize(listOf(quantity), baseFeePerBlobGas),
      blobGasUsedRatio: isAbsent(blobGasUsedRatio) ? undefined : ratiosIn(blobGasUsedRatio, 'blobGasUsedRatio'),
    }
  }
  return {
    topic: 'call',
    method: 'eth_feeHistory',
    params: [toQuantity(headers.length), newest.fields.number, percentiles],
    block: newest,
    oldestBlock: (headers[0] as TrustedHeader).number,
    read,
    // Not every client reports the blob lists, and a wallet must not go without fees for that.
    essential: (history: unknown) => ({ ...(history as FeeHistory), baseFeePerBlobGas: null, blobGasUsedRatio: null }),
    sharedPart: (history: unknown, all: readonly unknown[]) => asShortAs(history as FeeHistory, all as FeeHistory[]),
    merge: (histories: readonly unknown[]) => withCommonBlobLists(histories as FeeHistory[]),
  }
}

/** Nodes limit a history to different lengths. Each ends at the newest block, so the shortest is part of all. */
function asShortAs(history: FeeHistory, all: readonly FeeHistory[]): object {
  const { oldestBlock, ...lists } = history
  const extra = lists.gasUsedRatio.length - Math.min(...all.map(({ gasUsedRatio }) => gasUsedRatio.length))
  const shortened = Object.entries(lists).map(([name, list]) => [name, list?.slice(extra)])
  return { oldestBlock: toQuantity(Number(oldestBlock) + extra), ...Object.fromEntries(shortened) }
}

function withCommonBlobLists(histories: readonly FeeHistory[]): object {
  const disputed = BLOB_LISTS.filter((name) => new Set(histories.map((each) => JSON.stringify(each[name]))).size > 1)
  return { ...histories[0], ...Object.fromEntries(disputed.map((name) => [name, undefined])) }
}
