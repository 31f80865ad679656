import { bytesToHex, pad } from 'viem'
import { describe, expect, test } from 'vitest'
import { opaqueChain, opChain, polygonChain } from '../families/chains.ts'
import { read, set as setItem, tamper } from '../families/forge.ts'
import { signTransaction } from '../support/chain/transaction.ts'
import { addressOf, extend, hashOf, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { makeState } from '../support/state.ts'
import { afterPolls, busy, hashOfTip, move, slowDown, TOKEN, teach } from '../support/world.ts'
import { ADDRESS, DIALECTS, FORGERIES, HASH, MISSTATEMENTS } from '../verify/edits.ts'
import { type Edit, set } from '../verify/fixtures.ts'
import { blamed, editing, sample, sampleChain, startScene } from './scene.ts'

const chain = await makeChain({ length: 60, contents: (number) => ({ ...busy(number), uncles: number === 7 ? 2 : 0 }) })
const hashIn = (index: number) => sample.block.transactions[index]?.hash

async function filesAfter(edit: Edit, count: number) {
  const { proxy, files } = await startScene(sampleChain, { prepare: ([a]) => editing(edit, a) })
  expect(await proxy.result('eth_getBlockReceipts', '0x64')).toEqual(sample.receipts)
  expect((await proxy.result('eth_getBlockByNumber', '0x64', true)).transactions).toEqual(sample.block.transactions)
  return files(count)
}

describe('a false block or receipt', () => {
  const isLie = ([, , verdict]: (typeof FORGERIES)[number]) => /^(Mismatch|Unverifiable)/.test(verdict)
  test.each([
    ...FORGERIES.filter(isLie).map(([what, edit, verdict]) => [what, edit, verdict.split(' ')[1]] as const),
    ...MISSTATEMENTS.map(([path, value, check]) => [`a false ${path}`, set(path, value), check] as const),
  ])('with %s leaves evidence against the liar alone', async (_, edit, check) => {
    const files = await filesAfter(edit, 1)
    expect(blamed(files)).toEqual([`a contradiction ${check}`])
    expect(files[0]).toMatchObject({
      operator: 'one',
      block: { number: 100, hash: sample.block.hash },
      difference: expect.any(String),
      agreedBy: { operators: expect.any(Array) },
    })
  })

  test.each<[Edit, string]>([
    [set('receipts.2.logs.1'), `log 5 of transaction ${hashIn(2)} is missing`],
    [set('receipts.1'), `the receipt of transaction ${hashIn(1)} is missing`],
    [set('receipts.5.status', '0x1'), `the receipt of transaction ${hashIn(5)} has status 0x1, not 0x0`],
    [({ receipts }) => receipts[0].logs.reverse(), `log 0 of transaction ${hashIn(0)} is not in its place`],
    [
      ({ receipts }) => receipts[5].logs.push(receipts[0].logs[0]),
      `item 0 in the logs of the receipt of transaction ${hashIn(5)} does not exist`,
    ],
    [set('block.transactions.3'), `transaction ${hashIn(3)} is missing`],
    [
      set('block.transactions.1.from', ADDRESS),
      `transaction ${hashIn(1)} has from ${ADDRESS}, not ${sample.block.transactions[1]?.from}`,
    ],
    [set('block.stateRoot', HASH), `block 100 has stateRoot ${HASH}, not ${sample.block.stateRoot}`],
  ])('is worded by its smallest difference (%#)', async (edit, difference) => {
    expect((await filesAfter(edit, 1)).map((file) => file.difference)).toEqual([difference])
  })

  test.each([...DIALECTS, ...FORGERIES.filter((each) => !isLie(each))])('with %s leaves no file', async (_, edit) => {
    expect(await filesAfter(edit, 0)).toEqual([])
  })

  test('is recorded without a difference when nobody has the truth', async () => {
    const { proxy, providers, files } = await startScene(sampleChain, { settings: { timeout: '500ms' } })
    editing(set('receipts.4.logs.1'), providers[0])
    teach('eth_getBlockReceipts', null, providers[1], providers[2])
    expect((await proxy.call('eth_getBlockReceipts', '0x64')).error?.code).toBe(-32002)
    expect(await files(1)).toMatchObject([{ upstream: 'a', check: 'receiptsRoot', difference: null }])
  })

  test('is recorded from receipts that came one by one', async () => {
    const { proxy, providers, files } = await startScene(chain)
    teach('eth_getBlockReceipts', new RpcError(-32601, 'method not found'), ...providers)
    providers[0].node.alter('eth_getTransactionReceipt', (receipt) => void receipt.logs.pop())
    await proxy.result('eth_getBlockReceipts', '0x5')
    const [file] = await files(1)
    expect(file).toMatchObject({ upstream: 'a', difference: expect.stringMatching(/^log 1 of .* is missing$/) })
    expect(file.calls).toHaveLength(2)
  })

  test('is recorded as it came when it is caught only by a later request', async () => {
    const { proxy, providers, files } = await startScene(chain)
    const stop = providers[0].node.alter(
      'eth_getBlockByNumber',
      (block, [, isFull]) => void (isFull && set('transactions.0.from', ADDRESS)(block)),
    )
    await proxy.result('eth_getBlockByNumber', '0x5', false)
    stop()
    await proxy.result('eth_getBlockByNumber', '0x5', true)
    expect(blamed(await files(1))).toEqual(['a contradiction sender'])
  })
})

describe('other lies', async () => {
  const account = addressOf('contract')
  const { stateRoot, methods } = await makeState({
    [account]: { balance: 7n, code: '0x6001', storage: { 1: 5n, 2: 6n } },
    [ADDRESS]: { balance: 1n },
  })
  const withState = await extend(chain, 12, { stateRoot })
  const mined = chain[5]?.block.transactions[1]?.hash
  const { envelope } = await signTransaction({}, { chainId: 1337, fork: 'prague', baseFee: 7n, defaultNonce: 0 })
  const fees = {
    oldestBlock: '0x4',
    baseFeePerGas: [4, 5, 6].map((n) => chain[n]?.block.baseFeePerGas),
    gasUsedRatio: [4, 5].map((n) => Number(chain[n]?.block.gasUsed) / Number(chain[n]?.block.gasLimit)),
  }
  const wide = ['eth_getLogs', { fromBlock: '0x1', toBlock: '0x28', address: TOKEN }]
  const other = await extend(chain.slice(0, 5), 1, { salt: 'forged' })
  const onFive =
    (change) =>
    (block, [id]) =>
      id === '0x5' ? change(block) : undefined

  test.each<[string, string, (reply, params) => unknown, unknown[], string, RegExp]>([
    [
      'a header',
      'eth_getBlockByNumber',
      onFive(set('gasUsed', '0x1')),
      ['eth_getBlockByNumber', '0x5', false],
      'contradiction blockHash',
      /^block 5 has gasUsed 0x1, not/,
    ],
    [
      'a header with a key of its own',
      'eth_getBlockByNumber',
      onFive((block) => ({ ...block, gasUsed: '0x1', vendor: 1 })),
      ['eth_getBlockByNumber', '0x5', false],
      'contradiction blockHash',
      /^block 5 has gasUsed 0x1, not/,
    ],
    [
      'another height',
      'eth_getBlockByNumber',
      onFive(() => chain[4]?.block),
      ['eth_getBlockByNumber', '0x5', false],
      'contradiction blockNumber',
      /^block 4 was sent for block 5$/,
    ],
    [
      'a forged final block',
      'eth_getBlockByNumber',
      onFive(() => other[5]?.block),
      ['eth_getBlockByNumber', '0x5', false],
      'dissent outvoted',
      /at .hash is 0x/,
    ],
    [
      'an uncle',
      'eth_getUncleByBlockHashAndIndex',
      () => chain[7]?.uncles[0],
      ['eth_getBlockByNumber', '0x7', false],
      'contradiction sha3Uncles',
      /^uncle 0x/,
    ],
    [
      'a list of uncles',
      'eth_getBlockByNumber',
      (block) => void block.uncles.reverse(),
      ['eth_getBlockByNumber', '0x7', false],
      'contradiction sha3Uncles',
      /has uncles\[0]/,
    ],
    [
      'a log left out of a range',
      'eth_getLogs',
      (logs) => void logs.splice(20, 1),
      wide,
      'contradiction missingLog',
      /^log 0 of transaction 0x\w+ is missing$/,
    ],
    [
      'a log altered in a range',
      'eth_getLogs',
      set('20.data', '0x01'),
      wide,
      'contradiction inventedLog',
      /^log 0 .* has data 0x01, not/,
    ],
    [
      'a balance',
      'eth_getProof',
      set('balance', '0x9'),
      ['eth_getBalance', account],
      'contradiction stateRoot',
      /has balance 0x9, not 0x7$/,
    ],
    [
      'a short proof',
      'eth_getProof',
      set('accountProof.1'),
      ['eth_getBalance', account],
      'contradiction stateRoot',
      /does not lead from its stateRoot$/,
    ],
    [
      'a slot',
      'eth_getProof',
      set('storageProof.0.value', '0x9'),
      ['eth_getStorageAt', account, '0x1'],
      'contradiction storageRoot',
      /has value 0x9, not 0x5$/,
    ],
    ['code', 'eth_getCode', () => '0x6002', ['eth_getCode', account], 'contradiction codeHash', /^the code of/],
    [
      'a base fee',
      'eth_feeHistory',
      set('baseFeePerGas.0', '0x1'),
      ['eth_feeHistory', '0x2', '0x5', []],
      'contradiction feeHistory',
      /^block 4 /,
    ],
    [
      "a transaction's value",
      'eth_getTransactionByHash',
      set('value', '0x99'),
      ['eth_getTransactionByHash', mined],
      'contradiction transactionHash',
      /has value 0x99/,
    ],
    [
      "a transaction's block",
      'eth_getTransactionByHash',
      (tx) => ({ ...tx, blockNumber: '0x6', blockHash: chain[6]?.block.hash }),
      ['eth_getTransactionReceipt', mined],
      'contradiction position',
      /is not in block 6$/,
    ],
    [
      'the hash of what was sent',
      'eth_sendRawTransaction',
      () => HASH,
      ['eth_sendRawTransaction', bytesToHex(envelope)],
      'contradiction transactionHash',
      /^the transaction sent/,
    ],
    [
      'the result of a call',
      'eth_call',
      () => pad('0x2'),
      ['eth_call', { to: account }],
      'dissent outvoted',
      /eth_call is 0x0+2, and that of 2 operators is 0x0+1$/,
    ],
    [
      'a revert',
      'eth_call',
      () => Promise.reject(new RpcError(3, 'execution reverted', '0x12')),
      ['eth_call', { to: account }],
      'dissent outvoted',
      /is a revert with 0x12/,
    ],
    [
      'a hidden inner call',
      'debug_traceCall',
      set('calls'),
      ['debug_traceCall', { to: account }],
      'dissent outvoted',
      /at .calls is nothing/,
    ],
  ])('%s leaves evidence against the liar alone', async (_, method, lie, [name, ...params], verdict, difference) => {
    const { proxy, providers, files } = await startScene(withState, { settings: { logs: { provenRange: 8 } } })
    for (const { node } of providers) Object.assign(node.methods, methods)
    teach('eth_feeHistory', fees, ...providers)
    teach('eth_call', pad('0x1'), ...providers)
    teach('debug_traceCall', { type: 'CALL', calls: [{ type: 'CALL', value: '0x5' }] }, ...providers)
    teach('eth_sendRawTransaction', new RpcError(-32000, 'already known'), providers[1], providers[2])
    teach('eth_sendRawTransaction', null, providers[0])
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    slowDown(providers[1], providers[2])
    providers[0].node.alter(method, lie)
    await proxy.result(name as string, ...params)
    const found = await files(1)
    expect(blamed(found)).toEqual([`a ${verdict}`])
    expect(found[0].difference).toMatch(difference)
  })

  test('a false tip is one file for its block, however often it is polled', async () => {
    const { providers, files } = await startScene(chain)
    providers[0].node.alter(
      'eth_getBlockByNumber',
      (block, [tag]) => void (tag === 'latest' && set('stateRoot', HASH)(block)),
    )
    await afterPolls(providers, 8)
    const [file, ...others] = await files(1)
    expect([file.check, file.block.number, others]).toEqual(['blockHash', 59, []])
    expect(file.count).toBeGreaterThan(4)
    expect(Date.parse(file.lastTime)).toBeGreaterThan(Date.parse(file.time))
  })

  test.each([
    ['op-stack', () => opChain('Jovian'), '0x2', setItem(2, { l1Fee: '0x1' }), 'a dissent outvoted'],
    ['opaque', opaqueChain, '0x2', (items) => items[0].logs.pop(), 'a dissent outvoted'],
    [
      'polygon',
      () => polygonChain('before PIP-74'),
      '0x10',
      (items) => setItem(0, { data: '0xff' })(items[0].logs),
      'a contradiction receiptsRoot',
    ],
  ])('a false receipt on %s leaves evidence', async (_, make, number, edit, verdict) => {
    const { proxy, providers, files } = await startScene(await make())
    slowDown(providers[1], providers[2])
    tamper('receipts', edit, providers[0])
    expect((await read(proxy, 'receipts', number as `0x${string}`)).error).toBeUndefined()
    expect(blamed(await files(1))).toEqual([verdict])
  })
})

describe('an honest upstream', () => {
  const readAll = async (proxy, from: number, to: number) => {
    for (let number = from; number <= to; number++)
      await proxy.result('eth_getBlockReceipts', `0x${number.toString(16)}`)
    await proxy.result('eth_getLogs', { fromBlock: '0x1', toBlock: 'latest' })
  }

  test.each([
    ['lags', chain.slice(0, 50)],
    ['has pruned', chain.slice(40)],
  ])('that %s leaves no file', async (_, own) => {
    const { proxy, files } = await startScene(chain, {
      prepare: ([a]) => move(own, a),
      settings: { logs: { provenRange: 8 } },
    })
    await readAll(proxy, 30, 59)
    expect(await files()).toEqual([])
  })

  test('that is late to a reorg leaves no file', async () => {
    const { proxy, providers, files } = await startScene(chain)
    const branch = await extend(chain.slice(0, 55), 7, { salt: 'branch', contents: (number) => busy(number + 1) })
    teach('trace_block', [{ type: 'call', action: { value: '0x1' } }], ...providers)
    teach('trace_block', [{ type: 'call', action: { value: '0x2' } }], providers[0])
    await readAll(proxy, 55, 59)
    move(branch, providers[1], providers[2])
    await proxy.reaches(hashOfTip(branch))
    await readAll(proxy, 55, 61)
    await proxy.result('trace_block', '0x38')
    expect(proxy.dissents()).toEqual([])
    expect(await files()).toEqual([])
  })

  test.each<[string, string, unknown, unknown]>([
    ['a gas cap', 'eth_call', '0x01', new RpcError(-32000, 'out of gas')],
    [
      'a revert without its data',
      'eth_call',
      new RpcError(3, 'execution reverted', '0x12'),
      new RpcError(-32000, 'execution reverted'),
    ],
    [
      'its own tracer',
      'debug_traceCall',
      { gas: '0x1', error: 'one way', to: hashOf(1) },
      { gas: '0x2', error: 'another', to: hashOf(1), more: 1 },
    ],
  ])('that is outvoted for %s leaves no file', async (_, method, usual, own) => {
    const { proxy, providers, files } = await startScene(chain)
    teach(method, usual, ...providers)
    teach(method, own, providers[0])
    await proxy.call(method, { to: TOKEN })
    expect(proxy.dissents()).toEqual([`a ${method}`])
    expect(await files()).toEqual([])
  })
})
