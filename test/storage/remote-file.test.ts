import { randomBytes } from 'node:crypto'
import fc from 'fast-check'
import { LRUCache } from 'lru-cache'
import { expect, test } from 'vitest'
import { type RangeCache, RemoteFile } from '../../src/archive/copies/remote-file.ts'

const bytes = randomBytes(2_000_001)

async function open(maxSize: number, shift = 0) {
  const ranges: string[] = []
  const cache: RangeCache = new LRUCache({ maxSize })
  const get = async (range: string) => {
    ranges.push(range)
    const [, first, last] = /(\d*)-(\d+)/.exec(range) ?? []
    const [start, end] = first ? [Number(first) + shift, Number(last) + 1] : [bytes.length - Number(last), bytes.length]
    return { body: bytes.subarray(start, end), contentRange: `bytes ${start}-${end - 1}/${bytes.length}` }
  }
  return { file: await RemoteFile.open(get, cache, 1000), ranges, cache }
}

test('any reads give the bytes of the file, through a cache that is smaller than they are', async () => {
  const { file, cache } = await open(200_000)
  const place = fc.nat(bytes.length)
  const property = fc.asyncProperty(fc.array(fc.tuple(place, place), { maxLength: 4 }), async (pairs) => {
    const spans = pairs.map((pair) => pair.sort((a, b) => a - b))
    const read = await Promise.all(spans.map(([start, end]) => file.read(start, end - start)))
    return spans.every(([start, end], index) => read[index]?.equals(bytes.subarray(start, end)))
  })
  await fc.assert(property, { numRuns: 30 })
  expect([...cache.values()].reduce((sum, { buffer }) => sum + buffer.byteLength, 0)).toBeLessThanOrEqual(200_000)
})

test('reads that are close share a request, and the tail and what was read before take none', async () => {
  const { file, ranges } = await open(4_000_000)
  await Promise.all([10, 100_000, 1_000_000, bytes.length - 1000].map((position) => file.read(position, 1000)))
  await file.read(50_000, 1000)
  expect(ranges.slice(1)).toEqual(['bytes=0-131071', 'bytes=983040-1015807'])
})

test('a reply with another range is refused', async () => {
  await expect((await open(4_000_000, 1)).file.read(0, 10)).rejects.toThrow('not the range')
})
