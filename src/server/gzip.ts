// gzip (RFC 1952) from parts that are deflated one by one, as pigz does. No zlib stream waits on a slow client, and a
// cached answer is deflated once, although every reply wraps it in another id.
import { promisify } from 'node:util'
import { constants, crc32, deflateRaw } from 'node:zlib'
import { bytesOf, type Piece } from './json-chunks.ts'

/** A smaller reply saves a round trip at most, and is quicker to send than to compress. */
export const MIN_GZIP_SIZE: number = 32 * 1024
/** On blocks and receipts, the default level takes up to twice as long and saves at most a sixth more. */
const LEVEL = 1
/** Less than this, such as the envelope of a cached answer, is not worth a trip to the thread pool. */
const MIN_DEFLATED_SIZE = 1024
/** Past this many, parts go uncompressed: DNS and upstreams' replies need the same four threads. */
const MAX_JOBS = 8

const HEADER: Uint8Array = Uint8Array.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff)
const FINAL_BLOCK: Uint8Array = Uint8Array.of(3, 0)
const MAX_STORED_SIZE = 0xffff

const deflateAsync: (bytes: Uint8Array, options: object) => Promise<Buffer> = promisify(deflateRaw)
/** For each cached answer, its deflated slices by offset. They go when the answer does. */
const deflatedAnswers = new WeakMap<ArrayBufferLike, Map<number, Promise<Uint8Array>>>()
let jobs = 0

/** RFC 9110, 12.5.3: `gzip` or else `*` has a weight above 0, and `identity` is not preferred to it. */
export function acceptsGzip(acceptEncoding = ''): boolean {
  const weights = new Map(
    acceptEncoding.split(',').map((item) => {
      const [coding, weight = 'q=1'] = item
        .toLowerCase()
        .split(';')
        .map((word) => word.trim())
      return [coding, Number(weight.slice('q='.length))]
    }),
  )
  const weight = weights.get('gzip') ?? weights.get('x-gzip') ?? weights.get('*') ?? 0
  return weight > 0 && weight >= (weights.get('identity') ?? 0)
}

/** Compresses one reply, whose pieces must come in order. */
export class GzipEncoder {
  #crc = 0
  #size = 0

  async encode(piece: Piece, isLast: boolean): Promise<Piece> {
    const output = this.#size === 0 ? [HEADER] : []
    let start = 0
    for (const [index, part] of piece.entries()) {
      if (typeof part === 'string' || part.length < MIN_GZIP_SIZE) continue
      output.push(...(await this.#blocksOf(bytesOf(piece.slice(start, index)), false)))
      output.push(...(await this.#blocksOf(part, true)))
      start = index + 1
    }
    output.push(...(await this.#blocksOf(bytesOf(piece.slice(start)), false)))
    if (isLast) output.push(FINAL_BLOCK, uint32Of(this.#crc), uint32Of(this.#size))
    return [Buffer.concat(output)]
  }

  async #blocksOf(bytes: Uint8Array, isCached: boolean): Promise<Uint8Array[]> {
    // zlib takes an empty buffer for a request to start the checksum anew.
    if (bytes.length === 0) return []
    this.#crc = crc32(bytes, this.#crc)
    this.#size += bytes.length
    const known = isCached ? deflatedAnswers.get(bytes.buffer) : undefined
    let deflated = known?.get(bytes.byteOffset)
    if (!deflated && (bytes.length < MIN_DEFLATED_SIZE || jobs >= MAX_JOBS)) return storedBlocksOf(bytes)
    deflated ??= deflate(bytes)
    if (isCached) deflatedAnswers.set(bytes.buffer, (known ?? new Map()).set(bytes.byteOffset, deflated))
    return [await deflated]
  }
}

/** A sync flush ends on a whole byte and marks no block as final, so any blocks may follow. */
async function deflate(bytes: Uint8Array): Promise<Uint8Array> {
  jobs++
  // One output buffer takes one turn of the event loop. The copy lets its unused rest go.
  const options = { level: LEVEL, finishFlush: constants.Z_SYNC_FLUSH, chunkSize: bytes.length }
  return new Uint8Array(await deflateAsync(bytes, options).finally(() => jobs--))
}

/** RFC 1951, 3.2.4: blocks without compression. */
function storedBlocksOf(bytes: Uint8Array): Uint8Array[] {
  const blocks: Uint8Array[] = []
  for (let start = 0; start < bytes.length; start += MAX_STORED_SIZE) {
    const data = bytes.subarray(start, start + MAX_STORED_SIZE)
    blocks.push(Uint8Array.of(0, data.length, data.length >> 8, ~data.length, ~data.length >> 8), data)
  }
  return blocks
}

function uint32Of(value: number): Uint8Array {
  return Uint8Array.of(value, value >> 8, value >> 16, value >> 24)
}
