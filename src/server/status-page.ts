import escapeHtml from 'escape-html'
import type { AnchorStatus, ChainStatus, Finding, UpstreamStatus } from '../runtime/status.ts'
import { VERSION } from '../runtime/version.ts'

/** The Content-Security-Policy of the status page, which has no script and loads nothing. */
export const PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"

const STYLE = `
:root { color-scheme: light dark; --line: #8884; --good: #18864b; --warn: #b26a00; --bad: #d03232 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h1, h2, h3, p { margin: .5rem 0 } h3 { font-size: 1rem; margin-top: 1rem }
section { border: 1px solid var(--line); border-radius: 8px; padding: .5rem 1.25rem 1rem; margin: 1.25rem 0; overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .3rem 1rem .3rem 0; border-top: 1px solid var(--line) }
th, small, .dim { opacity: .7; font-weight: normal } small { font-size: .8rem }
code { background: #8882; padding: .15rem .4rem; border-radius: 4px; user-select: all }
.good { color: var(--good) } .warn { color: var(--warn) } .bad { color: var(--bad) }
.wrap { overflow-wrap: anywhere }
h2 b { font-size: .9rem; margin-left: .5rem }`

/** Text that is HTML already. Everything else that goes into a template is escaped. */
class Html {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

function html(parts: TemplateStringsArray, ...values: unknown[]): Html {
  const write = (value: unknown): string => {
    if (value instanceof Html) return value.text
    return Array.isArray(value) ? value.map(write).join('') : escapeHtml(String(value ?? ''))
  }
  return new Html(parts.map((part, index) => part + write(values[index])).join(''))
}

/** `rpcUrl` is what a wallet should use, before the chain's name. */
export function statusPage(chains: readonly ChainStatus[], rpcUrl: string): string {
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="refresh" content="10"><title>verirpc</title><style>${new Html(STYLE)}</style>
<h1>verirpc <small>${VERSION}</small></h1>
${chains.map((chain) => chainSection(chain, rpcUrl))}
<p class="dim"><a href="/status">JSON</a> · <a href="/metrics">Metrics</a> · Refreshes every 10 seconds</p></html>`.text
}

function chainSection(chain: ChainStatus, rpcUrl: string): Html {
  const { name, chainId, family, head, finalized, quorum, operators, reason, upstreams, recentLies } = chain
  const finality = finalized && `Finalized ${count(finalized.number)}. `
  const heads = head && html`Head ${count(head.number)}, ${count(head.ageSeconds)} s old. ${finality}`
  const blockOf = (block: unknown): unknown => (typeof block === 'number' ? count(block) : block)
  const lieRows = recentLies.map(({ time, upstream, block, check }) => [timeOf(time), upstream, blockOf(block), check])
  return html`<section>
<h2>${name} <small>${chainId && `chain ${chainId}, ${family}`}</small> ${readinessBadge(chain)}</h2>
${reason && html`<p class="bad">${reason}</p>`}
${formWarnings(chain)}
<p>RPC URL for your wallet: <code>${rpcUrl}/${name}</code></p>
<p>${heads}${chain.minBasis === 'quorum' ? `${quorum} of ${operators} operators must agree.` : ''}</p>
${table(['Upstream', 'Operator', 'Standing', 'Lag', 'Latency', 'Failed calls', 'Lies'], upstreams.map(upstreamRow))}
${chain.anchor && anchorSection(chain.anchor, chain.minBasis)}
<h3>Recent lies</h3>
${lieRows.length > 0 ? table(['Time (UTC)', 'Upstream', 'Block', 'Failed check'], lieRows) : html`<p class="dim">None caught.</p>`}
${chain.recentFindings.length > 0 ? findingsSection(chain.recentFindings) : ''}
</section>`
}

function anchorSection({ kind, problem, signed, beacons }: AnchorStatus, minBasis: ChainStatus['minBasis']): Html {
  const verb = kind === 'beacon' ? 'signed by the sync committee' : 'settled on the parent chain'
  const newer = minBasis === 'consensus' ? 'Newer blocks are not served.' : 'Newer blocks rest on the quorum.'
  const rows = beacons.map((each) => [each.name, healthCell(each), count(each.failedCalls), count(each.failedChecks)])
  return html`<h3>Consensus</h3>
${problem && html`<p class="warn wrap">The anchor is failing: ${problem}.</p>`}
<p>${signed && `Block ${count(signed.number)}, ${count(signed.ageSeconds)} s old, is ${verb}. `}${newer}</p>
${rows.length > 0 ? table(['Beacon', 'Standing', 'Failed calls', 'Lies'], rows) : ''}`
}

function formWarnings({ unknownForms, unknownFork }: ChainStatus): Html {
  const forms = unknownForms.map(({ form, block, outcome, advice }) => {
    const [style, fate] = outcome === 'voted' ? ['warn', 'voted on'] : ['bad', 'refused']
    return html`<p class="${style}">Block ${block} has ${form}, which verirpc does not know, so it is ${fate}. ${advice}.</p>`
  })
  const fork =
    unknownFork &&
    html`<p class="warn">A fork that this release does not list begins at ${timeOf(unknownFork.time)} UTC. ${unknownFork.advice}.</p>`
  return html`${forms}${fork}`
}

function findingsSection(findings: readonly Finding[]): Html {
  const rows = findings.map(({ time, upstream, kind, check, difference, file }) => [
    timeOf(time),
    upstream,
    kind,
    html`<span class="wrap">${difference ?? `failed the ${check} check`}<br><code>${file}</code></span>`,
  ])
  return html`<h3>Latest evidence</h3>
${table(['Time (UTC)', 'Upstream', 'Kind', 'Finding and file'], rows)}
<p class="dim">Check one with <code>verirpc evidence verify FILE</code></p>`
}

function readinessBadge({ ready, halted, spareOperators, anchor }: ChainStatus): Html {
  if (!ready) return html`<b class="bad">● ${halted ? 'Halted' : 'Not ready'}</b>`
  if (anchor && !anchor.up) return html`<b class="warn">● Ready, on the quorum's word alone</b>`
  return spareOperators > 0
    ? html`<b class="good">● Ready</b>`
    : html`<b class="warn">● Ready, with no operator to spare</b>`
}

function upstreamRow(upstream: UpstreamStatus): unknown[] {
  const { name, operator, lag, latencyMs, failedCalls, failedChecks } = upstream
  const latency = latencyMs === null ? '' : `${latencyMs} ms`
  return [name, operator, healthCell(upstream), lag, latency, count(failedCalls), count(failedChecks)]
}

function healthCell({ problem, failedChecks, benched, answering }: UpstreamStatus): Html {
  if (problem) return html`<span class="bad">${problem}</span>`
  if (failedChecks > 0) return html`<span class="bad">caught lying</span>`
  if (!answering) return html`<span class="dim">has not answered</span>`
  return benched ? html`<span class="warn">benched</span>` : html`<span class="good">answering</span>`
}

function table(headings: readonly string[], rows: readonly unknown[][]): Html {
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)
  return html`<table><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr>${body}</table>`
}

function timeOf(iso: string): string {
  return iso.slice(0, 19).replace('T', ' ')
}

function count(value: number): string {
  return value.toLocaleString('en-US')
}
