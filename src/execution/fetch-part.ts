import { type Hex, toQuantity } from '../runtime/bytes.ts'
import { isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { Call } from '../upstream/transport.ts'
import type { BlockRef } from '../verify/block-header.ts'
import { Missing } from '../verify/errors.ts'
import type { Reply } from '../verify/reply.ts'

export type ListPart = 'body' | 'receipts'
/** Checks a reply. One to a call by number may honestly be about a fork, and must then throw `Missing`. */
export type ReplyCheck<T> = (reply: Reply, isByNumber?: boolean) => T | Promise<T>

export const BLOCK_RECEIPTS = 'eth_getBlockReceipts'

export function callFor(part: ListPart, block: number | Hex): Call {
  const id = typeof block === 'number' ? toQuantity(block) : block
  if (part === 'receipts') return { method: BLOCK_RECEIPTS, params: [id] }
  return { method: typeof block === 'number' ? 'eth_getBlockByNumber' : 'eth_getBlockByHash', params: [id, true] }
}

/** Gets a part from an upstream: from the early call if there was one, and else by hash. */
export async function fetchPart<T>(send: Send, part: ListPart, { hash }: BlockRef, check: ReplyCheck<T>): Promise<T> {
  const { early } = send
  try {
    if (early) return await check(await early.reply(), early.call.params[0] !== hash)
  } catch (error) {
    // It may have been about a fork or in a form that the node does not take, or have been dropped here.
    if (!(error instanceof Missing || isFailure(error, 'behind', 'rejected', 'busy'))) throw error
  }
  const { method, params } = callFor(part, hash)
  return check(await send.large(method, ...params))
}
