import {
  BEACON_FORKS,
  type BeaconNetwork,
  CALL_MODES,
  type ChainConfig,
  type Config,
  HARDFORKS,
  LOG_LEVELS,
  MIN_ASSURANCES,
  MIN_BASES,
  type UpstreamConfig,
  WIDE_RANGE_MODES,
} from './config.ts'
import { Parser } from './parser.ts'
import { byteSize, duration, matching, oneOf, positiveNumber, scalar, wholeNumber, yesOrNo } from './scalars.ts'
import { isMapping, listOf, section } from './section.ts'

type Hex = `0x${string}`
type WithOptional<T, K extends keyof T> = Omit<T, K> & { readonly [P in K]?: T[P] | undefined }

// The configuration as written, each value checked on its own. `resolve.ts` fills in what depends on several values.
export type RawUpstream = WithOptional<UpstreamConfig, 'name' | 'operator'>
export type RawChain = WithOptional<Omit<ChainConfig, 'upstreams' | 'anchor'>, 'name' | 'quorum'> & {
  upstreams: RawUpstream[]
  anchor?: RawAnchor | undefined
}
export type RawBeacon = Pick<RawUpstream, 'name' | 'operator' | 'url' | 'rateLimit' | 'headers'>
export interface RawAnchor {
  readonly beacon?: RawBeacon[] | undefined
  readonly checkpoint?: Hex | undefined
  readonly network?: WithOptional<BeaconNetwork, keyof BeaconNetwork> | undefined
  readonly parent?: string | undefined
  readonly portal?: Hex | undefined
  readonly bridge?: Hex | undefined
}
export type RawConfig = Omit<Config, 'chains'> & { chains: RawChain[] }

const port: Parser<number> = wholeNumber(0, 65_535)
const address: Parser<string> = matching('a host name or an IP address', /^[\w.:-]+$/)
const apiKey: Parser<string> = matching('a key of 16 to 256 letters, digits and . _ ~ -', /^[\w.~-]{16,256}$/)
const hostName: Parser<string> = matching('a host name without a port, or *', /^(\*|[\w.-]+)$/).transform((text) =>
  text.toLowerCase(),
)
const origin: Parser<string> = scalar('an origin such as https://app.example.com, without a path, or *', (text) => {
  if (text === '*') return text
  if (!/^[a-z][\w+.-]*:\/\/[^/*\s]+\/?$/i.test(text) || !URL.canParse(text)) return undefined
  const { protocol, host } = new URL(text)
  return `${protocol}//${host}`.toLowerCase()
})
const label: Parser<string> = matching(
  'a short name of letters, digits, spaces and . _ - : (never a URL)',
  /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]{0,63}$/u,
).transform((text) => text.normalize())

const folder: Parser<string> = matching('the path of a folder (never a URL)', /^(?!\w+:\/\/)[^\p{Cc}]{1,1024}$/u)

const chainName: Parser<string> = matching(
  'a name that starts with a letter, of letters, digits and . _ -',
  /^[a-z][\w.-]{0,63}$/i,
)

function urlOf(expected: string, pattern: RegExp): Parser<string> {
  return scalar(expected, (text) => (pattern.test(text) && URL.canParse(text) ? new URL(text).href : undefined))
}

const VALKEY_URL = /^(redis|valkey)s?:\/\/([^\s/?#%]|%[\da-f]{2})+(\/\d*)?$/i

/** A percent-encoded byte that is not UTF-8 decodes to U+FFFD here, and would make the Valkey client throw. */
const valkeyUrl: Parser<string> = scalar(
  'a redis, rediss, valkey or valkeys URL, without a query, and with any / ? # or % in its password percent-encoded',
  (text) =>
    VALKEY_URL.test(text) && URL.canParse(text) && !new URLSearchParams(`url=${text}`).toString().includes('%EF%BF%BD')
      ? new URL(text).href
      : undefined,
)

const HEADER_NAME = /^(?!(connection|content-length|transfer-encoding|upgrade|keep-alive|expect)$)[\w-]+$/i

/** No name or value is quoted in the message: a slip can put a key in either. */
const headers: Parser<Record<string, string>> = new Parser((input, report) => {
  const entries = Object.entries(isMapping(input) ? input : { '': '' })
  const isValid = entries.every(
    ([name, value]) => HEADER_NAME.test(name) && typeof value === 'string' && /^[ -~]+$/.test(value),
  )
  if (isValid) return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), String(value).trim()]))
  return void report('expected a mapping from header names, such as Authorization, to one line of ASCII each')
})

/** Undefined is what a program passes for a variable that is not set. */
function orBareUrl(input: unknown): unknown {
  return typeof input === 'string' || input === undefined ? { url: input } : input
}

const upstream: Parser<RawUpstream> = section({
  name: label.optional(),
  url: urlOf('an http, https, ws or wss URL', /^(http|ws)s?:\/\/\S+$/i),
  operator: label.optional(),
  sendTransactions: yesOrNo.default('true'),
  rateLimit: positiveNumber.optional(),
  maxConcurrency: wholeNumber(1, 1024).default('32'),
  batchSize: wholeNumber(1, 1000).default('32'),
  priority: wholeNumber(0, 1000).default('0'),
  headers: headers.default({}),
}).preprocess(orBareUrl)

function hex(what: string, bytes: number): Parser<Hex> {
  return scalar(`${what}: 0x and ${2 * bytes} hex digits`, (text) =>
    /^0x[\da-f]+$/i.test(text) && text.length === 2 + 2 * bytes ? (text.toLowerCase() as Hex) : undefined,
  )
}

/** Only here may `0x` be left out: a fork version that YAML has turned into a decimal number could pass for hex. */
const blockRoot: Parser<Hex> = hex('a beacon block root, as `verirpc checkpoint` prints it', 32).preprocess((input) =>
  typeof input === 'string' ? input.trim().replace(/^(0x)?/i, '0x') : input,
)

const beacon: Parser<RawBeacon> = section({
  name: label.optional(),
  // Two URLs joined by a comma would parse as one, and send the second's key to the first's host.
  url: urlOf('one http or https URL', /^(?!.*[,;]https?:\/\/)https?:\/\/\S+$/i),
  operator: label.optional(),
  rateLimit: positiveNumber.optional(),
  headers: headers.default({}),
}).preprocess(orBareUrl)

const beaconFork = section({ name: oneOf(BEACON_FORKS), epoch: wholeNumber(0), version: hex('a fork version', 4) })

const anchor: Parser<RawAnchor> = section({
  beacon: listOf('beacon URLs', beacon, 16)
    .preprocess((input) => (Array.isArray(input) ? input : [input]))
    .optional(),
  checkpoint: blockRoot.optional(),
  network: section({
    genesisTime: wholeNumber(0).optional(),
    genesisValidatorsRoot: hex('a root', 32).optional(),
    forks: listOf('forks', beaconFork, BEACON_FORKS.length).optional(),
    secondsPerSlot: wholeNumber(1, 3600).optional(),
    slotsPerEpoch: wholeNumber(1, 1024).optional(),
    epochsPerPeriod: wholeNumber(1, 65_536).optional(),
    committeeSize: oneOf(['32', '512']).transform(Number).optional(),
  }).optional(),
  parent: chainName.optional(),
  portal: hex('an address', 20).optional(),
  bridge: hex('an address', 20).optional(),
})

const confirmations: Parser<ChainConfig['confirmations']> = scalar(
  'a number of blocks, safe or finalized',
  (text) => wholeNumber(0).parse(text).value ?? oneOf(['safe', 'finalized'] as const).parse(text).value,
)

/** Forwarded, these would let any client use a node's keys or change its state. */
const NEVER_FORWARDED =
  /^(admin|personal|miner|engine|clique|anvil|hardhat|evm)_|^eth_(sign|sendTransaction)|^debug_setHead$/i

const addedMethod: Parser<string> = scalar('a method name, and none that signs or controls a node', (text) =>
  /^\w{1,100}$/.test(text) && !NEVER_FORWARDED.test(text) ? text : undefined,
)

function methodList(item: Parser<string>): Parser<string[]> {
  return listOf('methods', item, 256, 0).default([])
}

function chain(families: readonly string[], mayLackUpstreams: boolean): Parser<RawChain> {
  const blobFork = section({ timestamp: wholeNumber(0), updateFraction: wholeNumber(1) })
  return section({
    name: chainName.optional(),
    chainId: wholeNumber(1).optional(),
    family: oneOf(families).optional(),
    hardfork: oneOf(HARDFORKS).optional(),
    calls: oneOf(CALL_MODES).default('local'),
    quorum: wholeNumber(1).optional(),
    timeout: duration('100ms', '10m').default('8s'),
    pollInterval: duration('10ms', '1h').optional(),
    maxHeadAge: duration('100ms', '24h').default('60s'),
    reorgTimeout: duration('0ms', '1h').default('2s'),
    finalityConfirmations: wholeNumber(0).optional(),
    confirmations: confirmations.default('0'),
    maxFilters: wholeNumber(0, 1_000_000).default('10000'),
    checkpoint: section({ number: wholeNumber(0), hash: hex('a block hash', 32) }).optional(),
    blobSchedule: listOf('forks', blobFork, 256).optional(),
    maxReplySize: byteSize('1MiB', '256MiB').default('64MiB'),
    minAssurance: oneOf(MIN_ASSURANCES).optional(),
    minBasis: oneOf(MIN_BASES).default('quorum'),
    anchor: anchor.optional(),
    methods: section({
      agreed: methodList(addedMethod),
      unverified: methodList(addedMethod),
      barred: methodList(matching('a method name, or its start followed by *', /^\w{1,100}\*?$/)),
    }).default({}),
    logs: section({
      provenRange: wholeNumber(1, 10_000).default('128'),
      wideRanges: oneOf(WIDE_RANGE_MODES).default('verify'),
      maxResults: wholeNumber(1, 1_000_000).default('20000'),
      // graph-node puts up to 2,000 addresses in one filter.
      maxFilterValues: wholeNumber(1, 100_000).default('2000'),
    }).default({}),
    upstreams: mayLackUpstreams ? listOf('upstreams', upstream, 64, 0).default([]) : listOf('upstreams', upstream, 64),
  })
}

export function configSchema(families: readonly string[], mayLackUpstreams = false): Parser<RawConfig> {
  return section({
    server: section({
      host: address.default('127.0.0.1'),
      port: port.default('8545'),
      opsPort: port.optional(),
      opsHost: address.optional(),
      allowedOrigins: listOf('origins', origin, 256, 0).default([]),
      allowedHosts: listOf('host names', hostName, 256, 0).default([]),
      apiKeys: listOf('keys', apiKey, 1024, 0).default([]),
      rateLimit: positiveNumber.optional(),
      maxRequests: wholeNumber(1, 1_000_000).default('4096'),
      maxUnsentSize: byteSize('1MiB', '64GiB').default('512MiB'),
      sendTimeout: duration('1s', '1h').default('60s'),
      shutdownDelay: duration('0s', '10m').default('0s'),
      websocket: section({
        maxConnections: wholeNumber(0, 1_000_000).default('10000'),
        maxSubscriptions: wholeNumber(0, 10_000_000).default('100000'),
        maxBufferedSize: byteSize('64KiB', '1GiB').default('32MiB'),
        pingInterval: duration('10ms', '1h').default('30s'),
      }).default({}),
    }).default({}),
    cache: section({
      maxSize: byteSize('1MiB', '64GiB').default('64MiB'),
      valkey: valkeyUrl.optional(),
      valkeyTtl: duration('1s', '8760h').default('1h'),
    }).default({}),
    workers: wholeNumber(0, 64).optional(),
    state: section({ dir: folder.optional() }).default({}),
    archive: section({ dir: folder.optional() }).default({}),
    evidence: section({ dir: folder.optional(), maxSize: byteSize('1KiB', '1024GiB').default('256MiB') }).default({}),
    log: section({ level: oneOf(LOG_LEVELS).default('info') }).default({}),
    chains: listOf('chains', chain(families, mayLackUpstreams), 256),
  })
}
