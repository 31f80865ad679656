// Refusals, as clients read them: by HTTP status and by their words.
import { Contract, JsonRpcProvider, WebSocketProvider } from 'ethers'
import { bytesToHex } from 'viem'
import { describe, expect, onTestFinished, test } from 'vitest'
import { refusalError } from '../../src/rpc/errors.ts'
import { signTransaction } from '../support/chain/transaction.ts'
import { addressOf, extend, hashOf, makeChain } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'
import { hashOfTip, move, startWorld, teach } from '../support/world.ts'

const chain = await makeChain({ length: 20 })
const longer = await extend(chain, 1)
const signed = await signTransaction({}, { chainId: 1337, fork: 'prague', baseFee: 7n, defaultNonce: 0 })
const CALL = { to: addressOf('contract') }
const SQUID_RETRIES = /request.*timed out/i

const batchOf = (...calls: unknown[][]) =>
  calls.map(([method, ...params], id) => ({ jsonrpc: '2.0', id, method, params }))
const failureOf = (work: Promise<unknown>): Promise<Json> => work.then(expect.unreachable, (error) => error)

/** The head is agreed and sends are accepted, but no two providers give the same result for a call. */
async function startDisagreeing() {
  const world = await startWorld(chain, { settings: { timeout: '2s' } })
  for (const provider of world.providers) teach('eth_call', hashOf(provider.url), provider)
  teach('eth_sendRawTransaction', signed.json.hash, ...world.providers)
  const sends = () => world.providers.flatMap(({ node }) => node.callsTo('eth_sendRawTransaction'))
  return { ...world, sends }
}

async function startWithoutQuorum() {
  const world = await startWorld(chain, { settings: { timeout: '300ms' } })
  for (const provider of world.providers.slice(1)) provider.goDown()
  await world.proxy.unready()
  return world
}

describe('the words of a refusal', () => {
  test('make Squid retry a partly refused batch', async () => {
    const { proxy } = await startWithoutQuorum()
    const response = await proxy.post(batchOf(['eth_chainId'], ['eth_blockNumber']))
    const [, { error }]: Json = await response.json()
    expect([response.status, error.code, error.data]).toEqual([200, -32002, { reason: 'notReady' }])
    expect(error.message).toMatch(/^no verified answer: /)
    expect(error.message).toMatch(SQUID_RETRIES)
  })

  test.each(['notReady', 'noQuorum', 'unavailable', 'verificationFailed', 'timeout', 'overloaded'] as const)(
    'advise a retry after %s, and suggest no revert, rate limit or smaller range',
    (reason) => {
      const { message } = refusalError('why', reason)
      expect(message).toMatch(SQUID_RETRIES)
      expect(message).not.toMatch(/revert|out of gas|limit|range|more than|not found|does not exist|nonce/i)
    },
  )

  test.each(['halted', 'unverifiable', 'belowMinAssurance', 'internal'] as const)(
    'advise no retry after %s',
    (reason) => {
      expect(refusalError('why', reason).message).toBe('no verified answer: why')
    },
  )
})

describe('ethers, with its defaults', () => {
  test.each(['staticCall', 'estimateGas'])('takes no refused %s for a revert', async (how) => {
    const provider = new JsonRpcProvider((await startWithoutQuorum()).proxy.url)
    onTestFinished(() => provider.destroy())
    const { read }: Json = new Contract(CALL.to, ['function read() view returns (uint256)'], provider)
    const { code, info } = await failureOf(read[how]())
    expect(code).toBe('SERVER_ERROR')
    expect(JSON.parse(info.responseBody)).toContainEqual(expect.objectContaining({ result: '0x539' }))
  })

  test('takes no refusal for a revert in a batch with a send, which is not sent', async () => {
    const { proxy, sends } = await startDisagreeing()
    const provider = new JsonRpcProvider(proxy.url)
    onTestFinished(() => provider.destroy())
    const failures = await Promise.all([
      failureOf(provider.send('eth_sendRawTransaction', [bytesToHex(signed.envelope)])),
      failureOf(provider.send('eth_call', [CALL, 'latest'])),
    ])
    expect(failures.map(({ code }) => code)).toEqual(['SERVER_ERROR', 'SERVER_ERROR'])
    expect(sends()).toEqual([])
  })

  test('can tell a refusal from a revert over a WebSocket only by its code', async () => {
    const provider = new WebSocketProvider((await startWithoutQuorum()).proxy.url.replace('http', 'ws'))
    onTestFinished(() => provider.destroy())
    expect(await failureOf(provider.call(CALL))).toMatchObject({
      code: 'CALL_EXCEPTION',
      data: null,
      info: { error: { code: -32002 } },
    })
  })
})

describe('a batch', () => {
  test("with a refused call is a 503, and leaves a filter's changes for the next poll", async () => {
    const { proxy, providers } = await startDisagreeing()
    const filter = await proxy.result('eth_newBlockFilter')
    move(longer, ...providers)
    await proxy.reaches(hashOfTip(longer))
    const response = await proxy.post(batchOf(['eth_getFilterChanges', filter], ['eth_call', CALL], ['eth_chainId']))
    const replies: Json = await response.json()
    expect(response.status).toBe(503)
    expect(replies.map(({ result, error }) => result ?? error.code)).toEqual([-32002, -32002, '0x539'])
    expect(await proxy.result('eth_getFilterChanges', filter)).toEqual([hashOfTip(longer)])
  })

  test('with an answered call runs its send, and keeps its order', async () => {
    const { proxy, providers } = await startDisagreeing()
    teach('eth_call', '0x01', ...providers)
    const response = await proxy.post(
      batchOf(['eth_sendRawTransaction', bytesToHex(signed.envelope)], ['eth_call', CALL]),
    )
    const replies: Json = await response.json()
    expect([response.status, ...replies.map(({ result }) => result)]).toEqual([200, signed.json.hash, '0x01'])
  })

  test("with another read refused is a 200, so that the client sees its send's hash", async () => {
    const { proxy, providers } = await startWithoutQuorum()
    teach('eth_sendRawTransaction', signed.json.hash, ...providers)
    const response = await proxy.post(
      batchOf(['eth_sendRawTransaction', bytesToHex(signed.envelope)], ['eth_blockNumber']),
    )
    const replies: Json = await response.json()
    expect(response.status).toBe(200)
    expect(replies.map(({ result, error }) => result ?? error.code)).toEqual([signed.json.hash, -32002])
  })
})
