import { describe, expect, test } from 'vitest'
import { makeChain } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { configOf, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'

const chain = await makeChain({ length: 3 })
const start = (server: object) => startFleet(chain, [{}, {}, {}], {}, { server })
const callOf = (method: string) => ({ jsonrpc: '2.0', id: 1, method, params: [] })
/** So low that the second call is over it, however slow the machine. */
const ONE_CALL = 0.001
const [WALLET, INDEXER, BARE] = ['wallet', 'indexer', 'bare'].map((name) => name.padEnd(20, '0'))
const faultOf = (server: object) => () =>
  configOf({ server, chains: [{ upstreams: ['https://a.invalid', 'https://b.invalid'] }] })

describe('a named key', () => {
  const wallet = { key: WALLET, name: 'wallet', methods: ['eth_chain*'] }
  const apiKeys = [wallet, { key: INDEXER, name: 'indexer', rateLimit: ONE_CALL }, BARE]

  test('has its own methods and rate, and is counted by its name', async () => {
    const { proxy } = await start({ apiKeys, rateLimit: 1000 })
    const ask = async (key: string | undefined, method: string) => {
      const response = await proxy.post(callOf(method), `/key/${key}`)
      return ((await response.json()) as Json).error?.code ?? response.status
    }
    expect([await ask(WALLET, 'eth_chainId'), await ask(WALLET, 'eth_blockNumber')]).toEqual([200, -32601])
    expect([await ask(INDEXER, 'eth_blockNumber'), await ask(INDEXER, 'eth_blockNumber')]).toEqual([200, -32005])
    expect([await ask(BARE, 'eth_blockNumber'), await ask(BARE, 'eth_blockNumber')]).toEqual([200, 200])
    const metrics = await (await proxy.get('/metrics')).text()
    expect(metrics.match(/(?<=^verirpc_key_requests_total).*/gm)).toEqual(
      [
        ['wallet', 'proven'],
        ['wallet', 'forbidden'],
        ['indexer', 'proven'],
        ['indexer', 'throttled'],
      ].map(([key, outcome]) => `{key="${key}",chain="default",outcome="${outcome}"} 1`),
    )
    expect(metrics).not.toMatch(/0{13}"/)
  })

  test('is held to a reload on a socket that is open, and more methods are warned of', async () => {
    const { proxy, configWith } = await start({ apiKeys })
    const socket = await connect(`${proxy.url}/key/${WALLET}`)
    expect((await socket.call('eth_blockNumber')).error.code).toBe(-32601)
    proxy.reload({ ...configWith([{}, {}, {}]), server: { apiKeys: [{ ...wallet, methods: undefined }] } })
    expect((await socket.call('eth_blockNumber')).result).toBe('0x2')
    expect(proxy.log.map(({ msg }) => msg)).toContain('wallet may now call other methods')
    await socket.subscribe('newHeads')
    proxy.reload(configWith([{}, {}, {}]))
    expect(await socket.closed).toEqual([1008, 'the API key may no longer subscribe'])
  })

  test('cannot be given twice with other settings, or be its own name', () => {
    expect(faultOf({ apiKeys: [wallet, WALLET] })).toThrow(/apiKeys\[1\]: repeats the key of apiKeys\[0\]/)
    expect(faultOf({ apiKeys: [{ key: BARE, name: BARE }] })).toThrow(/name: holds a key/)
  })
})

describe('X-Forwarded-For', () => {
  async function statusesFor(trustedProxies: string[], ...forwarded: string[]) {
    const { proxy } = await start({ trustedProxies, rateLimit: ONE_CALL })
    const statuses: number[] = []
    for (const each of forwarded)
      statuses.push((await proxy.post(callOf('eth_chainId'), '/', { 'x-forwarded-for': each })).status)
    return statuses
  }

  test("gives a trusted proxy's clients a rate each, which they cannot escape", async () => {
    const forwarded = ['192.0.2.1', '192.0.2.2', '192.0.2.1', '192.0.2.9, 192.0.2.2', '192.0.2.2, 10.1.1.1']
    expect(await statusesFor(['127.0.0.1', '10.0.0.0/8'], ...forwarded)).toEqual([200, 200, 429, 429, 429])
  })

  test.each([[[]], [['10.0.0.0/8', '::1']]])('counts for nothing when the trusted proxies are %j', async (trusted) => {
    expect(await statusesFor(trusted, '192.0.2.1', '192.0.2.2')).toEqual([200, 429])
  })

  test.each(['0.0.0.0/0', '10.0.0.0/33', '10.0.0', '010.0.0.1', 'ingress', 'cafe', '*', ':::1'])(
    'is not taken from %s',
    (range) => {
      expect(faultOf({ trustedProxies: [range] })).toThrow(/trustedProxies\[0\]: expected an IP address, or a range/)
    },
  )
})
