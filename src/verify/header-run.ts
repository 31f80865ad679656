import { equalBytes, type Hex, keccak, toHex } from '../runtime/bytes.ts'
import { Mismatch } from './errors.ts'
import type { Family } from './families/family.ts'
import { decodeHeader, type Header } from './header.ts'
import { type EncodedList, itemAt, joinItems } from './rlp/encoded-list.ts'
import { RlpReader } from './rlp/reader.ts'

const FIELDS_BEFORE_BLOOM = 6

/**
 * Consecutive headers, each the parent of the next, so that all are real if the last one is. They stay encoded, since
 * a log search reads only their blooms.
 */
export class HeaderRun {
  readonly lastHash: Hex
  readonly #first: number
  readonly #encoded: EncodedList
  readonly #family: Family

  /** Throws `Mismatch` unless they are linked, and numbered from `first`. */
  constructor(first: number, headers: readonly Uint8Array[], family: Family) {
    let hash = fieldOf(headers[0] as Uint8Array, 0)
    for (const header of headers) {
      if (!equalBytes(fieldOf(header, 0), hash)) throw new Mismatch('blockHash')
      hash = keccak(header)
    }
    this.lastHash = toHex(hash)
    this.#first = first
    this.#encoded = joinItems(headers)
    this.#family = family
    for (const number of [first, first + headers.length - 1]) this.header(number)
  }

  header(number: number): Header {
    const header = decodeHeader(itemAt(this.#encoded, number - this.#first), this.#family)
    if (header.number !== number) throw new Mismatch('blockNumber')
    return header
  }

  bloom(number: number): Uint8Array {
    return fieldOf(itemAt(this.#encoded, number - this.#first), FIELDS_BEFORE_BLOOM)
  }
}

function fieldOf(header: Uint8Array, index: number): Uint8Array {
  const reader = new RlpReader(header)
  reader.enter()
  for (let skipped = 0; skipped < index; skipped++) reader.skip()
  return reader.payload()
}
