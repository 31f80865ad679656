// Rounds of faults. In each, every fault has a spell at one operator, and there is one spell with no honest quorum.
import { setTimeout as sleep } from 'node:timers/promises'
import { Random } from '../../test/simulation/random.ts'
import type { FakeProvider } from '../../test/support/provider.ts'
import { FAULTS, type Fault, LYING } from './faults.ts'
import type { Oracle, Outage } from './oracle.ts'
import { RECOVERY_MS, TIMEOUT_MS } from './settings.ts'

export interface Operator {
  readonly name: string
  readonly provider: FakeProvider
  /** How often the proxy has said that it lied or dissented. */
  timesCaught(): Promise<number>
  /** Makes it the quickest, so that the proxy leans towards it. */
  favour(): void
}

export interface FaultRecord {
  spells: number
  /** Replies that it spoilt. */
  strikes: number
  caught: number
}

const MOST_TRIES = 30

export class Schedule {
  readonly records: ReadonlyMap<Fault, FaultRecord> = new Map(
    FAULTS.map((fault) => [fault, { spells: 0, strikes: 0, caught: 0 }]),
  )
  readonly #operators: readonly Operator[]
  readonly #oracle: Oracle
  readonly #longestSpellMs: number
  /** Each turn draws on one of its own, so that the seed alone decides the order of the turns. */
  readonly #random: Random

  constructor(operators: readonly Operator[], oracle: Oracle, seed: number, longestSpellMs: number) {
    this.#operators = operators
    this.#oracle = oracle
    this.#longestSpellMs = longestSpellMs
    this.#random = new Random(seed)
  }

  /** The first round is finished however short the time. */
  async runUntil(end: number): Promise<void> {
    for (let round = 0; round === 0 || performance.now() < end; round++) {
      for (const turn of this.#random.shuffled([...FAULTS, 'outage'] as const)) {
        if (round > 0 && performance.now() >= end) return
        const operators = this.#random.shuffled(this.#operators)
        const random = new Random(this.#random.int(0, 1e9))
        await (turn === 'outage' ? this.#outages(operators, random) : this.#turn(turn, operators, random))
      }
    }
  }

  /** The proxy may have no question for one operator, so a fault that has never shown goes on to the next. */
  async #turn(fault: Fault, operators: readonly Operator[], random: Random): Promise<void> {
    const record = this.records.get(fault) as FaultRecord
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      await this.#spell(fault, operators[tries % operators.length] as Operator, this.#someLength(random), random)
      if (record.strikes > 0 && (record.caught > 0 || !fault.isCatchable)) return
    }
  }

  /** On a busy machine no call may meet a short outage, so it is repeated until one has been refused. */
  async #outages(operators: readonly Operator[], random: Random): Promise<void> {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      await this.#outage(operators, random)
      if (this.#oracle.verdicts.of('excused') > 0) return
    }
  }

  /** The liar goes on after the other is back, so the proxy must recover with a bare quorum. */
  async #outage(operators: readonly Operator[], random: Random): Promise<void> {
    const [liar, down] = operators as [Operator, Operator]
    const { outages } = this.#oracle
    const lie = LYING[outages.length % LYING.length] as Fault
    const ms = TIMEOUT_MS + 500 + Math.round(this.#someLength(random) / 2)
    const outage: Outage = { from: performance.now(), to: Number.POSITIVE_INFINITY }
    outages.push(outage)
    down.provider.goDown()
    const back = sleep(ms).then(() => {
      down.provider.recover()
      outage.to = performance.now()
    })
    await this.#spell(lie, liar, ms + this.#someLength(random), random, `, ${down.name} down for ${ms} ms of it`)
    await back
  }

  async #spell(fault: Fault, operator: Operator, ms: number, random: Random, aside = ''): Promise<void> {
    const record = this.records.get(fault) as FaultRecord
    const caughtBefore = await operator.timesCaught()
    const pause = RECOVERY_MS + random.int(0, this.#longestSpellMs / 10)
    const strike = (): void => {
      record.strikes++
    }
    this.#oracle.scene = `${fault.name} at ${operator.name}${aside}`
    operator.favour()
    await fault.run({ provider: operator.provider, truth: this.#oracle.truth, random, ms, strike })
    this.#oracle.scene = `just after ${this.#oracle.scene}`
    // A vote that spanned two spells would meet two faulty operators, and so no honest quorum.
    await sleep(pause)
    record.spells++
    record.caught += (await operator.timesCaught()) - caughtBefore
  }

  #someLength(random: Random): number {
    return random.int(this.#longestSpellMs / 4, this.#longestSpellMs)
  }
}
