// OP Mainnet, Base and the other OP Stack chains, from Bedrock to Lagoon, and Base's Denim.
import { fromHex, type Hex, toHex, toQuantity, ZERO_ADDRESS } from '../../runtime/bytes.ts'
import type { BlockHeader } from '../block-header.ts'
import { asRecord, type Claims, isAbsent } from '../claims.ts'
import {
  address,
  type Codec,
  type DecodedFields,
  data,
  flag,
  hash,
  normalize,
  quantity,
  recipient,
  struct,
} from '../rlp/codecs.ts'
import { type EncodedList, itemAt } from '../rlp/encoded-list.ts'
import type { RlpReader } from '../rlp/reader.ts'
import type { RlpWriter } from '../rlp/writer.ts'
import { envelopeType, openEnvelope } from '../transaction.ts'
import { ethereum, input } from './ethereum.ts'
import type { Family } from './family.ts'

const DEPOSIT = 0x7e
/** From Lagoon on, a block may end with one of these. It lists the gas that was refunded. */
const POST_EXEC = 0x7d
const DEPOSITOR: Hex = '0xdeaddeaddeaddeaddeaddeaddeaddeaddead0001'
const BASE_TIME: Hex = '0x4200000000000000000000000000000000000030'
/** `setTimestampMillisPart(uint16)` and its argument. */
const SET_MILLISECONDS = /^0x86bdf394(0{60}[\da-f]{4})$/
const OPERATOR_FEE: readonly string[] = ['operatorFeeScalar', 'operatorFeeConstant']

const deposit: Codec<DecodedFields> = struct([
  ['sourceHash', hash],
  ['from', address],
  ['to', recipient],
  ['mint', quantity, ({ mint }: Claims): unknown => mint ?? 0],
  ['value', quantity],
  ['gas', quantity],
  ['isSystemTx', flag],
  input,
])

/** Its `input` is RLP already, and is hashed as it is. */
const postExec: Codec<DecodedFields> = {
  names: ['input'],
  write: (writer: RlpWriter, json: unknown): void =>
    writer.raw(fromHex(normalize(data, asRecord(json).input, 'input'))),
  read: ({ bytes, at }: RlpReader): DecodedFields => ({ input: toHex(bytes, at) }),
}

/** Nodes leave out even the placeholders that they give other unsigned transactions. */
function shownOfPostExec(): DecodedFields {
  return { from: ZERO_ADDRESS, nonce: undefined, gasPrice: undefined, v: undefined, r: undefined, s: undefined }
}

/** From Denim on, the second transaction of a Base block sets its milliseconds. No user can send from `DEPOSITOR`. */
function timestampMsOf({ timestamp }: BlockHeader, transactions: EncodedList): Hex | undefined {
  const envelope = transactions.ends.length > 1 && itemAt(transactions, 1)
  if (!envelope || envelopeType(envelope) !== DEPOSIT) return undefined
  const { from, to, input } = deposit.read(openEnvelope(envelope))
  const [, milliseconds] = (from === DEPOSITOR && to === BASE_TIME && SET_MILLISECONDS.exec(input as Hex)) || []
  return milliseconds ? toQuantity(1000 * timestamp + Number.parseInt(milliseconds, 16)) : undefined
}

function isDeposit({ type }: Claims): boolean {
  return Number(type) === DEPOSIT
}

/** A deposit's nonce is in no transaction root, and before Canyon in no root at all. */
function isVoted(key: string, item: Claims): boolean {
  // From Jovian on, `blobGasUsed` is a data-availability footprint.
  if (key === 'blobGasUsed') return true
  // The transaction has no recipient, and the specification does not say what its receipt shows.
  if (Number(item.type) === POST_EXEC) return key === 'to'
  if (!isDeposit(item)) return false
  return key === 'nonce' || (key === 'contractAddress' && isAbsent(item.depositReceiptVersion))
}

/** What a fee cannot be added up without. Some clients leave out an operator fee of zero. */
function isEssential(key: string, item: Claims): boolean {
  if (isDeposit(item)) return key === 'nonce' || key === 'contractAddress'
  return key === 'l1Fee' || (OPERATOR_FEE.includes(key) && Number(item[key]) > 0)
}

export const opStack: Family = {
  ...ethereum,
  name: 'op-stack',
  transactionTypes: new Map([...ethereum.transactionTypes, [DEPOSIT, deposit], [POST_EXEC, postExec]]),
  unsignedTypes: new Map([
    [DEPOSIT, (): DecodedFields => ({})],
    [POST_EXEC, shownOfPostExec],
  ]),
  receiptTrailers: new Map([
    [
      DEPOSIT,
      [
        ['depositNonce', quantity],
        ['depositReceiptVersion', quantity],
      ],
    ],
  ]),
  unhashedKeys: `timestampMs blockTimestampMs depositNonce depositReceiptVersion l1Fee l1FeeScalar l1GasPrice l1GasUsed
    l1BaseFeeScalar l1BlobBaseFee l1BlobBaseFeeScalar operatorFeeScalar operatorFeeConstant daFootprintGasScalar
    opGasRefund`.split(/\s+/),
  timestampMsOf,
  // Lagoon, on testnets and on mainnets.
  forkTimes: [1_796_918_401, 1_799_683_201],
  // Karst's limit on a pairing is the lowest.
  evm: { ...ethereum.evm, maxPrecompileInput: 57_600, hasExtraFees: true, blobGasPrice: '0x1' },
  // From Isthmus on, `withdrawalsRoot` is the storage root of the message passer.
  hasWithdrawals: false,
  extras: {
    replies: ['transactions', 'receipts'],
    isVoted,
    isEssential,
  },
}
