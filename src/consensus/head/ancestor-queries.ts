import type { Timeouts } from '../../config/timeouts.ts'
import type { Notifier } from '../../runtime/async.ts'
import type { Gap, HeadVotes } from './head-votes.ts'

/** How long one height holds up the next. A liar that stalls its replies can cost a round no more than this a height. */
const STEP_MS = 200
const ROUND_MS = 1000

/** For one round of the fork choice: asks upstreams which blocks lie below their tips, under one budget of time. */
export class AncestorQueries {
  readonly #votes: HeadVotes
  readonly #changed: Notifier
  readonly #signal: AbortSignal
  readonly #until: number
  readonly #onReply: () => void
  readonly #awaited = new Set<Gap>()

  /** `onReply` is called for late replies too, which count in the next round. */
  constructor(votes: HeadVotes, changed: Notifier, signal: AbortSignal, { grace }: Timeouts, onReply: () => void) {
    this.#votes = votes
    this.#changed = changed
    this.#signal = signal
    this.#until = performance.now() + Math.min(ROUND_MS, grace)
    this.#onReply = onReply
  }

  get isPending(): boolean {
    return this.#awaited.size > 0 && performance.now() < this.#until && !this.#signal.aborted
  }

  /** An operator's vote waits until its upstreams have been compared with each other. It holds up nobody else's. */
  compareWithinOperators(): void {
    const gaps = this.#votes.gapsWithinOperators()
    this.#ask(gaps)
    this.#votes.isWithheld = (operator: string): boolean =>
      this.isPending && gaps.some((gap) => this.#awaited.has(gap) && gap[0].upstream.operator === operator)
  }

  async askAbout(height: number): Promise<void> {
    const gaps = this.#votes.gapsAt(height)
    const winners = this.#votes.winnersAt(height).length
    const stepEnd = Math.min(this.#until, performance.now() + STEP_MS)
    this.#ask(gaps)
    const isUndecided = (): boolean =>
      gaps.some((gap) => this.#awaited.has(gap)) && this.#votes.winnersAt(height).length <= winners
    while (this.isPending && performance.now() < stepEnd && isUndecided())
      await this.#changed.wait(this.#signal, stepEnd)
  }

  awaitChange(): Promise<void> {
    return this.#changed.wait(this.#signal, this.#until)
  }

  #ask(gaps: readonly Gap[]): void {
    for (const gap of gaps) {
      const [view, number] = gap
      if (!view.upstream.health.isBackingOffFor('header')) this.#awaited.add(gap)
      void view.learn(number).then(() => {
        this.#awaited.delete(gap)
        if (view.hashAt(number)) this.#onReply()
        else this.#changed.notify()
      })
    }
  }
}
