import type { RpcBlock } from 'viem'
import type { Hex } from '../runtime/bytes.ts'
import { type Claims, deniesHex, deniesNumber } from './claims.ts'

export interface BlockRef {
  readonly number: number
  readonly hash: Hex
}

/** Block numbers, with both ends included. */
export interface Range {
  readonly from: number
  readonly to: number
}

type Roots = 'parentHash' | 'sha3Uncles' | 'stateRoot' | 'transactionsRoot' | 'receiptsRoot' | 'logsBloom'
type Quantities = 'number' | 'timestamp' | 'gasUsed' | 'gasLimit'
export type HeaderFields = Readonly<Pick<RpcBlock<'latest'>, Roots | Quantities> & Partial<Record<string, Hex>>>

/** A header's data. It says nothing about whether the header is real: see `Header` and `TrustedHeader`. */
export interface BlockHeader extends BlockRef {
  readonly parentHash: Hex
  readonly timestamp: number
  /** Every hashed field, as Geth writes it. */
  readonly fields: HeaderFields
  /** Its RLP. Absent on chains whose block hashes cannot be recomputed. */
  readonly encoded: Uint8Array | undefined
  /** The same for two headers only if all their fields are, so this is what a vote compares. */
  readonly identity: string
}

/**
 * Why a block counts as real. `consensus`: the chain's validators signed it or a descendant, or it is settled on such a
 * chain. `quorum`: enough operators named it or a descendant, as they must the checkpoint too.
 */
export type Basis = 'consensus' | 'quorum'

/**
 * A header that is real, though a reorg may yet orphan it. Nothing can be proven against any other kind.
 * It is declared here for the verifiers; only `consensus/trust.ts` extends it, and so only that file can make one.
 */
export abstract class TrustedHeader implements BlockHeader {
  readonly number: number
  readonly hash: Hex
  readonly parentHash: Hex
  readonly timestamp: number
  readonly fields: HeaderFields
  readonly encoded: Uint8Array | undefined
  readonly identity: string
  #basis: Basis

  protected constructor(header: BlockHeader, basis: Basis) {
    this.number = header.number
    this.hash = header.hash
    this.parentHash = header.parentHash
    this.timestamp = header.timestamp
    this.fields = header.fields
    this.encoded = header.encoded
    this.identity = header.identity
    this.#basis = basis
  }

  /** It rises when a block that the quorum named is signed, and never falls. */
  get basis(): Basis {
    return this.#basis
  }

  protected markSigned(): void {
    this.#basis = 'consensus'
  }

  /** This block; or, if it stands for a height that has none, the last block below. */
  get atOrBelow(): TrustedHeader {
    return this
  }

  get isSkipped(): boolean {
    return this.atOrBelow !== this
  }
}

export function isParentOf(parent: BlockHeader, child: BlockHeader): boolean {
  return parent.hash === child.parentHash && parent.number === child.number - 1
}

/** Whether a transaction, receipt or log says that it stands anywhere but at `index` in this block. */
export function deniesPosition(claims: Claims, { hash, number }: BlockRef, index: number): boolean {
  return (
    deniesHex(claims.blockHash, hash) ||
    deniesNumber(claims.blockNumber, number) ||
    deniesNumber(claims.transactionIndex, index)
  )
}
