import type { Claims } from '../claims.ts'
import {
  address,
  bytesUpTo,
  type Codec,
  data,
  type Field,
  fixedBytes,
  hash,
  listOf,
  quantity,
  recipient,
  struct,
} from '../rlp/codecs.ts'
import type { Coverage, Family, StateCoverage } from './family.ts'

/** Consensus allows 32 bytes; chains that keep seals and validator lists there use a few thousand. */
const MAX_EXTRA_DATA = 128 * 1024

const headerFields: Field[] = [
  ['parentHash', hash],
  ['sha3Uncles', hash],
  ['miner', address],
  ['stateRoot', hash],
  ['transactionsRoot', hash],
  ['receiptsRoot', hash],
  ['logsBloom', fixedBytes(256)],
  ['difficulty', quantity],
  ['number', quantity],
  ['gasLimit', quantity],
  ['gasUsed', quantity],
  ['timestamp', quantity],
  ['extraData', bytesUpTo(MAX_EXTRA_DATA)],
  ['mixHash', hash],
  ['nonce', fixedBytes(8)],
]

const forkFields: Field[] = [
  ['baseFeePerGas', quantity], // London
  ['withdrawalsRoot', hash], // Shanghai
  ['blobGasUsed', quantity], // Cancun
  ['excessBlobGas', quantity],
  ['parentBeaconBlockRoot', hash],
  ['requestsHash', hash], // Prague
  ['blockAccessListHash', hash, (header: Claims): unknown => header.blockAccessListHash ?? header.balHash], // Amsterdam
  ['slotNumber', quantity],
]

/** Some clients send only `v` on typed transactions, and some of those count it from 27. */
function findParity({ yParity, v }: Claims): unknown {
  return yParity ?? (v === '0x1b' ? '0x0' : v === '0x1c' ? '0x1' : v)
}

const chainId: Field = ['chainId', quantity]
const nonce: Field = ['nonce', quantity]
const gasPrice: Field = ['gasPrice', quantity]
export const input: Field = ['input', data, (transaction: Claims): unknown => transaction.input ?? transaction.data]
export const callFields: Field[] = [['gas', quantity], ['to', recipient], ['value', quantity], input]
export const accessTuple: Codec = struct([
  ['address', address],
  ['storageKeys', listOf(hash)],
])
const accessList: Field = ['accessList', listOf(accessTuple), (transaction: Claims) => transaction.accessList ?? []]
const curvePoint: Field[] = [
  ['r', quantity],
  ['s', quantity],
]
const signature: Field[] = [['yParity', quantity, findParity], ...curvePoint]
const dynamicFee: Field[] = [
  chainId,
  nonce,
  ['maxPriorityFeePerGas', quantity],
  ['maxFeePerGas', quantity],
  ...callFields,
  accessList,
]
export const authorization: Codec = struct([chainId, ['address', address], nonce, ...signature])

export const ethereum: Family = {
  name: 'ethereum',
  headerFields,
  forkFields,
  transactionTypes: new Map([
    [0, struct([nonce, gasPrice, ...callFields, ['v', quantity], ...curvePoint])],
    [1, struct([chainId, nonce, gasPrice, ...callFields, accessList, ...signature])],
    [2, struct([...dynamicFee, ...signature])],
    [3, struct([...dynamicFee, ['maxFeePerBlobGas', quantity], ['blobVersionedHashes', listOf(hash)], ...signature])],
    [4, struct([...dynamicFee, ['authorizationList', listOf(authorization)], ...signature])],
  ]),
  unhashedKeys: [],
  // Chains put their precompiles at the lowest addresses.
  evm: { ownPrecompiles: /^0x0{36}(?!0000)/ },
  maxUncles: 2,
  hasWithdrawals: true,
  hasPlainGasRatio: true,
  coverageOf: (): Coverage => 'all',
  stateCoverageOf: (): StateCoverage => 'all',
  hasWholeBloom: (): boolean => true,
}
