import { copyBytes } from '../../runtime/bytes.ts'
import { platform } from '../../runtime/platform.ts'

const STRING = 0x80
const LIST = 0xc0
const LONGEST_SHORT_PAYLOAD = 55
/** Up to this many bytes, a loop here decodes hex faster than the platform's native code does. */
const SHORT_HEX = 20
const NOT_HEX = -256
const DIGITS: Int16Array = Int16Array.from({ length: 128 }, (_, code) => {
  const digit = Number.parseInt(String.fromCharCode(code), 16)
  return Number.isNaN(digit) ? NOT_HEX : digit
})

/** The bytes that RLP puts before a payload of this size, a lone byte under 0x80 aside. */
function prefixSize(payloadSize: number): number {
  return payloadSize <= LONGEST_SHORT_PAYLOAD ? 1 : 1 + byteCount(payloadSize)
}

function byteCount(value: number): number {
  return (39 - Math.clz32(value)) >> 3
}

function digitAt(text: string, at: number): number {
  const code = text.charCodeAt(at)
  return code < 128 ? (DIGITS[code] as number) : NOT_HEX
}

/** Appends RLP to one growing buffer, so that encoding a block allocates next to nothing. */
export class RlpWriter {
  /** Replaced when it grows: hold offsets, never the buffer. */
  bytes: Uint8Array
  length = 0

  constructor(capacity = 1024) {
    this.bytes = platform.allocate(capacity)
  }

  byte(value: number): void {
    this.#reserve(1)
    this.bytes[this.length++] = value
  }

  /** Bytes that are RLP already. */
  raw(source: Uint8Array): void {
    this.#reserve(source.length)
    this.bytes.set(source, this.length)
    this.length += source.length
  }

  string(source: Uint8Array): void {
    const start = this.openString(source.length)
    this.bytes.set(source, start)
    this.#shortenLoneByte(source.length)
  }

  /** An unsigned integer that a JavaScript number holds exactly. */
  count(value: number): void {
    this.hex(value === 0 ? '' : value.toString(16))
  }

  /** A string from the hex digits of `text` from `first` on, with a 0 before an odd number. False if they are not hex. */
  hex(text: string, first = 0): boolean {
    const size = (text.length - first + 1) >> 1
    let at = this.openString(size)
    const { bytes } = this
    let next = first
    let faults = 0
    if ((text.length - first) % 2 === 1) {
      faults = digitAt(text, next++)
      bytes[at++] = faults
    }
    if (size > SHORT_HEX && platform.writeHex) return platform.writeHex(text.slice(next), bytes, at) && faults >= 0
    for (; next < text.length; next += 2) {
      const byte = (digitAt(text, next) << 4) | digitAt(text, next + 1)
      faults |= byte
      bytes[at++] = byte
    }
    this.#shortenLoneByte(size)
    return faults >= 0
  }

  /** Makes room for a string that the caller fills, and returns where its payload starts. */
  openString(size: number): number {
    const prefix = prefixSize(size)
    this.#reserve(prefix + size)
    this.#writePrefix(this.length, STRING, size)
    this.length += prefix + size
    return this.length - size
  }

  /** Returns the mark to give to `closeList`. */
  openList(): number {
    this.byte(LIST)
    return this.length - 1
  }

  closeList(mark: number): void {
    const size = this.length - mark - 1
    const shift = prefixSize(size) - 1
    if (shift > 0) {
      this.#reserve(shift)
      this.bytes.copyWithin(mark + 1 + shift, mark + 1, this.length)
      this.length += shift
    }
    this.#writePrefix(mark, LIST, size)
  }

  list<T>(items: readonly T[], write: (item: T) => void): void {
    const mark = this.openList()
    for (const item of items) write(item)
    this.closeList(mark)
  }

  /** What was written from `start` on. The next write may change it. */
  view(start = 0): Uint8Array {
    return this.bytes.subarray(start, this.length)
  }

  copy(): Uint8Array {
    return copyBytes(this.view())
  }

  #writePrefix(at: number, base: number, size: number): void {
    if (size <= LONGEST_SHORT_PAYLOAD) {
      this.bytes[at] = base + size
      return
    }
    const count = byteCount(size)
    this.bytes[at] = base + LONGEST_SHORT_PAYLOAD + count
    for (let byte = 0; byte < count; byte++) this.bytes[at + count - byte] = size >>> (8 * byte)
  }

  /** A single byte under 0x80 is its own encoding. */
  #shortenLoneByte(size: number): void {
    if (size !== 1) return
    const value = this.bytes[this.length - 1] as number
    if (value < STRING) this.bytes[--this.length - 1] = value
  }

  #reserve(more: number): void {
    if (this.length + more <= this.bytes.length) return
    const larger = platform.allocate(Math.max(this.bytes.length * 2, this.length + more))
    larger.set(this.view())
    this.bytes = larger
  }
}
