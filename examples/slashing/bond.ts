import { type Address, encodeFunctionData, type Hex, type RpcTransactionReceipt, toHex } from 'viem'
import { type CompiledBond, compileBond } from '../../scripts/compile-bond.ts'
import { call } from '../demo/rpc.ts'

/** The bond contract on an Anvil, which lets a transaction come from any account. */
export interface DeployedBond extends Pick<CompiledBond, 'abi'> {
  readonly address: Address
  /** Puts the transaction in a block of its own. Throws with the revert's data if it would fail. */
  send(from: Address, data: Hex, value?: bigint): Promise<RpcTransactionReceipt>
  encode(functionName: string, ...args: unknown[]): Hex
  deposit(signer: Address, amount: bigint): Promise<void>
}

let compiled: CompiledBond | undefined

export async function deployBond(nodeUrl: string): Promise<DeployedBond> {
  compiled ??= compileBond()
  const { abi, bytecode } = compiled
  await call(nodeUrl, 'anvil_autoImpersonateAccount', true)
  const transact = async (transaction: object): Promise<RpcTransactionReceipt> => {
    const gas = await call(nodeUrl, 'eth_estimateGas', transaction)
    const hash = await call(nodeUrl, 'eth_sendTransaction', { ...transaction, gas })
    await call(nodeUrl, 'evm_mine')
    return call(nodeUrl, 'eth_getTransactionReceipt', hash)
  }
  const deployer = (await call<Address[]>(nodeUrl, 'eth_accounts')).at(-1)
  const address = (await transact({ from: deployer, data: bytecode })).contractAddress as Address
  const encode: DeployedBond['encode'] = (functionName, ...args) => encodeFunctionData({ abi, functionName, args })
  const send: DeployedBond['send'] = (from, data, value = 0n) =>
    transact({ from, to: address, data, value: toHex(value) })
  const deposit: DeployedBond['deposit'] = async (signer, amount) => {
    await call(nodeUrl, 'anvil_setBalance', signer, toHex(amount + 10n ** 18n))
    await send(signer, encode('deposit', signer), amount)
  }
  return { address, abi, send, encode, deposit }
}
