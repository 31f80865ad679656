// One subscription or filter, from its start to its end.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Link, SocketLink } from './links.ts'
import { isRefusal, type Oracle } from './oracle.ts'
import type { LogFilter } from './questions.ts'
import { HeadReplay, LogReplay, type Replay } from './replay.ts'
import { BLOCK_MS, PATIENCE_MS } from './settings.ts'

/** It subscribes over a socket, and polls a filter over HTTP. Without a log filter it follows the heads. */
export class Listener {
  readonly #oracle: Oracle
  readonly #link: Link
  readonly #name: string
  readonly #id: string
  readonly #replay: Replay

  private constructor(oracle: Oracle, link: Link, name: string, id: string, replay: Replay) {
    this.#oracle = oracle
    this.#link = link
    this.#name = name
    this.#id = id
    this.#replay = replay
  }

  /** Undefined if the proxy refuses. */
  static async join(oracle: Oracle, link: Link, filter: LogFilter | undefined): Promise<Listener | undefined> {
    const [method, ...params]: [string, ...unknown[]] =
      link instanceof SocketLink
        ? ['eth_subscribe', ...(filter ? ['logs', filter] : ['newHeads'])]
        : filter
          ? ['eth_newFilter', filter]
          : ['eth_newBlockFilter']
    const ticket = oracle.ticket()
    const id = await resultOf(oracle, link, method, ...params)
    if (typeof id !== 'string') return undefined
    const replay = filter ? new LogReplay(oracle, ticket, filter) : new HeadReplay(oracle, ticket)
    return new Listener(oracle, link, `${method} ${JSON.stringify(params)}`, id, replay)
  }

  async listenWhile(goesOn: () => boolean): Promise<void> {
    while (goesOn()) {
      await sleep(BLOCK_MS)
      const readAt = performance.now()
      await this.#read()
      const due = this.#oracle.dueAt(readAt)
      const lack = due && this.#replay.lacks(due)
      if (lack) this.#oracle.blame('late', `${this.#name} ${lack}`)
    }
  }

  /** For when the chain has stopped: whatever has not come by then is lost. */
  async catchUp(): Promise<void> {
    const lack = (): string | undefined => this.#replay.lacks(this.#oracle.truth.tip)
    for (const end = performance.now() + PATIENCE_MS; lack() && performance.now() < end; await sleep(50)) {
      await this.#read()
    }
    if (lack()) this.#oracle.blame('wrong', `${this.#name} ${lack()} for good`)
  }

  async leave(): Promise<void> {
    const method = this.#link instanceof SocketLink ? 'eth_unsubscribe' : 'eth_uninstallFilter'
    const result = await resultOf(this.#oracle, this.#link, method, this.#id)
    if (result === false) this.#oracle.blame('wrong', `${this.#name} was gone before it left`)
  }

  async #read(): Promise<void> {
    const link = this.#link
    if (link instanceof SocketLink && link.ending) throw new Error(`the socket was closed: ${link.ending}`)
    const events =
      link instanceof SocketLink
        ? link.collect(this.#id)
        : await resultOf(this.#oracle, link, 'eth_getFilterChanges', this.#id)
    for (const event of (events ?? []) as unknown[]) {
      const fault = this.#replay.apply(event)
      if (fault) this.#oracle.blame('wrong', `${this.#name} ${fault}`)
    }
  }
}

/** For calls that have no true error. */
async function resultOf(oracle: Oracle, link: Link, method: string, ...params: unknown[]): Promise<unknown> {
  const ticket = oracle.ticket()
  const [outcome = {}] = await link.send([{ method, params }])
  if (isRefusal(outcome)) oracle.refused(`${method}: ${outcome.error?.message}`, ticket)
  else if (outcome.result == null) oracle.blame('wrong', `${method} gave ${JSON.stringify(outcome)}`)
  return outcome.result
}
