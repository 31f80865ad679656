import type { Hardfork } from '../../config/config.ts'
import type { Hex } from '../../runtime/bytes.ts'
import type { BlockHeader, HeaderFields } from '../block-header.ts'
import type { Claims } from '../claims.ts'
import type { Codec, DecodedFields, Field } from '../rlp/codecs.ts'
import type { EncodedList } from '../rlp/encoded-list.ts'

/**
 * How much of a block its hash proves. It follows from the height, so that nothing in a reply can switch a check off.
 * - `all`: everything.
 * - `most`: nodes add an item that no root covers, so the contents are checked as far as can be, and then voted on.
 * - `header`: the header alone. The contents are voted on.
 * - `nothing`: the hash cannot be recomputed, so even the header is voted on.
 */
export type Coverage = 'all' | 'most' | 'header' | 'nothing'

/** How much of an account its leaf under `stateRoot` proves. `noBalance`: the chain keeps its ether in a contract. */
export type StateCoverage = 'all' | 'noBalance' | 'nothing'

/** For a family whose transactions or receipts carry fields that no root covers and that cannot be derived. */
export interface Extras {
  readonly replies: readonly ('transactions' | 'receipts')[]
  /** Whether a field that is derived on Ethereum must be voted on for this transaction or receipt. */
  isVoted(key: string, item: Claims): boolean
  /** Whether an answer without this field would be wrong, and not just what another client sends. */
  isEssential(key: string, item: Claims): boolean
}

/** For blocks whose coverage is `most`, which are voted on. Each throws unless the provable part of a reply is true. */
export interface PartialVerifier {
  /** `needsReceipts` where the block says that its root cannot be rebuilt, and only its receipts can bear that out. */
  block(header: BlockHeader, block: Claims, rules: ChainRules): 'sound' | 'needsReceipts'
  /** For transactions that have passed `block`. */
  receipts(header: BlockHeader, receipts: readonly Claims[], transactions: readonly Claims[], rules: ChainRules): void
}

/** How a chain's EVM departs from Ethereum's. A call that meets one of these is voted on. */
export interface EvmDialect {
  /** Addresses where the chain may have a precompile of its own, which shows as an account without code. */
  readonly ownPrecompiles?: RegExp | undefined
  /** In bytes. Above this, some precompile may have a limit that Ethereum's lacks. */
  readonly maxPrecompileInput?: number
  /** Whether a call with a gas price may pay more than its gas. */
  readonly hasExtraFees?: boolean
  /** Where it is fixed. */
  readonly blobGasPrice?: Hex
}

/** For a chain whose forks are known. Its headers show all of them but Osaka. The times are in seconds. */
export interface EvmSchedule {
  readonly osaka: number
  /** From then on, a fork may have come that changes the EVM and not the header. */
  readonly until: number
  readonly dialect?: EvmDialect
}

/** All that differs between kinds of chain. */
export interface Family {
  readonly name: string
  /** The fields of every header, in RLP order. */
  readonly headerFields: readonly Field[]
  /** The fields that forks have appended. A header has the first few of them, without a gap. */
  readonly forkFields: readonly Field[]
  /** Header fields that are hashed with these values, though some nodes show others. The hash tells whether they did. */
  readonly blankFields?: Readonly<Record<string, Hex>>
  /** By type byte. Unless the type is unsigned, its fields end with the three of the signature. */
  readonly transactionTypes: ReadonlyMap<number, Codec<DecodedFields>>
  /** Types that the chain itself makes. Each gives what a node shows beyond the hashed fields, `from` if they lack it. */
  readonly unsignedTypes?: ReadonlyMap<number, (fields: DecodedFields) => DecodedFields>
  /** By type: fields hashed after a receipt's logs, if the receipt has the last of them. */
  readonly receiptTrailers?: ReadonlyMap<number, readonly Field[]>
  /** Keys that this family's nodes add to blocks, transactions or receipts, and that are known not to be hashed. */
  readonly unhashedKeys: readonly string[]
  /** The times of the latest forks that all this family's chains have. */
  readonly forkTimes?: readonly number[]
  /** How many blocks its history contract holds, where that is not EIP-2935's number. */
  readonly historyWindow?: number
  /** Absent where the EVM is too unlike Ethereum's for a call to be run here. */
  readonly evm?: EvmDialect | undefined
  readonly maxUncles: number
  /** If not, the list is empty whatever `withdrawalsRoot` holds. */
  readonly hasWithdrawals: boolean
  /** Whether the ratios in `eth_feeHistory` are `gasUsed` over `gasLimit`. */
  readonly hasPlainGasRatio: boolean
  coverageOf(number: number): Coverage
  stateCoverageOf(number: number): StateCoverage
  /** Whether the header's bloom covers every log that nodes report for the block. */
  hasWholeBloom(number: number): boolean
  /** Fields that nodes add to a block, and to its receipts, which follow from the header. */
  impliedBy?(fields: HeaderFields): { readonly block: DecodedFields; readonly receipt: DecodedFields }
  /** For a chain whose transactions, not its header, say at which millisecond a block was made. */
  timestampMsOf?(header: BlockHeader, transactions: EncodedList): Hex | undefined
  readonly extras?: Extras
  readonly partialVerifier?: PartialVerifier
}

/** From `timestamp` on, the blob gas price follows EIP-4844 with this update fraction. */
export interface BlobFork {
  readonly timestamp: number
  readonly updateFraction: number
}

export interface BlobSchedule {
  /** Oldest first. */
  readonly forks: readonly BlobFork[]
  /** A fork that the schedule does not list may have come after this time. */
  readonly knownUntil: number
}

/**
 * How sure it is that a chain follows its family's rules.
 * - `strict`: Ethereum, its testnets, and a chain set to `family: ethereum`. An unknown form is refused.
 * - `known`: any other chain whose family is known or set. An unknown form is probably a fork, and is voted on.
 * - `unknown`: Ethereum's rules are only a guess, so a quorum must also bear out what a proof means.
 */
export type Certainty = 'strict' | 'known' | 'unknown'

/** What verification needs to know about one chain. */
export interface ChainRules {
  readonly chainId: number
  readonly family: Family
  readonly certainty: Certainty
  readonly blobSchedule?: BlobSchedule | undefined
  readonly evm?: EvmSchedule | undefined
  /** As configured, for the blocks that `evm` does not cover. */
  readonly hardfork?: Hardfork | undefined
  /** The times of the latest forks that this release was made for. */
  readonly forkTimes?: readonly number[] | undefined
}
