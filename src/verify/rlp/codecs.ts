// An encoding as data: each codec writes an upstream's JSON as RLP, and reads RLP back as Geth's JSON.
// Answers are read back from the hashed bytes, so they can say nothing that the hash does not cover.

import type { Hex } from '../../runtime/bytes.ts'
import { asList, asRecord, type Claims, isAbsent } from '../claims.ts'
import { Malformed } from '../errors.ts'
import { RlpReader } from './reader.ts'
import { RlpWriter } from './writer.ts'

export type Decoded = Hex | boolean | null | undefined | readonly Decoded[] | DecodedFields
export type DecodedFields = { readonly [name: string]: Decoded }

export interface Codec<T extends Decoded = Decoded> {
  /** Throws `Malformed` if the JSON does not fit. */
  write(writer: RlpWriter, json: unknown): void
  read(reader: RlpReader): T
  /** Those of a struct's fields. */
  readonly names?: readonly string[]
}

/** A name and its codec; where honest nodes spell the field differently, also a way to find it. */
export type Field = readonly [name: string, codec: Codec, find?: (claims: Claims) => unknown]

const ZERO_DIGIT = 0x30
const PREFIX = '0x'.length

function isPrefixed(json: unknown): json is string {
  return typeof json === 'string' && json.charCodeAt(0) === ZERO_DIGIT && json[1] === 'x'
}

/** An unsigned integer of up to 256 bits. Some nodes pad it, or send a JSON number. */
export const quantity: Codec<Hex> = {
  write(writer: RlpWriter, json: unknown): void {
    const text = typeof json === 'number' && Number.isSafeInteger(json) ? `0x${json.toString(16)}` : json
    if (!isPrefixed(text) || text.length > PREFIX + 64) throw new Malformed('a quantity')
    let first = PREFIX
    while (first < text.length && text.charCodeAt(first) === ZERO_DIGIT) first++
    if (!writer.hex(text, first)) throw new Malformed('a quantity')
  },
  read: (reader: RlpReader): Hex => reader.quantity(),
}

function bytes(least: number, most: number, expected: string): Codec<Hex> {
  return {
    write(writer: RlpWriter, json: unknown): void {
      const size = isPrefixed(json) ? (json.length - PREFIX) / 2 : -1
      if (size < least || size > most || !Number.isInteger(size) || !writer.hex(json as string, PREFIX)) {
        throw new Malformed(expected)
      }
    },
    read: (reader: RlpReader): Hex => reader.data(),
  }
}

export function fixedBytes(size: number): Codec<Hex> {
  return bytes(size, size, `${size} bytes of hex`)
}

export function bytesUpTo(size: number): Codec<Hex> {
  return bytes(0, size, `at most ${size} bytes of hex`)
}

export const data: Codec<Hex> = bytes(0, Number.POSITIVE_INFINITY, 'hex bytes')
export const hash: Codec<Hex> = fixedBytes(32)
export const address: Codec<Hex> = fixedBytes(20)

/** An address, or nothing when a contract is created. */
export const recipient: Codec<Hex | null> = {
  write(writer: RlpWriter, json: unknown): void {
    if (isAbsent(json) || json === '0x') writer.hex('')
    else address.write(writer, json)
  },
  read(reader: RlpReader): Hex | null {
    const hex = reader.data()
    return hex === '0x' ? null : hex
  },
}

/** Shown only when true. */
export const flag: Codec<true | undefined> = {
  write(writer: RlpWriter, json: unknown): void {
    if (!isAbsent(json) && typeof json !== 'boolean') throw new Malformed('true or false')
    writer.hex(json ? '01' : '')
  },
  read: (reader: RlpReader): true | undefined => reader.data() !== '0x' || undefined,
}

export function listOf<T extends Decoded>(item: Codec<T>): Codec<T[]> {
  return {
    write(writer: RlpWriter, json: unknown): void {
      writer.list(asList(json), (each) => item.write(writer, each))
    },
    read: (reader: RlpReader): T[] => reader.list(item.read),
  }
}

export function struct(fields: readonly Field[]): Codec<DecodedFields> {
  return {
    names: fields.map(([name]) => name),
    write(writer: RlpWriter, json: unknown): void {
      const claims = asRecord(json)
      const mark = writer.openList()
      for (const [name, codec, find] of fields) writeField(writer, name, codec, find ? find(claims) : claims[name])
      writer.closeList(mark)
    },
    read(reader: RlpReader): DecodedFields {
      const decoded: Record<string, Decoded> = {}
      reader.enter()
      for (const [name, codec] of fields) decoded[name] = codec.read(reader)
      return decoded
    },
  }
}

/** The value as Geth would write it. Throws `Malformed` if the JSON does not fit. */
export function normalize<T extends Decoded>(codec: Codec<T>, json: unknown, name = 'a value'): T {
  const writer = new RlpWriter(256)
  writeField(writer, name, codec, json)
  return codec.read(new RlpReader(writer.view()))
}

/** Writes one value, and names it in the error. */
export function writeField(writer: RlpWriter, name: string, codec: Codec, json: unknown): void {
  try {
    codec.write(writer, json)
  } catch (error) {
    throw error instanceof Malformed && !error.field ? new Malformed(error.expected, name) : error
  }
}
