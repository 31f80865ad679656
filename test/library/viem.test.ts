// viem and ethers on the library, with a real node behind three providers. The first is asked first, and always lies.
import { BrowserProvider, Contract } from 'ethers'
import { type Address, createPublicClient, fallback, http } from 'viem'
import { foundry, mainnet } from 'viem/chains'
import { expect, onTestFinished, test } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { openLedger } from '../../examples/demo/ledger.ts'
import { Relay } from '../../examples/demo/relay.ts'
import { TOKEN_ABI as abi } from '../../examples/demo/token.ts'
import { verified } from '../../src/node/library/viem.ts'
import { lieAboutEverything } from '../e2e/liar.ts'
import { chainOver, eventually, type Json } from '../support/proxy.ts'

async function start(settings: object = {}) {
  const anvil = await startAnvil('--hardfork', 'osaka')
  onTestFinished(anvil.stop)
  const ledger = await openLedger(anvil.url)
  const relays = await Promise.all([{ lie: lieAboutEverything }, {}, {}].map((how) => Relay.start(anvil.url, how)))
  for (const relay of relays) onTestFinished(() => relay.stop())
  const upstreams = relays.map(({ url, lie }) => ({ url, priority: lie ? 1 : 0 }))
  const transport = verified(chainOver(upstreams, { hardfork: 'osaka', ...settings }) as Json)
  // Were it to poll, no event would come in time.
  const client = createPublicClient({ chain: foundry, transport, pollingInterval: 3_600_000 })
  onTestFinished(() => client.transport.provider.close())
  const [alice, bob] = ledger.holders.map(({ address }) => address) as [Address, Address]
  return { ledger, relays: relays as [Relay, Relay, Relay], transport, client, alice, bob, address: ledger.token }
}

test('viem and ethers read a true balance, and decode a revert', async () => {
  const { client, address, alice, bob } = await start()
  expect(await client.readContract({ address, abi, functionName: 'balanceOf', args: [bob] })).toBe(10_000n)
  const tooMuch = client.simulateContract({
    account: alice,
    address,
    abi,
    functionName: 'transfer',
    args: [bob, 10_001n],
  })
  await expect(tooMuch).rejects.toMatchObject({ cause: { data: { errorName: 'InsufficientBalance' } } })

  const ethers = new BrowserProvider(client.transport.provider)
  onTestFinished(() => ethers.destroy())
  const token: Json = new Contract(address, abi, ethers)
  expect(await token.balanceOf(bob)).toBe(10_000n)
  await expect(token.transfer.staticCall(bob, 10_001n, { from: alice })).rejects.toMatchObject({
    revert: { name: 'InsufficientBalance' },
  })
})

test('blocks and events are pushed, also across a reorg', async () => {
  const { client, ledger, address } = await start()
  await client.getBlockNumber()
  const [blocks, values]: [Set<string>, number[]] = [new Set(), []]
  client.watchBlocks({ onBlock: ({ hash }) => blocks.add(hash) })
  const unwatch = client.watchEvent({
    address,
    onLogs: (logs) => values.push(...logs.map(({ data, removed }) => Number(data) * (removed ? -1 : 1))),
  })
  await client.getChainId()
  await ledger.mine(['alice', 'bob', 1n])
  await eventually(() => expect([values, blocks.size]).toEqual([[1], 1]))
  await ledger.reorg('alice', 'bob', 7n)
  await eventually(() => expect([values, blocks.size]).toEqual([[1, -1, 7], 2]))
  unwatch()
  await ledger.mine(['alice', 'bob', 8n])
  await eventually(() => expect(blocks.size).toBe(3))
  expect(values).toEqual([1, -1, 7])
})

test("a refusal stays one, unless viem's fallback is given a bare provider", async () => {
  const { client, transport, relays, bob } = await start({ timeout: '500ms' })
  const [liar, ...honest] = relays
  for (const relay of honest) relay.goDown()
  await expect(client.getBalance({ address: bob })).rejects.toMatchObject({ code: -32002 })

  const balanceWith = (config?: object) =>
    createPublicClient({ chain: foundry, transport: fallback([transport, http(liar.url)], config) }).getBalance({
      address: bob,
    })
  expect(await balanceWith()).toBe(await createPublicClient({ transport: http(liar.url) }).getBalance({ address: bob }))
  await expect(balanceWith({ shouldThrow: () => true })).rejects.toMatchObject({ code: -32002 })
})

test("the upstreams are held to viem's chain, and one client serves all uses of a transport", async () => {
  const { client, transport } = await start({ timeout: '500ms' })
  expect(createPublicClient({ chain: foundry, transport }).transport.provider).toBe(client.transport.provider)
  const other = createPublicClient({ chain: mainnet, transport })
  onTestFinished(() => other.transport.provider.close())
  await expect(other.getBlockNumber()).rejects.toThrow(/chain 31337/)
  const pinned = verified({ chainId: 10, upstreams: ['https://a.invalid', 'https://b.invalid'] })
  expect(() => createPublicClient({ chain: mainnet, transport: pinned })).toThrow(
    /chainId: is not that of viem's chain/,
  )
})
