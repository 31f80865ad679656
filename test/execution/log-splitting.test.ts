import { describe, expect, test } from 'vitest'
import { addressOf, hashOf, makeChain } from '../support/chain.ts'
import { type FakeProvider, RpcError } from '../support/provider.ts'
import type { Json } from '../support/proxy.ts'
import { busy, logsIn, startWorld, TOKEN, TRANSFER } from '../support/world.ts'

const chain = await makeChain({ length: 100, contents: (number) => (number % 30 === 10 ? busy(number) : undefined) })
const everything = { fromBlock: '0x0', toBlock: '0x50' }
const settings = { logs: { provenRange: 16, maxFilterValues: 3000 } }
const widthOf = ({ fromBlock, toBlock }: Json) => toBlock - fromBlock + 1
const widthsAskedOf = ({ node }: FakeProvider) => node.callsTo('eth_getLogs').map(({ params }) => widthOf(params[0]))
const refusing = (refuses: (query: Json) => boolean, error: RpcError) => (providers: FakeProvider[]) =>
  providers.map(({ node }) =>
    node.alter('eth_getLogs', (logs, [query]) => (refuses(query) ? Promise.reject(error) : logs)),
  )

describe('an error in unknown words', () => {
  test.each([-32000, -32602])('with code %i has a wide range split', async (code) => {
    const prepare = refusing((query) => widthOf(query) > 12, new RpcError(code, 'ask for less'))
    const { proxy } = await startWorld(chain, { settings, prepare })
    expect(await proxy.result('eth_getLogs', everything)).toEqual(logsIn(chain))
  })

  test('that comes at any width costs two small calls, and no split', async () => {
    const prepare = refusing(() => true, new RpcError(-32000, 'something broke'))
    const { proxy, providers } = await startWorld(chain, { settings: { ...settings, timeout: '1s' }, prepare })
    expect((await proxy.call('eth_getLogs', everything)).error?.code).toBe(-32002)
    const narrower = widthsAskedOf(providers[0]).filter((width) => width < 81)
    expect([[1], [1, 1]]).toContainEqual(narrower)
  })

  test('that was passing does not narrow later requests', async () => {
    const { proxy, providers } = await startWorld(chain, { settings, operators: ['one', 'two'] })
    const [undo] = refusing((query) => widthOf(query) > 50, new RpcError(-32000, 'ask for less'))([providers[0]])
    await proxy.result('eth_getLogs', everything)
    undo?.()
    await proxy.result('eth_getLogs', everything)
    expect(widthsAskedOf(providers[0]).at(-1)).toBe(81)
  })
})

describe('a wide range with more filter values than Geth takes', () => {
  const prepare = refusing(
    ({ address = [], topics = [] }) => [address, ...topics].some((values) => values?.length > 1000),
    new RpcError(-32000, 'exceed max addresses or topics per search position'),
  )
  const many = (make: (seed: string) => string) => Array.from({ length: 1990 }, (_, index) => make(`unused ${index}`))
  const others = logsIn(chain).flatMap(({ address }) => (address === TOKEN ? [] : address))
  const address = [TOKEN, ...many(addressOf), ...others, TOKEN]
  const transfers = logsIn(chain).filter(({ topics }) => topics[0] === TRANSFER)

  test.each(['verify', 'vote'])('under %s gives each log once, and in order', async (wideRanges) => {
    const { proxy } = await startWorld(chain, { settings: { logs: { ...settings.logs, wideRanges } }, prepare })
    expect(await proxy.result('eth_getLogs', { ...everything, address })).toEqual(logsIn(chain))
    const topics = [[...many(hashOf), TRANSFER]]
    expect(await proxy.result('eth_getLogs', { ...everything, topics })).toEqual(transfers)
    expect(await proxy.result('eth_getLogs', { ...everything, address, topics })).toEqual(transfers)
    expect(proxy.lies()).toEqual([])
  })

  test('holds no log that a liar has altered', async () => {
    const { proxy, providers } = await startWorld(chain, { settings, prepare })
    providers[0].node.alter('eth_getLogs', (logs) => logs.map((log: Json) => ({ ...log, data: '0x01' })))
    expect(await proxy.result('eth_getLogs', { ...everything, address })).toEqual(logsIn(chain))
  })
})
