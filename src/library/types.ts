// The library's public types. They import nothing, so that no inner type becomes part of the contract.

/** With its unit, as in `'8s'` or `'64MiB'`. */
type Measure = string
type HeaderValues = Readonly<Record<string, string>>

interface BeaconOptions {
  readonly url: string
  readonly name?: string | undefined
  readonly operator?: string | undefined
  readonly rateLimit?: number | undefined
  readonly headers?: HeaderValues | undefined
}

interface UpstreamOptions extends BeaconOptions {
  readonly sendTransactions?: boolean | undefined
  readonly maxConcurrency?: number | undefined
  readonly batchSize?: number | undefined
  readonly priority?: number | undefined
  readonly billing?: {
    readonly units?: number | Readonly<Record<string, number>>
    readonly price?: number
    readonly budget?: {
      readonly units: number
      readonly per: 'day' | 'month'
      readonly startDay?: number
      readonly warnAt?: number | string
      readonly whenSpent?: 'reserve' | 'stop'
      readonly account?: string
    }
  }
}

interface AnchorOptions {
  readonly beacon: string | readonly (string | BeaconOptions)[]
  readonly checkpoint: string
  readonly network?: {
    readonly genesisTime?: number
    readonly genesisValidatorsRoot?: string
    readonly forks?: readonly { readonly name: string; readonly epoch: number; readonly version: string }[]
    readonly secondsPerSlot?: number
    readonly slotsPerEpoch?: number
    readonly epochsPerPeriod?: number
    readonly committeeSize?: number
  }
}

/** The keys of one `chains` entry, which docs/configuration.md describes, and `storage`. */
export interface ClientOptions {
  readonly upstreams: readonly (string | UpstreamOptions)[]
  readonly name?: string | undefined
  readonly chainId?: number | undefined
  readonly family?: string | undefined
  readonly hardfork?: string | undefined
  readonly calls?: 'local' | 'vote' | undefined
  readonly quorum?: number | undefined
  readonly timeout?: Measure | undefined
  readonly pollInterval?: Measure | undefined
  readonly maxHeadAge?: Measure | undefined
  readonly reorgTimeout?: Measure | undefined
  readonly finalityConfirmations?: number | undefined
  readonly confirmations?: number | 'safe' | 'finalized' | undefined
  readonly maxFilters?: number | undefined
  readonly checkpoint?: Block | undefined
  readonly blobSchedule?: readonly { readonly timestamp: number; readonly updateFraction: number }[] | undefined
  readonly maxReplySize?: Measure | undefined
  readonly minAssurance?: 'proven' | 'agreed' | undefined
  readonly minBasis?: 'consensus' | 'quorum' | undefined
  readonly anchor?: AnchorOptions | undefined
  readonly methods?: { readonly [List in 'agreed' | 'unverified' | 'barred']?: readonly string[] } | undefined
  readonly logs?:
    | {
        readonly provenRange?: number
        readonly wideRanges?: 'verify' | 'vote' | 'refuse'
        readonly maxResults?: number
        readonly maxFilterValues?: number
      }
    | undefined
  /** Keeps the light client's progress. `localStorage` fits. */
  readonly storage?: ClientStorage | undefined
}

export interface ClientStorage {
  getItem(key: string): string | null | undefined | Promise<string | null | undefined>
  setItem(key: string, value: string): unknown
}

type Block = {
  readonly number: number
  readonly hash: string
}

interface Labels {
  readonly assurance: 'proven' | 'agreed' | 'estimated' | 'unverified'
  /** These two are absent from an answer that is about no block. */
  readonly basis: 'consensus' | 'quorum' | undefined
  readonly block: Block | undefined
}

export interface VerifiedAnswer<Result = unknown> extends Labels {
  readonly result: Result
}

/** As in EIP-1193. An error that says something about the chain, as a revert does, has labels too. */
export interface ProviderRpcError extends Error, Partial<Labels> {
  readonly code: number
  readonly data?: unknown
}

export interface Lie {
  readonly upstream: string
  /** The check that failed, such as `receiptsRoot`. */
  readonly check: string
  readonly block: number | string
  readonly time: string
}

export interface Status {
  readonly ready: boolean
  /** Why it is not ready. */
  readonly reason: string | null
  readonly chainId: number | null
  readonly head: Block | null
  readonly anchor: { readonly up: boolean; readonly problem: string | null } | null
  /** With the beacons. */
  readonly upstreams: readonly {
    readonly name: string
    readonly problem: string | null
    readonly lies: number
    readonly dissents: number
  }[]
  readonly warnings: readonly string[]
}

export interface ClientEvents {
  connect: { readonly chainId: string }
  disconnect: ProviderRpcError
  message: {
    readonly type: 'eth_subscription'
    readonly data: { readonly subscription: string; readonly result: unknown }
  }
  subscriptionError: ProviderRpcError & { readonly data: { readonly subscription: string } }
  lie: Lie
  status: Status
}

export interface RequestArguments {
  readonly method: string
  readonly params?: unknown
}

type AddOrRemove = {
  <Name extends keyof ClientEvents>(event: Name, listener: (value: ClientEvents[Name]) => void): Client
  /** For EIP-1193's `chainChanged` and `accountsChanged`, which never come. */
  (event: string, listener: (value: never) => void): Client
}

/** An EIP-1193 provider that verifies its answers. */
export interface Client {
  // biome-ignore lint/suspicious/noExplicitAny: viem, ethers and web3.js each type the result in their own way
  request<Result = any>(args: RequestArguments): Promise<Result>
  /** The same result, with how far it was verified. */
  requestVerified<Result = unknown>(args: RequestArguments): Promise<VerifiedAnswer<Result>>
  readonly on: AddOrRemove
  readonly removeListener: AddOrRemove
  status(): Status
  close(): Promise<void>
}
