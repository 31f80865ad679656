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
import { statusOf } from './rpc/status.ts'
import { sharedController } from './runtime/async.ts'
import type { MemoryCache } from './runtime/cache.ts'
import type { RequestContext } from './runtime/request.ts'
import type { ChainStatus } from './runtime/status.ts'
import type { Metrics, Telemetry } from './runtime/telemetry.ts'
import type { Budgets } from './upstream/budget.ts'
import type { Transports } from './upstream/transports/open-transport.ts'
import { type FaultObserver, Upstream } from './upstream/upstream.ts'
import type { Basis, TrustedHeader } from './verify/block-header.ts'

const REMOVED_KEPT = 16

/** What a client needs from the program around it. `node/host.ts` has that of the server and the commands. */
export interface Host<M extends Metrics = Metrics> extends Telemetry<M>, Transports {
  /** Several chains may share these three. */
  readonly cache: MemoryCache
  readonly loadShedder: LoadShedder
  readonly budgets: Budgets
  /** Called only for a rollup with an anchor, for the chain that it settles on. */
  chainNamed(name: string): Services
}

/** One chain, wired. */
export interface ChainClient<M extends Metrics = Metrics> extends Services, Telemetry<M> {
  /** Aborts at `close`. */
  readonly closing: AbortSignal
  readonly methods: ReadonlyMap<string, Method>
  readonly beacons: readonly Upstream[]
  /**
   * Starts following the head. Plug in the history store, block sources and an observer first. It rejects if the code of
   * the anchor cannot be loaded, and no head is served then.
   */
  start(): Promise<void>
  /** Runs one JSON-RPC call. `toRpcError` words whatever it throws for a client. */
  call(method: string, params: unknown, request: RequestContext, session?: Session): Promise<Answer>
  /** `shadow/` plugs in here. Clients' calls then go through it. */
  shadow: Shadow | undefined
  /** `attest/` plugs in here. */
  attester: Attester | undefined
  /** Opens an upstream that has no vote and is in no query. */
  open(upstream: UpstreamConfig): Upstream
  /** Nothing, for an answer that is about no block. */
  basisOf(answer: About): Basis | undefined
  observeFaults(observer: FaultObserver): void
  /** Opens the upstreams of a new configuration, keeping those that are unchanged. The result puts them in force. */
  prepareUpstreams(next: Pick<ChainConfig, 'upstreams' | 'quorum'>): () => void
  status(): ChainStatus
  close(): Promise<void>
}

/** Compares single upstreams' answers with the verified ones. */
export interface Shadow extends Pick<ChainClient, 'call'> {
  readonly trials: readonly Upstream[]
  status(): Pick<ChainStatus, 'observing' | 'trials'>
}

/** Signs answers, for the clients that ask. */
export interface Attester {
  attest(question: { method: string; params: unknown }, answer: Answer, request: RequestContext): Promise<Attestation>
}

/** `unsigned` says why there is no signature. */
export type Attestation =
  { readonly unsigned: string } | Readonly<Record<'header' | 'request', unknown> & Record<string, unknown>>

/** The one place where a chain's parts are wired together. */
export function createChainClient<M extends Metrics>(config: ChainConfig, host: Host<M>): ChainClient<M> {
  const { cache, loadShedder, metrics } = host
  const log = host.log.child({ chain: config.name })
  const closer = sharedController()
  const closing = closer.signal
  const open = (each: UpstreamConfig): Upstream =>
    new Upstream(
      each,
      config.name,
      host.openTransport(each, config),
      host,
      each.billing?.budget && host.budgets.of(each.billing.budget),
    )
  let removed: readonly Upstream[] = []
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

  const client: ChainClient<M> = {
    ...services,
    shadow: undefined,
    attester: undefined,
    open,
    log,
    metrics,
    closing,
    methods,
    beacons,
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
        // A new URL or name must not clear a liar's record.
        const gone = new Set([...upstreams.all.filter((old) => !all.includes(old)), ...removed])
        for (const [index, each] of next.upstreams.entries()) {
          const upstream = all[index] as Upstream
          const old = upstreams.all.includes(upstream) ? undefined : [...gone].find((one) => one.isReplacedBy(each))
          if (old && gone.delete(old)) upstream.health = old.health
        }
        removed = [...gone].filter(({ health }) => health.lies > 0).slice(0, REMOVED_KEPT)
        upstreams.replace(all, next.quorum)
        consensus.head.onUpstreamsReplaced()
      }
    },
    status: (): ChainStatus => ({
      ...statusOf(services, { beacons, removed, newestBlocks, observer }),
      ...client.shadow?.status(),
    }),
    async close(): Promise<void> {
      closer.abort('closing')
      events.filters.clear()
      await Promise.all(
        [...upstreams.all, ...beacons, ...(client.shadow?.trials ?? [])].map(({ transport }) => transport.close()),
      )
    },
  }
  return client
}
