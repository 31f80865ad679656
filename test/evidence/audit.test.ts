import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { audit } from '../../src/commands/audit.ts'
import type { ChainConfig } from '../../src/config/config.ts'
import { sharedController } from '../../src/runtime/async.ts'
import { runNode } from '../e2e/run-node.ts'
import { arbitrumChain, opaqueChain, opChain, polygonChain } from '../families/chains.ts'
import { set as setItem, tamper } from '../families/forge.ts'
import { extend, type MadeBlock, makeChain } from '../support/chain.ts'
import { tempFolder } from '../support/folder.ts'
import { FakeProvider, RpcError, SECRET_KEY } from '../support/provider.ts'
import { chainOver, configOf, eventually } from '../support/proxy.ts'
import { busy, delay, move, teach } from '../support/world.ts'
import { DIALECTS, FORGERIES, MISSTATEMENTS } from '../verify/edits.ts'
import { set } from '../verify/fixtures.ts'
import { blamed, editing, sampleChain, verifiedFiles } from './scene.ts'

const chain = await makeChain({ length: 46, contents: (number) => (number % 3 === 0 ? {} : busy(number)) })

async function stage(blocks: readonly MadeBlock[], settings: object = {}, ofUpstreams: object = {}) {
  const providers = (await Promise.all([0, 1, 2].map(() => FakeProvider.start(blocks, { finalityDepth: 10 })))) as [
    FakeProvider,
    FakeProvider,
    FakeProvider,
  ]
  for (const provider of providers) onTestFinished(() => provider.close())
  const folder = tempFolder()
  const dir = join(folder, 'evidence')
  const { upstreams, ...rest } = chainOver(providers, { pollInterval: '1s', ...settings })
  const written = {
    evidence: { dir },
    chains: [{ ...rest, upstreams: upstreams.map((each) => ({ ...each, ...ofUpstreams })) }],
  }
  const run = (from: number, to: number) => {
    const config = configOf(written)
    return audit(config, config.chains[0] as ChainConfig, { from, to }, sharedController().signal)
  }
  const cli = (...args: string[]) => {
    writeFileSync(join(folder, 'config.json'), JSON.stringify(written))
    return runNode(['dist/commands/cli.js', '--config', join(folder, 'config.json'), ...args])
  }
  return { providers, run, cli, dir, files: async () => (existsSync(dir) ? verifiedFiles(dir) : []) }
}

const tallies = ({ upstreams }) => upstreams.map(({ checked, unavailable, wrong }) => [checked, unavailable, wrong])
const findings = ({ upstreams }) =>
  upstreams.flatMap(({ name, findings }) => findings.map(({ block, check }) => `${name} ${block} ${check}`))

test.each([
  ...FORGERIES.filter(([, , verdict]) => /^(Mismatch|Unverifiable)/.test(verdict)).map(
    ([what, edit, verdict]) => [what, edit, verdict.split(' ')[1]] as const,
  ),
  ...MISSTATEMENTS.map(([path, value, check]) => [`a false ${path}`, set(path, value), check] as const),
])('finds %s at an upstream that the proxy would not have asked', async (_, edit, check) => {
  const { providers, run, files } = await stage(sampleChain)
  editing(edit, providers[2])
  expect(findings(await run(100, 100))).toEqual([`c 100 ${check}`])
  expect(blamed(await files())).toEqual([`c contradiction ${check}`])
})

test.each(DIALECTS)('takes %s for dialect', async (_, edit) => {
  const { providers, run } = await stage(sampleChain)
  editing(edit, providers[2])
  expect(findings(await run(100, 100))).toEqual([])
})

test.each<[string, (logs) => unknown, string]>([
  ['drops one', (logs) => void logs.pop(), 'missingLog'],
  ['drops all', () => [], 'missingLog'],
  ['alters one', set('0.data', '0x01'), 'inventedLog'],
  ['repeats one', (logs) => void logs.push(logs[0]), 'inventedLog'],
  ['adds one of another height', (logs) => void logs.push({ ...logs[0], blockNumber: '0x1' }), 'inventedLog'],
  ['renumbers one', set('2.logIndex', '0x9'), 'logIndex'],
  ['misplaces one', set('2.transactionIndex', '0x0'), 'position'],
])('finds an eth_getLogs that %s, above finality and below', async (_, lie, check) => {
  const { providers, run, files } = await stage(chain)
  providers[1].node.alter('eth_getLogs', (logs) =>
    ['0x4', '0x2c'].includes(logs[0]?.blockNumber) ? lie(logs) : undefined,
  )
  const report = await run(1, 45)
  expect(findings(report)).toEqual([`b 4 ${check}`, `b 44 ${check}`])
  expect(tallies(report)).toEqual([
    [45, 0, 0],
    [45, 0, 2],
    [45, 0, 0],
  ])
  expect(await files()).toHaveLength(2)
})

test('finds a forged chain below finality, and takes it for a fork above', async () => {
  const { providers, run, files } = await stage(chain)
  move(await extend(chain.slice(0, 34), 12, { salt: 'forged', contents: busy }), providers[2])
  const report = await run(33, 45)
  expect(new Set(report.upstreams[2]?.findings.map(({ block }) => block))).toEqual(new Set([34, 35]))
  expect(tallies(report)).toEqual([
    [13, 0, 0],
    [13, 0, 0],
    [3, 10, 2],
  ])
  expect(new Set((await files()).map(({ upstream }) => upstream))).toEqual(new Set(['c']))
})

describe('an honest upstream', () => {
  const pruneReceipts = (provider) => {
    provider.node.alter('eth_getBlockReceipts', (receipts) => (Number(receipts[0]?.blockNumber) < 11 ? [] : undefined))
    provider.node.alter('eth_getLogs', (logs) => (Number(logs[0]?.blockNumber) < 11 ? [] : undefined))
  }
  test.each<[string, (provider: FakeProvider) => unknown, number]>([
    ['lags', (provider) => move(chain.slice(0, 41), provider), 5],
    ['has pruned its blocks', (provider) => move(chain.slice(11), provider), 10],
    ['has pruned its receipts', pruneReceipts, 7],
    ['is down', (provider) => provider.goDown(), 45],
    ['is on another chain', ({ node }) => Object.assign(node, { chainId: 5 }), 45],
    [
      'lacks eth_getBlockReceipts',
      (provider) => teach('eth_getBlockReceipts', new RpcError(-32601, 'method not found'), provider),
      0,
    ],
  ])('that %s is not blamed', async (_, prepare, unavailable) => {
    const { providers, run, files } = await stage(chain)
    prepare(providers[0])
    expect(tallies(await run(1, 45))).toEqual([
      [45 - unavailable, unavailable, 0],
      [45, 0, 0],
      [45, 0, 0],
    ])
    expect(await files()).toEqual([])
  })

  test('that asks for a pause is waited for', async () => {
    const { providers, run } = await stage(chain)
    let refusals = 2
    providers[0].onRequest = ({ body }) =>
      body.includes('eth_getLogs') && refusals-- > 0 ? { status: 429, headers: { 'retry-after': '1' } } : undefined
    expect(tallies(await run(1, 4))).toEqual(Array(3).fill([4, 0, 0]))
  })

  test('is asked no faster than its rateLimit', async () => {
    const { providers, run } = await stage(chain, {}, { rateLimit: 40 })
    const start = performance.now()
    expect(tallies(await run(1, 12))).toEqual(Array(3).fill([12, 0, 0]))
    const allowed = 2 + (40 * (performance.now() - start)) / 1000
    for (const { node } of providers) expect(node.calls.length).toBeLessThanOrEqual(allowed)
  })
})

test.each([
  ['op-stack', () => opChain('Jovian'), 1, setItem(2, { l1Fee: '0x1' })],
  ['arbitrum', arbitrumChain, 1, setItem(0, { gasUsedForL1: '0x1' })],
  ['opaque', opaqueChain, 1, (items) => items[0].logs.pop()],
  ['polygon', () => polygonChain('before PIP-74'), 15, (items) => items.at(-1).logs.pop()],
  ['polygon since PIP-74', () => polygonChain('since PIP-74'), 15, (items) => items.at(-1).logs.pop()],
])('on %s honest upstreams are clean, and a liar is not', async (_, make, first, edit) => {
  const { providers, run, files } = await stage(await make())
  expect(tallies(await run(first, first + 2))).toEqual(Array(3).fill([3, 0, 0]))
  tamper('receipts', edit, providers[1])
  expect(tallies(await run(first, first + 2))).toEqual([
    [3, 0, 0],
    [3, 0, 3],
    [3, 0, 0],
  ])
  expect(new Set((await files()).map(({ upstream, block }) => `${upstream} ${block.number - first}`))).toEqual(
    new Set(['b 0', 'b 1', 'b 2']),
  )
})

test.each([
  ['effectiveGasPrice', arbitrumChain, 'receipts', -1, '0x1'],
  ['timeboosted', arbitrumChain, 'receipts', -1, true],
  ['l1GasPrice', () => opChain('Jovian'), 'receipts', 2, '0x1'],
  ['blobGasUsed', () => opChain('Jovian'), 'receipts', 2, '0x1'],
  ['l1FeeScalar', () => opChain('Canyon'), 'receipts', 2, '0.5'],
  ['nonce', () => opChain('Canyon'), 'transactions', 1, '0x1'],
] as const)('finds a false %s, which a rollup leaves to the vote', async (key, make, part, index, value) => {
  const { providers, run, files } = await stage(await make())
  providers[1].node.intercept(async (_, next) => {
    const reply = await next()
    const items = part === 'receipts' ? reply : reply?.transactions
    if (Array.isArray(items) && items.at(index)?.from) items.at(index)[key] = value
    return reply
  })
  expect(findings(await run(2, 2))).toEqual(['b 2 outvoted'])
  expect(await files()).toMatchObject([{ upstream: 'b', difference: expect.stringContaining(key) }])
})

test("takes a rollup's field that is left out, spelt another way or unknown for dialect", async () => {
  const { providers, run } = await stage(await opChain('Canyon'))
  const dialect = {
    l1GasUsed: undefined,
    l1GasPrice: '0x0077',
    l1FeeScalar: '1.0',
    effectiveGasPrice: '0x1',
    tip: '0x1',
  }
  tamper('receipts', setItem(2, dialect), providers[1])
  expect(findings(await run(2, 2))).toEqual([])
})

test.each<[string, (receipts) => unknown]>([
  [
    'nests deeply',
    (receipts) =>
      Object.assign(receipts[0], { status: '0x0', z: JSON.parse(`${'{"a":'.repeat(2050)}1${'}'.repeat(2050)}`) }),
  ],
  ['holds a number too large for JSON to write', set('0.transactionIndex', 'INFINITY')],
  ['holds the key of the URL', set('0.gasUsed', `0x${Buffer.from(SECRET_KEY).toString('hex')}`)],
])('a false reply that %s still leaves a file that verifies', async (_, edit) => {
  const { providers, run, files } = await stage(chain)
  const receipts = structuredClone(chain[4]?.receipts)
  edit(receipts)
  const result = JSON.stringify(receipts).replace('"INFINITY"', '1e999')
  providers[1].onRequest = ({ body }) =>
    body.includes('eth_getBlockReceipts') ? { body: `{"id":1,"result":${result}}` } : undefined
  expect(JSON.stringify(await run(4, 4))).not.toContain(Buffer.from(SECRET_KEY).toString('hex'))
  expect(await files()).toMatchObject([{ upstream: 'b' }])
})

test('a reply that no conversion survives costs that upstream its block, and no more', async () => {
  const { providers, run } = await stage(await polygonChain('none'))
  const poison = { toString: 1 }
  teach('eth_getLogs', [poison], providers[1])
  providers[1].node.alter(
    'eth_getBlockByNumber',
    (block, [, isFull]) => void (isFull && set('transactions.1.type', poison)(block)),
  )
  expect(tallies(await run(15, 16))).toEqual([
    [2, 0, 0],
    [0, 2, 0],
    [2, 0, 0],
  ])
})

test('an upstream that hangs on one method is soon skipped for it', async () => {
  const { providers, run } = await stage(chain, { timeout: '1s' })
  teach('eth_getLogs', () => new Promise(() => {}), providers[0])
  expect(tallies(await run(1, 45))[1]).toEqual([45, 0, 0])
  expect(providers[0].node.callsTo('eth_getLogs').length).toBeLessThan(45)
})

describe('the command', () => {
  const dropLogIn = (number: number, { node }: FakeProvider) =>
    node.alter(
      'eth_getBlockReceipts',
      (receipts) => void (Number(receipts[0]?.blockNumber) === number && receipts[1].logs.pop()),
    )

  test('exits with 0 and writes nothing when all is clean', async () => {
    const { cli, dir } = await stage(chain)
    const { code, stdout, stderr } = await cli('audit', '--last', '10').closed
    expect([code, existsSync(dir)]).toEqual([0, false])
    expect(stdout).toMatch(/blocks 36 to 45.*\nb +\S+ +10 +0 +0 +\d+ ms.*No false reply/s)
    expect(stderr).toMatch(/^10 of 10 blocks/)
  })

  test('exits with 1 on a finding, whose file is listed and verifies', async () => {
    const { providers, cli, dir } = await stage(chain)
    dropLogIn(44, providers[1])
    const { code, stdout } = await cli('audit', '--from', '1', '--to', '0x2d', '--json').closed
    expect(stdout).not.toContain(SECRET_KEY)
    const b = JSON.parse(stdout).upstreams[1]
    expect([code, b]).toMatchObject([
      1,
      { name: 'b', checked: 45, unavailable: 0, findings: [{ block: 44, check: 'logsBloom' }] },
    ])
    expect((await cli('audit', '--from', '44').closed).stdout).toContain(
      `verirpc evidence verify ${join(dir, b.findings[0].file)}`,
    )
    expect((await cli('evidence', 'list').closed).stdout).toMatch(
      /^1 evidence file.*1337 +b +\S+ +1 +0 +2 .*logsBloom 1.*log 2 of/s,
    )
    const verified = await runNode(['dist/commands/cli.js', 'evidence', 'verify', join(dir, b.findings[0].file)]).closed
    expect(verified).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/contradiction.*do not sign.*source that you trust/s),
    })
  })

  test('prints what it has on Ctrl-C', async () => {
    const { providers, cli } = await stage(chain, { timeout: '1m' })
    dropLogIn(1, providers[1])
    providers[0].node.intercept(({ params }, next) =>
      params[1] === true && Number(params[0]) > 20 && String(params[0]).length < 9 ? new Promise(() => {}) : next(),
    )
    delay(1, providers[2])
    const { child, closed } = cli('audit', '--from', '1', '--json')
    await eventually(() =>
      expect(providers[0].node.calls).toContainEqual({ method: 'eth_getBlockByNumber', params: ['0x1c', true] }),
    )
    child.kill('SIGINT')
    const { code, stdout } = await closed
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { interrupted: true, audited: 20 }])
  })

  test.for<[string[], RegExp]>([
    [[], /--from: is missing/],
    [['--from', '5', '--to', '4'], /--to: is 4, which is below --from/],
    [['--last', '0'], /--last: expected a whole number of at least 1/],
    [['--last', '2', '--to', '4'], /cannot be used with/],
    [['--from', '1', '--to', '99'], /block 99 is above the agreed head, block 45/],
  ])('exits with 2 for %j', async ([args, message]) => {
    const { cli } = await stage(chain)
    expect(await cli('audit', ...args).closed).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    })
  })

  test('exits with 2 without a quorum', async () => {
    const { providers, cli } = await stage(chain, { timeout: '500ms' })
    for (const provider of providers.slice(1)) provider.goDown()
    expect(await cli('audit', '--last', '5').closed).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/b is unreachable/),
    })
  })
})
