// OpenTelemetry spans: one for a call, and one under it for each query to an upstream. Its own variables set it up.
import type { IncomingHttpHeaders } from 'node:http'
import { defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode, type Tracer, trace } from '@opentelemetry/api'
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core'
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources'
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { ConfigError } from '../config/config-error.ts'
import { waitAtMost } from '../runtime/request.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { VERSION } from '../runtime/version.ts'
import type { Explanation } from './explain.ts'

/** The longest that a collector may hold up a shutdown. */
const FLUSH_MS = 2000
const WARN_MS = 60_000

export interface Tracing {
  /** Undefined for a call that is not sampled. The result ends its span. */
  start(chain: string, method: string, headers: IncomingHttpHeaders): EndSpan | undefined
  close(): Promise<unknown>
}

export type EndSpan = (explanation: Explanation, outcome: string, key: string | undefined) => void

export async function startTracing(log: Logger): Promise<Tracing> {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: forTraces, OTEL_EXPORTER_OTLP_PROTOCOL: forAll } = process.env
  const protocol = (forTraces || forAll || 'http/protobuf').toLowerCase()
  if (protocol !== 'http/protobuf' && protocol !== 'http/json') {
    const path = [forTraces ? 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL' : 'OTEL_EXPORTER_OTLP_PROTOCOL']
    throw new ConfigError('environment', [
      { path, message: "expected http/protobuf or http/json, on the collector's port 4318" },
    ])
  }
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'))
  const own = resourceFromAttributes({ 'service.name': 'verirpc', 'service.version': VERSION })
  const provider = new BasicTracerProvider({
    resource: own.merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  })
  let warnedAt = Number.NEGATIVE_INFINITY
  // Its error may hold the collector's URL, with a key.
  setGlobalErrorHandler(() => {
    if (performance.now() - warnedAt < WARN_MS) return
    warnedAt = performance.now()
    log.warn('spans could not be sent to the OpenTelemetry collector')
  })
  const tracer = provider.getTracer('verirpc', VERSION)
  return {
    start: (...args: Parameters<Tracing['start']>) => startSpan(tracer, ...args),
    close: () =>
      waitAtMost(
        provider.shutdown().catch(() => {}),
        FLUSH_MS,
      ),
  }
}

function startSpan(tracer: Tracer, chain: string, method: string, headers: IncomingHttpHeaders): EndSpan | undefined {
  const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, headers, defaultTextMapGetter)
  const startTime = Date.now()
  const attributes = { 'rpc.system': 'jsonrpc', 'rpc.method': method, 'verirpc.chain': chain }
  const span = tracer.startSpan(method, { kind: SpanKind.SERVER, startTime, attributes }, parent)
  if (!span.isRecording()) return undefined
  return (
    { requestId, basis, block, votedBy, ms, steps }: Explanation,
    outcome: string,
    key: string | undefined,
  ): void => {
    for (const { upstream, about, role, problem, calls, startMs, ms: took } of steps) {
      const attributes = {
        'verirpc.upstream': upstream,
        // Addresses and hashes would tell the collector what clients read.
        'verirpc.about': about.replace(/0x[\da-f]+/gi, '0x'),
        'verirpc.role': role,
        'verirpc.calls': calls,
      }
      const step = tracer.startSpan(
        `${role} ${upstream}`,
        { kind: SpanKind.CLIENT, startTime: startTime + startMs, attributes },
        trace.setSpan(parent, span),
      )
      if (problem) step.setStatus({ code: SpanStatusCode.ERROR, message: problem })
      step.end(startTime + startMs + took)
    }
    span.setAttributes({
      'verirpc.request_id': requestId,
      'verirpc.outcome': outcome,
      'verirpc.basis': basis,
      'verirpc.block.number': block?.number,
      'verirpc.block.hash': block?.hash,
      'verirpc.voted_by': votedBy && [...votedBy],
      'verirpc.key': key,
    })
    if (outcome === 'refused') span.setStatus({ code: SpanStatusCode.ERROR })
    span.end(startTime + ms)
  }
}
