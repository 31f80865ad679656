// The page that a browser gets at an RPC URL, or on the ops port. It loads nothing else.
import { createHash } from 'node:crypto'
import type { FastifyReply } from 'fastify'
import type { NodeClient } from '../../node/host.ts'
import { withDeadline } from '../../runtime/request.ts'
import { VERSION } from '../../runtime/version.ts'
import type { RequestGuard, RpcRequest } from '../request-guard.ts'
import { REQUEST_ID_HEADER } from '../request-id.ts'
import { chainSection } from './chain-section.ts'
import { Html, html } from './html.ts'
import { REFRESH_MS, SCRIPT } from './script.ts'
import { STYLE } from './style.ts'

/** How long the page waits for the poll that it has caused. */
const POLL_WAIT_MS = 1000
const SCRIPT_HASH: string = createHash('sha256').update(SCRIPT).digest('base64')
const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${SCRIPT_HASH}'; connect-src 'self'; img-src data:; frame-ancestors 'none'`,
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
} as const

interface PageOptions {
  readonly guard: RequestGuard
  /** Undefined if the RPC port is where the page was opened. */
  readonly rpcUrl: string | undefined
  /** False on an RPC port whose operator has moved the status to another. */
  readonly showsStatus: boolean
}

export async function sendPage(
  request: RpcRequest,
  reply: FastifyReply,
  { guard, rpcUrl, showsStatus }: PageOptions,
): Promise<FastifyReply> {
  const named = request.params.chain ? guard.checkChain(request, reply) : undefined
  if (reply.sent) return reply
  const chains = named ? [named] : guard.chains
  const hasKeys = guard.access.config.apiKeys.length > 0
  const base = rpcUrl?.replace(/\/$/, '') ?? originOf(request)
  const urlBox = ({ config }: NodeClient): Html => {
    const path = `${hasKeys ? '/key/YOUR_KEY' : ''}/${config.name}`
    return html`<div class="url"><code data-path="${path}">${base + path}</code><button type="button" aria-live="polite">Copy</button></div>
${hasKeys && html`<p class="dim">Put the key that you were given in place of YOUR_KEY.</p>`}`
  }
  const [route = ''] = request.url.split('?')
  // Its depth and not the route itself, which may hold a key.
  const depth = route.split('/').length - 1
  const root = `./${'../'.repeat(depth - 1)}`
  const content = showsStatus
    ? html`${await Promise.all(chains.map((chain) => sectionOf(chain, guard, urlBox(chain))))}
<footer><a href="${root}status">JSON</a> · <a href="${root}metrics">Metrics</a></footer>`
    : html`<p>This is a JSON-RPC endpoint that checks its providers' answers. Add it to a wallet or an app as the RPC URL.</p>
${chains.map((chain) => html`<h2>${chain.config.name}</h2>${chain.config.observe && html`<p class="bad">It is in observing mode, so its answers are not verified.</p>`}${urlBox(chain)}`)}
<p>Its status page is on another port, which its operator has set as <code>server.opsPort</code>.</p>`
  const page = html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>verirpc</title><link rel="icon" href="data:,"><noscript><meta http-equiv="refresh" content="10"></noscript><style>${new Html(STYLE)}</style></head>
<body><main ${!rpcUrl && html`data-depth="${depth}"`}><h1>verirpc <small>${VERSION}</small></h1>
${content}</main>
<script>${new Html(SCRIPT)}</script></body></html>`
  return reply.headers(HEADERS).header(REQUEST_ID_HEADER, request.id).send(page.text)
}

/** An open page keeps the chain polled, or it would show an idle chain's state of a minute ago. */
async function sectionOf(chain: NodeClient, { access }: RequestGuard, urlBox: Html): Promise<Html> {
  await withDeadline(POLL_WAIT_MS, (request) => chain.consensus.head.refresh(0.75 * REFRESH_MS, request))
  const lastHour = new Map(
    [...chain.upstreams.all, ...chain.beacons].map(({ name, health }) => [name, health.history.lastHour()]),
  )
  return chainSection({ status: chain.status(), config: chain.config, isClosing: access.isClosing, lastHour, urlBox })
}

/** These headers change only what their own sender is shown, so they need no trusted proxy. */
function originOf({ headers, protocol, host }: RpcRequest): string {
  const first = (name: string): string | undefined => headers[name]?.toString().split(',')[0]?.trim()
  return `${first('x-forwarded-proto') === 'https' ? 'https' : protocol}://${first('x-forwarded-host') ?? host}`
}
