// Honest nodes and clients that speak differently from one another, or from Geth.
import { afterEach, describe, expect, test, vi } from 'vitest'
import { addressOf, hashOf, makeChain, tipOf } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { RpcError } from '../support/provider.ts'
import { makeState } from '../support/state.ts'
import { busy, hashOfTip, logsIn, move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'

const ACCOUNT = addressOf('account')
const state = await makeState({ [ACCOUNT]: { balance: 7n, code: '0x60' } })
const chain = await makeChain({ length: 20, contents: busy, stateRoot: state.stateRoot })
const CALL = { to: addressOf('contract') }

/** Each upstream's answer to one method. The first is the fastest; one that is left out is down. */
async function given(method, answers, options = {}) {
  const world = await startWorld(chain, { prepare: ([, b, c]) => slowDown(b, c), ...options })
  world.providers.forEach((provider, index) => {
    if (index < answers.length) teach(method, answers[index], provider)
    else provider.goDown()
  })
  return world
}

describe('errors', () => {
  const geth = (message) => new RpcError(-32000, message)
  test.each([
    ['gas required exceeds allowance (9)', 'gas required exceeds allowance', 'out of gas'],
    ['contract creation code storage out of gas', 'contract creation code storage out of gas', 'out of gas'],
    ['max initcode size exceeded: code size 9', 'max initcode size exceeded', 'max code size exceeded'],
    [
      'insufficient funds for transfer',
      'insufficient funds for transfer',
      'insufficient funds for gas * price + value',
    ],
  ])('"%s" keeps its meaning, and agrees with the wider error of another client', async (said, exact, wider) => {
    const alike = await given('eth_call', [geth(said), geth(said)])
    expect((await alike.proxy.call('eth_call', CALL)).error?.message).toBe(exact)
    const mixed = await given('eth_call', [geth(said), geth(wider)])
    expect((await mixed.proxy.call('eth_call', CALL)).error?.message).toBe(wider)
  })

  test("a reason that is only in the message is served if the quorum gives it, and not on a liar's word", async () => {
    const [reason, forged] = [geth('execution reverted: paused'), geth('execution reverted: visit us')]
    const alike = await given('eth_call', [reason, reason])
    expect((await alike.proxy.call('eth_call', CALL)).error).toEqual({ code: 3, message: reason.message, data: '0x' })
    const unlike = await given('eth_call', [forged, reason])
    expect((await unlike.proxy.call('eth_call', CALL)).error?.message).toBe('execution reverted')
  })

  test.each([
    ["Error: VM Exception while processing transaction: reverted with reason string 'paused'", ': paused'],
    ['VM Exception while processing transaction: revert paused', ': paused'],
    ['revert: paused', ': paused'],
    ['execution reverted paused', ': paused'],
    ['execution reverted: revert', ''],
    ['VM Exception while processing transaction: reverted with an unrecognized custom error', ''],
    ['Transaction reverted without a reason', ''],
  ])('"%s" is "execution reverted%s"', async (said, reason) => {
    const { proxy } = await given('eth_call', [geth(said), geth(said)])
    expect((await proxy.call('eth_call', CALL)).error?.message).toBe(`execution reverted${reason}`)
  })

  test('unknown words with code 3 and no bytes are no revert', async () => {
    const { proxy } = await given('eth_call', Array(2).fill(new RpcError(3, 'the paymaster declined', '0x')))
    expect((await proxy.call('eth_call', CALL)).error).toEqual({ code: -32000, message: 'the paymaster declined' })
  })

  test("eth_simulateV1's codes are kept, however clients word them", async () => {
    const { proxy } = await given('eth_simulateV1', [
      new RpcError(-38026, 'too many blocks'),
      new RpcError(-38026, 'limit'),
    ])
    expect((await proxy.call('eth_simulateV1', {})).error).toEqual({ code: -38026, message: 'client limit exceeded' })
  })

  test.each([
    [-38014, 'insufficient funds for gas * price + value'],
    [-38015, 'block gas limit reached'],
    [-38020, 'block numbers must be in order'],
    [-38025, 'max initcode size exceeded'],
  ])("eth_simulateV1's %i agrees with the same words under -32000", async (code, message) => {
    const { proxy } = await given('eth_simulateV1', [new RpcError(code, message), geth(message)])
    expect((await proxy.call('eth_simulateV1', {})).error).toEqual({ code: -32000, message })
  })
})

describe('nodes that take no block hash', () => {
  const refusingHashes =
    (error, answer) =>
    (...params) => {
      if (typeof params.at(-1) === 'object') throw error
      return answer(...params)
    }

  test.each([
    new RpcError(-32602, 'Invalid params'),
    new RpcError(-32603, 'json: cannot unmarshal object into Go value of type string'),
    new RpcError(-32000, 'no idea what that block is'),
    new RpcError(-32000, 'unable to parse block number'),
    new RpcError(-32000, 'invalid block tag'),
    new RpcError(-32603, 'Internal error: invalid type: map, expected a string'),
    new RpcError(-32601, 'a block hash is not supported'),
  ])('are asked by number after "$message", for calls and for proofs', async (error) => {
    const { proxy, providers } = await startWorld(chain)
    for (const [method, answer] of Object.entries({
      ...state.methods,
      eth_call: (_, number) => `0x00${number.slice(2)}`,
    }))
      teach(method, refusingHashes(error, answer), ...providers)
    expect(await proxy.result('eth_call', CALL, '0x11')).toBe('0x0011')
    expect(await proxy.call('eth_getBalance', ACCOUNT)).toMatchObject({ result: '0x7', assurance: 'proven' })
    expect(await proxy.call('eth_getCode', ACCOUNT)).toMatchObject({ result: '0x60', assurance: 'proven' })
  })

  test('are not sent a hash again', async () => {
    const answer = refusingHashes(new RpcError(-32602, 'Invalid params'), () => '0x01')
    const { proxy, providers } = await given('eth_call', [answer, answer])
    for (const block of ['0x10', '0x11']) await proxy.result('eth_call', CALL, block)
    const blocks = providers[0].node.callsTo('eth_call').map(({ params }) => params[1])
    expect(blocks).toEqual([{ blockHash: chain[16].block.hash }, '0x10', '0x11'])
  })

  test("are not taken for such because of a client's own bad parameters", async () => {
    const answer = ({ to }) => (to ? '0x01' : Promise.reject(new RpcError(-32602, 'invalid argument 0')))
    const { proxy, providers } = await given('eth_call', [answer, answer])
    expect((await proxy.call('eth_call', {})).error).toEqual({ code: -32602, message: 'invalid argument 0' })
    await proxy.result('eth_call', CALL)
    expect(providers[0].node.callsTo('eth_call').at(-1)?.params[1]).toEqual({ blockHash: hashOfTip(chain) })
  })

  test('trace a block by its number', async () => {
    const { proxy } = await given(
      'debug_traceBlockByNumber',
      Array(2).fill((number) => [{ result: number }]),
    )
    expect(await proxy.result('debug_traceBlockByHash', chain[5].block.hash)).toEqual([{ result: '0x5' }])
  })
})

test('nodes that take no block for an estimate give one for latest, and for no other block', async () => {
  const answer = (_, block) => (block ? Promise.reject(new RpcError(-32602, 'too many arguments')) : '0x6000')
  const { proxy } = await given('eth_estimateGas', [answer, answer])
  expect(await proxy.result('eth_estimateGas', CALL)).toBe('0x6000')
  expect((await proxy.call('eth_estimateGas', CALL, '0x3')).error?.code).toBe(-32602)
})

describe('traces', () => {
  const trace = (proxy, tracer = 'callTracer') => proxy.call('debug_traceCall', CALL, 'latest', { tracer })
  const FRAME = { type: 'CALL', calls: [{ type: 'CALL', error: 'out of gas' }] }
  const [SLOT, ONE] = ['a'.repeat(64), '1'.padStart(64, '0')]
  const withStorage = (storage) => ({ structLogs: [{ op: 'SLOAD', storage }] })

  test('agree although one client leaves out 0x, or pads the stack', async () => {
    const word = hashOf('word')
    const steps = (item, memory) => [{ op: 'STOP', stack: [item], memory: [memory] }]
    const { proxy } = await given('debug_traceCall', [
      { returnValue: '', structLogs: steps('0x0001', word.slice(2)) },
      { returnValue: '0x', structLogs: steps('0x1', word) },
    ])
    expect((await trace(proxy)).result).toEqual({ returnValue: '0x', structLogs: steps('0x1', word) })
  })

  test('agree although one client leaves 0x out of the storage', async () => {
    const [bare, prefixed] = [withStorage({ [SLOT]: ONE }), withStorage({ [`0x${SLOT}`]: `0x${ONE}` })]
    expect((await trace((await given('debug_traceCall', [bare, prefixed])).proxy, '')).result).toEqual(prefixed)
    expect((await trace((await given('debug_traceCall', [bare, bare])).proxy, '')).result).toEqual(bare)
  })

  test('agree although a newer client adds a key, which is left out', async () => {
    const { proxy } = await given('debug_traceCall', [
      { ...FRAME, calls: [{ ...FRAME.calls[0], stateGas: '0x1' }] },
      FRAME,
    ])
    expect((await trace(proxy)).result).toEqual(FRAME)
  })

  test('keep a newer key that a quorum gives', async () => {
    const newer = { ...FRAME, stateGas: '0x1' }
    const { proxy } = await given('debug_traceCall', [FRAME, newer, newer])
    expect((await trace(proxy)).result).toEqual(newer)
  })

  test.each([
    ['fails once', new RpcError(-32603, 'internal error')],
    ['asks for a pause', new RpcError(429, 'too many requests, retry in 50ms')],
  ])('keep a newer key that a liar leaves out while the third upstream %s', async (_, error) => {
    const newer = { ...FRAME, stateGas: '0x1' }
    let calls = 0
    const { proxy } = await given('debug_traceCall', [FRAME, newer, () => (calls++ ? newer : Promise.reject(error))])
    expect((await trace(proxy)).result).toEqual(newer)
  })

  test.each([
    ['its base fee', { calls: [{ error: { code: 3, message: 'no' } }] }],
    ["an error's message", { baseFeePerGas: '0x7', calls: [{ error: { code: 3 } }] }],
  ])('of a simulation do not agree if a liar leaves out %s', async (_, lie) => {
    const truth = { baseFeePerGas: '0x7', calls: [{ error: { code: 3, message: 'no' } }] }
    const { proxy } = await given('eth_simulateV1', [[lie], [truth]], { settings: { timeout: '1s' } })
    expect((await proxy.call('eth_simulateV1', {})).error?.data).toEqual({ reason: 'noQuorum' })
  })

  test.each([
    ['an error', { type: 'CALL', calls: [{ type: 'CALL' }] }, FRAME, 'callTracer'],
    ['the calls', { type: 'CALL' }, FRAME, 'callTracer'],
    ['an account', {}, { [ACCOUNT]: { balance: '0x1' } }, 'prestateTracer'],
    ['a slot without 0x', withStorage({ [ONE]: ONE }), withStorage({ [ONE]: ONE, [SLOT]: ONE }), ''],
    ['a finding of erc7562Tracer', { type: 'CALL' }, { type: 'CALL', outOfGas: true }, 'erc7562Tracer'],
    ["a key of the client's own tracer", {}, { profit: 1 }, '{result: function () {}}'],
  ])('do not agree if a liar leaves out %s', async (_, lie, truth, tracer) => {
    const { proxy } = await given('debug_traceCall', [lie, truth], { settings: { timeout: '1s' } })
    expect((await trace(proxy, tracer)).error?.data).toEqual({ reason: 'noQuorum' })
  })

  test.each([
    ['calls', (inner) => ({ calls: [inner] })],
    ['a vmTrace', (sub) => ({ code: '0x', ops: [{ pc: 0, sub }] })],
  ])('are voted on as %s 1,024 deep, and a lie at the bottom is kept as evidence', async (_, wrap) => {
    const nested = (leaf) => Array.from({ length: 1024 }).reduce(wrap, leaf)
    const truth = nested({ value: '0x1' })
    const answers = [nested({ value: '0x2' }), truth, nested({ value: '0x01', newer: 1 })]
    const { proxy } = await given('debug_traceCall', answers, { evidence: { dir: tempFolder() } })
    expect(JSON.stringify((await trace(proxy)).result)).toBe(JSON.stringify(truth))
    await proxy.until('done with the evidence', ({ recentFindings }) => recentFindings.length === 1)
  })

  test('are not spoilt by what a liar nests under a key that is not voted on', async () => {
    const { proxy, providers } = await given('debug_traceCall', [null, { type: 'CALL' }])
    const result = `{"type":"CALL","revertReason":${'{"0":'.repeat(3000)}0${'}'.repeat(3000)}}`
    providers[0].onRequest = ({ body }) =>
      body.includes('debug_traceCall') ? { body: `{"id":${JSON.parse(body).id},"result":${result}}` } : undefined
    expect((await trace(proxy)).result).toEqual({ type: 'CALL' })
  })
})

test('numbers above 2^53 are kept in parameters and results, and their last digit decides a vote', async () => {
  const { proxy, providers } = await startWorld(chain, { prepare: ([, b, c]) => slowDown(b, c) })
  const sent = []
  providers.forEach((provider, index) => {
    provider.onRequest = ({ body }) => {
      if (!body.includes('debug_traceCall')) return undefined
      sent.push(body)
      return { body: `{"id":${JSON.parse(body).id},"result":{"nonce":1844674407370955161${index === 0 ? 4 : 5}}}` }
    }
  })
  const params = '[{"nonce":9007199254740993},"latest"]'
  const response = await proxy.post(`{"jsonrpc":"2.0","id":1,"method":"debug_traceCall","params":${params}}`)
  expect(await response.text()).toBe('{"jsonrpc":"2.0","id":1,"result":{"nonce":18446744073709551615}}')
  expect(sent[0]).toContain('{"nonce":9007199254740993}')
})

test.each([`"eth_getStorageAt","params":["${ACCOUNT}",9007199254740993]`, '9007199254740993'])(
  'an error quotes a number above 2^53 as it was sent, for the method %s',
  async (call) => {
    const { proxy } = await startWorld(chain)
    const { error } = await (await proxy.post(`{"jsonrpc":"2.0","id":1,"method":${call}}`)).json()
    expect(error.message).toMatch(/[ "]9007199254740993/)
  },
)

test('keys are read in any letter case, as in Geth', async () => {
  const { proxy } = await startWorld(chain)
  const { hash } = chain[4].block
  const tokenLogs = logsIn(chain.slice(3, 5)).filter(({ address }) => address === TOKEN)
  expect(await proxy.result('eth_getLogs', { BLOCKHASH: hash })).toEqual(logsIn([chain[4]]))
  expect(await proxy.result('eth_getLogs', { fromblock: '0x3', ToBlock: '0x4', Address: TOKEN })).toEqual(tokenLogs)
  expect(await proxy.result('eth_getBlockReceipts', { blockhash: hash })).toEqual(chain[4].receipts)
  const response = await proxy.post({ JSONRPC: '2.0', Id: 7, Method: 'eth_getBlockReceipts', Params: [hash] })
  expect(await response.json()).toEqual({ jsonrpc: '2.0', id: 7, result: chain[4].receipts })
})

describe('a fee history', () => {
  const ofAtMost = (count) => () => {
    const blocks = chain.slice(-count).map(({ block }) => block)
    return {
      oldestBlock: blocks[0].number,
      baseFeePerGas: [...blocks, tipOf(chain).block].map(({ baseFeePerGas }) => baseFeePerGas),
      gasUsedRatio: blocks.map(({ gasUsed, gasLimit }) => gasUsed / gasLimit),
      reward: blocks.map(({ number }) => [number]),
    }
  }

  test.each([
    ['is as short as the nodes make it', [4, 4], 4],
    ['is the part that two nodes with different limits share', [6, 3], 3],
    ['is not cut short by one liar', [1, 10, 10], 10],
  ])('%s', async (_, limits, length) => {
    const { proxy } = await given('eth_feeHistory', limits.map(ofAtMost))
    expect(await proxy.result('eth_feeHistory', 10, 'latest', [50])).toEqual(ofAtMost(length)())
  })
})

describe('a vote', () => {
  afterEach(() => vi.restoreAllMocks())

  test('on a new block is taken again after a moment, and one on an old block is kept', async () => {
    const long = await makeChain({ length: 140 })
    const { proxy, providers } = await startWorld(long, { settings: { timeout: '1m', family: 'opaque' } })
    const read = () =>
      Promise.all([
        proxy.result('eth_call', CALL, '0x1'),
        proxy.result('eth_call', CALL, 'latest'),
        proxy.result('eth_getCode', ACCOUNT, 'latest'),
        proxy.result('eth_getBlockByNumber', 'latest', false).then(({ note }) => note),
      ])
    let answer = '0x'
    for (const method of ['eth_call', 'eth_getCode']) teach(method, () => answer, ...providers)
    for (const { node } of providers) node.alter('eth_getBlockByHash', (block) => ({ ...block, note: answer }))
    for (let reads = 0; reads < 2; reads++) expect(await read()).toEqual(Array(4).fill('0x'))

    answer = '0x01'
    const now = performance.now.bind(performance)
    vi.spyOn(performance, 'now').mockImplementation(() => now() + 6000)
    expect(await read()).toEqual(['0x', '0x01', '0x01', '0x01'])
  })

  test('on a field of a header that does not hash is taken again too', async () => {
    const { proxy, providers } = await startWorld(chain.slice(0, -1), { settings: { timeout: '1m', family: 'opaque' } })
    const { hash, number, gasUsed } = tipOf(chain).block
    const read = async () => (await proxy.result('eth_getBlockByNumber', number, false)).gasUsed
    let isNew = true
    for (const { node } of providers)
      node.intercept(async (_, next) => {
        const reply = await next()
        return isNew && reply?.hash === hash ? { ...reply, gasUsed: '0x0' } : reply
      })
    move(chain, ...providers)
    await proxy.reaches(hash)
    expect(await read()).toBe('0x0')

    isNew = false
    const now = performance.now.bind(performance)
    vi.spyOn(performance, 'now').mockImplementation(() => now() + 6000)
    expect(await read()).toBe(gasUsed)
  })
})
