import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { signedChain, startServers } from '../anchor/stage.ts'
import { extend, makeChain, tipOf } from '../support/chain.ts'
import { eventually } from '../support/proxy.ts'
import { connect } from '../support/socket.ts'
import { busy, move, slowDown, TOKEN, teach } from '../support/world.ts'
import { ALERTS, inRepository, promtool, startPrometheus, startVerirpc } from './monitoring-programs.ts'

const dashboard = JSON.parse(readFileSync(inRepository('helm/verirpc/files/dashboard.json'), 'utf8'))
const panels = dashboard.panels.filter(({ type }) => type !== 'row')

/** As Grafana fills the variables in when all is selected. */
const filled = (expr: string) => expr.replaceAll('$__rate_interval', '1m').replace(/\$(job|instance|chain)\b/g, '.*')
const queryOf = (title: string) => filled(panels.find((panel) => panel.title === title).targets[0].expr)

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
  const url = await startVerirpc(chain)
  const query = await startPrometheus(url)
  const overall = async () => {
    const [state] = await query(queryOf('Overall'))
    return panels[0].fieldConfig.defaults.mappings[0].options[state?.value ?? '']?.text
  }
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
  const queries = panels.flatMap(({ title, targets }) => targets.map(({ expr }) => [title, filled(expr)]))
  await eventually(async () => {
    await work()
    const empty: string[] = []
    for (const [title, expr] of queries) if ((await query(expr)).length === 0) empty.push(`${title}: ${expr}`)
    expect(empty).toEqual([])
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

  const metrics = await (await fetch(`${url}/metrics`)).text()
  expect(promtool(['check', 'metrics'], metrics)).toEqual({ status: 0, output: '' })
  // The unit tests make up their own series, so they would not notice a name that verirpc lacks.
  for (const [name] of readFileSync(ALERTS, 'utf8').matchAll(/verirpc_\w+/g)) expect(metrics).toContain(`\n${name}{`)
})
