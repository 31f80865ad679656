import { Claimed } from '../verify/claims.ts'
import type { Reply } from '../verify/reply.ts'

/** The share of one query, or of one early call. */
export interface UnparsedAccount {
  /** Counts the reply until `close`. False, and not counted, if there is no room for it. */
  admit(reply: Reply): boolean
  close(): void
}

/** Bounds the bytes of one upstream's replies that wait for a vote or for a job, so that padding cannot fill the memory. */
export class UnparsedReplies {
  #size = 0

  open(): UnparsedAccount {
    let [own, isOpen] = [0, true]
    const admit = (reply: Reply): boolean => {
      if (!isOpen || reply instanceof Claimed) return true
      if (this.#size + reply.bytes.length > reply.maxReplySize) return false
      own += reply.bytes.length
      this.#size += reply.bytes.length
      return true
    }
    const close = (): void => {
      if (isOpen) this.#size -= own
      isOpen = false
    }
    return { admit, close }
  }
}
