import fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  emptyBodyOf,
  encodeBlock,
  matchUncles,
  misstatesUncles,
  readWithdrawals,
  verifyBody,
} from '../../src/verify/body.ts'
import { blobGasUsed, scheduledBlobGasPrice } from '../../src/verify/derived.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { readReceipts } from '../../src/verify/read-receipts.ts'
import { emptyReceiptsOf } from '../../src/verify/receipts.ts'
import { itemsOf } from '../../src/verify/rlp/encoded-list.ts'
import { readTransaction } from '../../src/verify/transaction.ts'
import { referenceBlobGasPrice } from '../support/chain/reference.ts'
import { type BlockSpec, FORKS, hashOf, makeBlock } from '../support/chain.ts'
import { family, type Json, rules, sampleBlock, verified } from './fixtures.ts'

const headerOf = async (spec: BlockSpec) => verifyHeader((await makeBlock(spec)).block, family)

test.each(FORKS)('what is read back from a verified block of %s is what the node holds', async (fork) => {
  const made = await sampleBlock(fork)
  const { block } = made
  const { values, misstated } = verified(made)
  const { header, body, receipts, senders } = values
  expect(misstated).toBeUndefined()
  expect(body.transactionHashes).toEqual(block.transactions.map(({ hash }) => hash))
  expect(senders).toEqual(block.transactions.map(({ from }) => from))
  expect(body.withdrawals && readWithdrawals(body.withdrawals)).toEqual(block.withdrawals)
  expect(encodeBlock(header, body, []).length).toBe(Number(block.size))
  expect(itemsOf(body.transactions).map((envelope) => blobGasUsed(readTransaction(envelope, family)))).toEqual(
    made.receipts.map((receipt) => receipt.blobGasUsed),
  )
  expect([...readReceipts(receipts, family)]).toEqual(
    made.receipts.map(({ type, root, status, cumulativeGasUsed, gasUsed, logsBloom, logs }, transactionIndex) => ({
      ...{ type: Number(type), outcome: root ?? status, cumulativeGasUsed, gasUsed: BigInt(gasUsed), logsBloom },
      index: transactionIndex,
      trailer: {},
      logs: logs.map(({ address, topics, data, logIndex }) => ({
        ...{ address, topics, data, transactionIndex },
        logIndex: Number(logIndex),
      })),
    })),
  )
})

test('a header alone proves an empty body and empty receipts, and no others', async () => {
  const headers = await Promise.all([{}, { withdrawals: 1 }, { transactions: [{}] }].map(headerOf))
  expect(headers.map((header) => emptyBodyOf(header) !== undefined)).toEqual([true, false, false])
  expect(headers.map((header) => emptyReceiptsOf(header) !== undefined)).toEqual([true, true, false])
})

test('uncles match only when all are there in order, and count towards the size', async () => {
  const { block, uncles: replies } = await makeBlock({ fork: 'byzantium', number: 9, uncles: 2 })
  const header = verifyHeader(block, family)
  const uncles = replies.map((reply) => verifyHeader(reply, family))
  const bodyNaming = (hashes: string[]) => verifyBody(header, { ...block, uncles: hashes }, rules).value
  for (const wrong of [[], uncles.slice(1), uncles.toReversed()]) expect(matchUncles(header, wrong)).toBeUndefined()
  const matched: Json = matchUncles(header, uncles)
  expect(encodeBlock(header, bodyNaming(block.uncles), matched).length).toBe(Number(block.size))
  expect(misstatesUncles(bodyNaming(block.uncles), matched)).toBe(false)
  expect(misstatesUncles(bodyNaming([...block.uncles, hashOf(1)]), matched)).toBe(true)
})

test.each(['cancun', 'prague', 'amsterdam'] as const)('the blob gas price follows the %s fraction', async (fork) => {
  const made = await sampleBlock(fork)
  const price = scheduledBlobGasPrice(verifyHeader(made.block, family), rules.blobSchedule)
  expect(Number(price)).toBe(Number(made.receipts[3]?.blobGasPrice))
})

test('a configured blob schedule applies from the second of each fork, in any order', () => {
  const blobSchedule = [200, 100].map((timestamp) => ({ timestamp, updateFraction: timestamp * 50_000 }))
  const times = fc.constantFrom(100, 199, 200, 4e9)
  const property = fc.asyncProperty(times, fc.bigInt(0n, 400_000_000n), async (timestamp, excessBlobGas) => {
    const header = await headerOf({ timestamp, excessBlobGas })
    const expected = referenceBlobGasPrice(excessBlobGas, timestamp < 200 ? 5_000_000n : 10_000_000n)
    expect(scheduledBlobGasPrice(header, rulesFor(1, { blobSchedule }).blobSchedule)).toBe(`0x${expected.toString(16)}`)
  })
  return fc.assert(property, { seed: 1, numRuns: 30 })
})

test.each<[string, number, BlockSpec]>([
  ['on an unknown chain', 1337, {}],
  ['before Cancun', 1, { fork: 'shanghai' }],
  ['after the schedule was last checked', 1, { timestamp: 4e9 }],
  ['where the series would not end', 1, { excessBlobGas: 2n ** 63n }],
])('no blob gas price is derived %s', async (_, chainId, spec) => {
  expect(scheduledBlobGasPrice(await headerOf(spec), rulesFor(chainId).blobSchedule)).toBeUndefined()
})
