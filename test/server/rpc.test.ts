import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { addressOf, hashOf, makeChain } from '../support/chain.ts'
import { startWorld } from '../support/world.ts'

const chain = await makeChain({ length: 20 })
const call = (id, method, params?) => ({ jsonrpc: '2.0', id, method, params })

describe('the envelope', () => {
  test.each([
    ['{"jsonrpc":', null, -32700, 'parse error'],
    ['', null, -32700, 'parse error'],
    ['[]', null, -32600, 'empty batch'],
    ['7', null, -32600, 'invalid request'],
    [{ id: 4, method: 'eth_chainId' }, 4, -32600, 'invalid request'],
    [call({}, 'eth_chainId'), null, -32600, 'invalid request'],
    [call('x', 'constructor'), 'x', -32601, 'the method constructor does not exist/is not available'],
    [call(1, 'eth_chainId', {}), 1, -32602, 'non-array args'],
    ['['.repeat(100_000), null, -32600, 'invalid request: nested deeper than 64 levels'],
    [`[${'0,'.repeat(600_000)}0]`, null, -32600, 'invalid request: made of more than 500000 values'],
    [Array(1001).fill(call(1, 'eth_chainId')), null, -32600, 'batch too large: the limit is 1000 calls'],
  ])('gives bad message %# its error', async (body, id, code, message) => {
    const response = await (await startWorld(chain)).proxy.post(body)
    expect([response.status, await response.json()]).toEqual([200, { jsonrpc: '2.0', id, error: { code, message } }])
  })

  test('keeps the order of a batch, leaves notifications out, and reports the weakest assurance', async () => {
    const { proxy } = await startWorld(chain)
    const notification = { jsonrpc: '2.0', method: 'eth_chainId' }
    const response = await proxy.post([
      call('x', 'eth_getBlockByHash', [hashOf('none'), false]),
      notification,
      call(null, 'eth_chainId'),
      7,
    ])
    const replies = (await response.json()).map(({ id, result, error }) => [id, error?.code ?? result])
    expect(replies).toEqual([
      ['x', null],
      [null, '0x539'],
      [null, -32600],
    ])
    expect(response.headers.get('x-verirpc-assurance')).toBe('agreed')
    expect(await (await proxy.post([notification, notification])).text()).toBe('')
  })

  test('echoes an id that JavaScript would round', async () => {
    const { proxy } = await startWorld(chain)
    const response = await proxy.post(
      '[{"jsonrpc":"2.0","note":"\\"1","id":18446744073709551615,"method":"eth_chainId"}]',
    )
    expect(await response.text()).toBe('[{"jsonrpc":"2.0","id":18446744073709551615,"result":"0x539"}]')
  })

  test('uses 503 when every call was refused, and 200 when a read beside it was answered', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '300ms' } })
    for (const provider of providers) provider.goDown()
    await proxy.unready()
    expect((await proxy.post([call(1, 'eth_blockNumber'), call(2, 'eth_blockNumber')])).status).toBe(503)
    expect((await proxy.post([call(1, 'eth_blockNumber'), call(2, 'eth_chainId')])).status).toBe(200)
  })
})

test("bad parameters get Geth's codes and words", async () => {
  const { proxy } = await startWorld(chain)
  const argument = (message) => [-32602, `invalid argument 0: ${message}`]
  const cases = [
    [['eth_getBlockByNumber', '12', false], argument('hex string without 0x prefix')],
    [['eth_getBlockByNumber', '0x01', false], argument('hex number with leading zero digits')],
    [['eth_getBlockByNumber', '0x8000000000000000', false], argument('block number larger than int64')],
    [
      ['eth_getBlockByNumber', '0x1'],
      [-32602, 'missing value for required argument 1'],
    ],
    [
      ['eth_blockNumber', 1],
      [-32602, 'too many arguments, want at most 0'],
    ],
    [['eth_getBlockByHash', '0x12', false], argument('hex string has length 2, want 64 for common.Hash')],
    [
      ['eth_getBlockReceipts', { blockHash: hashOf(1), blockNumber: '0x1' }],
      argument('cannot specify both BlockHash and BlockNumber, choose one or the other'),
    ],
    [
      ['eth_getLogs', { blockHash: hashOf(1), toBlock: '0x1' }],
      argument('cannot specify both BlockHash and FromBlock/ToBlock, choose one or the other'),
    ],
    [
      ['eth_getLogs', { blockHash: hashOf(1) }],
      [-32000, 'unknown block'],
    ],
    [
      ['eth_getLogs', { toBlock: '0x1' }],
      [-32602, 'invalid block range params'],
    ],
    [
      ['eth_getLogs', { fromBlock: '0x99' }],
      [-32602, 'invalid block range params'],
    ],
    [
      ['eth_getLogs', { fromBlock: '0x1', toBlock: '0x99' }],
      [-32602, 'block range extends beyond current head block'],
    ],
    [
      ['eth_getLogs', { toBlock: 'pending' }],
      [-32602, 'pending logs are not supported'],
    ],
    [['eth_getLogs', { topics: Array(5).fill(null) }], argument('exceed max topics')],
    [['eth_getLogs', { topics: [[[]]] }], argument('invalid topic(s)')],
    [['eth_getLogs', { topics: ['0x12'] }], argument('hex has invalid length 1 after decoding; expected 32 for topic')],
    [['eth_getLogs', { address: [1] }], argument('non-string address at index 0')],
    [
      ['eth_getLogs', { address: Array(2001).fill(addressOf(1)) }],
      [-32000, 'exceed max addresses or topics per search position'],
    ],
  ]
  for (const [request, expected] of cases) {
    const { error } = await proxy.call(...request)
    expect([error?.code, error?.message]).toEqual(expected)
  }
})

test('every block tag resolves', async () => {
  const { proxy } = await startWorld(chain)
  const tags = ['earliest', 'finalized', 'safe', 'latest', 'pending', '0XA', '0x14']
  const blocks = await Promise.all(tags.map((tag) => proxy.result('eth_getBlockByNumber', tag, false)))
  expect(blocks.map((block) => block && Number(block.number))).toEqual([0, 9, 14, 19, 19, 10, null])
})

test('HTTP faults get their status and a JSON-RPC error', async () => {
  const { proxy } = await startWorld(chain)
  const responses = [
    await fetch(proxy.url, { method: 'POST', body: '{}' }),
    await fetch(proxy.url, { method: 'DELETE' }),
    await proxy.post('{}', '/elsewhere'),
    await proxy.post('{}', '/a/b'),
  ]
  expect(responses.map(({ status }) => status)).toEqual([415, 405, 404, 404])
  for (const response of responses) expect((await response.json()).error.code).toBe(-32600)
  expect((await fetch(proxy.url)).status).toBe(200)
})

test('a body over the limit is refused from its length alone', async () => {
  const { proxy } = await startWorld(chain)
  const sent = request(proxy.url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'content-length': 6e6 },
  })
  sent.flushHeaders()
  const [response] = await once(sent, 'response')
  expect([response.statusCode, await text(response)]).toEqual([413, expect.stringContaining('request too large')])
  sent.destroy()
})

test('takes the 2,000 addresses that graph-node puts in one filter', async () => {
  const { proxy } = await startWorld(await makeChain({ length: 3 }))
  const address = Array.from({ length: 2000 }, (_, index) => addressOf(index))
  expect(await proxy.result('eth_getLogs', { address })).toEqual([])
})
