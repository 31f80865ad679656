// Blocks that upstreams no longer have: orphans that they dropped, and history or state that they pruned.
import { describe, expect, test } from 'vitest'
import { addressOf, extend, makeChain, tipOf } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { makeState } from '../support/state.ts'
import { busy, delay, hashOfTip, move, startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 40, contents: busy })
const branch = await extend(chain.slice(0, -2), 3, { salt: 'other', contents: busy })
const ACCOUNT = addressOf('account')
const OLD = '0x3'
/** So long that a test which waits for a refusal, or for the next poll, fails. */
const PATIENT = { timeout: '5m', pollInterval: '4m' }
const STATE_METHODS = ['eth_getProof', 'eth_getBalance', 'eth_call', 'eth_estimateGas', 'debug_traceBlockByHash']

describe.each([
  ['"header for hash not found"', new RpcError(-32000, 'header for hash not found')],
  ['missing state', new RpcError(-32000, 'missing trie node 12 (path )')],
  ['unknown words', new RpcError(-32099, 'nothing of the kind')],
  ['null', null],
])('when upstreams answer about an orphan with %s', (_, lack) => {
  async function afterUnseenReorg() {
    const world = await startWorld(chain, { settings: PATIENT })
    const orphan = hashOfTip(chain)
    move(branch, ...world.providers)
    for (const method of STATE_METHODS.filter((name) => name !== 'eth_getProof'))
      teach(
        method,
        (...params) => (method.startsWith('debug') ? [{ result: {} }] : params.at(-1).blockHash),
        ...world.providers,
      )
    for (const { node } of world.providers) {
      node.intercept(({ params }, next) => {
        if (!JSON.stringify(params).includes(orphan)) return next()
        return lack && Promise.reject(lack)
      })
    }
    return { ...world, orphan }
  }

  test('a read of latest is done again on the new head', async () => {
    const { proxy } = await afterUnseenReorg()
    const [call, receipts] = await Promise.all([
      proxy.result('eth_call', { to: ACCOUNT }, 'latest'),
      proxy.result('eth_getBlockReceipts', 'latest'),
    ])
    expect([call, receipts]).toEqual([hashOfTip(branch), tipOf(branch).receipts])
  })

  test('every method by hash says that it is not found', async () => {
    const { proxy, orphan } = await afterUnseenReorg()
    const replies = await Promise.all([
      proxy.call('eth_getBlockByHash', orphan, true),
      proxy.call('eth_getBlockReceipts', orphan),
      proxy.call('eth_getLogs', { blockHash: orphan }),
      proxy.call('eth_getBalance', ACCOUNT, orphan),
      proxy.call('eth_call', { to: ACCOUNT }, { blockHash: orphan }),
      proxy.call('debug_traceBlockByHash', orphan),
    ])
    expect(replies.map(({ status }) => status)).toEqual(Array(6).fill(200))
    expect(replies.map(({ result, error }) => error?.message ?? result)).toEqual([
      null,
      null,
      'unknown block',
      ...Array(3).fill('header for hash not found'),
    ])
  })
})

test('an orphan that one upstream still has is served', async () => {
  const { proxy, providers } = await startWorld(chain)
  const orphan = hashOfTip(chain)
  move(branch, ...providers)
  await proxy.reaches(hashOfTip(branch))
  for (const { node } of providers.slice(0, 2))
    node.intercept(({ params }, next) => (params[0] === orphan ? null : next()))
  expect(await proxy.result('eth_getBlockReceipts', orphan)).toEqual(tipOf(chain).receipts)
})

test('a canonical block that every upstream denies is refused, and never not found', async () => {
  const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1s' } })
  teach('eth_getBlockReceipts', null, ...providers)
  expect((await proxy.call('eth_getBlockReceipts', hashOfTip(chain))).error?.code).toBe(-32002)
})

test("a trace by number is not taken from an upstream that has the block's sibling", async () => {
  const { proxy, providers } = await startWorld(chain, { settings: PATIENT })
  move(branch, ...providers)
  for (const { node } of providers)
    node.methods.trace_replayBlockTransactions = (number) => [{ output: node.chain[Number(number)]?.block.hash }]
  const replay = (block) => proxy.call('trace_replayBlockTransactions', block, ['trace'])
  const [byHash, latest] = await Promise.all([replay(hashOfTip(chain)), replay('latest')])
  expect([byHash.error?.message, latest.result]).toEqual(['header for hash not found', [{ output: hashOfTip(branch) }]])
  expect(proxy.dissents()).toEqual([])
})

test("an estimate by an orphan's hash is not its sibling's, before or after the reorg is seen", async () => {
  const { proxy, providers } = await startWorld(chain, { settings: PATIENT })
  teach('eth_estimateGas', '0x6000', ...providers)
  const estimate = (blocks) => proxy.call('eth_estimateGas', { to: ACCOUNT }, { blockHash: hashOfTip(blocks) })
  move(branch, ...providers)
  expect((await estimate(chain)).error?.message).toBe('header for hash not found')
  expect((await estimate(branch)).result).toBe('0x6000')
  expect((await estimate(chain)).error?.message).toBe('header for hash not found')
})

describe('what a quorum has pruned', () => {
  test.each([
    ['Geth', new RpcError(-32000, 'historical state 12ab is not available')],
    ['Erigon', new RpcError(-32000, 'seek with txNum=7 but data before txNum=900 is not available')],
    [
      'op-geth',
      new RpcError(-32801, 'no historical RPC is available for this historical (pre-bedrock) execution request'),
    ],
    ['Anvil', new RpcError(-32602, 'BlockOutOfRangeError: block height is 39 but requested was 3')],
    ['Besu', null],
  ])("is Geth's error at once, from the words of %s", async (_, error) => {
    const { proxy, providers } = await startWorld(chain, { settings: PATIENT })
    for (const method of [...STATE_METHODS, 'eth_getBlockReceipts']) teach(method, error, ...providers)
    const replies = await Promise.all([
      proxy.call('eth_getBalance', ACCOUNT, OLD),
      proxy.call('eth_call', { to: ACCOUNT }, OLD),
      proxy.call('debug_traceBlockByNumber', OLD),
    ])
    for (const reply of replies)
      expect(reply).toMatchObject({
        status: 200,
        error: { code: -32000, message: expect.stringMatching(/^missing trie node/) },
      })
    expect(await proxy.call('eth_getBlockReceipts', OLD)).toMatchObject({
      status: 200,
      error: { code: 4444, message: 'pruned history unavailable' },
    })
  })

  const PRUNED = new RpcError(4444, 'pruned history unavailable')

  const { hash, transactions } = chain[3].block
  test.each([
    ['eth_getBlockByHash', [hash, false]],
    ['eth_getBlockReceipts', [hash]],
    ['eth_getLogs', [{ blockHash: hash }]],
    ['eth_getTransactionReceipt', [transactions[0].hash]],
  ])("is Geth's error for %s by hash, also while an upstream is down", async (method, params) => {
    const { proxy, providers } = await startWorld(chain, { settings: PATIENT })
    const old = [hash, OLD, transactions[0].hash]
    for (const { node } of providers)
      node.intercept((call, next) => (old.includes(call.params[0]) ? Promise.reject(PRUNED) : next()))
    expect(await proxy.call(method, ...params)).toMatchObject({ status: 200, error: { code: 4444 } })
    providers[2].goDown()
    expect(await proxy.call(method, ...params)).toMatchObject({ status: 200, error: { code: 4444 } })
  })

  test.each([
    ['trace_filter', [{ fromBlock: OLD }]],
    ['eth_getLogs', [{ fromBlock: OLD }]],
    ['eth_feeHistory', [30, 'latest']],
  ])("is Geth's error for %s up to latest", async (method, params) => {
    const { proxy, providers } = await startWorld(chain, { settings: { ...PATIENT, family: 'opaque' } })
    teach(method, PRUNED, ...providers)
    expect(await proxy.call(method, ...params)).toMatchObject({ status: 200, error: { code: 4444 } })
  })

  test('does not wait for an upstream that is down', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: PATIENT })
    teach('eth_getBlockReceipts', PRUNED, ...providers)
    providers[2].goDown()
    expect((await proxy.call('eth_getBlockReceipts', OLD)).error?.code).toBe(4444)
  })

  test('is served by an archive node, though that is slow, asks for a pause or fails once', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '20s' } })
    const [a, b, archive] = providers
    teach('eth_getBlockReceipts', PRUNED, a, b)
    const troubles = [new RpcError(429, 'too many requests, retry in 50ms'), undefined, new RpcError(-32603, 'oops')]
    archive.node.alter('eth_getBlockReceipts', () => {
      const trouble = troubles.shift()
      return trouble && Promise.reject(trouble)
    })
    for (const number of [3, 4])
      expect(await proxy.result('eth_getBlockReceipts', `0x${number}`)).toEqual(chain[number].receipts)
    delay(1100, archive)
    expect(await proxy.result('eth_getBlockReceipts', '0x2')).toEqual(chain[2].receipts)
  })

  test('is served by an archive node whose very first reply is a 502', async () => {
    const { proxy, providers } = await startWorld(chain)
    teach('eth_getBlockReceipts', PRUNED, providers[0], providers[1])
    const replies = [{ status: 502, body: 'bad gateway' }]
    providers[2].onRequest = ({ body }) => (body.includes('eth_getBlockReceipts') ? replies.shift() : undefined)
    expect(await proxy.result('eth_getBlockReceipts', OLD)).toEqual(chain[3].receipts)
  })

  test("is not believed on one upstream's word", async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1s' } })
    teach('eth_getBlockReceipts', new RpcError(-32603, 'oops'), ...providers)
    teach('eth_getBlockReceipts', PRUNED, providers[0])
    expect((await proxy.call('eth_getBlockReceipts', OLD)).error?.code).toBe(-32002)
  })
})

describe('state that two nodes have and no longer prove', async () => {
  const state = await makeState({ [ACCOUNT]: { balance: 7n } })
  const other = await makeState({ [ACCOUNT]: { balance: 8n } })
  const funded = await makeChain({ length: 40, stateRoot: state.stateRoot })
  const INTERNAL = new RpcError(-32603, 'internal error')

  async function balanceWith(thirdProof) {
    const { proxy, providers } = await startWorld(funded, { settings: PATIENT })
    teach('eth_getBalance', '0x7', ...providers)
    teach('eth_getProof', new RpcError(-32602, 'distance to target block exceeds maximum proof window'), ...providers)
    teach('eth_getProof', thirdProof, providers[0])
    return proxy.call('eth_getBalance', ACCOUNT, OLD)
  }

  test('is voted on if the third keeps failing', async () => {
    expect(await balanceWith(INTERNAL)).toMatchObject({ result: '0x7', assurance: 'agreed' })
  })

  test('is proven if the third fails once', async () => {
    let calls = 0
    const prove = (...params) => (calls++ === 0 ? Promise.reject(INTERNAL) : state.methods.eth_getProof(...params))
    expect(await balanceWith(prove)).toMatchObject({ result: '0x7', assurance: 'proven' })
  })

  test('is not voted on after a false proof', async () => {
    expect(await balanceWith(other.methods.eth_getProof)).toHaveProperty('error')
  })
})
