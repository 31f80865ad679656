// The body of `/status`, which the gauges are read from too.

export interface BlockStatus {
  readonly number: number
  readonly hash: string
}

export interface ChainStatus {
  readonly name: string
  readonly chainId: number | null
  readonly family: string | null
  /** What a quorum has shown, and the family's rules lack. The first 20. */
  readonly unknownForms: readonly UnknownFormStatus[]
  /** A fork that a quorum announces, and that this release was not made for. */
  readonly unknownFork: { readonly time: string; readonly advice: string } | null
  readonly ready: boolean
  /** The chain contradicted a finalized block or the checkpoint, and stays down until what `reason` says is done. */
  readonly halted: boolean
  /** Why it is not ready. */
  readonly reason: string | null
  readonly quorum: number
  readonly operators: number
  /** How many more operators could fail with the quorum still met. Never below 0. */
  readonly spareOperators: number
  /** `confirmedSeconds` is the time since a quorum last backed it. It is `stalled` once it is older than `maxHeadAge`. */
  readonly head:
    | (BlockStatus & {
        readonly ageSeconds: number
        readonly confirmedSeconds: number | null
        readonly stalled: boolean
      })
    | null
  readonly finalized: BlockStatus | null
  /** Blocks that subscriptions and filters are behind. */
  readonly eventLag: number
  readonly upstreams: readonly UpstreamStatus[]
  /** Those that a reload removed after they had lied. */
  readonly removedUpstreams: readonly UpstreamStatus[]
  /** Set while clients get one upstream's answers unverified. */
  readonly observing: ComparisonStatus | null
  readonly trials: readonly ComparisonStatus[]
  /** Newest first: 20 in all, and the newest of each upstream before the older ones of any. */
  readonly recentLies: readonly Lie[]
  readonly archive: ArchiveStatus | null
  readonly minBasis: 'consensus' | 'quorum'
  readonly anchor: AnchorStatus | null
  /** Evidence files that this process wrote, chosen in the same way. */
  readonly recentFindings: readonly Finding[]
}

export interface AnchorStatus {
  readonly kind: 'beacon' | 'rollup'
  /** It has vouched for a block within `maxHeadAge`. */
  readonly up: boolean
  /** Why it is not up. */
  readonly problem: string | null
  /** The newest block with the basis `consensus`. */
  readonly signed: (BlockStatus & { readonly ageSeconds: number }) | null
  readonly beacons: readonly UpstreamStatus[]
}

export interface UnknownFormStatus {
  /** As in "transaction type 0x5b". */
  readonly form: string
  /** Where and when it was first seen. */
  readonly block: number | string
  readonly time: string
  readonly outcome: 'voted' | 'refused'
  readonly advice: string
}

export interface ArchiveStatus {
  readonly chunks: number
  readonly first: number | null
  readonly last: number | null
  /** The first 20 of those that requests have found bad. */
  readonly badChunks: readonly { readonly chunk: string; readonly problem: string }[]
}

export interface Finding extends Lie {
  readonly kind: 'contradiction' | 'dissent'
  readonly difference: string | null
  /** Its name in the evidence folder. */
  readonly file: string
}

export interface Lie {
  readonly upstream: string
  readonly check: string
  readonly block: number | string
  readonly time: string
}

export interface UpstreamStatus {
  readonly name: string
  readonly operator: string
  readonly chainId: number | null
  readonly height: number | null
  /** Blocks behind the agreed head. */
  readonly lag: number | null
  readonly latencyMs: number | null
  /** Its last poll brought a tip of this chain. */
  readonly answering: boolean
  /** It asked for a wait, which has not ended. */
  readonly paused: boolean
  readonly benched: boolean
  /** Why its last poll failed, if it did. */
  readonly problem: string | null
  readonly failedCalls: number
  readonly failedChecks: number
  readonly dissents: number
  readonly lastFailedCheck: Omit<Lie, 'upstream'> | null
  readonly lastDissent: { readonly method: string; readonly block: number | string; readonly time: string } | null
  readonly condition: Condition & { readonly since: string }
  /** Since the start. `units` and `cost` are null without `billing`. */
  readonly bill: {
    readonly calls: number
    readonly bytes: number
    readonly units: number | null
    readonly cost: number | null
  }
  readonly budget: BudgetStatus | null
}

/** How an upstream is doing now. Its lies and dissents are recorded apart from that. */
export interface Condition {
  readonly kind: 'ok' | 'unknown' | 'failing' | 'paused' | 'behind' | 'ahead' | 'outvoted' | 'spent'
  /** Follows the upstream's name in a sentence. */
  readonly detail: string
}

export interface BudgetStatus {
  readonly account: string
  readonly units: number
  readonly used: number
  readonly level: 'ok' | 'low' | 'spent'
  readonly renewsAt: string
}

export const COMPARISON_OUTCOMES = [
  'matched',
  'differed',
  'stale',
  'failed',
  'refused',
  'inconclusive',
  'skipped',
] as const
export type ComparisonOutcome = (typeof COMPARISON_OUTCOMES)[number]

/** How one upstream's own answers compare with verified ones. */
export interface ComparisonStatus {
  readonly upstream: UpstreamStatus
  readonly sample: number
  readonly outcomes: Readonly<Record<ComparisonOutcome, number>>
  /** Means over the compared calls: the time of either answer, and the calls that verifying took. */
  readonly upstreamMs: number | null
  readonly verifiedMs: number | null
  readonly verifyingCalls: number | null
  /** The last 20 that differed or were refused, newest first. */
  readonly recent: readonly Discrepancy[]
}

export interface Discrepancy {
  readonly time: string
  readonly requestId: string
  readonly method: string
  readonly outcome: ComparisonOutcome
  readonly block: number | null
  readonly detail: string
}
