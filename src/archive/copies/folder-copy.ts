import { readdir, stat } from 'node:fs/promises'
import { join, sep } from 'node:path'
import { CopyError, isTableFile, readChunkName } from '../format/layout.ts'
import type { TableFile } from '../format/table-reader.ts'
import type { ArchiveCopy, CopyWriter } from './copy.ts'
import { FolderFile } from './folder-file.ts'
import { FolderWriter } from './folder-writer.ts'

interface ChunkGroup {
  /** Absent while the folder's time is so recent that a further change might not show in it. */
  readonly changedAt: number | undefined
  readonly paths: readonly string[]
}

const SETTLED_MS = 2000

/** A chain's folder, which another process may be writing to. Its name is its path. */
export class FolderCopy implements ArchiveCopy {
  readonly name: string
  readonly isRemote = false
  readonly #groups = new Map<string, ChunkGroup>()
  #paths: readonly string[] | undefined

  constructor(dir: string) {
    this.name = dir
  }

  async list(): Promise<readonly string[]> {
    const tops = (await this.#namesIn('')).filter((name) => /^\d{10}$/.test(name))
    for (const top of this.#groups.keys()) if (!tops.includes(top) && this.#groups.delete(top)) this.#paths = undefined
    for (const top of tops) {
      const mtime = await this.changedAt(top)
      if (this.#groups.get(top)?.changedAt === mtime) continue
      const paths = (await this.#namesIn(top)).map((name) => `${top}/${name}`).filter(readChunkName)
      this.#groups.set(top, { changedAt: Date.now() - mtime > SETTLED_MS ? mtime : undefined, paths })
      this.#paths = undefined
    }
    this.#paths ??= [...this.#groups.values()].flatMap(({ paths }) => paths)
    return this.#paths
  }

  open(path: string): Promise<TableFile> {
    return FolderFile.open(join(this.name, path))
  }

  async tableFiles(): Promise<string[]> {
    return (await readdir(this.name, { recursive: true })).map((path) => path.replaceAll(sep, '/')).filter(isTableFile)
  }

  /** When a name in this folder last changed, or 0. */
  async changedAt(path: string): Promise<number> {
    const stats = await stat(join(this.name, path)).catch(() => undefined)
    return stats?.mtimeMs ?? 0
  }

  openWriter(): Promise<CopyWriter | undefined> {
    return FolderWriter.open(this.name, () => this.list())
  }

  #namesIn(folder: string): Promise<string[]> {
    const dir = join(this.name, folder)
    return readdir(dir).catch(({ code }: NodeJS.ErrnoException) =>
      code === 'ENOENT' ? [] : Promise.reject(new CopyError(`${dir} cannot be listed (${code})`, false)),
    )
  }
}
