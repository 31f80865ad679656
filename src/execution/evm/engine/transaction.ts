// One run of a transaction, as Geth's `core/state_transition.go` does it for a call: no nonce or signature is checked.
import type { EVMRunCallOpts, ExecResult } from '@ethereumjs/evm'
import { createAddressFromString } from '@ethereumjs/util'
import { fromHex, type Hex } from '../../../runtime/bytes.ts'
import type { HeaderFields } from '../../../verify/block-header.ts'
import type { Transaction } from '../read-call.ts'
import { AUTHORIZATION_GAS, applyAuthorizations } from './authorizations.ts'
import type { BlockState } from './block-state.ts'
import { Stop } from './budget.ts'
import type { Machine } from './machine.ts'

/** Geth's default for a call. More is cut down to it. */
export const GAS_CAP = 50_000_000n
export const BASE_GAS = 21_000n
const CREATION_GAS = 32_000n
/** EIP-3860, from Shanghai on. */
const INIT_CODE = { wordGas: 2n, maxSize: 49_152 } as const
/** EIP-2930. */
const ACCESS_LIST = { addressGas: 2400, slotGas: 1900 } as const
/** EIP-7623: a zero byte is one token, and any other four. The floor holds from Prague on. */
const TOKEN = { gas: 4n, floorGas: 10n } as const
/** EIP-3529. */
const REFUND_QUOTIENT = 5n

/** In bytes. It is copied several times on its way out. */
const MAX_OUTPUT: number = 2 ** 20

/** What a run needs, and which stays the same for all the runs of a job. */
export interface Context {
  readonly machine: Machine
  readonly block: BlockState
  readonly header: HeaderFields
}

/** The transaction cannot start. The message is Geth's. */
export class Invalid extends Error {}

export interface Receipt {
  readonly result: ExecResult
  readonly gasUsed: bigint
  /** Before refunds. */
  readonly peakGas: bigint
}

export function feeCapOf({ gasPrice, maxFeePerGas }: Transaction): bigint {
  return gasPrice ?? maxFeePerGas ?? 0n
}

export async function runTransaction(context: Context, transaction: Transaction, gas: bigint): Promise<Receipt> {
  const { machine, block, header } = context
  const { evm, state } = machine
  const { from, to, value = 0n, accessList, authorizationList = [] } = transaction
  const [caller, data] = [createAddressFromString(from), fromHex(transaction.input)]
  state.reset(block)
  evm.journal.cleanJournal()
  evm.transientStorage.clear()

  const gasPrice = priceOf(transaction, BigInt(header.baseFeePerGas as Hex))
  const { balance, nonce } = await state.getAccount(caller)
  const want = gas * feeCapOf(transaction) + value
  if (balance < want)
    throw new Invalid(`insufficient funds for gas * price + value: address ${from} have ${balance} want ${want}`)
  const { intrinsic, floor } = upfrontGas(machine, transaction, data)
  if (gas < intrinsic) throw new Invalid(`intrinsic gas too low: have ${gas}, want ${intrinsic}`)
  if (gas < floor) throw new Invalid(`insufficient gas for floor data gas cost: have ${gas}, want ${floor}`)
  if (!to && evm.common.isActivatedEIP(3860) && data.length > INIT_CODE.maxSize)
    throw new Invalid(`max initcode size exceeded: code size ${data.length} limit ${INIT_CODE.maxSize}`)
  await state.modifyAccountFields(caller, { balance: balance - gas * gasPrice, nonce: nonce + 1n })

  const coinbase = evm.common.isActivatedEIP(3651) ? header.miner : undefined
  const listed = accessList.map(({ address }) => address)
  for (const address of [from, to, coinbase, ...listed, ...evm.precompiles.keys()])
    if (address) evm.journal.addAlwaysWarmAddress(address)
  for (const { address, storageKeys } of accessList)
    for (const key of storageKeys) evm.journal.addAlwaysWarmSlot(address, key)
  const refunded = await applyAuthorizations(machine, authorizationList)

  const { execResult: result } = await evm.runCall({
    block: blockOf(context, gasPrice),
    ...{ caller, value, data, gasPrice, gasLimit: gas - intrinsic, skipNonceIncrement: true },
    ...(to && { to: createAddressFromString(to) }),
  })
  if (block.hasGuessed) throw new Stop('missingState', 'it read what is not known')
  if (result.returnValue.length > MAX_OUTPUT) throw new Stop('tooHeavy', 'it returns too much')
  const spent = intrinsic + result.executionGasUsed
  const refund = min(refunded + (result.gasRefund ?? 0n), spent / REFUND_QUOTIENT)
  return { result, gasUsed: max(spent - refund, floor), peakGas: max(spent, floor) }
}

export function min(a: bigint, b: bigint): bigint {
  return a < b ? a : b
}

function max(a: bigint, b: bigint): bigint {
  return a > b ? a : b
}

/** A call without fees need not reach the base fee. */
function priceOf(transaction: Transaction, baseFee: bigint): bigint {
  const { from, gasPrice, maxPriorityFeePerGas } = transaction
  const [cap, tip] = [feeCapOf(transaction), gasPrice ?? maxPriorityFeePerGas ?? 0n]
  if (cap < tip)
    throw new Invalid(
      `max priority fee per gas higher than max fee per gas: address ${from}, maxPriorityFeePerGas: ${tip}, maxFeePerGas: ${cap}`,
    )
  if (cap > 0n && cap < baseFee)
    throw new Invalid(
      `max fee per gas less than block base fee: address ${from}, maxFeePerGas: ${cap}, baseFee: ${baseFee}`,
    )
  return min(cap, baseFee + tip)
}

function upfrontGas(
  { evm: { common } }: Machine,
  { to, accessList, authorizationList = [] }: Transaction,
  data: Uint8Array,
): { intrinsic: bigint; floor: bigint } {
  const tokens = BigInt(data.reduce((sum, byte) => sum + (byte === 0 ? 1 : 4), 0))
  const words = common.isActivatedEIP(3860) ? BigInt(Math.ceil(data.length / 32)) : 0n
  const creation = to ? 0n : CREATION_GAS + words * INIT_CODE.wordGas
  const listed = accessList.reduce(
    (sum, { storageKeys }) => sum + ACCESS_LIST.addressGas + storageKeys.length * ACCESS_LIST.slotGas,
    0,
  )
  const authorized = BigInt(authorizationList.length) * AUTHORIZATION_GAS
  return {
    intrinsic: BASE_GAS + tokens * TOKEN.gas + creation + BigInt(listed) + authorized,
    floor: common.isActivatedEIP(7623) ? BASE_GAS + tokens * TOKEN.floorGas : 0n,
  }
}

/** Geth runs a call in the context of the named block, and at a price of zero lowers its base fee to that. */
function blockOf({ header, machine: { rules } }: Context, gasPrice: bigint): NonNullable<EVMRunCallOpts['block']> {
  return {
    header: {
      number: BigInt(header.number),
      coinbase: createAddressFromString(header.miner as Hex),
      timestamp: BigInt(header.timestamp),
      difficulty: BigInt(header.difficulty as Hex),
      get prevRandao(): Uint8Array {
        if (header.difficulty !== '0x0')
          throw new Stop('unsupported', 'it reads PREVRANDAO on a chain that has a difficulty')
        return fromHex(header.mixHash as Hex)
      },
      gasLimit: BigInt(header.gasLimit),
      baseFeePerGas: gasPrice === 0n ? 0n : BigInt(header.baseFeePerGas as Hex),
      getBlobGasPrice(): bigint {
        if (!rules.blobGasPrice)
          throw new Stop('unsupported', 'it reads the blob base fee, whose schedule is not known')
        return BigInt(rules.blobGasPrice)
      },
    },
  }
}
