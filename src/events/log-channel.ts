import type { Blocks } from '../execution/blocks.ts'
import { type Assured, combine, derive } from '../quorum/assured.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'
import type { LogMatcher } from '../verify/log-filter.ts'
import type { Proven } from '../verify/proven.ts'
import { type BlockLog, type LogPlaces, placeLogs, readLogs } from '../verify/read-receipts.ts'
import type { BlockReceipts } from '../verify/receipts.ts'
import { Channel } from './channel.ts'
import type { FeedDeps } from './feed.ts'

export type LogEvent = Assured<BlockLog & { readonly removed: boolean }>

export interface LiveLogFilter extends Range {
  readonly matcher: LogMatcher
}

/** Decodes on demand: the encoded receipts are small enough to be held until the block is final. */
type LazyLogs = () => Assured<readonly BlockLog[]>

/** Logs, from each new block's receipts. A block that no subscriber's filter can match is passed without a call. */
export class LogChannel extends Channel<LazyLogs, LogEvent, LiveLogFilter> {
  readonly #blocks: Blocks

  constructor(deps: FeedDeps, blocks: Blocks) {
    super(deps)
    this.#blocks = blocks
  }

  override async load(header: TrustedHeader, request: RequestContext): Promise<LazyLogs | undefined> {
    const { coverage, proven, voted } = this.#blocks
    const matchers = [...this.subscribers].flatMap(({ filter }) =>
      this.#mayMatch(filter, header) ? filter.matcher : [],
    )
    if (matchers.length === 0) return undefined
    const prove = async (): Promise<LazyLogs | 'none'> => {
      const receipts = await proven.receipts(header, request)
      const wanted = readLogs(receipts.value, (address, topics) =>
        matchers.some(({ matches }) => matches(address, topics)),
      )
      if (wanted.length === 0) return 'none'
      const [, body] = await proven.receiptsWithBody(header, request)
      return decoderOf(
        receipts,
        derive(body, ({ transactionHashes, timestampMs }) => ({ transactionHashes, timestampMs })),
      )
    }
    const decode = await coverage.ifProvable(header, prove)
    if (decode) return decode === 'none' ? undefined : decode
    const logs = await voted.logs(header, request)
    return () => logs
  }

  protected override eventsIn(
    header: TrustedHeader,
    decode: LazyLogs,
    removed: boolean,
  ): (filter: LiveLogFilter) => LogEvent[] {
    const logs = decode()
    const events = logs.value.map((log) => derive(logs, () => ({ ...log, removed })))
    return (filter) =>
      this.#mayMatch(filter, header)
        ? events.filter(({ value }) => filter.matcher.matches(value.address, value.topics))
        : []
  }

  #mayMatch({ from, to, matcher }: LiveLogFilter, header: TrustedHeader): boolean {
    return header.number >= from && header.number <= to && !this.#blocks.coverage.noLogs(header, matcher)
  }
}

/** Apart from `load`, so that the closure holds the hashes and not the whole body. */
function decoderOf(receipts: Proven<BlockReceipts>, places: Assured<LogPlaces>): LazyLogs {
  return () =>
    derive(combine([receipts, places]), ([all, known]) =>
      placeLogs(
        readLogs(all, () => true),
        receipts.block,
        known,
      ),
    )
}
