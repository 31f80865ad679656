import type { EvidenceWriter } from '../../evidence/evidence-writer.ts'
import type { Secrets } from '../../evidence/secrets.ts'
import type { NodeClient } from '../../node/host.ts'
import { withRetries } from '../../node/retry.ts'
import { ignoreRefusal, Refusal } from '../../quorum/refusal.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import { Progress } from '../terminal/progress.ts'
import { Interview } from './interview.ts'
import { Judge } from './judge.ts'
import { Scorecard } from './scorecard.ts'

const BLOCKS_AT_ONCE = 8
/** A header, the block, its receipts and its logs. */
const CALLS_PER_BLOCK = 4

/** Goes through a range a few blocks at a time, and keeps nothing of a block but its scores. */
export class Run {
  readonly cards: ReadonlyMap<Upstream, Scorecard>
  audited = 0
  readonly unagreed: { count: number; first: string | null } = { count: 0, first: null }
  readonly #chain: NodeClient
  readonly #secrets: Secrets
  readonly #writer: EvidenceWriter
  readonly #signal: AbortSignal
  readonly #interviews: readonly Interview[]

  constructor(chain: NodeClient, secrets: Secrets, writer: EvidenceWriter, signal: AbortSignal) {
    this.#writer = writer
    const upstreams = chain.upstreams.all
    this.cards = new Map(upstreams.map((upstream) => [upstream, new Scorecard(upstream)]))
    this.#interviews = upstreams.map((upstream) => new Interview(chain, upstream))
    this.#chain = chain
    this.#secrets = secrets
    this.#signal = signal
  }

  async over(from: number, to: number): Promise<void> {
    const { config, upstreams, consensus } = this.#chain
    const wrong = (): number => [...this.cards.values()].reduce((sum, card) => sum + card.wrong, 0)
    const progress = new Progress(to - from + 1, () => `${wrong()} wrong`)
    // No more blocks at once than the lowest rate limit lets through in time.
    const rate = Math.min(...config.upstreams.map(({ rateLimit }) => rateLimit ?? Number.POSITIVE_INFINITY))
    const lanes = Math.max(
      1,
      Math.min(BLOCKS_AT_ONCE, Math.floor((rate * upstreams.timeouts.auditBatch) / 1000 / CALLS_PER_BLOCK)),
    )
    let next = from
    const work = async (): Promise<void> => {
      while (next <= to && !this.#signal.aborted) {
        consensus.canonical.throwIfHalted()
        await this.#audit(next++)
        progress.done = this.audited + this.unagreed.count
      }
    }
    await Promise.all(Array.from({ length: lanes }, work)).finally(() => progress.end())
  }

  async #audit(number: number): Promise<void> {
    const chain = this.#chain
    const signal = this.#signal
    const isFinal = chain.consensus.canonical.isFinal(number)
    const header = await withRetries(chain, signal, (request) => chain.consensus.at(number, request)).catch(
      (error: unknown) => ignoreRefusal(error) ?? (error as Refusal),
    )
    if (signal.aborted) return
    if (!header || header instanceof Refusal) {
      this.unagreed.count++
      this.unagreed.first ??= header?.message ?? `a reorg took block ${number} away`
      return
    }
    const members = this.#interviews.filter(({ upstream }) => chain.upstreams.isMember(upstream))
    const replies = new Map(
      await Promise.all(
        members.map(async (each) => [each.upstream, await each.about(header, isFinal, signal)] as const),
      ),
    )
    const judge = new Judge(chain, this.#secrets, { header, isFinal }, replies)
    const truth = await judge.findTruth(signal)
    if (signal.aborted) return
    for (const [upstream, card] of this.cards) {
      const { wrongs, gap } = replies.has(upstream)
        ? await judge.judge(upstream, truth)
        : { wrongs: [], gap: upstream.problem ?? 'has not answered' }
      for (const { check, difference = null, calls, vote } of wrongs) {
        const accusation = { upstream, check, header, isFinal, calls, vote, time: new Date().toISOString(), count: 1 }
        const file = await this.#writer.file(accusation, async () => (vote ? {} : truth))
        card.found({ block: number, check, difference: this.#secrets.hide(difference), file: file ?? null })
      }
      card.finished(number, gap)
    }
    this.audited++
  }
}
