// As much of SSZ as a light client needs: the roots of a few fixed containers, and Merkle branches.
import { sha256 } from '@noble/hashes/sha2.js'
import { concatBytes } from '@noble/hashes/utils.js'
import { equalBytes } from '../../runtime/bytes.ts'

const CHUNK = 32
export const ZERO_ROOT: Uint8Array = new Uint8Array(CHUNK)

export function hashPair(left: Uint8Array, right: Uint8Array): Uint8Array {
  return sha256(concatBytes(left, right))
}

/** The root of a container with these fields, or of a vector with these items. */
export function merkleize(roots: readonly Uint8Array[]): Uint8Array {
  let level = Array.from({ length: 2 ** Math.ceil(Math.log2(roots.length)) }, (_, index) => roots[index] ?? ZERO_ROOT)
  while (level.length > 1) {
    const below = level
    level = Array.from({ length: below.length / 2 }, (_, index) =>
      hashPair(below[2 * index] as Uint8Array, below[2 * index + 1] as Uint8Array),
    )
  }
  return level[0] as Uint8Array
}

/** Of a vector of bytes. */
export function bytesRoot(bytes: Uint8Array): Uint8Array {
  const count = Math.max(1, Math.ceil(bytes.length / CHUNK))
  const padded = new Uint8Array(count * CHUNK)
  padded.set(bytes)
  return merkleize(Array.from({ length: count }, (_, index) => padded.subarray(index * CHUNK, (index + 1) * CHUNK)))
}

export function uintRoot(value: bigint): Uint8Array {
  return ZERO_ROOT.map((_, index) => Number((value >> BigInt(8 * index)) & 0xffn))
}

export function isZero(node: Uint8Array): boolean {
  return equalBytes(node, ZERO_ROOT)
}

/**
 * Whether `leaf` stands at a generalized index under `root`. A branch from before a fork that deepened the tree is
 * padded in front, and the padding must be zero.
 */
export function isValidBranch(
  leaf: Uint8Array,
  branch: readonly Uint8Array[],
  gindex: number,
  root: Uint8Array,
): boolean {
  const padding = branch.length - Math.floor(Math.log2(gindex))
  if (padding < 0 || !branch.slice(0, padding).every(isZero)) return false
  const top = branch
    .slice(padding)
    .reduce((node, sibling, depth) => ((gindex >> depth) & 1 ? hashPair(sibling, node) : hashPair(node, sibling)), leaf)
  return equalBytes(top, root)
}
