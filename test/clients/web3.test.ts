import { expect, onTestFinished, test } from 'vitest'
import { Web3 } from 'web3'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { createClient } from '../../src/node/library/index.ts'
import { token as address } from '../e2e/history.ts'
import { other, sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { KEY, startChain } from './chain.ts'
import { eventually, failureOf } from './waiting.ts'

function connect(provider: Json) {
  const web3 = new Web3(provider)
  web3.eth.accounts.wallet.add(KEY)
  const token: Json = new web3.eth.Contract(TOKEN_ABI, address, { from: sender.address })
  return { web3, token, tokens: () => token.methods.balanceOf(other.address).call() }
}

test('web3.js sends, reads, decodes an error and gets events past a liar', async () => {
  const chain = await startChain()
  const { web3, token, tokens } = connect(chain.url)
  for (const amount of [1n, 2n])
    expect(await token.methods.transfer(other.address, amount).send()).toMatchObject({ status: 1n })
  expect(await tokens()).toBe(3n)
  expect(await web3.eth.getBalance(sender.address)).toBe(
    BigInt(await chain.ask('eth_getBalance', sender.address, 'latest')),
  )
  expect(await failureOf(token.methods.transfer(other.address, 5000n).call())).toMatchObject({
    name: 'ContractExecutionError',
    cause: { errorName: 'InsufficientBalance' },
  })
  const events = await token.getPastEvents('Transfer', { fromBlock: 0 })
  expect(events.map(({ returnValues }: Json) => returnValues.value)).toEqual([1000n, 1n, 2n])
  expect(await chain.suspects()).toEqual(['b'])
})

test("web3.js is sent a reorg's removed logs, and then the new branch's", async () => {
  const chain = await startChain()
  const { web3, tokens } = connect(chain.url.replace('http', 'ws'))
  onTestFinished(() => web3.provider?.disconnect())
  const seen: number[] = []
  const logs = await web3.eth.subscribe('logs', { address })
  logs.on('data', ({ data, removed }: Json) => void seen.push(Number(data) * (removed ? -1 : 1)))
  const reorg = await chain.markFork()
  await chain.mine(1n)
  await eventually(() => expect(seen).toEqual([1]))

  await reorg(7n, 8n)
  await eventually(() => expect(seen).toEqual([1, -1, 7, 8]))
  expect(await tokens()).toBe(15n)
})

test('web3.js gets the refusal without a quorum, and reads again when it is back', async () => {
  const chain = await startChain()
  await chain.mine(1n)
  const { tokens } = connect(chain.url)
  await chain.loseQuorum()
  const error = await failureOf(tokens())
  expect(error).toMatchObject({ name: 'ResponseError', statusCode: 503, cause: { code: -32002 } })

  await chain.regainQuorum()
  expect(await tokens()).toBe(1n)
})

test("web3.js takes the library's client as its provider, to send, read and subscribe", async () => {
  const chain = await startChain()
  const client = createClient({ upstreams: chain.upstreams, pollInterval: '50ms' })
  onTestFinished(() => client.close())
  const { web3, token, tokens } = connect(client)
  const seen: number[] = []
  const logs = await web3.eth.subscribe('logs', { address })
  logs.on('data', ({ data, removed }: Json) => void seen.push(Number(data) * (removed ? -1 : 1)))
  const reorg = await chain.markFork()
  expect(await token.methods.transfer(other.address, 1n).send()).toMatchObject({ status: 1n })
  await eventually(() => expect(seen).toEqual([1]))

  await reorg(7n, 8n)
  await eventually(() => expect(seen).toEqual([1, -1, 7, 8]))
  expect(await tokens()).toBe(15n)
  expect(await failureOf(token.methods.transfer(other.address, 5000n).call())).toMatchObject({
    cause: { errorName: 'InsufficientBalance' },
  })
})
