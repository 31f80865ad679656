// What a run found, and whether it passed.
import { short } from '../rig/figures.ts'
import type { Verdict } from './oracle.ts'
import type { Run } from './soak.ts'
import type { Tally } from './tally.ts'
import { hasGrown, trendsIn, WARM_UP_SECONDS } from './vitals.ts'

const FAILING: readonly (readonly [Verdict, string])[] = [
  ['wrong', 'wrong answers and events'],
  ['needless', 'refusals while an honest quorum was up'],
  ['late', 'overdue events and finality while an honest quorum was up'],
]
/** A run this long fails if its memory cannot be judged. */
const JUDGED_FROM_SECONDS = WARM_UP_SECONDS + 120

/** Faults that the run was to meet and did not. Without them its clean sheet would say nothing. */
export function gapsIn({ records, oracle, last }: Run): string[] {
  const gaps = [...records].flatMap(([{ name, isCatchable }, { strikes, caught }]) => [
    strikes === 0 && `${name}: no reply was spoilt`,
    isCatchable && caught === 0 && `${name}: never caught`,
  ])
  return [
    ...gaps,
    oracle.verdicts.of('excused') === 0 && 'no outage led to a refusal',
    !(last.reorgs > 0) && 'the proxy followed no reorg',
    oracle.checked.of('removed logs') === 0 && 'no log was taken back',
  ].filter((gap) => gap !== false)
}

export function failuresIn(run: Run): string[] {
  const { oracle, samples, last } = run
  const trends = trendsIn(samples)
  return [
    ...FAILING.flatMap(([verdict]) => oracle.verdicts.storiesOf(verdict).map((story) => `${verdict} ${story}`)),
    ...trends.filter(hasGrown).map(({ name }) => `${name}: grew`),
    ...(trends.length === 0 && last.seconds >= JUDGED_FROM_SECONDS ? ['the cache did not fill in time'] : []),
    ...(last.clients === 0 ? [] : [`${last.clients} connections, subscriptions or filters outlived their clients`]),
    ...gapsIn(run),
  ]
}

export function reportOn(run: Run): string {
  const { seed, oracle, records, traffic, samples, last } = run
  const { truth, verdicts, checked, outages } = oracle
  const trends = trendsIn(samples)
  const failures = failuresIn(run)
  const row = (name: string, ...cells: (string | number)[]): string =>
    name.padEnd(20) + cells.map((cell) => String(cell).padStart(9)).join('')
  return [
    `Seed ${seed}, ${Math.round(last.seconds)} s; the proxy used ${short(last.cpuMs / last.seconds / 10)}% of a core`,
    `Chain: ${truth.tip.number} blocks, ${truth.reorgDepths.length} reorgs up to ${Math.max(0, ...truth.reorgDepths)} deep; the proxy followed ${last.reorgs}`,
    `Load: ${listed(traffic)}`,
    `Found true: ${listed(checked)}`,
    '',
    row('Fault', 'spells', 'spoilt', 'caught'),
    ...[...records].map(([{ name }, { spells, strikes, caught }]) => row(name, spells, strikes, caught)),
    '',
    `Spells without an honest quorum: ${outages.length}, with ${verdicts.of('excused')} refusals; the last refused call was sent at most ${Math.round(oracle.slowestRecoveryMs)} ms after its return`,
    ...FAILING.map(([verdict, name]) => `${name}: ${verdicts.of(verdict)}`),
    ...trends.map(
      (trend) =>
        `${trend.name}: ${short(trend.early)} early, ${short(trend.late)} late (may rise by ${trend.allowed}): ${hasGrown(trend) ? 'GREW' : 'flat'}`,
    ),
    ...(trends.length === 0 ? [`memory and handles: not judged, which takes ${JUDGED_FROM_SECONDS} s`] : []),
    `after the clients left: ${short(last.liveMiB)} MiB live, ${last.handles} handles, ${last.clients} connections, subscriptions and filters`,
    '',
    ...failures,
    failures.length === 0 ? 'PASSED' : 'FAILED',
  ].join('\n')
}

function listed({ counts }: Tally): string {
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .map(([name, count]) => `${count.toLocaleString('en-US')} ${name}`)
    .join(', ')
}
