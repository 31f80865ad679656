import type { LRUCache } from 'lru-cache'
import type { TableFile } from '../format/table-reader.ts'

/** Pieces of remote files. None is verified, so a file that is opened again shares none with its earlier self. */
export type RangeCache = LRUCache<string, Buffer>

export interface RangeReply {
  readonly body: Buffer
  /** Absent if the body is the whole file. */
  readonly contentRange: string | undefined
}

/** Takes the value of a `Range` header. Resolves with undefined if there is no such file. */
type GetRange = (range: string) => Promise<RangeReply | undefined>

interface FileRange {
  readonly start: number
  readonly bytes: Buffer
  readonly fileSize: number
}

/** The pieces `first` to `last`, which one request fetches. */
interface Span {
  readonly first: number
  last: number
}

const PIECE_SIZE: number = 32 * 1024
/** Pieces that nobody wants are fetched along with their neighbours if that saves a request, up to this many in a row. */
const MAX_GAP = 8
const MAX_SPAN = 256

let opened = 0

/** A file behind HTTP range requests. Reads that begin together, such as a block's columns, share requests. */
export class RemoteFile implements TableFile {
  readonly size: number
  readonly #id: number = opened++
  readonly #get: GetRange
  readonly #cache: RangeCache
  readonly #loading = new Map<number, Promise<Buffer>>()
  #unsent = new Map<number, (piece: Promise<Buffer>) => void>()

  private constructor(get: GetRange, cache: RangeCache, tail: FileRange) {
    this.size = tail.fileSize
    this.#get = get
    this.#cache = cache
    this.#keep(tail)
  }

  /** The one request that gives the file's size also brings its last `tailSize` bytes. */
  static async open(get: GetRange, cache: RangeCache, tailSize: number): Promise<RemoteFile> {
    return new RemoteFile(get, cache, rangeIn(await get(`bytes=-${tailSize + PIECE_SIZE}`)))
  }

  async read(position: number, size: number): Promise<Buffer> {
    if (position + size > this.size) throw new RangeError('the file ends early')
    const first = Math.floor(position / PIECE_SIZE)
    const length = Math.ceil((position + size) / PIECE_SIZE) - first
    const pieces = await Promise.all(Array.from({ length }, (_, index) => this.#piece(first + index)))
    const bytes = Buffer.allocUnsafeSlow(size)
    let filled = 0
    for (const [index, piece] of pieces.entries())
      filled += piece.copy(bytes, filled, index ? 0 : position % PIECE_SIZE)
    return bytes
  }

  #piece(index: number): Buffer | Promise<Buffer> {
    const known = this.#cache.get(`${this.#id} ${index}`) ?? this.#loading.get(index)
    if (known) return known
    if (this.#unsent.size === 0) setImmediate(() => this.#sendAll())
    const piece = new Promise<Buffer>((resolve) => this.#unsent.set(index, resolve))
    this.#loading.set(index, piece)
    return piece.finally(() => this.#loading.delete(index))
  }

  #sendAll(): void {
    const unsent = this.#unsent
    this.#unsent = new Map()
    for (const span of spansOf([...unsent.keys()])) {
      const fetched = this.#fetch(span)
      for (let index = span.first; index <= span.last; index++)
        unsent.get(index)?.(fetched.then((range) => pieceOf(range, index)))
    }
  }

  async #fetch({ first, last }: Span): Promise<FileRange> {
    const [start, end] = [first * PIECE_SIZE, Math.min(this.size, (last + 1) * PIECE_SIZE)]
    const range = rangeIn(await this.#get(`bytes=${start}-${end - 1}`))
    if (range.start !== start || range.bytes.length !== end - start || range.fileSize !== this.size)
      throw new RangeError('not the range that was asked for')
    this.#keep(range)
    return range
  }

  /** Each piece is copied, since a view would keep the whole reply in memory. */
  #keep(range: FileRange): void {
    const end = range.start + range.bytes.length
    for (let index = Math.ceil(range.start / PIECE_SIZE); index * PIECE_SIZE < end; index++) {
      const piece = pieceOf(range, index)
      if (piece.length === PIECE_SIZE || end === this.size)
        this.#cache.set(`${this.#id} ${index}`, Buffer.from(piece), { size: PIECE_SIZE })
    }
  }
}

function spansOf(indexes: number[]): Span[] {
  const spans: Span[] = []
  for (const index of indexes.sort((a, b) => a - b)) {
    const span = spans.at(-1)
    if (span && index - span.last - 1 <= MAX_GAP && index - span.first < MAX_SPAN) span.last = index
    else spans.push({ first: index, last: index })
  }
  return spans
}

function pieceOf({ start, bytes }: FileRange, index: number): Buffer {
  return bytes.subarray(index * PIECE_SIZE - start, (index + 1) * PIECE_SIZE - start)
}

/** Fails as a local file does, so that the same fault gets the same words. */
function rangeIn(reply: RangeReply | undefined): FileRange {
  if (!reply) throw Object.assign(new Error('no such file'), { code: 'ENOENT' })
  const { body: bytes, contentRange = `bytes 0-0/${bytes.length}` } = reply
  const [, start, fileSize] = (/^bytes (\d{1,11})-\d+\/(\d{1,11})$/.exec(contentRange) ?? []).map(Number)
  if (start === undefined || fileSize === undefined || start + bytes.length > fileSize)
    throw new RangeError('not a range of a file')
  return { start, bytes, fileSize }
}
