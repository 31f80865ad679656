import type { ChainConfig } from '../config/config.ts'
import type { Consensus } from '../consensus/consensus.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import type { Hex } from '../runtime/bytes.ts'
import { platform } from '../runtime/platform.ts'
import { type RequestContext, waitAtMost } from '../runtime/request.ts'
import type { Range, TrustedHeader } from '../verify/block-header.ts'
import type { Blocks } from './blocks.ts'
import type { LogSearchTerms } from './logs/log-json.ts'
import { ReadAhead } from './read-ahead.ts'

/** What of a block an answer needs. Each needs the body; `hashes` needs nothing else. */
export type Content = 'hashes' | 'transactions' | 'receipts'

interface Deps {
  readonly config: Pick<ChainConfig, 'logs'>
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly blocks: Blocks
  readonly closing: AbortSignal
}

/**
 * Starts fetches before an answer needs them, so that a client waits for fewer round trips. It only saves time: every
 * answer is found and checked as if this did not exist.
 */
export class Prefetcher {
  readonly #deps: Deps
  readonly #readAhead: ReadAhead

  constructor(deps: Deps) {
    this.#deps = deps
    this.#readAhead = new ReadAhead(deps)
  }

  /** Asks for a block's content if its header is about to be voted on. Not where a store may have it, or under load. */
  duringVote(block: number | Hex, content: Content, request: RequestContext): void {
    const { upstreams, consensus, blocks } = this.#deps
    const { canonical } = consensus
    const { head } = canonical
    const isNumber = typeof block === 'number'
    if (isNumber ? canonical.known(block) : (canonical.withHash(block) ?? canonical.trusted.peek(block))) return
    if (!head || (isNumber && block > head.number) || canonical.haltReason || platform.queueDelay() > 0) return
    if (blocks.proven.sources.length > 0 || !blocks.coverage.isProvable(head)) return
    const { family } = upstreams.rules
    if (isNumber && family.coverageOf(block) !== 'all') return
    // A rollup's own fields are voted on, so a quorum is asked for those lists.
    const operatorsFor = (list: Content): number =>
      list === content && family.extras?.replies.some((each) => each === list) ? upstreams.quorum : 1
    blocks.proven.earlyCalls.send('body', block, operatorsFor('transactions'), request)
    if (content === 'receipts') blocks.proven.earlyCalls.send('receipts', block, operatorsFor(content), request)
  }

  /** Fetches the headers of a range of logs while its last block is being voted on. A slow upstream is not waited for. */
  async headersBelow({ from, to }: Range, request: RequestContext): Promise<void> {
    const { config, upstreams, consensus } = this.#deps
    const { head } = consensus.canonical
    if (!head?.encoded || to > head.number || to - from >= config.logs.provenRange || consensus.history) return
    if (from === to || consensus.canonical.known(to) || consensus.canonical.haltReason || platform.queueDelay() > 0)
      return
    const fetched = consensus.headers.prefetch({ from: Math.max(from, to - upstreams.fanOut), to: to - 1 }, request)
    await waitAtMost(fetched, upstreams.timeouts.optionalStep, request)
  }

  /** Brings the content into the cache. Whatever fails will fail again when it is read, and is reported then. */
  async load(header: TrustedHeader, content: Content, request: RequestContext): Promise<void> {
    const { blocks } = this.#deps
    await (content === 'hashes' ? blocks.transactionHashes(header, request) : blocks[content](header, request)).catch(
      () => {},
    )
  }

  /** These two tell of a client's read, so that one who reads in order finds the next blocks at hand. */
  noteRead(content: Content, { number }: TrustedHeader): void {
    this.#readAhead.note(content, { from: number, to: number }, (next, request) => this.load(next, content, request))
  }

  noteLogs(terms: LogSearchTerms, range: Range): void {
    const { config, blocks } = this.#deps
    if (range.to - range.from >= config.logs.provenRange) return
    this.#readAhead.note(terms.text, range, (next, request) => blocks.logs(next, terms, request))
  }
}
