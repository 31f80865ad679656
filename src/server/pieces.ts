import type { JsonText } from '../rpc/answer.ts'
import { TakeOnce } from '../runtime/take-once.ts'

/** JSON in pieces, so that a cached answer reaches the socket without being copied. They can be sent once. */
export type JsonChunks = readonly JsonText[]

export function byteLengthOf(pieces: JsonChunks): number {
  return pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece instanceof TakeOnce ? piece.peek() : piece), 0)
}

export function unpacked(pieces: JsonChunks): (string | Uint8Array)[] {
  return pieces.map((piece) => (piece instanceof TakeOnce ? piece.take() : piece))
}

/** The items as one JSON list. Neighbouring text is joined, since each piece costs a write. */
export function listOf(items: readonly JsonChunks[]): JsonChunks {
  const pieces: JsonText[] = []
  let text = '['
  for (const [index, item] of items.entries()) {
    if (index > 0) text += ','
    for (const piece of item) {
      if (typeof piece === 'string') text += piece
      else {
        pieces.push(text, piece)
        text = ''
      }
    }
  }
  return [...pieces, `${text}]`]
}

export function joined(pieces: JsonChunks): string | Buffer {
  const parts = unpacked(pieces)
  if (parts.every((part) => typeof part === 'string')) return parts.join('')
  return Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)))
}
