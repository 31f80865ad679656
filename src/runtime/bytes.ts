import type { Hex } from 'viem'
import { platform } from './platform.ts'

/** Always lower case once it has been parsed, so `===` compares values. */
export type { Hex }

export const ZERO_ADDRESS: Hex = `0x${'00'.repeat(20)}`

export function toHex(bytes: Uint8Array, start = 0, end: number = bytes.length): Hex {
  return `0x${platform.toHex(bytes, start, end)}`
}

export function fromHex(hex: Hex): Uint8Array {
  return platform.fromHex(hex.slice(2))
}

export function toQuantity(value: number | bigint): Hex {
  return `0x${value.toString(16)}`
}

/** As 32 bytes, the form of a storage slot's key and of its value. */
export function toWord(value: number | bigint | Hex): Hex {
  return `0x${BigInt(value).toString(16).padStart(64, '0')}`
}

/** The copy has memory of its own, so that it keeps no larger buffer alive. */
export function copyBytes(bytes: Uint8Array): Uint8Array {
  const copy = platform.allocateUnpooled(bytes.length)
  copy.set(bytes)
  return copy
}

/** A short result may share its memory with other arrays. */
export function joinBytes(chunks: readonly Uint8Array[]): Uint8Array {
  const joined = platform.allocate(chunks.reduce((sum, { length }) => sum + length, 0))
  let at = 0
  for (const chunk of chunks) {
    joined.set(chunk, at)
    at += chunk.length
  }
  return joined
}

export function equalBytes(a: Uint8Array, b: Uint8Array): boolean {
  return a.length === b.length && a.every((byte, index) => byte === b[index])
}

export function keccak(bytes: Uint8Array): Uint8Array {
  return platform.keccak(bytes)
}

export function keccakHex(bytes: Uint8Array): Hex {
  return toHex(keccak(bytes))
}

/** An address is the last 20 bytes of a hash. */
export function keccakAddress(bytes: Uint8Array): Hex {
  return toHex(keccak(bytes), 12)
}
