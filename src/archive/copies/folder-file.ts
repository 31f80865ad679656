import { type FileHandle, open, stat } from 'node:fs/promises'
import type { TableFile } from '../format/table-reader.ts'

/** A file that is open only while it is being read, and then once for all its readers. */
export class FolderFile implements TableFile {
  readonly size: number
  readonly #path: string
  #handle: Promise<FileHandle> | undefined
  #readers = 0

  private constructor(path: string, size: number) {
    this.#path = path
    this.size = size
  }

  static async open(path: string): Promise<FolderFile> {
    return new FolderFile(path, (await stat(path)).size)
  }

  async read(position: number, size: number): Promise<Buffer> {
    this.#handle ??= open(this.#path)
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
