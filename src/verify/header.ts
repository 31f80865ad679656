import { copyBytes, type Hex, keccakHex } from '../runtime/bytes.ts'
import type { BlockHeader, HeaderFields } from './block-header.ts'
import { asCount, asRecord, type Claims, deniesHex, isAbsent } from './claims.ts'
import { Malformed, Mismatch, Missing, UnknownForm } from './errors.ts'
import type { Family } from './families/family.ts'
import {
  type Codec,
  type Decoded,
  type DecodedFields,
  type Field,
  hash as hashCodec,
  normalize,
  struct,
} from './rlp/codecs.ts'
import { RlpReader } from './rlp/reader.ts'
import { RlpWriter } from './rlp/writer.ts'

/** A header that hashes to its hash. Anyone can make one: whether it is real is for `consensus/` to say. */
export class Header implements BlockHeader {
  readonly number: number
  readonly hash: Hex
  readonly parentHash: Hex
  readonly timestamp: number
  readonly fields: HeaderFields
  readonly #encoded: Uint8Array

  constructor(encoded: Uint8Array, layout: Codec<DecodedFields>) {
    this.fields = layout.read(new RlpReader(encoded)) as HeaderFields
    this.number = asCount(this.fields.number, 'number')
    this.hash = keccakHex(encoded)
    this.parentHash = this.fields.parentHash
    this.timestamp = Number(this.fields.timestamp)
    this.#encoded = encoded
  }

  get encoded(): Uint8Array {
    return this.#encoded
  }

  get identity(): string {
    return this.hash
  }
}

/** A header whose hash cannot be recomputed. Nothing ties its fields to its hash, so each one needs a vote. */
export type UnhashedHeader = BlockHeader & {
  readonly encoded: undefined
  /** Set unless the family itself says that such headers cannot be hashed. */
  readonly form?: UnknownForm
}

/** A header as one upstream gave it. */
export type ReportedHeader = Header | UnhashedHeader

/** Keys that honest nodes put beside the header's. Any other may be a header field that the family lacks. */
const BESIDE_HEADER: ReadonlySet<string> = new Set(
  'hash size transactions uncles withdrawals totalDifficulty author sealFields balHash'.split(' '),
)

const REQUIRED: readonly string[] = ['parentHash', 'number', 'timestamp']
const SPELT_FREELY: readonly string[] = ['mixHash', 'nonce']
/** Where no hash pins them, honest nodes may differ in these: each keeps the seals that it got, or shows the signer. */
export const NODE_SPECIFIC: readonly string[] = ['extraData', 'miner']
/** A value of another width than Ethereum's, such as a `stateRoot` of `0x`. At most as long as a bloom. */
const ODD_HEX = /^0x[\da-f]{0,512}$/i

export function verifyHeader(reply: unknown, family: Family): ReportedHeader {
  if (isAbsent(reply)) throw new Missing()
  const claims = asRecord(reply, 'the block')
  if (typeof claims.hash !== 'string') throw new Malformed('32 bytes of hex', 'hash')
  if (family.coverageOf(asCount(claims.number, 'number')) === 'nothing') return readUnhashed(claims, family)
  const layout = struct(layoutOf(claims, family))
  for (const fields of family.blankFields ? [claims, { ...claims, ...family.blankFields }] : [claims]) {
    const writer = new RlpWriter()
    layout.write(writer, fields)
    const header = new Header(writer.copy(), layout)
    if (!deniesHex(claims.hash, header.hash)) return header
  }
  throw unknownHeaderKeys(claims, family).length > 0 ? unknownLayout(family) : new Mismatch('blockHash')
}

export function withHash(header: ReportedHeader, hash: Hex): ReportedHeader {
  if (header.hash !== hash) throw new Mismatch('blockHash')
  return header
}

export function withNumber(header: ReportedHeader, number: number): ReportedHeader {
  if (header.number !== number) throw new Mismatch('blockNumber')
  return header
}

/** Whether the two differ in their hash, or in a field that both have and that honest nodes give alike. */
export function contradicts(one: BlockHeader, other: BlockHeader): boolean {
  const differs = ([name, value]: [string, unknown]): boolean =>
    (other.fields[name] ?? value) !== value && (!!other.encoded || !NODE_SPECIFIC.includes(name))
  return one.hash !== other.hash || Object.entries(one.fields).some(differs)
}

/** Whether `claimed` puts false fields under the hash of `real`, which hashes to it. */
export function isForgery(claimed: BlockHeader, real: BlockHeader): boolean {
  return !!real.encoded && claimed.hash === real.hash && contradicts(claimed, real)
}

export function formOf(header: ReportedHeader | undefined): UnknownForm | undefined {
  return header instanceof Header ? undefined : header?.form
}

/** From stored RLP. The bytes are copied, so that a cached header does not keep a whole page of them alive. */
export function decodeHeader(encoded: Uint8Array, family: Family): Header {
  const count = new RlpReader(encoded).countItems()
  const fields = [...family.headerFields, ...family.forkFields].slice(0, count)
  if (count < family.headerFields.length || count > fields.length) throw unknownLayout(family)
  return new Header(copyBytes(encoded), struct(fields))
}

/** Reads the fields that every client of a chain spells alike, as far as the reply has them as hex. */
export function readUnhashed(claims: Claims, { headerFields, forkFields }: Family, form?: UnknownForm): UnhashedHeader {
  const read = ([name, codec]: Field): [string, Decoded][] => {
    const claim = claims[name]
    try {
      return SPELT_FREELY.includes(name) ? [] : [[name, normalize(codec, claim, name)]]
    } catch (error) {
      if (REQUIRED.includes(name) || !(error instanceof Malformed)) throw error
      return typeof claim === 'string' && ODD_HEX.test(claim) ? [[name, claim.toLowerCase() as Hex]] : []
    }
  }
  const fields = Object.fromEntries([...headerFields, ...forkFields.slice(0, 1)].flatMap(read)) as HeaderFields
  return unhashedHeader(normalize(hashCodec, claims.hash, 'hash'), fields, form)
}

export function unhashedHeader(hash: Hex, fields: HeaderFields, form: UnknownForm | undefined): UnhashedHeader {
  const [number, timestamp, identity] = [
    asCount(fields.number, 'number'),
    Number(fields.timestamp),
    JSON.stringify([hash, fields]),
  ]
  return { hash, parentHash: fields.parentHash, number, timestamp, fields, encoded: undefined, identity, form }
}

/** RLP has no names, so a field after a gap would hash as the one left out. Such fields are not read. */
function layoutOf(claims: Claims, { headerFields, forkFields }: Family): Field[] {
  const gap = forkFields.findIndex(([name, , find]) => isAbsent(find ? find(claims) : claims[name]))
  return [...headerFields, ...(gap < 0 ? forkFields : forkFields.slice(0, gap))]
}

export function unknownHeaderKeys(block: Claims, { headerFields, forkFields, unhashedKeys }: Family): string[] {
  const known = new Set([...[...headerFields, ...forkFields].map(([name]) => name), ...unhashedKeys])
  return Object.keys(block).filter((key) => !known.has(key) && !BESIDE_HEADER.has(key) && !isAbsent(block[key]))
}

export function unknownLayout(family: Family): UnknownForm {
  return new UnknownForm('blockHash', 'a header layout', family)
}
