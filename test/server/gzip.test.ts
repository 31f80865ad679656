import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { request } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { gunzipSync } from 'node:zlib'
import { expect, test } from 'vitest'
import { acceptsGzip, GzipEncoder } from '../../src/server/gzip.ts'
import { bytesOf, piecesOf } from '../../src/server/json-chunks.ts'
import { makeChain } from '../support/chain.ts'
import { startWorld } from '../support/world.ts'

const data = `0x${'ab'.repeat(400_000)}`
const chain = await makeChain({ length: 3, contents: () => ({ transactions: [{ logs: [{ data }] }] }) })
const call = (id, method, ...params) => ({ jsonrpc: '2.0', id, method, params })

async function post(url: string, body: unknown, headers = {}) {
  const sent = request(url, { method: 'POST', headers: { 'content-type': 'application/json', ...headers } })
  const [response] = await once(sent.end(JSON.stringify(body)), 'response')
  return { headers: response.headers, bytes: await buffer(response) }
}

test.each<[string | undefined, boolean]>([
  ['gzip', true],
  ['br, GZip ; Q=0.5', true],
  ['*', true],
  ['identity;q=0, *;q=0.1', true],
  [undefined, false],
  ['deflate, br', false],
  ['gzip;q=0', false],
  ['*, gzip;q=0.000', false],
  ['gzip;q=0.5, identity', false],
  ['gzip;q=much', false],
])('Accept-Encoding: %s allows gzip: %s', (header, expected) => expect(acceptsGzip(header)).toBe(expected))

test('a large reply is compressed, fresh, cached or in a batch, and only for a client that accepts it', async () => {
  const { proxy } = await startWorld(chain)
  const receipts = (id) => call(id, 'eth_getBlockReceipts', '0x1')
  for (const body of [receipts(1), receipts('two'), receipts(3), [receipts(4), call(5, 'eth_chainId'), receipts(6)]]) {
    const zipped = await post(proxy.url, body, { 'accept-encoding': 'gzip', origin: 'http://localhost' })
    const plain = await post(proxy.url, body)
    expect(zipped.headers).toMatchObject({ 'content-encoding': 'gzip', vary: 'Origin, Accept-Encoding' })
    expect([plain.headers['content-encoding'], plain.headers.vary]).toEqual([undefined, 'Accept-Encoding'])
    expect(plain.bytes.includes(data)).toBe(true)
    expect(gunzipSync(zipped.bytes).equals(plain.bytes)).toBe(true)
    expect(zipped.bytes.length).toBeLessThan(plain.bytes.length / 2)
  }
  const small = await post(proxy.url, call(1, 'eth_chainId'), { 'accept-encoding': 'gzip' })
  expect(JSON.parse(small.bytes.toString()).result).toBe('0x539')
})

test('more replies at once than are deflated are all valid gzip', async () => {
  const cached = new Uint8Array(randomBytes(600_000))
  const check = async (_: unknown, index: number) => {
    const chunks = [index % 2 ? '' : `é${index}`.repeat(40_000), cached, '}'.repeat(index % 3)]
    const [encoder, pieces, output] = [new GzipEncoder(), piecesOf(chunks), [] as Uint8Array[]]
    for (const piece of pieces) output.push(bytesOf(await encoder.encode(piece, piece === pieces.at(-1))))
    expect(gunzipSync(Buffer.concat(output)).equals(bytesOf(chunks))).toBe(true)
  }
  await Promise.all(Array.from({ length: 24 }, check))
})
