import { keccak } from '../runtime/bytes.ts'

export const BLOOM_SIZE = 256

/** The three of a bloom's 2,048 bits that an address or a topic sets. */
export type BloomBits = readonly [number, number, number]

export function bloomBits(value: Uint8Array): BloomBits {
  const digest = keccak(value)
  return [bitAt(digest, 0), bitAt(digest, 2), bitAt(digest, 4)]
}

export function addToBloom(bloom: Uint8Array, bits: BloomBits): void {
  for (const bit of bits) bloom[byteOf(bit)] = (bloom[byteOf(bit)] as number) | maskOf(bit)
}

export function bloomMayHold(bloom: Uint8Array, bits: BloomBits): boolean {
  return bits.every((bit) => ((bloom[byteOf(bit)] as number) & maskOf(bit)) !== 0)
}

function bitAt(digest: Uint8Array, at: number): number {
  return (((digest[at] as number) << 8) | (digest[at + 1] as number)) & 0x7ff
}

function byteOf(bit: number): number {
  return BLOOM_SIZE - 1 - (bit >> 3)
}

function maskOf(bit: number): number {
  return 1 << (bit & 7)
}
