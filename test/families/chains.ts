// A short chain of each family.
import {
  concatHex,
  encodeFunctionData,
  type Hex,
  keccak256,
  numberToHex,
  parseAbi,
  stringToHex,
  zeroAddress,
  zeroHash,
} from 'viem'
import { referenceBloom } from '../support/chain/reference.ts'
import { addressOf, bytesOf, hashOf, type MadeBlock } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { BASE_FEE, forge, type Item, LOG, NO_SIGNATURE, type Recipe, signed, unsigned } from './forge.ts'

const from = addressOf('on L1')
const to = addressOf('on L2')

export const OP_FORKS = ['Bedrock', 'Regolith', 'Canyon', 'Jovian'] as const

/** Each block: the L1 attributes, a deposit that mints and creates, and a signed transaction. */
export function opChain(upgrade: (typeof OP_FORKS)[number], more: Partial<Recipe> = {}): Promise<MadeBlock[]> {
  const era = OP_FORKS.indexOf(upgrade)
  const chainId = more.chainId ?? 8453
  const deposit = (number: number, recipient: Hex | null, mint: bigint): Item => {
    const sourceHash = hashOf(`source ${number} ${mint}`)
    const isSystemTx = era === 0 && mint === 0n
    const nonce = numberToHex(era === 0 ? 0 : number + 40)
    const version = era >= 2 && { depositReceiptVersion: '0x1' }
    const hashed = [sourceHash, from, recipient ?? '0x', mint, 5n, 90_000n, isSystemTx ? 1n : 0n, '0x6000']
    const shown = {
      sourceHash,
      from,
      to: recipient,
      mint: numberToHex(mint),
      value: '0x5',
      gas: '0x15f90',
      input: '0x6000',
    }
    return {
      ...unsigned(0x7e, hashed, { ...shown, nonce, ...version, ...(isSystemTx && { isSystemTx }) }),
      logs: [LOG],
      receipt: { ...(era >= 1 && { depositNonce: nonce }), ...version },
      trailer: version ? [BigInt(nonce), 1n] : [],
    }
  }
  const fees = {
    ...{ l1Fee: '0x1234', l1GasPrice: '0x77', l1GasUsed: '0x640' },
    ...(era < 3
      ? { l1FeeScalar: '1' }
      : { operatorFeeScalar: '0x9', operatorFeeConstant: '0x3', daFootprintGasScalar: '0x190', blobGasUsed: '0x9c40' }),
  }
  return forge({
    chainId,
    fork: (['london', 'london', 'shanghai', 'prague'] as const)[era] as Recipe['fork'],
    header: era === 3 ? { withdrawalsRoot: hashOf('message passer'), blobGasUsed: '0x9c40' } : {},
    items: async (number) => [deposit(number, to, 0n), deposit(number, null, 9n), await signed(chainId, number, fees)],
    ...more,
  })
}

const ARBOS = '0x00000000000000000000000000000000000a4b05'
const RETRYABLES = '0x000000000000000000000000000000000000006e'
const SUBMIT = parseAbi([
  'function submitRetryable(bytes32, uint256, uint256, uint256, uint256, uint64, uint256, address, address, address, bytes)',
])

/** Every number differs from the others, so that two fields in each other's place would show. */
function arbitrumItems(chainId: number, number: number): Item[] {
  const requestId = hashOf(`request ${number}`)
  const [refundTo, beneficiary] = [addressOf('refund'), addressOf('beneficiary')]
  const make = (type: number, hashed: Json[], shown: object) =>
    unsigned(type, [chainId, ...hashed], { chainId: numberToHex(chainId), from, ...shown })
  const call = { gasPrice: '0x2', gas: '0x3', to, value: '0x4', input: '0xabcd' }
  const capped = { ...call, maxFeePerGas: '0x2' }
  const submit = (retryTo: Hex | undefined, retryData: Hex) => {
    const args = [requestId, 5n, 6n, 4n, 2n, 3n, 7n, refundTo, beneficiary, retryTo ?? zeroAddress, retryData] as const
    return make(0x69, [requestId, from, 5, 6, 2, 3, retryTo ?? '0x', 4, beneficiary, 7, refundTo, retryData], {
      ...{ ...capped, to: RETRYABLES, value: '0x0', input: encodeFunctionData({ abi: SUBMIT, args }) },
      ...{ requestId, l1BaseFee: '0x5', depositValue: '0x6', retryTo, retryValue: '0x4', retryData },
      ...{ beneficiary, maxSubmissionFee: '0x7', refundTo },
    })
  }
  const input = bytesOf(number, 36)
  return [
    make(0x6a, [input], { from: ARBOS, to: ARBOS, input }),
    make(0x64, [requestId, from, to, 4], { requestId, to, value: '0x4' }),
    make(0x65, [from, number, 2, 3, to, 4, '0xabcd'], { ...call, nonce: numberToHex(number) }),
    {
      ...make(0x66, [requestId, from, 2, 3, '0x', 4, '0xabcd'], { ...capped, requestId, to: null }),
      receipt: { contractAddress: addressOf('made with a nonce that only the state has') },
    },
    make(0x68, [1, from, 2, 3, to, 4, '0xabcd', requestId, refundTo, 8, 9], {
      ...{ ...capped, nonce: '0x1', ticketId: requestId, refundTo, maxRefund: '0x8', submissionFeeRefund: '0x9' },
    }),
    submit(to, bytesOf('retry', 37)),
    submit(undefined, '0x'),
  ]
}

export function arbitrumChain(more: Partial<Recipe> = {}): Promise<MadeBlock[]> {
  const chainId = more.chainId ?? 42170
  const [sendRoot, l1BlockNumber] = [hashOf('sends'), '0x1234']
  const fees = { effectiveGasPrice: numberToHex(BASE_FEE), gasUsedForL1: '0x10', timeboosted: false, l1BlockNumber }
  return forge({
    chainId,
    fork: 'london',
    header: {
      extraData: sendRoot,
      mixHash: concatHex([7, 0x1234, 40, 0].map((part) => numberToHex(part, { size: 8 }))),
    },
    shown: { sendRoot, sendCount: '0x7', l1BlockNumber },
    items: async (number) =>
      [...arbitrumItems(chainId, number), await signed(chainId, number)].map((item) => ({
        ...item,
        receipt: { ...fees, ...item.receipt },
      })),
    ...more,
  })
}

export const SYNC_LOG = {
  address: addressOf('state receiver'),
  topics: [hashOf('StateCommitted')],
  data: '0x02' as Hex,
}
const NOBODY = { ...NO_SIGNATURE, from: zeroAddress, to: zeroAddress }

/** Blocks 14 to 18, of two signed transactions each. Block 16 starts a sprint. */
export async function polygonChain(sync: 'before PIP-74' | 'since PIP-74' | 'none'): Promise<MadeBlock[]> {
  const rooted = { ...unsigned(0x7f, [[1, SYNC_LOG.address, '0x02', zeroHash]], NOBODY), logs: [SYNC_LOG] }
  const items = async (number: number) => [
    await signed(80002, 2 * number),
    await signed(80002, 2 * number + 1),
    ...(number === 16 && sync === 'since PIP-74' ? [rooted] : []),
  ]
  const chain = await forge({ chainId: 80002, fork: 'london', first: 14, length: 5, items })
  if (sync === 'before PIP-74') appendUnrootedSync(chain[2] as MadeBlock)
  return chain
}

function appendUnrootedSync({ block, receipts }: MadeBlock): void {
  const height = numberToHex(Number(block.number), { size: 8 })
  const hash = keccak256(concatHex([stringToHex('matic-bor-receipt-'), height, block.hash]))
  const index = numberToHex(receipts.length)
  const place = { blockHash: block.hash, blockNumber: block.number, transactionIndex: index }
  const log = {
    ...SYNC_LOG,
    ...place,
    blockTimestamp: block.timestamp,
    transactionHash: hash,
    logIndex: index,
    removed: false,
  }
  block.transactions.push({ ...NOBODY, ...place, type: '0x0', hash } as Json)
  receipts.push({
    ...{ ...place, transactionHash: hash, type: '0x0', from: zeroAddress, to: zeroAddress, contractAddress: null },
    ...{ status: '0x1', gasUsed: '0x0', cumulativeGasUsed: '0x0', logs: [log], logsBloom: referenceBloom([log]) },
  } as Json)
}

/** No hash or root holds, the bloom is empty, and one transaction has a type that no family knows. */
export async function opaqueChain(
  more: Partial<Recipe> = {},
  branch: (number: number) => string = () => '',
): Promise<MadeBlock[]> {
  const chainId = more.chainId ?? 324
  const chain = await forge({
    chainId,
    fork: 'london',
    length: 6,
    header: { transactionsRoot: zeroHash, receiptsRoot: zeroHash, logsBloom: referenceBloom([]) },
    shown: { l1BatchNumber: '0x5' },
    items: async (number) => [
      { ...unsigned(0x71, [number, branch(number)], { from, to }), logs: [LOG] },
      await signed(chainId, number, { l1Fee: '0x1234' }),
    ],
    ...more,
  })
  const rename = (text: string, { block }: MadeBlock) =>
    text.replaceAll(block.hash, hashOf(block.number + branch(Number(block.number))))
  return JSON.parse(chain.reduce(rename, JSON.stringify(chain)))
}

/** An id that viem does not list. */
export const UNKNOWN_ID = 987_654

/** Each block has a signed transaction, and then one of a type that no family knows. */
export function novelTypeChain(chainId: number, more: Partial<Recipe> = {}): Promise<MadeBlock[]> {
  const novel = (number: number) => ({ ...unsigned(0x5b, [number, from, to], { from, to, payer: from }), logs: [LOG] })
  return forge({
    chainId,
    fork: 'london',
    items: async (number) => [await signed(chainId, number), novel(number)],
    ...more,
  })
}

/** Ordinary transactions, under a header that hashes one more field. */
export function novelHeaderChain(chainId: number, more: Partial<Recipe> = {}): Promise<MadeBlock[]> {
  const items = async (number: number) => [await signed(chainId, number)]
  return forge({ chainId, fork: 'prague', appended: { validatorsRoot: hashOf('validators') }, items, ...more })
}

/** Block 16 ends with a transaction and a log that no root or bloom covers. */
export async function unrootedChain(chainId: number, count = 2, more: Partial<Recipe> = {}): Promise<MadeBlock[]> {
  const items = (number: number) =>
    Promise.all([0, 1].slice(0, count).map((index) => signed(chainId, 2 * number + index)))
  const chain = await forge({ chainId, fork: 'london', first: 14, length: 5, items, ...more })
  appendUnrootedSync(chain[2] as MadeBlock)
  return chain
}
