import type { ChainConfig, LogsConfig } from '../../config/config.ts'
import type { BlockNumber } from '../../consensus/consensus.ts'
import { RangeTooLarge } from '../../execution/logs/log-collector.ts'
import { termsOf, type WrittenLogs } from '../../execution/logs/log-json.ts'
import { type Assured, derive } from '../../quorum/assured.ts'
import { type Hex, toQuantity } from '../../runtime/bytes.ts'
import type { RequestContext } from '../../runtime/request.ts'
import { TrustedHeader } from '../../verify/block-header.ts'
import type { LogFilter } from '../../verify/log-filter.ts'
import { type Answer, logsAnswer } from '../answer.ts'
import { INVALID_PARAMS, RpcError, SERVER_ERROR } from '../errors.ts'
import { type LogQuery, logQuery } from '../log-query.ts'
import { type Method, method, type Services } from '../method.ts'

export const getLogs: Method = method([logQuery], answerLogQuery)

export async function answerLogQuery(services: Services, request: RequestContext, query: LogQuery): Promise<Answer> {
  const { config, consensus } = services
  checkFilterSize(query.filter, config.logs)
  const logs = await (query.blockHash
    ? logsOfBlock(services, request, query.filter, query.blockHash)
    : consensus.retryAfterReorg(request, () => logsOfRange(services, request, query)))
  return logsAnswer(logs)
}

export function checkFilterSize({ addresses, topics }: LogFilter, { maxFilterValues }: LogsConfig): void {
  if (topics.some(({ length }) => length > maxFilterValues))
    throw new RpcError(INVALID_PARAMS, 'invalid argument 0: exceed max topics')
  if (addresses.length > maxFilterValues)
    throw new RpcError(SERVER_ERROR, 'exceed max addresses or topics per search position')
}

async function logsOfBlock(
  { consensus, execution }: Services,
  request: RequestContext,
  filter: LogFilter,
  hash: Hex,
): Promise<Assured<WrittenLogs[]>> {
  const found = await consensus.headerByHash(hash, request)
  if (!(found instanceof TrustedHeader)) throw new RpcError(SERVER_ERROR, 'unknown block', undefined, found)
  const terms = termsOf(filter)
  execution.prefetcher.noteLogs(terms, { from: found.number, to: found.number })
  return derive(await execution.blocks.logs(found, terms, request), (logs) => [logs])
}

async function logsOfRange(
  { config, consensus, execution }: Services,
  request: RequestContext,
  query: LogQuery,
): Promise<Assured<WrittenLogs[]>> {
  const { filter, fromBlock, toBlock } = query
  if (fromBlock === 'pending' || toBlock === 'pending') throw noPendingLogs()
  const resolve = async (block: BlockNumber): Promise<TrustedHeader> => {
    const header = await execution.blocks.proven.resolveHeaderOrShed(block, request, () =>
      consensus.header(block, request),
    )
    if (header) return header
    if (typeof block === 'number') throw new RpcError(INVALID_PARAMS, 'block range extends beyond current head block')
    throw new RpcError(SERVER_ERROR, `${block} header not found`)
  }
  const start = typeof fromBlock === 'number' ? undefined : await resolve(fromBlock)
  const from = start?.number ?? (fromBlock as number)
  if (typeof toBlock === 'number' && from > toBlock) throw invalidRange()
  // Polls again if `from` is above the head: the client may have seen that block elsewhere.
  if (toBlock === 'latest') await consensus.latest(request, from)
  const resolving = start && fromBlock === toBlock ? start : resolve(toBlock)
  const [last] = await Promise.all([
    resolving,
    typeof toBlock === 'number' && execution.prefetcher.headersBelow({ from, to: toBlock }, request),
  ])
  if (from > last.number) throw invalidRange()
  execution.prefetcher.noteLogs(termsOf(filter), { from, to: last.number })
  return execution.logs.inRange(filter, from, last, request).catch((error: unknown) => {
    throw error instanceof RangeTooLarge ? rangeError(error, config) : error
  })
}

export function noPendingLogs(): RpcError {
  return new RpcError(INVALID_PARAMS, 'pending logs are not supported')
}

export function invalidRange(): RpcError {
  return new RpcError(INVALID_PARAMS, 'invalid block range params')
}

/**
 * Indexers split a range when they find "query returned more than" or one of the two hints in this text. Without the
 * colon Ponder keeps the hinted width for good, which is right only for a fixed limit.
 */
function rangeError({ retry: { from, to }, limit }: RangeTooLarge, { logs, timeout }: ChainConfig): RpcError {
  const phrase = `query returned more than ${logs.maxResults} results`
  const cause = {
    width: `${phrase} or spans more than ${logs.provenRange} blocks`,
    size: `${phrase} or is more than can be verified at once`,
    time: `the range could not be verified within the timeout of ${timeout} ms; as when a ${phrase}`,
  }[limit]
  const hint = `Try with this block range${limit === 'width' ? '' : ':'} [${toQuantity(from)}, ${toQuantity(to)}].`
  return new RpcError(INVALID_PARAMS, `${cause}, retry with the range ${from}-${to}. ${hint}`)
}
