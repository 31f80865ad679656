import type { Consensus } from '../consensus/consensus.ts'
import { Refusal } from '../quorum/refusal.ts'
import { UnknownFormRefusal } from '../quorum/unknown-forms.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { sleep } from '../runtime/async.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Logger } from '../runtime/telemetry.ts'
import { RECENT_BLOCKS } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { Mismatch } from '../verify/errors.ts'
import type { Blocks } from './blocks.ts'

interface Deps {
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly blocks: Blocks
  readonly log: Logger
  readonly closing: AbortSignal
}

/**
 * Whether the newest blocks can be served. A chain that is not ready gets no requests, so once one of them has been
 * refused, this tries the head's by itself until that works.
 */
export class NewestBlocks {
  /** Why they are refused, if they are. */
  problem: string | undefined
  readonly #deps: Deps
  #retrying: Promise<void> | undefined

  constructor(deps: Deps) {
    this.#deps = deps
  }

  noteRefusal({ number }: TrustedHeader, refusal: Refusal): void {
    const { consensus, log } = this.#deps
    if (!this.#isRecent(number) || !this.#isAboutContent(refusal)) return
    if (number >= (consensus.canonical.head?.number ?? 0)) this.#setProblem(refusal)
    this.#retrying ??= this.#retry(number)
      .catch((error: unknown) => log.error({ err: error }, 'could not try the newest block'))
      .finally(() => {
        if (this.problem && !this.#deps.closing.aborted) log.info('the newest blocks are served again')
        this.problem = undefined
        this.#retrying = undefined
      })
  }

  async #retry(refused: number): Promise<void> {
    const { upstreams, closing } = this.#deps
    const { request: timeout } = upstreams.timeouts
    do {
      if (this.problem) await sleep(timeout, closing)
      if (closing.aborted) return
    } while (!(await withDeadline(timeout, (request) => this.#isServed(refused, request), closing)) && this.problem)
  }

  /** An empty block is proven without a fetch, so it shows nothing while the one that was refused is still recent. */
  async #isServed(refused: number, request: RequestContext): Promise<boolean> {
    const { consensus, blocks } = this.#deps
    try {
      const { value } = await blocks.receipts(await consensus.agreedHead(request), request, 0)
      return ('voted' in value ? value.voted : value.list.senders).length > 0 || !this.#isRecent(refused)
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      if (this.#isAboutContent(error)) this.#setProblem(error)
      return false
    }
  }

  #setProblem({ message }: Refusal): void {
    const problem = `its newest blocks are refused: ${message}`
    if (!this.problem) this.#deps.log.warn(`chain is not ready: ${problem}`)
    this.problem = problem
  }

  #isRecent(number: number): boolean {
    const { consensus, upstreams } = this.#deps
    return number >= (consensus.canonical.head?.number ?? 0) - upstreams.blockTime.scale(RECENT_BLOCKS)
  }

  /** A slow or absent upstream says nothing of the block, and one liar must not make the chain unready. */
  #isAboutContent(refusal: Refusal): boolean {
    const failing = [...refusal.faults].flatMap(([upstream, fault]) => (fault instanceof Mismatch ? upstream : []))
    return refusal instanceof UnknownFormRefusal || this.#deps.upstreams.isQuorum(failing)
  }
}
