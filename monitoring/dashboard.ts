// After a change here, run: npx tsx monitoring/write-dashboard.ts
import {
  type Dashboard,
  DashboardBuilder,
  DashboardCursorSync,
  DatasourceVariableBuilder,
  QueryVariableBuilder,
  RowBuilder,
  VariableRefresh,
} from '@grafana/grafana-foundation-sdk/dashboard'
import { DATASOURCE, graph, type Panel, stat, verdict } from './panels.ts'

export const DASHBOARD_FILE: URL = new URL('../helm/verirpc/files/dashboard.json', import.meta.url)

const PROCESS = 'job=~"$job", instance=~"$instance"'
const UPSTREAM = '{{chain}} {{upstream}}'
const REFUSED = 'outcome="refused"'
const NO_ANCHOR = 'No anchor'
const NO_BILLING = 'No billing'
const NO_BUDGET = 'No budget'
const NO_COMPARISONS = 'Nothing compared'
const NO_KEYS = 'No named keys'

const ofProcess = (name: string, ...more: string[]): string => `verirpc_${name}{${[PROCESS, ...more].join(', ')}}`
const of = (name: string, ...more: string[]): string => ofProcess(name, 'chain=~"$chain"', ...more)
const rate = (by: string, series: string): string => `sum by (${by}) (rate(${series}[$__rate_interval]))`
const count = (by: string, series: string, span: string): string => `sum by (${by}) (increase(${series}[${span}]))`
/** For rare events, where it matters that `increase()` cannot see the first sample of a series. */
const countRare = (by: string, series: string, span: string): string =>
  `sum by (${by}) ((${series} > 0 unless last_over_time(${series}[1h] offset ${span})) or increase(${series}[${span}]))`
const quantile = (share: number, by: string, name: string): string =>
  `histogram_quantile(${share}, ${rate(`le, ${by}`, of(`${name}_bucket`))})`

const refusals = count('chain', of('requests_total', REFUSED), '5m')
// An idle chain has refused nothing, rather than 0 of 0.
const refusedShare = `${refusals} / clamp_min(${count('chain', of('requests_total'), '5m')}, 1)`
// Honest upstreams contradict a signed block that is reorganised, so these are not counted as lies.
const contradictions = of('failed_checks_total', 'check="signedChain"')
const lies = countRare('chain', of('failed_checks_total', 'check!="signedChain"'), '1h')
const observing = `${of('chain_observing')} == 1`
// Replicas that share Valkey all report the same total, so budgets are never summed.
const budgetShare = `max by (account) (${ofProcess('budget_used_units')} / ${ofProcess('budget_units')})`
const certificateLeft = `${ofProcess('tls_expiry_timestamp_seconds')} - time()`
const ofSide = (name: string, side: string): string =>
  rate('chain, upstream', of(`comparison_duration_seconds_${name}`, `side="${side}"`))
const perComparison = (total: string): string => `(${total}) / (${ofSide('count', 'verified')} > 0)`
const byMethod = (name: string): string => `${rate('chain, upstream, method', of(name))} > 0`

/** Mildest first; the worst that holds is shown. The thresholds are those of the alerts. */
const STATES: [text: string, colour: string, condition: string][] = [
  ['All is well', 'green', of('chain_ready')],
  ['Budget low', 'orange', `${ofProcess('budget_low')} == 1`],
  ['Certificate expiring', 'orange', `${certificateLeft} < 7 * 86400`],
  ['Budget spent', 'orange', `${budgetShare} >= 1`],
  [
    'One failure away',
    'orange',
    `${of('chain_spare_operators')} == 0 and ${of('chain_operators')} > ${of('chain_quorum')}`,
  ],
  ['Refusing calls', 'orange', `${refusedShare} > 0.05 and ${refusals} >= 10`],
  ['Anchor down', 'orange', `${of('anchor_up')} == 0`],
  ['Lie caught', 'orange', `${lies} > 0`],
  ['Not verifying', 'red', observing],
  ['Signed chain contradicted', 'red', `increase(${contradictions}[15m]) > 5`],
  ['Head stalled', 'red', `${of('head_age_seconds')} > 180`],
  ['Quorum lost', 'red', `${of('chain_ready')} == 0`],
  [
    'Observed upstream down',
    'red',
    `(${of('upstream_answering')} == 0 or ${of('upstream_paused')} == 1) and ignoring (method, outcome) ${of('comparisons_total')} and ignoring (upstream) ${observing}`,
  ],
  ['Down', 'red', `up{${PROCESS}} == 0 and on (job, instance) last_over_time(${of('chain_ready')}[1d])`],
  ['Finality violated', 'red', `${of('chain_halted')} == 1`],
]

const ROWS: Record<string, Panel[]> = {
  'Is all well?': [
    verdict(
      'Overall',
      'The worst state of any selected chain and instance.',
      STATES.map(([, , condition], index) => `group(${condition}) * ${index}`)
        .reverse()
        .join('\nor '),
      STATES.map(([text, colour]) => [text, colour]),
    ),
    verdict(
      'Ready',
      'Whether a quorum confirms the head, and answers are verified.',
      `2 * max by (chain) (${observing}) or min by (chain) (${of('chain_ready')})`,
      [
        ['Not ready', 'red'],
        ['Ready', 'green'],
        ['Not verifying', 'red'],
      ],
    ),
    stat(
      'Spare operators',
      'How many more operators can fail before calls are refused.',
      `min by (chain) (${of('chain_spare_operators')})`,
      ['orange', [1, 'green']],
    ),
    stat(
      'Lies in the last hour',
      'Replies that failed a check. None was served, unless the chain is observing.',
      `round(${lies})`,
      ['green', [1, 'orange']],
    ),
    stat('Head age', 'An idle chain is polled once a minute.', `max by (chain) (${of('head_age_seconds')})`, [
      'green',
      [180, 'red'],
    ]).unit('s'),
    stat('Refused', 'Share of the calls of the last 5 minutes.', refusedShare, ['green', [0.05, 'orange']]).unit(
      'percentunit',
    ),
  ],
  Clients: [
    graph('Share by assurance', 'percentunit', {
      '{{outcome}}': `${rate('outcome', of('requests_total'))} / scalar(${rate('', of('requests_total'))})`,
    }),
    graph('Calls by method', 'reqps', { '{{method}}': `${rate('method', of('requests_total'))} > 0` }),
    graph('Calls and estimates, by why they were not run here', 'reqps', {
      '{{chain}} {{fallback}}': rate('chain, fallback', of('evm_calls_total')),
    }),
    graph('Refusals by method', 'reqps', {
      '{{chain}} {{method}}': `${rate('chain, method', of('requests_total', REFUSED))} > 0`,
    }).noValue('None'),
    graph('Time to answer', 's', {
      '{{chain}} median': quantile(0.5, 'chain', 'request_duration_seconds'),
      '{{chain}} 99th percentile': quantile(0.99, 'chain', 'request_duration_seconds'),
    }),
    graph('Time to answer by method, 95th percentile', 's', {
      '{{method}}': quantile(0.95, 'method', 'request_duration_seconds'),
    }),
    graph('Subscribers', 'short', {
      '{{chain}} sockets': `sum by (chain) (${of('websocket_connections')})`,
      '{{chain}} subscriptions': `sum by (chain) (${of('subscriptions')})`,
      '{{chain}} filters': `sum by (chain) (${of('filters')})`,
    }),
    graph('Calls by API key', 'reqps', { '{{key}}': rate('key', of('key_requests_total')) }).noValue(NO_KEYS),
    graph('Calls turned away, by API key', 'reqps', {
      '{{key}} {{outcome}}': `${rate('key, outcome', of('key_requests_total', 'outcome=~"refused|throttled|forbidden"'))} > 0`,
    }).noValue('None'),
  ],
  'Who lies, lags or fails?': [
    graph('Lies by check', 'short', {
      [`${UPSTREAM} {{check}}`]: `${countRare('chain, upstream, check', of('failed_checks_total'), '$__rate_interval')} > 0`,
    }).noValue('None'),
    graph('Outvoted answers', 'short', {
      [`${UPSTREAM} {{method}}`]: `${countRare('chain, upstream, method', of('dissents_total'), '$__rate_interval')} > 0`,
    }).noValue('None'),
    graph('Blocks behind the head', 'short', { [UPSTREAM]: `max by (chain, upstream) (${of('upstream_lag_blocks')})` }),
    graph('Answering', 'bool_yes_no', { [UPSTREAM]: `min by (chain, upstream) (${of('upstream_answering')})` }).max(1),
    graph('Failed calls', 'reqps', {
      [`${UPSTREAM} {{outcome}}`]: `${rate('chain, upstream, outcome', of('upstream_calls_total', 'outcome!~"ok|judged"'))} > 0`,
    }).noValue('None'),
    graph('Key or plan refused', 'short', {
      [UPSTREAM]: countRare('chain, upstream', of('upstream_denials_total'), '$__rate_interval'),
    }),
    graph('Paused by a rate limit', 'bool_yes_no', {
      [UPSTREAM]: `max by (chain, upstream) (${of('upstream_paused')})`,
    }).max(1),
  ],
  'Is the chain anchored?': [
    graph('Anchor up', 'bool_yes_no', { '{{chain}}': `min by (chain) (${of('anchor_up')})` })
      .max(1)
      .noValue(NO_ANCHOR),
    graph('Share of answers with the basis consensus', 'percentunit', {
      '{{chain}}': `${rate('chain', of('answers_total', 'basis="consensus"'))} / (${rate('chain', of('answers_total'))} > 0)`,
    }).max(1),
    graph('Beacons answering', 'bool_yes_no', { [UPSTREAM]: `min by (chain, upstream) (${of('beacon_answering')})` })
      .max(1)
      .noValue(NO_ANCHOR),
    graph('Age of the signed or settled block', 's', {
      '{{chain}}': `max by (chain) (${of('anchor_age_seconds')})`,
    }).noValue(NO_ANCHOR),
    graph('Blocks above it, which rest on the quorum', 'short', {
      '{{chain}}': `max by (chain) (${of('head_height')} - ${of('anchor_height')})`,
    }).noValue(NO_ANCHOR),
    graph('Contradictions of the signed chain', 'short', {
      [UPSTREAM]: countRare('chain, upstream', contradictions, '$__rate_interval'),
    }),
  ],
  'What do the providers cost?': [
    graph('Calls', 'reqps', { [UPSTREAM]: rate('chain, upstream', of('upstream_calls_total')) }),
    graph('Bytes received', 'Bps', { [UPSTREAM]: rate('chain, upstream', of('upstream_received_bytes_total')) }),
    graph('Latency, 95th percentile', 's', {
      [UPSTREAM]: quantile(0.95, 'chain, upstream', 'upstream_call_duration_seconds'),
    }),
    graph('Units a second, by method', 'short', {
      [`${UPSTREAM} {{method}}`]: byMethod('upstream_units_total'),
    }).noValue(NO_BILLING),
    graph('Cost of a day at this rate, by method', 'short', {
      [`${UPSTREAM} {{method}}`]: `86400 * ${byMethod('upstream_cost_total')}`,
    }).noValue(NO_BILLING),
    graph('Bytes received, by method', 'Bps', { [`${UPSTREAM} {{method}}`]: byMethod('upstream_method_bytes_total') }),
    graph('Cost of a day at this rate', 'short', {
      [UPSTREAM]: `86400 * ${rate('chain, upstream', of('upstream_cost_total'))}`,
    }).noValue(NO_BILLING),
    graph('Budget, in units', 'short', {
      '{{account}} used': `max by (account) (${ofProcess('budget_used_units')})`,
      '{{account}} limit': `max by (account) (${ofProcess('budget_units')})`,
    }).noValue(NO_BUDGET),
    graph('Share of the budget used', 'percentunit', { '{{account}}': budgetShare }).noValue(NO_BUDGET),
  ],
  'Observing and trials': [
    graph('Comparisons by outcome', 'reqps', {
      [`${UPSTREAM} {{outcome}}`]: `${rate('chain, upstream, outcome', of('comparisons_total'))} > 0`,
    })
      .noValue(NO_COMPARISONS)
      .span(6),
    graph('Answers that differed or would be refused', 'short', {
      [`${UPSTREAM} {{method}} {{outcome}}`]: `${countRare('chain, upstream, method, outcome', of('comparisons_total', 'outcome=~"differed|refused"'), '$__rate_interval')} > 0`,
    })
      .noValue('None')
      .span(6),
    // A cached answer is faster than the upstream's, so the delay can be negative.
    graph(
      'Mean delay that verifying adds',
      's',
      {
        [UPSTREAM]: perComparison(`${ofSide('sum', 'verified')} - ${ofSide('sum', 'upstream')}`),
      },
      { signed: true },
    )
      .noValue(NO_COMPARISONS)
      .span(6),
    graph('Calls to upstreams for each verified answer', 'short', {
      [UPSTREAM]: perComparison(rate('chain, upstream', of('comparison_calls_total'))),
    })
      .noValue(NO_COMPARISONS)
      .span(6),
  ],
  Chains: [
    graph('Finality and events, in blocks behind the head', 'short', {
      '{{chain}} finalized': `max by (chain) (${of('head_height')} - ${of('finalized_height')})`,
      '{{chain}} subscriptions and filters': `max by (chain) (${of('event_lag_blocks')})`,
    }),
    // Every instance sees the same reorg, so these are not summed.
    graph('Reorgs', 'short', { '{{chain}}': `max by (chain) (increase(${of('reorgs_total')}[$__rate_interval]))` }),
    graph('Forms that verirpc does not know', 'short', {
      '{{chain}} {{outcome}}': `sum by (chain, outcome) (increase(${of('unknown_forms_total')}[$__rate_interval]))`,
    }),
    graph('Mean depth of reorgs, in blocks', 'short', {
      '{{chain}}': `${rate('chain', of('reorg_depth_blocks_sum'))} / (${rate('chain', of('reorg_depth_blocks_count'))} > 0)`,
    }).noValue('None'),
  ],
  Process: [
    graph('Cache hits', 'percentunit', {
      '{{kind}}': `${rate('kind', ofProcess('cache_lookups_total', 'result="hit"'))} / ${rate('kind', ofProcess('cache_lookups_total'))}`,
    }).span(6),
    graph('Memory', 'bytes', {
      '{{instance}} resident': ofProcess('process_resident_memory_bytes'),
      '{{instance}} cache': ofProcess('cache_size_bytes'),
    }).span(6),
    graph('CPU, in cores', 'short', { '{{instance}}': rate('instance', ofProcess('process_cpu_seconds_total')) }).span(
      6,
    ),
    graph('Event-loop delay, 99th percentile', 's', {
      '{{instance}}': ofProcess('nodejs_eventloop_lag_p99_seconds'),
    }).span(6),
    graph('Time until the certificate expires', 's', { '{{instance}}': certificateLeft }, { signed: true })
      .noValue('No TLS')
      .span(6),
  ],
}

function choiceOf(label: string, within = ''): QueryVariableBuilder {
  return new QueryVariableBuilder(label)
    .datasource(DATASOURCE)
    .query(`label_values(verirpc_chain_ready${within}, ${label})`)
    .refresh(VariableRefresh.OnTimeRangeChanged)
    .multi(true)
    .includeAll(true)
    .allValue('.*')
    .current({ text: 'All', value: '$__all' })
}

export function buildDashboard(): Dashboard {
  const builder = new DashboardBuilder('verirpc')
    .uid('verirpc')
    .tags(['verirpc'])
    .refresh('30s')
    .time({ from: 'now-3h', to: 'now' })
    .tooltip(DashboardCursorSync.Crosshair)
    .withVariable(new DatasourceVariableBuilder('datasource').type('prometheus'))
    .withVariable(choiceOf('job'))
    .withVariable(choiceOf('instance', '{job=~"$job"}'))
    .withVariable(choiceOf('chain', `{${PROCESS}}`))
  let id = 0
  for (const [title, panels] of Object.entries(ROWS)) {
    builder.withRow(new RowBuilder(title).id(++id))
    for (const panel of panels) builder.withPanel(panel.id(++id))
  }
  return builder.build()
}
