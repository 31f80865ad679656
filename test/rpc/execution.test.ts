import { encodeErrorResult, parseAbi } from 'viem'
import { describe, expect, test } from 'vitest'
import { addressOf, hashOf, makeChain } from '../support/chain.ts'
import { RpcError, SECRET_KEY } from '../support/provider.ts'
import { afterPolls, busy, delay, hashOfTip, move, slowDown, startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20, contents: busy })
const CALL = { to: addressOf('contract'), data: '0x12' }
const REASON = encodeErrorResult({ abi: parseAbi(['error Error(string)']), args: ['rate limit exceeded'] })

/** Each upstream's answer to one method. The first is the fastest; one that is left out is down. */
async function given(method, answers, settings = {}) {
  const world = await startWorld(chain, {
    settings: { timeout: '1s', ...settings },
    prepare: ([, b, c]) => slowDown(b, c),
  })
  world.providers.forEach((provider, index) => {
    if (index < answers.length) teach(method, answers[index], provider)
    else provider.goDown()
  })
  return world
}

describe('eth_call', () => {
  test('is pinned by hash, compared by meaning, cached, and outvotes a liar', async () => {
    const { proxy, providers } = await given('eth_call', ['0xbad0', '0xAB', '0xab'])
    for (const block of ['latest', '0x13'])
      expect(await proxy.call('eth_call', CALL, block)).toEqual({ result: '0xab', assurance: 'agreed', status: 200 })
    expect(providers[1].node.callsTo('eth_call').map(({ params }) => params)).toEqual([
      [CALL, { blockHash: hashOfTip(chain) }],
    ])
    expect([proxy.dissents(), proxy.lies()]).toEqual([['a eth_call'], []])
  })

  test.each([
    ['older Geth', new RpcError(-32000, 'execution reverted: rate limit exceeded', REASON)],
    ['older Nethermind', new RpcError(-32015, 'VM execution error.', `err: ${REASON} (supplied gas 100)`)],
    ['Nethermind', new RpcError(-32015, 'VM execution error.', `Reverted ${REASON}`)],
    [
      'Hardhat',
      new RpcError(-32603, "VM Exception while processing transaction: reverted with reason string 'x'", {
        data: REASON,
      }),
    ],
  ])("takes a revert in the dialect of %s for Geth's, whatever its reason imitates", async (_, error) => {
    const { proxy } = await given('eth_call', [error, new RpcError(3, 'execution reverted: forged words', REASON)])
    const reply = await proxy.call('eth_call', CALL)
    expect(reply).toEqual({
      error: { code: 3, message: 'execution reverted: rate limit exceeded', data: REASON },
      assurance: 'agreed',
      status: 200,
    })
  })

  test("gives other failures in Geth's words", async () => {
    const { proxy } = await given('eth_call', [
      new RpcError(-32003, 'EVM error: InvalidFEOpcode'),
      new RpcError(-32000, 'invalid opcode: INVALID'),
    ])
    expect((await proxy.call('eth_call', CALL)).error).toEqual({ code: -32000, message: 'invalid opcode' })
  })

  test.each([
    ['EVM error OutOfOffset', 'return data out of bounds', 'return data out of bounds'],
    ['EVM error SomethingNew', 'EVM error: SomethingNew', 'execution failed'],
  ])('takes the halt %s for an answer', async (first, second, message) => {
    const { proxy } = await given('eth_call', [new RpcError(-32603, first), new RpcError(-32000, second)])
    expect((await proxy.call('eth_call', CALL)).error).toEqual({ code: -32000, message })
  })

  test("does not count a lagging node's unknown error, which a liar could repeat", async () => {
    const unknown = new RpcError(-32001, 'nothing here')
    const { proxy, providers } = await given('eth_call', [unknown, unknown, '0x01'])
    move(chain.slice(0, -1), providers[1])
    await afterPolls(providers, 2)
    expect((await proxy.call('eth_call', CALL)).error?.code).toBe(-32002)
  })

  test("cannot pause upstreams with words that they echo from a client's input", async () => {
    const { proxy } = await given('eth_call', Array(3).fill(new RpcError(-32602, 'invalid type: string "rate limit"')))
    expect((await proxy.call('eth_call', { accessList: 'rate limit' })).error?.code).toBe(-32602)
    expect((await proxy.status()).upstreams.map(({ benched }) => benched)).toEqual([false, false, false])
  })

  test('is refused, and not as a revert, when a revert lacks a quorum', async () => {
    const { proxy } = await given('eth_call', [new RpcError(3, 'execution reverted', REASON), '0x01'])
    const { error } = await proxy.call('eth_call', CALL)
    expect(error?.data).toEqual({ reason: 'noQuorum' })
    expect(error?.message).not.toMatch(/revert|out of gas/i)
  })

  test('passes on an unknown error only in words that two operators used', async () => {
    const alike = await given('eth_call', Array(2).fill(new RpcError(-38020, 'block numbers must be in order')))
    expect((await alike.proxy.call('eth_call', CALL)).error).toEqual({
      code: -38020,
      message: 'block numbers must be in order',
    })
    const unlike = await given('eth_call', [new RpcError(-32602, SECRET_KEY), new RpcError(-32602, 'bad gas')])
    expect((await unlike.proxy.call('eth_call', CALL)).error).toEqual({ code: -32602, message: 'invalid params' })
  })

  test("never passes on the upstreams' internal errors, which clients take for reverts", async () => {
    const { proxy } = await given('eth_call', Array(3).fill(new RpcError(-32603, 'oops')))
    expect((await proxy.call('eth_call', CALL)).error?.code).toBe(-32002)
  })
})

test('access lists are compared whatever their order', async () => {
  const entry = (name, ...keys) => ({ address: addressOf(name), storageKeys: keys.map(hashOf) })
  const lists = [
    [entry('x', 1, 2), entry('y')],
    [entry('y'), entry('x', 2, 1)],
  ]
  const { proxy } = await given(
    'eth_createAccessList',
    lists.map((accessList) => ({ accessList, gasUsed: '0x5' })),
  )
  expect((await proxy.result('eth_createAccessList', CALL)).accessList).toHaveLength(2)
})

describe('traces', () => {
  const transaction = chain[5]?.block.transactions[0]?.hash
  const frame = {
    type: 'CALL',
    gas: '0x5',
    input: '0x00',
    to: null,
    error: 'execution reverted',
    calls: [{ type: 'CALL', value: '0x0' }],
  }

  test('are compared by meaning, and hold nothing that one upstream alone says', async () => {
    const dialect = {
      calls: [{ value: '0x00', type: 'CALL', calls: [] }],
      error: 'Reverted',
      gas: '0x05',
      type: 'CALL',
      input: '0x00',
      output: '0x',
      to: null,
      revertReason: 'forged',
    }
    const { proxy } = await given('debug_traceTransaction', [dialect, frame])
    expect(await proxy.call('debug_traceTransaction', transaction, { tracer: 'callTracer' })).toMatchObject({
      assurance: 'agreed',
    })
    expect(await proxy.result('debug_traceTransaction', transaction)).toEqual(frame)
  })

  test.each([
    ['an error left out', { ...frame, error: undefined }],
    ['a call left out', { ...frame, calls: [] }],
    ['a leading zero byte left out', { ...frame, input: '0x0' }],
    ['a field added', { ...frame, note: 'x' }],
  ])('with %s are another answer', async (_, forged) => {
    const { proxy } = await given('debug_traceTransaction', [forged, frame, frame])
    expect(await proxy.result('debug_traceTransaction', transaction)).toEqual(frame)
    expect(proxy.dissents()).toEqual(['a debug_traceTransaction'])
  })

  test.each([
    ['of another block', [{ blockHash: hashOf('fork') }]],
    ['that are empty for a block with transactions', []],
  ])('%s are refused, although every upstream gives them', async (_, traces) => {
    const { proxy } = await given('trace_block', Array(3).fill(traces), { timeout: '400ms' })
    expect((await proxy.call('trace_block', '0x5')).error?.code).toBe(-32002)
  })

  test('that too few upstreams offer do not exist, so that clients fall back', async () => {
    const { proxy } = await startWorld(chain, { prepare: ([a]) => teach('debug_traceBlockByHash', [{}], a) })
    const { error } = await proxy.call('debug_traceBlockByNumber', '0x5')
    expect(error).toEqual({
      code: -32601,
      message: 'the method debug_traceBlockByNumber does not exist/is not available',
    })
  })
})

describe('eth_feeHistory', () => {
  const { baseFeePerGas, gasUsed, gasLimit } = chain[5]?.block ?? {}
  const history = {
    oldestBlock: '0x4',
    reward: [['0x1'], ['0x2']],
    baseFeePerGas: [baseFeePerGas, baseFeePerGas, '0x9'],
    gasUsedRatio: Array(2).fill(Number(gasUsed) / Number(gasLimit)),
  }

  test('agrees across clients that round or lack the blob lists', async () => {
    const dialect = {
      ...history,
      gasUsedRatio: history.gasUsedRatio.map((ratio) => ratio + 1e-9),
      baseFeePerBlobGas: ['0x1', '0x1', '0x1'],
    }
    const { proxy } = await given('eth_feeHistory', [dialect, history])
    expect(await proxy.result('eth_feeHistory', 2, '0x5', [50])).toEqual(history)
  })

  test('is refused where every upstream contradicts the headers', async () => {
    const { proxy } = await given(
      'eth_feeHistory',
      Array(3).fill({ ...history, baseFeePerGas: ['0x1', baseFeePerGas, '0x9'] }),
    )
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    expect((await proxy.call('eth_feeHistory', '0x2', '0x5', [50])).error?.data.reason).toBe('verificationFailed')
  })
})

describe('an estimate', () => {
  const REVERT = new RpcError(3, 'execution reverted', '0x')

  test.each([
    [[1e15, 1e5, 104e3], 104e3],
    [[1, 1e5, 104e3], 1e5],
    [[1e5, 125e3], 125e3],
    [[0, 1], 1],
    [[REVERT, 100, 104], 104],
    [[1e5, 126e3], -32002],
    [[REVERT, 100], -32002],
    [[100], -32002],
    [[100, REVERT, REVERT], 3],
  ])('from %s is %s', async (answers, expected) => {
    const { proxy } = await given('eth_estimateGas', answers, { minAssurance: 'proven' })
    const { result, error, assurance } = await proxy.call('eth_estimateGas', CALL)
    expect([error?.code ?? Number(result), assurance]).toEqual([expected, expected === -32002 ? null : 'estimated'])
  })

  test('waits for a slow third answer when the first two are far apart', async () => {
    const { proxy, providers } = await given('eth_gasPrice', [1e15, 100, 104], { timeout: '5s' })
    delay(800, providers[2])
    expect(await proxy.result('eth_gasPrice')).toBe('0x68')
  })

  test('waits for a slow honest operator while two liars of five hold the middle', async () => {
    const prepare = (all) => [
      all.map((provider, index) => teach('eth_gasPrice', [1e15, 1e15, 1e5, 1e5, 1e5][index], provider)),
    ]
    const { proxy, providers } = await startWorld(chain, {
      operators: [...'vwxyz'],
      prepare,
      settings: { timeout: '8s' },
    })
    await afterPolls(providers, 2)
    delay(700, providers[4])
    expect(Number(await proxy.result('eth_gasPrice'))).toBe(1e5)
  })

  test('counts an operator once, however many upstreams it has', async () => {
    const prepare = (all) =>
      all.map((provider, index) => teach('eth_gasPrice', [1e15, 1e15, 1e15, 100, 104][index], provider))
    const { proxy } = await startWorld(chain, { operators: ['x', 'x', 'x', 'y', 'z'], prepare })
    expect(await proxy.result('eth_gasPrice')).toBe('0x68')
  })
})
