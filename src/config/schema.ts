import { z } from 'zod'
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

const port: z.ZodType<number> = wholeNumber(0, 65_535)
const address: z.ZodType<string> = matching('a host name or an IP address', /^[\w.:-]+$/)
const apiKey: z.ZodType<string> = matching('a key of 16 to 256 letters, digits and . _ ~ -', /^[\w.~-]{16,256}$/)
const hostName: z.ZodType<string> = matching('a host name without a port, or *', /^(\*|[\w.-]+)$/).transform((text) =>
  text.toLowerCase(),
)
const origin: z.ZodType<string> = scalar('an origin such as https://app.example.com, without a path, or *', (text) => {
  if (text === '*') return text
  if (!/^[a-z][\w+.-]*:\/\/[^/*\s]+\/?$/i.test(text) || !URL.canParse(text)) return undefined
  const { protocol, host } = new URL(text)
  return `${protocol}//${host}`.toLowerCase()
})
const label: z.ZodType<string> = matching(
  'a short name of letters, digits, spaces and . _ - : (never a URL)',
  /^[\p{L}\p{N}][\p{L}\p{M}\p{N} ._:-]{0,63}$/u,
).transform((text) => text.normalize())

const folder: z.ZodType<string> = matching('the path of a folder (never a URL)', /^(?!\w+:\/\/)[^\p{Cc}]{1,1024}$/u)

const chainName: z.ZodType<string> = matching(
  'a name that starts with a letter, of letters, digits and . _ -',
  /^[a-z][\w.-]{0,63}$/i,
)

function urlOf(expected: string, pattern: RegExp): z.ZodType<string> {
  return scalar(expected, (text) => (pattern.test(text) && URL.canParse(text) ? new URL(text).href : undefined))
}

const VALKEY_URL = /^(redis|valkey)s?:\/\/([^\s/?#%]|%[\da-f]{2})+(\/\d*)?$/i

/** A percent-encoded byte that is not UTF-8 decodes to U+FFFD here, and would make the Valkey client throw. */
const valkeyUrl: z.ZodType<string> = scalar(
  'a redis, rediss, valkey or valkeys URL, without a query, and with any / ? # or % in its password percent-encoded',
  (text) =>
    VALKEY_URL.test(text) && URL.canParse(text) && !new URLSearchParams(`url=${text}`).toString().includes('%EF%BF%BD')
      ? new URL(text).href
      : undefined,
)

const HEADER_NAME = /^(?!(connection|content-length|transfer-encoding|upgrade|keep-alive|expect)$)[\w-]+$/i

/** No name or value is quoted in the message: a slip can put a key in either. */
const headers: z.ZodType<Record<string, string>> = z.unknown().transform((input, context) => {
  const entries = Object.entries(isMapping(input) ? input : { '': '' })
  const isValid = entries.every(
    ([name, value]) => HEADER_NAME.test(name) && typeof value === 'string' && /^[ -~]+$/.test(value),
  )
  if (isValid) return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), String(value).trim()]))
  const message = 'expected a mapping from header names, such as Authorization, to one line of ASCII each'
  context.addIssue({ code: 'custom', message })
  return z.NEVER
})

function orBareUrl(input: unknown): unknown {
  return typeof input === 'string' ? { url: input } : input
}

const upstream: z.ZodType<RawUpstream> = z.preprocess(
  orBareUrl,
  section({
    name: label.optional(),
    url: urlOf('an http, https, ws or wss URL', /^(http|ws)s?:\/\/\S+$/i),
    operator: label.optional(),
    sendTransactions: yesOrNo.prefault('true'),
    rateLimit: positiveNumber.optional(),
    maxConcurrency: wholeNumber(1, 1024).prefault('32'),
    batchSize: wholeNumber(1, 1000).prefault('32'),
    priority: wholeNumber(0, 1000).prefault('0'),
    headers: headers.prefault({}),
  }),
)

function hex(what: string, bytes: number): z.ZodType<Hex> {
  return scalar(`${what}: 0x and ${2 * bytes} hex digits`, (text) =>
    /^0x[\da-f]+$/i.test(text) && text.length === 2 + 2 * bytes ? (text.toLowerCase() as Hex) : undefined,
  )
}

/** Only here may `0x` be left out: a fork version that YAML has turned into a decimal number could pass for hex. */
const blockRoot: z.ZodType<Hex> = z.preprocess(
  (input) => (typeof input === 'string' ? input.trim().replace(/^(0x)?/i, '0x') : input),
  hex('a beacon block root, as `verirpc checkpoint` prints it', 32),
)

const beacon: z.ZodType<RawBeacon> = z.preprocess(
  orBareUrl,
  section({
    name: label.optional(),
    // Two URLs joined by a comma would parse as one, and send the second's key to the first's host.
    url: urlOf('one http or https URL', /^(?!.*[,;]https?:\/\/)https?:\/\/\S+$/i),
    operator: label.optional(),
    rateLimit: positiveNumber.optional(),
    headers: headers.prefault({}),
  }),
)

const beaconFork = section({ name: oneOf(BEACON_FORKS), epoch: wholeNumber(0), version: hex('a fork version', 4) })

const anchor: z.ZodType<RawAnchor> = section({
  beacon: z
    .preprocess((input) => (Array.isArray(input) ? input : [input]), listOf('beacon URLs', beacon, 16))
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

const confirmations: z.ZodType<ChainConfig['confirmations']> = scalar(
  'a number of blocks, safe or finalized',
  (text) => z.union([wholeNumber(0), oneOf(['safe', 'finalized'] as const)]).safeParse(text).data,
)

/** Forwarded, these would let any client use a node's keys or change its state. */
const NEVER_FORWARDED =
  /^(admin|personal|miner|engine|clique|anvil|hardhat|evm)_|^eth_(sign|sendTransaction)|^debug_setHead$/i

const addedMethod: z.ZodType<string> = scalar('a method name, and none that signs or controls a node', (text) =>
  /^\w{1,100}$/.test(text) && !NEVER_FORWARDED.test(text) ? text : undefined,
)

function methodList(item: z.ZodType<string>): z.ZodType<string[]> {
  return listOf('methods', item, 256, 0).prefault([])
}

function chain(families: readonly string[], mayLackUpstreams: boolean): z.ZodType<RawChain> {
  const blobFork = section({ timestamp: wholeNumber(0), updateFraction: wholeNumber(1) })
  return section({
    name: chainName.optional(),
    chainId: wholeNumber(1).optional(),
    family: oneOf(families).optional(),
    hardfork: oneOf(HARDFORKS).optional(),
    calls: oneOf(CALL_MODES).prefault('local'),
    quorum: wholeNumber(1).optional(),
    timeout: duration('100ms', '10m').prefault('8s'),
    pollInterval: duration('10ms', '1h').optional(),
    maxHeadAge: duration('100ms', '24h').prefault('60s'),
    reorgTimeout: duration('0ms', '1h').prefault('2s'),
    finalityConfirmations: wholeNumber(0).optional(),
    confirmations: confirmations.prefault('0'),
    maxFilters: wholeNumber(0, 1_000_000).prefault('10000'),
    checkpoint: section({ number: wholeNumber(0), hash: hex('a block hash', 32) }).optional(),
    blobSchedule: listOf('forks', blobFork, 256).optional(),
    maxReplySize: byteSize('1MiB', '256MiB').prefault('64MiB'),
    minAssurance: oneOf(MIN_ASSURANCES).optional(),
    minBasis: oneOf(MIN_BASES).prefault('quorum'),
    anchor: anchor.optional(),
    methods: section({
      agreed: methodList(addedMethod),
      unverified: methodList(addedMethod),
      barred: methodList(matching('a method name, or its start followed by *', /^\w{1,100}\*?$/)),
    }).prefault({}),
    logs: section({
      provenRange: wholeNumber(1, 10_000).prefault('128'),
      wideRanges: oneOf(WIDE_RANGE_MODES).prefault('verify'),
      maxResults: wholeNumber(1, 1_000_000).prefault('20000'),
      // graph-node puts up to 2,000 addresses in one filter.
      maxFilterValues: wholeNumber(1, 100_000).prefault('2000'),
    }).prefault({}),
    upstreams: mayLackUpstreams ? listOf('upstreams', upstream, 64, 0).prefault([]) : listOf('upstreams', upstream, 64),
  })
}

export function configSchema(families: readonly string[], mayLackUpstreams = false): z.ZodType<RawConfig> {
  return section({
    server: section({
      host: address.prefault('127.0.0.1'),
      port: port.prefault('8545'),
      opsPort: port.optional(),
      opsHost: address.optional(),
      allowedOrigins: listOf('origins', origin, 256, 0).prefault([]),
      allowedHosts: listOf('host names', hostName, 256, 0).prefault([]),
      apiKeys: listOf('keys', apiKey, 1024, 0).prefault([]),
      rateLimit: positiveNumber.optional(),
      maxRequests: wholeNumber(1, 1_000_000).prefault('4096'),
      maxUnsentSize: byteSize('1MiB', '64GiB').prefault('512MiB'),
      sendTimeout: duration('1s', '1h').prefault('60s'),
      shutdownDelay: duration('0s', '10m').prefault('0s'),
      websocket: section({
        maxConnections: wholeNumber(0, 1_000_000).prefault('10000'),
        maxSubscriptions: wholeNumber(0, 10_000_000).prefault('100000'),
        maxBufferedSize: byteSize('64KiB', '1GiB').prefault('32MiB'),
        pingInterval: duration('10ms', '1h').prefault('30s'),
      }).prefault({}),
    }).prefault({}),
    cache: section({
      maxSize: byteSize('1MiB', '64GiB').prefault('64MiB'),
      valkey: valkeyUrl.optional(),
      valkeyTtl: duration('1s', '8760h').prefault('1h'),
    }).prefault({}),
    workers: wholeNumber(0, 64).optional(),
    state: section({ dir: folder.optional() }).prefault({}),
    archive: section({ dir: folder.optional() }).prefault({}),
    evidence: section({ dir: folder.optional(), maxSize: byteSize('1KiB', '1024GiB').prefault('256MiB') }).prefault({}),
    log: section({ level: oneOf(LOG_LEVELS).prefault('info') }).prefault({}),
    chains: listOf('chains', chain(families, mayLackUpstreams), 256),
  })
}
