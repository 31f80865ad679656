import { readFileSync } from 'node:fs'
import solc from 'solc'
import { type Address, encodeDeployData, encodeFunctionData, type Hex, parseAbi } from 'viem'

export const TOKEN_ABI = parseAbi([
  'constructor(address[] holders, uint256 each)',
  'function balanceOf(address holder) view returns (uint256)',
  'function transfer(address to, uint256 value) returns (bool)',
  'event Transfer(address indexed from, address indexed to, uint256 value)',
  'error InsufficientBalance(uint256 available, uint256 required)',
])

interface CompilerOutput {
  readonly errors?: readonly { formattedMessage: string }[]
  readonly contracts?: { source?: Record<string, { evm: { bytecode: { object: string } } }> }
}

let bytecode: Hex | undefined

/** The data of a transaction that creates the token. The first call compiles it, which blocks for a moment. */
export function deployData(holders: readonly Address[], each: bigint): Hex {
  bytecode ??= compile('Token', readFileSync(new URL('Token.sol', import.meta.url), 'utf8'))
  return encodeDeployData({ abi: TOKEN_ABI, bytecode, args: [holders, each] })
}

export function transferData(to: Address, value: bigint): Hex {
  return encodeFunctionData({ abi: TOKEN_ABI, functionName: 'transfer', args: [to, value] })
}

export function balanceData(holder: Address): Hex {
  return encodeFunctionData({ abi: TOKEN_ABI, functionName: 'balanceOf', args: [holder] })
}

/** The creation code of the contract with this name. */
export function compile(name: string, content: string): Hex {
  const input = {
    language: 'Solidity',
    sources: { source: { content } },
    settings: { evmVersion: 'cancun', outputSelection: { '*': { [name]: ['evm.bytecode.object'] } } },
  }
  const { contracts, errors = [] }: CompilerOutput = JSON.parse(solc.compile(JSON.stringify(input)))
  const code = contracts?.source?.[name]?.evm.bytecode.object
  if (!code) throw new Error(errors.map(({ formattedMessage }) => formattedMessage).join('\n'))
  return `0x${code}`
}
