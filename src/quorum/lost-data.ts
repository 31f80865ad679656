import type { RequestContext } from '../runtime/request.ts'
import { type Fault, isFailure, mayPass } from '../upstream/failure.ts'
import type { Upstream, UpstreamQuery } from '../upstream/upstream.ts'
import { Missing } from '../verify/errors.ts'
import { Orphaned, Pruned, type Refusal } from './refusal.ts'
import type { UpstreamSet } from './upstream-set.ts'

/** A fault that may pass, such as a block not found yet, is taken to be lasting once it has come this often. */
export const TRIES = 3

export interface FailedAttempts {
  readonly fault: Fault
  readonly count: number
  readonly retryAt: number
}

/** Whether its fault may yet turn out to be a passing one. It is not, if its polls fail too. */
export function mayRecover({ problem }: Upstream, failures: FailedAttempts | undefined): boolean {
  return !!failures && mayPass(failures.fault) && failures.count < TRIES && problem === undefined
}

/** Tells when retrying a query is pointless, because its block was orphaned or a quorum has pruned it. */
export class LostData {
  isOrphan = false
  readonly #upstreams: UpstreamSet
  readonly #query: UpstreamQuery<unknown>
  readonly #request: RequestContext
  readonly #failures: ReadonlyMap<Upstream, FailedAttempts>
  #check: Promise<void> | undefined

  constructor(
    upstreams: UpstreamSet,
    query: UpstreamQuery<unknown>,
    request: RequestContext,
    failures: ReadonlyMap<Upstream, FailedAttempts>,
  ) {
    this.#upstreams = upstreams
    this.#query = query
    this.#request = request
    this.#failures = failures
  }

  get isPruned(): boolean {
    const upstreams = this.#upstreams
    return upstreams.isQuorum(upstreams.all.filter((upstream) => this.#hasPruned(upstream)))
  }

  /** Whether one outside that quorum is failing only for now: an archive node that has asked for a pause, say. */
  get mayStillCome(): boolean {
    return this.#upstreams.all.some((upstream) => {
      const fault = this.#failures.get(upstream)?.fault
      if (this.#hasPruned(upstream) || (fault && !mayPass(fault))) return false
      return (
        upstream.client.isPaused ||
        mayRecover(upstream, this.#failures.get(upstream)) ||
        isFailure(fault, 'rateLimited', 'busy') ||
        upstream.learned.hasKept(this.#query.topic, this.#oldestBlock)
      )
    })
  }

  /** Sets `isOrphan`. Upstreams drop an orphan before a poll shows the reorg, so this may take a poll. */
  checkBlock(): Promise<void> {
    const block = this.#query.header ?? this.#query.target
    if (!block || this.isOrphan || this.#request.aborted) return Promise.resolve()
    this.#check ??= this.#upstreams.isOrphan(block, this.#request).then((isOrphan) => {
      this.isOrphan = isOrphan
      this.#check = undefined
    })
    return this.#check
  }

  /** The refusal, or what is really behind it. */
  async explain(refusal: Refusal): Promise<Refusal> {
    const faults = [...refusal.faults.values()]
    if (faults.some((fault) => fault instanceof Missing || isFailure(fault, 'behind', 'pruned')))
      await this.checkBlock()
    const block = this.#query.header ?? this.#query.target
    if (block && this.isOrphan) return new Orphaned(block, refusal.faults)
    return this.isPruned && !(this.#request.aborted && this.mayStillCome) ? new Pruned(this.#query, refusal) : refusal
  }

  /** A hash may name any block, and a tag names none that is pruned. */
  get #oldestBlock(): number {
    const { block, oldestBlock = block } = this.#query
    return typeof oldestBlock === 'number' ? oldestBlock : oldestBlock.startsWith('0x') ? 0 : Number.POSITIVE_INFINITY
  }

  /** Some nodes word pruning as a block that they do not have. For their newest block either may pass. */
  #hasPruned(upstream: Upstream): boolean {
    const { block } = this.#query
    const { fault, count = 0 } = this.#failures.get(upstream) ?? {}
    if (isFailure(fault, 'pruned')) return upstream.hasReached(this.#oldestBlock + 1)
    if (typeof block !== 'number') return false
    const isLacking = (fault instanceof Missing && !fault.isEmptyList) || isFailure(fault, 'behind')
    return isLacking && count >= TRIES && upstream.isOld(block)
  }
}
