// The packed package, installed beside viem in another folder, in Node and in Chromium.
import { execFile } from 'node:child_process'
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { chromium } from 'playwright-core'
import { keccak256 } from 'viem'
import { privateKeyToAccount } from 'viem/accounts'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { runNode } from '../e2e/run-node.ts'
import { startProviders } from '../library/stage.ts'
import { bundle, chromiumPath, serveFiles } from '../support/browser.ts'
import { hashOf, makeChain } from '../support/chain.ts'
import { eventually, type Json } from '../support/proxy.ts'
import { busy, logsIn, teach } from '../support/world.ts'
import { setStage } from './library/stage.ts'

const app = mkdtempSync(join(tmpdir(), 'verirpc-app-'))
afterAll(() => rmSync(app, { recursive: true }))
const run = (file: string, ...args: string[]) => promisify(execFile)(file, args, { cwd: app, timeout: 200_000 })
const tool = (name: string, ...args: string[]) =>
  run(resolve('node_modules/.bin', name), ...args).catch(({ stdout, stderr }) => expect.unreachable(stdout + stderr))
const versionOf = (folder: string) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).version

const tarball = join(app, `verirpc-${versionOf('.')}.tgz`)
writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
copyFileSync('test/deploy/library/program.js', join(app, 'program.js'))
await run('npm', 'pack', resolve('.'))
await run(
  'npm',
  'install',
  '--prefer-offline',
  '--no-audit',
  '--no-fund',
  tarball,
  `viem@${versionOf('node_modules/viem')}`,
)

const chain = await makeChain({ length: 5, contents: busy })

describe('the package', () => {
  test('passes publint and attw', async () => {
    expect((await tool('publint', '--strict', tarball)).stdout).not.toMatch(/Errors|Warnings/)
    const { stdout } = await tool(
      'attw',
      tarball,
      '--profile',
      'esm-only',
      '--entrypoints',
      '.',
      'viem',
      '--format',
      'json',
    )
    expect(JSON.parse(stdout).analysis.types).toMatchObject({ kind: 'included' })
  })

  test('has types that take a good program and refuse a bad one', async () => {
    const program = `import { createClient, type Status } from 'verirpc'
      import { verified } from 'verirpc/viem'
      import { createPublicClient, custom } from 'viem'
      const client = createClient({ upstreams: ['a', { url: 'b' }], storage: localStorage })
      client.on('lie', ({ upstream }) => upstream.length).on('chainChanged', () => {})
      createPublicClient({ transport: custom(client) })
      export const status: Status = createPublicClient({ transport: verified(['a']) }).transport.provider.status()
      export const inferred = [verified(['a']), client.status().head, client.on, client.request, createPublicClient({ transport: verified(['a']) }).transport.subscribe] as const
      // @ts-expect-error
      createClient({ upstreams: [], qorum: 2 })
      // @ts-expect-error
      client.on('lie', ({ missing }) => missing)`
    writeFileSync(join(app, 'typed.ts'), program)
    await tool('tsc', '--noEmit', '--declaration', '--strict', '--skipLibCheck', '--module', 'nodenext', 'typed.ts')
  })
})

describe('in Node', () => {
  const node = (script: string) => run(process.execPath, '--input-type=module', '--eval', script)

  test('an import starts nothing, prints nothing, changes no global, and gives one name', async () => {
    const printed = await node(`import assert from 'node:assert'
      const state = () => [Reflect.ownKeys(globalThis).map(String), process.eventNames(), process.getActiveResourcesInfo().filter((kind) => !/Req|Pipe/.test(kind))]
      const namesIn = async (entry) => {
        const before = state()
        const names = Object.keys(await import(entry))
        assert.deepEqual(state(), before)
        return names
      }
      const first = await namesIn('verirpc')
      await import('viem')
      console.log(first + ',' + await namesIn('verirpc/viem'))`)
    expect(printed).toEqual({ stdout: 'createClient,verified\n', stderr: '' })
    expect(
      (await run(process.execPath, '--input-type=commonjs', '--print', "typeof require('verirpc').createClient"))
        .stdout,
    ).toBe('function\n')
  })

  test('an app gets the truth past a liar and through a reorg, and ends without close', async () => {
    const { input, expected } = await setStage()
    const { stdout, stderr } = await node(`import { run } from './program.js'
      console.log(JSON.stringify(await run(${JSON.stringify(input)})))`)
    expect([JSON.parse(stdout), stderr]).toEqual([expected, ''])
  })

  test('a script ends only once its transaction has left for every upstream, also from an ESM bundle', async () => {
    const { providers, options } = await startProviders(chain, { quorum: 3, timeout: '1m' })
    const raw = await privateKeyToAccount(hashOf('key')).signTransaction({
      chainId: 1337,
      gas: 21_000n,
      maxFeePerGas: 10n ** 10n,
    })
    teach('eth_sendRawTransaction', keccak256(raw), ...providers)
    let wasAwaited = false
    providers[2].onRequest = async ({ body, request }) => {
      if (!body.includes('eth_sendRawTransaction')) return
      await sleep(500)
      wasAwaited = !request.socket.destroyed
    }
    const contents = `import { createClient } from 'verirpc'
      await createClient(${JSON.stringify(options)}).request({ method: 'eth_sendRawTransaction', params: ['${raw}'] })`
    await build({
      stdin: { contents, resolveDir: app },
      bundle: true,
      platform: 'node',
      format: 'esm',
      outfile: join(app, 'bundled.js'),
    })
    await run(process.execPath, 'bundled.js')
    expect(wasAwaited).toBe(true)
  })

  test('a script waits for its answer, and not for a provider that hangs', async () => {
    const { providers, options } = await startProviders(chain, { timeout: '10m' })
    providers[2].hang()
    // Between the tries nothing but the request holds the process open.
    providers[1].replyWith({ status: 500 })
    const printed = node(`import { createClient } from 'verirpc'
      console.log(await createClient(${JSON.stringify(options)}).request({ method: 'eth_blockNumber' }))`)
    await eventually(() => expect(providers[1].requests).toBeGreaterThan(2))
    providers[1].recover()
    expect(await printed).toEqual({ stdout: '0x4\n', stderr: '' })
  })
})

describe('in Chromium', async () => {
  const browser = await chromium.launch({ executablePath: chromiumPath() })
  afterAll(() => browser.close())

  async function open(url: string) {
    const page = await browser.newPage()
    onTestFinished(() => page.close())
    const printed: string[] = []
    page
      .on('console', (message) => printed.push(message.text()))
      .on('pageerror', ({ message }) => printed.push(message))
    await page.goto(url)
    return { page, printed }
  }

  async function openFiles(files: Map<string, string>, headers?: Record<string, string>) {
    const site = await serveFiles(files, headers)
    onTestFinished(site.close)
    return { site, ...(await open(site.url)) }
  }

  const EXPOSED = "import { run } from './program.js'; globalThis.run = run"

  test('a page gets the truth with no eval and no WASM, and stores its progress', async () => {
    const { input, expected } = await setStage()
    const { page, printed } = await openFiles(await bundle(EXPOSED, app), {
      'content-security-policy': "script-src 'self'; object-src 'self'",
    })
    expect(await page.evaluate((given) => (globalThis as Json).run(given, localStorage), input)).toEqual(expected)
    expect(await page.evaluate(() => Object.keys(localStorage))).toEqual(['verirpc.1.31337'])
    expect(printed).toEqual([])
  })

  test('so does a web worker', async () => {
    const { input, expected } = await setStage()
    const files = await bundle(
      "import { run } from './program.js'; onmessage = ({ data }) => run(data).then(postMessage, (error) => postMessage(error.message))",
      app,
    )
    const { page } = await openFiles(files)
    const inWorker = (given: unknown) =>
      new Promise((resolve) =>
        Object.assign(new Worker('main.js', { type: 'module' }), {
          onmessage: ({ data }) => resolve(data),
        }).postMessage(given),
      )
    expect(await page.evaluate(inWorker, input)).toEqual(expected)
  })

  test("so does an extension's service worker", async () => {
    const { input, expected } = await setStage()
    const folder = join(app, 'extension')
    mkdirSync(folder)
    const background = { service_worker: 'main.js', type: 'module' }
    writeFileSync(
      join(folder, 'manifest.json'),
      JSON.stringify({ manifest_version: 3, name: 'test', version: '1', background }),
    )
    // A service worker may not call `import()`, so it is one file.
    writeFileSync(join(folder, 'main.js'), (await bundle(EXPOSED, app, false)).get('main.js') as string)
    const args = [`--disable-extensions-except=${folder}`, `--load-extension=${folder}`]
    const context = await chromium.launchPersistentContext(join(app, 'profile'), {
      executablePath: chromiumPath(),
      args,
    })
    onTestFinished(() => context.close())
    const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent('serviceworker'))
    await eventually(async () => expect(await worker.evaluate(() => 'run' in globalThis)).toBe(true))
    expect(await worker.evaluate((given) => (globalThis as Json).run(given), input)).toEqual(expected)
  })

  const BARE =
    "import { createClient } from 'verirpc'; globalThis.ask = (options, args) => createClient(options).request(args)"
  const ask = ([options, args]: unknown[]) =>
    (globalThis as Json).ask(options, args).catch(({ code, message }) => ({ code, message }))

  test('a page that reads logs loads at most 150 kB', async () => {
    const { options } = await startProviders(chain)
    const { page, site } = await openFiles(await bundle(BARE, app))
    expect(await page.evaluate(ask, [options, { method: 'eth_getLogs', params: [{ fromBlock: '0x0' }] }])).toEqual(
      logsIn(chain),
    )
    expect(site.loadedSize()).toBeLessThanOrEqual(150_000)
  })

  test('a page that was frozen during a poll is answered when it resumes', async () => {
    const { providers, options } = await startProviders(chain, { timeout: '3s', pollInterval: '500ms' })
    const { page } = await openFiles(
      await bundle("import { createClient } from 'verirpc'; globalThis.createClient = createClient", app),
    )
    await page.evaluate(async (given) => {
      const client = (globalThis as Json).createClient(given)
      const ask = () => client.request({ method: 'eth_blockNumber' }).catch(({ message }) => message)
      await ask()
      Object.assign(globalThis, { ask })
    }, options)
    const polled = providers[0].requests
    for (const provider of providers) provider.hang()
    await eventually(() => expect(providers[0].requests).toBeGreaterThan(polled))
    for (const provider of providers) provider.recover()
    // A script that never yields stops the page's timers as a freeze does, and asks before any of them has run.
    expect(
      await page.evaluate(() => {
        for (const end = Date.now() + 3600; Date.now() < end; );
        return (globalThis as Json).ask()
      }),
    ).toBe('0x4')
  })

  test("nothing is served if the light client's code does not load", async () => {
    const { input } = await setStage()
    const files = await bundle(BARE, app)
    const { page } = await openFiles(new Map([...files].filter(([name]) => !name.startsWith('light-client'))))
    expect(await page.evaluate(ask, [input.options, { method: 'eth_blockNumber' }])).toMatchObject({
      code: -32002,
      message: expect.stringMatching(/light client's code/),
    })
  })

  test('the example shows the false balance beside the true one', async () => {
    const example = runNode(['--import', 'tsx', 'examples/browser/serve.ts'], { PORT: '0' })
    const [url] = await example.prints(/http:\S+/)
    const { page, printed } = await open(url)
    await eventually(async () =>
      expect(await page.innerText('body')).toMatch(/9,000,000.*10,0\d\d.*It is proven.*Caught "liar"/s),
    )
    expect(printed).toEqual([])
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT })
    example.child.kill('SIGINT')
    await example.closed
  })
})
