import { expect, test } from 'vitest'
import type { Hardfork } from '../../src/config/config.ts'
import { evmRulesAt } from '../../src/verify/families/evm-rules.ts'
import { type RuleOverrides, rulesFor } from '../../src/verify/families/index.ts'
import { hashOf } from '../support/chain.ts'
import type { Json } from '../support/proxy.ts'

const FIELDS = ['baseFeePerGas', 'withdrawalsRoot', 'excessBlobGas', 'requestsHash', 'blockAccessListHash']
const FORMS = ['berlin', 'london', 'shanghai', 'cancun', 'prague', 'amsterdam']
const NOW = 1_798_000_000

function headerOf(form: string, timestamp: number, difficulty = '0x0'): Json {
  const added = FIELDS.slice(0, FORMS.indexOf(form)).map((name) => [name, '0x0'])
  const fields = { ...Object.fromEntries(added), difficulty, stateRoot: hashOf('state') }
  return { number: 2e8, timestamp, fields, encoded: new Uint8Array() }
}

test.each<[string, number, RuleOverrides, string, number, Hardfork | undefined]>([
  ['mainnet before London', 1, {}, 'berlin', 1.6e9, undefined],
  ['mainnet after the merge', 1, {}, 'london', 1.67e9, 'paris'],
  ['mainnet just before Osaka', 1, {}, 'prague', 1_764_798_550, 'prague'],
  ['mainnet at Osaka', 1, {}, 'prague', 1_764_798_551, 'osaka'],
  ['mainnet, whatever is set', 1, { hardfork: 'osaka' }, 'cancun', 1.72e9, 'cancun'],
  ['Sepolia after Glamsterdam', 11_155_111, {}, 'amsterdam', NOW, undefined],
  ['Sepolia after Glamsterdam, whatever is set', 11_155_111, { hardfork: 'osaka' }, 'amsterdam', NOW, undefined],
  ['OP Mainnet before Karst', 10, {}, 'prague', 1_783_526_400, 'prague'],
  ['OP Mainnet since Karst', 10, {}, 'prague', NOW, 'osaka'],
  ['OP Mainnet from Lagoon on', 10, {}, 'prague', 1_799_683_201, undefined],
  ['OP Mainnet from Lagoon on, if set', 10, { hardfork: 'osaka' }, 'prague', 1_799_683_201, 'osaka'],
  ['Base since Azul', 8453, {}, 'prague', NOW, 'osaka'],
  ['BNB Chain', 56, {}, 'prague', NOW, undefined],
  ['Arbitrum, even if set', 42_161, { hardfork: 'osaka' }, 'london', NOW, undefined],
  ['Polygon, even if set', 137, { hardfork: 'prague' }, 'london', NOW, undefined],
  ['Metis, whose accounts hold no balance, even if set', 1088, { hardfork: 'london' }, 'london', NOW, undefined],
  ['an unknown chain with older headers than its EVM', 987_654, { hardfork: 'cancun' }, 'london', NOW, 'cancun'],
  ['an unknown chain that has forked since it was set', 987_654, { hardfork: 'cancun' }, 'prague', NOW, undefined],
])('the hardfork of %s', (_, chainId, overrides, form, timestamp, expected) => {
  const header = headerOf(form, timestamp)
  expect(evmRulesAt(header, header, rulesFor(chainId, overrides))?.hardfork).toBe(expected)
})

test('a block that was mined has the rules of London', () => {
  const header = headerOf('london', 1.65e9, '0x1')
  expect(evmRulesAt(header, header, rulesFor(1))?.hardfork).toBe('london')
})

test("a hardfork that is set does not hold for a block of an older form than the head's", () => {
  const rules = rulesFor(987_654, { hardfork: 'prague' })
  expect(evmRulesAt(headerOf('cancun', NOW), headerOf('prague', NOW), rules)).toBeUndefined()
})

test("only Base may have precompiles at its tokens' addresses, and Ethereum has none of its own", () => {
  const header = headerOf('prague', NOW)
  const addresses = [
    `0xb2${'00'.repeat(10)}${'ab'.repeat(9)}`,
    `0x8453${'0'.repeat(35)}2`,
    `0x${'100'.padStart(40, '0')}`,
  ]
  const ownOn = (chainId: number) =>
    addresses.map((address) => !!evmRulesAt(header, header, rulesFor(chainId))?.ownPrecompiles?.test(address))
  expect([1, 10, 8453].map(ownOn)).toEqual([
    [false, false, false],
    [false, false, true],
    [true, true, true],
  ])
})
