import { bestFirst } from '../quorum/ranking.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { Hex } from '../runtime/bytes.ts'
import type { RequestContext } from '../runtime/request.ts'
import type { EarlyCall } from '../upstream/early-call.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { BlockRef } from '../verify/block-header.ts'
import { callFor, type ListPart } from './fetch-part.ts'

/**
 * Calls for a block's content that are sent while its header is being voted on, which saves a round trip. Nothing is
 * read from a reply until the header is trusted; then it is proven like any other.
 */
export class EarlyCalls {
  readonly #upstreams: UpstreamSet
  readonly #sent = new Map<string, Map<Upstream, EarlyCall>>()

  constructor(upstreams: UpstreamSet) {
    this.#upstreams = upstreams
  }

  /** Asks the best upstreams of so many operators, unless another request has. The calls end with this request. */
  send(part: ListPart, block: number | Hex, operators: number, { signal }: RequestContext): void {
    const upstreams = this.#upstreams
    const key = `${part} ${block}`
    if (this.#sent.has(key) || signal.aborted) return
    const call = callFor(part, block)
    const about = { topic: part, block, method: call.method }
    const isAble = (upstream: Upstream): boolean =>
      upstreams.isMember(upstream) && !upstream.client.isPaused && !upstream.isReserve && !upstream.isUnlikelyFor(about)
    const chosen = bestFirst(upstreams.all.filter(isAble), about)
      .filter(({ operator }, index, all) => all.findIndex((each) => each.operator === operator) === index)
      .slice(0, operators)
    this.#sent.set(key, new Map(chosen.map((upstream) => [upstream, upstream.callEarly(call, about, signal)])))
    signal.addEventListener('abort', () => this.#sent.delete(key))
  }

  /** Those that no query has taken yet. */
  about(part: ListPart, { hash, number }: BlockRef): Map<Upstream, EarlyCall> | undefined {
    const byHash = this.#sent.get(`${part} ${hash}`)
    return byHash?.size ? byHash : this.#sent.get(`${part} ${number}`)
  }
}
