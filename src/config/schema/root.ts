import { type ApiKeyConfig, type Config, LOG_LEVELS, VALKEY_MODES } from '../config.ts'
import { chainSchema, type RawChain } from './chain.ts'
import { Parser } from './parser.ts'
import {
  byteSize,
  duration,
  hex,
  label,
  matching,
  methodPattern,
  oneOf,
  positiveNumber,
  privateKey,
  scalar,
  urlOf,
  wholeNumber,
  yesOrNo,
} from './scalars.ts'
import { isMapping, listOf, oneOrListOf, section } from './section.ts'

export type RawConfig = Omit<Config, 'chains'> & { chains: RawChain[] }

const port: Parser<number> = wholeNumber(0, 65_535)
const address: Parser<string> = matching('a host name or an IP address', /^[\w.:-]+$/)
const secret: Parser<string> = matching('a key of 16 to 256 letters, digits and . _ ~ -', /^[\w.~-]{16,256}$/)
const namedKey: Parser<ApiKeyConfig> = section({
  key: secret,
  name: label.optional(),
  rateLimit: positiveNumber.optional(),
  methods: listOf('methods', methodPattern, 256).optional(),
})
const apiKey: Parser<ApiKeyConfig> = new Parser((input, report) =>
  (isMapping(input) ? namedKey : secret.transform((key) => ({ key }))).read(input, report),
)
/** A range of all addresses is refused: any client could then choose the address that it is counted under. */
const addressRange: Parser<string> = scalar('an IP address, or a range such as 10.0.0.0/8', (text) => {
  const [, ip = '', bits] = /^([\da-f.:]+)(?:\/([1-9]\d*))?$/i.exec(text) ?? []
  const isV6 = ip.includes(':')
  const url = `http://${isV6 ? `[${ip}]` : ip}`
  const isAddress = URL.canParse(url) && (isV6 || (/^[\d.]+$/.test(ip) && new URL(url).hostname === ip))
  return isAddress && Number(bits ?? 0) <= (isV6 ? 128 : 32) ? text : undefined
})
const hostName: Parser<string> = matching('a host name without a port, or *', /^(\*|[\w.-]+)$/).transform((text) =>
  text.toLowerCase(),
)
const origin: Parser<string> = scalar('an origin such as https://app.example.com, without a path, or *', (text) => {
  if (text === '*') return text
  if (!/^[a-z][\w+.-]*:\/\/[^/*\s]+\/?$/i.test(text) || !URL.canParse(text)) return undefined
  const { protocol, host } = new URL(text)
  return `${protocol}//${host}`.toLowerCase()
})
const PATH = /^(?!\w+:\/\/)[^\p{Cc}]{1,1024}$/u
const folder: Parser<string> = matching('the path of a folder (never a URL)', PATH)
const pemFile: Parser<string> = matching('the path of a PEM file', PATH)
const httpUrl: Parser<string> = urlOf('an http or https URL, without a user or a query', /^https?:\/\/[^\s?#@]+$/i)
const archiveUrl: Parser<string> = urlOf(
  'an http or https URL, or an s3 URL of a bucket and perhaps a prefix of letters, digits and . _ = -',
  /^(https?:\/\/[^\s#]+|s3:\/\/[\w.-]{3,255}(\/[\w.=-]+)*\/?)$/i,
)

const VALKEY_URL = /^(redis|valkey)s?:\/\/([^\s/?#%]|%[\da-f]{2})+(\/\d*)?$/i

/** A percent-encoded byte that is not UTF-8 decodes to U+FFFD here, and would make the Valkey client throw. */
const valkeyUrl: Parser<string> = scalar(
  'a redis, rediss, valkey or valkeys URL, without a query, and with any / ? # or % in its password percent-encoded',
  (text) =>
    VALKEY_URL.test(text) && URL.canParse(text) && !new URLSearchParams(`url=${text}`).toString().includes('%EF%BF%BD')
      ? new URL(text).href
      : undefined,
)

export function configSchema(families: readonly string[], mayLackUpstreams = false): Parser<RawConfig> {
  return section({
    server: section({
      host: address.default('127.0.0.1'),
      port: port.default('8545'),
      opsPort: port.optional(),
      opsHost: address.optional(),
      allowedOrigins: listOf('origins', origin, 256, 0).default([]),
      allowedHosts: listOf('host names', hostName, 256, 0).default([]),
      trustedProxies: listOf('addresses', addressRange, 256, 0).default([]),
      publicUrl: httpUrl.optional(),
      tls: section({ cert: pemFile, key: pemFile }).optional(),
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
      valkey: oneOrListOf('URLs', valkeyUrl, 64).optional(),
      valkeyMode: oneOf(VALKEY_MODES).default('standalone'),
      valkeyPrimary: matching('the name under which the sentinels know the primary', /^[\w.-]{1,128}$/).default(
        'mymaster',
      ),
      valkeySentinelPassword: matching('a password', /^.+$/).optional(),
      valkeyTtl: duration('1s', '8760h').default('1h'),
    }).default({}),
    workers: wholeNumber(0, 64).optional(),
    state: section({ dir: folder.optional() }).default({}),
    archive: section({
      dir: folder.optional(),
      url: archiveUrl.optional(),
      endpoint: httpUrl.optional(),
      mirrors: listOf('URLs', archiveUrl, 8, 0).default([]),
      cacheSize: byteSize('1MiB', '16GiB').default('32MiB'),
    }).default({}),
    evidence: section({ dir: folder.optional(), maxSize: byteSize('1KiB', '1024GiB').default('256MiB') }).default({}),
    attest: section({
      key: privateKey,
      contract: hex('an address', 20).optional(),
      chainId: wholeNumber(1).optional(),
      final: yesOrNo.default('false'),
    }).optional(),
    log: section({ level: oneOf(LOG_LEVELS).default('info') }).default({}),
    chains: listOf('chains', chainSchema(families, mayLackUpstreams), 256),
  })
}
