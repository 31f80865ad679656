import type { Exchange } from '../upstream/send.ts'
import type { BlockHeader } from '../verify/block-header.ts'
import { type Check, Mismatch, Missing, Unverifiable } from '../verify/errors.ts'
import type { ChainRules } from '../verify/families/family.ts'
import type { Truth } from './truth.ts'

/** One upstream's replies about one block, and all that they are held to. */
export interface Case {
  readonly rules: ChainRules
  readonly header: BlockHeader
  /** Above finality, a reply to a call that names its block by number may honestly be about a fork. */
  readonly isFinal: boolean
  readonly calls: readonly Exchange[]
  readonly truth: Truth
}

/** A check that a reply fails, and the smallest difference from the truth where that is known. */
export interface Contradiction {
  readonly check: Check
  readonly difference: string | undefined
}

/** One trial of a reply. It throws a `Fault` where the reply can be shown neither true nor false. */
export type Trial = () => readonly Contradiction[] | Promise<readonly Contradiction[]>

export function resultOf({ reply }: Exchange): unknown {
  if ('result' in reply) return reply.result
  throw new Missing()
}

export function callsTo(calls: readonly Exchange[], ...methods: string[]): Exchange[] {
  return calls.filter(({ request }) => methods.includes(request.method))
}

/** A block's receipts, whether they came in one call or one by one. */
export function receiptsIn(calls: readonly Exchange[]): unknown {
  const singles = callsTo(calls, 'eth_getTransactionReceipt')
  const [whole] = callsTo(calls, 'eth_getBlockReceipts')
  return singles.length > 0 ? singles.map(resultOf) : whole && resultOf(whole)
}

/**
 * Runs the proxy's own verifiers, which name checks by returning or by throwing. What they cannot verify is false
 * only where the truth `refutes` it.
 */
export function trialOf(
  verify: () => readonly (Check | undefined)[] | Promise<readonly (Check | undefined)[]>,
  describe: (check: Check) => string | undefined,
  refutes: () => boolean = (): boolean => false,
): Trial {
  return async () => {
    let checks: readonly (Check | undefined)[]
    try {
      checks = await verify()
    } catch (error) {
      if (!(error instanceof Mismatch || (error instanceof Unverifiable && refutes()))) throw error
      checks = [error.check]
    }
    return [...new Set(checks)].flatMap((check) => (check ? { check, difference: describe(check) } : []))
  }
}
