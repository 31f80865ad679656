// What the options for production cost. `BENCH_BASELINE` names the CLI of another build, to hold the defaults to that.
import { Client, hex, type Request } from './rig/client.ts'
import { median, report, timed } from './rig/figures.ts'
import { FIRST } from './rig/long-chain.ts'
import { compareCachedRates } from './rig/pairs.ts'
import { configFile, type Providers, type Server, startProviders, startProxy } from './rig/rig.ts'

const CACHED: Request = ['eth_blockNumber']
const KEY = 'benchmark-key-0123'
const DELAY_MS = 20
const WARM_UP = 100
const CALLS = 300

export async function benchOptions(): Promise<void> {
  const providers = await startProviders(10)
  const start = (chain?: object, rest?: object) => (): Promise<Server> => startProxy(configFile(providers, chain, rest))
  const other = process.env.BENCH_BASELINE
  if (other)
    await compareCachedRates({ name: 'All off, against the other build' }, CACHED, start(), () =>
      startProxy(configFile(providers), [], other),
    )
  const billing = { price: 1, budget: { units: 1e9, per: 'month' } }
  const server = {
    trustedProxies: ['127.0.0.1'],
    apiKeys: [{ key: KEY, name: 'a', methods: ['eth_*'], rateLimit: 1e6 }],
  }
  const all = start({ upstreams: providers.urls.map((url) => ({ url, billing })) }, { server })
  await compareCachedRates(
    { name: 'With a named key, trusted proxies and budgets' },
    CACHED,
    all,
    start(),
    `/key/${KEY}`,
  )
  await compareCachedRates({ name: 'With ?explain' }, CACHED, start(), start(), '/?explain')
  await observing(providers)
  providers.stop()
}

async function observing(providers: Providers): Promise<void> {
  await providers.delay(DELAY_MS, DELAY_MS, DELAY_MS)
  const upstreams = providers.urls.map((url, index) => ({ url, name: `p${index}` }))
  const proxy = await startProxy(configFile(providers, { upstreams, calls: 'vote', observe: { upstream: 'p0' } }))
  const clients = [proxy.url, providers.urls[0] as string].map((url) => ({
    client: new Client(url),
    times: [] as number[],
  }))
  for (let index = 0; index < WARM_UP + CALLS; index++) {
    const call = { to: `0x${'11'.repeat(20)}`, data: hex(0x10000000 + index) }
    for (const { client, times } of clients) times.push(await timed(() => client.call('eth_call', call, hex(FIRST))))
  }
  const [ours, baseline] = clients.map(({ times }) => median(times.slice(WARM_UP))) as [number, number]
  report({ name: 'An eth_call while observing, against its upstream', unit: 'ms', ours, baseline, by: 'difference' })
  await Promise.all([...clients.map(({ client }) => client.close()), proxy.stop()])
}
