const SIZE: number = 1024 * 1024
/** A smaller reply is parsed before the garbage collector can promote its chunks, and needs no pooled buffer. */
const MIN_POOLED_SIZE: number = 64 * 1024
const MAX_POOLED = 64

const pool: Buffer[] = []

/**
 * Holds a reply's bytes until it is parsed, in a buffer that is reused. A socket's own chunks would grow old while they
 * wait, and V8 answers every few megabytes of those with a collection of the whole heap.
 */
export class ReplyBuffer {
  size = 0
  #buffer: Buffer | undefined
  #filled = 0
  /** The bytes that follow those in `#buffer`. */
  #chunks: Buffer[] = []

  add(chunk: Buffer): void {
    this.#chunks.push(chunk)
    this.size += chunk.length
    if (this.size <= MIN_POOLED_SIZE || this.size > SIZE) return
    this.#buffer ??= pool.pop() ?? Buffer.allocUnsafeSlow(SIZE)
    for (const each of this.#chunks.splice(0)) this.#filled += each.copy(this.#buffer, this.#filled)
  }

  text(): string {
    const parts = this.#buffer ? [this.#buffer.subarray(0, this.#filled), ...this.#chunks] : this.#chunks
    return (parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts)).toString()
  }

  release(): void {
    if (this.#buffer && pool.length < MAX_POOLED) pool.push(this.#buffer)
    this.#buffer = undefined
    this.#chunks = []
  }
}
