import { Notifier } from '../../runtime/async.ts'
import { CallFailure } from '../failure.ts'

/** A smaller reply neither waits nor counts, so that cheap calls pass large ones. */
const MIN_COUNTED_SIZE: number = 64 * 1024

interface PartialReply {
  readonly size: number
}

/**
 * Bounds the bytes of one upstream's replies that are being read, by pausing their sockets. The largest reply is always
 * read on, so one always ends and frees its bytes. The others share `limit`.
 */
export class ReadBudget {
  readonly #limit: number
  readonly #replies = new Set<PartialReply>()
  readonly #freed = new Notifier()

  constructor(limit: number) {
    this.#limit = limit
  }

  /** Counts `reply` until `release`. Resolves once more of it may be read. */
  async waitForRoom(reply: PartialReply, signal: AbortSignal): Promise<void> {
    if (reply.size <= MIN_COUNTED_SIZE) return
    this.#replies.add(reply)
    while (!this.#hasRoomFor(reply)) {
      await this.#freed.wait(signal)
      if (signal.aborted) throw new CallFailure('busy')
    }
  }

  release(reply: PartialReply): void {
    if (this.#replies.delete(reply)) this.#freed.notify()
  }

  #hasRoomFor(reply: PartialReply): boolean {
    let total = 0
    let largest = { size: 0 }
    for (const each of this.#replies) {
      total += each.size
      if (each.size > largest.size) largest = each
    }
    return reply === largest || total - largest.size <= this.#limit
  }
}
