// How a call names its block. verirpc writes that parameter, so a node that rejects it gets another form, and the client
// is not blamed.
import { isFailure } from '../upstream/failure.ts'
import type { SendOne } from '../upstream/send.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { asPresent, asRecord, type Claimed, deniesHex } from '../verify/claims.ts'
import { Missing } from '../verify/errors.ts'

/** A node that says so would only be burdened by a second form of the call. */
const OVERLOADED = /time(d)? ?out|deadline|overload|busy/i

/** A call that names its block by hash, and the same call by number, for nodes that take no hash. */
export interface PinnedCall extends Call {
  readonly block: TrustedHeader
  readonly byNumber: Call
}

/** EIP-1898. A node that lacks this very block must fail, where a number or a tag would let it answer about another. */
export function pinnedCall(method: string, block: TrustedHeader, paramsWith: (id: unknown) => unknown[]): PinnedCall {
  const byNumber = { method, params: paramsWith(block.fields.number) }
  return { method, params: paramsWith({ blockHash: block.hash }), block, byNumber }
}

export function sendPinned(send: SendOne, upstream: Upstream, call: PinnedCall): Promise<Claimed> {
  return sendWithFallback(send, upstream, call, () => sendOnCanonical(send, call.byNumber, call.block))
}

/** A result by number, or an error, counts only if the upstream has this very block at that height before and after. */
export async function sendOnCanonical(send: SendOne, { method, params }: Call, block: TrustedHeader): Promise<Claimed> {
  const checkBlock = async (): Promise<void> => {
    const { hash } = asRecord(asPresent((await send('eth_getBlockByNumber', block.fields.number, false)).unchecked))
    if (deniesHex(hash ?? '', block.hash)) throw new Missing()
  }
  await checkBlock()
  return send(method, ...params).finally(checkBlock)
}

/** Where only the fallback is accepted, the upstream gets that at once for a while. If both fail, the client erred. */
export async function sendWithFallback(
  send: SendOne,
  { learned }: Upstream,
  { method, params }: Call,
  fallback: () => Promise<Claimed>,
): Promise<Claimed> {
  const [form, otherForm] = [`${method} with its block`, `${method} in its other form`]
  if (learned.lacks(form)) return fallback()
  try {
    return await send(method, ...params)
  } catch (failure) {
    const isRejected =
      isFailure(failure, 'rejected') || (isFailure(failure, 'unsupported') && !learned.lacks(otherForm))
    // A rejection may also read like a block that is not found, or like an internal error.
    const nodeError = isFailure(failure, 'behind', 'error') && failure.details.nodeError
    if (!isRejected && (!nodeError || OVERLOADED.test(nodeError.message))) throw failure
    const result = await fallback().catch((second: unknown) => {
      if (!isFailure(second, 'unsupported')) throw second
      learned.noteOffered(otherForm, false)
      throw failure
    })
    if (isRejected) learned.noteOffered(form, false)
    return result
  }
}
