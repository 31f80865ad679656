import { RLP } from '@ethereumjs/rlp'
import { Trie } from '@ethereumjs/trie'
import fc from 'fast-check'
import { bytesToHex, getContractAddress, type Hex, hexToBytes } from 'viem'
import { expect, test } from 'vitest'
import { keccakHex, toHex } from '../../src/runtime/bytes.ts'
import { addToBloom, bloomBits } from '../../src/verify/bloom.ts'
import { effectiveGasPrice, partiesOf } from '../../src/verify/derived.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { orderedProof, orderedRoot } from '../../src/verify/ordered-root.ts'
import { encodeList } from '../../src/verify/rlp/encoded-list.ts'
import { RlpWriter } from '../../src/verify/rlp/writer.ts'
import { senderOf } from '../../src/verify/senders.ts'
import { readTransaction, writeTransaction } from '../../src/verify/transaction.ts'
import { referenceBloom, referenceKeccak, referenceRoot } from '../support/chain/reference.ts'
import { signTransaction } from '../support/chain/transaction.ts'
import { bytesOf, makeBlock } from '../support/chain.ts'
import { family } from './fixtures.ts'

const seed = 1
const hex = (size: number) => fc.uint8Array({ minLength: size, maxLength: size }).map((bytes) => bytesToHex(bytes))
const uint = (bits: bigint) => fc.oneof(fc.bigInt(0n, 256n), fc.bigInt(0n, 2n ** bits - 1n))

test.each([0, 1, 2, 3, 15, 16, 17, 18, 127, 128, 129, 130, 144, 145, 255, 256, 257, 258, 513])(
  'the root of %i items is that of @ethereumjs/trie',
  (length) => {
    // Short items make nodes that stay inside their parent.
    const lists = fc
      .constantFrom(1, 4, 34, 300)
      .chain((maxLength) =>
        fc.array(fc.uint8Array({ minLength: 1, maxLength, size: 'max' }), { minLength: length, maxLength: length }),
      )
    const property = fc.asyncProperty(lists, async (items) => {
      expect(orderedRoot(encodeList(items, (writer, item) => writer.raw(item)))).toBe(await referenceRoot(items))
    })
    return fc.assert(property, { seed: seed + length, numRuns: length < 20 ? 20 : 4, endOnFailure: true })
  },
)

test.each([1, 2, 17, 129, 258])(
  'a proof among %i items is that of @ethereumjs/trie, also past the end',
  async (length) => {
    const items = Array.from({ length }, (_, index) => hexToBytes(bytesOf(index, 40)))
    const trie = new Trie()
    for (const [index, item] of items.entries()) await trie.put(RLP.encode(index), item)
    const list = encodeList(items, (writer, item) => writer.raw(item))
    for (const index of [0, 1, 16, 127, 128, length - 1, length, 70_000]) {
      const nodes = await trie.createProof(RLP.encode(index))
      expect(orderedProof(list, index)).toEqual(nodes.map((node) => bytesToHex(node)))
    }
  },
)

test.each([0, 1, 53, 54, 55, 56, 255, 256, 65_532, 65_536])('a list that holds %i bytes is valid RLP', (size) => {
  const bytes = hexToBytes(bytesOf(size, size))
  const writer = new RlpWriter(1)
  const mark = writer.openList()
  writer.string(bytes)
  writer.closeList(mark)
  expect(toHex(writer.view())).toBe(bytesToHex(RLP.encode([bytes])))
})

test.each([0, 1, 135, 136, 137, 272, 40_000])('keccak of %i bytes is that of @noble/hashes', (size) => {
  const bytes = hexToBytes(bytesOf(size, size))
  expect(keccakHex(bytes)).toBe(referenceKeccak(bytes))
})

test('a bloom has the bits that @noble/hashes gives', () => {
  const property = fc.property(hex(20), fc.array(hex(32), { maxLength: 4 }), (address, topics) => {
    const bloom = Buffer.alloc(256)
    for (const value of [address, ...topics]) addToBloom(bloom, bloomBits(hexToBytes(value)))
    expect(toHex(bloom)).toBe(referenceBloom([{ address, topics }]))
  })
  fc.assert(property, { seed })
})

test.each([0, 1, 2, 3, 4] as const)('a type %i transaction has the bytes, sender and price of viem', async (type) => {
  const baseFee = 2n ** 40n
  const header = verifyHeader((await makeBlock({ baseFeePerGas: baseFee })).block, family)
  const specs = fc.record({
    type: fc.constant(type),
    sender: fc.nat(3),
    nonce: fc.nat(),
    to: type >= 3 ? hex(20) : fc.option(hex(20)),
    value: uint(256n),
    gas: uint(64n),
    input: fc.oneof(fc.nat(2), fc.nat(400)).chain(hex),
    gasPrice: fc.bigInt(baseFee, 2n * baseFee),
    maxPriorityFeePerGas: uint(40n),
    accessList: fc.array(fc.record({ address: hex(20), storageKeys: fc.array(hex(32)) }), { maxLength: 2 }),
    preEip155: fc.boolean(),
    blobs: fc.integer({ min: 1, max: 6 }),
    authorizations: fc.integer({ min: 1, max: 2 }),
  })
  const property = fc.asyncProperty(specs, fc.constantFrom(1, 47, 128, 11_155_111), async (spec, chainId) => {
    const { json, envelope } = await signTransaction(spec, { chainId, fork: 'prague', baseFee, defaultNonce: 0 })
    const writer = new RlpWriter()
    writeTransaction(writer, json, { family, chainId })
    expect(toHex(writer.view())).toBe(bytesToHex(envelope))
    expect(senderOf(writer.view(), family)).toBe(json.from)
    const transaction = readTransaction(writer.view(), family)
    expect(json).toMatchObject(transaction.fields)
    expect(effectiveGasPrice(transaction, header)).toBe(json.gasPrice)
  })
  await fc.assert(property, { seed, numRuns: 30 })
})

test('a created contract has the address that viem gives', () => {
  const property = fc.property(hex(20), uint(64n), (from, nonce) => {
    const creation = { type: 0, fields: { to: null, nonce: `0x${nonce.toString(16)}` as Hex } }
    expect(partiesOf(creation, from).contractAddress).toBe(getContractAddress({ from, nonce }).toLowerCase())
  })
  fc.assert(property, { seed })
})
