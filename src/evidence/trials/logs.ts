import type { Hex } from '../../runtime/bytes.ts'
import type { Exchange } from '../../upstream/send.ts'
import { asCount, asList, asRecord, type Claims, isAbsent } from '../../verify/claims.ts'
import { type Check, Malformed, Missing } from '../../verify/errors.ts'
import { type LogMatcher, logMatcher } from '../../verify/log-filter.ts'
import { compareLogs, type LogReport, type Range, readLogReport } from '../../verify/log-report.ts'
import { type BlockLog, placeLogs, readLogs } from '../../verify/read-receipts.ts'
import { verifyReceipts } from '../../verify/receipts.ts'
import { address, type Codec, hash, listOf, normalize } from '../../verify/rlp/codecs.ts'
import { type Case, type Contradiction, callsTo, receiptsIn, resultOf, type Trial } from '../case.ts'
import { listDifference } from '../difference.ts'
import { trueLog } from '../true-items.ts'

interface Search {
  readonly range: Range
  readonly matcher: LogMatcher
  readonly isPinned: boolean
  readonly report: LogReport
  /** The logs in the reply that the report leaves out for their block's number. */
  readonly strays: readonly Claims[]
}

export function logsTrials(subject: Case): Trial[] {
  const calls = callsTo(subject.calls, 'eth_getLogs')
  return calls.length > 0
    ? [
        (): Contradiction[] =>
          compare(
            subject,
            calls.map((call) => readSearch(subject, call)),
          ),
      ]
    : []
}

function compare(subject: Case, searches: readonly Search[]): Contradiction[] {
  const { header, isFinal, truth, rules } = subject
  const { number } = header
  if (rules.family.coverageOf(number) !== 'all') return []
  const search = searches.find(({ range }) => range.from <= number && number <= range.to)
  const { body, receipts } = truth
  if (!search || !body || !receipts) throw new Missing()
  const { range, strays } = search
  const isSettled = isFinal || search.isPinned
  const claimed = search.report.get(number) ?? []
  const reported = claimed.map((log) => log.unchecked)
  if (!isSettled && reported.some(({ blockHash }) => blockHash !== header.hash)) throw new Missing()
  const proven = placeLogs(readLogs(receipts, search.matcher.matches), header, body.transactionHashes)
  const check = compareLogs(claimed, proven) ?? misplaced(reported, proven)
  if (!check && range.from === range.to && strays.length > 0) {
    // Nodes differ on the edges of a range, but not on what a block's hash names.
    if (!search.isPinned && !strays.some(({ blockHash }) => blockHash === header.hash))
      throw new Malformed('only the logs asked for')
    return [{ check: 'inventedLog', difference: `a log of another height is among those of block ${number}` }]
  }
  if (!check) return []
  if (check === 'missingLog' && !hasHole(searches, number) && !isWithheld(subject, search, isSettled))
    throw new Missing()
  const items = proven.map((log) => trueLog(subject, log))
  return [{ check, difference: listDifference('logs', reported, items, `block ${number}`) }]
}

/** Pruning cuts a report's start, and a result cap its end. Only a hole between the two is a lie. */
function hasHole(searches: readonly Search[], number: number): boolean {
  const named = searches.flatMap(({ report }) => [...report.keys()])
  return named.some((each) => each <= number) && named.some((each) => each > number)
}

/** Asked for this block alone, it showed that it has the block's logs: by some of them, or by its receipts. */
function isWithheld({ header, calls, rules }: Case, { range, report }: Search, isSettled: boolean): boolean {
  if (range.from !== range.to) return false
  return report.has(header.number) || (isSettled && !!verifyReceipts(header, receiptsIn(calls), rules.family))
}

function misplaced(reported: readonly BlockLog[], proven: readonly BlockLog[]): Check | undefined {
  const differs = (...keys: (keyof BlockLog)[]): boolean =>
    reported.some((log, index) => keys.some((key) => String(log[key]) !== String(proven[index]?.[key])))
  if (differs('logIndex', 'transactionHash', 'address', 'topics', 'data')) return 'logIndex'
  return differs('transactionIndex', 'blockHash') ? 'position' : undefined
}

function readSearch({ header }: Case, call: Exchange): Search {
  const query = asRecord(call.request.params[0], 'the filter')
  const anyOf = (codec: Codec<Hex>, json: unknown): Hex[] => normalize(listOf(codec), [json ?? []].flat())
  const topics = asList(query.topics ?? []).map((position) => anyOf(hash, position))
  const matcher = logMatcher({ addresses: anyOf(address, query.address), topics })
  const isPinned = query.blockHash === header.hash
  const range = isPinned
    ? { from: header.number, to: header.number }
    : { from: asCount(query.fromBlock), to: asCount(query.toBlock) }
  const reply = resultOf(call)
  if (isAbsent(reply)) throw new Missing()
  const report = readLogReport(asList(reply, 'the logs'), range, matcher)
  const strays = (reply as Claims[]).filter(
    ({ blockNumber }) => asCount(blockNumber) < range.from || asCount(blockNumber) > range.to,
  )
  return { range, matcher, isPinned, report, strays }
}
