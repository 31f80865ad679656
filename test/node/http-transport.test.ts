import { createRequire } from 'node:module'
import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest'
import { sharedController } from '../../src/runtime/async.ts'
import type { Lane } from '../../src/runtime/request.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import { makeChain } from '../support/chain.ts'
import { FakeProvider, type HttpReply, SECRET_KEY } from '../support/provider.ts'
import { eventually } from '../support/proxy.ts'
import { openTransport } from '../support/transport.ts'

const LIMIT = 2 ** 20
const chain = await makeChain({ length: 1 })
let provider: FakeProvider
let transport: ReturnType<typeof openTransport>

beforeEach(async () => {
  provider = await FakeProvider.start(chain)
  transport = openTransport(provider.url, LIMIT)
})
afterEach(() => Promise.all([transport.close(), provider.close()]))

const call = { method: 'eth_chainId', params: [] }
const send = (signal = new AbortController().signal, lane: Lane = 'data') => transport.send(call, lane, signal)
const result = (json: string) => `{"jsonrpc":"2.0","id":1,"result":${json}}`
const padded = (size: number) => result('"0x1"').padEnd(size)
const gzipped = (text: string): HttpReply => ({ headers: { 'content-encoding': 'gzip' }, body: gzipSync(text) })

async function failureOf(sent: Promise<unknown>): Promise<CallFailure> {
  const error = await sent.catch((thrown) => thrown)
  expect(error).toBeInstanceOf(CallFailure)
  expect((error as Error).message).not.toMatch(new RegExp(`${SECRET_KEY}|127\\.0\\.0\\.1`))
  return error as CallFailure
}

test.each<[string, HttpReply, unknown]>([
  ['a null result', { body: result('null') }, null],
  ['a null error beside the result', { body: '{"id":1,"result":"0x1","error":null}' }, '0x1'],
  ['gzip', gzipped(result('"0x1"')), '0x1'],
  ['gzip named in capitals', { ...gzipped(result('"0x1"')), headers: { 'content-encoding': 'GZIP' } }, '0x1'],
  ['a body as large as the limit', { body: padded(LIMIT) }, '0x1'],
])('a reply with %s gives its result', async (_, reply, expected) => {
  provider.replyWith(reply)
  expect(await send()).toBe(expected)
})

test.each<[string, HttpReply, string, number?]>([
  ['one byte too many', { body: padded(LIMIT + 1) }, 'tooBig'],
  ['a gzip bomb', gzipped(padded(32 * LIMIT)), 'tooBig'],
  ['broken gzip', { ...gzipped(''), body: 'not gzip' }, 'malformed'],
  ['deep nesting', { body: result('['.repeat(5000) + ']'.repeat(5000)) }, 'malformed'],
  ['a flood of values', { body: result(`[${'{},'.repeat(100_000)}{}]`) }, 'malformed'],
  ['half its JSON', { body: result('"0x1"').slice(0, -3) }, 'malformed'],
  ['no result', { body: '{"jsonrpc":"2.0","id":1}' }, 'malformed'],
  ['a web page', { body: '<html>Welcome</html>' }, 'malformed'],
  ["a gateway's page", { status: 502, body: '<html>Bad Gateway</html>' }, 'error'],
  ['a page that repeats the path', { status: 404, body: `Cannot POST /v2/${SECRET_KEY}` }, 'error'],
  ['a redirect', { status: 307, headers: { location: '/elsewhere' } }, 'error'],
  ['a result under status 500', { status: 500, body: result('"0x1"') }, 'error'],
  ['an error beside the result', { body: '{"result":"0x1","error":{"code":-32601}}' }, 'unsupported'],
  ['status 429', { status: 429 }, 'rateLimited', 1000],
  ['status 429 and Retry-After', { status: 429, headers: { 'retry-after': '7' } }, 'rateLimited', 7000],
  ['status 429 and broken gzip', { ...gzipped(''), status: 429, body: 'not gzip' }, 'rateLimited', 1000],
])('a reply with %s fails, and the next call works', async (_, reply, kind, waitMs) => {
  provider.replyWith(reply)
  const failure = await failureOf(send())
  expect([failure.kind, failure.details.waitMs]).toEqual([kind, waitMs])
  provider.recover()
  expect(await send()).toBe('0x539')
  expect(provider.requests).toBe(2)
})

test('a reset connection is unreachable', async () => {
  provider.onRequest = () => 'reset'
  expect((await failureOf(send())).kind).toBe('unreachable')
})

test.each<[string, Record<string, string>?]>([
  ['the headers'],
  ['the rest of the body', {}],
  ['the rest of a gzip body', { 'content-encoding': 'gzip' }],
])('an abort ends the wait for %s', async (_, headers) => {
  const controller = new AbortController()
  provider.onRequest = ({ response }) => {
    if (headers) response.writeHead(200, headers).write(gzipSync('{}').subarray(0, 12))
    setTimeout(() => controller.abort('deadline'), 30)
    return 'hang'
  }
  expect((await failureOf(send(controller.signal))).kind).toBe('timeout')
})

test('a call that is aborted beforehand times out', async () => {
  expect((await failureOf(send(AbortSignal.abort('deadline')))).kind).toBe('timeout')
})

test.each<[string, HttpReply]>([
  ['plain', { body: padded(LIMIT) }],
  ['compressed', gzipped(padded(LIMIT))],
  ['ended by a close', { body: padded(LIMIT), headers: { connection: 'close' } }],
])('large replies that come together, %s, are each fetched once', async (_, reply) => {
  provider.replyWith(reply)
  expect(await Promise.all(Array.from({ length: 24 }, () => send()))).toEqual(Array(24).fill('0x1'))
  expect(provider.requests).toBe(24)
})

test('unfinished replies are read no further than twice the limit, and hold up no poll and no small reply', async () => {
  const [count, controller] = [12, sharedController()]
  let received = 0
  transport.countBytes((size) => {
    received += size
  })
  provider.onRequest = ({ response }) => {
    response.write(' '.repeat(LIMIT))
    return 'hang'
  }
  const unfinished = Array.from({ length: count }, () => failureOf(send(controller.signal)))
  await eventually(() => expect(provider.requests).toBe(count))
  provider.replyWith({ body: padded(LIMIT) })
  expect(await send(undefined, 'head')).toBe('0x1')
  provider.recover()
  expect(await send()).toBe('0x539')
  received = 0
  controller.abort('deadline')
  for (const { kind } of await Promise.all(unfinished)) expect(kind).toMatch(/timeout|busy/)
  // Each reply is let past the limit by the chunks that show it to be large.
  expect(received).toBeLessThan(2 * LIMIT + (count * LIMIT) / 4)
  provider.replyWith({ body: padded(LIMIT) })
  expect(await Promise.all([send(), send(), send()])).toEqual(['0x1', '0x1', '0x1'])
})

test.each(['headers', 'body'])('a timeout of ten minutes is not cut short in the wait for the %s', async (part) => {
  const patient = openTransport(provider.url, LIMIT, { timeout: 600_000 })
  onTestFinished(() => patient.close())
  provider.onRequest = async ({ response }) => {
    if (part === 'body') response.write(' ')
    await sleep(100)
    // undici keeps a clock of its own. The first tick starts its timers.
    for (const ms of [1000, 400_000]) createRequire(import.meta.url)('undici/lib/util/timers.js').tick(ms)
    response.end(result('"0x1"'))
    return 'hang'
  }
  expect(await patient.send(call, 'data', new AbortController().signal)).toBe('0x1')
})

test('a call for the head gets through while every data connection hangs', async () => {
  provider.onRequest = ({ body }) => (body.includes('eth_chainId') ? 'hang' : undefined)
  for (let sent = 0; sent < 70; sent++) send().catch(() => {})
  const tip = transport.send({ method: 'eth_blockNumber', params: [] }, 'head', new AbortController().signal)
  expect(await tip).toBe('0x0')
})

test('a user and password in the URL are sent as basic authentication', async () => {
  const withUser = openTransport(provider.url.replace('//', '//me:p%40ss@'), LIMIT)
  onTestFinished(() => withUser.close())
  provider.onRequest = ({ request }) => ({ body: result(`"${request.headers.authorization}"`) })
  expect(await withUser.send(call, 'data', new AbortController().signal)).toBe(`Basic ${btoa('me:p@ss')}`)
})
