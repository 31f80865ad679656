import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client'
import type { BudgetStatus, ChainStatus, UpstreamStatus } from '../runtime/status.ts'
import type { Metrics } from '../runtime/telemetry.ts'
import type { Basis } from '../verify/block-header.ts'

const PREFIX = 'verirpc_'
const LATENCY_BUCKETS: number[] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
const DEPTH_BUCKETS: number[] = [1, 2, 4, 8, 16, 32, 64, 128]

type GaugeValue = number | boolean | null | undefined

/** Label values come from the configuration and from fixed lists, never from a client or an upstream. */
export class PrometheusMetrics implements Metrics {
  readonly registry: Registry = new Registry()

  readonly requests: Counter = this.#counter(
    'requests_total',
    'JSON-RPC calls from clients. The outcome is an assurance level, "refused" or "error"',
    ['chain', 'method', 'outcome'],
  )
  readonly requestDuration: Histogram = this.#histogram('request_duration_seconds', 'Time to answer a call', [
    'chain',
    'method',
  ])
  readonly upstreamCalls: Counter = this.#counter(
    'upstream_calls_total',
    'Calls to upstreams. The outcome is "ok" or the kind of failure',
    ['chain', 'upstream', 'method', 'outcome'],
  )
  readonly upstreamDuration: Histogram = this.#histogram(
    'upstream_call_duration_seconds',
    'Time that an upstream took to answer',
    ['chain', 'upstream'],
  )
  readonly upstreamBytes: Counter = this.#counter(
    'upstream_received_bytes_total',
    'Bytes received from an upstream, after decompression',
    ['chain', 'upstream'],
  )
  readonly upstreamMethodBytes: Counter = this.#counter('upstream_method_bytes_total', 'Those bytes by method', [
    'chain',
    'upstream',
    'method',
  ])
  readonly upstreamUnits: Counter = this.#counter(
    'upstream_units_total',
    "The provider's own units, by the upstream's billing settings",
    ['chain', 'upstream', 'method'],
  )
  readonly upstreamCost: Counter = this.#counter('upstream_cost_total', 'The price of those units', [
    'chain',
    'upstream',
    'method',
  ])
  readonly keyRequests: Counter = this.#counter(
    'key_requests_total',
    'Calls by the name of their API key. The outcome is that of requests_total, "throttled" or "forbidden"',
    ['key', 'chain', 'outcome'],
  )
  readonly comparisons: Counter = this.#counter(
    'comparisons_total',
    'Sampled answers of an upstream that is observed or on trial, by how they compare with the verified ones',
    ['chain', 'upstream', 'method', 'outcome'],
  )
  readonly comparisonDuration: Histogram = this.#histogram(
    'comparison_duration_seconds',
    'Time to each of the two answers. The side is "upstream" or "verified"',
    ['chain', 'upstream', 'side'],
  )
  readonly comparisonCalls: Counter = this.#counter(
    'comparison_calls_total',
    'Calls to upstreams that the verified side took',
    ['chain', 'upstream'],
  )
  readonly upstreamDenials: Counter = this.#counter(
    'upstream_denials_total',
    'Calls for which an upstream refused the key or the plan',
    ['chain', 'upstream'],
  )
  readonly failedChecks: Counter = this.#counter('failed_checks_total', 'Replies that were caught being false', [
    'chain',
    'upstream',
    'check',
  ])
  readonly dissents: Counter = this.#counter('dissents_total', 'Answers that a quorum outvoted', [
    'chain',
    'upstream',
    'method',
  ])
  readonly evidence: Counter = this.#counter(
    'evidence_files_total',
    'New evidence. The result is "written" or "failed"',
    ['chain', 'result'],
  )
  readonly stateWrites: Counter = this.#counter(
    'state_writes_total',
    'Writes to state.dir. The result is "written" or "failed"',
    ['chain', 'result'],
  )
  readonly unknownForms: Counter = this.#counter(
    'unknown_forms_total',
    'Times that a quorum showed a form that verirpc does not know. The outcome is "voted" or "refused"',
    ['chain', 'outcome'],
  )
  readonly evmCalls: Counter = this.#counter(
    'evm_calls_total',
    'Calls, gas estimates and access lists. The fallback is "none" if one was run here, and otherwise why it was not',
    ['chain', 'method', 'fallback'],
  )
  readonly reorgs: Counter = this.#counter('reorgs_total', 'Reorgs of the agreed chain', ['chain'])
  readonly reorgDepth: Histogram = this.#histogram(
    'reorg_depth_blocks',
    'Blocks that a reorg replaced',
    ['chain'],
    DEPTH_BUCKETS,
  )
  readonly connections: Gauge = this.#chainGauge('websocket_connections', 'Open WebSockets of clients')
  readonly subscriptions: Gauge = this.#chainGauge('subscriptions', 'Subscriptions of clients')
  readonly filters: Gauge = this.#chainGauge('filters', 'Installed filters')
  /** The caches count here, and each scrape copies the counts into the counter. */
  readonly #cacheLookups = new Map<string, { kind: string; result: string; count: number }>()
  readonly #cacheCounter: Counter = this.#counter('cache_lookups_total', 'Cache lookups', ['kind', 'result'], () => {
    this.#cacheCounter.reset()
    for (const { count, ...labels } of this.#cacheLookups.values()) this.#cacheCounter.inc(labels, count)
  })
  /** Counted here for the same reason, by chain. */
  readonly #answers = new Map<string, Record<Basis, number>>()
  readonly #answerCounter: Counter = this.#counter(
    'answers_total',
    'Answers about a block, by why that block is real',
    ['chain', 'basis'],
    () => {
      this.#answerCounter.reset()
      for (const [chain, counts] of this.#answers)
        for (const [basis, count] of Object.entries(counts)) this.#answerCounter.inc({ chain, basis }, count)
    },
  )
  readonly storeReads: Counter = this.#counter(
    'store_reads_total',
    'Reads of the archive and the shared cache. The result is "hit", "miss", "bad" or "failed"',
    ['chain', 'store', 'result'],
  )

  cacheLookups(kind: string, result: string): { count: number } {
    const series = this.#cacheLookups.get(`${kind} ${result}`) ?? { kind, result, count: 0 }
    this.#cacheLookups.set(`${kind} ${result}`, series)
    return series
  }

  countAnswer(chain: string, basis: Basis): void {
    const counts = this.#answers.get(chain)
    if (counts) counts[basis]++
  }

  /** Starts a chain's series at 0: Prometheus sees no increase in a series whose first sample is 1. */
  addChain(chain: string, outcomes: readonly string[]): void {
    for (const outcome of outcomes) this.requests.inc({ chain, method: 'unknown', outcome }, 0)
    for (const outcome of ['voted', 'refused']) this.unknownForms.inc({ chain, outcome }, 0)
    for (const result of ['written', 'failed']) this.stateWrites.inc({ chain, result }, 0)
    this.#answers.set(chain, { consensus: 0, quorum: 0 })
    this.reorgs.inc({ chain }, 0)
    this.reorgDepth.zero({ chain })
    for (const gauge of [this.connections, this.subscriptions, this.filters]) gauge.inc({ chain }, 0)
  }

  addStore(chain: string, store: string): void {
    for (const result of ['hit', 'miss', 'bad', 'failed']) this.storeReads.inc({ chain, store, result }, 0)
  }

  watchChains(statuses: () => readonly ChainStatus[]): void {
    const ofChain = (name: string, help: string, read: (chain: ChainStatus) => GaugeValue): void =>
      this.#gauge(name, help, ['chain'], () => statuses().map((chain) => [[chain.name], read(chain)]))
    const ofUpstream = (name: string, help: string, read: (upstream: UpstreamStatus) => GaugeValue): void =>
      this.#gauge(name, help, ['chain', 'upstream'], () =>
        statuses().flatMap((chain) => chain.upstreams.map((upstream) => [[chain.name, upstream.name], read(upstream)])),
      )
    ofChain('chain_ready', '1 while a quorum confirms the head, and the newest blocks are served', ({ ready }) => ready)
    ofChain('chain_halted', '1 once a finalized block or the checkpoint was contradicted', ({ halted }) => halted)
    ofChain('chain_observing', "1 while clients get one upstream's answers unverified", ({ observing }) => !!observing)
    ofChain('chain_operators', 'Operators in the configuration', ({ operators }) => operators)
    ofChain('chain_quorum', 'Operators that must agree', ({ quorum }) => quorum)
    ofChain('chain_spare_operators', 'How many more operators the chain can lose', (chain) => chain.spareOperators)
    ofChain(
      'unknown_fork_timestamp_seconds',
      'When an announced fork that this release does not list begins, or 0',
      ({ unknownFork }) => (unknownFork ? Date.parse(unknownFork.time) / 1000 : 0),
    )
    ofChain('head_height', 'Number of the agreed head', ({ head }) => head?.number)
    ofChain('head_age_seconds', "Time since the agreed head's timestamp", ({ head }) => head?.ageSeconds)
    ofChain('finalized_height', 'Number of the finalized block', ({ finalized }) => finalized?.number)
    ofChain('anchor_up', '1 while an anchored chain gets signed or settled blocks', ({ anchor }) => anchor?.up)
    ofChain(
      'anchor_height',
      'Number of the newest block with the basis consensus',
      ({ anchor }) => anchor?.signed?.number,
    )
    ofChain('anchor_age_seconds', "Time since that block's timestamp", ({ anchor }) => anchor?.signed?.ageSeconds)
    this.#gauge('beacon_answering', "1 if a beacon's last poll brought nothing wrong", ['chain', 'upstream'], () =>
      statuses().flatMap(
        ({ name, anchor }) => anchor?.beacons.map((each) => [[name, each.name], each.answering]) ?? [],
      ),
    )
    ofChain('archive_height', 'Number of the last archived block', ({ archive }) => archive?.last)
    ofChain('event_lag_blocks', 'How far subscriptions and filters are behind', ({ eventLag }) => eventLag)
    ofUpstream('upstream_answering', "1 if an upstream's last poll brought a tip", ({ answering }) => answering)
    ofUpstream('upstream_paused', '1 during a wait that an upstream asked for', ({ paused }) => paused)
    ofUpstream('upstream_lag_blocks', 'How far an upstream is behind the agreed head', ({ lag }) => lag)
    ofUpstream('upstream_benched', '1 while an upstream is asked last because it failed', ({ benched }) => benched)
    const ofBudget = (name: string, help: string, read: (budget: BudgetStatus) => GaugeValue): void =>
      this.#gauge(name, help, ['account'], () =>
        statuses()
          .flatMap(({ upstreams, trials }) => [...upstreams, ...trials.map(({ upstream }) => upstream)])
          .flatMap(({ budget }) => (budget ? [[[budget.account], read(budget)]] : [])),
      )
    ofBudget('budget_units', "An account's units for a day or month", ({ units }) => units)
    ofBudget('budget_used_units', 'How many of them are used, by all replicas that share a Valkey', ({ used }) => used)
    ofBudget('budget_low', '1 from warnAt on', ({ level }) => level !== 'ok')
    ofBudget(
      'budget_renewal_timestamp_seconds',
      'When the next day or month begins',
      ({ renewsAt }) => Date.parse(renewsAt) / 1000,
    )
  }

  watchCache(size: () => number): void {
    this.#gauge('cache_size_bytes', 'Bytes held in the cache', [], () => [[[], size()]])
  }

  watchCertificate(expiresAt: () => number): void {
    this.#gauge('tls_expiry_timestamp_seconds', 'When the certificate in use expires', [], () => [
      [[], expiresAt() / 1000],
    ])
  }

  watchProcess(): void {
    collectDefaultMetrics({ register: this.registry, prefix: PREFIX })
    // These are gauges named like counters, which Prometheus's linter rejects.
    for (const kind of ['handles', 'requests', 'resources']) {
      this.registry.removeSingleMetric(`${PREFIX}nodejs_active_${kind}_total`)
    }
  }

  #counter(name: string, help: string, labelNames: string[], collect?: () => void): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry], collect })
  }

  #chainGauge(name: string, help: string): Gauge {
    return new Gauge({ name: PREFIX + name, help, labelNames: ['chain'], registers: [this.registry] })
  }

  #histogram(name: string, help: string, labelNames: string[], buckets: number[] = LATENCY_BUCKETS): Histogram {
    return new Histogram({ name: PREFIX + name, help, labelNames, buckets, registers: [this.registry] })
  }

  #gauge(name: string, help: string, labelNames: string[], read: () => [labels: string[], value: GaugeValue][]): void {
    const collect = (): void => {
      gauge.reset()
      for (const [labels, value] of read()) if (value != null) gauge.labels(...labels).set(Number(value))
    }
    const gauge: Gauge = new Gauge({ name: PREFIX + name, help, labelNames, registers: [this.registry], collect })
  }
}
