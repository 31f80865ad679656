import { type JsonChunks, LONG_TEXT } from '../runtime/json.ts'

/** What is written to a socket at once. */
export type Piece = readonly (string | Uint8Array)[]

/** A client that does not read has one piece encoded for it. Most blocks and their receipts fit in one. */
const PIECE_SIZE: number = 512 * 1024

export function byteLengthOf(piece: Piece): number {
  return piece.reduce((sum, part) => sum + Buffer.byteLength(part), 0)
}

export function jsonArrayOf(items: readonly JsonChunks[]): JsonChunks {
  return ['[', ...items.flatMap((item, index) => (index > 0 ? [',', ...item] : item)), ']']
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
    for (const part of slicesOf(chunk)) {
      if (size >= PIECE_SIZE) {
        endText()
        pieces.push(piece)
        piece = []
        size = 0
      }
      size += part.length
      if (typeof part === 'string' && part.length < LONG_TEXT) text += part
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
