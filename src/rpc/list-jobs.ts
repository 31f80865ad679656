// Writing the long lists of a block as JSON, as jobs.
import { type ReceiptList, receiptsIn, type TransactionList, transactionsIn } from '../execution/block-items.ts'
import { defineJob } from '../runtime/jobs.ts'
import { asJsonText, type Json, type JsonText, stringifyJson } from '../runtime/json.ts'
import type { Job } from '../runtime/platform.ts'
import { readAccessList } from '../verify/access-list.ts'
import type { Check } from '../verify/errors.ts'
import { type RulesName, rulesNamed } from '../verify/families/index.ts'
import { receiptJson, transactionJson } from './serialize.ts'

export interface WrittenList {
  readonly json: JsonText
  /** What the reply that was proven gave falsely beside it. */
  readonly misstated?: Check | undefined
}

interface ListInput<List> {
  readonly list: List
  readonly rules: RulesName
}

export const transactionsJsonJob: Job<ListInput<TransactionList>, WrittenList> = defineJob(
  'transactionsJson',
  'finish',
  ({ list, rules }: ListInput<TransactionList>) => {
    const { family } = rulesNamed(rules)
    return written(Array.from(transactionsIn(list, family), (each) => transactionJson(each, family)))
  },
)

export const receiptsJsonJob: Job<ListInput<ReceiptList>, WrittenList> = defineJob(
  'receiptsJson',
  'finish',
  ({ list, rules }: ListInput<ReceiptList>) => {
    const { family } = rulesNamed(rules)
    const receipts = [...receiptsIn(list, family)]
    const misstated = receipts.find((each) => each.misstated)?.misstated
    return { ...written(receipts.map((each) => receiptJson(each, family))), misstated }
  },
)

export const accessListJsonJob: Job<Uint8Array, WrittenList> = defineJob(
  'accessListJson',
  'finish',
  (encoded: Uint8Array) => written(readAccessList(encoded)),
)

function written(items: readonly Json[]): WrittenList {
  return { json: asJsonText(stringifyJson(items)) }
}
