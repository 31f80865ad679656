import { readFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { signedChain, startServers } from '../anchor/stage.ts'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { FakeProvider } from '../support/provider.ts'
import { chainOver, eventually } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { busy, move, slowDown, TOKEN, teach } from '../support/world.ts'
import { makeCertificate } from './certificates.ts'
import { ALERTS, inRepository, promtool, startPrometheus, startVerirpc } from './monitoring-programs.ts'

const dashboard = JSON.parse(readFileSync(inRepository('helm/verirpc/files/dashboard.json'), 'utf8'))
const panels = dashboard.panels.filter(({ type }) => type !== 'row')

/** As Grafana fills the variables in when all is selected. */
const filled = (expr: string) => expr.replaceAll('$__rate_interval', '1m').replace(/\$(job|instance|chain)\b/g, '.*')
const queryOf = (title: string) => filled(panels.find((panel) => panel.title === title).targets[0].expr)

type Query = Awaited<ReturnType<typeof startPrometheus>>

/** Metrics that need settings which only the second scrape has. Each query is checked in one of the two. */
const OPTIONAL = /verirpc_(upstream_(units|cost)|key_|comparison|budget_|tls_)/

async function emptyPanels(query: Query, { optional }: { optional: boolean }): Promise<string[]> {
  const empty: string[] = []
  for (const { title, targets } of panels)
    for (const { expr } of targets)
      if (OPTIONAL.test(expr) === optional && (await query(filled(expr))).length === 0) empty.push(`${title}: ${expr}`)
  return empty
}

async function verdictOf(query: Query, title: string): Promise<string | undefined> {
  const [state] = await query(queryOf(title))
  return panels.find((panel) => panel.title === title).fieldConfig.defaults.mappings[0].options[state?.value ?? '']
    ?.text
}

async function checkMetrics(url: string, { optional }: { optional: boolean }): Promise<void> {
  const metrics = await (await fetch(`${url}/metrics`)).text()
  expect(promtool(['check', 'metrics'], metrics)).toEqual({ status: 0, output: '' })
  // The unit tests make up their own series, so they would not notice a name that verirpc lacks.
  for (const [name] of readFileSync(ALERTS, 'utf8').matchAll(/verirpc_\w+/g))
    if (OPTIONAL.test(name) === optional) expect(metrics).toMatch(new RegExp(`^${name}[{ ]`, 'm'))
}

test.each([
  ['are valid', ['check', 'rules', '--lint-fatal', ALERTS]],
  ['pass their unit tests', ['test', 'rules', inRepository('monitoring/alerts.test.yaml')]],
])('the alert rules %s', (_, args) => {
  const { status, output } = promtool(args)
  expect(status, output).toBe(0)
})

test('Prometheus, scraping a busy verirpc, has data for every panel and alerts on lies and a refused key', async () => {
  const base = await makeChain({ length: 20, contents: busy, firstTimestamp: Math.floor(Date.now() / 1000) - 240 })
  const [first, second] = [await extend(base, 2), await extend(base, 3, { salt: 'second' })]
  const settings = { name: 'mainnet', pollInterval: '100ms' }
  const { providers, beacons, chain } = await startServers(first, signedChain(base), { settings })
  const [a, b, c] = providers
  slowDown(b, c)
  const { url } = await startVerirpc(chain)
  const query = await startPrometheus(url)
  const overall = () => verdictOf(query, 'Overall')
  const firing = async () => (await query('ALERTS{alertstate="firing"}')).map(({ labels }) => labels)
  await eventually(async () => expect(await overall()).toBe('All is well'))
  expect(await firing()).toEqual([])

  const client = await connect(url)
  const heads = await client.subscribe('newHeads')
  await client.call('eth_newBlockFilter')
  move(second, ...providers)
  await eventually(() => expect(heads.events().at(-1)?.hash).toBe(tipOf(second).block.hash))

  a.node.alter('eth_getBlockReceipts', (receipts) => void receipts.pop())
  // Two operators agree on one call, and none on the other.
  for (const [index, provider] of providers.entries()) {
    teach('eth_call', ({ data }) => (data === '0x01' ? `0x0${Math.min(index, 1)}` : `0x0${index}`), provider)
  }
  let round = 0
  const work = async () => {
    const block = `0x${(round++ % 20).toString(16)}`
    c.onRequest = () => {
      c.recover()
      return { status: 500 }
    }
    await client.call('eth_getBlockReceipts', block)
    await client.call('eth_getBlockByNumber', block, true)
    await Promise.all(['0x01', '0x02'].map((data) => client.call('eth_call', { to: TOKEN, data }, block)))
  }
  await eventually(async () => {
    await work()
    expect(await emptyPanels(query, { optional: false })).toEqual([])
  })

  expect(await overall()).toBe('Lie caught')
  expect((await query(queryOf('Mean depth of reorgs, in blocks')))[0]?.value).toBeCloseTo(2)
  expect((await query(queryOf('Subscribers')))[0]?.value).toBe(1)
  await eventually(async () =>
    expect(await firing()).toEqual([
      expect.objectContaining({ alertname: 'VerirpcLieCaught', chain: 'mainnet', upstream: 'a', check: 'logsBloom' }),
    ]),
  )
  expect((await query(queryOf('Blocks above it, which rest on the quorum')))[0]?.value).toBe(3)

  c.replyWith({ status: 401, body: 'invalid API key' })
  beacons[0].alter = ({ data }) => void data.finality_branch?.reverse()
  await eventually(async () =>
    expect((await firing()).map(({ alertname, upstream }) => `${alertname} ${upstream}`).sort()).toEqual([
      'VerirpcBeaconLied x',
      'VerirpcLieCaught a',
      'VerirpcUpstreamDenied c',
    ]),
  )

  await checkMetrics(url, { optional: false })
})

test('Prometheus shows observing, a trial, budgets, named keys and the certificate, and alerts on them', async () => {
  const blocks = await makeChain({ length: 20, contents: busy, firstTimestamp: Math.floor(Date.now() / 1000) - 240 })
  const providers = await Promise.all([1, 2, 3, 4].map(() => FakeProvider.start(blocks, { finalityDepth: 2 })))
  for (const provider of providers) onTestFinished(() => provider.close())
  const [observed, , , onTrial] = providers
  onTrial?.node.alter('eth_getBlockReceipts', (receipts) => void receipts.pop())
  const chain = chainOver(providers, {
    name: 'mainnet',
    pollInterval: '100ms',
    observe: { upstream: 'a', sample: '100%' },
  })
  const settings = [
    { billing: { units: 20, price: 0.45, budget: { units: 1_000_000, per: 'month', warnAt: '0.001%' } } },
    {},
    { billing: { budget: { units: 5, per: 'month' } } },
    { trial: '100%' },
  ]
  const upstreams = chain.upstreams.map((upstream, index) => ({ ...upstream, ...settings[index] }))
  const key = { key: 'a-key-of-enough-characters', name: 'indexer', methods: ['eth_getBlockReceipts'] }
  const { paths, pem } = makeCertificate(3)
  const { url, opsUrl } = await startVerirpc({ ...chain, upstreams }, { opsPort: 0, tls: paths, apiKeys: [key] })
  const query = await startPrometheus(opsUrl, ['one', 'two'])
  const client = await connect(`${url}/key/${key.key}`, { ca: pem.cert })

  let round = 0
  await eventually(async () => {
    await client.call('eth_getBlockReceipts', `0x${(round++ % 15).toString(16)}`)
    await client.call('eth_chainId')
    expect(await emptyPanels(query, { optional: true })).toEqual([])
  })
  expect([await verdictOf(query, 'Overall'), await verdictOf(query, 'Ready')]).toEqual([
    'Not verifying',
    'Not verifying',
  ])
  expect((await query(queryOf('Calls by API key')))[0]?.labels).toEqual({ key: 'indexer' })
  expect((await query(queryOf('Time until the certificate expires')))[0]?.value / 86_400).toBeCloseTo(3, 1)
  await eventually(async () => {
    const alerts = await query('ALERTS')
    expect(alerts.map(({ labels }) => `${labels.alertname} ${labels.account ?? labels.instance}`).sort()).toEqual([
      'VerirpcBudgetLow mainnet/a',
      'VerirpcBudgetSpent mainnet/c',
      'VerirpcCertificateExpiring one',
      'VerirpcCertificateExpiring two',
      'VerirpcObserving one',
      'VerirpcObserving two',
    ])
  })
  // Two instances report the total, and it counts once.
  const ofOne = 'sum by (account) (verirpc_budget_used_units{instance="one"})'
  const ratios = await query(`${queryOf('Budget, in units')} / ${ofOne}`)
  expect(ratios.map(({ value }) => Math.round(value))).toEqual([1, 1])
  await checkMetrics(opsUrl, { optional: true })

  observed?.replyWith({ status: 500 })
  await eventually(async () => {
    expect(await verdictOf(query, 'Overall')).toBe('Observed upstream down')
    const alerts = await query('ALERTS{alertname="VerirpcObservedUpstreamDown"}')
    expect(alerts.map(({ labels }) => labels.upstream)).toEqual(['a', 'a'])
  })
})
