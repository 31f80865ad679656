// Chains whose nodes answer every method, and what a client may ask about each.
import { type Hex, numberToHex, pad } from 'viem'
import {
  arbitrumChain,
  novelHeaderChain,
  novelTypeChain,
  opaqueChain,
  opChain,
  polygonChain,
  UNKNOWN_ID,
  unrootedChain,
} from '../families/chains.ts'
import { at } from '../families/forge.ts'
import { addressOf, bytesOf, hashOf, type MadeBlock, makeChain, transactionTypesOf } from '../support/chain.ts'
import type { Method } from '../support/provider.ts'
import type { Json } from '../support/proxy.ts'
import { makeState } from '../support/state.ts'
import { busy, TOKEN } from '../support/world.ts'

export const [CONTRACT, NOBODY] = [addressOf('contract'), addressOf('nobody')]
/** Returns its slot 0. */
const READER = addressOf('reader')
export const CALL = { from: addressOf(1), to: READER, data: '0x1234', value: '0x1' }

const twenty = Array.from({ length: 20 }, (_, index) => index)
export const state = await makeState({
  ...Object.fromEntries(twenty.map((index) => [addressOf(index), { balance: 1n }])),
  [READER]: { nonce: 1n, code: '0x60005460005260206000f3', storage: { 0: 42n } },
  [CONTRACT]: {
    balance: 7n,
    nonce: 1n,
    code: bytesOf('code', 40),
    storage: Object.fromEntries(twenty.map((slot) => [slot, BigInt(slot + 100)])),
  },
})

const everything = {
  uncles: 1,
  withdrawals: 2,
  transactions: [
    ...transactionTypesOf('prague').map((type) => ({
      type,
      sender: type,
      input: bytesOf(type, 4),
      logs: [{ address: TOKEN, topics: [hashOf(type)], data: bytesOf(type, 32) }],
    })),
    { sender: 9, to: null, failed: true },
  ],
}

/** Mainnet's id, so that the blob gas price is derived. Block 2 has a bit of everything, and is final. */
export const ethereum = await makeChain({
  chainId: 1,
  length: 22,
  stateRoot: state.stateRoot,
  contents: (number) => (number === 2 ? everything : number === 3 ? busy(number) : {}),
})

export const ethereumMethods: Record<string, Method> = {
  ...state.methods,
  eth_call: () => pad('0x2a'),
  eth_createAccessList: () => ({ accessList: [{ address: CONTRACT, storageKeys: [pad('0x1')] }], gasUsed: '0x5208' }),
  debug_traceCall: () => ({ ...CALL, type: 'CALL', gasUsed: '0x5208', calls: [{ ...CALL, type: 'STATICCALL' }] }),
  eth_feeHistory: (count: Hex, newest: Hex, percentiles: number[]) => {
    const blocks = ethereum.slice(Number(newest) - Number(count) + 1, Number(newest) + 1).map(({ block }) => block)
    return {
      oldestBlock: blocks[0]?.number,
      reward: blocks.map(() => percentiles.map((_, index) => numberToHex(index + 1))),
      baseFeePerGas: [...blocks.map(({ baseFeePerGas }) => baseFeePerGas), '0x9'],
      gasUsedRatio: blocks.map(({ gasUsed, gasLimit }) => Number(gasUsed) / Number(gasLimit)),
      baseFeePerBlobGas: [...blocks.map(() => '0x1'), '0x2'],
      blobGasUsedRatio: blocks.map(() => 0.5),
    }
  },
}

export interface Scene {
  name: string
  chain: readonly MadeBlock[]
  request: [method: string, ...params: unknown[]]
  /** The replies that the answer is made from: a method, or `body`, `header` or `tip` for the ways to get a block. */
  source: string
  settings?: object
  /** What is left of the answer's guarantee when a quorum lies about the source. Absent if nothing is. */
  provenPart?: ((result: Json, truth: Json) => unknown) | undefined
}

const whole = (result: Json) => result

export function without(...keys: string[]): (result: Json) => Json {
  return (result) => JSON.parse(JSON.stringify(result, (key, value) => (keys.includes(key) ? undefined : value)))
}

function scenesOf(name: string, chain: readonly MadeBlock[], provenPart?: Scene['provenPart']) {
  return (sources: string[], ...request: Scene['request']): Scene[] =>
    sources.map((source) => ({
      name: `${name} ${request[0]} from ${source}`,
      chain,
      request,
      source,
      provenPart: source === 'header' || source === 'tip' ? undefined : provenPart,
    }))
}

function blockScenes(name: string, chain: readonly MadeBlock[], number: number, provenPart?: Scene['provenPart']) {
  const { block } = at(chain, number)
  const [first, last] = [block.transactions[0]?.hash, block.transactions.at(-1)?.hash]
  const scenes = scenesOf(name, chain, provenPart)
  // Polygon's blocks are proven in part, so their receipts are fetched whole.
  const byBlock = provenPart || name.startsWith('Polygon')
  return [
    ...scenes(['body', 'header'], 'eth_getBlockByNumber', block.number, true),
    ...scenes(['body', 'eth_getBlockReceipts'], 'eth_getBlockReceipts', block.number),
    ...scenes([byBlock ? 'eth_getBlockReceipts' : 'eth_getLogs'], 'eth_getLogs', { blockHash: block.hash }),
    ...scenes(['eth_getTransactionByHash'], 'eth_getTransactionByHash', first),
    ...scenes(
      ['eth_getTransactionByHash', byBlock ? 'eth_getBlockReceipts' : 'eth_getTransactionReceipt'],
      'eth_getTransactionReceipt',
      last,
    ),
    ...scenes(['tip'], 'eth_getBlockByNumber', 'latest', false),
  ]
}

/** Off Ethereum, a quorum decides the fields that docs/chains.md lists, and any key that the family does not know. */
function lessVoted(isVoted: (key: string, item: Json) => boolean) {
  return function provenPart(result: Json, truth: Json): Json {
    if (Array.isArray(result)) return result.map((item, index) => provenPart(item, truth[index]))
    if (result.transactions) return { ...result, transactions: provenPart(result.transactions, truth.transactions) }
    if (!truth?.type) return result
    return Object.fromEntries(
      Object.entries(result).filter(([key]) => Object.hasOwn(truth, key) && !isVoted(key, truth)),
    )
  }
}

const provenOnOp = lessVoted((key, { type, logs }) =>
  logs ? /^(l1|operatorFee|daFootprint|blobGasUsed)/.test(key) : type === '0x7e' && /^(nonce|deposit)/.test(key),
)
const provenOnArbitrum = lessVoted(
  (key, { type }) =>
    /^(gasUsedForL1|timeboosted|effectiveGasPrice)$/.test(key) || (key === 'contractAddress' && Number(type) >= 0x64),
)
const provenFees = ({ oldestBlock, baseFeePerGas, gasUsedRatio }: Json) => [
  oldestBlock,
  baseFeePerGas.slice(0, -1),
  gasUsedRatio,
]

const proven = scenesOf('Ethereum', ethereum, whole)
const agreed = scenesOf('Ethereum', ethereum)
const polygon = await polygonChain('since PIP-74')

const unknownState = await makeChain({ chainId: UNKNOWN_ID, length: 2, stateRoot: state.stateRoot })

/** Chains that are voted on, by their family or for a form that it lacks. Voted receipts need no body. */
export const VOTED_SCENES: Scene[] = [
  ...blockScenes('opaque', await opaqueChain(), 2),
  ...blockScenes('a new type', await novelTypeChain(8453), 2),
  ...blockScenes('a new header field', await novelHeaderChain(UNKNOWN_ID), 2),
  ...blockScenes('an unlisted OP Stack chain', await opChain('Jovian', { chainId: UNKNOWN_ID }), 2),
  ...blockScenes('HyperEVM', await unrootedChain(999), 16),
  ...scenesOf('an unknown chain', unknownState)(
    ['eth_getProof', 'eth_getBalance'],
    'eth_getBalance',
    CONTRACT,
    'latest',
  ),
].filter(({ name }) => !name.endsWith('eth_getBlockReceipts from body'))

export const SCENES: Scene[] = [
  ...blockScenes('Ethereum', ethereum, 2, whole),
  ...proven(['eth_getUncleByBlockHashAndIndex'], 'eth_getUncleByBlockHashAndIndex', at(ethereum, 2).block.hash, '0x0'),
  ...proven(['eth_getProof'], 'eth_getProof', CONTRACT, ['0x1', '0x999'], 'latest'),
  ...proven(['eth_getProof'], 'eth_getBalance', NOBODY, 'latest'),
  ...proven(['eth_getProof'], 'eth_getStorageAt', CONTRACT, '0x2', 'latest'),
  ...proven(['eth_getProof', 'eth_getCode'], 'eth_getCode', CONTRACT, 'latest'),
  ...agreed(['eth_getLogs'], 'eth_getLogs', { fromBlock: '0x0', toBlock: '0x15', address: TOKEN }),
  ...proven(['eth_getProof', 'eth_getCode', 'eth_createAccessList'], 'eth_call', CALL, 'latest'),
  ...['eth_call', 'eth_createAccessList']
    .flatMap((method) => agreed([method], method, CALL, 'latest'))
    .map((scene) => ({ ...scene, settings: { calls: 'vote' } })),
  ...agreed(['debug_traceCall'], 'debug_traceCall', CALL, 'latest'),
  ...scenesOf('Ethereum', ethereum, provenFees)(['eth_feeHistory'], 'eth_feeHistory', '0x2', '0x3', [10, 90]),
  ...blockScenes('OP Stack', await opChain('Jovian'), 2, provenOnOp),
  ...blockScenes('Arbitrum', await arbitrumChain(), 2, provenOnArbitrum),
  ...blockScenes(
    'Polygon',
    polygon,
    17,
    lessVoted(() => false),
  ),
  ...blockScenes('Polygon with a state sync', polygon, 16),
  ...blockScenes('Polygon with an unrooted state sync', await polygonChain('before PIP-74'), 16),
]
