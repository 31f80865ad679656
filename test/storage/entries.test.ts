import { RLP } from '@ethereumjs/rlp'
import { expect, test } from 'vitest'
import { readEntry, writeEntry } from '../../src/node/valkey/entries.ts'
import { NO_BODY_CLAIMS } from '../../src/verify/body.ts'
import { itemsOf } from '../../src/verify/rlp/encoded-list.ts'
import { verifyStored } from '../../src/verify/stored.ts'
import { family, sampleBlock, verified } from '../verify/fixtures.ts'

const { header, body, receipts } = verified(await sampleBlock('prague')).values
const lists = { body: [body.transactions, body.withdrawals], receipts: [receipts.encoded] }
const truths = { body: { ...body, claims: NO_BODY_CLAIMS }, receipts: { ...receipts, claims: [] } }

test.each(['body', 'receipts'] as const)('a %s entry of version 1 is RLP, as the docs state it', (topic) => {
  const entry = Buffer.from(RLP.encode(lists[topic].map((list) => itemsOf(list as NonNullable<typeof list>))))
  expect(entry.equals(writeEntry(truths[topic]))).toBe(true)
  expect(verifyStored(header, readEntry(topic, entry), family)).toEqual(truths[topic])
})
