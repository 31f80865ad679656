import { encodeFunctionData } from 'viem'
import { expect, onTestFinished, test } from 'vitest'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { token, transfer } from '../e2e/history.ts'
import { other, sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { KEY, startChain } from './chain.ts'
import { hardhatWith } from './hardhat.ts'
import { startTap } from './tap.ts'
import { eventually, failureOf } from './waiting.ts'

async function connect(config: Json) {
  const connection = await (await hardhatWith(config)).create('test')
  onTestFinished(() => connection.close())
  const request = (method: string, ...params: unknown[]): Promise<Json> =>
    connection.provider.request({ method, params })
  const data = encodeFunctionData({ abi: TOKEN_ABI, functionName: 'balanceOf', args: [other.address] })
  return {
    request,
    tokens: async () => Number(await request('eth_call', { to: token, data }, 'latest')),
    send: (amount: bigint) => request('eth_sendTransaction', { from: sender.address, ...transfer(amount) }),
  }
}

const connectLive = (url: string) => connect({ type: 'http', url, accounts: [KEY] })

async function connectFork(url: string, { number }: Json) {
  const fork = await connect({ type: 'edr-simulated', forking: { url, blockNumber: Number(number) } })
  // Hardhat runs no call on a block of a chain whose forks it does not know.
  await fork.request('evm_mine')
  return fork
}

test('Hardhat sends on a live network and builds on a fork, past a liar', async () => {
  const chain = await startChain()
  const live = await connectLive(chain.url)
  const hash = await live.send(3n)
  await eventually(async () => expect(await live.request('eth_getTransactionReceipt', hash)).toBeTruthy())
  expect(await live.request('eth_getTransactionReceipt', hash)).toMatchObject({ status: '0x1' })
  expect(await live.tokens()).toBe(3)
  expect(await failureOf(live.send(5000n))).toMatchObject({ code: 3, message: 'execution reverted' })

  const fork = await connectFork(chain.url, await chain.synced())
  await fork.send(5n)
  expect([await fork.tokens(), await live.tokens()]).toEqual([8, 3])
  const logs = await fork.request('eth_getLogs', { fromBlock: '0x0', address: token })
  expect(logs.map(({ data }: Json) => Number(data))).toEqual([1000, 3, 5])
  expect(await chain.suspects()).toEqual(['b'])
})

test('Hardhat and a new fork see only the new branch after a reorg', async () => {
  const chain = await startChain()
  const live = await connectLive(chain.url)
  const reorg = await chain.markFork()
  const orphan = await chain.mine(1n)
  expect([await live.tokens(), await (await connectFork(chain.url, orphan)).tokens()]).toEqual([1, 1])

  const replacement = await reorg(7n)
  expect([await live.tokens(), await (await connectFork(chain.url, replacement)).tokens()]).toEqual([7, 7])
  expect(await live.request('eth_getTransactionReceipt', orphan.transactions[0])).toBeNull()
})

test('Hardhat fails without a quorum, and its fork retries until the quorum is back', async () => {
  const chain = await startChain()
  const live = await connectLive(chain.url)
  const tap = await startTap(chain.url)
  const fork = await connectFork(tap.url, await chain.mine(1n))
  await chain.loseQuorum()
  expect(await failureOf(live.tokens())).toMatchObject({
    message: expect.stringContaining('unexpected status code'),
    cause: { statusCode: 503, body: { error: { code: -32002 } } },
  })
  const read = fork.tokens()
  await eventually(() => expect(tap.exchanges.map(({ status }) => status)).toContain(503))

  await chain.regainQuorum()
  expect([await live.tokens(), await read]).toEqual([1, 1])
})
