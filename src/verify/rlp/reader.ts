import { type Hex, toHex } from '../../runtime/bytes.ts'
import { platform } from '../../runtime/platform.ts'

/** Steps through RLP without checking it. On bytes that no hash vouches for it ends, but may throw or misread. */
export class RlpReader {
  readonly bytes: Uint8Array
  at: number

  constructor(bytes: Uint8Array, at = 0) {
    this.bytes = bytes
    this.at = at
  }

  /** Moves into the next item, and returns where it ends. */
  enter(): number {
    const first = this.bytes[this.at]
    if (first === undefined) throw new RangeError('the RLP ends early')
    if (first < 0x80) return this.at + 1
    const short = first - (first < 0xc0 ? 0x80 : 0xc0)
    this.at++
    if (short <= 55) return this.at + short
    let size = 0
    for (let left = short - 55; left > 0; left--) size = size * 256 + (this.bytes[this.at++] as number)
    return this.at + size
  }

  skip(): void {
    this.at = this.enter()
  }

  /** The next item's payload, not copied. */
  payload(): Uint8Array {
    const end = this.enter()
    const payload = this.bytes.subarray(this.at, end)
    this.at = end
    return payload
  }

  /** The next item with its prefix, not copied. */
  item(): Uint8Array {
    const start = this.at
    this.skip()
    return this.bytes.subarray(start, this.at)
  }

  /** The items of the next list, each as `read` takes it. */
  list<T>(read: (reader: RlpReader) => T): T[] {
    const items: T[] = []
    for (const end = this.enter(); this.at < end; ) items.push(read(this))
    return items
  }

  /** Moves past the next list, and returns its length. */
  countItems(): number {
    let count = 0
    for (const end = this.enter(); this.at < end; this.skip()) count++
    return count
  }

  data(): Hex {
    const end = this.enter()
    const hex = toHex(this.bytes, this.at, end)
    this.at = end
    return hex
  }

  quantity(): Hex {
    const end = this.enter()
    const digits = platform.toHex(this.bytes, this.at, end)
    this.at = end
    return `0x${digits.startsWith('0') ? digits.slice(1) : digits || '0'}`
  }
}
