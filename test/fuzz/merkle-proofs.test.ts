import { Trie } from '@ethereumjs/trie'
import fc from 'fast-check'
import { bytesToHex, type Hex, hexToBytes, keccak256, pad } from 'viem'
import { expect } from 'vitest'
import { verifyAccount } from '../../src/verify/account.ts'
import { Malformed, Mismatch, Missing } from '../../src/verify/errors.ts'
import { rulesFor } from '../../src/verify/families/index.ts'
import { verifyHeader } from '../../src/verify/header.ts'
import { proveLeaf } from '../../src/verify/merkle-proof.ts'
import { addressOf, bytesOf, hashOf, makeBlock } from '../support/chain.ts'
import { makeState } from '../support/state.ts'
import { family } from '../verify/fixtures.ts'
import { anyIndex, byteChange, changedBytes, changedJson, jsonChanges, pick } from './changes.ts'
import { fuzz } from './fuzz.ts'

/** The value, or nothing after a rejection. Any other error is a crash. */
function unlessRejected<T>(checking: Promise<T>): Promise<T | undefined> {
  return checking.catch((error) => {
    if ([Malformed, Mismatch, Missing].some((verdict) => error instanceof verdict)) return undefined
    throw error
  })
}

const KEY = hashOf('key')
const PATH = keccak256(KEY)

/** Paths that leave the key's at any nibble give the extensions and embedded nodes that hashed keys hardly ever do. */
const anyTrie = fc.record({
  size: fc.option(fc.integer({ min: 1, max: 40 }), { freq: 2 }),
  neighbours: fc.array(fc.tuple(fc.nat(63), fc.integer({ min: 1, max: 15 }), fc.option(fc.nat(63))), {
    minLength: 1,
    maxLength: 6,
  }),
})

function turned(path: Hex, nibble: number, by: number): Hex {
  const digit = (Number.parseInt(path.charAt(2 + nibble), 16) ^ by).toString(16)
  return `${path.slice(0, 2 + nibble)}${digit}${path.slice(3 + nibble)}` as Hex
}

fuzz('a proof gives the true value, and once changed that value or a rejection', { runs: 150 }, () => {
  const anyChange = fc.oneof(
    fc.record({ json: jsonChanges }),
    fc.record({ node: anyIndex, bytes: byteChange }),
    fc.record({ keeps: anyIndex }),
    fc.record({ neighbour: anyIndex }),
  )
  return fc.asyncProperty(anyTrie, anyChange, async ({ size, neighbours }, change) => {
    const trie = new Trie()
    const value = size === null ? undefined : hexToBytes(bytesOf('value', size))
    if (value) await trie.put(hexToBytes(PATH), value)
    const paths = neighbours.map(([nibble, by, again]) => {
      const path = turned(PATH, nibble, by)
      return again !== null && again > nibble ? turned(path, again, 1) : path
    })
    for (const [index, path] of paths.entries())
      await trie.put(hexToBytes(path), hexToBytes(bytesOf(index, 1 + 8 * index)))
    const proofOf = async (path: Hex) =>
      (await trie.createProof(hexToBytes(path)))
        .filter((node, depth) => depth === 0 || node.length >= 32)
        .map((node) => bytesToHex(node))
    const proof = await proofOf(PATH)
    const prove = async (claimed: unknown) => {
      const leaf = proveLeaf(bytesToHex(trie.root()), KEY, claimed, 'stateRoot')
      return { ...leaf, value: leaf.value && Uint8Array.from(leaf.value) }
    }
    expect(await prove(proof)).toEqual({ value, proof })

    const changed = async () => {
      if ('json' in change) return changedJson(proof, change.json)
      if ('keeps' in change) return proof.slice(0, change.keeps % proof.length)
      if ('neighbour' in change) return proofOf(pick(paths, change.neighbour))
      const at = change.node % proof.length
      return proof.with(at, bytesToHex(changedBytes(hexToBytes(proof[at] as Hex), change.bytes)))
    }
    expect([undefined, { value, proof }]).toContainEqual(await unlessRejected(prove(await changed())))
  })
})

fuzz('a changed reply to eth_getProof gives the true account and slots, or a rejection', { runs: 200 }, async () => {
  const some = Array.from({ length: 30 }, (_, index) => index)
  const storage = Object.fromEntries(some.map((slot) => [slot, 3n ** BigInt(5 * slot)]))
  const { stateRoot, methods } = await makeState(
    Object.fromEntries(
      some.map((index) => [addressOf(index), { balance: BigInt(index), ...(index < 2 && { storage }) }]),
    ),
  )
  const header = verifyHeader((await makeBlock({ stateRoot })).block, family)
  const anyAddress = fc.oneof(fc.nat(1), fc.nat(60)).map(addressOf)
  const anyKeys = fc.array(
    fc.nat(60).map((slot) => pad(`0x${slot.toString(16)}`)),
    { maxLength: 3 },
  )
  return fc.asyncProperty(anyAddress, anyKeys, jsonChanges, async (address, keys, changes) => {
    const honest = await methods.eth_getProof(address, keys)
    const { address: _, storageProof, ...fields } = honest
    const truth = { ...fields, slots: storageProof.map(({ value, proof }) => ({ value, proof })) }
    const check = (reply: unknown) => verifyAccount(header, address, keys, reply, rulesFor(1), async () => {})
    expect(await check(honest)).toEqual({ value: truth })
    expect([undefined, truth]).toContainEqual((await unlessRejected(check(changedJson(honest, changes))))?.value)
  })
})
