import type { JsonText } from '../rpc/answer.ts'
import { TakeOnce } from '../runtime/take-once.ts'

/** JSON in chunks, so that a cached answer reaches the socket without being copied. A `TakeOnce` chunk can be sent only once. */
export type JsonChunks = readonly JsonText[]

export function byteLengthOf(chunks: JsonChunks): number {
  return chunks.reduce((sum, chunk) => sum + Buffer.byteLength(chunk instanceof TakeOnce ? chunk.peek() : chunk), 0)
}

export function takeChunks(chunks: JsonChunks): (string | Uint8Array)[] {
  return chunks.map((chunk) => (chunk instanceof TakeOnce ? chunk.take() : chunk))
}

/** The items as one JSON list. Neighbouring text is joined, since each chunk costs a write. */
export function jsonArrayOf(items: readonly JsonChunks[]): JsonChunks {
  const chunks: JsonText[] = []
  let text = '['
  for (const [index, item] of items.entries()) {
    if (index > 0) text += ','
    for (const chunk of item) {
      if (typeof chunk === 'string') text += chunk
      else {
        chunks.push(text, chunk)
        text = ''
      }
    }
  }
  return [...chunks, `${text}]`]
}

export function concatChunks(chunks: JsonChunks): string | Buffer {
  const parts = takeChunks(chunks)
  if (parts.every((part) => typeof part === 'string')) return parts.join('')
  return Buffer.concat(parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)))
}
