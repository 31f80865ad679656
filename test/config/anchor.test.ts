import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { BEACON_NETWORKS } from '../../src/config/beacon-networks.ts'
import { ConfigError } from '../../src/config/config-error.ts'
import { type ConfigFlags, loadBeacons, loadConfig } from '../../src/node/config/load.ts'

const folder = mkdtempSync(join(tmpdir(), 'verirpc-anchor-config-'))
const file = join(folder, 'verirpc.yaml')
afterAll(() => rmSync(folder, { recursive: true }))

const SECRET = 'k3y-9f1c'
const [A, B] = ['https://rpc.a.example/', 'https://rpc.b.test/']
const [X, Y] = [`https://beacon.x.example/${SECRET}`, `https://beacon.y.test/?key=${SECRET}`]
const DIGITS = '0c'.repeat(32)
const ROOT = `0x${DIGITS}`
const FORK = '{ name: gloas, epoch: 500000, version: "0x0700000a" }'
const CLEAN = `chains:
  - name: mainnet
    chainId: 1
    minBasis: consensus
    minAssurance: proven
    anchor:
      beacon: [${X}]
      checkpoint: "${ROOT}"
      network: { forks: [${FORK}] }
    upstreams: [${A}]
  - name: base
    chainId: 8453
    anchor: { parent: mainnet }
    upstreams: [${A}, ${B}]
`

const edited = (from: string | RegExp, to: string) => CLEAN.replace(from, () => to)

function load(text: string, flags: ConfigFlags = {}) {
  writeFileSync(file, text)
  return loadConfig({ config: file, ...flags }, { BEACON: `${X}\n`, ROOT: `${ROOT}\r\n` })
}

/** Also holds every message to the rule that it shows no beacon's URL and no key. */
function errorOf(run: () => unknown): string {
  try {
    run()
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    expect(error.message).not.toMatch(new RegExp(`${SECRET}|://|beacon\\.[xy]`))
    return error.message
  }
  throw new Error('the configuration was accepted')
}

describe('an anchor in a file', () => {
  test('is completed from what is built in for the chain id', () => {
    const known = BEACON_NETWORKS.get(1)
    const forks = [...(known?.forks ?? []), { name: 'gloas', epoch: 500_000, version: '0x0700000a' }]
    expect(load(CLEAN).chains).toMatchObject([
      {
        ...{ minBasis: 'consensus', minAssurance: 'proven', quorum: 1 },
        anchor: { beacon: [{ name: 'beacon:x.example', url: X }], checkpoint: ROOT, network: { ...known, forks } },
      },
      {
        minBasis: 'quorum',
        anchor: { parent: 'mainnet', stack: 'op-stack', contract: '0x49048044d57e1c92a77f79988d21fa8faf74e97e' },
      },
    ])
  })

  test.each([
    ['CRLF line ends and a byte order mark', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
    ['keys in upper case', CLEAN.replace(/\w+:(?=\s)/g, (key) => key.toUpperCase())],
    ['a key in kebab case', edited('minBasis', 'min-basis')],
    ['values in upper case', CLEAN.replace(/consensus|proven|gloas|t: mainnet|0x\w+|https/g, (s) => s.toUpperCase())],
    ['unquoted hex', CLEAN.replaceAll('"', '')],
    ['a checkpoint without 0x', edited(`"${ROOT}"`, DIGITS)],
    ['a quoted epoch', edited('500000', '"500000"')],
    ['a hex epoch', edited('500000', '0x7A120')],
    ['one URL in place of a list', edited(`[${X}]`, X)],
    ['one mapping in place of a list', edited(`[${X}]`, `{ url: ${X} }`)],
    ['variables that end in a newline', edited(`[${X}]`, `\${BEACON}`).replace(ROOT, () => `\${ROOT}`)],
    [
      'the portal with its checksum',
      edited('t: mainnet', 't: mainnet, portal: 0x49048044D57e1C92A77f79988d21Fa8fAF74E97e'),
    ],
  ])('with %s means the same as a clean one', (_, text) => {
    expect(text).not.toBe(CLEAN)
    expect(load(text)).toEqual(load(CLEAN))
  })

  test('takes a host with and without a trailing slash for one beacon', () => {
    const text = edited(X, 'https://beacon.x.example, https://beacon.x.example/')
    expect(errorOf(() => load(text))).toContain('anchor.beacon[1].url: repeats that of beacon[0]')
  })

  test.each([
    ['a URL without a scheme', edited('https://beacon', 'beacon'), '[0].anchor.beacon[0].url: expected one http or'],
    ['a WebSocket URL', edited('https://beacon', 'wss://beacon'), '[0].anchor.beacon[0].url: expected one http or'],
    ['two URLs in one value', edited(X, `"${X},${Y}"`), '[0].anchor.beacon[0].url: expected one http or'],
    ['a URL for a key', edited(X, `{ ${X} }`), '[0].anchor.beacon[0].https...: unknown key'],
    ['a URL for a name', edited(X, `{ name: ${X}, url: ${X} }`), '[0].anchor.beacon[0].name: expected a short name'],
    ['an empty list of beacons', edited(X, ''), '[0].anchor.beacon: expected a list of 1 to 16'],
    ['no beacons', edited(`[${X}]`, ''), '[0].anchor.beacon: is missing'],
    ['"beacons"', edited('beacon:', 'beacons:'), '[0].anchor.beacons: unknown key; expected one of: beacon,'],
    ['no checkpoint', edited(ROOT, ''), '[0].anchor.checkpoint: is missing; `verirpc checkpoint` prints one'],
    ['a cut checkpoint', edited(ROOT, ROOT.slice(0, -2)), '[0].anchor.checkpoint: expected a beacon block root'],
    ['root:epoch for a checkpoint', edited(ROOT, `${ROOT}:411392`), '[0].anchor.checkpoint: expected a beacon block'],
    ['a URL for a checkpoint', edited(ROOT, X), '[0].anchor.checkpoint: expected a beacon block root'],
    ['a decimal fork version', edited('0x0700000a', '50331648'), '[0].anchor.network.forks[0].version: expected a'],
    ['a fork given twice', edited(FORK, `${FORK}, ${FORK}`), '[0].anchor.network.forks: lists a fork twice'],
    ['forks out of order', edited('500000', '5'), '[0].anchor.network.forks: has gloas at an epoch below'],
    ['an unknown network', edited('chainId: 1', 'chainId: 7'), '[0].anchor.network: expected genesisTime'],
    ['no chain id', edited('chainId: 1', 'chainId:'), '[0].chainId: is missing'],
    ['an assurance for a basis', edited('consensus', 'proven'), '[0].minBasis: expected one of:'],
    ['one operator whose votes count', edited('proven', 'agreed'), '[0].upstreams: one operator cannot be outvoted'],
    [
      'its own finality',
      edited('chainId: 1', 'chainId: 1\n    finalityConfirmations: 64'),
      '[0].finalityConfirmations:',
    ],
    [
      'only minBasis',
      edited('anchor: { parent: mainnet }', 'minBasis: consensus'),
      '[1].minBasis: is consensus, which',
    ],
    ['a URL for all of it', edited('{ parent: mainnet }', X), '[1].anchor: expected a mapping with the keys beacon,'],
    [
      'both kinds',
      edited('t: mainnet', `t: mainnet, beacon: ${X}`),
      '[1].anchor: expected either beacon and checkpoint',
    ],
    ['itself for a parent', edited('t: mainnet', 't: base'), '[1].anchor.parent: expected the name of a chain'],
    ['the wrong parent', edited('8453', '84532'), '[1].anchor.parent: expected a chain with the id 11155111'],
    ['an unknown rollup', edited('8453', '7'), '[1].anchor: expected one of portal'],
  ])('with %s is refused, by file, key and cause', (_, text, message) => {
    expect(errorOf(() => load(text))).toContain(`${file}: chains${message}`)
  })

  test('gives `verirpc checkpoint` its beacons before it has a checkpoint', () => {
    writeFileSync(file, edited(ROOT, ''))
    expect(loadBeacons({ config: file }, {})).toMatchObject([{ url: X }])
  })
})

describe('an anchor on the command line', () => {
  const plain = { upstream: [A, B], chainId: '1' }
  const flags = { ...plain, beacon: [X, Y], checkpoint: ROOT, minBasis: 'consensus', minAssurance: 'proven' }
  const variables = {
    VERIRPC_BEACONS: ` ${X},\r\n${Y}, `,
    VERIRPC_CHECKPOINT: `${DIGITS.toUpperCase()}\r`,
    VERIRPC_MIN_BASIS: 'Consensus',
    VERIRPC_MIN_ASSURANCE: 'PROVEN ',
  }

  test('comes from flags or from variables alike', () => {
    const config = loadConfig(flags, {})
    expect(config.chains).toMatchObject([
      { minBasis: 'consensus', minAssurance: 'proven', anchor: { beacon: [{ url: X }, { url: Y }], checkpoint: ROOT } },
    ])
    expect(loadConfig(plain, variables)).toEqual(config)
  })

  test('lets each flag override its variable', () => {
    const others = { beacon: [Y], checkpoint: `0x${'1'.repeat(64)}`, minBasis: 'quorum', minAssurance: 'agreed' }
    expect(loadConfig({ ...plain, ...others }, variables)).toEqual(loadConfig({ ...plain, ...others }, {}))
  })

  test('is absent where its variables are empty, as Compose passes on unset ones', () => {
    const empty = Object.fromEntries(Object.keys(variables).map((name) => [name, '']))
    expect(loadConfig(plain, empty)).toEqual(loadConfig(plain, {}))
  })

  test.each<[string, ConfigFlags, Record<string, string>, string]>([
    ['a bad URL', { ...flags, beacon: [X, SECRET] }, {}, 'beacon 2: expected one http or https URL'],
    ['two URLs in one flag', { ...flags, beacon: [`${X},${Y}`] }, {}, 'beacon 1: expected one http or https URL'],
    ['a bad checkpoint', { ...flags, checkpoint: X }, {}, '--checkpoint: expected a beacon block root'],
    ['no checkpoint', plain, { VERIRPC_BEACONS: X }, 'VERIRPC_CHECKPOINT: is missing'],
    ['no beacons', { ...plain, checkpoint: ROOT }, {}, '--beacon: is missing'],
    ['an unknown network', { ...flags, chainId: '7' }, {}, 'the network needs --config'],
    ['a bad basis', plain, { VERIRPC_MIN_BASIS: 'signed' }, 'VERIRPC_MIN_BASIS: expected one of:'],
    ['a bad assurance', { ...plain, minAssurance: 'all' }, {}, '--min-assurance: expected one of:'],
    ['only a basis', { ...plain, minBasis: 'consensus' }, {}, '--min-basis: is consensus, which needs an anchor'],
    ['a file too', { config: file, beacon: [X] }, {}, '--beacon cannot be used with --config'],
  ])('with %s is refused', (_, given, environment, message) => {
    expect(errorOf(() => loadConfig(given, environment))).toContain(`command line: ${message}`)
  })
})

test.each([
  ['VERIRPC_BEACONS', X, 'anchor'],
  ['VERIRPC_MIN_BASIS', 'Consensus', 'minBasis'],
  ['VERIRPC_MIN_ASSURANCE', 'proven', 'minAssurance'],
])('%s beside a file without that setting is a fault, since it would seem to be in force', (name, value, key) => {
  writeFileSync(file, `chains: [{ upstreams: [${A}, ${B}] }]`)
  expect(errorOf(() => loadConfig({ config: file }, { [name]: value }))).toMatch(new RegExp(`${key}: .*${name}`))
  writeFileSync(file, CLEAN)
  expect(loadConfig({ config: file }, { [name]: value }).chains).toHaveLength(2)
})
