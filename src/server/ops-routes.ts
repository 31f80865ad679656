import type { FastifyInstance, FastifyReply } from 'fastify'
import type { NodeClient } from '../node/host.ts'
import type { PrometheusMetrics } from '../node/metrics.ts'
import type { ChainStatus } from '../runtime/status.ts'
import type { AccessControl } from './access-control.ts'
import { describeRoutes, findChain, type RequestGuard } from './request-guard.ts'

/** The probes, the status as JSON, and the metrics. */
export function addOpsRoutes(server: FastifyInstance, guard: RequestGuard, { registry }: PrometheusMetrics): void {
  const { chains, access } = guard
  server.get('/healthz', async () => 'ok\n')
  server.get('/readyz', (_, reply) => sendReadiness(reply, chains, access))
  server.get<{ Params: { chain: string } }>('/readyz/:chain', ({ params }, reply) => {
    const chain = findChain(chains, params.chain)
    return chain ? sendReadiness(reply, [chain], access) : reply.code(404).send(`${describeRoutes(chains)}\n`)
  })
  server.get('/status', async () => ({ chains: chains.map((chain) => chain.status()) }))
  server.get('/metrics', async (_, reply) => reply.type(registry.contentType).send(await registry.metrics()))
}

/** Ready while any of `chains` is: one chain's outage must not take the others out of service. */
function sendReadiness(reply: FastifyReply, chains: readonly NodeClient[], access: AccessControl): FastifyReply {
  if (access.isClosing) return reply.code(503).send('shutting down\n')
  const states = chains.map((chain) => readinessOf(chain.status()))
  return reply.code(states.some(({ ready }) => ready) ? 200 : 503).send(states.map(({ line }) => `${line}\n`).join(''))
}

/** While observing, clients need only the one upstream, and no trouble of the others may take them out of service. */
function readinessOf({ name, ready, reason, observing }: ChainStatus): { ready: boolean; line: string } {
  if (!observing) return { ready, line: `${name}: ${reason ?? 'ready'}` }
  const { name: upstream, chainId, problem, condition, benched } = observing.upstream
  return {
    ready: chainId !== null && problem === null && !(condition.kind === 'spent' && benched),
    line: `${name}: observing, NOT VERIFIED; ${upstream} ${condition.detail}`,
  }
}
