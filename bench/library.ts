// The library as an app bundles it: what a page loads, and the time for a block in Chromium and in Node.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { type Browser, chromium } from 'playwright-core'
import { bundle, chromiumPath, serveFiles } from '../test/support/browser.ts'
import { hex } from './rig/client.ts'
import { median, report } from './rig/figures.ts'
import { FIRST } from './rig/long-chain.ts'
import { ROOT, startProviders } from './rig/rig.ts'

const WARM_UP = 10
const ROUNDS = 20
/** So far apart that nothing is read ahead. */
const STRIDE = 7

const READS_LOGS: Readonly<Record<string, string>> = {
  'A page that reads logs': `import { createClient } from 'verirpc'
    globalThis.read = (upstreams, block) => createClient(upstreams).request({ method: 'eth_getLogs', params: [{ fromBlock: block, toBlock: block }] })`,
  'The same through viem': `import { createPublicClient } from 'viem'; import { verified } from 'verirpc/viem'
    globalThis.read = (upstreams, block) => createPublicClient({ transport: verified(upstreams) }).getLogs({ fromBlock: BigInt(block), toBlock: BigInt(block) }).then(() => {})`,
}

/** For each kind of request, its times through the library and straight from one provider. Each is for a new block. */
const TIMING = `import { createClient } from 'verirpc'
  globalThis.time = async (upstreams, blocks) => {
    const client = createClient(upstreams)
    const direct = async (call) => (await fetch(upstreams[0], { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ jsonrpc: '2.0', id: 1, ...call }) })).json()
    const kinds = [(block) => ({ method: 'eth_getLogs', params: [{ fromBlock: block, toBlock: block }] }), (block) => ({ method: 'eth_getBlockReceipts', params: [block] })]
    const times = kinds.map(() => [[], []])
    for (const [index, block] of blocks.entries()) {
      const kind = index % kinds.length
      // The providers make a block when it is first asked for.
      for (const url of upstreams) await (await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify({ jsonrpc: '2.0', id: 1, ...kinds[1](block) }) })).text()
      for (const [side, ask] of [client.request, direct].entries()) {
        const start = performance.now()
        await ask(side ? kinds[1](block) : kinds[kind](block))
        times[kind][side].push(performance.now() - start)
      }
    }
    await client.close()
    return times
  }`

type Times = [ours: number[], direct: number[]][]

export async function benchLibrary(): Promise<void> {
  const blocks = Array.from({ length: 2 * (WARM_UP + ROUNDS) }, (_, index) => hex(FIRST + STRIDE * index))
  const providers = await startProviders(STRIDE * blocks.length + 200)
  const browser = await chromium.launch({ executablePath: chromiumPath() })
  const args = JSON.stringify([providers.urls, blocks])

  for (const [name, program] of Object.entries(READS_LOGS)) {
    const { loaded } = await inPage(browser, program, `read(...${JSON.stringify([providers.urls, blocks[0]])})`)
    report({
      name: `${name}, gzipped`,
      unit: 'kB',
      ours: loaded / 1000,
      ...(!name.includes('viem') && { atMost: 150 }),
    })
  }
  const sizeOf = (files: Map<string, string>): number =>
    [...files.values()].reduce((sum, text) => sum + gzipSync(text).length, 0) / 1000
  const viemAlone =
    "import { createPublicClient, http } from 'viem'; globalThis.client = createPublicClient({ transport: http() })"
  report({
    name: "viem's own, with its http transport",
    unit: 'kB',
    ours: (await inPage(browser, viemAlone, '0')).loaded / 1000,
  })
  report({
    name: 'All of the library, with the EVM and the light client',
    unit: 'kB',
    ours: sizeOf(await bundle(TIMING, ROOT)),
  })

  const inChromium = (await inPage(browser, TIMING, `time(...${args})`)).result as Times
  const script = `${TIMING}; console.log(JSON.stringify(await time(...${args})))`
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script], {
    cwd: ROOT,
  })
  const inNode: Times = JSON.parse(stdout)
  const medianOf = (times: Times, kind: number, side: 0 | 1): number => median(times[kind]?.[side].slice(WARM_UP) ?? [])
  const names = ['Every log of a block', 'Its receipts, with their senders', 'Unverified receipts from one provider']
  for (const [index, name] of names.entries()) {
    const [kind, side] = index < 2 ? [index, 0 as const] : [1, 1 as const]
    report({
      name: `${name}, Chromium against Node`,
      unit: 'ms',
      ours: medianOf(inChromium, kind, side),
      baseline: medianOf(inNode, kind, side),
      by: 'ratio',
    })
  }
  console.log(`Chromium ${browser.version()}`)
  await browser.close()
  providers.stop()
}

/** `loaded` is the gzipped bytes of script that the page asked for. */
async function inPage(
  browser: Browser,
  program: string,
  expression: string,
): Promise<{ result: unknown; loaded: number }> {
  const site = await serveFiles(await bundle(program, ROOT))
  const page = await browser.newPage()
  await page.goto(site.url)
  const result = await page.evaluate(expression)
  await page.close()
  site.close()
  return { result, loaded: site.loadedSize() }
}
