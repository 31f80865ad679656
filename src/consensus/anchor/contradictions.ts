import { withDeadline } from '../../runtime/request.ts'
import type { UpstreamQuery } from '../../upstream/upstream.ts'
import type { BlockRef } from '../../verify/block-header.ts'
import type { ReportedHeader } from '../../verify/header.ts'
import type { HeadDeps } from '../head/deps.ts'
import type { UpstreamView } from '../head/upstream-view.ts'
import type { ChainAnchor } from '../signed-chain.ts'

type Deps = Pick<HeadDeps, 'config' | 'canonical' | 'headers' | 'closing'>

/** Names the upstreams whose newest block is on another branch than the signed one: once for each such block. */
export class Contradictions {
  readonly #deps: Deps
  readonly #anchor: ChainAnchor
  readonly #named = new WeakSet<UpstreamView>()
  #newest: { readonly hash: string | undefined; readonly since: number } = { hash: undefined, since: 0 }

  constructor(deps: Deps, anchor: ChainAnchor) {
    this.#deps = deps
    this.#anchor = anchor
  }

  check(views: readonly UpstreamView[]): void {
    const { newest } = this.#anchor
    if (newest?.hash !== this.#newest.hash) this.#newest = { hash: newest?.hash, since: performance.now() }
    for (const view of views) {
      // An honest node may have been on a fork until the block was signed.
      if (!newest || view.askedAt < this.#newest.since || this.#named.has(view)) continue
      const signed = view.tip.number >= newest.number ? newest : this.#signedAt(view.tip.number)
      if (!signed || (view.hashAt(signed.number) ?? signed.hash) === signed.hash) continue
      this.#named.add(view)
      void this.#name(view, signed)
    }
  }

  #signedAt(number: number): BlockRef | undefined {
    const known = this.#deps.canonical.known(number)
    return known?.basis === 'consensus' ? known : undefined
  }

  /** It is first asked for that height, so that an evidence file has its own word on it. */
  async #name({ upstream }: UpstreamView, { number }: BlockRef): Promise<void> {
    const { config, headers, closing } = this.#deps
    const query: UpstreamQuery<ReportedHeader> = headers.queryAt(number)
    await withDeadline(config.timeout, (request) => upstream.ask(query, request), closing, 'head')
    if (!closing.aborted) upstream.lied('signedChain', number, query)
  }
}
