// The controller imports deepmerge without declaring it, so package.json does.
import { Messenger, MOCK_ANY_NAMESPACE } from '@metamask/messenger'
import { NetworkController } from '@metamask/network-controller'
import { encodeFunctionData, toHex } from 'viem'
import { expect, onTestFinished, test } from 'vitest'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { token, transfer } from '../e2e/history.ts'
import { FEES, other, sender } from '../e2e/network.ts'
import type { Json } from '../support/proxy.ts'
import { startChain } from './chain.ts'
import { eventually, failureOf } from './waiting.ts'

const CHAIN_ID = '0x7a69'
/** The state of the wallet's other controllers: online, with no remote flags and no networks to add. */
const OTHER_CONTROLLERS = {
  'ConnectivityController:getState': { connectivityStatus: 'online' },
  'RemoteFeatureFlagController:getState': { remoteFeatureFlags: {} },
  'ConfigRegistryController:getState': { configs: { networks: {} } },
  'AnalyticsController:getState': {},
}

/** Its only network is at `url`. It has its defaults, but for looking for new blocks more often than every 20 s. */
function startWallet(url: string) {
  const root: Json = new Messenger({ namespace: MOCK_ANY_NAMESPACE })
  const messenger: Json = new Messenger({ namespace: 'NetworkController', parent: root })
  for (const [action, state] of Object.entries(OTHER_CONTROLLERS)) root.registerActionHandler(action, () => state)
  root.delegate({ messenger, actions: Object.keys(OTHER_CONTROLLERS) })
  const network: Json = {
    chainId: CHAIN_ID,
    name: 'Test',
    nativeCurrency: 'ETH',
    blockExplorerUrls: [],
    defaultRpcEndpointIndex: 0,
    rpcEndpoints: [{ type: 'custom', networkClientId: 'verirpc', url }],
  }
  const controller = new NetworkController({
    messenger,
    infuraProjectId: 'unused',
    state: { selectedNetworkClientId: 'verirpc', networkConfigurationsByChainId: { [CHAIN_ID]: network } },
    getBlockTrackerOptions: () => ({ pollingInterval: 100, blockResetDuration: 100 }),
  })
  controller.init()
  onTestFinished(() => controller.destroy())
  const retries: unknown[] = []
  root.subscribe('NetworkController:rpcEndpointRetried', (retry: unknown) => retries.push(retry))
  const { provider } = controller.getNetworkClientById('verirpc')
  const request = (method: string, ...params: Json[]): Promise<Json> => provider.request({ method, params })
  const data = encodeFunctionData({ abi: TOKEN_ABI, functionName: 'balanceOf', args: [other.address] })
  const tokens = async () => Number(await request('eth_call', { to: token, data }, 'latest'))
  return { controller, request, tokens, retries }
}

test('MetaMask finds the network available, sends, and reads the truth past a liar', async () => {
  const chain = await startChain()
  const { controller, request, tokens } = startWallet(chain.url)
  await controller.lookupNetwork()
  expect(controller.state.networksMetadata.verirpc).toEqual({ status: 'available', EIPS: { 1559: true } })

  const nonce = Number(await request('eth_getTransactionCount', sender.address, 'latest'))
  const gas = BigInt(await request('eth_estimateGas', { from: sender.address, ...transfer(5n) }))
  const raw = await sender.signTransaction({ ...transfer(5n), ...FEES, chainId: Number(CHAIN_ID), nonce, gas })
  const hash = await request('eth_sendRawTransaction', raw)
  await eventually(async () => expect(await request('eth_getTransactionReceipt', hash)).toBeTruthy())
  expect(await request('eth_getTransactionReceipt', hash)).toMatchObject({ status: '0x1' })
  await eventually(async () => expect(await tokens()).toBe(5))
  const balance = ['eth_getBalance', sender.address, 'latest'] as const
  expect(await request(...balance)).toBe(await chain.ask(...balance))
  expect(await chain.suspects()).toEqual(['b'])
})

test('MetaMask reads the new branch after a reorg, once the block number has risen', async () => {
  const chain = await startChain()
  const { request, tokens } = startWallet(chain.url)
  const reorg = await chain.markFork()
  const orphan = await chain.mine(1n)
  expect(await tokens()).toBe(1)

  await reorg(7n, 8n)
  await eventually(async () => expect(await tokens()).toBe(15))
  expect(await request('eth_getTransactionReceipt', orphan.transactions[0])).toBeNull()
})

test('MetaMask gets an error for each pruned balance, retries none, and still reads the latest', async () => {
  const chain = await startChain('--prune-history', '4')
  await chain.mine(...Array(10).fill(1n))
  const { request, retries } = startWallet(chain.url)
  for (const height of [3, 4, 5]) {
    const error = await failureOf(request('eth_getBalance', sender.address, toHex(height)))
    // MetaMask wraps every error of a node in one of its own.
    expect(error.data).toMatchObject({
      code: -32000,
      message: expect.stringMatching(/missing trie node|not available/),
    })
  }
  const balance = ['eth_getBalance', sender.address, 'latest'] as const
  expect(await request(...balance)).toBe(await chain.ask(...balance))
  expect(retries).toEqual([])
})

test('MetaMask retries and fails without a quorum, and reads again when it is back', async () => {
  const chain = await startChain()
  await chain.mine(1n)
  const { tokens, retries } = startWallet(chain.url)
  await chain.loseQuorum()
  expect(await failureOf(tokens())).toMatchObject({
    message: 'RPC endpoint not found or unavailable.',
    data: { httpStatus: 503 },
  })
  expect(retries).not.toEqual([])

  await chain.regainQuorum()
  expect(await tokens()).toBe(1)
})

test('MetaMask stops asking for half a minute once three reads in a row have been refused', async () => {
  const chain = await startChain()
  const { request } = startWallet(chain.url)
  await chain.loseQuorum()
  for (let reads = 0; reads < 3; reads++) await failureOf(request('eth_blockNumber'))
  expect((await failureOf(request('eth_blockNumber'))).message).toMatch(/too many errors, retrying in 0\.\d+ minutes/)
})
