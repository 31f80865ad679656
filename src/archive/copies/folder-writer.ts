import { existsSync } from 'node:fs'
import { type FileHandle, mkdir, mkdtemp, open, rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { lockForWriting, replaceFile, syncFolder } from '../../node/files.ts'
import { type ChunkName, TABLES } from '../format/layout.ts'
import { type CopyWriter, type Draft, SET_ASIDE } from './copy.ts'
import { encodeManifest, MANIFEST } from './manifest.ts'

const DRAFT = '.draft'
const RETIRED = '.retired'

type ListChunks = () => Promise<readonly string[]>

/** Writes a chunk into a hidden folder, and gives it its name only once it is whole. It holds the folder's lock. */
export class FolderWriter implements CopyWriter {
  readonly #dir: string
  readonly #list: ListChunks
  readonly #lock: FileHandle

  private constructor(dir: string, list: ListChunks, lock: FileHandle) {
    this.#dir = dir
    this.#list = list
    this.#lock = lock
  }

  /** `dir` is the chain's folder. */
  static async open(dir: string, list: ListChunks): Promise<FolderWriter | undefined> {
    const lock = await lockForWriting(dir)
    if (!lock) return undefined
    const writer = new FolderWriter(dir, list, lock)
    try {
      await writer.#removeLeftovers()
      await writer.#writeManifest()
      return writer
    } catch (error) {
      await lock.close()
      throw error
    }
  }

  async draft(): Promise<Draft> {
    await this.#removeLeftovers()
    await mkdir(join(this.#dir, DRAFT))
    // Without the extension, so that no query over *.parquet meets half a file.
    const files = await Promise.all(TABLES.map((table) => open(join(this.#dir, DRAFT, table), 'w')))
    const closeFiles = (): Promise<unknown> => Promise.all(files.map((file) => file.close()))
    return {
      files,
      publish: (chunk: ChunkName): Promise<void> => closeFiles().then(() => this.#publish(chunk)),
      close: (): Promise<void> => closeFiles().then(() => this.#removeLeftovers()),
    }
  }

  /** By way of a hidden name, so that no chunk is ever seen half removed. */
  async retire({ path }: ChunkName): Promise<void> {
    await rename(join(this.#dir, path), join(this.#dir, RETIRED))
    await rm(join(this.#dir, RETIRED), { recursive: true })
    await this.#writeManifest()
  }

  async setAside({ path }: ChunkName): Promise<string> {
    await mkdir(join(this.#dir, SET_ASIDE), { recursive: true })
    const place = join(await mkdtemp(join(this.#dir, SET_ASIDE, 'chunk-')), basename(path))
    await rename(join(this.#dir, path), place)
    await this.#writeManifest()
    return place
  }

  close(): Promise<void> {
    return this.#lock.close()
  }

  async #publish({ path }: ChunkName): Promise<void> {
    const [draft, target] = [join(this.#dir, DRAFT), join(this.#dir, path)]
    await mkdir(dirname(target), { recursive: true })
    // A chunk of the same name may be the only copy of its blocks, so it is mended file by file and is never away.
    const home = existsSync(target) ? target : draft
    for (const table of TABLES) await rename(join(draft, table), join(home, `${table}.parquet`))
    if (home === draft) await rename(draft, target)
    for (const folder of [target, dirname(target), this.#dir]) await syncFolder(folder)
    await this.#writeManifest()
  }

  /** Readers of the folder list it. This is for those who read it through a web server. */
  async #writeManifest(): Promise<void> {
    await replaceFile(join(this.#dir, MANIFEST), encodeManifest(await this.#list()))
  }

  async #removeLeftovers(): Promise<void> {
    for (const name of [DRAFT, RETIRED]) await rm(join(this.#dir, name), { recursive: true, force: true })
  }
}
