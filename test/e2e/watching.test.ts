import { JsonRpcProvider, type Log, WebSocketProvider } from 'ethers'
import { createPublicClient, http, type Transport, webSocket } from 'viem'
import { foundry } from 'viem/chains'
import { expect, onTestFinished, test } from 'vitest'
import { TOKEN_ABI } from '../../examples/demo/token.ts'
import { untilCounted } from '../support/gauges.ts'
import { chainOver, eventually, type Json, startProxy, type TestProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { deployToken, token, transfer } from './history.ts'
import { lieAboutEverything } from './liar.ts'
import { FEES, type Network, proxyOver, sender, startNetwork } from './network.ts'

/** What a client has been told, whatever its library. */
interface Heard {
  readonly blocks: unknown[]
  readonly logs: { blockHash: string; transactionHash: string; data: string; removed: boolean }[]
}

const SLOW = { delayMs: 40 }
/** Each amount as it arrives; a negative one is taken back. */
const AMOUNTS = [1n, 2n, -1n, -2n, 7n, 8n]

const socketUrl = ({ url }: { url: string }) => url.replace('http', 'ws')
const amountsIn = ({ logs }: Heard) => logs.map(({ data, removed }) => BigInt(data) * (removed ? -1n : 1n))
const keyOf = ({ blockHash, transactionHash, data }: Heard['logs'][number]) => `${blockHash} ${transactionHash} ${data}`

function heldAfter({ logs }: Heard): string[] {
  let held: string[] = []
  for (const log of logs) held = log.removed ? held.filter((key) => key !== keyOf(log)) : [...held, keyOf(log)]
  return held
}

async function startWithToken(): Promise<Network> {
  const network = await startNetwork()
  onTestFinished(async () => void (await network.stop()))
  await deployToken(network)
  // Otherwise a reorg's blocks take their times from each node's clock.
  await network.everywhere('anvil_setBlockTimestampInterval', 5)
  return network
}

/** Relay b is the fastest, and lies. */
async function startPastLiar() {
  const network = await startWithToken()
  return { network, ...(await proxyOver(network, [SLOW, { lie: lieAboutEverything }, SLOW])) }
}

/**
 * Blocks 2 and 3 hold transfers of 1 and 2. A reorg replaces them with an empty block and a transfer of 7, and block 4
 * holds one of 8. Returns the blocks in the order that they were made.
 */
async function followReorg(network: Network, proxy: TestProxy, heard: Heard, { hearsAtOnce = true } = {}) {
  const blocks: Json[] = []
  const mine = async (value: bigint) => {
    const before = heard.blocks.length
    blocks.push(await network.mine({ ...transfer(value), ...FEES }))
    await eventually(() =>
      expect([heard.blocks.length > before, amountsIn(heard).includes(value)]).toEqual([true, true]),
    )
  }
  await mine(1n)
  await mine(2n)
  const raw = await sender.signTransaction({ ...transfer(7n), ...FEES, chainId: foundry.id, gas: 100_000n, nonce: 1 })
  await network.everywhere('anvil_reorg', 2, [[raw, 1]])
  blocks.push(await network.ask('eth_getBlockByNumber', '0x2', false), await network.head())
  await proxy.reaches(blocks.at(-1).hash)
  if (hearsAtOnce) await eventually(() => expect(amountsIn(heard)).toContain(7n))
  await mine(8n)

  await eventually(() => expect(amountsIn(heard).toSorted()).toEqual(AMOUNTS.toSorted()))
  expect(heldAfter(heard)).toEqual((await network.ask('eth_getLogs', { fromBlock: '0x2' })).map(keyOf))
  return blocks.map(({ hash }) => hash)
}

function watchWithViem(proxy: TestProxy, transport: Transport) {
  const client = createPublicClient({ chain: foundry, cacheTime: 0, pollingInterval: 50, transport })
  const heard: Heard = { blocks: [], logs: [] }
  const errors: Error[] = []
  const onError = (error: Error) => void errors.push(error)
  const onLogs = (logs: Json[]) => void heard.logs.push(...logs)
  const stops = [
    client.watchBlocks({ emitOnBegin: true, onBlock: ({ hash }) => heard.blocks.push(hash), onError }),
    client.watchContractEvent({ address: token, abi: TOKEN_ABI, eventName: 'Transfer', onLogs, onError }),
  ]
  onTestFinished(async () => {
    await Promise.all(stops.map((stop) => stop()))
    // viem polls for ever if the proxy is gone before its filter is.
    await untilCounted(proxy, 'filters', 0)
    // Left open, it would keep trying to reconnect.
    ;(await (client.transport as Json).getRpcClient?.())?.close()
  })
  return { heard, errors }
}

async function watchWithEthers(provider: JsonRpcProvider | WebSocketProvider): Promise<Heard> {
  const heard: Heard = { blocks: [], logs: [] }
  await provider.on('block', (number) => heard.blocks.push(number))
  await provider.on({ address: token }, (log: Log) => {
    heard.logs.push(log)
    // ethers hands a removed log only to a listener for that very log, and may do so after later logs.
    const dropped: Json = { orphan: 'drop-log', log: { ...log.toJSON(), removed: true } }
    void provider.once(dropped, (removed: Log) => heard.logs.push(removed))
  })
  onTestFinished(async () => {
    await provider.removeAllListeners()
    // ethers unsubscribes without waiting, and throws if it is destroyed meanwhile.
    await provider.send('eth_gasPrice', [])
    await provider.destroy()
  })
  return heard
}

test('viem over WebSocket gets both branches and ends with the canonical logs, past a liar', async () => {
  const { network, proxy } = await startPastLiar()
  const start = await network.head()
  const { heard, errors } = watchWithViem(proxy, webSocket(socketUrl(proxy)))
  await untilCounted(proxy, 'subscriptions', 2)
  await eventually(() => expect(heard.blocks).toEqual([start.hash]))

  const hashes = await followReorg(network, proxy, heard)
  // viem fetches each announced block, and emits them as the replies come.
  await eventually(() => expect(heard.blocks.toSorted()).toEqual([start.hash, ...hashes].toSorted()))
  expect(amountsIn(heard)).toEqual(AMOUNTS)
  expect(errors).toEqual([])
  expect(proxy.lies()).toEqual([expect.stringMatching(/^b /)])
})

test('viem by polling moves on to the new branch and ends with the canonical logs, past a liar', async () => {
  const { network, proxy } = await startPastLiar()
  const start = await network.head()
  const { heard, errors } = watchWithViem(proxy, http(proxy.url, { retryCount: 0 }))
  await untilCounted(proxy, 'filters', 1)
  await eventually(() => expect(heard.blocks).toEqual([start.hash]))

  const [second, third, , , fourth] = await followReorg(network, proxy, heard)
  // When it polls, viem emits no height twice.
  expect(heard.blocks).toEqual([start.hash, second, third, fourth])
  expect(amountsIn(heard)).toEqual(AMOUNTS)
  expect(errors).toEqual([])
  expect(proxy.lies()).toEqual([expect.stringMatching(/^b /)])
})

test('ethers over WebSocket gets both branches and ends with the canonical logs, past a liar', async () => {
  const { network, proxy } = await startPastLiar()
  const heard = await watchWithEthers(new WebSocketProvider(socketUrl(proxy)))
  await untilCounted(proxy, 'subscriptions', 2)

  await followReorg(network, proxy, heard)
  await eventually(() => expect(heard.blocks).toEqual([2, 3, 2, 3, 4]))
  expect(proxy.lies()).toEqual([expect.stringMatching(/^b /)])
})

test('ethers by polling ends with the canonical logs once the chain grows, past a liar', async () => {
  const { network, proxy } = await startPastLiar()
  const provider = new JsonRpcProvider(proxy.url, undefined, { cacheTimeout: -1, pollingInterval: 50 })
  const heard = await watchWithEthers(provider)
  await untilCounted(proxy, 'filters', 1)

  // It polls its filter only when the block number rises.
  await followReorg(network, proxy, heard, { hearsAtOnce: false })
  expect(heard.blocks.at(-1)).toBe(4)
  expect(proxy.lies()).toEqual([expect.stringMatching(/^b /)])
})

test('follows blocks and a reorg over ws:// upstreams on their prompts alone', async () => {
  const network = await startWithToken()
  const upstreams = network.nodes.map((node) => ({ url: socketUrl(node) }))
  // No poll falls due within the test, and no tip grows too old to be a vote.
  const proxy = await startProxy({ chains: [chainOver(upstreams, { pollInterval: '100s', timeout: '300s' })] })
  await proxy.ready()
  const client = await connect(proxy.url)
  const [heads, logs] = [await client.subscribe('newHeads'), await client.subscribe('logs', { address: token })]
  const heard: Heard = {
    get blocks() {
      return heads.events().map(({ hash }) => hash)
    },
    get logs() {
      return logs.events()
    },
  }

  const hashes = await followReorg(network, proxy, heard)
  await eventually(() => expect(heard.blocks).toEqual(hashes))
  expect(amountsIn(heard)).toEqual(AMOUNTS)
  expect(proxy.lies()).toEqual([])
})
