import { EVMError, type ExecResult } from '@ethereumjs/evm'
import { toHex, toQuantity } from '../../../runtime/bytes.ts'
import { type ExecutionError, REVERTED, SERVER_ERROR } from '../../../upstream/execution-error.ts'

export const OUT_OF_GAS = 'out of gas'
const INVALID = 0xfe
const RETURNDATACOPY = 0x3e

const { errorMessages: LIBRARY } = EVMError
/** The library's words, and Geth's. */
const WORDS: readonly (readonly [string, string])[] = [
  [LIBRARY.OUT_OF_GAS, OUT_OF_GAS],
  [LIBRARY.STACK_UNDERFLOW, 'stack underflow'],
  [LIBRARY.STACK_OVERFLOW, 'stack limit reached'],
  [LIBRARY.INVALID_JUMP, 'invalid jump destination'],
  [LIBRARY.CODESIZE_EXCEEDS_MAXIMUM, 'max code size exceeded'],
  [LIBRARY.INVALID_BYTECODE_RESULT, 'invalid code: must not begin with 0xef'],
  [LIBRARY.CREATE_COLLISION, 'contract address collision'],
]

/** Nothing, if the run succeeded. */
export function failureOf({ exceptionError, returnValue, runState }: ExecResult): ExecutionError | undefined {
  if (!exceptionError) return undefined
  if (exceptionError.error === LIBRARY.REVERT)
    return { code: REVERTED, message: 'execution reverted', data: toHex(returnValue) }
  return { code: SERVER_ERROR, message: wordsFor(exceptionError.error ?? '', runState) }
}

/** Only code has a `runState`. */
function wordsFor(error: string, runState: ExecResult['runState']): string {
  if (runState && error === LIBRARY.INVALID_OPCODE)
    return `invalid opcode: ${runState.opCode === INVALID ? 'INVALID' : `opcode ${toQuantity(runState.opCode)} not defined`}`
  // The library calls this one out of gas too.
  if (runState?.opCode === RETURNDATACOPY && runState.stack.length >= 3) {
    const [, offset = 0n, size = 0n] = runState.stack.peek(3)
    if (offset + size > runState.returnBytes.length) return 'return data out of bounds'
  }
  return WORDS.find(([start]) => error.startsWith(start))?.[1] ?? (runState ? 'execution failed' : 'precompile failed')
}
