// Where no root covers a block's logs, they are what a quorum gives for `eth_getLogs`. The block's receipts may lack
// some, such as those of system transactions.
import { type Assured, derive } from '../../quorum/assured.ts'
import { gather } from '../../quorum/gather.ts'
import type { HedgedRequest } from '../../quorum/hedged-request.ts'
import { catchingErrors } from '../../quorum/outcome.ts'
import { vote } from '../../quorum/vote.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream, UpstreamQuery } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asList, asRecord } from '../../verify/claims.ts'
import { Missing } from '../../verify/errors.ts'
import { byPosition, readLog } from '../../verify/log-report.ts'
import type { BlockLog } from '../../verify/read-receipts.ts'

const GET_LOGS = 'eth_getLogs'

/** `inReceipts` stands in for an upstream that cannot list the block's logs, or lists none although the bloom has some. */
export function blockLogsQuery(
  header: TrustedHeader,
  inReceipts: () => Promise<readonly BlockLog[] | undefined>,
): UpstreamQuery<readonly BlockLog[]> {
  const fetch = catchingErrors(async (send) => {
    const reply = await send(GET_LOGS, { blockHash: header.hash }).catch((failure: unknown) => {
      if (!isFailure(failure, 'unsupported', 'tooBig', 'denied', 'pruned')) throw failure
    })
    return reply && readBlockLogs(asList(reply.unchecked ?? [], 'the logs'), header)
  }, header.number)
  const hasBloom = /[^0x]/.test(header.fields.logsBloom ?? '')
  const run = async (send: Send, upstream: Upstream): Promise<readonly BlockLog[]> => {
    const outcome = await fetch(send, upstream)
    const listed = 'value' in outcome ? outcome.value : undefined
    // A node that does not know the key `blockHash` gives the logs of its newest block.
    const isUsable = listed?.every(({ blockHash }) => blockHash === header.hash) && (listed.length > 0 || !hasBloom)
    const logs = isUsable ? listed : await inReceipts()
    if (!logs) throw new Missing()
    return logs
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

/** The logs that a quorum gives, in the order that a quorum gives them. If none shares an order, by position. */
export async function voteOnLogs(hedged: HedgedRequest<readonly BlockLog[]>): Promise<Assured<readonly BlockLog[]>> {
  // Pruned nodes leave the milliseconds out.
  const namesOf = (logs: readonly BlockLog[]): string[] =>
    logs.map((log) => JSON.stringify({ ...log, blockTimestampMs: undefined }))
  const contentOf = (logs: readonly BlockLog[]): string => namesOf(logs).sort().join()
  const { winner, dissent } = await vote(hedged, contentOf)
  for (const { upstream } of dissent) upstream.dissented(GET_LOGS, hedged.query)
  const content = contentOf(winner.value)
  const agreedBy = (textOf: (logs: readonly BlockLog[]) => string): readonly BlockLog[] | undefined => {
    const versions = hedged.results.flatMap((result) =>
      contentOf(result.value) === content ? { ...result, text: textOf(result.value) } : [],
    )
    return versions.find(({ text }) => hedged.upstreams.isQuorum(versions.filter((each) => each.text === text)))?.value
  }
  const alike = agreedBy(JSON.stringify) ?? (await gather(hedged).then(() => agreedBy(JSON.stringify)))
  if (alike) return derive(winner, () => alike)
  const ordered = agreedBy((logs) => namesOf(logs).join()) ?? winner.value.toSorted(byPosition)
  return derive(winner, () => ordered.map((log) => ({ ...log, blockTimestampMs: undefined })))
}
