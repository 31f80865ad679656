// Which rules the EVM follows at a block. Where that is not known for sure, a call is not run here.
import { HARDFORKS, type Hardfork } from '../../config/config.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { BlockHeader } from '../block-header.ts'
import { stateCoverageOf } from '../coverage.ts'
import { scheduledBlobGasPrice } from '../derived.ts'
import type { ChainRules, EvmDialect } from './family.ts'

/** All that the EVM needs to know of a chain at one block. It can be sent to another thread. */
export interface EvmRules extends Omit<EvmDialect, 'blobGasPrice'> {
  readonly chainId: number
  readonly hardfork: Hardfork
  /** Absent where the blob schedule does not cover the block. */
  readonly blobGasPrice: Hex | undefined
}

/** The header field that each fork added, newest first. Paris and Osaka added none. */
const ADDED_FIELDS: readonly (readonly [field: string, fork: Hardfork | 'unknown'])[] = [
  ['blockAccessListHash', 'unknown'],
  ['requestsHash', 'prague'],
  ['excessBlobGas', 'cancun'],
  ['withdrawalsRoot', 'shanghai'],
  ['baseFeePerGas', 'london'],
]

export function evmRulesAt(header: BlockHeader, head: BlockHeader, rules: ChainRules): EvmRules | undefined {
  const { chainId, family, evm } = rules
  const hardfork = hardforkAt(header, head, rules)
  if (!hardfork || !family.evm || stateCoverageOf(header, rules) !== 'all') return undefined
  const dialect = { ...family.evm, ...evm?.dialect }
  const blobGasPrice = dialect.blobGasPrice ?? scheduledBlobGasPrice(header, rules.blobSchedule)
  return { ...dialect, chainId, hardfork, blobGasPrice }
}

function hardforkAt(header: BlockHeader, head: BlockHeader, { evm, hardfork }: ChainRules): Hardfork | undefined {
  const shown = forkShownBy(header)
  if (!shown) return undefined
  if (evm && header.timestamp < evm.until) {
    if (shown === 'london' && header.fields.difficulty === '0x0') return 'paris'
    return shown === 'prague' && header.timestamp >= evm.osaka ? 'osaka' : shown
  }
  // The setting is about today's blocks, and no longer holds once headers show a later fork.
  const isSet = hardfork && shown === forkShownBy(head) && HARDFORKS.indexOf(shown) <= HARDFORKS.indexOf(hardfork)
  return isSet ? hardfork : undefined
}

/** Nothing, for a header from before London or after Osaka. */
function forkShownBy({ fields }: BlockHeader): Hardfork | undefined {
  const [, fork] = ADDED_FIELDS.find(([field]) => fields[field] !== undefined) ?? []
  return fork === 'unknown' ? undefined : fork
}
