// The library's EVM, with the limits that a call runs under here. Where the library departs from Geth, the run is stopped.
import { type Common, createCustomCommon, Mainnet, type StateManagerInterface } from '@ethereumjs/common'
import {
  EVM,
  EVMError,
  type EVMMockBlockchainInterface,
  type EVMOpts,
  type EVMResult,
  type ExecResult,
  getOpcodesForHF,
  type Message,
  NobleBN254,
  paramsEVM,
} from '@ethereumjs/evm'
import { fromHex, keccak } from '../../../runtime/bytes.ts'
import { hasCode } from '../../../verify/account.ts'
import type { EvmRules } from '../../../verify/families/evm-rules.ts'
import { MAX_CODE_SIZE } from './block-state.ts'
import { type Budget, Stop } from './budget.ts'
import { CallState } from './call-state.ts'
import { runPrecompile } from './precompiles.ts'

/** Real calls go some 20 deep. */
const MAX_DEPTH = 64
/** What the library keeps for each byte of a frame's code, and for each write to transient storage. */
const BYTES = { perCodeByte: 30, perTransientWrite: 300 } as const

export type RunState = NonNullable<ExecResult['runState']>

/** One EVM of one chain and fork. It is slow to make, and serves one job at a time. */
export class Machine {
  readonly evm: EVM
  readonly state: CallState = new CallState()
  /** These are set for each job. */
  rules!: EvmRules
  budget!: Budget
  /** Called before each opcode that touches state or memory. */
  onOpcode: ((name: string, runState: RunState) => void) | undefined
  /** By depth: the bytes that the frame and its callers hold. */
  readonly #frameBytes: number[] = []
  #transientBytes = 0

  constructor({ chainId, hardfork }: EvmRules) {
    const getBlock = async (number: number): Promise<{ hash(): Uint8Array }> => ({
      hash: () => fromHex(this.state.block.blockHash(number)),
    })
    const options = { hardfork, params: paramsEVM, customCrypto: { keccak256: keccak } }
    const common = createCustomCommon({ chainId }, Mainnet, options)
    this.evm = new EVM({
      common,
      stateManager: this.state as unknown as StateManagerInterface,
      blockchain: { getBlock } as EVMMockBlockchainInterface,
      bn254: new NobleBN254(),
      customOpcodes: this.#watchedOpcodes(common),
    })
    const { precompiles, events } = this.evm
    for (const [address, run] of precompiles)
      precompiles.set(address, (input) => runPrecompile(Number(`0x${address}`), run, input, this.rules))
    events.on('beforeMessage', (message: Message) => this.#checkCall(message))
    events.on('afterMessage', ({ execResult }: EVMResult) => {
      if (execResult.exceptionError?.error === EVMError.errorMessages.VALUE_OVERFLOW)
        throw new Stop('unsupported', 'a balance overflows')
    })
  }

  /** The library's own opcodes, behind a check. Every loop passes one of these, and so does all that is slow or large. */
  #watchedOpcodes(common: Common): NonNullable<EVMOpts['customOpcodes']> {
    const { opcodeMap, opcodes } = getOpcodesForHF(common)
    const watched = [...opcodes.values()].filter(({ name, dynamicGas }) => dynamicGas || /JUMPDEST|TSTORE/.test(name))
    return watched.map(({ code, name, fee, dynamicGas }) => {
      const { gasHandler, opHandler } = opcodeMap[code] as (typeof opcodeMap)[number]
      const logicFunction: typeof opHandler = async (runState: RunState) => {
        this.#checkOpcode(name, runState)
        await this.budget.yieldIfDue()
        await opHandler(runState, common)
      }
      return {
        opcode: code,
        opcodeName: name,
        baseFee: fee,
        logicFunction,
        ...(dynamicGas && { gasFunction: gasHandler }),
      }
    })
  }

  /** By now the opcode is paid for, and `memoryWordCount` is what the frame's memory is about to become. */
  #checkOpcode(name: string, runState: RunState): void {
    const { env, code, memory, memoryWordCount, stack } = runState
    if (name === 'TSTORE') this.#transientBytes += BYTES.perTransientWrite
    const own = 32 * Number(memoryWordCount) + BYTES.perCodeByte * code.length
    const bytes = own + (this.#frameBytes[env.depth - 1] ?? 0)
    this.#frameBytes[env.depth] = bytes
    this.budget.hold(bytes + this.#transientBytes)
    this.onOpcode?.(name, runState)
    if (!name.startsWith('CREATE')) return
    const [, offset, size] = stack.peek(3)
    if (size && memory.read(Number(offset), 1)[0] === 0xef)
      throw new Stop('unsupported', 'it creates a contract from code that starts with 0xef')
  }

  #checkCall({ depth, to, data, _codeAddress = to }: Message): void {
    if (depth === 0) this.#transientBytes = 0
    if (depth > MAX_DEPTH) throw new Stop('tooHeavy', `its calls go more than ${MAX_DEPTH} deep`)
    if (!to && data.length > MAX_CODE_SIZE) throw new Stop('tooHeavy', 'its code is too large')
    const address = _codeAddress?.toString()
    if (!address || !this.rules.ownPrecompiles?.test(address) || this.evm.getPrecompile(address)) return
    if (!hasCode(this.state.block.account(address)))
      throw new Stop('unsupported', "it calls what may be a precompile of this chain's own")
  }
}
