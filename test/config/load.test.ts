import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { ConfigError } from '../../src/config/config-error.ts'
import { type ConfigFlags, configErrorFor, loadConfig } from '../../src/node/config/load.ts'

const folder = mkdtempSync(join(tmpdir(), 'verirpc-config-'))
const file = join(folder, 'verirpc.yaml')
afterAll(() => rmSync(folder, { recursive: true }))

const SECRET = 'k3y-9f1c'
const [A, B] = [`https://rpc.a.example/v2/${SECRET}`, `https://rpc.b.test/?key=${SECRET}`]
const CLEAN = `server:
  port: 9000
chains:
  - name: mainnet
    chainId: 10
    family: ethereum
    quorum: 2
    timeout: 2s
    checkpoint: { number: 5, hash: "0x${'ab'.repeat(32)}" }
    upstreams:
      - url: ${A}
        operator: alpha
      - url: ${B}
`

const fromFlags = (flags: ConfigFlags, environment = {}) => loadConfig(flags, environment)
const edited = (from: string | RegExp, to: string) => CLEAN.replace(from, () => to)
const variable = (reference: string) => `\${${reference}}`

function load(text: string | Buffer, flags: ConfigFlags = {}) {
  writeFileSync(file, text)
  return fromFlags({ config: file, ...flags }, { KEY: `${SECRET}\n`, EMPTY: '', NESTED: '2\nchainId: 3' })
}

/** Also holds every message to the rule that it shows no URL and no key. */
function errorOf(run: () => unknown): string {
  try {
    run()
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    expect(error.message).not.toMatch(new RegExp(`${SECRET}|://`))
    return error.message
  }
  throw new Error('the configuration was accepted')
}

describe('a file', () => {
  test('has its gaps filled with defaults', () => {
    expect(load(`chains:\n  - upstreams: [${A}, "${B}"]`)).toMatchObject({
      server: { host: '127.0.0.1', port: 8545 },
      cache: { maxSize: 64 * 2 ** 20 },
      chains: [
        {
          ...{ name: 'default', quorum: 2, timeout: 8000, maxHeadAge: 60_000 },
          logs: { provenRange: 128, wideRanges: 'verify' },
          upstreams: [{ name: 'a.example', operator: 'a.example', url: A }, { name: 'b.test' }],
        },
      ],
    })
  })

  test.each([
    ['CRLF line ends', CLEAN.replaceAll('\n', '\r\n')],
    ['CR line ends', CLEAN.replaceAll('\n', '\r')],
    ['a byte order mark', `\uFEFF${CLEAN}`],
    ['trailing spaces', CLEAN.replaceAll('\n', '  \n')],
    ['keys in upper case', CLEAN.replace(/\w+:(?=\s)/g, (key) => key.toUpperCase())],
    [
      'values in upper case',
      CLEAN.replace(/mainnet|ethereum|alpha|2s|(ab)+|https:..rpc/g, (word) => word.toUpperCase()),
    ],
    ['a key in snake case', edited('chainId', 'chain_id')],
    ['a hex number', edited('chainId: 10', 'chainId: 0xA')],
    ['a quoted number', edited('9000', '"9000"')],
    ['an unquoted hash', CLEAN.replaceAll('"', '')],
    ['another unit', edited('2s', '2000 ms')],
    ['empty sections', `${CLEAN}cache:\nlog: ~\n`],
    ['a merge key', edited('quorum: 2', '<<: { quorum: 2 }')],
    ['a variable that ends in a newline', edited(SECRET, variable('KEY'))],
    ['the default of an unset variable', edited('9000', variable('PORT:-9000'))],
    ['the default of an empty variable', edited('9000', variable('EMPTY:-9000'))],
  ])('with %s means the same as a clean one', (_, text) => {
    expect(load(text)).toEqual(load(CLEAN))
  })

  test.each<[string, string | Buffer, string]>([
    ['an unknown key', edited('quorum', 'qourum'), 'chains[0].qourum: unknown key; expected one of: name, chainId,'],
    ['one key in two spellings', edited('quorum', 'chain_id'), 'chains[0].chain_id: is given twice, as chainId'],
    ['an unset variable', edited(SECRET, variable('NOPE')), 'chains[0].upstreams[0].url: the variable NOPE is not set'],
    ...['a/b', 'a%zb', 'a%ff'].map((password): [string, string, string] => [
      `${password} as Valkey's password`,
      `cache: { valkey: "redis://:${password}@valkey" }\n${CLEAN.replace(/^cache:.*\n( .*\n)*/m, '')}`,
      'cache.valkey: expected a redis',
    ]),
    ['an open variable', edited('9000', '${PORT'), `server.port: expected ${variable('NAME')} or`],
    ['YAML in a variable', edited('quorum: 2', `quorum: ${variable('NESTED')}`), 'chains[0].quorum: expected a whole'],
    [
      'a quorum above the operators',
      edited('quorum: 2', 'quorum: 3'),
      'chains[0].quorum: is 3; expected at most the number of operators, 2 (alpha, b.test)',
    ],
    ['a quorum of 0', edited('quorum: 2', 'quorum: 0'), 'chains[0].quorum: expected a whole number of at least 1'],
    ['an octal look-alike', edited('9000', '0900'), 'server.port: expected a whole number from 0 to 65535'],
    ['a duration with no unit', edited('2s', '2'), 'chains[0].timeout: expected a duration with its unit'],
    ['an unknown family', edited('ethereum', 'other'), 'chains[0].family: expected one of: ethereum'],
    ['half a checkpoint', edited('number: 5,', ''), 'chains[0].checkpoint.number: is missing; expected a whole'],
    ['a name that is a route', edited('mainnet', 'Metrics'), 'chains[0].name: is taken by the route /metrics'],
    ['a chain given twice', CLEAN + CLEAN.split('chains:\n')[1], 'chains[1].name: repeats that of chains[0]'],
    ['a URL given twice', edited(B, A), 'chains[0].upstreams[1].url: repeats that of upstreams[0]'],
    ['another scheme', edited('https', 'ftp'), 'chains[0].upstreams[0].url: expected an http, https, ws or wss URL'],
    ['a URL for a name', edited('alpha', A), 'chains[0].upstreams[0].operator: expected a short name'],
    ['a URL for a key', edited(`url: ${B}`, `${B}: x`), 'chains[0].upstreams[1].https...: unknown key'],
    ['broken YAML beside a URL', edited(B, `"${B}`), 'line 14, column 1: not valid YAML'],
    ['an undefined alias', edited(B, `*${SECRET}`), 'is not valid YAML: an alias is undefined'],
    ['nothing in it', '', 'expected a mapping with the keys server,'],
    ['no chains', 'chains: []', 'chains: expected a list of 1 to 256 chains'],
    ['UTF-16 text', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le'), 'is not UTF-8 text'],
    ['over 1 MiB', '#'.repeat(2 ** 20 + 1), 'is larger than the limit of 1 MiB'],
  ])('with %s is refused, by file, key and cause', (_, text, message) => {
    expect(errorOf(() => load(text))).toContain(`${file}: ${message}`)
  })

  test('with several faults gets a line for each', () => {
    expect(errorOf(() => load(edited('9000', 'x').replace('2s', 'x'))).split('\n')).toHaveLength(2)
  })

  test.each(['server:\n  port: 9000', 'Server:\n  PORT: 9000', 'server:', 'server: ~', 'server: null', ''])(
    'that starts with %j gives way to --port',
    (server) => {
      expect(load(edited('server:\n  port: 9000', server), { port: '1234' }).server.port).toBe(1234)
    },
  )

  test('is not blamed for a bad flag', () => {
    expect(errorOf(() => load(CLEAN, { port: 'x' }))).toMatch(/^command line: --port: expected a whole number/)
  })
})

describe('the command line', () => {
  test('takes upstreams from flags or from VERIRPC_UPSTREAMS alike', () => {
    expect(fromFlags({}, { VERIRPC_UPSTREAMS: ` ${A},\n${B} ` })).toEqual(fromFlags({ upstream: [A, B] }))
  })

  test.each<[string, ConfigFlags, string]>([
    ['no upstreams', {}, 'command line: no upstreams; give --upstream'],
    ['one operator', { upstream: [A, `${A}2`] }, 'command line: upstreams: one operator cannot be outvoted'],
    ['a bad URL', { upstream: [A, SECRET] }, 'command line: upstream 2: expected an http, https, ws or wss URL'],
    ['a bad chain id', { upstream: [A, B], chainId: 'x' }, 'command line: --chain-id: expected a whole number'],
    ['a bad log level', { upstream: [A, B], logLevel: 'x' }, 'command line: --log-level: expected one of: debug'],
    ['both a file and upstreams', { config: file, upstream: [A] }, 'cannot be used with --config'],
    ['a file that does not exist', { config: join(folder, 'absent.yaml') }, 'absent.yaml: ENOENT'],
    ['a URL for a file', { config: A }, 'ENOENT'],
  ])('with %s is refused', (_, flags, message) => {
    expect(errorOf(() => fromFlags(flags))).toContain(message)
  })
})

test('VERIRPC_API_KEYS beside a file without keys is a fault, since the listener would be open', () => {
  const environment = { VERIRPC_API_KEYS: `${SECRET}-0123456789` }
  writeFileSync(file, CLEAN)
  expect(errorOf(() => fromFlags({ config: file }, environment))).toMatch(/server\.apiKeys: .*VERIRPC_API_KEYS/)
  writeFileSync(file, edited('port: 9000', `apiKeys: ["${variable('VERIRPC_API_KEYS')}"]`))
  expect(fromFlags({ config: file }, environment).server.apiKeys.map(({ key }) => key)).toEqual([
    environment.VERIRPC_API_KEYS,
  ])
})

test('a default that proves unusable is blamed on its flag, and a variable on itself', () => {
  const problem = { path: ['server', 'port'], message: 'is in use' }
  expect(configErrorFor({}, {}, problem).message).toBe('command line: --port: is in use')
  expect(configErrorFor({}, { VERIRPC_LISTEN_PORT: '1' }, problem).message).toContain('VERIRPC_LISTEN_PORT')
})
