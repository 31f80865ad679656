import type { ChainConfig } from '../config/config.ts'
import type { Consensus } from '../consensus/consensus.ts'
import type { HeadChannel, Listener, Subscription } from '../events/channel.ts'
import type { FilterTable } from '../events/filter-table.ts'
import type { LogChannel } from '../events/log-channel.ts'
import type { Blocks } from '../execution/blocks.ts'
import type { Calls } from '../execution/calls.ts'
import type { LocalCalls } from '../execution/evm/local-calls.ts'
import type { Logs } from '../execution/logs/log-search.ts'
import type { Prefetcher } from '../execution/prefetcher.ts'
import type { State } from '../execution/state.ts'
import type { TransactionLocator } from '../execution/transactions/locate.ts'
import type { TransactionSender } from '../execution/transactions/send.ts'
import { Orphaned } from '../quorum/refusal.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Answer } from './answer.ts'
import type { AnswerCache } from './answer-cache.ts'
import type { LogQuery } from './log-query.ts'
import { type Params, parseParams } from './params.ts'

export interface Execution {
  readonly blocks: Blocks
  readonly prefetcher: Prefetcher
  readonly logs: Logs
  readonly state: State
  readonly calls: Calls
  readonly localCalls: LocalCalls
  readonly locator: TransactionLocator
  readonly sender: TransactionSender
}

export interface Events {
  readonly heads: HeadChannel
  readonly logs: LogChannel
  readonly filters: FilterTable<Answer, LogQuery>
}

/** One chain's parts. A handler takes those that it uses. */
export interface Services {
  readonly config: ChainConfig
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly execution: Execution
  readonly events: Events
  readonly answers: AnswerCache
}

/** A connection that can carry notifications. */
export interface Session {
  /** Returns the subscription's id. */
  subscribe(start: StartEvents): string
  unsubscribe(id: string): boolean
}

/** It does not wait, so nothing can come between checking a limit on subscriptions and adding one. */
export type StartEvents = (listener: Listener<Answer>) => Subscription

export type Method = (
  services: Services,
  request: RequestContext,
  params: unknown,
  session?: Session,
) => Promise<Answer>

/** A handler, behind the parsers of its parameters. It is run again if a reorg takes the block that it reads. */
export function method<Args extends unknown[]>(
  params: Params<Args>,
  handler: (services: Services, request: RequestContext, ...args: Args) => Promise<Answer>,
): Method {
  return async (services, request, json) => {
    const args = parseParams(params, json)
    for (let lastOrphan: string | undefined; ; ) {
      try {
        return await handler(services, request, ...args)
      } catch (error) {
        if (!(error instanceof Orphaned) || error.hash === lastOrphan || request.aborted) throw error
        lastOrphan = error.hash
        request.root.orphans = (request.root.orphans ?? new Set<string>()).add(lastOrphan)
      }
    }
  }
}
