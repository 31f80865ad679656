// What a call asks of the providers, and what their lies can do.
import { setTimeout as sleep } from 'node:timers/promises'
import { zeroAddress } from 'viem'
import { describe, expect, test } from 'vitest'
import { addressOf } from '../support/chain.ts'
import { type FakeProvider, RpcError } from '../support/provider.ts'
import { chainOver, eventually, type Json, startProxy } from '../support/proxy.ts'
import { afterPolls, delay, teach } from '../support/world.ts'
import { op, push, word } from './programs.ts'
import { BACK, FRONT, fallbacksOf, READ, RICH, returning, sload, startStage, VOTED } from './stage.ts'

const TRUE = { result: word(100), assurance: 'proven' }
const NO_METHOD = new RpcError(-32601, 'the method does not exist')

const NAMES = { [FRONT]: 'FRONT', [BACK]: 'BACK', [zeroAddress]: 'sender' }

function nameOf({ method, params: [account, keys] }: Json): string {
  if (method === 'eth_getProof') return `${NAMES[account]} with ${keys.length}`
  return method === 'eth_getCode' ? `code of ${NAMES[account]}` : method
}

/** Answers the calls of a trip only once all of them have come, so a proxy that needs more trips gets stuck. */
function holdInTrips(providers: readonly FakeProvider[], ...trips: string[][]): () => string[] {
  const seen = new Set<string>()
  const removers = providers.map(({ node }) =>
    node.intercept(async (call, next) => {
      if (/^eth_(getBlockBy|config)/.test(call.method)) return next()
      seen.add(nameOf(call))
      const trip = trips.find((names) => names.includes(nameOf(call))) ?? []
      await eventually(() => expect([...seen]).toEqual(expect.arrayContaining(trip)))
      return next()
    }),
  )
  // Gives the calls that belong to no trip.
  return () => {
    for (const remove of removers) remove()
    return [...seen].filter((name) => !trips.flat().includes(name))
  }
}

describe('round trips', () => {
  const settings = { timeout: '5m' }
  const first = ['sender with 0', 'FRONT with 0', 'code of FRONT']
  const second = ['FRONT with 2', 'BACK with 0', 'code of BACK']

  test('a new call takes two, a repeat none, and the same call at a new block one, without code', async () => {
    const { proxy, providers, mine, asked } = await startStage({ settings })
    const others = holdInTrips(providers, [...first, 'eth_createAccessList'], second)
    expect([await proxy.call('eth_call', READ), others()]).toMatchObject([TRUE, []])
    await mine()
    const later = holdInTrips(providers, ['sender with 0', 'FRONT with 2', 'BACK with 0'])
    expect([await proxy.result('eth_call', READ), later()]).toEqual([word(101), []])
    await afterPolls(providers)
    asked()
    expect([await proxy.result('eth_call', READ), asked()]).toEqual([word(101), []])
    expect(await fallbacksOf(proxy)).toEqual(['none'])
  })

  test('a prestate trace serves as the hint where there is no access list', async () => {
    const { proxy, providers } = await startStage({ settings })
    teach('eth_createAccessList', NO_METHOD, ...providers)
    teach('debug_traceCall', { [FRONT]: { storage: { [word(0)]: '0x', [word(7)]: '0x' } }, [BACK]: {} }, ...providers)
    // It learns here what the upstream lacks.
    await proxy.call('eth_call', { from: RICH, to: RICH })
    const others = holdInTrips(providers, [...first, 'debug_traceCall'], second)
    expect([await proxy.call('eth_call', READ), others()]).toMatchObject([TRUE, []])
  })

  test('without a hint, 300 independent slots take two', async () => {
    const { providers, run } = await startStage({ settings })
    teach('eth_createAccessList', NO_METHOD, ...providers)
    const others = holdInTrips(providers, ['sender with 0', 'FRONT with 0'], ['FRONT with 256', 'FRONT with 44'])
    const sum = Array.from({ length: 300 }, (_, index) => sload(push(1000 + index))).reduce((a, b) => op(1, a, b))
    expect(await run(returning(sum))).toMatchObject({ result: word(300), assurance: 'proven' })
    expect(others().filter((name) => name.includes('with'))).toEqual([])
  })

  test('a slot that a call has proven is not fetched again for eth_getStorageAt', async () => {
    const { proxy, asked } = await startStage()
    await proxy.call('eth_call', READ)
    asked()
    expect([await proxy.call('eth_getStorageAt', FRONT, '0x7'), asked()]).toMatchObject([TRUE, []])
  })
})

describe('a guess', () => {
  test('that leads into an endless loop, or to a revert, does not count', async () => {
    const { providers, run } = await startStage()
    teach('eth_createAccessList', NO_METHOD, ...providers)
    const loopsWhileZero = `5b${op(0x57, push(0), op(0x15, sload(push(7))))}`
    expect(await run(`0x${loopsWhileZero}${returning(push(100)).slice(2)}`)).toMatchObject(TRUE)
    const revertsIfZero = `${op(0x57, push(12), sload(push(1001)))}${op(0xfd, push(0), push(0))}5b`
    expect(await run(`0x${revertsIfZero}${returning(push(100)).slice(2)}`)).toMatchObject(TRUE)
  })

  test('of a block hash is replaced by that of the ancestor', async () => {
    const { chain, run } = await startStage()
    expect(await run(returning(op(0x40, push(1))))).toMatchObject({ result: chain[1]?.block.hash, assurance: 'proven' })
  })
})

describe('a hint', () => {
  test.each<[string, unknown]>([
    ['leaves a slot out', { accessList: [{ address: FRONT, storageKeys: [word(0)] }] }],
    ['is malformed', { accessList: [{ address: 5 }] }],
    ['is an error about the call', new RpcError(-32000, 'insufficient funds for gas * price + value')],
    ['never comes', () => new Promise(() => {})],
  ])('that %s changes no result', async (_, hint) => {
    const { proxy, providers } = await startStage({ settings: { timeout: '4s' } })
    teach('eth_createAccessList', hint, ...providers)
    expect(await proxy.call('eth_call', READ)).toMatchObject(TRUE)
  })

  test('that names thousands of accounts is cut short, and another upstream is asked next', async () => {
    const { proxy, providers, asked, run } = await startStage({ settings: { timeout: '30s' } })
    const accessList = Array.from({ length: 3000 }, (_, index) => ({ address: addressOf(index), storageKeys: [] }))
    teach('eth_createAccessList', { accessList }, providers[0])
    expect(await proxy.call('eth_call', READ)).toMatchObject(TRUE)
    expect(new Set(asked().map(({ params }) => params[0])).size).toBeLessThan(270)
    await run(returning(sload(push(1001))))
    expect(providers.map(({ node }) => node.callsTo('eth_createAccessList').length).sort()).toEqual([0, 0, 1])
    expect(providers[0].node.callsTo('eth_createAccessList')).toEqual([])
  })
})

describe('a lie', () => {
  const cutProofs = ({ node }: FakeProvider) =>
    node.alter('eth_getProof', ({ storageProof }: Json) => {
      for (const slot of storageProof) Object.assign(slot, { value: '0x0', proof: slot.proof.slice(0, -1) })
    })

  test('about code or a slot is caught, and another upstream is asked', async () => {
    const prepare = ([a, b]) => [cutProofs(a), teach('eth_getCode', returning(push(666)), a, b)]
    const { proxy } = await startStage({ prepare })
    expect(await proxy.call('eth_call', READ)).toMatchObject(TRUE)
    expect(JSON.stringify(proxy.lies())).toMatch(/storageRoot/)
  })

  test.each(['eth_call', 'eth_estimateGas'])('in a proof rules out the vote on %s', async (method) => {
    const prepare = ([a, b, c]) => [
      cutProofs(a),
      teach('eth_getProof', NO_METHOD, b, c),
      teach('eth_estimateGas', '0x1', a, b, c),
    ]
    const { proxy } = await startStage({ prepare, settings: { timeout: '1s' } })
    expect((await proxy.call(method, READ)).error?.data).toEqual({ reason: 'verificationFailed' })
  })

  test('in the root node counts as one on an OP Stack chain too', async () => {
    const prepare = ([a, b, c]) => {
      a.node.alter('eth_getProof', (proof: Json) => ({ ...proof, accountProof: ['0xc0'] }))
      teach('eth_getProof', NO_METHOD, b, c)
    }
    const { proxy } = await startStage({ prepare, settings: { family: 'op-stack', timeout: '1s' } })
    expect((await proxy.call('eth_call', READ)).error?.data).toEqual({ reason: 'verificationFailed' })
  })

  test('still rules it out when the liar then stalls', async () => {
    const { proxy, providers } = await startStage({ settings: { timeout: '1s' }, prepare: ([a]) => cutProofs(a) })
    await proxy.call('eth_getStorageAt', FRONT, '0x0')
    teach('eth_getProof', () => new Promise(() => {}), ...providers)
    expect((await proxy.call('eth_call', READ)).error?.data).toEqual({ reason: 'verificationFailed' })
  })
})

describe('the vote', () => {
  const AGREED = { result: VOTED, assurance: 'agreed' }

  test('answers where no upstream offers proofs, and later calls ask for nothing else', async () => {
    const { proxy, providers, asked } = await startStage()
    teach('eth_getProof', NO_METHOD, ...providers)
    expect(await proxy.call('eth_call', READ)).toMatchObject(AGREED)
    asked()
    expect(await proxy.call('eth_call', { to: BACK })).toMatchObject(AGREED)
    expect(new Set(asked().map(({ method }) => method))).toEqual(new Set(['eth_call']))
    expect(await fallbacksOf(proxy)).toEqual(['noProof'])
  })

  test('answers in time where proofs are slow, though it takes over half of the timeout itself', async () => {
    const { proxy, providers } = await startStage({ settings: { timeout: '3s' } })
    teach('eth_getProof', () => new Promise(() => {}), ...providers)
    teach('eth_call', () => sleep(1600, VOTED), ...providers)
    expect(await proxy.call('eth_call', READ)).toMatchObject(AGREED)
  })

  test('does not win by being quicker than the proofs', async () => {
    const { proxy, providers } = await startStage({ settings: { timeout: '4s' } })
    for (const provider of providers) delay(300, provider)
    expect(await proxy.call('eth_call', READ)).toMatchObject(TRUE)
  })

  test('answers at once where the proofs would use up the rate limits, which a false hint cannot bring about', async () => {
    const { upstreams, providers, asked } = await startStage()
    const junk = Array.from({ length: 200 }, (_, index) => addressOf(index))
    teach('eth_createAccessList', { accessList: junk.map((address) => ({ address, storageKeys: [] })) }, ...providers)
    const chain = chainOver(upstreams, { hardfork: 'prague', pollInterval: '1s', timeout: '8s' })
    for (const upstream of chain.upstreams) Object.assign(upstream, { rateLimit: 20 })
    const proxy = await startProxy({ chains: [chain] })
    expect(await proxy.call('eth_call', READ)).toMatchObject(TRUE)
    const code = `0x${junk.map((address) => `${op(0x31, push(address))}50`).join('')}`
    expect(await proxy.call('eth_call', READ, 'latest', { [FRONT]: { code } })).toMatchObject(AGREED)
    expect(asked().length).toBeLessThan(30)
  })

  test('is all that is asked for with calls set to vote', async () => {
    const { proxy, asked } = await startStage({ settings: { calls: 'vote' } })
    expect(await proxy.call('eth_call', READ)).toMatchObject(AGREED)
    expect([new Set(asked().map(({ method }) => method)), await fallbacksOf(proxy)]).toEqual([
      new Set(['eth_call']),
      ['configured'],
    ])
  })
})
