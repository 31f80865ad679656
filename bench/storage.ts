import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pMap from 'p-map'
import { fromHex } from '../src/runtime/bytes.ts'
import { logMatcher } from '../src/verify/log-filter.ts'
import { BUCKET, startRelay, startS3, variablesOf } from '../test/deploy/s3-server.ts'
import { startValkey } from '../test/deploy/valkey-server.ts'
import { bodyOf, Client, hex } from './rig/client.ts'
import { median, report, timed } from './rig/figures.ts'
import { FIRST, RARE_EVERY } from './rig/long-chain.ts'
import {
  configFile,
  type Program,
  type Providers,
  SCRATCH,
  startProgram,
  startProviders,
  startProxy,
} from './rig/rig.ts'
import { RARE_TOPIC, templates } from './rig/templates.ts'

const BLOCKS: number = Number(process.env.BENCH_BLOCKS ?? 10_000)
const SAMPLE = 1000
const DISTANCE_MS = 50
const BUCKET_DISTANCE_MS = 20
const BUCKET_RUNS = 5
const PROVEN_RANGE = 128
const REPLICAS = 5
const SHARED_BLOCKS = 100

export async function benchStorage(): Promise<void> {
  const providers = await startProviders(BLOCKS + 10)
  const dir = join(SCRATCH, 'archive')
  await sync(providers, dir)
  await sparseLogs(providers, dir)
  await sparseLogsInBucket(providers, dir)
  await replicas(providers)
  providers.stop()
}

async function sync(providers: Providers, dir: string): Promise<void> {
  const run = (folder: string, count: number): Promise<{ ms: number; peakMiB: number }> =>
    untilEnd(
      startProgram('dist/commands/cli.js', [
        '-c',
        configFile(providers),
        '--archive-dir',
        folder,
        'archive',
        'sync',
        '--from',
        `${FIRST}`,
        '--to',
        `${FIRST + count - 1}`,
      ]),
    )
  const alone = await untilEnd(
    startProgram('bench/rig/fetch-alone.mjs', [configFile(providers), `${FIRST}`, `${FIRST + SAMPLE - 1}`]),
  )
  const sample = await run(join(SCRATCH, 'sample'), SAMPLE)
  report({
    name: 'Sync',
    unit: 'blocks a second',
    ours: (1000 * SAMPLE) / sample.ms,
    baseline: (1000 * SAMPLE) / alone.ms,
    by: 'ratio',
    atLeast: 0.7,
  })
  const whole = await run(dir, BLOCKS)
  report({
    name: `Peak memory for ${BLOCKS} blocks, against ${SAMPLE}`,
    unit: 'MiB',
    ours: whole.peakMiB,
    baseline: sample.peakMiB,
    by: 'ratio',
  })

  const { usual } = await templates()
  const json =
    usual.reduce(
      (sum, { block, receipts }) => sum + JSON.stringify(block).length + JSON.stringify(receipts).length,
      0,
    ) / usual.length
  const files = readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.parquet'))
  const size = files.reduce((sum, name) => sum + statSync(join(dir, name)).size, 0) / BLOCKS
  report({
    name: 'Size on disk',
    unit: 'kB a block',
    ours: size / 1000,
    baseline: json / 1000,
    by: 'ratio',
    atMost: 0.25,
  })
}

async function untilEnd({ child }: Program): Promise<{ ms: number; peakMiB: number }> {
  const start = performance.now()
  child.stdout?.resume()
  child.stderr?.resume()
  const [[{ peakMiB }], [code]] = await Promise.all([once(child, 'message'), once(child, 'exit')])
  assert.equal(code, 0)
  return { ms: performance.now() - start, peakMiB }
}

/** A bloom that says "maybe" costs a block's receipts on either side, so the filter decides the figure. */
async function sparseLogs(providers: Providers, dir: string): Promise<void> {
  const { usual, rareAddress: address } = await templates()
  await providers.delay(DISTANCE_MS, DISTANCE_MS, DISTANCE_MS)
  for (const topics of [[], [RARE_TOPIC]]) {
    const { mayMatchBloom } = logMatcher({ addresses: [address], topics: topics.map((topic) => [topic]) })
    const share = usual.filter(({ block }) => mayMatchBloom(fromHex(block.logsBloom))).length / usual.length
    const by = topics.length > 0 ? 'address and event' : 'address'
    report({
      name: `A sparse eth_getLogs over ${BLOCKS} blocks by ${by}, where ${(100 * share).toFixed(1)}% of blooms mislead`,
      unit: 'ms',
      ours: await search(configFile(providers, {}, { archive: { dir } }), { address, topics }, BLOCKS),
      baseline: await search(configFile(providers), { address, topics }, PROVEN_RANGE),
      by: 'speed-up',
      atLeast: 20,
    })
  }
}

/** The folder's files in SeaweedFS, behind a relay that holds each request back and counts what passes. */
async function sparseLogsInBucket(providers: Providers, dir: string): Promise<void> {
  Object.assign(process.env, variablesOf('reader'))
  const s3 = await startS3().catch(() => undefined)
  if (!s3) return console.log('The bucket was not measured: it needs weed, of SeaweedFS, on the path')
  const { endpoint, counts, stop } = await startRelay(s3.port, () => sleep(BUCKET_DISTANCE_MS))
  try {
    await s3.upload(dir, 'archive')
    const { rareAddress: address } = await templates()
    for (const topics of [[RARE_TOPIC], []]) {
      const timeWith = (archive: object): Promise<number> =>
        search(configFile(providers, {}, { archive }), { address, topics }, BLOCKS)
      const [folder, bucket]: [number[], number[]] = [[], []]
      Object.assign(counts, { requests: 0, bytes: 0 })
      for (let run = 0; run < BUCKET_RUNS; run++) {
        folder.push(await timeWith({ dir }))
        bucket.push(await timeWith({ url: `s3://${BUCKET}/archive`, endpoint }))
      }
      const by = topics.length > 0 ? 'address and event' : 'address'
      const name = `The search by ${by} in a bucket ${BUCKET_DISTANCE_MS} ms away, against the folder`
      report({ name, unit: 'ms', ours: median(bucket), baseline: median(folder), by: 'ratio', atMost: 3 })
      report({ name: '  Requests to the bucket', unit: 'a search', ours: counts.requests / BUCKET_RUNS })
      report({ name: '  Read from the bucket', unit: 'MB a search', ours: counts.bytes / BUCKET_RUNS / 1e6 })
    }
  } finally {
    stop()
    await s3.stop()
  }
}

/** From the first request of a new process. Without an archive, proving takes a request for each `provenRange`. */
async function search(config: string, filter: object, width: number): Promise<number> {
  const proxy = await startProxy(config)
  const client = new Client(proxy.url)
  let found = 0
  const ms = await timed(async () => {
    for (let from = FIRST; from < FIRST + BLOCKS; from += width) {
      const range = { fromBlock: hex(from), toBlock: hex(Math.min(FIRST + BLOCKS, from + width) - 1) }
      const { bytes, assurance } = await client.post(bodyOf(['eth_getLogs', { ...filter, ...range }]))
      assert.equal(assurance, 'proven', bytes.toString())
      found += JSON.parse(bytes.toString()).result.length
    }
  })
  assert.equal(found, Math.round(BLOCKS / RARE_EVERY))
  await Promise.all([client.close(), proxy.stop()])
  return ms
}

async function replicas(providers: Providers): Promise<void> {
  const bodiesFetched = async (count: number, rest: object): Promise<number> => {
    const proxies = await pMap(Array.from({ length: count }), () => startProxy(configFile(providers, {}, rest)))
    const clients = proxies.map(({ url }) => new Client(url))
    await providers.delay(DISTANCE_MS, DISTANCE_MS, DISTANCE_MS)
    const numbers = Array.from({ length: SHARED_BLOCKS }, (_, index) => hex(FIRST + index))
    await pMap(clients, (client) =>
      pMap(numbers, (number) => client.call('eth_getBlockReceipts', number), { concurrency: 4 }),
    )
    const { block = 0 } = await providers.delay()
    await Promise.all([...clients.map((client) => client.close()), ...proxies.map((proxy) => proxy.stop())])
    return block
  }
  const valkey = await startValkey().catch(() => undefined)
  if (!valkey) return console.log('The shared cache was not measured: it needs valkey-server on the path')
  const ours = await bodiesFetched(REPLICAS, { cache: { valkey: valkey.url } }).finally(valkey.stop)
  report({
    name: `Bodies that ${REPLICAS} replicas fetch at once`,
    unit: 'bodies',
    ours,
    baseline: await bodiesFetched(1, {}),
    by: 'ratio',
    atMost: 1.5,
  })
}
