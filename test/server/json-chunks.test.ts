import fc from 'fast-check'
import { expect, test } from 'vitest'
import { sizeOf } from '../../src/runtime/json.ts'
import { bytesOf, jsonArrayOf, piecesOf } from '../../src/server/json-chunks.ts'

test('pieces hold the same bytes as their chunks, wherever a cut meets a character', () => {
  const chunk = fc
    .tuple(fc.nat(3), fc.constantFrom(0, 1, 5000, 400_000), fc.boolean())
    .map(([offset, count, isBytes]) => {
      const text = 'a'.repeat(offset) + '😀é'.repeat(count)
      return isBytes ? Buffer.from(text) : text
    })
  const property = fc.property(fc.array(chunk, { maxLength: 4 }), (chunks) => {
    const sent = Buffer.concat(piecesOf(chunks).map(bytesOf))
    expect(sent.equals(Buffer.concat(chunks.map((each) => Buffer.from(each))))).toBe(true)
  })
  fc.assert(property, { seed: 1, numRuns: 30 })
})

test('a batch may be longer than the longest string', () => {
  const batch = jsonArrayOf(Array(40).fill(['1'.repeat(2 ** 24)]))
  expect(sizeOf(piecesOf(batch).flat())).toBe(40 * 2 ** 24 + 41)
})
