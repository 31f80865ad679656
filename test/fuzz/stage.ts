import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { onTestFinished } from 'vitest'
import { serve } from '../../src/commands/serve.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import type { ChainStatus } from '../../src/runtime/status.ts'
import { type Call, FakeNode, FakeProvider } from '../support/provider.ts'
import { chainOver, configOf, type Json } from '../support/proxy.ts'
import {
  type ByteChange,
  byteChange,
  changedBytes,
  changedJson,
  changedText,
  type JsonChange,
  jsonChanges,
} from './changes.ts'
import { ethereumMethods, type Scene } from './scenes.ts'

export type Lie =
  | { result: readonly JsonChange[] }
  | { envelope: readonly JsonChange[] }
  | { error: readonly JsonChange[]; status: number }
  | { bytes: ByteChange }

export const anyLie: fc.Arbitrary<Lie> = fc.oneof(
  { weight: 12, arbitrary: fc.record({ result: jsonChanges }) },
  fc.record({ envelope: jsonChanges }),
  fc.record({ error: jsonChanges, status: fc.constantFrom(200, 200, 400, 500) }),
  { weight: 2, arbitrary: fc.record({ bytes: byteChange }) },
)

interface Play {
  scene: Scene
  lie?: Lie
  /** How many providers tell it, from the one that is asked first. */
  liars: number
  timeout: string
  /** Where to keep evidence, if at all. */
  dir?: string
}

export function startStage() {
  const providers: FakeProvider[] = []
  onTestFinished(async () => void (await Promise.all(providers.map((provider) => provider.close()))))

  return async function play({ scene, lie, liars, timeout, dir }: Play) {
    const node = new FakeNode(scene.chain, { finalityDepth: 10 })
    Object.assign(node.methods, ethereumMethods)
    while (providers.length < 3) providers.push(await FakeProvider.start(node))
    /** Replies of the scene's source that the liars sent, and those of them that were not the honest ones. */
    const sent = { asked: 0, changed: 0 }
    for (const [index, provider] of providers.entries()) {
      provider.onRequest = async ({ body }) => {
        const request = JSON.parse(body)
        const honest = await answer(node, request)
        const text = JSON.stringify(honest)
        if (index >= liars || ![request].flat().some((call) => sourceOf(call) === scene.source)) return { body: text }
        const reply = lie ? tell(lie, honest) : { body: text }
        sent.asked++
        if (reply.body.toString() !== text) sent.changed++
        return reply
      }
    }
    return { ...(await askNewProxy(providers, scene, timeout, dir)), sent, node }
  }
}

async function askNewProxy(providers: FakeProvider[], scene: Scene, timeout: string, dir?: string) {
  const [method, ...params] = scene.request
  const upstreams = providers.map(({ url }, index) => ({ url, operator: `o${index}`, priority: 2 - index }))
  const config = configOf({
    ...(dir && { evidence: { dir } }),
    chains: [chainOver(upstreams, { timeout, pollInterval: '100ms', logs: { provenRange: 4 }, ...scene.settings })],
  })
  const log: Json[] = []
  const logger = createLogger('warn', { write: (line) => log.push(JSON.parse(line)) })
  const proxy = await serve(config, { log: logger, metrics: new PrometheusMetrics() })
  try {
    // Until the first upstream has been heard from, another would be asked in its place.
    while (!(await hasHeardAll(proxy.opsUrl))) await sleep(2)
    const response = await fetch(proxy.url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    })
    const { result, error }: Json = await response.json()
    return { result, error, assurance: response.headers.get('x-verirpc-assurance'), log }
  } finally {
    await proxy.close()
  }
}

async function hasHeardAll(opsUrl: string): Promise<boolean> {
  const { chains } = (await (await fetch(`${opsUrl}/status`)).json()) as { chains: [ChainStatus] }
  return chains[0].upstreams.every(({ answering, problem }) => answering || problem !== null)
}

function sourceOf({ method, params: [id, isFull] }: Call): string {
  if (method !== 'eth_getBlockByHash' && method !== 'eth_getBlockByNumber') return method
  return isFull ? 'body' : String(id).startsWith('0x') ? 'header' : 'tip'
}

function answer(node: FakeNode, request: Json): Promise<Json> {
  if (Array.isArray(request)) return Promise.all(request.map((call) => answer(node, call)))
  const envelope = { jsonrpc: '2.0', id: request.id }
  return node.request(request.method, request.params).then(
    (result) => ({ ...envelope, result }),
    ({ code, message }) => ({ ...envelope, error: { code, message } }),
  )
}

function tell(lie: Lie, honest: Json): { body: string | Buffer; status?: number } {
  if ('bytes' in lie) return { body: changedBytes(Buffer.from(JSON.stringify(honest)), lie.bytes) }
  const tellOne = ({ result, ...envelope }: Json): string => {
    if ('error' in lie) {
      const error = changedJson({ code: 3, message: 'execution reverted', data: '0x4e487b71' }, lie.error)
      return JSON.stringify({ ...envelope, error })
    }
    // The result goes in last, so that the changes to an envelope are not all spent inside it.
    const outer = changedText({ ...envelope, result: '<result>' }, 'envelope' in lie ? lie.envelope : [])
    return outer.replaceAll('"<result>"', () => changedText(result, 'result' in lie ? lie.result : []))
  }
  const body = Array.isArray(honest) ? `[${honest.map(tellOne)}]` : tellOne(honest)
  return 'status' in lie ? { body, status: lie.status } : { body }
}
