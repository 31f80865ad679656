import type { Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import type { Range } from '../../verify/block-header.ts'
import { asCount, asList, asRecord, Claimed, type Claims, deniesHex, isAbsent } from '../../verify/claims.ts'
import { coverageOf } from '../../verify/coverage.ts'
import { type Check, Malformed, Missing } from '../../verify/errors.ts'
import { type LogMatcher, logMatcher } from '../../verify/log-filter.ts'
import { compareLogs, type LogReport, readLogReport } from '../../verify/log-report.ts'
import { type BlockLog, placeLogs, readLogs, readReceipts } from '../../verify/read-receipts.ts'
import { misstatedParties, misstatesHashes, type Parties, type ReceiptClaims } from '../../verify/receipt-claims.ts'
import { emptyReceiptsOf, verifyReceipts } from '../../verify/receipts.ts'
import { address, type Codec, hash, listOf, normalize } from '../../verify/rlp/codecs.ts'
import { expectedLog, expectedParties, expectedReceipts, listDifference } from '../difference.ts'
import {
  type CheckInput,
  type Contradiction,
  callsTo,
  type FailedChecks,
  receiptsIn,
  resultOf,
  runVerifier,
  wholeReceiptsCall,
} from './input.ts'

/** One `eth_getLogs` call and its reply, parsed. */
interface LogsCall {
  readonly range: Range
  readonly matcher: LogMatcher
  /** The filter names the block by its hash. */
  readonly isPinned: boolean
  readonly report: LogReport
  /** The logs in the reply whose block number is outside `range`. `report` leaves them out. */
  readonly outOfRange: readonly Claims[]
}

export function checkReceipts(input: CheckInput): Promise<Contradiction[]> {
  const { header, calls, truth } = input
  const describe = (): string | undefined => {
    const items = expectedReceipts(input)
    return items && listDifference('receipts', receiptsIn(calls), items, `block ${header.number}`)
  }
  // Before Byzantium, honest nodes send receipts that cannot be verified.
  const isRefuted = (): boolean => truth.receipts?.outcome === 'status'
  return runVerifier(() => failedReceiptChecks(input), describe, isRefuted)
}

function failedReceiptChecks(input: CheckInput): FailedChecks {
  const { header, rules, truth } = input
  const { family } = rules
  const claimed = claimedReceipts(input)
  const coverage = coverageOf(header, rules)
  if (coverage === 'most') family.partialVerifier?.receipts(header, claimed, transactionsBeside(input, claimed), rules)
  if (coverage !== 'all') return []
  if (emptyReceiptsOf(header)) return [claimed.length > 0 ? 'receiptsRoot' : undefined]
  const { value, misstated } = verifyReceipts(header, claimed, rules)
  const { body } = truth
  if (body?.transactionHashes.length !== value.claims.length) return [misstated]
  const ofParties = Array.from(readReceipts(value, family), (receipt) => {
    const parties = expectedParties(body, receipt, family)
    const claims = value.claims[receipt.index] as ReceiptClaims
    const provable =
      'contractAddress' in parties ? claims : new Claimed({ ...claims.unchecked, contractAddress: undefined })
    return misstatedParties(provable, parties as Parties)
  })
  const ofHashes = misstatesHashes(value.claims, body.transactionHashes) ? 'transactionHash' : undefined
  return [misstated, ofHashes, ...ofParties]
}

/** Throws `Missing` unless the calls ask for this block's receipts, all of them. */
function claimedReceipts({ header, calls, truth }: CheckInput): Claims[] {
  const reply = receiptsIn(calls)
  if (isAbsent(reply) || asList(reply, 'the receipts').some(isAbsent)) throw new Missing()
  const claimed = asList(reply).map((receipt) => asRecord(receipt, 'a receipt'))
  const asked = callsTo(calls, 'eth_getTransactionReceipt').map(({ request }) => request.params[0])
  const hashes = truth.body?.transactionHashes ?? truth.votedTransactions?.map(({ hash }) => hash)
  const block = wholeReceiptsCall(calls)?.request.params[0]
  const claimsBlock = claimed.length > 0 && !claimed.some(({ blockHash }) => deniesHex(blockHash ?? '', header.hash))
  const isAboutBlock =
    asked.length === 0
      ? block === header.hash || (block === header.fields.number && claimsBlock)
      : String(asked) === String(hashes) && !claimed.some(({ blockHash }) => deniesHex(blockHash, header.hash))
  if (!isAboutBlock) throw new Missing()
  return claimed
}

/** The transactions to check the receipts with: the upstream's own if it sent the block, else the quorum's. */
function transactionsBeside({ calls, truth }: CheckInput, receipts: readonly Claims[]): readonly Claims[] {
  const [block] = callsTo(calls, 'eth_getBlockByHash')
  if (block) return asList(asRecord(resultOf(block)).transactions).map((item) => asRecord(item))
  if (truth.votedTransactions?.length !== receipts.length) throw new Missing()
  return truth.votedTransactions
}

export function checkLogs(input: CheckInput): Contradiction[] {
  const searches = callsTo(input.calls, 'eth_getLogs').map((call) => readLogsCall(input, call))
  const { header, isFinal, truth, rules } = input
  const { number } = header
  if (coverageOf(header, rules) !== 'all') return []
  const search = searches.find(({ range }) => range.from <= number && number <= range.to)
  const { body, receipts } = truth
  if (!search || !body || !receipts) throw new Missing()
  const { range, outOfRange } = search
  const isSettled = isFinal || search.isPinned
  const claimed = search.report.get(number) ?? []
  const reported = claimed.map((log) => log.unchecked)
  if (!isSettled && reported.some(({ blockHash }) => blockHash !== header.hash)) throw new Missing()
  const proven = placeLogs(readLogs(receipts, search.matcher.matches), header, body)
  const check = compareLogs(claimed, proven) ?? misplaced(reported, proven)
  if (!check && range.from === range.to && outOfRange.length > 0) {
    // Nodes differ on the edges of a range, but not on what a block's hash names.
    if (!search.isPinned && !outOfRange.some(({ blockHash }) => blockHash === header.hash))
      throw new Malformed('only the logs asked for')
    return [{ check: 'inventedLog', difference: `a log of another height is among those of block ${number}` }]
  }
  if (!check) return []
  if (check === 'missingLog' && !hasLogsAround(searches, number) && !isWithheld(input, search, isSettled))
    throw new Missing()
  const items = proven.map((log) => expectedLog(input, log))
  return [{ check, difference: listDifference('logs', reported, items, `block ${number}`) }]
}

/** Pruning cuts a reply's start, and a result cap its end. A missing log is a lie only with logs on both sides. */
function hasLogsAround(searches: readonly LogsCall[], number: number): boolean {
  const named = searches.flatMap(({ report }) => [...report.keys()])
  return named.some((each) => each <= number) && named.some((each) => each > number)
}

/** Asked for this block alone, the upstream showed that it has the logs: it sent some of them, or the receipts. */
function isWithheld({ header, calls, rules }: CheckInput, { range, report }: LogsCall, isSettled: boolean): boolean {
  if (range.from !== range.to) return false
  return report.has(header.number) || (isSettled && !!verifyReceipts(header, receiptsIn(calls), rules))
}

function misplaced(reported: readonly BlockLog[], proven: readonly BlockLog[]): Check | undefined {
  const differs = (...keys: (keyof BlockLog)[]): boolean =>
    reported.some((log, index) => keys.some((key) => String(log[key]) !== String(proven[index]?.[key])))
  if (differs('logIndex', 'transactionHash', 'address', 'topics', 'data')) return 'logIndex'
  return differs('transactionIndex', 'blockHash') ? 'position' : undefined
}

function readLogsCall({ header }: CheckInput, call: Exchange): LogsCall {
  const filter = asRecord(call.request.params[0], 'the filter')
  const anyOf = (codec: Codec<Hex>, json: unknown): Hex[] => normalize(listOf(codec), [json ?? []].flat())
  const topics = asList(filter.topics ?? []).map((position) => anyOf(hash, position))
  const matcher = logMatcher({ addresses: anyOf(address, filter.address), topics })
  const isPinned = filter.blockHash === header.hash
  const range = isPinned
    ? { from: header.number, to: header.number }
    : { from: asCount(filter.fromBlock), to: asCount(filter.toBlock) }
  const reply = resultOf(call)
  if (isAbsent(reply)) throw new Missing()
  const report = readLogReport(asList(reply, 'the logs'), range, matcher)
  const outOfRange = (reply as Claims[]).filter(
    ({ blockNumber }) => asCount(blockNumber) < range.from || asCount(blockNumber) > range.to,
  )
  return { range, matcher, isPinned, report, outOfRange }
}
