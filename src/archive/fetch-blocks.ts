import { pMapIterable } from 'p-map'
import type { Consensus } from '../consensus/consensus.ts'
import type { ProvenBlocks } from '../execution/proven-blocks.ts'
import type { NodeClient } from '../node/host.ts'
import { withRetries } from '../node/retry.ts'
import { Refusal } from '../quorum/refusal.ts'
import { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import type { Range } from '../verify/log-report.ts'
import type { ArchivedBlock } from './format/rows.ts'

const BLOCKS_AT_ONCE = 16
/** One vote, and a walk down from it. */
const HEADERS_AT_ONCE = 64
const TRIES = 5

/** The proven blocks of a final range, in order: from the archive where it has them, and otherwise from upstreams. */
export function fetchBlocks(chain: NodeClient, range: Range, signal: AbortSignal): AsyncIterable<ArchivedBlock> {
  const fetch = (header: TrustedHeader): Promise<ArchivedBlock> =>
    withRetries(chain, signal, (request) => blockOf(chain.execution.blocks.proven, header, request), TRIES)
  return pMapIterable(headersIn(chain, range, signal), fetch, {
    concurrency: BLOCKS_AT_ONCE,
    backpressure: 2 * BLOCKS_AT_ONCE,
  })
}

async function blockOf(proven: ProvenBlocks, header: TrustedHeader, request: RequestContext): Promise<ArchivedBlock> {
  if (!proven.isProvable(header)) return { header, content: undefined }
  const [[receipts, body], uncles] = await Promise.all([
    proven.receiptsWithBody(header, request),
    proven.uncles(header, request),
  ])
  const senders = await proven.senders(body, request)
  return {
    header,
    content: { body: body.value, receipts: receipts.value, uncles: uncles.value, senders: senders.value },
  }
}

async function* headersIn(chain: NodeClient, range: Range, signal: AbortSignal): AsyncGenerator<TrustedHeader> {
  const segments = chain.consensus.history?.segments(range, RequestContext.until(signal))
  for await (const { from, to, headers } of segments ?? [{ ...range, headers: undefined }]) {
    for (let first = from; first <= to; first += HEADERS_AT_ONCE) {
      const last = Math.min(to, first + HEADERS_AT_ONCE - 1)
      if (headers) for (let number = first; number <= last; number++) yield headers.header(number)
      else yield* await withRetries(chain, signal, (request) => walk(chain.consensus, first, last, request), TRIES)
    }
  }
}

async function walk(
  consensus: Consensus,
  first: number,
  last: number,
  request: RequestContext,
): Promise<TrustedHeader[]> {
  const top = await consensus.at(last, request)
  if (!top) throw new Refusal('unavailable', `block ${last} is above the agreed head`)
  return consensus.heights.range(first, top, request)
}
