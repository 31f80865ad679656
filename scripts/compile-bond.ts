import { readFileSync } from 'node:fs'
import solc from 'solc'
import type { Abi, Hex } from 'viem'

export interface CompiledBond {
  readonly abi: Abi
  /** The data of the transaction that creates the contract. */
  readonly bytecode: Hex
}

interface CompilerOutput {
  readonly errors?: readonly { formattedMessage: string }[]
  readonly contracts?: Record<string, { Bond?: { abi: Abi; evm: { bytecode: { object: string } } } }>
}

const MAIN = 'contracts/Bond.sol'

/** With the compiler and the libraries of package-lock.json, so every clone gets the same code. */
export function compileBond(): CompiledBond {
  const read = (path: string): { contents: string } => ({
    contents: readFileSync(
      new URL(`../${path.startsWith('@') ? 'node_modules/' : ''}${path}`, import.meta.url),
      'utf8',
    ),
  })
  const input = {
    language: 'Solidity',
    sources: { [MAIN]: { content: read(MAIN).contents } },
    settings: {
      evmVersion: 'cancun',
      optimizer: { enabled: true },
      outputSelection: { [MAIN]: { Bond: ['abi', 'evm.bytecode.object'] } },
    },
  }
  const { contracts, errors = [] }: CompilerOutput = JSON.parse(solc.compile(JSON.stringify(input), { import: read }))
  const bond = contracts?.[MAIN]?.Bond
  if (!bond) throw new Error(errors.map(({ formattedMessage }) => formattedMessage).join('\n'))
  return { abi: bond.abi, bytecode: `0x${bond.evm.bytecode.object}` }
}
