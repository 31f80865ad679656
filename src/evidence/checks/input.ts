import type { Exchange } from '../../upstream/send.ts'
import type { BlockHeader } from '../../verify/block-header.ts'
import type { BlockBody, Uncles } from '../../verify/body.ts'
import type { Claims } from '../../verify/claims.ts'
import { type Check, Mismatch, Missing, Unverifiable } from '../../verify/errors.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import type { BlockReceipts } from '../../verify/receipts.ts'

/** Verified data of a block, which shows what a reply should have been. */
export interface Truth {
  readonly body?: BlockBody | undefined
  readonly receipts?: BlockReceipts | undefined
  readonly uncles?: Uncles | undefined
  /** Oldest first, up to the header's parent. */
  readonly ancestors?: readonly BlockHeader[] | undefined
  /** As `eth_getProof` gives it. It is verified where it is used, for the address asked about. */
  readonly proof?: Claims | undefined
  /** The quorum's list, where no root covers it all. The family's `partialVerifier` checks what it can. */
  readonly votedTransactions?: readonly Claims[] | undefined
}

/** One upstream's replies about one block, and all that they are checked against. */
export interface CheckInput {
  readonly rules: ChainRules
  readonly header: BlockHeader
  /** Above finality, a reply to a call that names its block by number may honestly be about a fork. */
  readonly isFinal: boolean
  /** Whether the header is taken for a signed one, which no honest node's fork replaces. */
  readonly isSigned?: boolean
  readonly calls: readonly Exchange[]
  readonly truth: Truth
}

/** A check that a reply fails, and the smallest difference from the truth where that is known. */
export interface Contradiction {
  readonly check: Check
  readonly difference: string | undefined
}

/** `undefined` stands for a check that passed. */
export type FailedChecks = readonly (Check | undefined)[]

/** Throws `Missing` if the reply is an error. */
export function resultOf({ reply }: Exchange): unknown {
  if ('result' in reply) return reply.result
  throw new Missing()
}

export function callsTo(calls: readonly Exchange[], ...methods: string[]): Exchange[] {
  return calls.filter(({ request }) => methods.includes(request.method))
}

/** A call by number whose reply was about a fork is followed by one by hash, so the last one counts. */
export function wholeReceiptsCall(calls: readonly Exchange[]): Exchange | undefined {
  return callsTo(calls, 'eth_getBlockReceipts').at(-1)
}

/** A block's receipts, whether they came in one call or one by one. */
export function receiptsIn(calls: readonly Exchange[]): unknown {
  const singles = callsTo(calls, 'eth_getTransactionReceipt')
  const whole = wholeReceiptsCall(calls)
  return singles.length > 0 ? singles.map(resultOf) : whole && resultOf(whole)
}

/**
 * Runs one of the proxy's own verifiers, which name failed checks by returning them or by throwing `Mismatch`. An
 * `Unverifiable` reply is false only if `isRefuted`. Any other fault is thrown on: the reply is neither true nor false.
 */
export async function runVerifier(
  verify: () => FailedChecks | Promise<FailedChecks>,
  describe: (check: Check) => string | undefined,
  isRefuted?: () => boolean,
): Promise<Contradiction[]> {
  let checks: FailedChecks
  try {
    checks = await verify()
  } catch (error) {
    if (!(error instanceof Mismatch || (error instanceof Unverifiable && isRefuted?.()))) throw error
    checks = [error.check]
  }
  return [...new Set(checks)].flatMap((check) => (check ? { check, difference: describe(check) } : []))
}
