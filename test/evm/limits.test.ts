// What is not run here, and Geth's errors for what is.
import { type Hex, numberToHex } from 'viem'
import { describe, expect, test } from 'vitest'
import { formatReport } from '../../src/commands/check/report.ts'
import { check } from '../../src/commands/check.ts'
import type { ChainConfig } from '../../src/config/config.ts'
import { addressOf, hashOf } from '../support/chain.ts'
import { chainOver, configOf } from '../support/proxy.ts'
import { teach } from '../support/world.ts'
import { op, push, word } from './programs.ts'
import { BACK, FRONT, fallbacksOf, READ, RICH, returning, sload, startStage, staticCall, VOTED } from './stage.ts'

const LOOP: Hex = `0x5b${op(0x56, push(0))}`
const AGREED = { result: VOTED, assurance: 'agreed' }
const withCode = (code: Hex) => [READ, 'latest', { [FRONT]: { code } }]
const precompile = (address: number) => numberToHex(address, { size: 20 })
const FULL = { [BACK]: { balance: word(2n ** 256n - 1n) } }
const AUTHORIZATION = { chainId: '0x0', address: BACK, nonce: '0x0', yParity: '0x0', r: '0x1', s: '0x1' }
const BLAKE2 = `0x${(20e6).toString(16).padStart(8, '0')}${'00'.repeat(209)}`

describe('a call is voted on, or under minAssurance refused with the cause, if it', () => {
  test.each<[string, unknown[], string, RegExp]>([
    ['overrides the block', [READ, 'latest', {}, { time: '0x1' }], 'unsupported', /parameter/],
    ['has blobs', [{ ...READ, blobVersionedHashes: [hashOf('blob')] }], 'unsupported', /parameter/],
    ['moves a precompile', [READ, 'latest', { [BACK]: { movePrecompileToAddress: RICH } }], 'unsupported', /parameter/],
    ['has a malformed value', [{ ...READ, value: 'ten' }], 'unsupported', /parameter/],
    ['evaluates a KZG point', withCode(returning(staticCall(push(10)))), 'unsupported', /precompile/],
    ["calls what may be the chain's own precompile", withCode(returning(staticCall(push(0x64)))), 'unsupported', /own/],
    ['reads a blob base fee that has no schedule', withCode(returning(op(0x4a))), 'unsupported', /blob/],
    ['meets code that starts with 0xef', withCode('0xef00'), 'unsupported', /0xef/],
    [
      'creates from code that starts with 0xef',
      withCode(`0x${op(0x53, push(0), push(0xef))}${op(0xf0, push(0), push(0), push(2))}`),
      'unsupported',
      /0xef/,
    ],
    ['overrides a precompile', [READ, 'latest', { [precompile(1)]: { code: '0x00' } }], 'unsupported', /overrides/],
    [
      'overrides a nonce to its limit',
      [READ, 'latest', { [RICH]: { nonce: '0xffffffffffffffff' } }],
      'unsupported',
      /parameter/,
    ],
    [
      'pays an account that is full',
      [{ from: RICH, to: BACK, value: '0x1' }, 'latest', FULL],
      'unsupported',
      /overflows/,
    ],
    [
      'leaves its funds to one',
      [READ, 'latest', { ...FULL, [FRONT]: { code: `0x${op(0xff, push(BACK))}`, balance: '0x1' } }],
      'unsupported',
      /overflows/,
    ],
    [
      'gives MODEXP a long exponent',
      [{ to: precompile(5), data: `${word(1)}${word(180_000).slice(2)}${word(1).slice(2)}` }],
      'unsupported',
      /precompile/,
    ],
    [
      'hashes for seconds without a loop',
      withCode(`0x${`${op(0x20, push(0), push(100_000))}50`.repeat(2500)}`),
      'tooHeavy',
      /too long/,
    ],
    [
      'holds much memory in many frames',
      withCode(`0x${op(0x53, push(550_000), push(1))}${staticCall(op(0x30))}${'00'.repeat(20_000)}`),
      'tooHeavy',
      /memory/,
    ],
    ['has huge code', withCode(`0x${'00'.repeat(200_000)}`), 'tooHeavy', /large/],
    ['returns megabytes', withCode(`0x${op(0xf3, push(0), push(2_000_000))}`), 'tooHeavy', /returns/],
    [
      'has many authorizations',
      [{ ...READ, authorizationList: Array(17).fill(AUTHORIZATION) }],
      'tooHeavy',
      /authorizations/,
    ],
    ['loops for good', withCode(LOOP), 'tooHeavy', /too long/],
    ['recurses for good', withCode(returning(staticCall(op(0x30)))), 'tooHeavy', /deep/],
    ['gives a precompile seconds of work', [{ to: precompile(9), data: BLAKE2 }], 'tooHeavy', /gas of work/],
  ])('%s', async (_, params, reason, cause) => {
    // The loop runs for a quarter of this.
    const settings = { timeout: /too long/.test(cause.source) ? '1600ms' : '20s' }
    const [lax, strict] = await Promise.all([
      startStage({ settings }),
      startStage({ settings: { ...settings, minAssurance: 'proven' } }),
    ])
    expect([await lax.proxy.call('eth_call', ...params), await fallbacksOf(lax.proxy)]).toMatchObject([
      AGREED,
      [reason],
    ])
    const { error } = await strict.proxy.call('eth_call', ...params)
    expect(error).toMatchObject({ message: expect.stringMatching(cause), data: { reason: 'belowMinAssurance' } })
    expect(strict.asked().filter(({ method }) => method === 'eth_call')).toEqual([])
  })
})

test('a call that reads without end is cut off, and is not tried again at the next block', async () => {
  const { proxy, mine, asked } = await startStage({ settings: { timeout: '60s' } })
  const balances: Hex = `0x${push(2n ** 100n)}5b${op(1, push(1))}${op(0x31, '80')}50${op(0x56, push(14))}`
  expect([await proxy.call('eth_call', ...withCode(balances)), await fallbacksOf(proxy)]).toMatchObject([
    AGREED,
    ['tooHeavy'],
  ])
  await mine()
  asked()
  expect(await proxy.call('eth_call', ...withCode(balances))).toMatchObject(AGREED)
  expect(new Set(asked().map(({ method }) => method))).toEqual(new Set(['eth_call']))
})

test('a small call is answered while several long ones run', async () => {
  const { proxy, run } = await startStage({ settings: { timeout: '6s' } })
  await proxy.call('eth_call', READ)
  const order: string[] = []
  const loops = [1, 2, 3, 4, 5, 6].map((index) => run(LOOP, { data: word(index) }).then(() => order.push('loop')))
  await run(returning(sload(push(1001))), { data: '0x01' }).then(({ assurance }) => order.push(`${assurance}`))
  await Promise.all(loops)
  expect(order[0]).toBe('proven')
})

test("errors have Geth's codes and words", async () => {
  const { proxy, run, providers } = await startStage()
  teach('eth_estimateGas', '0x1', ...providers)
  const poor = addressOf('poor')
  const cases: [Hex, object, string, string?][] = [
    ['0x', { gas: '0x5207' }, 'err: intrinsic gas too low: have 20999, want 21000 (supplied gas 20999)'],
    [
      '0x',
      { gas: '0x5218', data: '0x01' },
      'err: insufficient gas for floor data gas cost: have 21016, want 21040 (supplied gas 21016)',
    ],
    [
      '0x',
      { from: poor, value: '0x1' },
      `err: insufficient funds for gas * price + value: address ${poor} have 0 want 1 (supplied gas 50000000)`,
    ],
    ['0x', { from: RICH, gasPrice: '0x1' }, 'err: max fee per gas less than block base fee'],
    ['0x', { maxPriorityFeePerGas: '0x1' }, 'err: max priority fee per gas higher than max fee per gas'],
    [
      '0x',
      { gasPrice: '0x0', maxFeePerGas: '0x0' },
      'both gasPrice and (maxFeePerGas or maxPriorityFeePerGas) specified',
    ],
    ['0x', { chainId: '0x5' }, "chainId does not match node's (have=5, want=1337)"],
    ['0x', { to: null, data: `0x${'00'.repeat(49_153)}` }, 'err: max initcode size exceeded'],
    [LOOP, { gas: '0x6000' }, 'out of gas'],
    ['0xfe', {}, 'invalid opcode: INVALID'],
    [returning(op(0x1e, push(1))), {}, 'invalid opcode: opcode 0x1e not defined'],
    ['0x50', {}, 'stack underflow'],
    ['0x', { to: precompile(6), data: `${word(1)}${word(1).slice(2)}` }, 'precompile failed'],
    ['0x600056', {}, 'invalid jump destination'],
    [`0x${op(0x3e, push(0), push(0), push(1))}`, {}, 'return data out of bounds'],
    [LOOP, { gas: '0x6000' }, 'gas required exceeds allowance (24576)', 'eth_estimateGas'],
    ['0x', { from: poor, gasPrice: '0xffffffffff' }, 'insufficient funds for transfer', 'eth_estimateGas'],
    ['0x', { from: poor, value: '0x1' }, 'failed with 21000 gas: insufficient funds', 'eth_estimateGas'],
  ]
  for (const [code, fields, start, method] of cases) {
    const { error, assurance } = await run(code, fields, method)
    expect([error?.code, error?.message.slice(0, start.length), assurance]).toEqual([-32000, start, 'proven'])
  }
  const reverts: Hex = `0x${op(0x52, push(0), push(5))}${op(0xfd, push(0), push(32))}`
  for (const method of ['eth_call', 'eth_estimateGas'])
    expect((await run(reverts, {}, method)).error).toEqual({ code: 3, message: 'execution reverted', data: word(5) })
  expect((await run(reverts, {}, 'eth_createAccessList')).result).toMatchObject({ error: 'execution reverted' })
  expect(await proxy.call('eth_estimateGas', { from: RICH, to: poor, value: '0x1' })).toMatchObject({
    result: '0x5208',
  })
  expect(await proxy.result('eth_call', { TO: FRONT, Input: '0x', type: '0x2', value: '0x00', gas: null })).toBe(
    word(100),
  )
})

test("without a price the base fee is 0, and with one it is the block's", async () => {
  const { run, chain } = await startStage()
  const { baseFeePerGas } = chain[5]?.block ?? {}
  expect((await run(returning(op(0x48)))).result).toBe(word(0))
  const priced = { from: RICH, gas: '0x10000', gasPrice: baseFeePerGas }
  expect((await run(returning(op(0x48)), priced)).result).toBe(word(BigInt(baseFeePerGas as Hex)))
})

test('an estimate that is not run here is still served under minAssurance, as the median', async () => {
  const { proxy, providers } = await startStage({ settings: { hardfork: undefined, minAssurance: 'proven' } })
  teach('eth_estimateGas', '0x6000', ...providers)
  expect(await proxy.call('eth_estimateGas', READ)).toMatchObject({ result: '0x6000', assurance: 'estimated' })
  expect(await fallbacksOf(proxy)).toEqual(['unknownRules'])
})

describe('on an OP Stack chain', () => {
  const settings = { family: 'op-stack' }

  test('the blob base fee is 1', async () => {
    const { run } = await startStage({ settings })
    expect(await run(returning(op(0x4a)))).toMatchObject({ result: word(1), assurance: 'proven' })
  })

  test('a call with a price, with a large input to a precompile, or to P256VERIFY before Osaka is voted on', async () => {
    const { run } = await startStage({ settings })
    expect(await run('0x', { from: RICH, gasPrice: '0xffffffffff', gas: '0x6000' })).toMatchObject(AGREED)
    expect(await run(returning(staticCall(push(8), 57_792)))).toMatchObject(AGREED)
    expect(await run(returning(staticCall(push(0x100))))).toMatchObject(AGREED)
  })
})

test('verirpc check says whether calls are run here', async () => {
  const { upstreams } = await startStage()
  const labelsWith = async (settings: object) => {
    const config = configOf({ chains: [chainOver(upstreams, settings)] })
    const report = await check(config, config.chains[0] as ChainConfig, new AbortController().signal)
    return formatReport(report).match(/- (Calls|Traces).*/g)
  }
  expect(await labelsWith({ hardfork: 'Prague' })).toEqual([
    '- Calls: proven (run here, by the rules of prague).',
    '- Traces: agreed (no root covers them).',
  ])
  expect(await labelsWith({})).toEqual([expect.stringMatching(/Calls and traces: agreed .*hardfork/)])
})

test('memory that an opcode cannot pay for is not counted, also when its reads are traced', async () => {
  const { run } = await startStage()
  const { result, assurance } = await run(`0x${op(0xfd, push(0), push(400e6))}`, {}, 'eth_createAccessList')
  expect([result.error, assurance]).toEqual(['out of gas', 'proven'])
})
