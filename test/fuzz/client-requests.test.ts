import { on } from 'node:events'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { METHODS } from '../../src/rpc/table.ts'
import type { Json, TestProxy } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { startWorld } from '../support/world.ts'
import { anyValue, byteChange, changedBytes, changedText, jsonChanges } from './changes.ts'
import { fuzz } from './fuzz.ts'
import { ethereum } from './scenes.ts'
import { FILTER_ID, nodeMethods, VALID_CALLS } from './valid-calls.ts'

/** Sends a message, and gives the text of the reply: empty if there is none. */
type Exchange = (message: Buffer, expectsReply: boolean) => Promise<string>

const TRANSPORTS: Record<string, (proxy: TestProxy) => Promise<Exchange>> = {
  HTTP: async ({ url }) => {
    return async (body) => {
      const response = await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body })
      expect([200, 503]).toContain(response.status)
      return response.text()
    }
  },
  WebSocket: async ({ url }) => {
    const { socket, messages } = await connect(url)
    const incoming = on(socket, 'message', { close: ['close'] })
    // A reply that should not have come is taken for the next one, and fails there.
    return async (message, expectsReply) => {
      messages.length = 0
      socket.send(message, { binary: !Buffer.from(message.toString()).equals(message) })
      while (expectsReply) {
        const { value, done } = await incoming.next()
        if (done) throw new Error('the proxy closed the socket')
        if (JSON.parse(value[0]).method !== 'eth_subscription') return value[0].toString()
      }
      return ''
    }
  },
}

async function start() {
  const { proxy, providers } = await startWorld(ethereum, {
    settings: { timeout: '2s', pollInterval: '200ms' },
    prepare: (all) => {
      for (const { node } of all) Object.assign(node.methods, nodeMethods)
    },
  })
  const filterId = await proxy.result('eth_newFilter', {})
  return { proxy, providers, withFilter: (text: string) => text.replaceAll(FILTER_ID, filterId) }
}

const validCall = fc.noBias(fc.constantFrom(...VALID_CALLS))
const whole = validCall.map((call) => ({ jsonrpc: '2.0', id: 1, ...call }))
const anyId = fc.oneof(fc.json({ maxDepth: 0, stringUnit: 'binary' }), fc.bigInt().map(String), fc.constant('1e999'))
const withChangedParams = fc
  .tuple(validCall, jsonChanges, anyId)
  .map(
    ([{ method, params }, changes, id]) =>
      `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${changedText(params, changes)}}`,
  )
const item = fc.oneof(
  { weight: 8, arbitrary: withChangedParams },
  fc.tuple(whole, fc.array(anyValue, { maxLength: 4 })).map(([call, params]) => JSON.stringify({ ...call, params })),
  fc.tuple(whole, jsonChanges).map(([call, changes]) => changedText(call, changes)),
  fc.json({ maxDepth: 4, stringUnit: 'binary' }),
)
const anyMessage = fc.oneof(
  { weight: 7, arbitrary: item },
  fc.array(item, { maxLength: 6 }).map((items) => `[${items}]`),
  fc.tuple(whole, byteChange).map(([call, change]) => changedBytes(Buffer.from(JSON.stringify(call)), change)),
  fc.uint8Array({ maxLength: 60 }),
)

/** The ids of the replies that JSON-RPC 2.0 asks for: a list for a batch, and nothing for notifications. */
function idsFor(message: Buffer): unknown {
  const idOf = (call: Json) => {
    if (typeof call?.id === 'object' && call.id !== null) return null
    const isCall = call?.jsonrpc === '2.0' && typeof call.method === 'string' && call.method !== ''
    return isCall ? call.id : (call?.id ?? null)
  }
  let json: Json
  try {
    json = JSON.parse(message.toString())
  } catch {
    return null
  }
  if (!Array.isArray(json) || json.length === 0) return idOf(json)
  const ids = json.map(idOf).filter((id) => id !== undefined)
  return ids.length > 0 ? ids : undefined
}

function expectWellFormed(reply: Json): void {
  expect(Object.keys(reply)).toEqual(['jsonrpc', 'id', 'error' in reply ? 'error' : 'result'])
  expect(reply.jsonrpc).toBe('2.0')
  if (!reply.error) return
  expect(reply.error).toMatchObject({ code: expect.toSatisfy(Number.isInteger), message: expect.any(String) })
  expect(reply.error.data?.reason).not.toBe('internal')
}

test('the calls that are changed cover the table, and are sound before the change', async () => {
  expect(VALID_CALLS.map(({ method }) => method).sort()).toEqual([...METHODS.keys()].sort())
  const { proxy, withFilter } = await start()
  const batch = VALID_CALLS.map((call) => ({ jsonrpc: '2.0', id: call.method, ...call }))
  const replies = (await (await proxy.post(withFilter(JSON.stringify(batch)))).json()) as Json[]
  expect(replies.filter(({ error }) => error).map(({ id, error }) => `${id}: ${error.message}`)).toEqual([
    'eth_getBlockAccessList: block access list not available for pre-Amsterdam blocks',
    'eth_unsubscribe: notifications not supported',
    'eth_subscribe: notifications not supported',
    expect.stringMatching(/^eth_sendRawTransactionSync: .* wasn't processed in time/),
  ])
})

describe.each(Object.entries(TRANSPORTS))('over %s', (_, open) => {
  fuzz('any message gets the reply that JSON-RPC asks for, and harms nobody', { runs: 200 }, async () => {
    const { proxy, providers, withFilter } = await start()
    const exchange = await open(proxy)
    return fc.asyncProperty(anyMessage, async (given) => {
      const message = Buffer.from(typeof given === 'string' ? withFilter(given) : given)
      const ids = idsFor(message)
      const text = await exchange(message, ids !== undefined)
      const reply = text ? JSON.parse(text) : undefined
      // As text, in which -0 is 0.
      expect(JSON.stringify(Array.isArray(reply) ? reply.map(({ id }) => id) : reply?.id)).toBe(JSON.stringify(ids))
      for (const each of [reply ?? []].flat()) expectWellFormed(each)
      const [, longId] = /^{"jsonrpc":"2.0",("id":-?\d{17,},)/.exec(message.toString()) ?? []
      if (longId && ids !== null) expect(text).toContain(longId)

      const next = await exchange(Buffer.from('{"jsonrpc":"2.0","id":"next","method":"eth_blockNumber"}'), true)
      expect(JSON.parse(next)).toEqual({ jsonrpc: '2.0', id: 'next', result: '0x15' })
      expect(proxy.log.splice(0).filter(({ level, check, method }) => level === 'error' || check || method)).toEqual([])
      for (const { node } of providers) node.calls.length = 0
    })
  })
})
