import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { RpcError, SECRET_KEY } from '../support/provider.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { busy, move, TOKEN, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const callOf = (method: string, ...params: unknown[]) => ({ jsonrpc: '2.0', id: 1, method, params })

/** Provider a is asked first, and lies about receipts. */
async function start(root?: object) {
  const fleet = await startFleet(chain, [{ priority: 2 }, { priority: 1 }, {}], { calls: 'vote' }, root)
  fleet.providers[0].node.alter(
    'eth_getBlockReceipts',
    ([first]) => void Object.assign(first.logs[0], { data: '0x01' }),
  )
  return fleet
}

describe('a request id', () => {
  test('is in the reply, and in the lines that the request causes', async () => {
    const { proxy } = await start({ log: { level: 'debug' } })
    const response = await proxy.post(callOf('eth_getBlockReceipts', '0x3'), '/', { 'x-request-id': 'abc-123' })
    expect(response.headers.get('x-request-id')).toBe('abc-123')
    expect(proxy.log.filter(({ requestId }) => requestId === 'abc-123')).toMatchObject([
      { msg: 'caught a false reply', upstream: 'a' },
      { msg: 'answered a call', method: 'eth_getBlockReceipts', outcome: 'proven', basis: 'quorum', block: 3 },
    ])
  })

  test('is made up if the client sends none or an odd one, also for a rejection and a WebSocket', async () => {
    const { proxy } = await start()
    const given = [undefined, undefined, 'a b', '<b>', 'x'.repeat(129)]
    const responses = await Promise.all([
      proxy.post('', '/nowhere'),
      ...given.map((id) => proxy.post(callOf('eth_chainId'), '/', id ? { 'x-request-id': id } : {})),
    ])
    const ids = responses.map(({ headers }) => headers.get('x-request-id'))
    expect([...new Set(ids)]).toEqual(Array(6).fill(expect.stringMatching(/^[\da-f]{12}-\w+$/)))
    const socket = await connect(`${proxy.url}/?explain`, { headers: { 'x-request-id': 'mine' } })
    expect([
      (await socket.call('eth_chainId')).verirpc.requestId,
      (await socket.call('eth_chainId')).verirpc.requestId,
    ]).toEqual(['mine.1', 'mine.2'])
  })
})

describe('on request, a reply', () => {
  test('names its block, who voted, who lied and who supplied it; otherwise it does not', async () => {
    const { proxy } = await start()
    const ask = async (headers: object): Promise<Json> =>
      (await proxy.post(callOf('eth_getBlockReceipts', '0x3'), '/', headers)).json()
    const { result, verirpc } = await ask({ 'x-verirpc-explain': '1' })
    expect(result).toEqual(chain[3]?.receipts)
    expect(verirpc).toMatchObject({
      assurance: 'proven',
      basis: 'quorum',
      block: { number: 3, hash: chain[3]?.block.hash },
    })
    expect(verirpc.votedBy.join()).toMatch(/^[abc](,[abc]){1,2}$/)
    const times = { startMs: expect.any(Number), ms: expect.any(Number), calls: 1 }
    expect(verirpc.steps).toEqual(
      expect.arrayContaining([
        {
          upstream: 'a',
          about: 'the receipts of block 3',
          role: 'supply',
          problem: expect.stringMatching(/false reply/),
          ...times,
        },
        { upstream: 'b', about: 'the receipts of block 3', role: 'supply', ...times },
      ]),
    )
    expect(JSON.stringify(verirpc)).not.toContain(SECRET_KEY)
    expect((await ask({ 'x-verirpc-explain': 'true' })).verirpc.steps).toEqual([])
    for (const headers of [{}, { 'x-verirpc-explain': '0' }])
      expect(Object.keys(await ask(headers))).toEqual(['jsonrpc', 'id', 'result'])
  })

  test('of a batch explains each call apart, errors too', async () => {
    const { proxy, providers } = await start()
    teach('eth_call', new RpcError(3, 'execution reverted', '0x12'), ...providers)
    teach('eth_call', '0x01', providers[0])
    const batch = [callOf('eth_call', { to: TOKEN }, 'latest'), callOf('eth_chainId'), callOf('no_such')]
    const [reverted, local, unknown]: Json = await (await proxy.post(batch, '/?explain=1')).json()
    expect(reverted).toMatchObject({ error: { code: 3 }, verirpc: { assurance: 'agreed', block: { number: 19 } } })
    expect(reverted.verirpc.steps.map(({ upstream, role, problem }: Json) => [upstream, role, problem])).toEqual([
      ['a', 'vote', 'was outvoted'],
      ['b', 'vote', undefined],
      ['c', 'vote', undefined],
    ])
    expect([local.verirpc.steps, Object.keys(unknown.verirpc)]).toEqual([[], ['requestId', 'ms', 'steps']])
  })

  test('on a WebSocket has its labels, and so has each event', async () => {
    const { proxy, providers } = await start()
    const socket = await connect(`${proxy.url}/default?explain`)
    expect((await socket.call('eth_gasPrice')).verirpc.assurance).toBe('estimated')
    const heads = await socket.subscribe('newHeads')
    const longer = await extend(chain, 1)
    move(longer, ...providers)
    await heads.atLeast(1)
    expect(socket.messages.at(-1).verirpc).toEqual({
      assurance: 'proven',
      basis: 'quorum',
      block: { number: 20, hash: tipOf(longer).block.hash },
    })
  })
})

describe('OpenTelemetry', () => {
  const [TRACE, PARENT] = ['ab'.repeat(16), 'cd'.repeat(8)]

  async function startCollector(variables: Record<string, string>) {
    const posts: { path: unknown; type: unknown; body: Buffer }[] = []
    const server = createServer(async (request, response) => {
      posts.push({ path: request.url, type: request.headers['content-type'], body: await buffer(request) })
      response.end()
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    const OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${(server.address() as Json).port}`
    for (const [name, value] of Object.entries({ OTEL_EXPORTER_OTLP_ENDPOINT, ...variables })) vi.stubEnv(name, value)
    onTestFinished(() => void [vi.unstubAllEnvs(), server.close().closeAllConnections()])
    return posts
  }

  test("gets a span for a sampled call under the client's, and one for each query", async () => {
    const posts = await startCollector({ OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json', OTEL_SERVICE_NAME: 'mine' })
    const { proxy } = await start()
    const response = await proxy.post(callOf('eth_getBlockReceipts', '0x3'), '/', {
      traceparent: `00-${TRACE}-${PARENT}-01`,
    })
    expect(Object.keys((await response.json()) as object)).not.toContain('verirpc')
    await proxy.post(callOf('eth_chainId'), '/', { traceparent: `00-${TRACE}-${PARENT}-00` })
    await proxy.close()
    const batches = posts.flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans)
    const spans = batches.flatMap(({ scopeSpans }) => scopeSpans[0].spans)
    const attributesOf = ({ attributes }: Json) =>
      Object.fromEntries(attributes.map(({ key, value }: Json) => [key, Object.values(value)[0]]))
    const [call, ...others] = spans.filter(({ parentSpanId }) => parentSpanId === PARENT)
    expect([call.name, call.traceId, others, attributesOf(batches[0].resource)['service.name']]).toEqual([
      'eth_getBlockReceipts',
      TRACE,
      [],
      'mine',
    ])
    expect(attributesOf(call)).toMatchObject({
      'verirpc.outcome': 'proven',
      'verirpc.block.number': 3,
      'verirpc.request_id': response.headers.get('x-request-id'),
    })
    expect(spans).toContainEqual(
      expect.objectContaining({
        name: 'supply a',
        parentSpanId: call.spanId,
        status: { code: 2, message: expect.stringMatching(/false reply/) },
      }),
    )
    expect(Buffer.concat(posts.map(({ body }) => body)).includes(SECRET_KEY)).toBe(false)
  })

  test('is sent protobuf by default, and nothing when it is disabled', async () => {
    const posts = await startCollector({ OTEL_BSP_SCHEDULE_DELAY: '10' })
    await (await start()).proxy.result('eth_chainId')
    await eventually(() => expect(posts).toMatchObject([{ path: '/v1/traces', type: 'application/x-protobuf' }]))
    vi.stubEnv('OTEL_SDK_DISABLED', 'true')
    const { proxy } = await start()
    await proxy.result('eth_chainId')
    await proxy.close()
    expect(posts).toHaveLength(1)
  })

  test('over gRPC is refused with what to set', async () => {
    await startCollector({ OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })
    await expect(start()).rejects.toThrow(/OTEL_EXPORTER_OTLP_PROTOCOL: expected http\/protobuf/)
  })
})
