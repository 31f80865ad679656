// What `verirpc check --json` prints. Null stands for what could not be found out. No text here is an upstream's own.
import type { Assurance } from '../../quorum/assured.ts'

export interface Report {
  readonly ok: boolean
  readonly chain: string
  readonly chainId: number | null
  /** Where the upstreams' hashes were compared. */
  readonly commonHeight: number | null
  readonly quorum: number
  readonly operators: number
  /** Those with an upstream against which nothing was found. */
  readonly soundOperators: number
  /** How many of the sound ones may fail before requests are refused. Negative if too few are sound now. */
  readonly mayFail: number
  /** How many may lie together before a false block is served. */
  readonly mayLie: number
  readonly upstreams: readonly Row[]
  /** What to change. Any of these makes the exit code 1. */
  readonly findings: readonly string[]
  /** What works, but could be safer or cheaper. */
  readonly notes: readonly string[]
}

export interface Row extends Verification {
  readonly name: string
  readonly operator: string
  readonly reachable: boolean
  readonly chainId: number | null
  readonly height: number | null
  readonly lag: number | null
  readonly latencyMs: number | null
  /** Of its block at the common height. */
  readonly hash: string | null
  readonly blockHistory: Depth
  readonly stateHistory: Depth
  readonly logRange: number | null
}

export interface Verification {
  readonly proofs: boolean | null
  readonly receipts: 'perBlock' | 'oneByOne' | null
  /** The recent block that was tried, and how its transactions and receipts were served. */
  readonly block: {
    readonly number: number
    readonly transactions: number
    readonly assurance: Assurance | null
  } | null
  /** Why the upstream cannot be counted on, and what to do about it. */
  readonly problem: string | null
}

/** At least this many blocks below the tip. */
export type Depth = number | 'all' | null
