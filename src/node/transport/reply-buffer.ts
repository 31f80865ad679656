const SIZE: number = 1024 * 1024
/** Below this, chunks are gone before the collector can age them. */
const FEW_BYTES: number = 64 * 1024
const MAX_SPARES = 64

const spares: Buffer[] = []

/**
 * Holds a reply's bytes until it is parsed, in a buffer that is reused. A socket's own chunks would grow old while they
 * wait, and V8 answers every few megabytes of those with a collection of the whole heap.
 */
export class ReplyBuffer {
  size = 0
  #buffer: Buffer | undefined
  #filled = 0
  /** What follows the buffer's bytes. */
  #chunks: Buffer[] = []

  add(chunk: Buffer): void {
    this.#chunks.push(chunk)
    this.size += chunk.length
    if (this.size <= FEW_BYTES || this.size > SIZE) return
    this.#buffer ??= spares.pop() ?? Buffer.allocUnsafeSlow(SIZE)
    for (const each of this.#chunks.splice(0)) this.#filled += each.copy(this.#buffer, this.#filled)
  }

  text(): string {
    const parts = this.#buffer ? [this.#buffer.subarray(0, this.#filled), ...this.#chunks] : this.#chunks
    return (parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts)).toString()
  }

  release(): void {
    if (this.#buffer && spares.length < MAX_SPARES) spares.push(this.#buffer)
    this.#buffer = undefined
    this.#chunks = []
  }
}
