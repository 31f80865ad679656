import { EVMError, type ExecResult, type PrecompileFunc, type PrecompileInput } from '@ethereumjs/evm'
import { toHex } from '../../../runtime/bytes.ts'
import type { EvmRules } from '../../../verify/families/evm-rules.ts'
import { Stop } from './budget.ts'

/** A precompile cannot be interrupted. This much gas of the slowest takes about a quarter of a second. */
const MAX_GAS = 500_000n
const MODEXP = 0x05
/** Osaka's limit. Beyond it the library is far slower than the gas says. */
const MAX_MODEXP_LENGTH = 1024
/** It needs KZG's trusted setup. */
const POINT_EVALUATION = 0x0a

export async function runPrecompile(
  address: number,
  run: PrecompileFunc,
  input: PrecompileInput,
  { maxPrecompileInput = Number.POSITIVE_INFINITY }: EvmRules,
): Promise<ExecResult> {
  const { data, gasLimit } = input
  const lengthAt = (at: number): number => Number(toHex(data.subarray(at, at + 32)).padEnd(66, '0'))
  const isLongModexp = address === MODEXP && [0, 32, 64].some((at) => lengthAt(at) > MAX_MODEXP_LENGTH)
  if (address === POINT_EVALUATION || isLongModexp || data.length > maxPrecompileInput)
    throw new Stop('unsupported', 'it calls a precompile in a way that is not run here')
  const isCapped = gasLimit > MAX_GAS
  const result = await run(isCapped ? { ...input, gasLimit: MAX_GAS } : input)
  if (!result.exceptionError) return result
  const { OUT_OF_GAS, INVALID_INPUTS } = EVMError.errorMessages
  const isOutOfGas = result.exceptionError.error === OUT_OF_GAS
  if (isOutOfGas && isCapped) throw new Stop('tooHeavy', `it gives a precompile more than ${MAX_GAS} gas of work`)
  // One that fails takes all its gas, and never reverts, whatever the library calls it.
  const exceptionError = new EVMError(isOutOfGas ? OUT_OF_GAS : INVALID_INPUTS)
  return { exceptionError, executionGasUsed: gasLimit, returnValue: new Uint8Array() }
}
