import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client, hex } from './rig/client.ts'
import { percentile, report } from './rig/figures.ts'
import { FIRST } from './rig/long-chain.ts'
import { BASELINE_COMMIT, buildBaseline } from './rig/release.ts'
import { configFile, ROOT, type Server, startProviders, startProxy } from './rig/rig.ts'
import { templates } from './rig/templates.ts'

const BLOCKS = 1000
const LANES = 16
const PROBE_MS = 5
const IDLE_MS = 3000

interface Backfill {
  readonly blocksPerSecond: number
  /** Of a cached read. */
  readonly p99: { readonly idle: number; readonly busy: number }
  readonly peakMiB: number
  readonly upstreamBytes: number
}

/** The baseline runs first and last, since the machine's speed drifts. */
export async function benchBackfill(): Promise<void> {
  const [providers, baselineCli] = [await startProviders(BLOCKS + 100), buildBaseline()]
  const withWorkers = async (workers?: number): Promise<Backfill> =>
    backfill(await startProxy(configFile(providers, {}, { workers })))
  const released = async (): Promise<Backfill> => backfill(await startProxy(configFile(providers), [], baselineCli))
  const [first, usual, one, none, last] = [
    await released(),
    await withWorkers(),
    await withWorkers(1),
    await withWorkers(0),
    await released(),
  ]
  const baseline = (first.blocksPerSecond + last.blocksPerSecond) / 2
  const runs = { [BASELINE_COMMIT]: last, 'no worker': none, 'one worker': one, 'the default workers': usual }
  for (const [name, run] of Object.entries(runs)) {
    const [isUsual, { blocksPerSecond, p99, peakMiB }] = [run === usual, run]
    report({
      name: `A backfill with ${name}`,
      unit: 'blocks a second',
      ours: blocksPerSecond,
      baseline,
      by: 'ratio',
      ...(isUsual && { atLeast: 1.8 }),
    })
    report({
      name: '  a cached read during it, p99',
      unit: 'ms',
      ours: p99.busy,
      baseline: p99.idle,
      by: 'difference',
      ...(isUsual && { atMost: 3 }),
    })
    report({ name: '  peak resident memory', unit: 'MiB', ours: peakMiB, ...(run === one && { atMost: 256 }) })
  }
  const direct = (await templates()).usual.map(({ block, receipts }) => JSON.stringify([block, receipts]).length)
  report({
    name: "Bytes from all upstreams, against one provider's",
    unit: 'kB a block',
    ours: usual.upstreamBytes / BLOCKS / 1000,
    baseline: direct.reduce((sum, size) => sum + size) / direct.length / 1000,
    by: 'ratio',
    atMost: 1.1,
  })
  providers.stop()
}

/** An indexer takes every block with its transactions and receipts, as fast as it can, while a wallet polls. */
async function backfill(proxy: Server): Promise<Backfill> {
  const indexer = new Client(proxy.url)
  const wallet = fork(join(ROOT, 'bench/rig/probe.mjs'), [proxy.url, `${PROBE_MS}`], { execArgv: [] })
  const probeDuring = async (work: Promise<unknown>): Promise<number[]> => {
    await work
    wallet.send({})
    return (await once(wallet, 'message'))[0]
  }
  let next = FIRST
  const lane = async (): Promise<void> => {
    while (next < FIRST + BLOCKS) {
      const number = hex(next++)
      await Promise.all([
        indexer.call('eth_getBlockByNumber', number, true),
        indexer.call('eth_getBlockReceipts', number),
      ])
    }
  }
  await probeDuring(sleep(3000))
  const idle = await probeDuring(sleep(IDLE_MS))
  const start = performance.now()
  const busy = await probeDuring(Promise.all(Array.from({ length: LANES }, lane)))
  const blocksPerSecond = (1000 * BLOCKS) / (performance.now() - start)
  const { peakMiB } = await proxy.usage()
  const metrics = await (await fetch(`${proxy.url}/metrics`)).text()
  const received = [...metrics.matchAll(/^verirpc_upstream_received_bytes_total\S* (\d+)$/gm)]
  wallet.kill()
  await Promise.all([indexer.close(), proxy.stop()])
  return {
    blocksPerSecond,
    p99: { idle: percentile(idle, 0.99), busy: percentile(busy, 0.99) },
    peakMiB,
    upstreamBytes: received.reduce((sum, [, bytes]) => sum + Number(bytes), 0),
  }
}
