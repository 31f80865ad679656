import type { Hex } from '../runtime/bytes.ts'
import { CallFailure, isFailure } from '../upstream/failure.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { BlockRef } from '../verify/block-header.ts'
import { asPresent, asRecord, Claimed, deniesHex } from '../verify/claims.ts'
import { Missing } from '../verify/errors.ts'
import { BLOCK_RECEIPTS, fetchPart, type ReplyCheck } from './fetch-part.ts'

/** What has come is kept after each part, so that a rate limit midway does not start it all again. */
const PART_SIZE = 64

/** Gets a block's receipts from an upstream: in one call, or one by one where it cannot give them so. */
export function receiptFetcher<T>(
  block: BlockRef,
  hashesFor: (send: Send) => Promise<readonly Hex[]>,
  parse: ReplyCheck<T>,
): (send: Send, upstream: Upstream) => Promise<T> {
  const oneByOne = new Map<Upstream, unknown[]>()
  return async (send, upstream) => {
    if (!oneByOne.has(upstream) && !upstream.learned.lacks(BLOCK_RECEIPTS)) {
      return fetchPart(send, 'receipts', block, parse).catch((failure: unknown) => {
        if (!isFailure(failure, 'unsupported', 'tooBig', 'denied', 'rejected')) throw failure
        oneByOne.set(upstream, [])
        // The others are tried first, since one call is far cheaper. Not `Missing`, which would count as pruning.
        throw new CallFailure('error', { code: `no ${BLOCK_RECEIPTS}` })
      })
    }
    const receipts = oneByOne.get(upstream) ?? []
    oneByOne.set(upstream, receipts)
    const hashes = await hashesFor(send)
    while (receipts.length < hashes.length) {
      const wanted = hashes.slice(receipts.length, receipts.length + PART_SIZE).map((hash) => [hash])
      const part = (await send.all('eth_getTransactionReceipt', wanted)).map((reply) => reply.unchecked)
      // By hash a node answers from its own canonical chain, which may hold the transaction in another block.
      if (part.some((receipt) => deniesHex(asRecord(asPresent(receipt), 'a receipt').blockHash, block.hash)))
        throw new Missing()
      receipts.push(...part)
    }
    return parse(new Claimed(receipts))
  }
}
