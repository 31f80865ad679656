// The library's EVM, with the limits that a call runs under here.
import { createCustomCommon, Mainnet, type StateManagerInterface } from '@ethereumjs/common'
import {
  EVM,
  EVMError,
  type EVMMockBlockchainInterface,
  type ExecResult,
  type Message,
  NobleBN254,
  type PrecompileFunc,
  type PrecompileInput,
} from '@ethereumjs/evm'
import { fromHex, keccak } from '../../../runtime/bytes.ts'
import { hasCode } from '../../../verify/account.ts'
import type { EvmRules } from '../../../verify/families/evm-rules.ts'
import { CallState } from './call-state.ts'
import { Stop, type TimeSlices } from './time-slices.ts'

/** Each frame holds up to a megabyte. Real calls go some 20 deep. */
const MAX_DEPTH = 64
/** A precompile cannot be interrupted. This much of the slowest takes about a quarter of a second. */
const MAX_PRECOMPILE_GAS = 500_000n
/** It needs KZG's trusted setup. */
const POINT_EVALUATION: string = '0a'.padStart(40, '0')
const JUMPDEST = { opcode: 0x5b, opcodeName: 'JUMPDEST', baseFee: 1 } as const

/** One EVM of one chain and fork. It is slow to make, and serves one job at a time. */
export class Machine {
  readonly evm: EVM
  readonly state: CallState = new CallState(() => this.time.yieldIfDue())
  /** These two are set for each job. */
  rules!: EvmRules
  time!: TimeSlices

  constructor({ chainId, hardfork }: EvmRules) {
    const getBlock = async (number: number): Promise<{ hash(): Uint8Array }> => ({
      hash: () => fromHex(this.state.block.blockHash(number)),
    })
    this.evm = new EVM({
      common: createCustomCommon({ chainId }, Mainnet, { hardfork, customCrypto: { keccak256: keccak } }),
      stateManager: this.state as unknown as StateManagerInterface,
      blockchain: { getBlock } as EVMMockBlockchainInterface,
      bn254: new NobleBN254(),
      // Every loop passes one of these, or makes a call.
      customOpcodes: [{ ...JUMPDEST, logicFunction: () => this.time.yieldIfDue() }],
    })
    const { precompiles, events } = this.evm
    for (const [address, run] of precompiles) precompiles.set(address, (input) => this.#precompile(address, run, input))
    events.on('beforeMessage', (message: Message) => this.#checkCall(message))
  }

  #checkCall({ depth, to, _codeAddress = to }: Message): void {
    if (depth > MAX_DEPTH) throw new Stop('tooHeavy', `its calls go more than ${MAX_DEPTH} deep`)
    const address = _codeAddress?.toString()
    if (!address || !this.rules.ownPrecompiles?.test(address) || this.evm.getPrecompile(address)) return
    if (!hasCode(this.state.block.account(address)))
      throw new Stop('unsupported', "it calls what may be a precompile of this chain's own")
  }

  async #precompile(address: string, run: PrecompileFunc, input: PrecompileInput): Promise<ExecResult> {
    if (address === POINT_EVALUATION || input.data.length > (this.rules.maxPrecompileInput ?? Number.POSITIVE_INFINITY))
      throw new Stop('unsupported', 'it calls a precompile in a way that is not run here')
    if (input.gasLimit <= MAX_PRECOMPILE_GAS) return run(input)
    const result = await run({ ...input, gasLimit: MAX_PRECOMPILE_GAS })
    if (result.exceptionError?.error === EVMError.errorMessages.OUT_OF_GAS)
      throw new Stop('tooHeavy', `it gives a precompile more than ${MAX_PRECOMPILE_GAS} gas of work`)
    // One that fails takes all the gas that it was given.
    return result.exceptionError ? { ...result, executionGasUsed: input.gasLimit } : result
  }
}
