// The proxy before providers that cap, throttle and lack things.
import { expect, onTestFinished, test } from 'vitest'
import { extend, type MadeBlock, makeChain, tipOf } from '../support/chain.ts'
import { FakeProvider, type HttpReply, RpcError } from '../support/provider.ts'
import { chainOver, eventually, type Json, startProxy } from '../support/proxy.ts'
import { busy, hashOfTip, logsIn, move, TOKEN } from '../support/world.ts'

type Three = [FakeProvider, FakeProvider, FakeProvider]

const RECEIPT = 'eth_getTransactionReceipt'
const RECEIPTS = 'eth_getBlockReceipts'
const crowd = (length: number) => ({ transactions: Array.from({ length }, () => ({})) })
const base = await makeChain({ length: 200, contents: (number) => (number % 20 === 0 ? busy(number) : {}) })
const chain = await extend(base, 3, { contents: (number) => crowd(number === 202 ? 70 : 12) })
const [first, second, large] = chain.slice(200) as [MadeBlock, MadeBlock, MadeBlock]

/** `each` holds the settings of the upstreams a, b and c. */
async function start(prepare: (providers: Three) => unknown, each: object[] = [], settings: object = {}) {
  const providers = (await Promise.all([0, 1, 2].map(() => FakeProvider.start(chain, { finalityDepth: 5 })))) as Three
  for (const provider of providers) onTestFinished(() => provider.close())
  prepare(providers)
  const { upstreams, ...rest } = chainOver(providers, { pollInterval: '100ms', timeout: '20s', ...settings })
  const proxy = await startProxy({
    chains: [{ ...rest, upstreams: upstreams.map((upstream, at) => ({ ...upstream, ...each[at] })) }],
  })
  await proxy.until('heard from all', ({ ready, upstreams }) => ready && upstreams.every(({ height }) => height))
  const expectReceipts = async ({ block, receipts }: MadeBlock) =>
    expect(await proxy.call(RECEIPTS, block.number)).toMatchObject({ assurance: 'proven', result: receipts })
  return { proxy, providers, expectReceipts }
}

/** Only a gives receipts, and only one by one. */
function leaveReceiptsTo([a, ...others]: Three): void {
  for (const { node } of [a, ...others]) delete node.methods[RECEIPTS]
  for (const { node } of others) delete node.methods[RECEIPT]
}

function answersTo({ node }: FakeProvider, calls: Json[]): Promise<Json[]> {
  return Promise.all(calls.map(async ({ id, method, params }) => ({ id, result: await node.request(method, params) })))
}

/** Returns the sizes of the batches of receipts that come. */
function onBatch(provider: FakeProvider, reply: (calls: Json[]) => Promise<HttpReply | undefined>): number[] {
  const sizes: number[] = []
  provider.onRequest = ({ body }) => {
    if (!body.startsWith('[') || !body.includes(RECEIPT)) return undefined
    sizes.push(JSON.parse(body).length)
    return reply(JSON.parse(body))
  }
  return sizes
}

const json = (body: unknown, status = 200): HttpReply => ({ status, body: JSON.stringify(body) })
const error = (code: number, message: string, id: unknown = null) => ({ id, error: { code, message } })

test('the upstream with the highest priority is asked first, and has no more say for it', async () => {
  const { proxy, providers, expectReceipts } = await start(() => {}, [{}, {}, { priority: 9 }])
  const [a, b, c] = providers
  await expectReceipts(first)
  await expectReceipts(second)
  expect(c.node.callsTo(RECEIPTS)).toHaveLength(2)
  move(await extend(chain, 2, { salt: 'its own' }), c)
  await proxy.until('aware of the fork', ({ upstreams }) => upstreams[2]?.height === 204)
  const longer = await extend(chain, 1)
  move(longer, a, b)
  expect((await proxy.reaches(hashOfTip(longer))).head?.number).toBe(203)
})

test('headers go to their own upstream alone, and show nowhere even when it repeats them', async () => {
  const seen = [new Set(), new Set(), new Set()]
  const watch = (provider: FakeProvider, at: number) => {
    provider.onRequest = ({ request, body }) => {
      seen[at]?.add(request.headers['x-api-key'])
      return body.includes(RECEIPTS) || body.includes(RECEIPT)
        ? json(error(-32000, `unauthorized: ${request.headers['x-api-key']}`), 401)
        : undefined
    }
  }
  const { proxy } = await start((providers) => providers.map(watch), [{ headers: { 'X-Api-Key': 'hush-hush' } }])
  const reply = await proxy.call(RECEIPTS, first.block.number)
  const pages = await Promise.all(['/status', '/metrics'].map(async (path) => (await proxy.get(path)).text()))
  expect(seen.map((values) => [...values])).toEqual([['hush-hush'], [undefined], [undefined]])
  expect(reply.error?.message).toContain('a refused the key')
  expect(JSON.stringify([reply, pages, proxy.log])).not.toContain('hush')
})

test('receipts fetched one by one are proven, in batches of batchSize whose replies may come in any order', async () => {
  const { providers, expectReceipts } = await start(leaveReceiptsTo, [{ batchSize: 6 }])
  const [a] = providers
  const sizes = onBatch(a, async (calls) => json((await answersTo(a, calls)).reverse()))
  await expectReceipts(first)
  await expectReceipts(second)
  expect([sizes, a.node.callsTo(RECEIPTS).length]).toEqual([[6, 6, 6, 6], 1])
})

test.for<[string, (answers: Json[]) => HttpReply]>([
  ['a list of one error', ([{ id }]) => json([error(-32600, 'batch too large', id)])],
  ['a bare error', () => json(error(-32005, 'Batch size limit exceeded'))],
  ['an error with no id in a list', () => json([error(-32600, `Too many ["${RECEIPT}"] methods in the batch`)])],
  ['status 413', () => json(error(-32007, 'Request is too big'), 413)],
  ['status 500', () => json(error(31, 'Batch of more than 3 requests are not allowed'), 500)],
  [
    'errors past the cap',
    (all) => json(all.map((one, at) => (at < 3 ? one : error(-32003, 'response too large', one.id)))),
  ],
  ['the first few answers', (answers) => json(answers.slice(0, 3))],
  ['a web page', () => ({ status: 403, body: '<html>Forbidden</html>' })],
  ['"method not found"', () => json(error(-32601, 'Method not found'))],
])('a provider that refuses a batch with %s gets smaller ones from then on', async ([, refuse]) => {
  const { providers, expectReceipts } = await start(leaveReceiptsTo)
  const [a] = providers
  const sizes = onBatch(a, async (calls) => (calls.length > 3 ? refuse(await answersTo(a, calls)) : undefined))
  await expectReceipts(first)
  sizes.length = 0
  await expectReceipts(second)
  expect(Math.max(...sizes)).toBeOneOf([2, 3])
})

test('a false receipt among those fetched one by one is caught, and another upstream is asked', async () => {
  const { proxy, expectReceipts } = await start(
    (providers) => {
      for (const { node } of providers) delete node.methods[RECEIPTS]
      const [a, ...others] = providers
      const target = first.receipts[7]?.transactionHash
      a.node.alter(RECEIPT, (receipt, [hash]) => (hash === target ? { ...receipt, status: '0x0' } : undefined))
      // The others hold back, so that the lie is the first answer.
      for (const { node } of others)
        node.alter(RECEIPT, () => eventually(() => void expect(proxy.lies()).not.toEqual([])))
    },
    [{ priority: 1 }],
  )
  await expectReceipts(first)
  expect(proxy.lies()).toEqual(['a receiptsRoot'])
})

test.for<[string, (calls: Json[]) => HttpReply]>([
  ['status 429', () => ({ status: 429, headers: { 'retry-after': '0.05' } })],
  ['throttled items with no id', (calls) => json(calls.map(() => ({ code: -32005, message: 'Too Many Requests' })))],
])('fetching one by one resumes after %s', async ([, throttle]) => {
  const { providers, expectReceipts } = await start(leaveReceiptsTo)
  const [a] = providers
  const sizes: number[] = onBatch(a, async (calls) => (sizes.length === 3 ? throttle(calls) : undefined))
  await expectReceipts(large)
  expect([sizes.slice(0, 3), a.node.callsTo(RECEIPT).length]).toEqual([[32, 32, 6], 70])
})

test('receipts too big for one reply do not make older blocks seem pruned', async () => {
  const [older, old] = [chain[20], chain[40]] as [MadeBlock, MadeBlock]
  const { providers, expectReceipts } = await start(
    ([a]) =>
      a.node.alter(RECEIPTS, (_, [number]) => {
        if (number === old.block.number) throw new RpcError(-32008, 'Response is too big')
      }),
    [{ priority: 1 }],
  )
  await expectReceipts(old)
  await expectReceipts(older)
  expect(providers[0].node.callsTo(RECEIPTS).map(({ params }) => params[0])).toEqual([
    old.block.number,
    older.block.number,
  ])
})

test('a log range is split to fit each provider, and a cap on blocks is not met twice', async () => {
  const widthOf = ({ fromBlock, toBlock }: Json) => Number(toBlock) - Number(fromBlock) + 1
  const cap = ({ node }: FakeProvider, most: number, message: string) =>
    node.alter('eth_getLogs', (_, [query]) => {
      if (widthOf(query) > most) throw new RpcError(-32602, message)
    })
  const { proxy, providers } = await start(
    ([a, b, c]) => {
      cap(a, 50, 'exceed maximum block range: 50')
      cap(b, 45, 'block range is too wide')
      cap(c, 100, 'query returned more than 10000 results')
    },
    [],
    { quorum: 3 },
  )
  const widthsAsked = async (from: number) => {
    for (const { node } of providers) node.calls.length = 0
    const range = { fromBlock: `0x${from}`, toBlock: `0x${(from + 159).toString(16)}` }
    const logs = logsIn(chain.slice(from, from + 160)).filter(({ address }) => address === TOKEN)
    expect(await proxy.result('eth_getLogs', { address: TOKEN, ...range })).toEqual(logs)
    return providers.map(({ node }) =>
      node
        .callsTo('eth_getLogs')
        .map(({ params }) => widthOf(params[0]))
        .sort((x, y) => y - x),
    )
  }
  expect((await widthsAsked(0))[0]).toEqual([160, 50, 50, 50, 10])
  expect(await widthsAsked(1)).toEqual([
    [50, 50, 50, 10],
    [40, 40, 40, 40],
    [160, 80, 80],
  ])
})

test("a backfill that hangs holds up neither the head nor a wallet's call", async () => {
  const { proxy, providers, expectReceipts } = await start(() => {}, Array(3).fill({ maxConcurrency: 4 }))
  for (const { node } of providers) node.alter('eth_getLogs', () => new Promise(() => {}))
  const client = new AbortController()
  onTestFinished(() => client.abort())
  const backfill = Array.from({ length: 8 }, (_, id) => ({
    jsonrpc: '2.0',
    id,
    method: 'eth_getLogs',
    params: [{ fromBlock: `0x${id}`, toBlock: '0xa0' }],
  }))
  const pending = post(proxy.url, backfill, client.signal)
  await eventually(() => expect(providers.every(({ node }) => node.callsTo('eth_getLogs').length > 1)).toBe(true))
  const longer = await extend(chain, 1, busy(203))
  move(longer, ...providers)
  await proxy.reaches(hashOfTip(longer))
  await expectReceipts(tipOf(longer))
  client.abort()
  expect(await pending).toBe('gone')
})

test('work for a client that has gone is dropped, and is not held against the upstream', async () => {
  const { proxy, providers } = await start(() => {})
  const client = new AbortController()
  const fetches: string[] = []
  for (const provider of providers) {
    provider.onRequest = ({ body, response }) => {
      if (!body.includes(RECEIPTS)) return undefined
      const at = fetches.push('open') - 1
      response.once('close', () => fetches.splice(at, 1, 'cut'))
      client.abort()
      return 'hang'
    }
  }
  await post(proxy.url, { jsonrpc: '2.0', id: 1, method: RECEIPTS, params: [first.block.number] }, client.signal)
  await eventually(() => expect(fetches).toEqual(['cut']))
  expect((await proxy.status()).upstreams.map(({ failedCalls }) => failedCalls)).toEqual([0, 0, 0])
})

function post(url: string, message: object, signal: AbortSignal): Promise<unknown> {
  const headers = { 'content-type': 'application/json' }
  return fetch(url, { method: 'POST', headers, body: JSON.stringify(message), signal }).catch(() => 'gone')
}

test('a range error that halving does not cure teaches no cap', async () => {
  const refuseOld = (_: unknown, [{ fromBlock }]: Json) => {
    if (Number(fromBlock) < 20) throw new RpcError(-32602, 'block range is too wide')
  }
  const { proxy, providers } = await start((all) => all.map(({ node }) => node.alter('eth_getLogs', refuseOld)))
  expect((await proxy.call('eth_getLogs', { address: TOKEN, fromBlock: '0x0', toBlock: '0x9f' })).error).toBeDefined()
  const range = { fromBlock: '0x14', toBlock: '0xb3' }
  await proxy.result('eth_getLogs', { address: TOKEN, ...range })
  expect(providers[0].node.callsTo('eth_getLogs').map(({ params }) => params[0])).toContainEqual({
    address: TOKEN,
    ...range,
  })
})
