// The search of Geth's `eth/gasestimator`, so that an estimate is the one that a Geth node would give.
import type { Outcome } from '../../../quorum/outcome.ts'
import { toQuantity } from '../../../runtime/bytes.ts'
import { SERVER_ERROR } from '../../../upstream/execution-error.ts'
import type { Transaction } from '../read-call.ts'
import { failureOf, OUT_OF_GAS } from './failure.ts'
import { BASE_GAS, type Context, feeCapOf, GAS_CAP, Invalid, min, type Receipt, runTransaction } from './transaction.ts'

/** EIP-7825, from Osaka on. */
const MAX_TRANSACTION_GAS = 2n ** 24n
const CALL_STIPEND = 2300n
/** The estimate may be this much too high. */
const TOLERANCE = 0.015

export async function estimateGas(context: Context, transaction: Transaction): Promise<Outcome<string>> {
  const { to, input } = transaction
  /** Nothing, if that much does not pay for the start. */
  const runWith = (gas: bigint): Promise<Receipt | undefined> =>
    runTransaction(context, transaction, gas).catch((error: unknown) => {
      if (!(error instanceof Invalid)) throw error
      if (error.message.startsWith('intrinsic gas')) return undefined
      throw new Invalid(`failed with ${gas} gas: ${error.message}`)
    })
  const suffices = async (gas: bigint): Promise<boolean> => {
    const receipt = await runWith(gas)
    return !!receipt && !receipt.result.exceptionError
  }

  let high = allowanceOf(context, transaction)
  const isTransfer = to && input === '0x' && context.block.code(to).length === 0
  if (isTransfer && high >= BASE_GAS && (await suffices(BASE_GAS))) return { value: `"${toQuantity(BASE_GAS)}"` }
  const first = await runWith(high)
  const error = first && failureOf(first.result)
  if (!first || error?.message === OUT_OF_GAS)
    return { error: { code: SERVER_ERROR, message: `gas required exceeds allowance (${high})` } }
  if (error) return { error }

  let low = first.gasUsed - 1n
  // A call keeps back a 64th of its gas, so this is nearly always enough.
  const likely = ((first.peakGas + CALL_STIPEND) * 64n) / 63n
  const next = (): bigint => min(2n * low, (low + high) / 2n)
  const isClose = (): boolean => low + 1n >= high || Number(high - low) / Number(high) < TOLERANCE
  const narrow = async (gas: bigint): Promise<void> => {
    if (await suffices(gas)) high = gas
    else low = gas
  }
  if (likely < high) await narrow(likely)
  while (!isClose()) await narrow(next())
  return { value: `"${toQuantity(high)}"` }
}

/** The most gas that the transaction may have, and that its sender can pay for. */
function allowanceOf({ header, machine, block }: Context, transaction: Transaction): bigint {
  const { from, gas = 0n, value = 0n } = transaction
  const cap = machine.rules.hardfork === 'osaka' ? MAX_TRANSACTION_GAS : GAS_CAP
  const limit = min(cap, gas >= BASE_GAS ? gas : BigInt(header.gasLimit))
  const feeCap = feeCapOf(transaction)
  if (feeCap === 0n) return limit
  const left = BigInt(block.account(from).balance) - value
  if (left <= 0n) throw new Invalid('insufficient funds for transfer')
  return min(limit, left / feeCap)
}
