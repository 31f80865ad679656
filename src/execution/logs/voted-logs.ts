// Where no root covers a block's logs, they are what a quorum gives for `eth_getLogs`. The block's receipts may lack
// some, such as those of system transactions.
import { type Assured, derive } from '../../quorum/assured.ts'
import { gather } from '../../quorum/gather.ts'
import type { HedgedRequest, UpstreamResult } from '../../quorum/hedged-request.ts'
import { catchingErrors } from '../../quorum/outcome.ts'
import { Pruned, Refusal } from '../../quorum/refusal.ts'
import { vote } from '../../quorum/vote.ts'
import { CallFailure, isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asList, asRecord, Claimed } from '../../verify/claims.ts'
import { Missing } from '../../verify/errors.ts'
import { byPosition, compareLogs, readLog } from '../../verify/log-report.ts'
import type { BlockLog } from '../../verify/read-receipts.ts'

const GET_LOGS = 'eth_getLogs'

/** One upstream's vote. The logs of the block's agreed receipts stand in for a list that it does not give. */
interface LogVote {
  readonly logs: readonly BlockLog[]
  readonly isStandIn: boolean
}

export function blockLogsQuery(
  header: TrustedHeader,
  inReceipts: () => Promise<readonly BlockLog[]>,
): UpstreamQuery<LogVote> {
  const fetch = catchingErrors(async (send) => {
    const reply = await send(GET_LOGS, { blockHash: header.hash }).catch((failure: unknown) => {
      if (!isFailure(failure, 'unsupported', 'tooBig', 'denied', 'pruned')) throw failure
    })
    return reply && readBlockLogs(asList(reply.unchecked ?? [], 'the logs'), header)
  }, header.number)
  const hasBloom = /[^0x]/.test(header.fields.logsBloom ?? '')
  const run = async (send: Send, upstream: Upstream): Promise<LogVote> => {
    const outcome = await fetch(send, upstream)
    const listed = 'value' in outcome ? outcome.value : undefined
    // A node that does not know the key `blockHash` gives the logs of its newest block.
    if (listed?.length && listed.every(({ blockHash }) => blockHash === header.hash))
      return { logs: listed, isStandIn: false }
    // Nodes list no logs for a block that they have yet to index, and some chains' blooms are always empty.
    const mayHaveNone = listed?.length === 0 && !hasBloom
    const logs = await inReceipts().catch((error: unknown) => {
      if (error instanceof Pruned) throw new CallFailure('pruned')
      if (!(error instanceof Refusal)) throw error
      // Or receipts on which nodes never agree would hold up filters for good.
      if (mayHaveNone && upstream.isOld(header.number)) return []
      throw new Missing()
    })
    return { logs, isStandIn: !mayHaveNone || logs.length > 0 }
  }
  const description = `the logs of block ${header.number}`
  return { topic: 'logs', method: GET_LOGS, description, block: header.number, header, run }
}

export function readBlockLogs(items: readonly unknown[], { fields }: TrustedHeader): BlockLog[] {
  return items
    .map((item) => asRecord(item, 'a log'))
    .filter(({ removed }) => removed !== true)
    .map((log) => ({ ...readLog(log), blockTimestamp: fields.timestamp }))
}

/**
 * Receipts may lack the very log that a liar hides. So they count only once everyone has been heard, and not against a
 * log that anyone has listed.
 */
function votesOf(results: UpstreamResult<LogVote>[], isLastRound: boolean): UpstreamResult<LogVote>[] {
  const lists = results.filter(({ value }) => !value.isStandIn)
  const inReceipts = results.find(({ value }) => value.isStandIn)?.value.logs ?? []
  const hasMore = ({ value }: UpstreamResult<LogVote>): boolean =>
    compareLogs(
      value.logs.map((log) => new Claimed(log)),
      inReceipts,
    ) === 'inventedLog'
  return isLastRound && !lists.some(hasMore) ? results : lists
}

/** The logs that a quorum gives, in the order that a quorum gives them. If none shares an order, by position. */
export async function voteOnLogs(hedged: HedgedRequest<LogVote>): Promise<Assured<readonly BlockLog[]>> {
  // Pruned nodes leave the milliseconds out.
  const namesOf = (logs: readonly BlockLog[]): string[] =>
    logs.map((log) => JSON.stringify({ ...log, blockTimestampMs: undefined }))
  const contentOf = (logs: readonly BlockLog[]): string => namesOf(logs).sort().join()
  const { winner, dissent } = await vote(hedged, ({ logs }) => contentOf(logs), votesOf)
  for (const { upstream } of dissent) upstream.dissented(GET_LOGS, hedged.query)
  const content = contentOf(winner.value.logs)
  const agreedBy = (textOf: (logs: readonly BlockLog[]) => string): readonly BlockLog[] | undefined => {
    const versions = hedged.results.flatMap(({ upstream, value: { logs } }) =>
      contentOf(logs) === content ? { upstream, logs, text: textOf(logs) } : [],
    )
    return versions.find(({ text }) => hedged.upstreams.isQuorum(versions.filter((each) => each.text === text)))?.logs
  }
  const alike = agreedBy(JSON.stringify) ?? (await gather(hedged).then(() => agreedBy(JSON.stringify)))
  if (alike) return derive(winner, () => alike)
  const ordered = agreedBy((logs) => namesOf(logs).join()) ?? winner.value.logs.toSorted(byPosition)
  return derive(winner, () => ordered.map((log) => ({ ...log, blockTimestampMs: undefined })))
}
