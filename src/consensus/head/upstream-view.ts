import type { Hex } from '../../runtime/bytes.ts'
import { withDeadline } from '../../runtime/request.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { type BlockHeader, isParentOf } from '../../verify/block-header.ts'
import type { ReportedHeader } from '../../verify/header.ts'
import type { HeadDeps } from './deps.ts'

const MAX_CLAIMS = 16

type ViewDeps = Pick<HeadDeps, 'config' | 'canonical' | 'headers' | 'closing'>

/** The chain as one upstream sees it: its tip, and what is known of the tip's ancestors. */
export class UpstreamView {
  readonly upstream: Upstream
  readonly tip: ReportedHeader
  /** When the upstream was last asked and gave this tip. */
  askedAt: number
  readonly #deps: ViewDeps
  /** The upstream's own word on heights that no walk through cached headers reaches. */
  readonly #claims = new Map<number, Hex>()
  readonly #asking = new Map<number, Promise<void>>()

  constructor(deps: ViewDeps, upstream: Upstream, tip: ReportedHeader, askedAt: number) {
    this.#deps = deps
    this.upstream = upstream
    this.tip = tip
    this.askedAt = askedAt
  }

  hashAt(number: number): Hex | undefined {
    if (number >= this.tip.number) return number === this.tip.number ? this.tip.hash : undefined
    return this.#walkTo(number) ?? this.#claims.get(number)
  }

  /** Asks the upstream which block it has at a height below its tip. */
  learn(number: number): Promise<void> {
    const asking = this.#asking.get(number) ?? this.#ask(number).finally(() => this.#asking.delete(number))
    this.#asking.set(number, asking)
    return asking
  }

  async #ask(number: number): Promise<void> {
    const { config, closing, headers } = this.#deps
    const query = headers.queryAt(number)
    const outcome = await withDeadline(config.timeout, (request) => this.upstream.ask(query, request), closing, 'head')
    if ('fault' in outcome) return
    if (this.#claims.size >= MAX_CLAIMS) this.#claims.clear()
    this.#claims.set(number, outcome.value.hash)
  }

  #walkTo(number: number): Hex | undefined {
    const { canonical } = this.#deps
    let header: BlockHeader = this.tip
    for (let steps = 0; steps < canonical.maxWalk; steps++) {
      if (header.number === number + 1) return header.parentHash
      if (canonical.leadsToHead(header)) return canonical.linkedHash(number)
      const parent = canonical.withHash(header.parentHash) ?? canonical.headers.peek(header.parentHash)
      if (!parent || !isParentOf(parent, header)) return undefined
      header = parent
    }
    return undefined
  }
}
