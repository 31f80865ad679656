import type { ComparisonStatus } from '../../runtime/status.ts'
import { blockName, count, facts, type Html, html, timeline } from './html.ts'

/** What observing would have changed, or how a provider on trial has done. */
export function comparisonCard(chain: string, comparison: ComparisonStatus, isObserved: boolean): Html {
  const { upstream, sample, outcomes, upstreamMs, verifiedMs, verifyingCalls, recent } = comparison
  const ms = (value: number | null): string | null => (value === null ? null : `${count(value)} ms`)
  const share = `${count(100 * sample, 2)}% of the calls`
  const opening = isObserved
    ? html`<h4>Observing ${upstream.name}</h4><p>Clients get its answers unverified, and ${share} are verified beside that. To serve verified answers, remove <code>observe</code> and restart.</p>`
    : html`<h4>${upstream.name} is on trial</h4><p>It has no vote and serves no client. It is asked ${share}, and held to the verified answers. To give it a vote, remove <code>trial</code> and send SIGHUP.</p>`
  return html`<article data-comparison="${upstream.name}">${opening}
${facts([
  ['Matched', count(outcomes.matched)],
  [
    isObserved ? 'Would be corrected' : 'Differed',
    html`<span class="${outcomes.differed > 0 && 'bad'}">${count(outcomes.differed)}</span>`,
  ],
  [
    'Would be refused',
    isObserved && html`<span class="${outcomes.refused > 0 && 'warn'}">${count(outcomes.refused)}</span>`,
  ],
  ['Out of date', count(outcomes.stale)],
  ['Failed', count(outcomes.failed)],
  ['Not comparable', count(outcomes.inconclusive)],
  ['Skipped', outcomes.skipped > 0 && count(outcomes.skipped)],
  ['Its answer takes', ms(upstreamMs)],
  ['A verified one takes', ms(verifiedMs)],
  ['Added delay', isObserved && ms(upstreamMs === null ? null : (verifiedMs as number) - upstreamMs)],
  ['Calls for each, in place of 1', isObserved && verifyingCalls !== null && count(verifyingCalls, 1)],
  ['Units', !isObserved && upstream.bill.units !== null && count(upstream.bill.units)],
])}
${timeline(`${chain} ${upstream.name}`, recent, ({ method, block, outcome, detail, requestId }) => html`${method}${block !== null && ` at block ${blockName(block)}`} ${outcome === 'refused' ? 'would be refused' : 'differed'}: ${detail} <small>request ${requestId}</small>`)}
</article>`
}
