import type { ChainConfig } from '../config/config.ts'
import { majorityOf, operatorsOf, trustsNobody } from '../config/operators.ts'
import { type Timeouts, timeoutsOf } from '../config/timeouts.ts'
import { BlockTime } from '../runtime/block-time.ts'
import { platform } from '../runtime/platform.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { BlockRef } from '../verify/block-header.ts'
import type { ChainRules } from '../verify/families/family.ts'
import { type RuleOverrides, rulesFor } from '../verify/families/index.ts'
import { UnknownForms, type UnknownFormsDeps } from './unknown-forms.ts'
import { countOperators, type FromUpstream } from './voters.ts'

/** Nodes may answer wrongly about a block that they have only just imported, so a vote on it is soon taken again. */
const NEW_VOTE_MS = 5000
const SETTLED_DEPTH = 128
const MIN_FAN_OUT = 16
/** As many as `logs.provenRange` has by default, and about 50 MB of mainnet's receipts. */
const MAX_FAN_OUT = 128

/** One chain's upstreams, and who among them has a vote. The quorum is fixed: it never shrinks to those that are up. */
export class UpstreamSet {
  /** These two change together, and only when the configuration is reloaded. */
  all: readonly Upstream[]
  quorum: number
  readonly timeouts: Timeouts
  /** Whether the quorum may be a single operator, whose word must add nothing to a proven answer. */
  readonly trustsNobody: boolean
  readonly blockTime: BlockTime = new BlockTime()
  readonly unknownForms: UnknownForms
  /** The configured one, or else the one that a quorum has reported. */
  chainId: number | undefined
  /** Called when a query has nobody left to wait for, which may be because an upstream's known tip is stale. */
  onShortfall: (() => void) | undefined
  /** Whether a block that the upstreams do not supply has left the chain. `consensus/` plugs in here. */
  isOrphan: (block: BlockRef, request: RequestContext) => Promise<boolean> = async () => false
  readonly #overrides: RuleOverrides
  #rules: ChainRules | undefined

  constructor(config: ChainConfig, upstreams: readonly Upstream[], deps: UnknownFormsDeps) {
    this.all = upstreams
    this.unknownForms = new UnknownForms(config, this, deps)
    for (const upstream of upstreams) upstream.blockTime = this.blockTime
    this.quorum = config.quorum
    this.timeouts = timeoutsOf(config)
    this.trustsNobody = trustsNobody(config)
    this.chainId = config.chainId
    this.#overrides = config
  }

  /** The rules that their replies are checked by. No block is asked for before the chain id is known. */
  get rules(): ChainRules {
    this.#rules ??= rulesFor(this.chainId as number, this.#overrides)
    return this.#rules
  }

  get operators(): string[] {
    return operatorsOf(this.all)
  }

  /** How many calls one request has under way at once: what the upstreams take in a second, or in two round trips. */
  get fanOut(): number {
    const capacity = this.all.reduce((sum, { client }) => sum + client.capacity, 0)
    return Math.min(MAX_FAN_OUT, Math.max(MIN_FAN_OUT, Math.floor(capacity)))
  }

  get majority(): number {
    return majorityOf(this.operators.length)
  }

  /** How long something that was voted on may be cached. */
  readonly voteLifetime = ({ block }: { readonly block: BlockRef | undefined }): number => {
    const tips = this.all.map((upstream) => ({ upstream }))
    const reached = this.quorumHighest(tips, ({ upstream }) => upstream.tip?.number ?? 0) ?? 0
    return block && reached - block.number > this.blockTime.scale(SETTLED_DEPTH)
      ? Number.POSITIVE_INFINITY
      : NEW_VOTE_MS
  }

  replace(upstreams: readonly Upstream[], quorum: number): void {
    for (const { transport } of this.all.filter((upstream) => !upstreams.includes(upstream))) {
      transport.watchHeads?.(undefined)
      // Its calls under way may finish, since one of them may be sending a transaction.
      platform.unref(setTimeout(() => void transport.close(), this.timeouts.request))
    }
    for (const upstream of upstreams) upstream.blockTime = this.blockTime
    this.all = upstreams
    this.quorum = quorum
  }

  /** It has reported this chain's id. */
  isMember(upstream: Upstream): boolean {
    return this.chainId !== undefined && upstream.chainId === this.chainId
  }

  /** It has reported another chain's id. */
  isForeign(upstream: Upstream): boolean {
    return this.chainId !== undefined && upstream.chainId !== undefined && upstream.chainId !== this.chainId
  }

  isQuorum(voters: readonly (Upstream | FromUpstream)[]): boolean {
    return countOperators(voters) >= this.quorum
  }

  /** The highest value that a quorum of operators has reached. */
  quorumHighest<T extends FromUpstream>(items: readonly T[], read: (item: T) => number): number | undefined {
    const highest = new Map<string, number>()
    for (const item of items) {
      const { operator } = item.upstream
      highest.set(operator, Math.max(read(item), highest.get(operator) ?? Number.NEGATIVE_INFINITY))
    }
    return [...highest.values()].sort((a, b) => (a < b ? 1 : -1))[this.quorum - 1]
  }

  /** Takes the id that a quorum reports. Short of a majority, it must also lead once every upstream has been tried. */
  voteOnChainId(): void {
    if (this.chainId !== undefined) return
    const ids = [...new Set(this.all.flatMap(({ chainId }) => chainId ?? []))]
    const votesFor = (id: number | undefined): number =>
      id === undefined ? 0 : countOperators(this.all.filter(({ chainId }) => chainId === id))
    const [leader, runnerUp] = ids.sort((a, b) => votesFor(b) - votesFor(a))
    const votes = votesFor(leader)
    const allTried = this.all.every(({ chainId, problem }) => chainId !== undefined || problem !== undefined)
    if (votes >= this.quorum && votes > votesFor(runnerUp) && (votes >= this.majority || allTried))
      this.chainId = leader
  }
}
