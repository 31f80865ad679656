// For every method in the table, parameters that get a result from the chain of scenes.ts.
import { bytesToHex, keccak256, pad } from 'viem'
import { at } from '../families/forge.ts'
import { signTransaction } from '../support/chain/transaction.ts'
import { type Method, RpcError } from '../support/provider.ts'
import { TOKEN, TRANSFER } from '../support/world.ts'
import { CALL, CONTRACT, ethereum, ethereumMethods } from './scenes.ts'

const { hash, number, transactions } = at(ethereum, 2).block
const mined = transactions[2]?.hash
const setting = { chainId: 1, fork: 'prague', baseFee: 1n, defaultNonce: 0 } as const
const raw = bytesToHex((await signTransaction({}, setting)).envelope)
const pinned = { blockHash: hash, requireCanonical: true }
const filter = { fromBlock: '0x1', toBlock: 'latest', address: [TOKEN], topics: [[TRANSFER], null] }
const overrides = { [CONTRACT]: { balance: '0x1' } }
const tracer = { tracer: 'callTracer' }

/** Stands for the id of a filter that exists. */
export const FILTER_ID = '<filter>'

const groups: [methods: string, ...params: unknown[]][] = [
  ['eth_accounts eth_blockNumber eth_chainId eth_syncing eth_config eth_newBlockFilter web3_clientVersion'],
  ['net_listening net_peerCount net_version eth_baseFee eth_blobBaseFee eth_gasPrice eth_maxPriorityFeePerGas'],
  [
    'debug_getRawBlock debug_getRawHeader debug_getRawReceipts eth_getBlockReceipts eth_getBlockAccessList trace_block',
    pinned,
  ],
  ['debug_getRawTransaction eth_getRawTransactionByHash eth_getTransactionByHash eth_getTransactionReceipt', mined],
  ['eth_getBalance eth_getCode eth_getTransactionCount', CONTRACT, { blockNumber: number }],
  ['eth_getBlockByHash', hash, true],
  ['eth_getBlockByNumber', number, false],
  ['eth_getBlockTransactionCountByHash eth_getUncleCountByBlockHash', hash],
  ['eth_getBlockTransactionCountByNumber eth_getUncleCountByBlockNumber', number],
  ['eth_getTransactionByBlockHashAndIndex eth_getUncleByBlockHashAndIndex', hash, '0x0'],
  ['eth_getTransactionByBlockNumberAndIndex eth_getUncleByBlockNumberAndIndex', number, '0x0'],
  ['eth_getFilterChanges eth_getFilterLogs', FILTER_ID],
  ['eth_uninstallFilter eth_unsubscribe', '0x1'],
  ['eth_getLogs eth_newFilter', filter],
  ['eth_subscribe', 'logs', { address: TOKEN, topics: [TRANSFER] }],
  ['eth_getProof', CONTRACT, ['0x1', pad('0x2')], 'latest'],
  ['eth_getStorageAt', CONTRACT, '0x1', 'safe'],
  ['eth_getStorageValues', { [CONTRACT]: [pad('0x1')] }, 'finalized'],
  ['eth_sendRawTransaction web3_sha3', raw],
  ['eth_sendRawTransactionSync', raw, 5],
  ['debug_traceBlockByHash', hash, tracer],
  ['debug_traceBlockByNumber', number, tracer],
  ['debug_traceCall', CALL, 'latest', tracer],
  ['debug_traceTransaction', mined, tracer],
  ['eth_call eth_createAccessList eth_estimateGas', CALL, 'latest', overrides],
  ['eth_feeHistory', '0x2', number, [10, 90]],
  ['eth_simulateV1', { blockStateCalls: [{ calls: [CALL] }] }, 'latest'],
  ['trace_call', CALL, ['trace'], 'latest'],
  ['trace_callMany', [[CALL, ['trace']]], 'latest'],
  ['trace_filter', { fromBlock: '0x1', toBlock: number, toAddress: [CONTRACT] }],
  ['trace_get', mined, ['0x0']],
  ['trace_replayBlockTransactions', number, ['trace']],
  ['trace_replayTransaction', mined, ['trace']],
  ['trace_transaction', mined],
]

export const VALID_CALLS = groups.flatMap(([methods, ...params]) =>
  methods.split(' ').map((method) => ({ method, params })),
)

/** As real nodes do, it quotes what the client got wrong. */
function judgingCall(answer: unknown): Method {
  return ({ to }) => {
    if (to === CONTRACT) return answer
    throw new RpcError(-32602, `invalid argument 0: ${JSON.stringify(to)} is not an address`)
  }
}

export const nodeMethods: Record<string, Method> = {
  ...Object.fromEntries(
    VALID_CALLS.filter(({ method }) => /trace|simulate|config/.test(method)).map(({ method }) => [method, () => [{}]]),
  ),
  ...Object.fromEntries(
    ['baseFee', 'blobBaseFee', 'gasPrice', 'maxPriorityFeePerGas'].map((fee) => [`eth_${fee}`, () => '0x7']),
  ),
  ...ethereumMethods,
  eth_call: judgingCall('0x01'),
  eth_estimateGas: judgingCall('0x5208'),
  eth_sendRawTransaction: (sent) => keccak256(sent),
}
