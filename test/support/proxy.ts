import { onTestFinished, vi } from 'vitest'
import { serve } from '../../src/commands/serve.ts'
import { parseConfig } from '../../src/config/resolve.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import type { ChainStatus } from '../../src/runtime/status.ts'
import { FAMILY_NAMES } from '../../src/verify/families/index.ts'

// biome-ignore lint/suspicious/noExplicitAny: tests look into replies of every shape
export type Json = any

export interface Reply {
  result?: Json
  error?: { code: number; message: string; data?: Json }
  assurance: string | null
  basis: string | null
  status: number
}

export type TestProxy = Awaited<ReturnType<typeof startProxy>>

/** Names the upstreams a, b, c..., each its own operator unless it says otherwise. */
export function chainOver(
  upstreams: readonly { url: string; operator?: string | undefined; priority?: number }[],
  settings: object = {},
) {
  const named = upstreams.map(({ url, operator, priority }, index) => ({
    name: 'abcdefgh'[index],
    url,
    operator,
    priority,
  }))
  return { pollInterval: '25ms', timeout: '3s', ...settings, upstreams: named }
}

export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 20_000, interval: 20 })
}

export function configOf(written: { chains: object[]; server?: object }) {
  const tree = JSON.parse(JSON.stringify({ ...written, server: { port: 0, ...written.server } }), asText)
  return parseConfig(tree, 'test', FAMILY_NAMES)
}

export async function startProxy(settings: {
  chains: object[]
  server?: object
  cache?: object
  evidence?: object
  attest?: object
  archive?: object
  state?: object
  log?: { level: string }
}) {
  const log: Json[] = []
  const logger = createLogger(settings.log?.level === 'debug' ? 'debug' : 'info', {
    write: (line) => log.push(JSON.parse(line)),
  })
  const { url, opsUrl, close, reload } = await serve(configOf(settings), {
    log: logger,
    metrics: new PrometheusMetrics(),
  })
  onTestFinished(close)

  const post = (body: unknown, path = '/', headers = {}) =>
    fetch(url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    })
  const call = async (method: string, ...params: unknown[]): Promise<Reply> => {
    const response = await post({ jsonrpc: '2.0', id: 1, method, params })
    const { result, error }: Json = await response.json()
    const reply = { result, error, assurance: response.headers.get('x-verirpc-assurance'), status: response.status }
    // Not enumerable, so that a test about something else can compare the whole reply.
    return Object.defineProperty(reply as Reply, 'basis', { value: response.headers.get('x-verirpc-basis') })
  }
  const result = async (method: string, ...params: unknown[]): Promise<Json> => {
    const reply = await call(method, ...params)
    if (reply.error) throw new Error(`${method}: ${reply.error.message}`)
    return reply.result
  }
  const get = (path: string) => fetch(opsUrl + path)
  const status = async (): Promise<ChainStatus> => ((await (await get('/status')).json()) as Json).chains[0]
  const until = (what: string, holds: (status: ChainStatus) => boolean) =>
    eventually(async () => {
      const now = await status()
      if (!holds(now)) throw new Error(`the proxy is not ${what}: ${JSON.stringify(now)}`)
      return now
    })
  return {
    url,
    opsUrl,
    close,
    reload: (next: typeof settings) => reload(configOf(next)),
    log,
    post,
    call,
    result,
    get,
    page: async () => (await fetch(opsUrl, { headers: { accept: 'text/html' } })).text(),
    /** The sum of the series of `verirpc_<name>` that have these labels. */
    async metric(name: string, labels: Record<string, string> = {}) {
      const lines = (await (await get('/metrics')).text())
        .split('\n')
        .filter((line) => new RegExp(`^verirpc_${name}[{ ]`).test(line))
      const hasLabels = (line: string) =>
        Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`))
      return lines.filter(hasLabels).reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
    },
    status,
    until,
    ready: () => until('ready', ({ ready }) => ready),
    unready: () => until('unready', ({ ready }) => !ready),
    reaches: (hash: string) => until(`at ${hash}`, ({ ready, head }) => ready && head?.hash === hash),
    /** As `upstream method`, each once. */
    dissents: () => [
      ...new Set(log.filter(({ method }) => method).map(({ upstream, method }) => `${upstream} ${method}`)),
    ],
    /** As `upstream check`, each once. */
    lies: () => [...new Set(log.filter(({ check }) => check).map(({ upstream, check }) => `${upstream} ${check}`))],
  }
}

/** A configuration file's values are all read as text. */
function asText(_: string, value: unknown): unknown {
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value
}
