import { expect, test } from 'vitest'
import { isParentOf } from '../../src/verify/block-header.ts'
import { verifyHeader, withHash, withNumber } from '../../src/verify/header.ts'
import { HEADER_ORDER, rehash } from '../support/chain/reference.ts'
import { FORKS, hashOf, makeBlock } from '../support/chain.ts'
import { family, type Json, verdictOf } from './fixtures.ts'

const parent = await makeBlock({ fork: 'amsterdam', number: 7, salt: 'extra' })
const { block } = parent
const verdictOn = (reply: unknown) => verdictOf(() => verifyHeader(reply, family))

test.each(FORKS)('a header of %s verifies, and keeps exactly its hashed fields', async (fork) => {
  const { block } = await makeBlock({ fork, number: 7 })
  const { hash, size, transactions, uncles, withdrawals, ...fields } = block
  const header = verifyHeader({ ...block, totalDifficulty: '0x1', vendorField: '0x1' }, family)
  expect(header).toMatchObject({ hash, number: 7, parentHash: block.parentHash, timestamp: Number(block.timestamp) })
  expect(header.fields).toEqual(fields)
})

test.each(HEADER_ORDER)('a change to %s fails the blockHash check', (name) => {
  const changed = block[name]?.replace(/.$/, (digit) => (digit === '1' ? '2' : '1'))
  expect(verdictOn({ ...block, [name]: changed })).toBe('Mismatch blockHash')
})

test.each([
  ['london', 'baseFeePerGas', 'blobGasUsed'],
  ['shanghai', 'withdrawalsRoot', 'parentBeaconBlockRoot'],
  ['cancun', 'parentBeaconBlockRoot', 'requestsHash'],
  ['prague', 'requestsHash', 'blockAccessListHash'],
] as const)('a %s header with %s renamed to %s fails, though its RLP would be the same', async (fork, from, to) => {
  const { [from]: value, ...rest } = (await makeBlock({ fork })).block
  const renamed: Json = { ...rest, [to]: value }
  expect(rehash(renamed).hash).toBe(renamed.hash)
  expect(verdictOn(renamed)).toBe('Mismatch blockHash')
})

test.each<[string, unknown, string]>([
  ['null', null, 'Missing'],
  ['a list', [], 'Malformed the block'],
  ['a pending block', { ...block, hash: null }, 'Malformed hash'],
  ['a nonce of the wrong width', { ...block, nonce: '0x0' }, 'Malformed nonce'],
  ['a quantity that is not hex', { ...block, gasUsed: '0xzz' }, 'Malformed gasUsed'],
  ['a negative number', { ...block, gasUsed: -1 }, 'Malformed gasUsed'],
  ['a height past 2^53', rehash({ ...block, number: '0x20000000000001' }), 'Malformed number'],
  ["another chain's layout", { ...block, hash: hashOf(1), extDataHash: hashOf(2) }, 'Unverifiable blockHash'],
  ['a short name', { ...block, blockAccessListHash: undefined, balHash: block.blockAccessListHash }, 'accepted'],
])('a header reply with %s gets its own verdict', (_, reply, verdict) => {
  expect(verdictOn(reply)).toBe(verdict)
})

test('a header that is true to itself fails when another was asked for', () => {
  expect(verdictOf(() => withHash(verifyHeader(block, family), hashOf(1)))).toBe('Mismatch blockHash')
  expect(verdictOf(() => withNumber(verifyHeader(block, family), 8))).toBe('Mismatch blockNumber')
})

test('a child needs both the hash of its parent and the next number', async () => {
  const others = [await makeBlock({}, parent), await makeBlock({ number: 9 }, parent), await makeBlock({ number: 8 })]
  const links = others.map((other) => isParentOf(verifyHeader(block, family), verifyHeader(other.block, family)))
  expect(links).toEqual([true, false, false])
})
