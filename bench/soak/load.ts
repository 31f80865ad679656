// The clients: a steady stream of calls, listeners that stay for the whole run, and visitors that come and go.
import { setTimeout as sleep } from 'node:timers/promises'
import { Random } from '../../test/simulation/random.ts'
import { HttpLink, type Link, SocketLink } from './links.ts'
import { Listener } from './listener.ts'
import type { Oracle } from './oracle.ts'
import { type LogFilter, type Question, someFilter, someQuestion } from './questions.ts'
import { Tally } from './tally.ts'

const CALL_EVERY_MS = 20
const VISIT_EVERY_MS = 250
const LONGEST_VISIT_MS = 5000

export async function askAndJudge(oracle: Oracle, link: Link, questions: readonly Question[]): Promise<void> {
  const ticket = oracle.ticket()
  const outcomes = await link.send(questions)
  await Promise.all(questions.map((question, index) => oracle.judge(question, outcomes[index] ?? {}, ticket)))
}

export class Load {
  readonly traffic = new Tally<'HTTP requests' | 'WebSocket messages' | 'batches' | 'visitors' | 'cut off mid-call'>()
  readonly #url: string
  readonly #oracle: Oracle
  readonly #random: Random
  readonly #tasks = new Set<Promise<void>>()

  constructor(url: string, oracle: Oracle, seed: number) {
    this.#url = url
    this.#oracle = oracle
    this.#random = new Random(seed)
  }

  /** The chain must have stopped by the time that `goesOn` turns false. Resolves once every client has left. */
  async runWhile(goesOn: () => boolean): Promise<void> {
    const random = this.#random
    const links = [new HttpLink(this.#url), await SocketLink.open(this.#url)] as const
    for (const link of links) {
      for (const filter of [undefined, {}, someFilter(random)]) this.#start(this.#stay(link, filter, goesOn))
    }
    // On the clock and not upon replies, so that a proxy that is stuck is asked no less.
    const every = async (ms: number, task: () => Promise<void>): Promise<void> => {
      for (; goesOn(); await sleep(ms)) this.#start(task())
    }
    await Promise.all([
      every(CALL_EVERY_MS, () => this.#ask(links[random.chance(0.6) ? 0 : 1])),
      every(VISIT_EVERY_MS, () => this.#plan(goesOn)),
    ])
    await Promise.all(this.#tasks)
    for (const link of links) link.drop()
  }

  /** No outage upstream excuses a broken connection, or silence. */
  #start(work: Promise<void>): void {
    const task: Promise<void> = work
      .catch((error: Error) => this.#oracle.blame('needless', `a client failed: ${error.message}`))
      .finally(() => this.#tasks.delete(task))
    this.#tasks.add(task)
  }

  #questions(count: number): Question[] {
    return Array.from({ length: count }, () => someQuestion(this.#oracle.truth, this.#random))
  }

  #ask(link: Link): Promise<void> {
    const count = this.#random.chance(0.1) ? this.#random.int(2, 10) : 1
    this.traffic.add(link instanceof SocketLink ? 'WebSocket messages' : 'HTTP requests')
    if (count > 1) this.traffic.add('batches')
    return askAndJudge(this.#oracle, link, this.#questions(count))
  }

  async #stay(link: Link, filter: LogFilter | undefined, goesOn: () => boolean): Promise<void> {
    const listener = await Listener.join(this.#oracle, link, filter)
    await listener?.listenWhile(goesOn)
    await listener?.catchUp()
    await listener?.leave()
  }

  async #plan(goesOn: () => boolean): Promise<void> {
    const random = this.#random
    const leavesAt = performance.now() + random.int(0, LONGEST_VISIT_MS)
    const link = random.chance(0.7) ? await SocketLink.open(this.#url) : new HttpLink(this.#url)
    this.traffic.add('visitors')
    try {
      const listener = await Listener.join(this.#oracle, link, random.chance(0.6) ? someFilter(random) : undefined)
      await listener?.listenWhile(() => goesOn() && performance.now() < leavesAt)
      // A subscription must go with its socket. A filter would be kept for five minutes, and look like a leak.
      if (link instanceof HttpLink || random.chance(0.5)) await listener?.leave()
      if (random.chance(0.5)) await this.#abandonCalls(link)
    } finally {
      link.drop()
    }
  }

  /** Leaves before the reply, which is judged only if it comes first. */
  async #abandonCalls(link: Link): Promise<void> {
    const asking = askAndJudge(this.#oracle, link, this.#questions(8)).catch(() => {})
    if (await Promise.race([asking, sleep(this.#random.int(1, 8), true)])) this.traffic.add('cut off mid-call')
  }
}
