import { expect, test } from 'vitest'
import { withVotedFields } from '../../src/verify/extras.ts'
import { rulesFor } from '../../src/verify/families/index.ts'

const base = rulesFor(8453).family

test('a voted field is added beside the proven ones, and never replaces one', () => {
  const proven = { type: '0x2', status: '0x0', nonce: '0x1', to: null }
  const voted = { type: '0x7e', status: '0x1', nonce: '0x2', to: '0xbad', l1Fee: '0x5' }
  expect(withVotedFields(proven, voted, base)).toEqual({ ...proven, l1Fee: '0x5' })
})

test("a deposit's nonce, which no root covers, is the voted one", () => {
  expect(withVotedFields({ type: '0x7e', nonce: '0x0' }, { nonce: '0x9' }, base)).toEqual({
    type: '0x7e',
    nonce: '0x9',
  })
})

test('nor does one in another letter case, which Go would take for it', () => {
  const voted = { VALUE: '0xbad', ſtatus: '0x1', l1Fee: '0x5' }
  expect(withVotedFields({ value: '0x1', status: '0x0' }, voted, base)).toEqual({
    value: '0x1',
    status: '0x0',
    l1Fee: '0x5',
  })
})
