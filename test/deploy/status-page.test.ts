// Needs `chromium` on PATH. `SCREENSHOT=docs/status-page.png` also saves the picture that the README shows.
import { chromium } from 'playwright-core'
import { afterAll, expect, test } from 'vitest'
import { statusPage } from '../../src/server/status-page.ts'
import { chromiumPath } from '../support/browser.ts'
import { makeChain } from '../support/chain.ts'
import { chainOver } from '../support/proxy.ts'
import { busy, slowDown, startWorld } from '../support/world.ts'

const browser = await chromium.launch({ executablePath: chromiumPath() })
afterAll(() => browser.close())

const chain = await makeChain({ length: 40, contents: busy, firstTimestamp: Math.floor(Date.now() / 1000) - 39 * 12 })

async function open(url: string) {
  const page = await browser.newPage({ viewport: { width: 960, height: 400 } })
  const requested: string[] = []
  page.on('request', (request) => requested.push(request.url()))
  await page.goto(url)
  return { page, requested }
}

test("a browser sees the head, each upstream's state, recent lies, and a URL that works, and loads nothing else", async () => {
  const { proxy, providers } = await startWorld(chain, {
    settings: { name: 'testnet' },
    prepare: ([, b, c]) => slowDown(b, c),
  })
  providers[0].node.alter('eth_getBlockReceipts', ([first]) => void Object.assign(first.logs[0], { data: '0x01' }))
  await proxy.result('eth_getBlockByNumber', 'finalized', false)
  await proxy.result('eth_getBlockReceipts', '0x25')
  const { page, requested } = await open(proxy.url)
  const rows = await page.locator('tr:has(td)').allInnerTexts()
  expect(await page.locator('h2').innerText()).toMatch(/testnet chain 1337, ethereum ● Ready/)
  expect(await page.innerText('body')).toMatch(/Head 39, .* Finalized 29/)
  expect(rows).toEqual(
    [/^a\tone\tcaught lying/, /^b\ttwo\tanswering/, /^c\tthree\tanswering/, /\ta\t37\treceiptsRoot$/].map((row) =>
      expect.stringMatching(row),
    ),
  )
  expect(await page.innerText('code')).toBe(`${proxy.url}/testnet`)
  expect(requested).toEqual([`${proxy.url}/`])
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true })
})

test("on the ops port it says why a chain is not ready, and gives the RPC port's URL", async () => {
  const { proxy, providers } = await startWorld(chain, { server: { opsPort: 0 }, settings: { timeout: '300ms' } })
  for (const provider of providers.slice(1)) provider.goDown()
  await proxy.unready()
  const { page } = await open(proxy.opsUrl)
  expect(await page.innerText('body')).toMatch(/Not ready.*no 2 operators confirm the head/s)
  expect(await page.innerText('code')).toBe(`${proxy.url}/default`)
})

test('text stays text', async () => {
  const status = await (await startWorld(chain)).proxy.status()
  const markup = '<img src=x>'
  const page = await browser.newPage()
  await page.setContent(
    statusPage([{ ...status, reason: markup, upstreams: [{ ...status.upstreams[0], problem: markup }] }], markup),
  )
  expect([await page.locator('img').count(), (await page.innerText('body')).split(markup).length - 1]).toEqual([0, 3])
})

test("a stranger's page can neither call nor open a socket, and a local one can", async () => {
  const { proxy, providers } = await startWorld(chain)
  const tryFrom = async (origin: string) => {
    const page = await browser.newPage()
    // The page itself is made up here; nothing is fetched from that name.
    await page.route(`${origin}/`, (route) => route.fulfill({ contentType: 'text/html', body: '' }))
    await page.context().grantPermissions(['local-network-access'])
    await page.goto(origin)
    return page.evaluate(async (url) => {
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'eth_getBlockReceipts', params: ['0x3'] })
      await fetch(url, { method: 'POST', body, mode: 'no-cors' }).catch(() => {})
      const called = await fetch(url, { method: 'POST', body, headers: { 'content-type': 'application/json' } }).then(
        ({ headers }) => headers.get('x-verirpc-assurance'),
        () => 'blocked',
      )
      const socket = new WebSocket(url.replace('http', 'ws'))
      return [
        called,
        await new Promise((resolve) =>
          Object.assign(socket, { onopen: () => resolve('open'), onerror: () => resolve('blocked') }),
        ),
      ]
    }, proxy.url)
  }
  expect(await tryFrom('https://stranger.test')).toEqual(['blocked', 'blocked'])
  expect(providers.flatMap(({ node }) => node.callsTo('eth_getBlockReceipts'))).toEqual([])
  proxy.reload({ server: { allowedOrigins: ['https://stranger.test'] }, chains: [chainOver(providers)] })
  expect(await tryFrom('https://stranger.test')).toEqual(['proven', 'open'])
  expect(await tryFrom('http://localhost:5173')).toEqual(['proven', 'open'])
})
