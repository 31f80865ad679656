// Transactions of a type that only their chain knows, and calls that Besu takes only by number.
import { setTimeout as sleep } from 'node:timers/promises'
import { keccak256 } from 'viem'
import { describe, expect, test } from 'vitest'
import { extend, hashOf, makeChain } from '../support/chain.ts'
import { RpcError } from '../support/provider.ts'
import { move, slowDown, startWorld, TOKEN, teach } from '../support/world.ts'

const SEND = 'eth_sendRawTransaction'
const [CELO, ZKSYNC] = ['0x7bc101', '0x71c101'] as const
const [OWN_HASH, FALSE_HASH] = [hashOf('EIP-712'), hashOf('false')]
const KNOWN = new RpcError(-32000, 'already known')
const DUPLICATE = new RpcError(3, `known transaction. transaction with hash ${OWN_HASH} is already in the system`, '0x')

async function send(chainId: number, raw: string, replies: unknown[]) {
  const { proxy, providers } = await startWorld(await makeChain({ chainId, length: 2 }), {
    settings: { timeout: '3s' },
  })
  slowDown(providers[1], providers[2])
  for (const [index, provider] of providers.entries()) teach(SEND, replies[index], provider)
  return { ...(await proxy.call(SEND, raw)), lies: proxy.lies(), sent: providers[0].node.callsTo(SEND) }
}

describe('a transaction of an unknown type', () => {
  const usual = keccak256(CELO)

  test.each([
    ['all take it', [usual, usual, usual]],
    ['the others have it already', [usual, KNOWN, KNOWN]],
    ['the fastest gives a false hash', [FALSE_HASH, usual, KNOWN]],
  ])('has the hash of its bytes when %s', async (_, replies) => {
    expect(await send(42220, CELO, replies)).toMatchObject({ result: usual, lies: [], sent: [{ params: [CELO] }] })
  })

  test.each([
    ['all take it', [OWN_HASH, OWN_HASH, OWN_HASH]],
    ['the others name it as a duplicate', [OWN_HASH, DUPLICATE, DUPLICATE]],
    ['the fastest gives the hash of its bytes', [keccak256(ZKSYNC), OWN_HASH, DUPLICATE]],
  ])("has the quorum's hash on ZKsync when %s", async (_, replies) => {
    expect(await send(324, ZKSYNC, replies)).toMatchObject({ result: OWN_HASH, assurance: 'agreed', lies: [] })
  })

  test.each([
    [324, ZKSYNC, keccak256(ZKSYNC)],
    [42220, CELO, FALSE_HASH],
  ])("never gets one upstream's hash on chain %i", async (chainId, raw, lie) => {
    expect((await send(chainId, raw, [lie, KNOWN, KNOWN])).error?.message).toMatch(/may have been sent/)
  })

  test("is rejected in Geth's words, though ZKsync gives a revert's code", async () => {
    const tooLow = new RpcError(3, 'nonce too low. allowed nonce range: 8 - 28, actual: 7', '0x')
    expect((await send(324, ZKSYNC, [tooLow, tooLow, tooLow])).error).toEqual({
      code: -32000,
      message: 'nonce too low',
    })
  })

  test('is rejected by a quorum that is slower than the one that takes it', async () => {
    const late = () => sleep(900).then(() => Promise.reject(new RpcError(-32000, 'nonce too low')))
    expect((await send(42220, CELO, [usual, late, late])).error?.message).toBe('nonce too low')
  })

  test('is not sent on Ethereum', async () => {
    const error = { code: -32000, message: 'transaction type not supported' }
    expect(await send(1, CELO, [usual, usual, usual])).toMatchObject({ error, sent: [] })
  })
})

describe('a call that Besu takes only by number', async () => {
  const chain = await makeChain({ chainId: 59144, length: 3 })
  const besu = (gas: number) => (_: unknown, block: unknown) => {
    if (block !== '0x2') throw new RpcError(-32602, 'Invalid block param (block not found)')
    return { gas }
  }

  test('is voted on', async () => {
    const { proxy, providers } = await startWorld(chain)
    teach('debug_traceCall', besu(1), ...providers)
    expect(await proxy.call('debug_traceCall', { to: TOKEN }, '0x2')).toMatchObject({
      result: { gas: 1 },
      assurance: 'agreed',
    })
  })

  test('is not answered by a node that reorgs to the block only afterwards', async () => {
    const {
      proxy,
      providers: [a, b, c],
    } = await startWorld(chain, { settings: { timeout: '1s' } })
    const fork = await extend(chain.slice(0, 2), 1, { salt: 'fork' })
    const reorging = (call: unknown, block: unknown) => {
      move(block === '0x2' ? chain : fork, b)
      return besu(666)(call, block)
    }
    teach('debug_traceCall', { gas: 666 }, a)
    teach('debug_traceCall', reorging, b)
    teach('debug_traceCall', { gas: 1 }, c)
    expect((await proxy.call('debug_traceCall', { to: TOKEN }, '0x2')).error?.code).toBe(-32002)
  })

  test('is not answered from another block at that height', async () => {
    const { proxy, providers } = await startWorld(chain, { settings: { timeout: '1s' } })
    const fork = await extend(chain.slice(0, 2), 2, { salt: 'fork' })
    teach('debug_traceCall', besu(2), ...providers)
    move(fork, ...providers)
    expect((await proxy.call('debug_traceCall', { to: TOKEN }, { blockHash: chain[2]?.block.hash })).error).toEqual({
      code: -32000,
      message: 'header for hash not found',
    })
  })
})
