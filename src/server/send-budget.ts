// Bounds the replies and events that clients have not yet taken, over HTTP and WebSocket alike.
import type { ServerConfig } from '../config/config.ts'

/** Stalls are counted in sweeps and not by the clock, so that a busy event loop does not make a client look stalled. */
const SWEEP_MS = 250
/** After this long without a finished write, a client may be dropped to make room for another. */
const STALLED_MS = 1000
/** Every client may hold this much, so that cheap calls are answered whatever the others do. */
const FREE_ALLOWANCE: number = 64 * 1024

type SendLimits = Pick<ServerConfig, 'maxUnsentSize' | 'sendTimeout'>

export class SendBudget {
  /** Bytes in all accounts. */
  total = 0
  readonly #limits: SendLimits
  readonly #writing = new Set<SendAccount>()
  /** Those that have held the most for longest come first. */
  #stalled = new Set<SendAccount>()
  #sweeper: NodeJS.Timeout | undefined

  constructor(limits: SendLimits) {
    this.#limits = limits
  }

  /**
   * An account may hold as much as remains free, so one client never takes much over half. Where that is too little,
   * stalled clients that hold more than this one are dropped.
   */
  makeRoomFor(account: SendAccount): boolean {
    const hasRoom = (): boolean => this.total + account.size < this.#limits.maxUnsentSize
    for (const other of this.#stalled) {
      if (hasRoom()) break
      if (other.size > account.size) other.drop('its unread replies took the room that others need')
    }
    return hasRoom()
  }

  /** Starts the account's wait for its client anew, or ends it. */
  setWriting(account: SendAccount, isWriting: boolean): void {
    account.stalledMs = 0
    this.#stalled.delete(account)
    if (!isWriting) return void this.#writing.delete(account)
    this.#writing.add(account)
    this.#sweeper ??= setTimeout(() => this.#sweep(), SWEEP_MS).unref()
  }

  #sweep(): void {
    const { sendTimeout } = this.#limits
    for (const account of this.#writing) {
      account.stalledMs += SWEEP_MS
      if (account.stalledMs > sendTimeout) account.drop(`it read too little for ${sendTimeout} ms`)
    }
    const stalled = [...this.#writing].filter(({ stalledMs }) => stalledMs > STALLED_MS)
    this.#stalled = new Set(stalled.sort((a, b) => b.size * b.stalledMs - a.size * a.stalledMs))
    this.#sweeper = this.#writing.size > 0 ? this.#sweeper?.refresh() : undefined
  }
}

/** What one WebSocket or one HTTP reply holds of the budget. */
export class SendAccount {
  size = 0
  stalledMs = 0
  /** Writes that the socket has not finished. */
  writes = 0
  readonly #budget: SendBudget
  readonly #disconnect: (reason: string) => void
  #isClosed = false

  constructor(budget: SendBudget, disconnect: (reason: string) => void) {
    this.#budget = budget
    this.#disconnect = disconnect
  }

  /** Counts `size` bytes until `release` or `close`. False if there is no room, unless they `mustFit`. */
  reserve(size: number, mustFit: boolean): boolean {
    if (this.#isClosed) return true
    if (this.size + size > FREE_ALLOWANCE && !this.#budget.makeRoomFor(this) && !mustFit) return false
    this.size += size
    this.#budget.total += size
    return true
  }

  release(size: number): void {
    if (this.#isClosed) return
    this.size -= size
    this.#budget.total -= size
  }

  startWrite(): void {
    if (this.writes++ === 0) this.#budget.setWriting(this, !this.#isClosed)
  }

  endWrite(): void {
    this.#budget.setWriting(this, --this.writes > 0 && !this.#isClosed)
  }

  drop(reason: string): void {
    this.close()
    this.#disconnect(reason)
  }

  close(): void {
    this.release(this.size)
    this.#isClosed = true
    this.#budget.setWriting(this, false)
  }
}
