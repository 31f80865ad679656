// How much of a block and its state a header proves. Nothing but the header and the chain's rules decides that.
import type { Hex } from '../runtime/bytes.ts'
import type { BlockHeader } from './block-header.ts'
import type { ChainRules, Coverage, StateCoverage } from './families/family.ts'
import { EMPTY_ROOT } from './trie.ts'

export const ZERO_HASH: Hex = `0x${'00'.repeat(32)}`

export function coverageOf(header: BlockHeader, { family, certainty }: ChainRules): Coverage {
  if (!header.encoded) return 'nothing'
  // A chain that has no state root is not built like Ethereum, and its other roots may leave things out.
  return certainty === 'unknown' && header.fields.stateRoot === ZERO_HASH ? 'header' : family.coverageOf(header.number)
}

export function stateCoverageOf(header: BlockHeader, { family }: ChainRules): StateCoverage {
  // Some development nodes leave the root blank, although they hold accounts.
  const isBlank = header.fields.stateRoot === EMPTY_ROOT || header.fields.stateRoot === ZERO_HASH
  return !header.encoded || isBlank ? 'nothing' : family.stateCoverageOf(header.number)
}

/** Whether the bloom of the block at `number` covers every log that nodes report, on the chain that has this header. */
export function hasWholeBloom(header: BlockHeader, rules: ChainRules, number: number = header.number): boolean {
  const { logsBloom, receiptsRoot } = header.fields
  // Some chains leave it blank. Only the receipts can tell that from a block without logs.
  if (rules.certainty === 'unknown' && receiptsRoot !== EMPTY_ROOT && !/[^0x]/.test(logsBloom)) return false
  return ['all', 'most'].includes(coverageOf(header, rules)) && rules.family.hasWholeBloom(number)
}
