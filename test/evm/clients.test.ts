import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Contract, type InterfaceAbi, JsonRpcProvider } from 'ethers'
import { createPublicClient, getContractAddress, http, numberToHex } from 'viem'
import { expect, onTestFinished, test } from 'vitest'
import { foundryBinary } from '../../examples/demo/foundry-binary.ts'
import { balanceData, deployData, TOKEN_ABI, transferData } from '../../examples/demo/token.ts'
import { addressOf } from '../support/chain.ts'
import { startNode } from './anvil.ts'
import { word } from './programs.ts'

const LIES = {
  eth_call: word(666),
  eth_estimateGas: '0x5208',
  eth_createAccessList: { accessList: [], gasUsed: '0x1' },
}

test('viem, ethers and cast get the true balance, estimate and access list, though every provider lies', async () => {
  const node = await startNode('osaka')
  const [holder] = await node.send('eth_accounts')
  await node.send('eth_sendTransaction', { from: holder, data: deployData([holder], 1000n), gas: numberToHex(1e6) })
  await node.send('evm_mine')
  const token = getContractAddress({ from: holder, nonce: 0n })
  const relays = [await node.relay(), await node.relay(), await node.relay()]
  for (const relay of relays) relay.lie = (result, { method }) => LIES[method] ?? result
  const { url, call } = await node.startOver(relays.map((relay) => relay.url))

  const viem = createPublicClient({ transport: http(url, { retryCount: 0 }) })
  const balanceOf = (account) =>
    ({ address: token, abi: TOKEN_ABI, functionName: 'balanceOf', args: [account] }) as const
  expect(await viem.readContract(balanceOf(holder))).toBe(1000n)
  const contracts = [balanceOf(holder), balanceOf(addressOf('nobody'))]
  expect(await viem.multicall({ contracts, deployless: true, allowFailure: false })).toEqual([1000n, 0n])
  const ethers = new JsonRpcProvider(url)
  onTestFinished(() => ethers.destroy())
  expect(await new Contract(token, TOKEN_ABI as unknown as InterfaceAbi, ethers).balanceOf?.(holder)).toBe(1000n)
  const args = ['call', '--rpc-url', url, token, 'balanceOf(address)(uint256)', holder]
  expect((await promisify(execFile)(foundryBinary('cast'), args, { env: {} })).stdout).toBe('1000\n')

  const transfer = { from: holder, to: token, data: transferData(addressOf('payee'), 1000n) }
  const [estimate, truth] = [await call('eth_estimateGas', transfer), await node.send('eth_estimateGas', transfer)]
  expect([estimate.assurance, Math.round((50 * Number(estimate.result)) / Number(truth))]).toEqual(['proven', 50])
  for (const request of [transfer, { to: token, data: balanceData(holder) }]) {
    const { accessList, gasUsed } = await node.send('eth_createAccessList', request, 'latest')
    for (const { storageKeys } of accessList) storageKeys.sort()
    expect(await call('eth_createAccessList', request)).toMatchObject({
      result: { accessList, gasUsed },
      assurance: 'proven',
    })
  }
})
