// One chain: first what a wallet's user needs, and then what its operator does.
import type { ChainConfig } from '../../config/config.ts'
import type { AnchorStatus, ChainStatus, UpstreamStatus } from '../../runtime/status.ts'
import type { Minute } from '../../upstream/history.ts'
import { comparisonCard } from './comparison-card.ts'
import { blockName, count, duration, facts, type Html, html, timeline } from './html.ts'
import { LEGEND } from './plot.ts'
import { upstreamCard } from './upstream-card.ts'
import { verdictOn } from './verdict.ts'

export interface ChainView {
  readonly status: ChainStatus
  readonly config: ChainConfig
  readonly isClosing: boolean
  /** By the upstream's name. */
  readonly lastHour: ReadonlyMap<string, readonly Minute[]>
  readonly urlBox: Html
}

export function chainSection({ status, config, isClosing, lastHour, urlBox }: ChainView): Html {
  const { name, chainId, family, head, finalized, upstreams, anchor, observing, trials, recentLies, recentFindings } =
    status
  const [first, ...others] = verdictOn(status, config, isClosing)
  const cards = (some: readonly UpstreamStatus[]): Html[] =>
    some.map((each) => upstreamCard(each, lastHour.get(each.name)))
  const removed = status.removedUpstreams.map((each) => `${each.name} (${count(each.failedChecks)})`)
  return html`<section id="chain-${name}">
<h2>${name} <small>${chainId && `chain ${chainId}, ${family}`}</small></h2>
<div class="verdict ${first.level}" role="status"><strong>${first.title}</strong><p>${first.text}</p>
${others.map(({ level, title, text }) => html`<p><b class="${level}">${title}.</b> ${text}</p>`)}</div>
<h3>Add it to a wallet</h3>
${urlBox}
<p>In the wallet's list of networks, edit ${chainId ? `the one with the chain id ${chainId}` : 'this one'}, and add this as its RPC URL.</p>
<h3>Blocks</h3>
${facts([
  ['Head', head && count(head.number)],
  ['Its age', head && duration(head.ageSeconds)],
  ['Finalized', finalized && count(finalized.number)],
  ['Quorum', `${status.quorum} of ${status.operators} operators`],
])}
<div>${(observing || trials.length > 0) && html`<h3>Comparisons</h3>`}${observing && comparisonCard(name, observing, true)}${trials.map((each) => comparisonCard(name, each, false))}</div>
<h3>Providers</h3>
${LEGEND}
<div class="cards">${cards(upstreams)}</div>
<div>${anchor && html`${anchorPart(anchor, status)}<div class="cards">${cards(anchor.beacons)}</div>`}</div>
<h3>Recent lies</h3>
<p class="dim">${recentLies.length === 0 && 'None caught.'}${removed.length > 0 && `Since removed, with their lies: ${removed.join(', ')}.`}</p>
${timeline(`lies ${name}`, recentLies, ({ upstream, check, block }) => html`<b>${upstream}</b> failed the check ${check} at block ${blockName(block)}`)}
<div>${recentFindings.length > 0 && evidencePart(status)}</div>
</section>`
}

function anchorPart({ kind, signed }: AnchorStatus, { minBasis }: ChainStatus): Html {
  const verb = kind === 'beacon' ? 'signed by the sync committee' : 'settled on the parent chain'
  const newer = minBasis === 'consensus' ? 'Newer blocks are not served.' : 'Newer blocks rest on the quorum.'
  return html`<h3>Consensus</h3>
<p>${signed ? `Block ${count(signed.number)}, ${duration(signed.ageSeconds)} old, is ${verb}. ${newer}` : `No block is ${verb} yet.`}</p>`
}

function evidencePart({ name, recentFindings }: ChainStatus): Html {
  return html`<h3>Latest evidence</h3>
<p class="dim">Check a file with <code>verirpc evidence verify FILE</code></p>
${timeline(`evidence ${name}`, recentFindings, ({ upstream, kind, check, difference, file }) => html`<b>${upstream}</b>, ${kind}: ${difference ?? `failed the ${check} check`} <code>${file}</code>`)}`
}
