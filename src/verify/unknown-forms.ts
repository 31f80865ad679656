// Tells a form that is not known from a lie, for transactions and receipts that failed their root. On a chain that is
// not `strict`, a quorum that shows such a form gets a vote; a lie never does.

import { keccakHex, toQuantity } from '../runtime/bytes.ts'
import { type Claims, deniesHex, isAbsent } from './claims.ts'
import { Malformed, Mismatch, UnknownForm } from './errors.ts'
import { hasUnknownKeys } from './extras.ts'
import type { ChainRules } from './families/family.ts'
import { encodeTransaction } from './transaction.ts'

/** Returns if the items have the header's root, and otherwise throws. */
type RootCheck = (items: readonly Claims[]) => unknown

/** What to throw for transactions that failed `check` with `error`. */
export function explainTransactions(
  error: unknown,
  transactions: readonly Claims[],
  rules: ChainRules,
  check: RootCheck,
): unknown {
  if (rules.certainty === 'strict') return error
  const paid = transactions.filter((transaction) => !isFree(transaction, rules))
  if (paid.length < transactions.length && passes(check, paid)) return outsideRoots('transactionsRoot', rules)
  for (const transaction of transactions) {
    const form = formOf(transaction, rules)
    if (form) return isDisguised(transaction, rules) ? new Mismatch('transactionsRoot') : form
  }
  return error
}

/** What to throw for receipts that failed `check` with `error`. */
export function explainReceipts(
  error: unknown,
  receipts: readonly Claims[],
  rules: ChainRules,
  check: RootCheck,
): unknown {
  const { family, certainty } = rules
  if (certainty === 'strict' || error instanceof UnknownForm) return error
  const paid = receipts.filter(({ gasUsed }) => gasUsed !== '0x0')
  if (paid.length < receipts.length && passes(check, paid)) return outsideRoots('receiptsRoot', rules)
  if (!receipts.some((receipt) => hasUnknownKeys('receipts', receipt, family))) return error
  const mayBeDialect = !(error instanceof Mismatch)
  return new UnknownForm('receiptsRoot', 'a receipt layout', family, { mayBeDialect })
}

/** Whether an honest node may have sent this transaction, though its fields do not give its hash. */
export function mayHaveUnknownForm(transaction: Claims, rules: ChainRules): boolean {
  return (
    mayBeOutsideRoots(transaction, rules) ||
    (rules.certainty !== 'strict' && !!formOf(transaction, rules) && !isDisguised(transaction, rules))
  )
}

/** Whether an honest node may place this transaction in a block whose root lacks it. */
export function mayBeOutsideRoots(transaction: Claims, rules: ChainRules): boolean {
  return rules.certainty !== 'strict' && isFree(transaction, rules)
}

/** Nothing if the transaction gives its hash, or if it misses it with known keys alone. */
function formOf(transaction: Claims, rules: ChainRules): UnknownForm | undefined {
  const layout = (mayBeDialect: boolean): UnknownForm => {
    const form = `a layout of transaction type ${toQuantity(Number(transaction.type ?? 0))}`
    return new UnknownForm('transactionsRoot', form, rules.family, { mayBeDialect })
  }
  try {
    const isOwn = !givesHash(transaction, rules) && hasUnknownKeys('transactions', transaction, rules.family)
    return isOwn ? layout(false) : undefined
  } catch (error) {
    if (error instanceof UnknownForm) return error
    const lacksField = error instanceof Malformed && isAbsent(transaction[error.field ?? 'type'])
    return lacksField ? layout(true) : undefined
  }
}

/** Whether it is an ordinary transaction under a false type. */
function isDisguised(transaction: Claims, rules: ChainRules): boolean {
  return [...rules.family.transactionTypes.keys()].some((type) => {
    try {
      return givesHash({ ...transaction, type }, rules)
    } catch {
      return false
    }
  })
}

function givesHash(transaction: Claims, rules: ChainRules): boolean {
  return !deniesHex(transaction.hash ?? '', keccakHex(encodeTransaction(transaction, rules)))
}

/** The system transactions that some chains keep outside their roots look like signed ones that pay nothing. */
function isFree({ type, gasPrice }: Claims, { family }: ChainRules): boolean {
  return gasPrice === '0x0' && !family.unsignedTypes?.has(typeof type === 'object' ? Number.NaN : Number(type))
}

export function outsideRoots(check: 'transactionsRoot' | 'receiptsRoot', { family }: ChainRules): UnknownForm {
  // Some nodes of such chains hide them.
  const details = { isOutsideRoots: true, mayBeDialect: true }
  return new UnknownForm(check, 'transactions that no root covers', family, details)
}

function passes(check: RootCheck, items: readonly Claims[]): boolean {
  try {
    check(items)
    return true
  } catch {
    return false
  }
}
