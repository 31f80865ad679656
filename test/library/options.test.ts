import { readFileSync } from 'node:fs'
import { getDomain } from 'tldts'
import { expect, test } from 'vitest'
import { getDomain as lastTwoLabels } from '../../src/config/last-two-labels.ts'
import { createClient } from '../../src/library/index.ts'
import { parseOptions } from '../../src/library/options.ts'
import { configOf, type Json } from '../support/proxy.ts'

const upstreams = ['https://a.invalid/key', 'https://b.invalid/key', 'https://c.invalid/key']

function messageOf(work: () => unknown): string {
  try {
    work()
  } catch (error) {
    return (error as Error).message
  }
  return expect.unreachable()
}

test('numbers and booleans give what their text gives in a file', () => {
  const written = {
    chainId: 1,
    quorum: 2,
    confirmations: 3,
    upstreams: [{ url: upstreams[0], sendTransactions: false, rateLimit: 2.5 }, ...upstreams.slice(1)],
  }
  expect(parseOptions({ ...written, chainId: 1n, timeout: undefined } as Json).chain).toEqual(
    configOf({ chains: [written] }).chains[0],
  )
})

test.each<Json>([
  { upstreams, timeout: 5000 },
  { upstreams, quorum: 4 },
  { upstreams, qorum: 2 },
  { upstreams, minBasis: 'consensus' },
  { upstreams: upstreams.slice(0, 1) },
  { upstreams: ['a.invalid/key'] },
  {},
])('%j has the message that it has in a file', (options) => {
  const inFile = messageOf(() => configOf({ chains: [options] }))
  expect(messageOf(() => createClient(options))).toBe(inFile.replaceAll('test: chains[0].', 'verirpc: '))
})

test.each<[Json, RegExp]>([
  [undefined, /upstreams: expected a list/],
  [[upstreams[0], undefined], /upstreams\[1\].url: is missing/],
  [{ upstreams, observe: { upstream: 'a.invalid' } }, /observe: .* only the proxy/],
  [[{ url: upstreams[0], headers: new Headers({ a: 'b' }) }], /headers: expected a mapping/],
  [{ upstreams, storage: new Map() }, /storage: expected an object with getItem/],
  [{ upstreams, chainId: 10, anchor: { parent: 'mainnet' } }, /anchor.parent: .* only the proxy/],
  [[...upstreams, 'wss://me:secret@d.invalid'], /browser sends no headers/],
])('the options %j are refused with the cause', (options, message) => {
  expect(messageOf(() => createClient(options))).toMatch(message)
})

test('the type of the options has every key of a chain', () => {
  const keys = messageOf(() => createClient({ unknown: 1 } as Json))
    .split('one of: ')[1]
    ?.split(', ')
  const [, type = ''] = /interface ClientOptions \{(.*?)\n\}/s.exec(readFileSync('src/library/types.ts', 'utf8')) ?? []
  expect(type.match(/(?<=^ {2}readonly )\w+/gm)?.sort()).toEqual(
    [...(keys ?? []).filter((key) => key !== 'observe'), 'storage'].sort(),
  )
})

test('a bundle for browsers never takes one operator for two', () => {
  const hosts = ['a.com', 'x.a.com', 'y.x.a.com.', 'b.com', 'a.co.uk', 'x.a.co.uk', 'b.co.uk', 'x._y.a.com']
  for (const [a, b] of hosts.flatMap((first) => hosts.map((second) => [first, second] as const))) {
    if (getDomain(a) === getDomain(b)) expect([a, lastTwoLabels(a)]).toEqual([a, lastTwoLabels(b)])
  }
  for (const host of ['x.a.com', 'node', '127.0.0.1', '[::1]']) expect(lastTwoLabels(host)).toBe(getDomain(host))
})
