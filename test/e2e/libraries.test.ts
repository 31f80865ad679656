import { Contract, HDNodeWallet, type InterfaceAbi, JsonRpcProvider } from 'ethers'
import {
  type BaseError,
  ContractFunctionRevertedError,
  createWalletClient,
  getContract,
  http,
  publicActions,
} from 'viem'
import { foundry } from 'viem/chains'
import { expect, onTestFinished, test } from 'vitest'
import { deployData, TOKEN_ABI } from '../../examples/demo/token.ts'
import { untilCounted } from '../support/gauges.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { token as address } from './history.ts'
import { lieAboutEverything } from './liar.ts'
import { startLiveChain } from './live-chain.ts'
import { MNEMONIC, other, sender } from './network.ts'

const creation = { data: deployData([sender.address], 1000n) }
const failureOf = (work: Promise<unknown>): Promise<Json> => work.then(expect.unreachable, (error) => error)
const revertIn = (error: BaseError): Json => error.walk((cause) => cause instanceof ContractFunctionRevertedError)

function withViem(url: string) {
  const transport = http(url, { retryCount: 0 })
  const options = { account: sender, chain: foundry, pollingInterval: 50, transport }
  const client = createWalletClient(options).extend(publicActions)
  return { client, token: getContract({ address, abi: TOKEN_ABI, client }) }
}

function withEthers(url: string, options: object = {}) {
  // Its cache would repeat a nonce for 250 ms, whatever the node says.
  const provider = new JsonRpcProvider(url, undefined, { cacheTimeout: -1, pollingInterval: 50, ...options })
  onTestFinished(() => provider.destroy())
  const wallet = HDNodeWallet.fromPhrase(MNEMONIC).connect(provider)
  return { provider, wallet, token: new Contract(address, TOKEN_ABI as InterfaceAbi, wallet) as Json }
}

test('viem deploys, sends twice, reads its own writes, decodes an error and gets events, past a liar', async () => {
  const { ask, proxy, suspects } = await startLiveChain(lieAboutEverything)
  const { client, token } = withViem(proxy.url)
  const deployment = await client.waitForTransactionReceipt({ hash: await client.sendTransaction(creation) })
  expect(deployment).toMatchObject({ status: 'success', contractAddress: address.toLowerCase() })

  const first = await token.write.transfer([other.address, 1n])
  const second = await token.write.transfer([other.address, 2n])
  expect(await client.waitForTransactionReceipt({ hash: second })).toMatchObject({ status: 'success' })
  expect(await token.read.balanceOf([other.address])).toBe(3n)
  expect(await client.getBalance(sender)).toBe(BigInt(await ask('eth_getBalance', sender.address, 'latest')))
  expect(await client.getCode({ address })).toBe(await ask('eth_getCode', address, 'latest'))
  const sent = await Promise.all([first, second].map((hash) => client.getTransaction({ hash })))
  expect(sent.map(({ nonce }) => nonce)).toEqual([1, 2])

  for (const attempt of [token.simulate.transfer, token.write.transfer]) {
    const { data } = revertIn(await failureOf(attempt([other.address, 5000n])))
    expect(data).toMatchObject({ errorName: 'InsufficientBalance', args: [997n, 5000n] })
  }
  const events = await token.getEvents.Transfer({ to: other.address }, { fromBlock: 0n })
  expect(events.map(({ args }) => args.value)).toEqual([1n, 2n])
  expect(await suspects()).toEqual(['b'])
})

test('ethers deploys, sends twice, reads its own writes, decodes an error and gets events, past a liar', async () => {
  const { ask, proxy, suspects } = await startLiveChain(lieAboutEverything)
  const { provider, wallet, token } = withEthers(proxy.url)
  const batches: unknown[] = []
  await provider.on('debug', ({ payload }) => Array.isArray(payload) && batches.push(payload))
  expect(await (await wallet.sendTransaction(creation)).wait()).toMatchObject({ status: 1, contractAddress: address })

  const first = await token.transfer(other.address, 1n)
  const second = await token.transfer(other.address, 2n)
  expect([first.nonce, second.nonce]).toEqual([1, 2])
  expect(await second.wait()).toMatchObject({ status: 1, logs: [{ args: [sender.address, other.address, 2n] }] })
  expect(await token.balanceOf(other.address)).toBe(3n)
  expect(await provider.getBalance(wallet)).toBe(BigInt(await ask('eth_getBalance', sender.address, 'latest')))

  const { revert } = await failureOf(token.transfer.staticCall(other.address, 5000n))
  expect([revert.name, ...revert.args]).toEqual(['InsufficientBalance', 997n, 5000n])
  const { data } = await failureOf(token.transfer(other.address, 5000n))
  expect(token.interface.parseError(data).name).toBe('InsufficientBalance')
  const events = await token.queryFilter(token.filters.Transfer(null, other.address))
  expect(events.map(({ args }: Json) => args.value)).toEqual([1n, 2n])

  expect(await failureOf(wallet.sendTransaction({ to: other.address, nonce: 0 }))).toMatchObject({
    code: 'NONCE_EXPIRED',
  })
  expect(batches).not.toEqual([])
  expect(await suspects()).toEqual(['b'])
})

test('viem and ethers both watch events past a liar', async () => {
  const { proxy } = await startLiveChain(lieAboutEverything, { pollInterval: '100ms' })
  const viem = withViem(proxy.url)
  await viem.client.waitForTransactionReceipt({ hash: await viem.client.sendTransaction(creation) })
  const { provider, token } = withEthers(proxy.url)
  const latest = { viem: 0n, ethers: 0n }
  const note = (library: keyof typeof latest, { args }: Json) => {
    latest[library] = args.value
  }
  const onLogs = (logs: Json[]) => note('viem', logs.at(-1))
  const unwatch = viem.token.watchEvent.Transfer({ to: other.address }, { onLogs })
  await token.on(token.filters.Transfer(null, other.address), (event: Json) => note('ethers', event))

  // Neither says when it has begun to watch.
  let value = 0n
  while (!latest.viem || !latest.ethers) await viem.token.write.transfer([other.address, ++value])
  await eventually(() => expect(latest).toEqual({ viem: value, ethers: value }))
  unwatch()
  await token.removeAllListeners()
  // viem polls for ever if the proxy is gone before its filter is.
  await untilCounted(proxy, 'filters', 0)
  // ethers uninstalls its filter without waiting, and throws if it is destroyed meanwhile.
  await provider.send('eth_gasPrice', [])
})

test('neither viem nor ethers takes the refusal of a call for a revert', async () => {
  const { proxy, relays } = await startLiveChain(lieAboutEverything, { timeout: '1s' })
  for (const relay of relays) if (!relay.lie) relay.goDown()
  const [viem, ethers] = await Promise.all([
    failureOf(withViem(proxy.url).token.read.balanceOf([other.address])),
    failureOf(withEthers(proxy.url).token.balanceOf(other.address)),
  ])
  expect(revertIn(viem)).toBeNull()
  expect(viem.walk()).toMatchObject({ code: -32002 })
  expect(ethers).toMatchObject({ code: 'SERVER_ERROR', info: { responseBody: expect.stringContaining('-32002') } })
})
