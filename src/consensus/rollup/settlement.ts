import type { RollupAnchorConfig } from '../../config/config.ts'
import { Refusal } from '../../quorum/refusal.ts'
import { sleep } from '../../runtime/async.ts'
import type { Hex } from '../../runtime/bytes.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import type { AnchorSource, SignedBlock } from '../anchor/source.ts'
import type { HeadDeps } from '../head/deps.ts'
import { settledAssertion } from './arbitrum.ts'
import { settledOutput } from './op-stack.ts'
import type { ParentChain } from './parent-chain.ts'

/** Rollups settle about once an hour. */
const POLL_MS = 300_000
const RETRY_MS = 30_000
/** While the parent chain has no signed block, trying costs no call. */
const AWAIT_PARENT_MS = 1000
/** A few proofs, one after another, and a search for the block. */
const STEPS = 4

type Deps = Pick<HeadDeps, 'config' | 'upstreams' | 'headers' | 'closing' | 'log'>

/** Reads the newest settled block of a rollup from its contracts, in the state of its parent chain's signed block. */
export class Settlement implements AnchorSource {
  readonly followsHead = false
  readonly maxAge: number = 3 * POLL_MS
  readonly beacons: readonly never[] = []
  head: SignedBlock | undefined
  problem: string | undefined
  readonly #deps: Deps
  readonly #config: RollupAnchorConfig
  readonly #parent: ParentChain
  #settledId: Hex | undefined

  constructor(deps: Deps, config: RollupAnchorConfig, parent: ParentChain) {
    this.#deps = deps
    this.#config = config
    this.#parent = parent
  }

  get finalized(): SignedBlock | undefined {
    return this.head
  }

  async start(onUpdate: () => void): Promise<void> {
    void this.#follow(onUpdate)
  }

  async #follow(onUpdate: () => void): Promise<void> {
    const { config, closing, log } = this.#deps
    while (!closing.aborted) {
      let pause = AWAIT_PARENT_MS
      if (this.#parent.canonical.anchor?.isFresh) {
        const problem = await withDeadline(STEPS * config.timeout, (request) => this.#read(request), closing).catch(
          (error: unknown) => {
            if (error instanceof Refusal) return error.message
            log.error({ err: error }, 'could not read the settled block')
            return 'a fault in verirpc; its log has the details'
          },
        )
        if (problem && problem !== this.problem && !closing.aborted)
          log.warn(`no settled block can be proven: ${problem}`)
        this.problem = problem
        pause = problem ? RETRY_MS : POLL_MS
        onUpdate()
      } else this.problem = `${this.#config.parent} has no fresh signed block`
      await sleep(Math.min(pause, config.pollInterval ?? pause), closing)
    }
  }

  async #read(request: RequestContext): Promise<undefined> {
    const { contract, stack } = this.#config
    const parent = this.#parent
    const signed = parent.canonical.anchor?.tip
    if (!signed) return
    const read = stack === 'arbitrum' ? settledAssertion : settledOutput
    const { id, blockHash } = await read({ parent, signed, contract, rollup: this.#deps, request })
    const hash = this.head && id === this.#settledId ? this.head.hash : await blockHash()
    this.#settledId = id
    this.head = { hash, number: undefined, time: Date.now() }
  }
}
