import assert from 'node:assert/strict'
import { fromHex, type Hex, keccak } from '../src/runtime/bytes.ts'
import { verifyBody } from '../src/verify/body.ts'
import type { ChainRules } from '../src/verify/families/family.ts'
import { rulesFor } from '../src/verify/families/index.ts'
import { verifyHeader } from '../src/verify/header.ts'
import { verifyReceipts } from '../src/verify/receipts.ts'
import { itemsOf } from '../src/verify/rlp/encoded-list.ts'
import { recoverSenders } from '../src/verify/senders.ts'
import type { BlockJson, ReceiptJson } from '../test/support/chain.ts'
import { makeBusyBlock } from './busy-block.ts'
import { median, report } from './rig/figures.ts'
import { stockVerify } from './stock.ts'

const WARM_UP_ROUNDS = 2
const ROUNDS = 15
/** In each round, a case repeats for this long, and runs at least once. */
const TURN_MS = 250

const rules: ChainRules = rulesFor(1)

export async function benchVerify(): Promise<void> {
  const made = await makeBusyBlock()
  const replies = [JSON.stringify(made.block), JSON.stringify(made.receipts)]
  const parse = (): [BlockJson, ReceiptJson[]] => [JSON.parse(replies[0] as string), JSON.parse(replies[1] as string)]
  const [block, receipts] = parse()
  const logs = receipts.flatMap((receipt) => receipt.logs).length
  const [size, json] = [Number(block.size), replies.join('').length].map((bytes) => Math.round(bytes / 1000))
  console.log(`A synthetic block: ${receipts.length} transactions, ${logs} logs, ${size} kB of RLP, ${json} kB of JSON`)

  const hashed = mustBeHashed(block, receipts)
  const ms = await medians({
    floor: () => [parse(), hashed.map(keccak)],
    oursFromText: () => verify(...parse(), false),
    ours: () => verify(block, receipts, false),
    stock: () => stockVerify(block, receipts, false),
    oursWithSenders: () => verify(block, receipts, true),
    stockWithSenders: () => stockVerify(block, receipts, true),
  })
  const unit = 'ms'
  report({
    name: 'Parsing and verifying, against the floor',
    unit,
    ours: ms.oursFromText,
    baseline: ms.floor,
    by: 'ratio',
    atMost: 3,
  })
  report({
    name: 'Verifying, against the stock path',
    unit,
    ours: ms.ours,
    baseline: ms.stock,
    by: 'speed-up',
    atLeast: 20,
  })
  report({
    name: 'The same with senders',
    unit,
    ours: ms.oursWithSenders,
    baseline: ms.stockWithSenders,
    by: 'speed-up',
    atLeast: 40,
  })
}

/** The verifiers throw unless they reach the header's hash and roots. */
function verify(block: BlockJson, receipts: ReceiptJson[], withSenders: boolean): void {
  const header = verifyHeader(block, rules.family)
  const body = verifyBody(header, block, rules)
  assert.equal(body.misstated, undefined)
  assert.equal(verifyReceipts(header, receipts, rules).misstated, undefined)
  if (withSenders) assert.equal(recoverSenders(body.value, rules.family).misstated, undefined)
}

/** Each transaction for its hash and for its leaf, each receipt, and each distinct value of a bloom. No inner nodes. */
function mustBeHashed(block: BlockJson, receipts: ReceiptJson[]): Uint8Array[] {
  const header = verifyHeader(block, rules.family)
  const transactions = itemsOf(verifyBody(header, block, rules).value.transactions)
  const indexed = new Set<Hex>(
    receipts.flatMap(({ logs }) => logs.flatMap(({ address, topics }) => [address, ...topics])),
  )
  const encoded = itemsOf(verifyReceipts(header, receipts, rules).value.encoded)
  return [...transactions, ...transactions, ...encoded, ...[...indexed].map(fromHex)]
}

/** The cases take turns, so that a busy spell on the machine slows them all alike. */
async function medians<Name extends string>(cases: Record<Name, () => unknown>): Promise<Record<Name, number>> {
  const runs = Object.entries<() => unknown>(cases).map(([name, run]) => ({ name, run, samples: [] as number[] }))
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const { run, samples } of runs) {
      for (const end = performance.now() + TURN_MS; performance.now() < end; ) {
        const start = performance.now()
        await run()
        if (round >= 0) samples.push(performance.now() - start)
      }
    }
  }
  const entries = runs.map(({ name, samples }) => [name, median(samples)])
  return Object.fromEntries(entries)
}
