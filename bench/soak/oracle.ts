// Decides whether an answer was true, and whether a refusal had an excuse.
import { isDeepStrictEqual } from 'node:util'
import type { BlockJson, TransactionJson } from '../../test/support/chain.ts'
import type { Question } from './questions.ts'
import { FINALITY_DEPTH, MAX_HEAD_AGE_MS } from './settings.ts'
import { Tally } from './tally.ts'
import type { Block, Outcome, Truth } from './truth.ts'

export type Verdict = 'wrong' | 'needless' | 'excused' | 'late'

/** A spell in which fewer than two operators were honest and up. */
export interface Outage {
  readonly from: number
  to: number
}

/** How things stood when a call was sent. */
export interface Ticket {
  readonly sentAt: number
  readonly shown: number
}

export interface Allowances {
  /** How old a head may be. */
  readonly timeoutMs: number
  readonly recoveryMs: number
}

const REFUSED = -32002

export class Oracle {
  readonly truth: Truth
  readonly outages: Outage[] = []
  readonly verdicts = new Tally<Verdict>()
  /** True answers and events, by kind. */
  readonly checked = new Tally()
  /** The longest time from the end of an outage to the sending of a call that was refused but excused. */
  slowestRecoveryMs = 0
  /** What the providers are doing, for the stories. */
  scene = 'calm'
  readonly #allowances: Allowances
  readonly #startedAt: number = performance.now()
  /** The serial of the newest block that has been served as the head. */
  #shown = 0

  constructor(truth: Truth, allowances: Allowances) {
    this.truth = truth
    this.#allowances = allowances
  }

  ticket(): Ticket {
    return { sentAt: performance.now(), shown: this.#shown }
  }

  sawHead({ serial }: Block): void {
    this.#shown = Math.max(this.#shown, serial)
  }

  /**
   * The heads from which a call may be answered, oldest first: none before one that was already served, and none that
   * the chain had left a timeout before. Without a quorum, a liar can hold the head back by `maxHeadAge` more.
   */
  headsFor({ sentAt, shown }: Ticket): Block[] {
    const { blocks } = this.truth
    const since = sentAt - this.#allowances.timeoutMs
    const oldest = this.#outageSince(since) ? since - MAX_HEAD_AGE_MS : since
    return blocks.slice(Math.max(shown, blocks.findLastIndex(({ passedAt }) => passedAt < oldest) + 1))
  }

  /** The block whose events a listener must have had by then, unless an outage is in the way. */
  dueAt(time: number): Block | undefined {
    const since = time - this.#allowances.timeoutMs
    if (this.#outageSince(since)) return undefined
    return this.truth.blocks.findLast((block) => block.passedAt < since && !this.truth.isOrphan(block))
  }

  async judge(question: Question, outcome: Outcome, ticket: Ticket): Promise<void> {
    const asked = `${question.method} ${JSON.stringify(question.params)}`
    if (isRefusal(outcome)) return this.refused(`${asked}: ${outcome.error?.message}`, ticket)
    const heads = this.headsFor(ticket)
    for (const head of heads) {
      if (!this.#matches(question, outcome, await this.truth.answerAt(head, question))) continue
      // The oldest head that gives this answer is the least that the proxy can have had.
      if (question.method === 'eth_blockNumber' || question.params[0] === 'latest') this.sawHead(head)
      return this.checked.add(question.kind)
    }
    if (this.#isLostOrphan(question, outcome)) return this.checked.add('orphans not found')
    if (this.#isPastFinality(question, outcome)) {
      // Only without a quorum may a liar hold it back.
      if (this.#outageSince(ticket.sentAt - this.#allowances.timeoutMs)) return this.checked.add(question.kind)
      return this.blame('late', `${asked} gave block ${Number((outcome.result as BlockJson).number)}, long passed`)
    }
    const numbers = heads.map(({ number }) => number)
    this.blame('wrong', `${asked} gave ${JSON.stringify(outcome).slice(0, 240)}, true at none of the heads ${numbers}`)
  }

  /** Excused only if the call was open during an outage, or was sent within the recovery time of its end. */
  refused(story: string, { sentAt }: Ticket): void {
    const outage = this.#outageSince(sentAt)
    if (outage) this.slowestRecoveryMs = Math.max(this.slowestRecoveryMs, sentAt - outage.to)
    this.blame(outage ? 'excused' : 'needless', `after ${Math.round(performance.now() - sentAt)} ms, ${story}`)
  }

  blame(verdict: Verdict, story: string): void {
    const seconds = ((performance.now() - this.#startedAt) / 1000).toFixed(1)
    this.verdicts.add(verdict, `at ${seconds} s (${this.scene}): ${story}`)
  }

  #outageSince(time: number): Outage | undefined {
    return this.outages.findLast(({ to }) => to + this.#allowances.recoveryMs >= time)
  }

  #matches({ method }: Question, { result, error }: Outcome, expected: Outcome): boolean {
    if (expected.error) return error?.code === expected.error.code && error.data === expected.error.data
    if (isDeepStrictEqual(result, expected.result)) return true
    return method === 'eth_getTransactionByHash' && expected.result === null && this.#isTrulyPending(result)
  }

  /** A real transaction in a block above the head, or in an orphan, may be shown as waiting. */
  #isTrulyPending(result: unknown): boolean {
    const shown = result as TransactionJson | undefined
    const within = ({ made }: Block): TransactionJson | undefined =>
      made.block.transactions.find(({ hash }) => hash === shown?.hash)
    const block = this.truth.blocks.findLast(within)
    const mined = block && within(block)
    if (!mined) return false
    const nowhere = { blockHash: null, blockNumber: null, blockTimestamp: null, transactionIndex: null }
    return isDeepStrictEqual(shown, { ...mined, ...nowhere, gasPrice: mined.maxFeePerGas ?? mined.gasPrice })
  }

  /** Where too few providers supply an orphan, a call by its hash is answered as for a block that nobody has. */
  #isLostOrphan({ params }: Question, { result, error }: Outcome): boolean {
    const named = (JSON.stringify(params).match(/0x\w{64}/g) ?? []).flatMap((hash) => this.truth.withHash(hash) ?? [])
    const isNotFound = result === null || /^(header for hash not found|unknown block)$/.test(error?.message ?? '')
    return isNotFound && named.some((block) => this.truth.isOrphan(block))
  }

  /** A block that truly is `safe` or `finalized`, though not the newest. */
  #isPastFinality({ params: [tag] }: Question, { result }: Outcome): boolean {
    if (tag !== 'safe' && tag !== 'finalized') return false
    const block = this.truth.withHash((result as BlockJson | undefined)?.hash ?? '')
    if (!block) return false
    const { block: json } = block.made
    return (
      !this.truth.isOrphan(block) &&
      block.number <= this.truth.tip.number - FINALITY_DEPTH / (tag === 'safe' ? 2 : 1) &&
      isDeepStrictEqual(result, { ...json, transactions: json.transactions.map(({ hash }) => hash) })
    )
  }
}

/** The range error counts too: no range here is too large, so it can only mean that time ran out. */
export function isRefusal({ error }: Outcome): boolean {
  return !!error && (error.code === REFUSED || error.message.includes('query returned more than'))
}
