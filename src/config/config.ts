// The configuration once it is checked and its defaults are filled in. Durations are in ms and sizes in bytes.

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const
export const MIN_ASSURANCES = ['proven', 'agreed'] as const
/** Oldest first. */
export const HARDFORKS = ['london', 'paris', 'shanghai', 'cancun', 'prague', 'osaka'] as const
export type Hardfork = (typeof HARDFORKS)[number]
export const CALL_MODES = ['local', 'vote'] as const
export const MIN_BASES = ['consensus', 'quorum'] as const
/** Oldest first. */
export const BEACON_FORKS = ['phase0', 'altair', 'bellatrix', 'capella', 'deneb', 'electra', 'fulu', 'gloas'] as const
export const VALKEY_MODES = ['standalone', 'sentinel', 'cluster'] as const
export const BUDGET_PERIODS = ['day', 'month'] as const
export const WHEN_SPENT = ['reserve', 'stop'] as const
export const WIDE_RANGE_MODES = ['verify', 'vote', 'refuse'] as const

/** The default for `audit` and `evidence list`. The proxy writes no evidence unless a folder is configured. */
export const DEFAULT_EVIDENCE_DIR = 'evidence'

export interface Config {
  readonly server: ServerConfig
  readonly cache: CacheConfig
  /** Threads for large answers. Unset, it follows the CPUs that may be used. */
  readonly workers?: number | undefined
  readonly state: { readonly dir?: string | undefined }
  readonly archive: ArchiveConfig
  readonly evidence: { readonly dir?: string | undefined; readonly maxSize: number }
  readonly attest?: AttestConfig | undefined
  readonly log: { readonly level: (typeof LOG_LEVELS)[number] }
  readonly chains: readonly ChainConfig[]
}

/** At most one of `dir` and `url` is set. The URLs may hold keys. */
export interface ArchiveConfig {
  readonly dir?: string | undefined
  /** A bucket, or a web server, which can only be read. */
  readonly url?: string | undefined
  /** The server of every `s3:` URL here, unless that is Amazon's. */
  readonly endpoint?: string | undefined
  readonly mirrors: readonly string[]
  /** Bytes of remote files that are kept in memory, for all chains together. */
  readonly cacheSize: number
}

export interface AttestConfig {
  /** A private key. Only the signer may read it. */
  readonly key: `0x${string}`
  /** The bond contract, and its chain: by default the one that an answer is about. */
  readonly contract?: `0x${string}` | undefined
  readonly chainId?: number | undefined
  /** Whether to sign that a block is final, too. */
  readonly final: boolean
}

export interface CacheConfig {
  readonly maxSize: number
  /** The server, the sentinels, or some nodes of the cluster. The URLs may hold a password. */
  readonly valkey?: readonly string[] | undefined
  readonly valkeyMode: (typeof VALKEY_MODES)[number]
  /** These two are for sentinels: the name under which they know the primary, and their own password. */
  readonly valkeyPrimary: string
  readonly valkeySentinelPassword?: string | undefined
  readonly valkeyTtl: number
}

export interface ApiKeyConfig {
  readonly key: string
  readonly name?: string | undefined
  /** In place of the server's. */
  readonly rateLimit?: number | undefined
  /** Names, or prefixes that end in `*`. Unset, all are allowed. */
  readonly methods?: readonly string[] | undefined
}

export interface ServerConfig {
  readonly host: string
  readonly port: number
  readonly opsPort?: number | undefined
  readonly opsHost?: string | undefined
  readonly allowedOrigins: readonly string[]
  readonly allowedHosts: readonly string[]
  /** Addresses and CIDR ranges whose `X-Forwarded-For` is believed. */
  readonly trustedProxies: readonly string[]
  /** What the status page tells wallets to use. */
  readonly publicUrl?: string | undefined
  /** Paths of PEM files, for the RPC port. */
  readonly tls?: { readonly cert: string; readonly key: string } | undefined
  readonly apiKeys: readonly ApiKeyConfig[]
  /** Calls a second, for each client. */
  readonly rateLimit?: number | undefined
  readonly maxRequests: number
  /** Of the replies and events that clients have yet to take, all together. */
  readonly maxUnsentSize: number
  readonly sendTimeout: number
  readonly shutdownDelay: number
  readonly websocket: {
    readonly maxConnections: number
    readonly maxSubscriptions: number
    readonly maxBufferedSize: number
    readonly pingInterval: number
  }
}

export interface ChainConfig {
  readonly name: string
  readonly chainId?: number | undefined
  readonly family?: string | undefined
  readonly hardfork?: Hardfork | undefined
  readonly calls: (typeof CALL_MODES)[number]
  readonly quorum: number
  readonly timeout: number
  readonly pollInterval?: number | undefined
  readonly maxHeadAge: number
  readonly reorgTimeout: number
  readonly finalityConfirmations?: number | undefined
  readonly confirmations: number | 'safe' | 'finalized'
  readonly maxFilters: number
  readonly checkpoint?: { readonly number: number; readonly hash: `0x${string}` } | undefined
  readonly blobSchedule?: readonly { readonly timestamp: number; readonly updateFraction: number }[] | undefined
  readonly maxReplySize: number
  readonly minAssurance?: (typeof MIN_ASSURANCES)[number] | undefined
  readonly minBasis: (typeof MIN_BASES)[number]
  readonly anchor?: BeaconAnchorConfig | RollupAnchorConfig | undefined
  readonly methods: MethodsConfig
  readonly logs: LogsConfig
  /** Clients get this upstream's answers unverified, and this share of them is checked afterwards. */
  readonly observe?: { readonly upstream: string; readonly sample: number } | undefined
  readonly upstreams: readonly UpstreamConfig[]
  /** Upstreams on trial. They are kept apart, so that nothing can count their vote or serve their word. */
  readonly trials: readonly UpstreamConfig[]
}

export interface BeaconAnchorConfig {
  readonly beacon: readonly UpstreamConfig[]
  /** The root of a finalized beacon block. */
  readonly checkpoint: `0x${string}`
  readonly network: BeaconNetwork
  readonly parent?: undefined
}

export interface RollupAnchorConfig {
  /** The name of the chain that it settles on. */
  readonly parent: string
  /** On that chain: an OP Stack chain's portal, or an Arbitrum chain's bridge. */
  readonly contract: `0x${string}`
  readonly stack: 'op-stack' | 'arbitrum'
  readonly beacon?: undefined
}

export type BeaconForkName = (typeof BEACON_FORKS)[number]

export interface BeaconNetwork {
  /** In seconds, as in the beacon chain's own configuration. */
  readonly genesisTime: number
  readonly secondsPerSlot: number
  readonly genesisValidatorsRoot: `0x${string}`
  readonly slotsPerEpoch: number
  readonly epochsPerPeriod: number
  readonly committeeSize: number
  /** Oldest first. */
  readonly forks: readonly { readonly name: BeaconForkName; readonly epoch: number; readonly version: `0x${string}` }[]
}

export interface MethodsConfig {
  readonly agreed: readonly string[]
  readonly unverified: readonly string[]
  /** Names, or prefixes that end in `*`. */
  readonly barred: readonly string[]
}

export interface LogsConfig {
  readonly provenRange: number
  readonly wideRanges: (typeof WIDE_RANGE_MODES)[number]
  readonly maxResults: number
  readonly maxFilterValues: number
}

export interface UpstreamConfig {
  readonly name: string
  readonly operator: string
  readonly sendTransactions: boolean
  /** Calls a second. */
  readonly rateLimit?: number | undefined
  readonly maxConcurrency: number
  readonly batchSize: number
  /** Upstreams with a higher priority are asked first. */
  readonly priority: number
  /** The share of the calls that it is checked on, if it is on trial, and otherwise 0. */
  readonly trial: number
  readonly billing?: BillingConfig | undefined
  /** The URL and the headers may hold API keys: only the transport may read them. */
  readonly url: string
  readonly headers: Readonly<Record<string, string>>
}

export interface BillingConfig {
  /** The provider's units for one call, by method or by a prefix that ends in `*`. Any other call is 1. */
  readonly units: Readonly<Record<string, number>>
  /** Of a million units. */
  readonly price: number
  readonly budget?: BudgetConfig | undefined
}

export interface BudgetConfig {
  /** Upstreams with the same account share the budget. */
  readonly account: string
  readonly units: number
  readonly per: (typeof BUDGET_PERIODS)[number]
  /** The day on which a month begins. */
  readonly startDay: number
  /** A share of `units`. */
  readonly warnAt: number
  readonly whenSpent: (typeof WHEN_SPENT)[number]
}
