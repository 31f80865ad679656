// Hardhat's node as the upstream, with viem as the client.
import { ContractFunctionRevertedError, createWalletClient, getContract, http, publicActions } from 'viem'
import { hardhat } from 'viem/chains'
import { expect, onTestFinished, test } from 'vitest'
import { ask } from '../../examples/demo/rpc.ts'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { token as address } from '../e2e/history.ts'
import { other, sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { startChainOn } from './chain.ts'
import { hardhatWith } from './hardhat.ts'
import { eventually, failureOf } from './waiting.ts'

async function start() {
  const server = await (await hardhatWith({ type: 'edr-simulated' })).createServer('test', '127.0.0.1', 0)
  const { port } = await server.listen()
  onTestFinished(() => server.close())
  const chain = await startChainOn(`http://127.0.0.1:${port}`)
  const transport = http(chain.url, { retryCount: 0 })
  const client = createWalletClient({ account: sender, chain: hardhat, pollingInterval: 50, transport })
  return { chain, client: client.extend(publicActions), token: getContract({ address, abi: TOKEN_ABI, client }) }
}

test("serves Hardhat's blocks, receipts, logs and state as proven, past a liar", async () => {
  const { chain } = await start()
  const { number, hash, transactions } = await chain.mine(1n)
  for (const request of [
    ['eth_getTransactionByHash', transactions[0]],
    ['eth_getTransactionReceipt', transactions[0]],
    ['eth_getLogs', { fromBlock: '0x0' }],
    ['eth_getBalance', sender.address, '0x2'],
    ['eth_getCode', address, 'latest'],
    ['eth_getTransactionCount', sender.address, 'latest'],
  ] as [string, ...unknown[]][]) {
    const truth = await chain.ask(...request)
    expect(await ask(chain.url, ...request), request[0]).toMatchObject({ assurance: 'proven', result: truth })
  }
  // Hardhat has no such method.
  expect(await ask(chain.url, 'eth_getBlockReceipts', number)).toMatchObject({
    assurance: 'proven',
    result: [{ blockHash: hash, status: '0x1' }],
  })
  expect(await chain.suspects()).toEqual(['b'])
})

test("sends through Hardhat's node, and gives its errors in Geth's words", async () => {
  const { client, token } = await start()
  const hash = await token.write.transfer([other.address, 3n])
  expect(await client.waitForTransactionReceipt({ hash })).toMatchObject({ status: 'success' })
  expect(await token.read.balanceOf([other.address])).toBe(3n)

  const overdrawn = await failureOf(token.write.transfer([other.address, 5000n]))
  expect(overdrawn.walk((cause: Json) => cause instanceof ContractFunctionRevertedError).data).toMatchObject({
    errorName: 'InsufficientBalance',
    args: [997n, 5000n],
  })
  const stale = await failureOf(client.sendTransaction({ to: other.address, nonce: 0, gas: 21_000n }))
  expect(stale.details).toBe('nonce too low')
})

test("refuses when only a liar is left before Hardhat's node, and recovers", async () => {
  const { chain, token } = await start()
  await chain.loseQuorum()
  expect((await failureOf(token.read.balanceOf([sender.address]))).walk()).toMatchObject({ code: -32002 })
  await chain.regainQuorum()
  expect(await token.read.balanceOf([sender.address])).toBe(1000n)
})

test('halts when evm_revert replaces a block, since Hardhat calls every block finalized', async () => {
  const { chain, client } = await start()
  const snapshot = await chain.ask('evm_snapshot')
  const { hash } = await chain.mine(1n)
  await eventually(async () => expect(await client.getBlock({ blockTag: 'finalized' })).toMatchObject({ hash }))

  await chain.ask('evm_revert', snapshot)
  for (let blocks = 0; blocks < 2; blocks++) await chain.ask('evm_mine')
  await eventually(async () => expect((await ask(chain.url, 'eth_blockNumber')).error?.data?.reason).toBe('halted'))
})
