import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { bodyOf, Client, hex, type Request } from './rig/client.ts'
import { median, percentile, report, timed } from './rig/figures.ts'
import { hammerInTurns } from './rig/hammer.ts'
import { FIRST } from './rig/long-chain.ts'
import {
  configFile,
  listening,
  type Providers,
  SCRATCH,
  type Server,
  startProgram,
  startProviders,
  startProxy,
} from './rig/rig.ts'
import { templates } from './rig/templates.ts'

const BLOCKS = 1000
const WARM_UP = 100
const ROUNDS = 5
const CALLS = 400
const CALL_DELAYS = [10, 20, 40] as const

export async function benchServing(): Promise<void> {
  const providers = await startProviders(BLOCKS)
  // The providers have no state to prove. Section `calls` measures a call that is run here.
  const config = configFile(providers, { calls: 'vote' })
  const starts: number[] = []
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now()
    const started = await startProxy(config)
    starts.push(performance.now() - start)
    await started.stop()
  }
  report({ name: 'Start to ready', unit: 'ms', ours: median(starts), atMost: 1000 })

  const proxy = await startProxy(config)
  const client = new Client(proxy.url)
  await logsOfNewBlocks(proxy, client)
  await uncachedReceipts(client, providers)
  await cachedRate(proxy, client, ['eth_blockNumber'])
  await cachedRate(proxy, client, ['eth_getBlockReceipts', hex(FIRST)])
  await calls(client, providers)
  await Promise.all([client.close(), proxy.stop()])
  providers.stop()
}

/** Every log of each block, so that its header, receipts and body are all fetched and the whole answer is written. */
async function logsOfNewBlocks(proxy: Server, client: Client): Promise<void> {
  const { usual } = await templates()
  const replies = usual.map(({ block, receipts }) => [JSON.stringify(block), JSON.stringify(receipts)])
  const parseTimes: number[] = []
  const askFor = async (from: number, to: number): Promise<void> => {
    for (let number = FIRST + from; number < FIRST + to; number++) {
      await client.call('eth_getLogs', { fromBlock: hex(number), toBlock: hex(number) })
      parseTimes.push(await timed(() => replies[number % replies.length]?.map((reply) => JSON.parse(reply))))
    }
  }
  await askFor(0, WARM_UP)
  const before = await proxy.usage()
  await askFor(WARM_UP, 5 * WARM_UP)
  const ours = ((await proxy.usage()).cpuMs - before.cpuMs) / (4 * WARM_UP)
  report({
    name: 'CPU for eth_getLogs on a new block',
    unit: 'ms',
    ours,
    baseline: median(parseTimes),
    by: 'ratio',
    atMost: 8,
  })
}

async function uncachedReceipts(client: Client, providers: Providers): Promise<void> {
  const direct = new Client(providers.urls[0] as string)
  const [ours, baseline]: [number[], number[]] = [[], []]
  // Downwards, so that nothing is read ahead.
  for (let number = FIRST + 8 * WARM_UP; number > FIRST + 6 * WARM_UP; number--) {
    // Of the methods that name a block, this one fetches the header alone.
    await client.call('debug_getRawHeader', hex(number))
    ours.push(await timed(() => client.call('eth_getBlockReceipts', hex(number))))
    baseline.push(await timed(() => direct.call('eth_getBlockReceipts', hex(number))))
  }
  await direct.close()
  report({
    name: 'Uncached eth_getBlockReceipts',
    unit: 'ms',
    ours: median(ours),
    baseline: median(baseline),
    by: 'difference',
    atMost: 50,
  })
}

async function cachedRate(proxy: Server, client: Client, request: Request): Promise<void> {
  const file = join(SCRATCH, 'reply.json')
  writeFileSync(file, await client.call(...request))
  const bare = await listening(startProgram('bench/rig/bare-fastify.mjs', [file]))
  const [ours, baseline] = await hammerInTurns(proxy.url, bare.url, bodyOf(request))
  await bare.stop()
  report({ name: `Cached ${request[0]}`, unit: 'a second', ours, baseline, by: 'ratio', atLeast: 0.85 })
}

async function calls(client: Client, providers: Providers): Promise<void> {
  await providers.delay(...CALL_DELAYS)
  await sleep(2000)
  const second = new Client(providers.urls[1] as string)
  const [ours, baseline]: [number[], number[]] = [[], []]
  for (let index = -WARM_UP; index < CALLS; index++) {
    const request: Request = [
      'eth_call',
      { to: `0x${'11'.repeat(20)}`, data: hex(0x10000000 + index + WARM_UP) },
      'latest',
    ]
    const times = [await timed(() => client.call(...request)), await timed(() => second.call(...request))]
    if (index >= 0) ours.push(times[0] as number)
    if (index >= 0) baseline.push(times[1] as number)
  }
  await second.close()
  for (const [name, share, atMost] of [
    ['median', 0.5, 10],
    ['p99', 0.99, 25],
  ] as const) {
    report({
      name: `A voted eth_call, ${name}`,
      unit: 'ms',
      ours: percentile(ours, share),
      baseline: percentile(baseline, share),
      by: 'difference',
      atMost,
    })
  }
}
