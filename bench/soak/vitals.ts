// The proxy's memory and handles over time, and whether they grow.
import type { Server } from '../rig/rig.ts'
import { CACHE_BYTES } from './settings.ts'

export interface Vitals {
  readonly seconds: number
  readonly cpuMs: number
  /** Heap and buffers, after a full collection. */
  readonly liveMiB: number
  /** Sockets, timers and the like that keep the event loop busy. */
  readonly handles: number
  /** Idle sockets too, which `handles` leaves out. Known on Linux only. */
  readonly descriptors: number | undefined
  readonly isCacheFull: boolean
  readonly reorgs: number
  /** Connections, subscriptions and filters. */
  readonly clients: number
}

export interface Trend {
  readonly name: string
  readonly early: number
  readonly late: number
  readonly allowed: number
}

export const SAMPLE_MS = 2000
/** At 4 blocks a second, the proxy's window of recent headers takes this long to fill. */
export const WARM_UP_SECONDS: number = 18 * 60
const FEWEST_SAMPLES = 24
/** Idle connections to the upstreams come and go by the dozen. Over ten minutes, one lost in each spell still shows. */
const MEASURES = [
  { name: 'live memory, MiB', key: 'liveMiB', allowed: 2 },
  { name: 'handles', key: 'handles', allowed: 30 },
  { name: 'file descriptors', key: 'descriptors', allowed: 30 },
] as const

export async function readVitals(proxy: Server, seconds: number): Promise<Vitals> {
  const { cpuMs, liveMiB, handles } = await proxy.usage()
  const metrics = await (await fetch(`${proxy.url}/metrics`)).text()
  const read = (name: string): number => Number(new RegExp(`^verirpc_${name}\\b\\S* (\\S+)$`, 'm').exec(metrics)?.[1])
  return {
    ...{ seconds, cpuMs, liveMiB, handles },
    descriptors: read('process_open_fds') || undefined,
    isCacheFull: read('cache_size_bytes') > 0.95 * CACHE_BYTES,
    reorgs: read('reorgs_total'),
    clients: read('websocket_connections') + read('subscriptions') + read('filters'),
  }
}

/**
 * Compares the first and the last third of the samples after the warm-up. Work in flight only ever adds, and a leak
 * lifts the floor, so each third counts by its least. Empty if there are too few samples.
 */
export function trendsIn(samples: readonly Vitals[]): Trend[] {
  const first = samples.findIndex(({ seconds, isCacheFull }) => isCacheFull && seconds >= WARM_UP_SECONDS)
  const settled = first < 0 ? [] : samples.slice(first)
  if (settled.length < FEWEST_SAMPLES) return []
  const third = Math.floor(settled.length / 3)
  return MEASURES.flatMap(({ name, key, allowed }) => {
    const values = settled.flatMap((sample) => sample[key] ?? [])
    const [early, late] = [Math.min(...values.slice(0, third)), Math.min(...values.slice(-third))]
    return values.length > 0 ? { name, early, late, allowed } : []
  })
}

export function hasGrown({ early, late, allowed }: Trend): boolean {
  return late - early > allowed
}
