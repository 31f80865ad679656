// Subscriptions and filters. Both join a channel of `events/`, and turn its events into answers.

import type { Listener } from '../../events/channel.ts'
import type { LogEvent } from '../../events/log-channel.ts'
import { logJson } from '../../execution/logs/log-json.ts'
import { type Assured, agreedHeader, checkAssurance, restingOn } from '../../quorum/assured.ts'
import { ignoreRefusal, outOfTime } from '../../quorum/refusal.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { logMatcher } from '../../verify/log-filter.ts'
import { proveHeader } from '../../verify/proven.ts'
import { type Answer, answer, basisOf, joinAnswers, localAnswer } from '../answer.ts'
import { LIMIT_EXCEEDED, METHOD_NOT_FOUND, RpcError, SERVER_ERROR } from '../errors.ts'
import { type LogQuery, logQuery } from '../log-query.ts'
import { type Method, method, type Services, type Session, type StartEvents } from '../method.ts'
import { extra, lowerCase, parseParams, text } from '../params.ts'
import { headerJson } from '../serialize.ts'
import { answerLogQuery, checkFilterSize, invalidRange, noPendingLogs } from './logs.ts'

/** Of all of a chain's subscriptions and filters together. Each takes about 200 bytes. */
const MAX_FILTER_VALUES_IN_ALL = 500_000

/** Subscribers share an event, so it is serialized once for all of them. */
const serialized = {
  header: new WeakMap<object, Answer>(),
  hash: new WeakMap<object, Answer>(),
  log: new WeakMap<object, Answer>(),
}

export const subscribe: Method = async (services, request, params, session) => {
  const [kind, query] = parseParams<[string, unknown]>([text, extra], params)
  const connection = requireSession(session)
  if (kind !== 'newHeads' && kind !== 'logs')
    throw new RpcError(METHOD_NOT_FOUND, `no ${JSON.stringify(kind.slice(0, 64))} subscription in eth namespace`)
  const start = await (kind === 'logs'
    ? logEvents(services, request, parseParams<[string, LogQuery]>([text, logQuery], [kind, query])[1])
    : headEvents(services, request, 'header'))
  return localAnswer(connection.subscribe(start))
}

export const unsubscribe: Method = async (_services, _request, params, session) => {
  const [id] = parseParams<[string]>([lowerCase], params)
  if (requireSession(session).unsubscribe(id)) return localAnswer(true)
  throw new RpcError(SERVER_ERROR, 'subscription not found')
}

export const newFilter: Method = method([logQuery], async (services, request, query) =>
  install(services, await logEvents(services, request, query), query),
)

export const newBlockFilter: Method = method([], async (services, request) =>
  install(services, await headEvents(services, request, 'hash')),
)

export const getFilterChanges: Method = method([lowerCase], async (services, request, id) => {
  const { upstreams, consensus, events } = services
  const { subscription } = events.filters.find(id) ?? filterNotFound()
  // Clients poll once for each new block number that they see, so that block's events must not come just after.
  const catchUp = async (step: RequestContext): Promise<void> =>
    subscription.reaching(await consensus.latest(step), step)
  await withDeadline(upstreams.timeouts.filterCatchUp, catchUp, request).catch(ignoreRefusal)
  // Events drained for a client that has gone would be lost.
  if (request.aborted) throw outOfTime()
  const { query, endReason, events: waiting } = events.filters.find(id) ?? filterNotFound()
  if (endReason && waiting.length === 0) filterNotFound(`: it ended because ${endReason}`)
  const items = events.filters.drain(id)
  const bases = items.map((item) => basisOf(item, consensus.canonical))
  return joinAnswers(items, restingOn(eventAssurance(services, query ? 'logs' : 'heads'), bases))
})

export const getFilterLogs: Method = method([lowerCase], async (services, request, id) =>
  answerLogQuery(services, request, services.events.filters.find(id)?.query ?? filterNotFound()),
)

export const uninstallFilter: Method = method([lowerCase], async ({ events }, _, id) =>
  localAnswer(events.filters.uninstall(id)),
)

async function headEvents(services: Services, request: RequestContext, form: 'header' | 'hash'): Promise<StartEvents> {
  const latest = await startingBlock(services, request, 'heads')
  const { family } = services.upstreams.rules
  const write = (header: TrustedHeader): Answer =>
    answer(header.encoded ? proveHeader(header) : agreedHeader(header), (each) =>
      form === 'hash' ? each.hash : headerJson(each, family),
    )
  return (listener) => services.events.heads.join(latest, undefined, serializing(serialized[form], write, listener))
}

/** As in Geth, block numbers only narrow the live logs; nothing older is sent. */
async function logEvents(
  services: Services,
  request: RequestContext,
  { filter, fromBlock, toBlock }: LogQuery,
): Promise<StartEvents> {
  const { logs } = services.events
  checkFilterSize(filter, services.config.logs)
  if (fromBlock === 'pending' || toBlock === 'pending') throw noPendingLogs()
  const from = fromBlock === 'latest' && toBlock === 'latest' ? 0 : fromBlock
  const to = toBlock === 'latest' ? Number.POSITIVE_INFINITY : toBlock
  if (typeof from !== 'number' || typeof to !== 'number' || from > to) throw invalidRange()
  const latest = await startingBlock(services, request, 'logs')
  const values = filter.topics.reduce((sum, { length }) => sum + length, filter.addresses.length)
  const write = (event: LogEvent): Answer => answer(event, (log) => logJson(log, log.removed))
  return (listener) => {
    if (logs.weight + values <= MAX_FILTER_VALUES_IN_ALL)
      return logs.join(
        latest,
        { from, to, matcher: logMatcher(filter) },
        serializing(serialized.log, write, listener),
        values,
      )
    throw new RpcError(
      LIMIT_EXCEEDED,
      `too many addresses and topics are being watched: the limit is ${MAX_FILTER_VALUES_IN_ALL}`,
    )
  }
}

/** `minAssurance` is checked before subscribing, since notifications carry no label of their own. */
async function startingBlock(
  services: Services,
  request: RequestContext,
  kind: 'heads' | 'logs',
): Promise<TrustedHeader> {
  const latest = await services.consensus.latest(request)
  checkAssurance(eventAssurance(services, kind).assurance, services.config.minAssurance)
  return latest
}

/** The weakest that any event to come may be. A chain that votes on some blocks, however few, gives only `agreed`. */
function eventAssurance({ upstreams, consensus, execution }: Services, kind: 'heads' | 'logs'): Assured<unknown> {
  const head = consensus.canonical.head as TrustedHeader
  const { rules, unknownForms } = upstreams
  const mayVoteOnLogs =
    rules.family.partialVerifier || unknownForms.hasVotedBlocks || !execution.blocks.coverage.isProvable(head)
  return !head.encoded || (kind === 'logs' && mayVoteOnLogs) ? agreedHeader(head) : proveHeader(head)
}

function install({ config, events }: Services, start: StartEvents, query?: LogQuery): Answer {
  if (events.filters.size < config.maxFilters) return localAnswer(events.filters.install(start, query))
  throw new RpcError(LIMIT_EXCEEDED, `too many filters: the limit is ${config.maxFilters}`)
}

function serializing<E extends object>(
  done: WeakMap<E, Answer>,
  write: (event: E) => Answer,
  to: Listener<Answer>,
): Listener<E> {
  const once = (event: E): Answer => done.get(event) ?? (done.set(event, write(event)).get(event) as Answer)
  return { deliver: (events) => to.deliver(events.map(once)), end: (reason) => to.end(reason) }
}

function requireSession(session: Session | undefined): Session {
  if (session) return session
  throw new RpcError(METHOD_NOT_FOUND, 'notifications not supported')
}

function filterNotFound(why = ''): never {
  throw new RpcError(SERVER_ERROR, `filter not found${why}`)
}
