import { asList, asRecord, type Claims, deniesHex, isAbsent } from '../../verify/claims.ts'
import { type Check, Missing } from '../../verify/errors.ts'
import { readReceipts } from '../../verify/read-receipts.ts'
import { misstatedParties, misstatesHashes, type Parties, type ReceiptClaims } from '../../verify/receipt-claims.ts'
import { emptyReceiptsOf, verifyReceipts } from '../../verify/receipts.ts'
import { type Case, callsTo, receiptsIn, resultOf, type Trial, trialOf } from '../case.ts'
import { listDifference } from '../difference.ts'
import { trueParties, trueReceipts } from '../true-items.ts'

export function receiptsTrials(subject: Case): Trial[] {
  const { header, calls, truth } = subject
  if (callsTo(calls, 'eth_getBlockReceipts', 'eth_getTransactionReceipt').length === 0) return []
  const describe = (): string | undefined => {
    const items = trueReceipts(subject)
    return items && listDifference('receipts', receiptsIn(calls), items, `block ${header.number}`)
  }
  // Before Byzantium, honest nodes send receipts that cannot be verified.
  return [
    trialOf(
      () => verify(subject),
      describe,
      () => truth.receipts?.outcome === 'status',
    ),
  ]
}

function verify(subject: Case): (Check | undefined)[] {
  const { header, rules, truth } = subject
  const { family } = rules
  const claimed = claimedReceipts(subject)
  const coverage = family.coverageOf(header.number)
  if (coverage === 'most')
    family.partialVerifier?.receipts(header, claimed, transactionsBeside(subject, claimed), rules)
  if (coverage !== 'all') return []
  if (emptyReceiptsOf(header)) return [claimed.length > 0 ? 'receiptsRoot' : undefined]
  const { value, misstated } = verifyReceipts(header, claimed, family)
  const { body } = truth
  if (body?.transactionHashes.length !== value.claims.length) return [misstated]
  const ofParties = Array.from(readReceipts(value, family), (receipt) => {
    const parties = trueParties(body, receipt, family)
    const claims = value.claims[receipt.index] as ReceiptClaims
    return misstatedParties(
      'contractAddress' in parties ? claims : { ...claims, contractAddress: undefined },
      parties as Parties,
    )
  })
  return [
    misstated,
    misstatesHashes(value.claims, body.transactionHashes) ? 'transactionHash' : undefined,
    ...ofParties,
  ]
}

/** Throws `Missing` unless the calls ask for this block's receipts, all of them. */
function claimedReceipts({ header, calls, truth }: Case): Claims[] {
  const reply = receiptsIn(calls)
  if (isAbsent(reply) || asList(reply, 'the receipts').some(isAbsent)) throw new Missing()
  const claimed = asList(reply).map((receipt) => asRecord(receipt, 'a receipt'))
  const asked = callsTo(calls, 'eth_getTransactionReceipt').map(({ request }) => request.params[0])
  const hashes = truth.body?.transactionHashes ?? truth.votedTransactions?.map(({ hash }) => hash)
  const isAboutBlock =
    asked.length === 0
      ? callsTo(calls, 'eth_getBlockReceipts')[0]?.request.params[0] === header.hash
      : String(asked) === String(hashes) && !claimed.some(({ blockHash }) => deniesHex(blockHash, header.hash))
  if (!isAboutBlock) throw new Missing()
  return claimed
}

/** The upstream's own where it sent them, and otherwise the quorum's. */
function transactionsBeside({ calls, truth }: Case, receipts: readonly Claims[]): readonly Claims[] {
  const [block] = callsTo(calls, 'eth_getBlockByHash')
  if (block) return asList(asRecord(resultOf(block)).transactions).map((item) => asRecord(item))
  if (truth.votedTransactions?.length !== receipts.length) throw new Missing()
  return truth.votedTransactions
}
