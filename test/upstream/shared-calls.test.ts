// Early and batched calls outlive the query that waits for them, which must still tell whose fault a delay was.
import { expect, onTestFinished, test } from 'vitest'
import type { UpstreamConfig } from '../../src/config/config.ts'
import { fetchPart } from '../../src/execution/fetch-part.ts'
import { createLogger } from '../../src/node/logger.ts'
import { PrometheusMetrics } from '../../src/node/metrics.ts'
import { CallFailure } from '../../src/upstream/failure.ts'
import { Upstream, type UpstreamQuery } from '../../src/upstream/upstream.ts'
import { hashOf } from '../support/chain.ts'

const about = { topic: 'body', description: 'a block', block: 1 } as const

const queries: Record<string, (upstream: Upstream, request: AbortSignal) => UpstreamQuery<unknown>> = {
  early: (upstream, request) => ({
    ...about,
    earlyCalls: new Map([[upstream, upstream.callEarly({ method: 'test_ask', params: [] }, about, request)]]),
    run: (send) => fetchPart(send, 'body', { number: 1, hash: hashOf('block') }, (reply) => reply),
  }),
  batched: () => ({ ...about, run: (send) => Promise.all([send.batched('test_ask'), send.batched('test_ask')]) }),
}

test.each([
  ['early', 'was sent', 1],
  ['early', 'waited for a slot', 0],
  ['batched', 'was sent', 1],
  ['batched', 'waited for a slot', 0],
])('an unanswered %s call that %s counts as %d failures', async (kind, fate, failures) => {
  const hang = (...args: unknown[]) =>
    new Promise<never>((_, reject) =>
      (args.at(-1) as AbortSignal).addEventListener('abort', () => reject(new CallFailure('timeout'))),
    )
  const upstream = new Upstream(
    { name: 'a', maxConcurrency: 1, batchSize: 10 } as UpstreamConfig,
    'test',
    { send: hang, sendBatch: hang, close: async () => {} },
    { log: createLogger('silent'), metrics: new PrometheusMetrics() },
  )
  const request = new AbortController()
  onTestFinished(() => request.abort())
  if (fate !== 'was sent')
    upstream.client.send({ method: 'test_hold', params: [] }, 'prompt', request.signal).catch(() => {})
  const query = queries[kind]?.(upstream, request.signal) as UpstreamQuery<unknown>
  await upstream.ask(query, { signal: AbortSignal.timeout(10), lane: 'data' })
  expect(upstream.status(1).failedCalls).toBe(failures)
})
