import { type FileHandle, open } from 'node:fs/promises'

/** Above anything that verirpc writes, so that a damaged length cannot take the process's memory. */
export const MAX_READ: number = 64 * 1024 * 1024

/** A file that is open only while it is being read, and then once for all its readers. */
export class SharedFile {
  readonly path: string
  #handle: Promise<FileHandle> | undefined
  #readers = 0

  constructor(path: string) {
    this.path = path
  }

  /** The bytes are the whole of their `buffer`. */
  async read(position: number, size: number): Promise<Buffer> {
    if (!(position >= 0 && size >= 0 && size <= MAX_READ)) throw new RangeError('not a place in the file')
    this.#handle ??= open(this.path)
    const handle = this.#handle
    this.#readers++
    try {
      const { buffer, bytesRead } = await (await handle).read(Buffer.allocUnsafeSlow(size), 0, size, position)
      if (bytesRead < size) throw new RangeError('the file ends early')
      return buffer
    } finally {
      if (--this.#readers === 0) {
        this.#handle = undefined
        handle.then((file) => file.close()).catch(() => {})
      }
    }
  }
}
