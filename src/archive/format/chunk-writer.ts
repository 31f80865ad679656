import { existsSync } from 'node:fs'
import { type FileHandle, mkdir, mkdtemp, open, rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { syncFolder } from '../../node/files.ts'
import { type BlockHeader, isParentOf } from '../../verify/block-header.ts'
import type { ChainRules } from '../../verify/families/family.ts'
import { ChunkEncoder } from './chunk-encoder.ts'
import { type ChunkName, nameChunk, TABLES } from './layout.ts'
import type { ArchivedBlock } from './rows.ts'

const DRAFT = '.draft'
const RETIRED = '.retired'
const SET_ASIDE = '.replaced'

/** Writes one chunk into a hidden folder, and gives it its name only once it is whole. Needs the writer's lock. */
export class ChunkWriter {
  last: BlockHeader | undefined
  readonly #dir: string
  readonly #files: readonly FileHandle[]
  readonly #encoder: ChunkEncoder
  #from: number | undefined

  private constructor(dir: string, rules: ChainRules, files: FileHandle[]) {
    this.#dir = dir
    this.#files = files
    this.#encoder = new ChunkEncoder(rules, files)
  }

  /** `dir` is the chain's folder. */
  static async open(dir: string, rules: ChainRules): Promise<ChunkWriter> {
    await removeLeftovers(dir)
    await mkdir(join(dir, DRAFT))
    // Without the extension, so that no query over *.parquet meets half a file.
    return new ChunkWriter(dir, rules, await Promise.all(TABLES.map((table) => open(join(dir, DRAFT, table), 'w'))))
  }

  async add(block: ArchivedBlock): Promise<void> {
    const { header } = block
    if (this.last && !isParentOf(this.last, header))
      throw new Error(`block ${header.number} does not follow the one before it`)
    await this.#encoder.add(block)
    this.#from ??= header.number
    this.last = header
  }

  /** Once this resolves, the chunk outlasts a loss of power, and those that it replaces may go. */
  async commit(): Promise<ChunkName> {
    const { number, hash } = this.last as BlockHeader
    const name = nameChunk({ from: this.#from as number, to: number }, hash)
    const [draft, target] = [join(this.#dir, DRAFT), join(this.#dir, name.path)]
    await this.#encoder.finish()
    await Promise.all(this.#files.map((file) => file.close()))
    await mkdir(dirname(target), { recursive: true })
    // A chunk of the same name may be the only copy of its blocks, so it is mended file by file and is never away.
    const home = existsSync(target) ? target : draft
    for (const table of TABLES) await rename(join(draft, table), join(home, `${table}.parquet`))
    if (home === draft) await rename(draft, target)
    for (const folder of [target, dirname(target), this.#dir]) await syncFolder(folder)
    return name
  }

  /** Drops whatever was not committed. */
  async close(): Promise<void> {
    await Promise.all(this.#files.map((file) => file.close()))
    await removeLeftovers(this.#dir)
  }
}

/** Deletes a chunk by way of a hidden name, so that no chunk is ever seen half removed. */
export async function retire(dir: string, { path }: ChunkName): Promise<void> {
  await rename(join(dir, path), join(dir, RETIRED))
  await rm(join(dir, RETIRED), { recursive: true })
}

/** Moves a chunk that may hold what its successor does not. Resolves with its path, too deep for a query's glob. */
export async function setAside(dir: string, { path }: ChunkName): Promise<string> {
  await mkdir(join(dir, SET_ASIDE), { recursive: true })
  const place = join(await mkdtemp(join(dir, SET_ASIDE, 'chunk-')), basename(path))
  await rename(join(dir, path), place)
  return place
}

export async function removeLeftovers(dir: string): Promise<void> {
  for (const name of [DRAFT, RETIRED]) await rm(join(dir, name), { recursive: true, force: true })
}
