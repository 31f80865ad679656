import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ReplyBuffer } from '../../src/node/transport/reply-buffer.ts'

const sizes = fc.array(fc.integer({ min: 0, max: 300_000 }), { maxLength: 8 })

test('replies that arrive side by side keep their own bytes, at any size and in reused buffers', () => {
  const property = fc.property(fc.array(sizes, { maxLength: 3 }), (replies) => {
    const filling = replies.map((cuts, index) => {
      const length = cuts.reduce((sum, size) => sum + size, 0)
      // Cuts fall inside characters too.
      return { cuts, bytes: Buffer.alloc(length, `reply ${index} of ${length} é€`), buffer: new ReplyBuffer() }
    })
    for (let turn = 0; turn < 8; turn++) {
      for (const { cuts, bytes, buffer } of filling)
        buffer.add(bytes.subarray(buffer.size, buffer.size + (cuts[turn] ?? 0)))
    }
    for (const { bytes, buffer } of filling) {
      expect(buffer.text() === bytes.toString()).toBe(true)
      buffer.release()
    }
  })
  fc.assert(property, { seed: 1, numRuns: 60 })
})
