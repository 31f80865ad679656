import { expect, test } from 'vitest'
import type { ChainConfig } from '../../src/config/config.ts'
import { operatorOf, warningsAbout } from '../../src/config/operators.ts'
import { parseConfig } from '../../src/config/resolve.ts'

const urls = (count: number) => Array.from({ length: count }, (_, index) => `https://rpc.operator${index}.example`)
const chainOf = (upstreams: unknown[], quorum?: string) =>
  parseConfig({ chains: [{ upstreams, quorum }] }, 'test', []).chains[0] as ChainConfig

test.each([
  ['https://eth.eu.Example.com:8443/v2/key', 'example.com'],
  ['https://user:password@rpc.example.com./', 'example.com'],
  ['https://rpc.example.co.uk', 'example.co.uk'],
  ['http://192.0.2.1:8545', '192.0.2.1:8545'],
  ['https://192.0.2.1', '192.0.2.1:443'],
  ['http://[::1]:8545', '[::1]:8545'],
  ['http://localhost:8545', '127.0.0.1:8545'],
  ['http://geth', 'geth:80'],
])('%s is run by %s', (url, operator) => {
  expect(operatorOf(url)).toBe(operator)
})

test('the quorum defaults to a majority of operators, however many upstreams each has', () => {
  expect([2, 3, 4, 5].map((count) => chainOf(urls(count)).quorum)).toEqual([2, 2, 3, 3])
  const { quorum, upstreams } = chainOf([...urls(2), ...urls(2).map((url) => `${url}/spare`)])
  expect(quorum).toBe(2)
  expect(upstreams.map(({ name }) => name)).toEqual([
    'operator0.example',
    'operator1.example',
    'operator0.example-2',
    'operator1.example-2',
  ])
})

test('operator names that differ only in letter case have one vote', () => {
  const upstreams = urls(2).map((url, index) => ({ url, operator: index ? 'Acme' : 'acme' }))
  expect(() => chainOf(upstreams, '2')).toThrow('expected at most the number of operators, 1 (acme)')
})

const oneDomain = ['a', 'b', 'c'].map((operator) => ({ operator, url: `https://${operator}.example.com` }))

test.each<[string, ChainConfig, string[]]>([
  ['two of three', chainOf(urls(3)), []],
  ['one of two', chainOf(urls(2), '1'), ['no protection against a forged block']],
  ['two of four', chainOf(urls(4), '2'), ['quorum 2 is not a majority of 4 operators']],
  ['two of two', chainOf(urls(2)), ['the quorum needs every operator']],
  [
    'operators on one domain',
    chainOf(oneDomain),
    ['a, b, c have a vote each, but are all reached through example.com'],
  ],
])('a quorum of %s gets the warnings that fit it', (_, chain, warnings) => {
  expect(warningsAbout(chain)).toEqual(warnings.map((words) => expect.stringContaining(words)))
})
