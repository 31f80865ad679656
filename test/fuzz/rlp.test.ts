// Each codec beside a model of it, made of regular expressions, viem and @ethereumjs/rlp.
import { type Input, RLP } from '@ethereumjs/rlp'
import fc from 'fast-check'
import { bytesToHex, numberToHex } from 'viem'
import { expect } from 'vitest'
import { fromHex, toHex } from '../../src/runtime/bytes.ts'
import { Malformed } from '../../src/verify/errors.ts'
import * as codecs from '../../src/verify/rlp/codecs.ts'
import { RlpReader } from '../../src/verify/rlp/reader.ts'
import { RlpWriter } from '../../src/verify/rlp/writer.ts'
import type { Json } from '../support/proxy.ts'
import { anyIndex, anyValue, changedJson, jsonChanges } from './changes.ts'
import { fuzz } from './fuzz.ts'

interface Model {
  name: string
  codec: codecs.Codec
  sound: fc.Arbitrary<Json>
  /** What is hashed and what is read back; nothing if the JSON does not fit. */
  read(json: Json): { item: Input; shown: Json } | undefined
}

const matches = (pattern: RegExp, json: unknown) => typeof json === 'string' && pattern.test(json)
const hexOf = (size: number) => fc.uint8Array({ minLength: size, maxLength: size }).map((bytes) => bytesToHex(bytes))
/** Around the sizes at which the prefix changes. */
const anySize = fc.oneof(fc.nat(2), fc.nat(70), fc.integer({ min: 250, max: 260 }))
const anyUint = fc.oneof(
  fc.bigInt(0n, 300n),
  fc.nat(256).chain((bits) => fc.bigInt(0n, 2n ** BigInt(bits) - 1n)),
)

const quantity: Model = {
  name: 'quantity',
  codec: codecs.quantity,
  sound: fc.oneof(
    anyUint.map((value) => numberToHex(value)),
    fc.maxSafeNat(),
    fc.nat(32).chain(hexOf),
  ),
  read(json) {
    if (!matches(/^0x[\da-fA-F]{0,64}$/, json) && !(Number.isSafeInteger(json) && json >= 0)) return undefined
    const item = BigInt(json === '0x' ? 0 : json)
    return { item, shown: numberToHex(item) }
  },
}

function bytes(codec: codecs.Codec, count: string, sizes: fc.Arbitrary<number>): Model {
  const pattern = new RegExp(`^0x([\\da-fA-F]{2})${count}$`)
  const read = (json: Json) => (matches(pattern, json) ? { item: json, shown: json.toLowerCase() } : undefined)
  return { name: `bytes${count}`, codec, sound: sizes.chain(hexOf), read }
}

const address = bytes(codecs.address, '{20}', fc.constant(20))
const SCALARS: Model[] = [
  quantity,
  address,
  bytes(codecs.data, '*', anySize),
  bytes(codecs.hash, '{32}', fc.constant(32)),
  bytes(codecs.fixedBytes(1), '{1}', fc.constant(1)),
  bytes(codecs.bytesUpTo(56), '{0,56}', fc.nat(57)),
  {
    name: 'recipient',
    codec: codecs.recipient,
    sound: fc.option(address.sound),
    read: (json) => ((json ?? '0x') === '0x' ? { item: '0x', shown: null } : address.read(json)),
  },
  {
    name: 'flag',
    codec: codecs.flag,
    sound: fc.option(fc.boolean()),
    read: (json) =>
      typeof (json ?? false) === 'boolean' ? { item: json ? 1 : 0, shown: json || undefined } : undefined,
  },
]

function listOf({ name, codec, sound, read }: Model): Model {
  return {
    name: `listOf(${name})`,
    codec: codecs.listOf(codec),
    sound: fc.array(sound, { maxLength: 4 }),
    read: (json) => (Array.isArray(json) ? joined(json.map(read), (shown) => shown) : undefined),
  }
}

function struct(models: Model[]): Model {
  const named = <T>(values: T[]) => Object.fromEntries(values.map((value, index) => [`field${index}`, value]))
  return {
    name: `struct(${models.map(({ name }) => name)})`,
    codec: codecs.struct(Object.entries(named(models.map(({ codec }) => codec)))),
    sound: fc.record(named(models.map(({ sound }) => sound))),
    read(json) {
      if (typeof json !== 'object' || json === null || Array.isArray(json)) return undefined
      return joined(
        Object.entries(named(models)).map(([name, { read }]) => read(json[name])),
        named,
      )
    },
  }
}

function joined(parts: ReturnType<Model['read']>[], show: (shown: Json[]) => Json): ReturnType<Model['read']> {
  if (!parts.every((part) => part !== undefined)) return undefined
  return { item: parts.map(({ item }) => item), shown: show(parts.map(({ shown }) => shown)) }
}

const printable = (model: Model): Model => Object.assign(model, { [fc.toStringMethod]: () => model.name })
const anyScalar = fc.constantFrom(...SCALARS).map(printable)
const { model: anyModel } = fc.letrec<{ model: Model }>((tie) => ({
  model: fc.oneof(
    { maxDepth: 3 },
    anyScalar,
    tie('model').map(listOf).map(printable),
    fc.array(tie('model'), { maxLength: 5 }).map(struct).map(printable),
  ),
}))

function withSound(models: fc.Arbitrary<Model>) {
  return models.chain((model) => model.sound.map((json): [Model, Json] => [model, json]))
}

function expectAsModelled({ codec, read }: Model, json: Json): void {
  const expected = read(json)
  if (!expected) {
    expect(() => codecs.normalize(codec, json)).toThrow(Malformed)
    return
  }
  expect(codecs.normalize(codec, json)).toEqual(expected.shown)
  const encoded = Buffer.from(RLP.encode(expected.item))
  // Twice into a writer that must grow, so that neither side can count on starting at 0.
  const writer = new RlpWriter(1)
  codec.write(writer, json)
  codec.write(writer, json)
  expect(toHex(writer.view())).toBe(bytesToHex(Buffer.concat([encoded, encoded])))
  const reader = new RlpReader(Buffer.concat([encoded, encoded]))
  expect([codec.read(reader), codec.read(reader)]).toEqual([expected.shown, expected.shown])
}

fuzz('any codec writes the bytes of @ethereumjs/rlp, and reads back the value of viem', { runs: 300 }, () =>
  fc.property(withSound(anyModel), ([model, json]) => expectAsModelled(model, json)),
)

fuzz('changed JSON is malformed unless it still fits the codec', { runs: 500 }, () =>
  fc.property(withSound(anyModel), jsonChanges, ([model, json], changes) =>
    expectAsModelled(model, changedJson(json, changes)),
  ),
)

fuzz('no other character passes for a hex digit', { runs: 1000 }, () => {
  const anyUnit = fc.oneof(fc.nat(0x7f), fc.nat(0xff), fc.nat(0xffff)).map((code) => String.fromCharCode(code))
  return fc.property(withSound(anyScalar), anyIndex, fc.noBias(anyUnit), ([model, json], index, unit) => {
    const text = String(json)
    const at = index % text.length
    expectAsModelled(model, text.slice(0, at) + unit + text.slice(at + 1))
  })
})

fuzz('a value of any other kind is malformed', { runs: 300 }, () => fc.property(anyModel, anyValue, expectAsModelled))

fuzz('bytes and hex convert as in viem', { runs: 100 }, () =>
  fc.property(fc.uint8Array({ maxLength: 300, size: 'max' }), (bytes) => {
    expect(toHex(Buffer.from(bytes))).toBe(bytesToHex(bytes))
    expect(fromHex(bytesToHex(bytes)).equals(bytes)).toBe(true)
  }),
)
