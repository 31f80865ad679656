import type { ChainConfig, Config } from '../../config/config.ts'
import { createClients, type NodeClient } from '../../node/host.ts'
import { createLogger } from '../../node/logger.ts'
import { PrometheusMetrics } from '../../node/metrics.ts'
import { sleep } from '../../runtime/async.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { AnchorStatus, UpstreamStatus } from '../../runtime/status.ts'

/** Time enough to bootstrap and catch up, as a multiple of `timeout`. */
const TIMEOUTS = 3
const POLL_MS = 100

/** Runs the anchor as the proxy would at its first start, and a rollup's parent chain beside it. */
export async function checkAnchor(
  config: Config,
  chain: ChainConfig,
  signal: AbortSignal,
): Promise<AnchorStatus | null> {
  if (!chain.anchor) return null
  const chains = [chain, ...config.chains.filter(({ name }) => name === chain.anchor?.parent)]
  const clients = createClients(
    { ...config, chains },
    { log: createLogger('silent'), metrics: new PrometheusMetrics() },
  )
  const status = (): AnchorStatus | null => (clients[0] as NodeClient).status().anchor
  const wasTried = ({ answering, problem }: UpstreamStatus): boolean => answering || !!problem
  const isDone = (anchor: AnchorStatus | null): boolean =>
    !!anchor &&
    anchor.beacons.every(wasTried) &&
    (anchor.up || (anchor.kind === 'beacon' && anchor.beacons.every(({ problem }) => problem)))
  const watch = async (request: RequestContext): Promise<AnchorStatus | null> => {
    while (!isDone(status()) && !request.aborted) await sleep(POLL_MS, request.signal)
    return status()
  }
  for (const client of clients) client.start()
  return withDeadline(TIMEOUTS * chain.timeout, watch, signal).finally(() =>
    Promise.all(clients.map((client) => client.close())),
  )
}

export function anchorFindings(anchor: AnchorStatus | null): string[] {
  if (anchor?.problem) return [`no block has the basis consensus: ${anchor.problem}`]
  return anchor?.beacons.flatMap(({ name, problem }) => (problem ? `${name} ${problem}. Mend or replace it` : [])) ?? []
}
