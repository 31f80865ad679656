import type { JsonText } from '../rpc/answer.ts'
import { TakeOnce } from '../runtime/take-once.ts'

/** JSON in chunks, so that a shared answer is not copied for each client. A `TakeOnce` chunk can be sent only once. */
export type JsonChunks = readonly JsonText[]
/** What is written to a socket at once. */
export type Piece = readonly (string | Uint8Array)[]

/** A client that does not read has one piece encoded for it. Most blocks and their receipts fit in one. */
const PIECE_SIZE: number = 512 * 1024
/** Shorter text is joined to its neighbours, since a copy costs less than a write of its own. */
const MAX_JOINED_LENGTH: number = 16 * 1024

/** In bytes or characters, which is near enough for limits and needs no pass over the text. */
export function sizeOf(chunks: JsonChunks): number {
  return chunks.reduce((sum, chunk) => sum + (chunk instanceof TakeOnce ? chunk.peek() : chunk).length, 0)
}

export function byteLengthOf(piece: Piece): number {
  return piece.reduce((sum, part) => sum + Buffer.byteLength(part), 0)
}

export function jsonArrayOf(items: readonly JsonChunks[]): JsonChunks {
  const chunks: JsonText[] = ['[']
  for (const [index, item] of items.entries()) chunks.push(index > 0 ? ',' : '', ...item)
  return [...chunks, ']']
}

/** At least one piece, each under twice `PIECE_SIZE`. Large chunks are sliced, not copied. */
export function piecesOf(chunks: JsonChunks): Piece[] {
  const pieces: Piece[] = []
  let piece: (string | Uint8Array)[] = []
  let size = 0
  let text = ''
  const endText = (): void => {
    if (text) piece.push(text)
    text = ''
  }
  for (const chunk of chunks) {
    for (const part of slicesOf(chunk instanceof TakeOnce ? chunk.take() : chunk)) {
      if (size >= PIECE_SIZE) {
        endText()
        pieces.push(piece)
        piece = []
        size = 0
      }
      size += part.length
      if (typeof part === 'string' && part.length < MAX_JOINED_LENGTH) text += part
      else {
        endText()
        piece.push(part)
      }
    }
  }
  endText()
  return [...pieces, piece]
}

export function bytesOf(piece: Piece): Uint8Array {
  const parts = piece.map((part) => (typeof part === 'string' ? Buffer.from(part) : part))
  return parts.length === 1 ? (parts[0] as Uint8Array) : Buffer.concat(parts)
}

function slicesOf(whole: string | Uint8Array): Piece {
  if (whole.length <= PIECE_SIZE) return [whole]
  const slices: (string | Uint8Array)[] = []
  for (let start = 0, end = PIECE_SIZE; start < whole.length; start = end, end += PIECE_SIZE) {
    // Half of a surrogate pair cannot be encoded.
    if (typeof whole === 'string' && (whole.codePointAt(end - 1) ?? 0) > 0xffff) end++
    slices.push(typeof whole === 'string' ? whole.slice(start, end) : whole.subarray(start, end))
  }
  return slices
}
