import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type Hex, pad, recoverTypedDataAddress, toHex, zeroAddress, zeroHash } from 'viem'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { askSigned, signAgain } from '../../examples/slashing/liar.ts'
import { checkAnswer } from '../../src/attest/check-answer.ts'
import { verifyAnswers } from '../../src/commands/attest/verify.ts'
import { loadConfig } from '../../src/node/config/load.ts'
import { addressOf, hashOf, makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { configOf, type Json } from '../support/proxy.ts'
import { hashOfTip, move, startWorld, TOKEN, teach } from '../support/world.ts'
import { FINALIZED, HOLDER, KEY, SIGNER, startSigner, TIP, transactionOf } from './stage.ts'

const ATTEST = { 'x-verirpc-attest': '1' }
const balanceCall = { jsonrpc: '2.0', id: 1, method: 'eth_getBalance', params: [HOLDER, 'latest'] }
const typesIn = (reply: Json) => checkAnswer(reply).map(({ claim }) => claim.type)

function save(json: unknown): string {
  const file = join(tempFolder(), 'answer.json')
  writeFileSync(file, typeof json === 'string' ? json : JSON.stringify(json))
  return file
}

test('a client can check the header with nothing but an EIP-712 library', async () => {
  const contract = addressOf('bond')
  const { proxy, first } = await startSigner({ contract, chainId: 10 })
  const response = await proxy.post(balanceCall, '/', ATTEST)
  const { result }: Json = await response.json()
  const { block, expiry, signature, signer } = JSON.parse(response.headers.get('x-verirpc-signature') as string)
  expect(block).toEqual({ chainId: 1337, number: TIP, hash: hashOfTip(first) })
  expect((expiry - Date.now() / 1000) / 86_400).toBeCloseTo(7, 1)
  const members = (text: string) =>
    text.split(',').map((each) => ({ type: each.split(' ')[0], name: each.split(' ')[1] }))
  const recovered = await recoverTypedDataAddress({
    domain: { name: 'verirpc', version: '1', chainId: 10, verifyingContract: contract },
    types: {
      Block: members('uint256 chainId,uint64 number,bytes32 hash'),
      Value: members('uint8 field,bytes32 slot,uint256 value'),
      State: members('Block block,address account,Value[] values,uint64 expiry'),
    },
    primaryType: 'State',
    message: { block, account: HOLDER, values: [{ field: 1, slot: zeroHash, value: BigInt(result) }], expiry },
    signature,
  } as Json)
  expect([recovered.toLowerCase(), signer]).toEqual([SIGNER, SIGNER])
})

test('a request that does not ask gets no signature, and the key is shown nowhere', async () => {
  const { proxy, ask } = await startSigner()
  const response = await proxy.post(balanceCall)
  expect(response.headers.has('x-verirpc-signature')).toBe(false)
  expect(Object.keys((await response.json()) as object)).toEqual(['jsonrpc', 'id', 'result'])
  const signed = await ask('eth_getBalance', HOLDER)
  expect(signed.attestation.contract).toEqual({ chainId: 1337, address: zeroAddress })
  const shown = [
    proxy.log,
    signed,
    await proxy.status(),
    await proxy.page(),
    await (await proxy.get('/metrics')).text(),
  ]
  expect(JSON.stringify(shown)).toContain(SIGNER)
  expect(JSON.stringify(shown)).not.toContain(KEY.slice(2, 20))
})

test('each call of a batch is signed in its reply, and so is a call over a WebSocket', async () => {
  const { proxy } = await startSigner()
  const batch = [balanceCall, { ...balanceCall, id: 2, method: 'eth_getTransactionCount' }]
  const replies = (await (await proxy.post(batch, '/?explain', ATTEST)).json()) as Json[]
  expect(replies.map(typesIn)).toEqual([['State'], ['State']])
  expect(replies[0].verirpc.assurance).toBe('proven')

  const socket = new WebSocket(`${proxy.url.replace('http', 'ws')}?attest`)
  onTestFinished(() => socket.terminate())
  await once(socket, 'open')
  socket.send(JSON.stringify(balanceCall))
  expect(typesIn(JSON.parse(String(await once(socket, 'message').then(([data]) => data))))).toEqual(['State'])
})

test('what no proof could refute is answered, and says why it is not signed', async () => {
  const { ask, providers } = await startSigner({}, { settings: { calls: 'vote' } })
  teach('eth_call', '0x01', ...providers)
  const cases: [RegExp, string, ...unknown[]][] = [
    [/this method/, 'eth_call', { to: TOKEN }, 'latest'],
    [/this method/, 'eth_blockNumber'],
    [/only proven|a null/, 'eth_getTransactionReceipt', hashOf('unknown')],
    [/a null/, 'eth_getBlockReceipts', '0xffff'],
    [/only proven|pending/, 'eth_getTransactionCount', HOLDER, 'pending'],
    [/fromBlock is a tag/, 'eth_getLogs', { fromBlock: 'finalized' }],
    [/more than 256 slots/, 'eth_getProof', TOKEN, Array.from({ length: 257 }, (_, slot) => toHex(slot)), 'latest'],
    [
      /more than 64 addresses/,
      'eth_getLogs',
      { address: TOKEN, topics: [Array.from({ length: 64 }, (_, n) => hashOf(n))] },
    ],
    [/attest\.final/, 'eth_getBlockByNumber', 'finalized', false],
  ]
  for (const [reason, method, ...params] of cases)
    expect(await ask(method, ...params), method).toMatchObject({
      attestation: { unsigned: expect.stringMatching(reason) },
    })
})

test('a balance that was only voted on is not signed, nor is anything without a key', async () => {
  const withoutProofs = (providers: Json[]) => providers.map(({ node }) => delete node.methods.eth_getProof)
  const { ask } = await startSigner({}, { prepare: withoutProofs })
  expect(await ask('eth_getBalance', HOLDER)).toMatchObject({
    result: toHex(10n ** 18n),
    attestation: { unsigned: 'only proven answers are signed' },
  })
  const { proxy } = await startWorld(await makeChain({ length: 2 }))
  expect((await askSigned(proxy.url, 'eth_getLogs', {})).attestation).toEqual({
    unsigned: 'this server has no attest.key',
  })
})

test('a range that is too long to challenge is not signed', async () => {
  const options = { attest: { key: KEY }, settings: { logs: { provenRange: 200 } } }
  const { proxy } = await startWorld(await makeChain({ length: 130 }), options)
  expect(typesIn(await askSigned(proxy.url, 'eth_getLogs', { fromBlock: '0x2' }))).toEqual(['Logs'])
  const { attestation } = await askSigned(proxy.url, 'eth_getLogs', { fromBlock: '0x1' })
  expect(attestation).toEqual({ unsigned: 'the range has more than 128 blocks' })
})

test('a block is signed as final only if it is, and never an orphan at a final height', async () => {
  const { ask, proxy, providers, first, second } = await startSigner({ final: true })
  const height = toHex(FINALIZED + 1)
  expect(typesIn(await ask('eth_getBlockReceipts', toHex(FINALIZED)))).toEqual(['Receipts', 'Final'])
  expect(typesIn(await ask('eth_getBlockByNumber', 'finalized', true))).toEqual(['Final'])
  expect(typesIn(await ask('eth_getBlockReceipts', height))).toEqual(['Receipts'])

  move(second, ...providers)
  await proxy.reaches(hashOfTip(second))
  expect((await ask('eth_getBlockByNumber', 'finalized', false)).attestation.block.number).toBe(FINALIZED + 1)
  expect(typesIn(await ask('eth_getBlockReceipts', height))).toEqual(['Receipts', 'Final'])
  expect(typesIn(await ask('eth_getBlockReceipts', first[FINALIZED + 1]?.block.hash))).toEqual(['Receipts'])
})

test('an edit to anything that is signed fails the check', async () => {
  const { ask, first } = await startSigner({ final: true })
  const [receipt, logs, proof] = await Promise.all([
    ask('eth_getTransactionReceipt', transactionOf(first, 3)),
    ask('eth_getLogs', { address: TOKEN, fromBlock: '0x1', toBlock: '0x7' }),
    ask('eth_getProof', TOKEN, ['0x1'], '0x3'),
  ])
  const edits: [Json, (reply: Json) => unknown][] = [
    [receipt, ({ result }) => Object.assign(result, { status: '0x0' })],
    [receipt, ({ result }) => Object.assign(result, { cumulativeGasUsed: '0x1' })],
    [receipt, ({ result }) => Object.assign(result, { logsBloom: pad('0x', { size: 256 }) })],
    [receipt, ({ result }) => result.logs.reverse()],
    [receipt, ({ attestation }) => attestation.expiry++],
    [receipt, ({ attestation }) => attestation.block.chainId++],
    [receipt, ({ attestation }) => attestation.contract.chainId++],
    [receipt, ({ attestation }) => Object.assign(attestation.contract, { address: TOKEN })],
    [receipt, ({ attestation }) => Object.assign(attestation, { signer: TOKEN })],
    [receipt, ({ attestation }) => Object.assign(attestation, { finalSignature: attestation.signature })],
    [receipt, ({ attestation }) => Object.assign(attestation, { signature: undefined })],
    [logs, ({ result }) => result.pop()],
    [logs, ({ result }) => Object.assign(result[0], { data: '0x' })],
    [logs, ({ attestation }) => Object.assign(attestation.request.params[0], { fromBlock: '0x0' })],
    [logs, ({ attestation }) => Object.assign(attestation.request.params[0], { address: undefined })],
    [proof, ({ result }) => Object.assign(result.storageProof[0], { value: '0x0' })],
    [proof, ({ result }) => Object.assign(result, { nonce: '0x5' })],
  ]
  for (const [reply, edit] of edits) {
    const copy = structuredClone(reply)
    expect(typesIn(copy)).toHaveLength(2)
    edit(copy)
    expect(() => checkAnswer(copy), String(edit)).toThrow('the signature is not that of its signer')
  }
})

test('a signer cannot mislead with an answer that no challenge could refute', async () => {
  const { ask, first } = await startSigner()
  const [receipt, logs, balance] = await Promise.all([
    ask('eth_getTransactionReceipt', transactionOf(first, 3)),
    ask('eth_getLogs', { address: TOKEN, fromBlock: '0x2', toBlock: '0x7' }),
    ask('eth_getBalance', HOLDER, '0x3'),
  ])
  const tricks: [Json, RegExp, (reply: Json) => unknown][] = [
    [balance, /another block/, ({ attestation }) => attestation.request.params.splice(1, 1, '0x4')],
    [balance, /its header/, ({ attestation }) => Object.assign(attestation.block, { hash: hashOf('invented') })],
    [
      balance,
      /its header/,
      ({ attestation }) => attestation.block.number++ && attestation.request.params.splice(1, 1, '0x4'),
    ],
    [receipt, /another transaction/, ({ attestation }) => attestation.request.params.fill(hashOf('mine'))],
    [receipt, /either a status/, ({ result }) => Object.assign(result, { root: zeroHash })],
    [receipt, /either a status/, ({ result }) => Object.assign(result, { status: undefined, root: pad('0x1') })],
    [receipt, /either a status/, ({ result }) => Object.assign(result, { status: '0x01' })],
    [receipt, /another letter case/, ({ result }) => Object.assign(result, { ſtatus: '0x0' })],
    [logs, /another letter case/, ({ result }) => Object.assign(result[0], { Removed: true })],
    [balance, /does not cover/, ({ attestation }) => Object.assign(attestation.block, { chainId: 324 })],
    [
      logs,
      /block 16 does not cover/,
      ({ attestation }) => {
        Object.assign(attestation.block, { chainId: 137, number: 17 })
        Object.assign(attestation.request.params[0], { toBlock: '0x11' })
      },
    ],
    [receipt, /a log is of another/, ({ result }) => Object.assign(result.logs[0], { transactionHash: zeroHash })],
    [logs, /removed/, ({ result }) => Object.assign(result[0], { removed: true })],
    [logs, /out of order/, ({ result }) => result.reverse()],
    [logs, /out of order/, ({ result }) => result.push(result[0])],
    [logs, /another block/, ({ result }) => result.unshift({ ...result[0], blockNumber: '0x1' })],
    [logs, /another block/, ({ attestation }) => Object.assign(attestation.request.params[0], { toBlock: '0x8' })],
  ]
  for (const [reply, reason, trick] of tricks) {
    const copy = structuredClone(reply)
    trick(copy)
    expect(() => checkAnswer(signAgain(copy, KEY)), String(trick)).toThrow(reason)
  }

  // The other of the two signatures that recover to one signer. The contract refuses it.
  const { signature } = balance.attestation
  const s =
    0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141n - BigInt(`0x${signature.slice(66, 130)}`)
  balance.attestation.signature = `${signature.slice(0, 66)}${s.toString(16)}${signature.endsWith('1b') ? '1c' : '1b'}`
  expect(() => checkAnswer(balance)).toThrow('the signature is not')
})

test('`attest verify` says what is covered, and fails another signer, an expired claim and other files', async () => {
  const { ask } = await startSigner()
  const reply = await ask('eth_getLogs', { address: TOKEN, fromBlock: '0x2', toBlock: '0x3' })
  const file = save(`\uFEFF${JSON.stringify(reply, undefined, 2).replaceAll('\n', '\r\n')}`)
  expect(await verifyAnswers(file, { signer: SIGNER })).toEqual({
    code: 0,
    text: expect.stringMatching(/signed by 0x.*all matching logs from block 2 on, in 4 transactions.*cannot show/s),
  })
  const fails = (text: string) => ({ code: 1, text: expect.stringContaining(text) })
  expect(await verifyAnswers(file, { signer: TOKEN })).toEqual(fails('signed by another'))
  expect(await verifyAnswers(file, { contract: TOKEN })).toEqual(fails('another contract'))
  expect((await verifyAnswers(file, { contract: zeroAddress, chainId: 1337 })).code).toBe(0)
  expect(await verifyAnswers(file, { chainId: 1 })).toEqual(fails('about another chain'))
  expect(await verifyAnswers(file, { chainId: 1337, contractChainId: 1 })).toEqual(fails('contract on another chain'))
  const elsewhere = structuredClone(reply)
  elsewhere.attestation.contract.chainId++
  expect(await verifyAnswers(save(signAgain(elsewhere, KEY)), { chainId: 1337 })).toEqual(fails('contract on another'))
  expect(await verifyAnswers(save({ ...reply, Result: [] }), {})).toEqual(fails('another letter case'))
  expect(await verifyAnswers(save({ error: { code: 1 } }), {})).toEqual(fails('it is an error'))
  const long = await ask('eth_getLogs', { address: Array.from({ length: 20 }, (_, index) => addressOf(index)) })
  expect((await verifyAnswers(save(long), {})).text).toContain(addressOf(19))
  expect(await verifyAnswers(save([reply, { result: '0x1' }]), {})).toEqual(fails('Answer 2 fails: it is not signed'))
  expect(await verifyAnswers(save({ ...reply, attestation: { version: 2 } }), {})).toEqual(fails('a newer verirpc'))
  await expect(verifyAnswers(save('{'), {})).rejects.toThrow('it is not JSON')
  await expect(verifyAnswers(save([]), {})).rejects.toThrow('neither a JSON-RPC reply nor evidence')
  vi.spyOn(Date, 'now').mockReturnValue(1000 * reply.attestation.expiry - 60_000)
  onTestFinished(() => void vi.restoreAllMocks())
  expect(await verifyAnswers(file, {})).toEqual(fails('within a day'))
})

test('the key may be written as wallets export it, and a bad one is not repeated in the message', () => {
  const chains = [{ upstreams: ['http://127.0.0.1:1', 'http://127.0.0.1:2'] }]
  const attestOf = (attest: object, more = {}) =>
    configOf({ attest, chains: [{ ...chains[0], ...more }] } as Json).attest
  expect(attestOf({ key: KEY.slice(2).toUpperCase() })).toEqual({ key: KEY, final: false })
  for (const key of [KEY.slice(0, -1), zeroHash, `0x${'f'.repeat(64)}` as Hex])
    expect(() => attestOf({ key })).toThrow(/^(?!.*[\da-f]{16}).*attest\.key: expected a private key/s)
  expect(() => attestOf({ contract: TOKEN })).toThrow('attest.key: is missing')
  expect(() => attestOf({ key: KEY, final: true }, { finalityConfirmations: 5 })).toThrow('would cost the bond')

  const flags = { upstream: chains[0]?.upstreams }
  expect(loadConfig(flags, { VERIRPC_ATTEST_KEY: '' }).attest).toBeUndefined()
  expect(loadConfig(flags, { VERIRPC_ATTEST_KEY: KEY, VERIRPC_ATTEST_CHAIN_ID: '0xa' }).attest?.chainId).toBe(10)
  expect(() => loadConfig(flags, { VERIRPC_ATTEST_FINAL: 'true' })).toThrow('VERIRPC_ATTEST_KEY')
})
