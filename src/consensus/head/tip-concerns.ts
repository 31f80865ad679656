import type { Condition } from '../../runtime/status.ts'
import type { HeadDeps } from './deps.ts'
import type { UpstreamView } from './upstream-view.ts'

/** In blocks. Honest providers are a few apart. */
const MAX_LAG = 4

type Deps = Pick<HeadDeps, 'config' | 'canonical' | 'upstreams'>

/** How one upstream's tip departs from the agreed head. Any does for a moment, so only what a later poll still shows counts. */
export class TipConcerns {
  readonly #deps: Deps
  #first: { readonly kind: Condition['kind']; readonly at: number; readonly tip: number } | undefined

  constructor(deps: Deps) {
    this.#deps = deps
  }

  about(view: UpstreamView | undefined): Condition | undefined {
    const concern = view && this.#atThisMoment(view)
    if (!concern) this.#first = undefined
    if (!concern) return undefined
    const { number } = view.tip
    // One that is a block behind at each poll, but moves, keeps up.
    const hasMoved = concern.kind === 'behind' && number !== this.#first?.tip && !this.#isFar(number)
    if (concern.kind !== this.#first?.kind || hasMoved)
      this.#first = { kind: concern.kind, at: performance.now(), tip: number }
    return view.askedAt - this.#first.at > this.#deps.upstreams.timeouts.repoll ? concern : undefined
  }

  #atThisMoment(view: UpstreamView): Condition | undefined {
    const { canonical, config } = this.#deps
    const { head } = canonical
    if (!head) return undefined
    const { number } = view.tip
    const height = Math.min(number, head.number)
    const [own, agreed] = [view.hashAt(height), canonical.linkedHash(height)]
    if (own && agreed && own !== agreed) return { kind: 'outvoted', detail: `is on another branch, at block ${number}` }
    if (number < head.number) {
      const isStuck = number === (this.#first?.tip ?? number)
      return { kind: 'behind', detail: isStuck ? `is stuck at block ${number}` : `lags, at block ${number}` }
    }
    // Under `minBasis` the head is meant to trail the tips.
    const isAlone = this.#isFar(number) && config.minBasis === 'quorum'
    return isAlone ? { kind: 'ahead', detail: `is at block ${number}, far ahead of the quorum` } : undefined
  }

  #isFar(number: number): boolean {
    const { canonical, upstreams } = this.#deps
    return Math.abs(number - (canonical.head?.number ?? number)) > upstreams.blockTime.scale(MAX_LAG)
  }
}
