import { randomUUID } from 'node:crypto'
import { mkdir, readdir, rename, rm, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Logger } from '../runtime/telemetry.ts'
import { type Named, readFileName } from './file-name.ts'
import { type Evidence, formatEvidence, MAX_FILE_SIZE } from './format.ts'
import { readEvidence } from './read-file.ts'
import { type Entry, overflowOf } from './size-cap.ts'

const DRAFT = /^\.[\da-f-]{36}\.tmp$/
/** Other processes may share the folder, so what is known of it goes stale, and so do their drafts. */
const STALE_MS = 60_000
const MERGE_DELAY_MS = 1000

interface Repeats {
  readonly count: number
  readonly lastTime: string
}

/** The evidence files on disk. One write runs at a time, and a failed one costs a warning. */
export class EvidenceFolder {
  readonly dir: string
  readonly #maxSize: number
  readonly #log: Logger
  #entries = new Map<string, Entry>()
  #listedAt: number = Number.NEGATIVE_INFINITY
  readonly #repeats = new Map<string, Repeats>()
  #mergeTimer: NodeJS.Timeout | undefined
  #lastWrite: Promise<unknown> = Promise.resolve()

  constructor(dir: string, maxSize: number, log: Logger) {
    this.dir = dir
    this.#maxSize = maxSize
    this.#log = log
  }

  /** So that a folder which cannot be written is heard of before the first lie. */
  prepare(): Promise<boolean> {
    return this.#inTurn(async () => {
      await this.#list()
      await this.#draft('', rm)
    })
  }

  holds(name: string): Promise<boolean> {
    return stat(join(this.dir, name)).then(Boolean, () => false)
  }

  /** Whether it was written. */
  add(name: string, evidence: Evidence): Promise<boolean> {
    return this.#inTurn(async () => {
      if (await this.holds(name)) this.repeat(name, evidence)
      else await this.#write(name, evidence)
    })
  }

  /** Repeats are counted in the file a moment later, so that a steady liar does not keep the disk busy. */
  repeat(name: string, { count, lastTime }: Repeats): void {
    this.#repeats.set(name, { count: count + (this.#repeats.get(name)?.count ?? 0), lastTime })
    this.#mergeTimer ??= setTimeout(() => void this.flush(), MERGE_DELAY_MS).unref()
  }

  async flush(): Promise<void> {
    await this.#lastWrite
    clearTimeout(this.#mergeTimer)
    this.#mergeTimer = undefined
    for (const [name, { count, lastTime }] of this.#repeats) {
      void this.#inTurn(async () => {
        const evidence = await readEvidence(join(this.dir, name))
        await this.#write(name, { ...evidence, count: evidence.count + count, lastTime })
      })
    }
    this.#repeats.clear()
    await this.#lastWrite
  }

  #inTurn(work: () => Promise<void>): Promise<boolean> {
    const done = this.#lastWrite.then(work).then(
      () => true,
      (error: NodeJS.ErrnoException) => {
        this.#log.warn({ dir: this.dir }, `could not write evidence: ${error.code ?? error.message}`)
        return false
      },
    )
    this.#lastWrite = done
    return done
  }

  async #write(name: string, evidence: Evidence): Promise<void> {
    const bytes = Buffer.from(formatEvidence(evidence))
    if (bytes.length > Math.min(this.#maxSize, MAX_FILE_SIZE))
      throw new Error(`${bytes.length} bytes is too large a file`)
    if (performance.now() - this.#listedAt > STALE_MS) await this.#list()
    // Room is made afterwards, so that a write which fails has cost no other file.
    await this.#draft(bytes, (path) => rename(path, join(this.dir, name)))
    this.#entries.set(name, {
      ...(readFileName(name) as Named),
      size: bytes.length,
      changedAt: performance.timeOrigin + performance.now(),
    })
    for (const doomed of overflowOf(this.#entries, this.#maxSize)) {
      await rm(join(this.dir, doomed), { force: true })
      this.#entries.delete(doomed)
    }
  }

  async #draft(bytes: Buffer | string, finish: (path: string) => Promise<void>): Promise<void> {
    const path = join(this.dir, `.${randomUUID()}.tmp`)
    await mkdir(this.dir, { recursive: true })
    try {
      await writeFile(path, bytes, { flush: true })
      await finish(path)
    } finally {
      await rm(path, { force: true })
    }
  }

  async #list(): Promise<void> {
    await mkdir(this.dir, { recursive: true })
    const entries = new Map<string, Entry>()
    for (const name of await readdir(this.dir)) {
      const named = readFileName(name)
      if (!named && !DRAFT.test(name)) continue
      const stats = await stat(join(this.dir, name)).catch(() => undefined)
      if (!stats?.isFile()) continue
      if (named) entries.set(name, { ...named, size: stats.size, changedAt: stats.mtimeMs })
      else if (Date.now() - stats.mtimeMs > STALE_MS) await rm(join(this.dir, name), { force: true })
    }
    this.#entries = entries
    this.#listedAt = performance.now()
  }
}
