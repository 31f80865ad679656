// One provider, for the operator: how it is doing, since when, and what to do.
import type { BudgetStatus, Condition, UpstreamStatus } from '../../runtime/status.ts'
import type { Minute } from '../../upstream/history.ts'
import { blockName, count, facts, type Html, html, time } from './html.ts'
import { plot } from './plot.ts'

/** A lie or a dissent marks the card for this long. */
const MARKED_MS = 3_600_000

const CONDITIONS: Readonly<Record<Condition['kind'], readonly [level: string, advice: string]>> = {
  ok: ['good', ''],
  unknown: ['dim', ''],
  failing: ['bad', "Check its URL and key, and the provider's own status."],
  paused: ['warn', "Set its rateLimit to your plan's, or raise the plan."],
  behind: ['warn', 'Its node does not keep up. Restart it, or tell the provider.'],
  ahead: ['warn', 'Either it is wrong, or the others are stuck. Compare the head with a source that you trust.'],
  outvoted: ['bad', 'If this lasts, it has missed a fork or is not honest. Replace it.'],
  spent: ['warn', 'Raise the budget and send SIGHUP, or wait for it to renew.'],
}

export function upstreamCard(upstream: UpstreamStatus, minutes: readonly Minute[] | undefined): Html {
  const { name, operator, condition, lag, latencyMs, failedCalls, failedChecks, dissents, bill, budget } = upstream
  const [level, advice] = CONDITIONS[condition.kind]
  const marks = marksOf(upstream)
  return html`<article data-upstream="${name}">
<h4>${name} ${operator !== name && html`<small>run by ${operator}</small>`}</h4>
<div>${marks}${(marks.length === 0 || condition.kind !== 'ok') && html`<p><b class="${level}">It ${condition.detail}</b>, since <time>${time(condition.since)}</time>. ${advice}</p>`}</div>
<div>${minutes && plot(minutes)}</div>
${facts([
  ['Lag', lag === null ? null : count(lag)],
  ['Latency', latencyMs === null ? null : `${count(latencyMs)} ms`],
  ['Calls', count(bill.calls)],
  ['Failed', count(failedCalls)],
  ['Lies', count(failedChecks)],
  ['Outvoted', count(dissents)],
  ['Received', `${count(bill.bytes / 1e6, 1)} MB`],
  ['Units', bill.units === null ? null : count(bill.units)],
  ['Cost', bill.cost ? count(bill.cost, 4) : null],
])}
${budget && budgetLine(budget)}
</article>`
}

function marksOf({ lastFailedCheck: lie, lastDissent: dissent }: UpstreamStatus): Html[] {
  const isRecent = (at: string): boolean => Date.now() - Date.parse(at) < MARKED_MS
  return [
    lie &&
      html`<p><b class="${isRecent(lie.time) ? 'bad' : 'warn'}">It was caught lying</b>, last at <time>${time(lie.time)}</time> (${lie.check}, block ${blockName(lie.block)}). Tell the provider, or replace it.</p>`,
    dissent &&
      isRecent(dissent.time) &&
      html`<p><b class="warn">It was outvoted</b> on ${dissent.method}, last at <time>${time(dissent.time)}</time>. Honest nodes differ on some calls; if it goes on, compare its settings with the others'.</p>`,
  ].filter((mark) => !!mark)
}

function budgetLine({ account, used, units, level, renewsAt }: BudgetStatus): Html {
  return html`<p><meter max="${units}" value="${used}" aria-label="Budget used"></meter>
<span class="${level === 'ok' ? 'dim' : 'warn'}">${count(used)} of ${count(units)} units of the budget ${account} are used. It renews at <time>${time(renewsAt)}</time>.</span></p>`
}
