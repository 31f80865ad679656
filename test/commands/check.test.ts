import { expect, onTestFinished, test } from 'vitest'
import { formatReport } from '../../src/commands/check/report.ts'
import { check } from '../../src/commands/check.ts'
import { chooseChain } from '../../src/commands/one-chain.ts'
import { parseConfig } from '../../src/config/resolve.ts'
import { FAMILY_NAMES } from '../../src/verify/families/index.ts'
import { novelTypeChain, UNKNOWN_ID } from '../families/chains.ts'
import { set, tamper } from '../families/forge.ts'
import { addressOf, extend, makeChain } from '../support/chain.ts'
import { FakeProvider, RpcError, SECRET_KEY } from '../support/provider.ts'
import { makeState } from '../support/state.ts'
import { busy, move, teach } from '../support/world.ts'

type Three = [FakeProvider, FakeProvider, FakeProvider]

const state = await makeState({ [addressOf('holder')]: { balance: 1n } })
const blocks = { stateRoot: state.stateRoot, contents: (number: number) => (number === 118 ? busy(number) : {}) }
const chain = await makeChain({ length: 121, ...blocks })
const fork = await extend(chain.slice(0, 110), 11, { ...blocks, salt: 'fork' })

async function checkAfter(
  prepare: (providers: Three) => unknown,
  settings: object = {},
  each: object = {},
  blocks = chain,
) {
  const providers = (await Promise.all([0, 1, 2].map(() => FakeProvider.start(blocks)))) as Three
  for (const provider of providers) {
    onTestFinished(() => provider.close())
    Object.assign(provider.node.methods, state.methods)
  }
  prepare(providers)
  const upstreams = providers.map(({ url }, at) => ({ url, name: 'abc'[at], operator: `op-${'abc'[at]}`, ...each }))
  const config = parseConfig({ chains: [{ timeout: '2s', ...settings, upstreams }] }, 'test', FAMILY_NAMES)
  const report = await check(config, chooseChain(config, undefined))
  const text = formatReport(report)
  expect(text + JSON.stringify(report)).not.toMatch(new RegExp(`${SECRET_KEY}|127\\.0\\.0\\.1`))
  return { report, text, providers }
}

function forgeReceipts(...providers: FakeProvider[]): void {
  for (const { node } of providers) {
    node.alter('eth_getBlockReceipts', ([first]) => void Object.assign(first.logs[0], { data: '0x00' }))
  }
}

test('finds nothing against three sound upstreams, in a few calls to each', async () => {
  const { report, text, providers } = await checkAfter(() => {})
  expect(report).toMatchObject({ ok: true, chainId: 1337, commonHeight: 118, mayFail: 1, mayLie: 1, notes: [] })
  expect(report.upstreams[0]).toMatchObject({
    lag: 0,
    hash: chain[118]?.block.hash,
    receipts: 'perBlock',
    proofs: true,
    blockHistory: 'all',
    stateHistory: 'all',
    logRange: 121,
    block: { number: 118, transactions: 2, assurance: 'proven' },
  })
  expect(text).toMatch(/^b +op-b +yes +1337 +0 +\d+ ms +per block +yes +all +all +121 +0x\w{8} +proven$/m)
  for (const { node } of providers) expect(node.calls.length).toBeLessThan(30)
})

test("shows each upstream's limits, which are no finding", async () => {
  const { report } = await checkAfter(([a, b, c]) => {
    delete a.node.methods.eth_getBlockReceipts
    delete a.node.methods.eth_getProof
    teach(
      'eth_getLogs',
      ({ fromBlock, toBlock }: Record<string, string>) =>
        Number(toBlock) - Number(fromBlock) < 37 ? [] : Promise.reject(new RpcError(-32602, 'Max range: 37')),
      a,
    )
    move(chain.slice(15, -1), b)
    c.node.alter('eth_getBalance', (_, [, block]) => (Number(block) < 105 ? null : undefined))
  })
  expect(report).toMatchObject({ findings: [], notes: [expect.stringMatching(/^a gives receipts one by one/)] })
  expect(report.upstreams).toMatchObject([
    { receipts: 'oneByOne', proofs: false, logRange: 37, block: { assurance: 'proven' } },
    { lag: 1, blockHistory: 100, logRange: 100 },
    { blockHistory: 'all', stateHistory: 10 },
  ])
})

test.for<[string, (provider: FakeProvider) => unknown, RegExp]>([
  ['is down', (c) => c.goDown(), /^c is unreachable/],
  ['hangs', (c) => c.hang(), /^c did not answer in time/],
  [
    'hangs once it has given its tip',
    (c) => Object.assign(c, { onRequest: () => (c.requests > 2 ? 'hang' : undefined) }),
    /^c gave no block 120 that verifies/,
  ],
  ['refuses the key and repeats it', (c) => c.replyWith({ status: 401, body: c.url }), /^c refused the key/],
  ['asks for a long pause', (c) => c.replyWith({ status: 429, headers: { 'retry-after': '300' } }), /^c asked for a/],
  ['is on another chain', (c) => teach('eth_chainId', '0x5', c), /^c is on chain 5, not 1337/],
  ['is far behind', (c) => move(chain.slice(0, 100), c), /^c is 21 blocks behind/],
  ['is on a fork', (c) => move(fork, c), /^c has another block 118 than most operators/],
  ['forges a log', forgeReceipts, /^c failed the (receiptsRoot|logsBloom) check/],
  ['forges a proof', (c) => c.node.alter('eth_getProof', (proof) => ({ ...proof, balance: '0x9' })), /^c failed the/],
])('names the upstream that %s, and counts it out', async ([, spoil, finding]) => {
  const { report } = await checkAfter(([, , c]) => spoil(c), { timeout: '1s' })
  expect(report).toMatchObject({ ok: false, soundOperators: 2, mayFail: 0, findings: [expect.stringMatching(finding)] })
})

test('suspects the family, and says that requests would be refused, when no block verifies', async () => {
  const { text } = await checkAfter((providers) => forgeReceipts(...providers))
  expect(text).toMatch(/Requests would be refused now.*"family" setting.*quorum of 2 is 2 short/s)
})

test('takes a lack of proofs for a finding only where minAssurance needs them', async () => {
  const dropProofs = (providers: Three) => providers.map(({ node }) => delete node.methods.eth_getProof)
  const about = [expect.stringMatching(/^no upstream proves state/)]
  expect((await checkAfter(dropProofs)).report).toMatchObject({ findings: [], notes: about })
  expect((await checkAfter(dropProofs, { minAssurance: 'proven' })).report.findings).toEqual(about)
})

test('waits out a pause that the provider asks for', async () => {
  const { report } = await checkAfter(([a]) => {
    a.onRequest = () => (a.requests === 1 ? { status: 429, headers: { 'retry-after': '0.1' } } : undefined)
  })
  expect(report.findings).toEqual([])
})

test('keeps within rateLimit', async () => {
  const start = performance.now()
  const { report, providers } = await checkAfter(() => {}, {}, { rateLimit: '10' })
  expect(report.findings).toEqual([])
  expect(providers[0].node.calls.length).toBeLessThanOrEqual(2 + (performance.now() - start) / 100)
})

test('suspects a checkpoint that every upstream contradicts, and not the family', async () => {
  const { report, text } = await checkAfter(() => {}, { checkpoint: { number: '50', hash: `0x${'12'.repeat(32)}` } })
  expect(report.findings.at(-1)).toMatch(/no upstream has the checkpoint/)
  expect(text).not.toMatch(/family|Mend or add/)
})

const header = { stateRoot: state.stateRoot }
const onChain = (chainId: number) => makeChain({ chainId, length: 3, contents: busy, ...header })

test.each([
  [
    'Ethereum',
    onChain(1),
    'proven proven proven proven agreed',
    /^Ethereum is read by the ethereum rules. .* is refused.$/m,
  ],
  ['Metis', onChain(1088), 'proven agreed proven agreed', /Balances: agreed \(this chain does not keep its ether/],
  ['Blast', onChain(81457), 'proven agreed agreed agreed', /^Blast \(on Ethereum\) is read by the op-stack rules/m],
  ['HyperEVM', onChain(999), 'agreed proven proven agreed', /roots do not cover all that nodes show/],
  ['Cronos', onChain(25), 'agreed agreed agreed agreed', /block hashes cannot be recomputed/],
  [
    'an unknown chain',
    novelTypeChain(UNKNOWN_ID, { header }),
    'agreed proven proven agreed',
    /not know this chain.*type 0x5b/s,
  ],
])('says what will be proven on %s, and why', async (_, blocks, labels, why) => {
  const { report, text } = await checkAfter(() => {}, {}, {}, await blocks)
  expect([report.ok, report.rules?.labels.map(({ assurance }) => assurance).join(' ')]).toEqual([true, labels])
  expect(text).toMatch(why)
})

test('finds an upstream that alone shows an unknown form', async () => {
  const { report } = await checkAfter(([a]) => tamper('transactions', set(0, { type: '0x5b', value: '0x1' }), a))
  expect(report.findings).toEqual(['a sent block 118 in a form that others do not. Replace it'])
})
