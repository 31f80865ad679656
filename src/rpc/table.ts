import type { Assurance } from '../quorum/assured.ts'
import type { Method } from './method.ts'
import * as blocks from './methods/blocks.ts'
import * as calls from './methods/calls.ts'
import * as events from './methods/events.ts'
import * as fees from './methods/fees.ts'
import * as local from './methods/local.ts'
import { getLogs } from './methods/logs.ts'
import { sendRawTransaction, sendRawTransactionSync } from './methods/send.ts'
import * as state from './methods/state.ts'
import * as transactions from './methods/transactions.ts'
import { blockHash, blockNumber } from './params.ts'

export interface MethodEntry {
  readonly run: Method
  /** The best that its answers can be. It only lets `minAssurance` refuse early, and labels nothing. */
  readonly assurance: Assurance
}

// To add a method, write its handler in `methods/`, and list it here under the best label that it can earn.
const PROVEN: Record<string, Method> = {
  debug_getRawBlock: blocks.getRawBlock,
  debug_getRawHeader: blocks.getRawHeader,
  debug_getRawReceipts: blocks.getRawReceipts,
  debug_getRawTransaction: transactions.getRawTransaction,
  eth_accounts: local.accounts,
  eth_blockNumber: local.headNumber,
  eth_call: calls.ethCall,
  eth_chainId: local.ethChainId,
  eth_createAccessList: calls.createAccessList,
  eth_estimateGas: fees.estimateGas,
  eth_getBalance: state.getBalance,
  eth_getBlockAccessList: blocks.getBlockAccessList,
  eth_getBlockByHash: blocks.getBlock(blockHash),
  eth_getBlockByNumber: blocks.getBlock(blockNumber),
  eth_getBlockReceipts: blocks.getBlockReceipts,
  eth_getBlockTransactionCountByHash: blocks.getBlockTransactionCount(blockHash),
  eth_getBlockTransactionCountByNumber: blocks.getBlockTransactionCount(blockNumber),
  eth_getCode: state.getCode,
  eth_getFilterChanges: events.getFilterChanges,
  eth_getFilterLogs: events.getFilterLogs,
  eth_getLogs: getLogs,
  eth_getProof: state.getProof,
  eth_getRawTransactionByHash: transactions.getRawTransaction,
  eth_getStorageAt: state.getStorageAt,
  eth_getStorageValues: state.getStorageValues,
  eth_getTransactionByBlockHashAndIndex: transactions.getTransactionByIndex(blockHash),
  eth_getTransactionByBlockNumberAndIndex: transactions.getTransactionByIndex(blockNumber),
  eth_getTransactionByHash: transactions.getTransactionByHash,
  eth_getTransactionCount: state.getTransactionCount,
  eth_getTransactionReceipt: transactions.getTransactionReceipt,
  eth_getUncleByBlockHashAndIndex: blocks.getUncle(blockHash),
  eth_getUncleByBlockNumberAndIndex: blocks.getUncle(blockNumber),
  eth_getUncleCountByBlockHash: blocks.getUncleCount(blockHash),
  eth_getUncleCountByBlockNumber: blocks.getUncleCount(blockNumber),
  eth_newBlockFilter: events.newBlockFilter,
  eth_newFilter: events.newFilter,
  eth_sendRawTransaction: sendRawTransaction,
  eth_sendRawTransactionSync: sendRawTransactionSync,
  eth_subscribe: events.subscribe,
  eth_syncing: local.syncing,
  eth_uninstallFilter: events.uninstallFilter,
  eth_unsubscribe: events.unsubscribe,
  net_listening: local.listening,
  net_peerCount: local.peerCount,
  net_version: local.networkId,
  web3_clientVersion: local.clientVersion,
  web3_sha3: local.sha3,
}

const AGREED: Record<string, Method> = {
  debug_traceBlockByHash: calls.debugTraceBlock(blockHash),
  debug_traceBlockByNumber: calls.debugTraceBlock(blockNumber),
  debug_traceCall: calls.debugTraceCall,
  debug_traceTransaction: calls.traceTransaction('debug_traceTransaction'),
  eth_config: calls.ethConfig,
  eth_feeHistory: fees.feeHistory,
  eth_simulateV1: calls.simulate,
  trace_block: calls.traceBlock('trace_block'),
  trace_call: calls.traceCall,
  trace_callMany: calls.traceCallMany,
  trace_filter: calls.traceFilter,
  trace_get: calls.traceTransaction('trace_get'),
  trace_replayBlockTransactions: calls.traceBlock('trace_replayBlockTransactions'),
  trace_replayTransaction: calls.traceTransaction('trace_replayTransaction'),
  trace_transaction: calls.traceTransaction('trace_transaction'),
}

const ESTIMATED: Record<string, Method> = {
  eth_baseFee: fees.suggestFee('eth_baseFee'),
  eth_blobBaseFee: fees.suggestFee('eth_blobBaseFee'),
  eth_gasPrice: fees.suggestFee('eth_gasPrice'),
  eth_maxPriorityFeePerGas: fees.suggestFee('eth_maxPriorityFeePerGas'),
}

function entries(assurance: Assurance, methods: Record<string, Method>): [string, MethodEntry][] {
  return Object.entries(methods).map(([name, run]) => [name, { run, assurance }])
}

/** A method that is neither here nor added by the configuration is never forwarded. */
export const METHODS: ReadonlyMap<string, MethodEntry> = new Map([
  ...entries('proven', PROVEN),
  ...entries('agreed', AGREED),
  ...entries('estimated', ESTIMATED),
])
