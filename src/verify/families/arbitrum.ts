// Arbitrum One, Nova and Orbit chains, from Nitro on.

import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import type { HeaderFields } from '../block-header.ts'
import type { Claims } from '../claims.ts'
import { address, type DecodedFields, data, type Field, hash, quantity, recipient, struct } from '../rlp/codecs.ts'
import { callFields, ethereum, input } from './ethereum.ts'
import type { Family } from './family.ts'

const ARBOS: Hex = '0x00000000000000000000000000000000000a4b05'
const RETRYABLE_PRECOMPILE: Hex = '0x000000000000000000000000000000000000006e'
const SUBMIT_RETRYABLE_SELECTOR = 'c9f95d32'
const WORD_DIGITS = 64

const chainId: Field = ['chainId', quantity]
const requestId: Field = ['requestId', hash]
const from: Field = ['from', address]
const nonce: Field = ['nonce', quantity]
const feeCap: Field = ['maxFeePerGas', quantity, (tx: Claims): unknown => tx.maxFeePerGas ?? tx.gasPrice]

const withGasPrice = (fields: DecodedFields): DecodedFields => ({ gasPrice: fields.maxFeePerGas })

/** For each type: its hashed fields, and what a node shows beyond them. */
const TYPES: readonly (readonly [number, readonly Field[], (fields: DecodedFields) => DecodedFields])[] = [
  // A deposit of ether
  [0x64, [chainId, requestId, from, ['to', address], ['value', quantity]], (): DecodedFields => ({})],
  // A call that an account made through L1
  [0x65, [chainId, from, nonce, ['gasPrice', quantity], ...callFields], (): DecodedFields => ({})],
  // A call that a contract made through L1
  [0x66, [chainId, requestId, from, feeCap, ...callFields], withGasPrice],
  // The redemption of a retryable ticket
  [
    0x68,
    [
      chainId,
      nonce,
      from,
      feeCap,
      ...callFields,
      ['ticketId', hash],
      ['refundTo', address],
      ['maxRefund', quantity],
      ['submissionFeeRefund', quantity],
    ],
    withGasPrice,
  ],
  // The submission of a retryable ticket
  [
    0x69,
    [
      chainId,
      requestId,
      from,
      ['l1BaseFee', quantity],
      ['depositValue', quantity],
      feeCap,
      ['gas', quantity],
      ['retryTo', recipient],
      ['retryValue', quantity],
      ['beneficiary', address],
      ['maxSubmissionFee', quantity],
      ['refundTo', address],
      ['retryData', data, ({ retryData }: Claims): unknown => retryData ?? '0x'],
    ],
    (fields: DecodedFields): DecodedFields => ({
      ...withGasPrice(fields),
      to: RETRYABLE_PRECOMPILE,
      input: submitRetryableCall(fields),
      retryTo: fields.retryTo ?? undefined,
    }),
  ],
  // ArbOS's own bookkeeping
  [0x6a, [chainId, input], (): DecodedFields => ({ from: ARBOS, to: ARBOS })],
]

/** Nodes show a submission as the ABI-encoded call that it stands for. */
function submitRetryableCall(fields: DecodedFields): Hex {
  const names =
    'requestId l1BaseFee depositValue retryValue maxFeePerGas gas maxSubmissionFee refundTo beneficiary retryTo'
  const head = names.split(' ').map((name) => (fields[name] as Hex | null) ?? '0x')
  const payload = (fields.retryData as Hex).slice(2)
  const words = [...head, toQuantity(32 * (head.length + 1)), toQuantity(payload.length / 2)]
  const padded = payload.padEnd(Math.ceil(payload.length / WORD_DIGITS) * WORD_DIGITS, '0')
  return `0x${SUBMIT_RETRYABLE_SELECTOR}${words.map((word) => word.slice(2).padStart(WORD_DIGITS, '0')).join('')}${padded}`
}

/** Nitro keeps its own header fields in `extraData` and `mixHash`. */
function impliedBy({ extraData, mixHash = '0x' }: HeaderFields): { block: DecodedFields; receipt: DecodedFields } {
  const uint64At = (byte: number): Hex => toQuantity(BigInt(`0x${mixHash.slice(2 + 2 * byte, 18 + 2 * byte)}`))
  const l1BlockNumber = uint64At(8)
  return { block: { l1BlockNumber, sendCount: uint64At(0), sendRoot: extraData }, receipt: { l1BlockNumber } }
}

export const arbitrum: Family = {
  ...ethereum,
  name: 'arbitrum',
  evm: undefined,
  transactionTypes: new Map([
    ...ethereum.transactionTypes,
    ...TYPES.map(([type, fields]) => [type, struct(fields)] as const),
  ]),
  unsignedTypes: new Map(TYPES.map(([type, , shown]) => [type, shown])),
  unhashedKeys: ['l1BlockNumber', 'sendCount', 'sendRoot', 'gasUsedForL1', 'timeboosted'],
  hasPlainGasRatio: false,
  historyWindow: 393_168,
  impliedBy,
  extras: {
    replies: ['receipts'],
    // Whether tips are charged depends on the chain's settings, which no header shows.
    isVoted: (key: string, { type }: Claims): boolean =>
      key === 'effectiveGasPrice' || (key === 'contractAddress' && TYPES.some(([known]) => known === Number(type))),
    isEssential: (key: string): boolean => ['gasUsedForL1', 'effectiveGasPrice', 'contractAddress'].includes(key),
  },
}
