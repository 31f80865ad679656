// BNB Chain. It hashes as Ethereum does, and keeps a block's milliseconds in `mixHash`.
import { toQuantity } from '../../runtime/bytes.ts'
import type { HeaderFields } from '../block-header.ts'
import type { DecodedFields } from '../rlp/codecs.ts'
import { ethereum } from './ethereum.ts'
import type { Family } from './family.ts'

function impliedBy({ timestamp, mixHash = '0x0', requestsHash }: HeaderFields): {
  block: DecodedFields
  receipt: DecodedFields
} {
  // Milliseconds came with the fork after the one that added `requestsHash`. On earlier blocks they would say nothing.
  const milliTimestamp = requestsHash && toQuantity(1000n * BigInt(timestamp) + BigInt(mixHash))
  return { block: { milliTimestamp }, receipt: {} }
}

export const bnb: Family = { ...ethereum, unhashedKeys: ['milliTimestamp'], impliedBy }
