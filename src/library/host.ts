import type { Host } from '../client.ts'
import { LoadShedder } from '../execution/load-shedder.ts'
import { MemoryCache } from '../runtime/cache.ts'
import type { Logger, Metrics } from '../runtime/telemetry.ts'
import { Budgets } from '../upstream/budget.ts'
import type { Network } from '../upstream/transports/network.ts'
import { transportsOn } from '../upstream/transports/open-transport.ts'
import { finishingSends } from './finish-sends.ts'

const ignore = (): void => {}
const SERIES = { inc: ignore, observe: ignore, set: ignore } as const
const NO_METRICS: Metrics = {
  upstreamCalls: SERIES,
  upstreamBytes: SERIES,
  upstreamMethodBytes: SERIES,
  upstreamUnits: SERIES,
  upstreamCost: SERIES,
  upstreamDenials: SERIES,
  upstreamDuration: SERIES,
  failedChecks: SERIES,
  dissents: SERIES,
  reorgs: SERIES,
  reorgDepth: SERIES,
  unknownForms: SERIES,
  evmCalls: SERIES,
  filters: SERIES,
  cacheLookups: () => ({ count: 0 }),
}

/** Around the one chain of a library's client. It has no metrics, and sheds no load: all requests are the app's own. */
export function hostOn(network: Network, cacheSize: number, log: Logger): Host {
  const none = (): number => 0
  const { openTransport, openBeacon } = transportsOn(network)
  return {
    openTransport: (...args: Parameters<typeof openTransport>) => finishingSends(openTransport(...args)),
    openBeacon,
    log,
    metrics: NO_METRICS,
    cache: new MemoryCache(cacheSize, NO_METRICS),
    budgets: new Budgets(log),
    loadShedder: new LoadShedder(none, none),
    chainNamed(): never {
      throw new Error('the options allow no parent chain')
    },
  }
}
