import {
  BEACON_FORKS,
  type BeaconNetwork,
  CALL_MODES,
  type ChainConfig,
  HARDFORKS,
  MIN_ASSURANCES,
  MIN_BASES,
  WIDE_RANGE_MODES,
} from '../config.ts'
import type { Parser } from './parser.ts'
import {
  byteSize,
  duration,
  hex,
  label,
  matching,
  methodPattern,
  oneOf,
  scalar,
  share,
  wholeNumber,
} from './scalars.ts'
import { listOf, section } from './section.ts'
import { beacon, DEFAULT_SAMPLE, type RawBeacon, type RawUpstream, upstream, type WithOptional } from './upstream.ts'

type Hex = `0x${string}`

// The configuration as written, each value checked on its own. `resolve.ts` fills in what depends on several values.
export type RawChain = WithOptional<Omit<ChainConfig, 'upstreams' | 'trials' | 'anchor'>, 'name' | 'quorum'> & {
  upstreams: RawUpstream[]
  anchor?: RawAnchor | undefined
}
export interface RawAnchor {
  readonly beacon?: RawBeacon[] | undefined
  readonly checkpoint?: Hex | undefined
  readonly network?: WithOptional<BeaconNetwork, keyof BeaconNetwork> | undefined
  readonly parent?: string | undefined
  readonly portal?: Hex | undefined
  readonly bridge?: Hex | undefined
}

const chainName: Parser<string> = matching(
  'a name that starts with a letter, of letters, digits and . _ -',
  /^[a-z][\w.-]{0,63}$/i,
)

/** `0x` may be left out here, but not elsewhere: a fork version that YAML has turned into a decimal number could pass for hex. */
const blockRoot: Parser<Hex> = hex('a beacon block root, as `verirpc checkpoint` prints it', 32).preprocess((input) =>
  typeof input === 'string' ? input.trim().replace(/^(0x)?/i, '0x') : input,
)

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
export const NEVER_FORWARDED: RegExp =
  /^(admin|personal|miner|engine|clique|anvil|hardhat|evm)_|^eth_(sign|sendTransaction)|^debug_setHead$/i

const addedMethod: Parser<string> = scalar('a method name, and none that signs or controls a node', (text) =>
  /^\w{1,100}$/.test(text) && !NEVER_FORWARDED.test(text) ? text : undefined,
)

function methodList(item: Parser<string>): Parser<string[]> {
  return listOf('methods', item, 256, 0).default([])
}

export function chainSchema(families: readonly string[], mayLackUpstreams: boolean): Parser<RawChain> {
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
      barred: methodList(methodPattern),
    }).default({}),
    logs: section({
      provenRange: wholeNumber(1, 10_000).default('128'),
      wideRanges: oneOf(WIDE_RANGE_MODES).default('verify'),
      maxResults: wholeNumber(1, 1_000_000).default('20000'),
      // graph-node puts up to 2,000 addresses in one filter.
      maxFilterValues: wholeNumber(1, 100_000).default('2000'),
    }).default({}),
    observe: section({ upstream: label, sample: share.default(DEFAULT_SAMPLE) }).optional(),
    upstreams: mayLackUpstreams ? listOf('upstreams', upstream, 64, 0).default([]) : listOf('upstreams', upstream, 64),
  })
}
