// Needs `chromium` on PATH. `SCREENSHOT=docs/status-page.png` also saves the picture that the README shows.
import { once } from 'node:events'
import { request } from 'node:http'
import { createServer } from 'node:https'
import { chromium, type Page } from 'playwright-core'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { chromiumPath } from '../support/browser.ts'
import { extend, makeChain } from '../support/chain.ts'
import { startFleet } from '../support/fleet.ts'
import { RpcError } from '../support/provider.ts'
import { chainOver, eventually, type Json, startProxy } from '../support/proxy.ts'
import { busy, move, TOKEN, teach } from '../support/world.ts'
import { makeCertificate } from './certificates.ts'

const browser = await chromium.launch({ executablePath: chromiumPath() })
afterAll(() => browser.close())

const chain = await makeChain({ length: 40, contents: busy, firstTimestamp: Math.floor(Date.now() / 1000) - 39 * 12 })
const THREE = [{ priority: 2, operator: 'one' }, { priority: 1, operator: 'two' }, { operator: 'three' }]
const start = (settings: object = {}, root?: object, each: object[] = THREE) =>
  startFleet(chain, each, { maxHeadAge: '10m', ...settings }, root)
const forge = ([first]: Json) => void Object.assign(first.logs[0], { data: '0x01' })

async function open(url: string, options: object = {}) {
  const context = await browser.newContext({
    viewport: { width: 1040, height: 400 },
    ignoreHTTPSErrors: true,
    ...options,
  })
  onTestFinished(() => context.close())
  const page = await context.newPage()
  const errors: string[] = []
  page
    .on('pageerror', ({ message }) => errors.push(message))
    .on('console', (line) => /Policy/.test(line.text()) && errors.push(line.text()))
  onTestFinished(() => expect(errors).toEqual([]))
  await page.goto(url)
  return page
}

const shows = (page: Page, selector: string, text: RegExp) =>
  eventually(async () => expect(await page.innerText(selector)).toMatch(text))
const cardOf = (name: string) => `[data-upstream="${name}"]`

describe('the verdict', () => {
  test('is green for a sound chain, beside each provider and its last hour, and nothing else is loaded', async () => {
    const billing = { units: 20, price: 0.45, budget: { units: 50_000, per: 'month' } }
    const { proxy, providers } = await start({ name: 'testnet' }, {}, [
      THREE[0] as object,
      { ...THREE[1], billing },
      THREE[2] as object,
    ])
    providers[0].node.alter('eth_getBlockReceipts', forge)
    await proxy.result('eth_getBlockByNumber', 'finalized', false)
    await proxy.result('eth_getBlockReceipts', '0x25')
    const page = await open(proxy.url)
    await shows(page, '.verdict.good', /^Ready\s+2 of 3 operators/)
    expect(await page.innerText('body')).toMatch(
      /testnet chain 1337, ethereum.*Head\s+39.*Finalized\s+29.*a failed the check receiptsRoot at block 37/s,
    )
    expect(await page.innerText(cardOf('a'))).toMatch(/run by one.*caught lying, last at \d{4}.*replace it/s)
    expect(await page.innerText(cardOf('b'))).toMatch(/It is answering, since.*Units.*of 50,000 units/s)
    expect(
      await Promise.all(
        ['a', 'b'].flatMap((name) =>
          ['rect', 'rect.bad'].map((bars) => page.locator(`${cardOf(name)} ${bars}`).count()),
        ),
      ),
    ).toEqual([60, 1, 60, 0])
    expect(await page.innerText('.url code')).toBe(`${proxy.url}/testnet`)
    expect(
      await page.evaluate(() => performance.getEntriesByType('resource').filter(({ name }) => name !== location.href)),
    ).toEqual([])
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true })
  })

  // With this timeout the chain itself would not give up, and nothing but the page has it polled.
  test.each(['goDown', 'hang'] as const)(
    'is not ready soon after the providers of an idle chain %s, and ready when they are back',
    async (fail) => {
      const { proxy, providers } = await start({ pollInterval: undefined, timeout: fail === 'hang' ? '8s' : '10m' })
      const page = await open(proxy.url)
      await shows(page, '.verdict', /^Ready/)
      for (const provider of providers) provider[fail]()
      await shows(page, '.verdict.bad', /^Not ready/)
      for (const provider of providers) provider.recover()
      await shows(page, '.verdict.good', /^Ready/)
    },
  )

  test.each<[object, RegExp]>([
    [{ maxHeadAge: '100ms' }, /^The head has stalled\s+The newest block is \d+ \w+ old/],
    [{ quorum: 1 }, /^One operator is trusted.*forge a block/s],
    [{ quorum: 3 }, /^No operator to spare/],
    [{ methods: { unverified: ['my_method'] } }, /^Some methods are not verified/],
  ])('warns with %j', async (settings, text) => {
    await shows(await open((await start(settings)).proxy.url), '.verdict.warn', text)
  })

  test('warns, and blames nobody, when all providers but one are stuck', async () => {
    const { proxy, providers } = await start({ timeout: '2s' })
    move(await extend(chain, 6), providers[2])
    const page = await open(proxy.url)
    await shows(page, '.verdict.warn', /^The head may be behind\s+c is at block 45/)
    expect(await page.innerText(cardOf('c'))).toMatch(/Either it is wrong, or the others are stuck/)
  })

  test('says when the process is shutting down, and when it is gone', async () => {
    const { proxy } = await start({}, { server: { shutdownDelay: '5s' } })
    const page = await open(proxy.url)
    const closed = proxy.close()
    await shows(page, '.verdict.bad', /^Shutting down/)
    await closed
    await shows(page, '.verdict.bad', /^Not reachable/)
  })
})

describe('a provider', () => {
  test('that is frozen, silent, on another branch or outvoted is marked with the reason, and no other is', async () => {
    const seven = [...THREE, {}, {}, {}, {}]
    const { proxy, providers } = await start({ calls: 'vote', timeout: '4s' }, {}, seven)
    const [a, b, c, ...rest] = providers
    teach('eth_call', '0x01', ...providers)
    teach('eth_call', '0x02', a)
    await proxy.result('eth_call', { to: TOKEN }, 'latest')
    const page = await open(proxy.url)
    move(await extend(chain, 1), ...rest)
    move(await extend(chain, 1, { salt: 'other' }), b)
    c.hang()
    await shows(page, cardOf('a'), /outvoted on eth_call.*It is stuck at block 39, since .* Restart it/s)
    await shows(page, cardOf('b'), /It is on another branch, at block 40, since/)
    await shows(page, cardOf('c'), /It (is not answering|did not answer in time), since/)
    await shows(page, cardOf('d'), /It is answering/)
    await shows(page, '.verdict.warn', /^No operator to spare/)
  })

  test('that lied once is found beside one that always does, also after a reload changes or removes it', async () => {
    const { proxy, providers, configWith } = await start({}, {}, [...THREE, {}])
    const [a, b] = providers
    a.node.alter('eth_getBlockReceipts', forge)
    b.node.alter('eth_getBlockReceipts', (receipts) =>
      receipts[0].blockNumber === '0x1' ? forge(receipts) : undefined,
    )
    await proxy.result('eth_getBlockReceipts', '0x1')
    // A liar is asked last, so the others must fail for it to go on lying.
    for (const other of providers.slice(1))
      teach('eth_getBlockReceipts', new RpcError(-32_000, 'quota exceeded for this key'), other)
    for (const other of providers.slice(1))
      teach('eth_getTransactionReceipt', new RpcError(-32_601, 'method not found'), other)
    await Promise.all(
      Array.from({ length: 24 }, (_, index) => proxy.call('eth_getBlockReceipts', `0x${(index + 3).toString(16)}`)),
    )
    await proxy.until('lied to often', ({ upstreams }) => Number(upstreams[0]?.failedChecks) > 20)
    const page = await open(proxy.url)
    await shows(page, '.timeline', /b failed the check receiptsRoot at block 1$/)

    proxy.reload(configWith([THREE[0] as object, { ...THREE[1], url: `${b.url}2` }, THREE[2] as object, {}]))
    await shows(page, cardOf('b'), /caught lying.*refused the key/s)
    const [{ upstreams, ...entry }] = configWith([...THREE, {}]).chains
    proxy.reload({ chains: [{ ...entry, upstreams: upstreams.toSpliced(1, 1) }] })
    await shows(page, 'body', /Since removed, with their lies: b \(1\).*b failed the check/s)
  })
})

describe('the page', () => {
  async function openBusy(options: object) {
    const { proxy, providers } = await start(
      { name: 'a-chain-with-a-rather-long-name', quorum: 3 },
      { server: { apiKeys: ['k'.repeat(16)] } },
    )
    providers[0].node.alter('eth_getBlockReceipts', forge)
    await proxy.post(
      { jsonrpc: '2.0', id: 1, method: 'eth_getBlockReceipts', params: ['0x2'] },
      `/key/${'k'.repeat(16)}`,
    )
    return { proxy, providers, page: await open(proxy.url, options) }
  }

  test('fits 390 px, and its button copies the URL', async () => {
    const { proxy, page } = await openBusy({ viewport: { width: 390, height: 700 }, permissions: ['clipboard-read'] })
    const cutOff = () =>
      [...document.querySelectorAll('main *')]
        .filter(
          (each) =>
            each.getBoundingClientRect().right > innerWidth ||
            (each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1),
        )
        .map(({ outerHTML }) => outerHTML)
    expect(await page.evaluate(cutOff)).toEqual([])
    await page.click('button')
    expect([await page.innerText('button'), await page.evaluate(() => navigator.clipboard.readText())]).toEqual([
      'Copied',
      `${proxy.url}/key/YOUR_KEY/a-chain-with-a-rather-long-name`,
    ])
    if (process.env.NARROW) await page.screenshot({ path: process.env.NARROW, fullPage: true })
  })

  test('is refreshed, and keeps scroll, focus and selection', async () => {
    const { page, providers } = await openBusy({})
    await page.focus('button')
    await page.evaluate(() => {
      getSelection()?.selectAllChildren(document.querySelector('[data-upstream="b"] dl') as Element)
      scrollTo(0, 300)
    })
    const state = () => page.evaluate(() => [scrollY, document.activeElement?.tagName, getSelection()?.toString()])
    const before = await state()
    expect(before).toEqual([300, 'BUTTON', expect.stringMatching(/Calls/)])
    move(await extend(chain, 1), ...providers)
    await shows(page, 'section > dl', /Head\s+40/)
    expect(await state()).toEqual(before)
  })

  test.each(['light', 'dark'])('has a contrast of 4.5:1 in the %s scheme', async (colorScheme) => {
    const { page } = await openBusy({ colorScheme })
    const ratios = await page.evaluate(() => {
      const luminanceOf = (color: string) => {
        const [r, g, b] = (color.match(/\d+/g) as string[])
          .map((each) => +each / 255)
          .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)) as number[]
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
      }
      const backgroundOf = (element: Element): string => {
        const color = getComputedStyle(element).backgroundColor
        return color.startsWith('rgba') ? backgroundOf(element.parentElement as Element) : color
      }
      for (const parent of document.querySelectorAll('.verdict, article'))
        parent.insertAdjacentHTML(
          'beforeend',
          '<b class=good>x</b><b class=warn>x</b><b class=bad>x</b><b class=dim>x</b>',
        )
      return [...document.querySelectorAll('main :not(svg, svg *)')].map((each) => {
        const pair = [getComputedStyle(each).color, backgroundOf(each)].map(luminanceOf)
        return Math.max(...pair) / Math.min(...pair)
      })
    })
    expect(Math.min(...ratios)).toBeGreaterThanOrEqual(4.5)
  })

  test('behind a TLS proxy that adds a prefix and no header gives the URL that works', async () => {
    const { proxy } = await start()
    const ingress = createServer(makeCertificate().pem, ({ url = '', headers }, response) => {
      const forwarded = request(proxy.url + url.replace('/rpc', ''), { headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode as number, reply.headers)),
      )
      forwarded.on('error', () => response.destroy()).end()
    })
    await once(ingress.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void ingress.close().closeAllConnections())
    const base = `https://127.0.0.1:${(ingress.address() as Json).port}/rpc`
    const page = await open(`${base}/default`)
    expect([
      await page.innerText('.url code'),
      await page
        .locator('footer a')
        .first()
        .evaluate(({ href }: Json) => href),
    ]).toEqual([`${base}/default`, `${base}/status`])
    const headers = { accept: 'text/html', 'x-forwarded-proto': 'https', 'x-forwarded-host': '<b>rpc.invalid' }
    expect(await (await fetch(proxy.url, { headers })).text()).toContain('>https://&lt;b&gt;rpc.invalid/default<')
  })

  test("shows one chain at that chain's URL, and on the RPC port only a short explanation if there is an ops port", async () => {
    const { providers } = await start()
    const chains = ['first', 'second'].map((name) => chainOver(providers, { name }))
    const headings = async (url: string) =>
      (await (await open(url)).locator('h2').allInnerTexts()).map((text) => text.split(' ')[0])
    const shared = await startProxy({ chains })
    expect([await headings(shared.url), await headings(`${shared.url}/second`)]).toEqual([
      ['first', 'second'],
      ['second'],
    ])

    const apart = await startProxy({ chains, server: { opsPort: 0 } })
    const [explanation, status] = [await open(`${apart.url}/second`), await open(`${apart.opsUrl}/second`)]
    expect(await explanation.innerText('body')).toMatch(/JSON-RPC endpoint.*status page is on another port/s)
    expect(await explanation.locator('article').count()).toBe(0)
    for (const page of [explanation, status]) expect(await page.innerText('.url code')).toBe(`${apart.url}/second`)
    const named = await startProxy({ chains, server: { opsPort: 0, publicUrl: 'https://rpc.invalid/' } })
    expect(await (await open(named.opsUrl)).innerText('.url code')).toBe('https://rpc.invalid/first')
  })
})
