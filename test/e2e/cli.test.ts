import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { startAnvil } from '../../examples/demo/anvil.ts'
import { Relay } from '../../examples/demo/relay.ts'
import { ask, call } from '../../examples/demo/rpc.ts'
import { SECRET_KEY } from '../support/provider.ts'
import type { Json } from '../support/proxy.ts'
import { runNode, takePort } from './run-node.ts'

let relays: Relay[]
let urls: string[]
/** Of the transaction in block 1. */
let from: string
let hash: unknown

beforeAll(async () => {
  const anvil = await startAnvil()
  ;[from] = (await call(anvil.url, 'eth_accounts')) as [string]
  hash = await call(anvil.url, 'eth_sendTransaction', { from, to: from })
  await call(anvil.url, 'evm_mine')
  relays = await Promise.all([0, 1, 2].map(() => Relay.start(anvil.url)))
  urls = relays.map(({ url }) => `${url}/v2/${SECRET_KEY}`)
  return anvil.stop
})
afterAll(() => Promise.all(relays.map((relay) => relay.stop())))

const run = (args: string[], env?: Record<string, string>) => runNode(['dist/commands/cli.js', ...args], env)
const upstreams = (count = 3) => urls.slice(0, count).flatMap((url) => ['--upstream', url])

async function serve(args: string[], env?: Record<string, string>) {
  const { child, closed, prints } = run([...args, '--port', '0'], env)
  const { url } = JSON.parse((await prints(/.*"listening".*/))[0])
  const [chain] = ((await (await fetch(`${url}/status`)).json()) as Json).chains
  const stop = async (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal)
    const ending = await closed
    const log: Json[] = ending.stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
    return { ...ending, warnings: log.filter(({ level }) => level === 'warn').map(({ msg }) => msg) }
  }
  return { url, chain, stop, child, prints }
}

function writeConfig(text: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'verirpc-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(join(folder, 'config.yaml'), text)
  return join(folder, 'config.yaml')
}

/** What the command says when it cannot run. */
async function complaint(args: string[]): Promise<string> {
  const { code, stdout, stderr } = await run(args).closed
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' })
  expect(stderr).not.toContain(SECRET_KEY)
  return stderr
}

test('without the native addon it recovers senders in WASM, and says so', async () => {
  const env = { NODE_OPTIONS: '--no-addons' }
  const { url, stop } = await serve(upstreams(), env)
  expect(await call(url, 'eth_getTransactionReceipt', hash)).toMatchObject({ from })
  expect((await stop()).warnings).toEqual([expect.stringContaining('recovered in WASM')])
  expect((await run(['check', ...upstreams()], env).closed).stdout).toContain('recovered in WASM')
})

test('the number of workers can be set, and is logged', async () => {
  const { stop } = await serve([...upstreams(), '--workers', '3'])
  expect((await stop()).stdout).toContain('"workers":3')
  expect(await complaint([...upstreams(), '--workers', 'many'])).toMatch(/--workers: expected a whole number/)
})

test('serves the upstreams given as flags without a warning, and exits with 0 on SIGTERM', async () => {
  const { url, chain, stop } = await serve(upstreams())
  expect(chain).toMatchObject({ quorum: 2, operators: 3 })
  expect(await call(url, 'eth_blockNumber')).toBe('0x1')
  expect(await stop()).toMatchObject({ code: 0, stderr: '', warnings: [] })
})

test('takes upstreams from VERIRPC_UPSTREAMS, warns when none can be spared, and exits with 0 on SIGINT', async () => {
  const { url, stop } = await serve(['--quorum', '3', '--chain-id', '31337'], { VERIRPC_UPSTREAMS: urls.join(',') })
  expect(await call(`${url}/31337`, 'eth_blockNumber')).toBe('0x1')
  expect(await stop('SIGINT')).toMatchObject({ code: 0, warnings: [expect.stringMatching(/every operator \(3\)/)] })
})

test('warns that a quorum of 1 is no protection', async () => {
  const { stop } = await serve([...upstreams(1), '--quorum', '1'])
  expect((await stop()).warnings).toContainEqual(expect.stringMatching(/quorum is 1: no protection/))
})

test('serves a file with variables, and lets --port override it', async () => {
  const file = writeConfig(`
    server: { port: ${await takePort()} }
    chains: [{ name: local, upstreams: [{ name: one, url: "\${FIRST}" }, { name: two, url: "${urls[1]}" }] }]`)
  const { url, chain } = await serve(['--config', file], { FIRST: urls[0] as string })
  expect(chain.upstreams).toMatchObject([{ name: 'one' }, { name: 'two' }])
  expect(await call(`${url}/local`, 'eth_chainId')).toBe('0x7a69')
})

test("shows no upstream's URL in its log, errors, status or metrics while upstreams fail", async () => {
  const file = writeConfig(JSON.stringify({ chains: [{ timeout: '500ms', upstreams: urls }] }))
  for (const relay of relays.slice(1)) {
    relay.goDown()
    onTestFinished(() => relay.recover())
  }
  const { url, stop } = await serve(['--config', file, '--log-level', 'debug'])
  const { error } = await ask(url, 'eth_blockNumber')
  const pages = await Promise.all(
    ['status', 'readyz', 'metrics'].map(async (to) => (await fetch(`${url}/${to}`)).text()),
  )
  const { stdout, stderr } = await stop()
  expect(error?.message).toContain('unreachable')
  expect(stdout).toContain('"level":"debug"')
  const everything = [JSON.stringify(error), ...pages, stdout, stderr].join('\n')
  for (const secret of [SECRET_KEY, ...relays.map((relay) => relay.url)]) expect(everything).not.toContain(secret)
})

test.for<[string, () => string[], RegExp]>([
  ['no upstream', () => [], /no upstreams; give --upstream URL/],
  ['one operator', () => upstreams(1), /one operator cannot be outvoted/],
  ['a quorum above the operators', () => [...upstreams(), '--quorum', '4'], /--quorum: is 4; expected at most/],
  ['a URL without its flag', () => urls, /A URL needs --upstream/],
  ['a misspelt command', () => ['chekc'], /unknown command; expected one of check, checkpoint, audit/],
  ['a misspelt flag', () => [`--upstraem=${urls[0]}`], /unknown option/],
  ['a file that is not there', () => ['--config', 'absent.yaml'], /^absent\.yaml: /],
])('exits with 2 and says why when given %s', async ([, args, message]) => {
  expect(await complaint([...args(), '--port', '0'])).toMatch(message)
})

test.for([
  ['an unknown key', 'quorom: 2', /chains\[0\].*quorom/],
  ['a missing variable', `name: "\${UNSET}"`, /chains\[0\]\.name: .*UNSET/],
  ['a bad value', 'timeout: soon', /chains\[0\]\.timeout: .*expected/],
] as const)('exits with 2 and names the file and the key for %s', async ([, entry, message]) => {
  const file = writeConfig(`chains: [{ ${entry}, upstreams: ${JSON.stringify(urls)} }]`)
  const said = await complaint(['--config', file, '--port', '0'])
  expect(said).toContain(`${file}: `)
  expect(said).toMatch(message)
})

test('exits with 2 when the port is in use, and names the flag or the key that set it', async () => {
  const port = await takePort()
  const file = writeConfig(JSON.stringify({ server: { port }, chains: [{ upstreams: urls }] }))
  expect(await complaint([...upstreams(), '--port', `${port}`])).toContain(`--port: ${port} is in use`)
  expect(await complaint(['--config', file])).toContain(`${file}: server.port: ${port} is in use`)
})

test('has a help command', async () => {
  expect(await run(['help', 'audit']).closed).toMatchObject({ code: 0, stdout: expect.stringContaining('--last') })
})

test("prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'))
  expect(await run(['--version']).closed).toMatchObject({ code: 0, stdout: `${version}\n` })
})

test('is configured by the environment alone, and names the variable that is wrong', async () => {
  const key = 'a-key-of-some-length'
  const env = {
    VERIRPC_UPSTREAMS: urls.join(' '),
    VERIRPC_API_KEYS: key,
    VERIRPC_QUORUM: '3',
    VERIRPC_PORT: 'tcp://x:1',
  }
  const { url, chain, stop } = await serve([], env)
  expect([chain.quorum, (await ask(url, 'eth_chainId')).status]).toEqual([3, 401])
  expect(await call(`${url}/key/${key}`, 'eth_chainId')).toBe('0x7a69')
  await stop()
  expect((await run([], { ...env, VERIRPC_API_KEYS: 'short' }).closed).stderr).toMatch(
    /VERIRPC_API_KEYS: expected a key of 16/,
  )
})

test('reloads its file on SIGHUP, and keeps the old settings when the file is bad', async () => {
  const withKey = (key: string) => JSON.stringify({ server: { apiKeys: [key] }, chains: [{ upstreams: urls }] })
  const [before, after] = ['the-key-from-before', 'the-key-from-after']
  const file = writeConfig(withKey(before))
  const { url, stop, child, prints } = await serve([], { VERIRPC_CONFIG: file })
  const statuses = () =>
    Promise.all([before, after].map(async (key) => (await ask(`${url}/key/${key}`, 'eth_blockNumber')).status))
  writeFileSync(file, withKey(after).slice(0, -1))
  child.kill('SIGHUP')
  await prints(/the old settings stay in force/)
  expect(await statuses()).toEqual([200, 401])
  writeFileSync(file, withKey(after))
  child.kill('SIGHUP')
  await prints(/reloaded the configuration/)
  expect(await statuses()).toEqual([401, 200])
  const { code, stdout } = await stop()
  expect([code, /the-key-from/.test(stdout)]).toEqual([0, false])
})
