import type { ChainConfig, UpstreamConfig } from './config/config.ts'
import { Consensus } from './consensus/consensus.ts'
import type { ParentChain } from './consensus/rollup/parent-chain.ts'
import { HeadChannel } from './events/channel.ts'
import { FilterTable } from './events/filter-table.ts'
import { LogChannel } from './events/log-channel.ts'
import { BlockCoverage } from './execution/block-coverage.ts'
import { Blocks } from './execution/blocks.ts'
import { Calls, MethodNotOffered } from './execution/calls.ts'
import { LocalCalls } from './execution/evm/local-calls.ts'
import type { LoadShedder } from './execution/load-shedder.ts'
import { Logs } from './execution/logs/log-search.ts'
import { NewestBlocks } from './execution/newest-blocks.ts'
import { Prefetcher } from './execution/prefetcher.ts'
import { ProvenBlocks } from './execution/proven-blocks.ts'
import { provenStateOf } from './execution/proven-state.ts'
import { State } from './execution/state.ts'
import { TransactionLocator } from './execution/transactions/locate.ts'
import { TransactionSender } from './execution/transactions/send.ts'
import { VotedBlocks } from './execution/voted-blocks.ts'
import type { Refusal } from './quorum/refusal.ts'
import { UpstreamSet } from './quorum/upstream-set.ts'
import { type About, type Answer, basisOf } from './rpc/answer.ts'
import { AnswerCache } from './rpc/answer-cache.ts'
import { methodsOf } from './rpc/configured-methods.ts'
import type { Events, Execution, Method, Services, Session } from './rpc/method.ts'
import { sharedController } from './runtime/async.ts'
import type { MemoryCache } from './runtime/cache.ts'
import type { RequestContext } from './runtime/request.ts'
import type { ChainStatus } from './runtime/status.ts'
import type { Metrics, Telemetry } from './runtime/telemetry.ts'
import { LIES_KEPT } from './upstream/health.ts'
import type { Transports } from './upstream/transports/open-transport.ts'
import { type FaultObserver, Upstream } from './upstream/upstream.ts'
import type { Basis, TrustedHeader } from './verify/block-header.ts'

/** What a client needs from the program around it. `node/host.ts` has that of the server and the commands. */
export interface Host<M extends Metrics = Metrics> extends Telemetry<M>, Transports {
  /** Several chains may share these two. */
  readonly cache: MemoryCache
  readonly loadShedder: LoadShedder
  /** Called only for a rollup with an anchor, for the chain that it settles on. */
  chainNamed(name: string): Services
}

/** One chain, wired. */
export interface ChainClient<M extends Metrics = Metrics> extends Services, Telemetry<M> {
  /** Aborts at `close`. */
  readonly closing: AbortSignal
  readonly methods: ReadonlyMap<string, Method>
  /**
   * Starts following the head. Plug in the history store, block sources and an observer first. It rejects if the code of
   * the anchor cannot be loaded, and no head is served then.
   */
  start(): Promise<void>
  /** Runs one JSON-RPC call. `toRpcError` words whatever it throws for a client. */
  call(method: string, params: unknown, request: RequestContext, session?: Session): Promise<Answer>
  /** Nothing, for an answer that is about no block. */
  basisOf(answer: About): Basis | undefined
  observeFaults(observer: FaultObserver): void
  /** Opens the upstreams of a new configuration, keeping those that are unchanged. The result puts them in force. */
  prepareUpstreams(next: Pick<ChainConfig, 'upstreams' | 'quorum'>): () => void
  status(): ChainStatus
  close(): Promise<void>
}

/** The one place where a chain's parts are wired together. */
export function createChainClient<M extends Metrics>(config: ChainConfig, host: Host<M>): ChainClient<M> {
  const { cache, loadShedder, metrics } = host
  const log = host.log.child({ chain: config.name })
  const closer = sharedController()
  const closing = closer.signal
  const open = (each: UpstreamConfig): Upstream =>
    new Upstream(each, config.name, host.openTransport(each, config), host)
  let observer: FaultObserver | undefined

  const upstreams = new UpstreamSet(config, config.upstreams.map(open), { log, metrics })
  const consensus = new Consensus({ config, upstreams, log, metrics, closing }, cache)
  const proven = new ProvenBlocks({ config, upstreams, canonical: consensus.canonical, loadShedder }, cache)
  const voted = new VotedBlocks(upstreams, consensus.headers.reader, proven, cache)
  const coverage = new BlockCoverage(upstreams, cache)
  const blocks = new Blocks({ forks: consensus.forks, coverage, proven, voted })
  const newestBlocks = new NewestBlocks({ upstreams, consensus, blocks, log, closing })
  coverage.onRefusal = (header: TrustedHeader, refusal: Refusal): void => newestBlocks.noteRefusal(header, refusal)
  const state = new State(upstreams, cache)
  const prefetcher = new Prefetcher({ config, upstreams, consensus, blocks, closing })
  const locator = new TransactionLocator({ upstreams, consensus, blocks, prefetcher }, cache)
  const sender = new TransactionSender({ upstreams, consensus, state, locator })
  const logs = new Logs({ config, upstreams, consensus, blocks })
  const calls = new Calls(upstreams, cache)
  const localCalls = new LocalCalls({ config, upstreams, consensus, state, log, metrics }, cache)
  const execution: Execution = { blocks, prefetcher, logs, state, calls, localCalls, locator, sender }
  const events: Events = {
    heads: new HeadChannel({ upstreams, consensus, log, closing }),
    logs: new LogChannel({ upstreams, consensus, log, closing }, blocks),
    filters: new FilterTable((size) => metrics.filters.set({ chain: config.name }, size)),
  }
  const services: Services = {
    config,
    upstreams,
    consensus,
    execution,
    events,
    answers: new AnswerCache(cache, upstreams.voteLifetime),
  }
  const methods = methodsOf(config)
  const beacons: Upstream[] = []
  const startAnchor = async (anchor: NonNullable<ChainConfig['anchor']>): Promise<void> => {
    const openBeacon = (each: UpstreamConfig): Upstream => {
      beacons.push(new Upstream(each, config.name, host.openBeacon(each, config), host))
      return beacons.at(-1) as Upstream
    }
    const parentChain = (name: string): ParentChain => {
      const { consensus, upstreams, execution } = host.chainNamed(name)
      return { canonical: consensus.canonical, upstreams, state: provenStateOf(execution.state) }
    }
    const deps = { config, upstreams, log, metrics, closing, consensus, state: provenStateOf(state) }
    const loaded = await import('./consensus/anchor/start-anchor.ts')
    await loaded.startAnchor({ ...deps, openBeacon, parentChain }, anchor)
  }

  return {
    ...services,
    log,
    metrics,
    closing,
    methods,
    async start(): Promise<void> {
      consensus.head.start()
      void consensus.forks.start()
      if (config.anchor) await startAnchor(config.anchor)
    },
    async call(name: string, params: unknown, request: RequestContext, session?: Session): Promise<Answer> {
      const method = methods.get(name)
      if (!method) throw new MethodNotOffered()
      return await method(services, request, params, session)
    },
    basisOf: (answer: About): Basis | undefined => basisOf(answer, consensus.canonical),
    observeFaults(next: FaultObserver): void {
      observer = next
      for (const upstream of upstreams.all) upstream.observer = observer
    },
    prepareUpstreams(next: Pick<ChainConfig, 'upstreams' | 'quorum'>): () => void {
      const all = next.upstreams.map((each) => upstreams.all.find((old) => old.isConfiguredAs(each)) ?? open(each))
      return () => {
        for (const upstream of all) upstream.observer = observer
        upstreams.replace(all, next.quorum)
        consensus.head.onUpstreamsReplaced()
      }
    },
    status: (): ChainStatus => statusOf(services, beacons, newestBlocks, observer),
    async close(): Promise<void> {
      closer.abort('closing')
      await Promise.all([...upstreams.all, ...beacons].map(({ transport }) => transport.close()))
    },
  }
}

function statusOf(
  { config, upstreams, consensus, events }: Services,
  beacons: readonly Upstream[],
  newestBlocks: NewestBlocks,
  observer: FaultObserver | undefined,
): ChainStatus {
  const { head, restored, finalized = restored, haltReason, anchor } = consensus.canonical
  const reason = consensus.head.isReady ? newestBlocks.problem : consensus.head.explainUnreadiness()
  const ready = reason === undefined
  const ageSeconds = Math.max(0, Math.round(Date.now() / 1000 - (head?.timestamp ?? 0)))
  const lies = [...upstreams.all, ...beacons].flatMap(({ health }) => health.recentLies)
  return {
    name: config.name,
    chainId: upstreams.chainId ?? null,
    family: upstreams.chainId === undefined ? null : upstreams.rules.family.name,
    unknownForms: [...upstreams.unknownForms.seen.values()],
    unknownFork: consensus.forks.unknownFork,
    ready,
    halted: haltReason !== undefined,
    reason: reason ?? null,
    quorum: upstreams.quorum,
    operators: upstreams.operators.length,
    spareOperators: ready ? consensus.head.spareOperators : 0,
    head: head ? { number: head.number, hash: head.hash, ageSeconds } : null,
    finalized: finalized ? { number: finalized.number, hash: finalized.hash } : null,
    eventLag: Math.max(events.heads.lag, events.logs.lag),
    upstreams: upstreams.all.map((upstream) => upstream.status(head?.number)),
    recentLies: lies.sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, LIES_KEPT),
    archive: consensus.history?.status() ?? null,
    minBasis: config.minBasis,
    anchor: anchor?.status() ?? null,
    recentFindings: observer?.findings ?? [],
  }
}
