import { createHash, randomUUID } from 'node:crypto'
import { mkdir, readdir, rename, rm, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { Logger } from '../runtime/telemetry.ts'
import type { Exchange } from '../upstream/send.ts'
import { type Evidence, type EvidenceSummary, formatEvidence, MAX_FILE_SIZE, readEvidence } from './format.ts'

const NAME = /^(\d+)_\d+_([\w-]*)_([a-z\d]+)_[\da-f]{8}\.json$/i
const DRAFT = /^\.[\da-f-]{36}\.tmp$/
/** Other processes may share the folder. After this long it is listed again, and a draft counts as abandoned. */
const STALE_MS = 60_000
const MERGE_DELAY_MS = 1000
/** Eviction shrinks the folder to this share of the cap, so that a full folder is not sorted at every write. */
const SHARE_KEPT = 0.9

type Repeats = Pick<Evidence, 'count' | 'lastTime'>

interface FileInfo {
  /** The chain and the upstream, whose files are weighed together against the size cap. */
  readonly owner: string
  readonly isDissent: boolean
  readonly size: number
  readonly changedAt: number
}

/** The evidence files on disk. One write runs at a time, and a failed one costs a warning. */
export class EvidenceFolder {
  readonly dir: string
  readonly #maxSize: number
  readonly #log: Logger
  #files = new Map<string, FileInfo>()
  #listedAt: number = Number.NEGATIVE_INFINITY
  readonly #repeats = new Map<string, Repeats>()
  #mergeTimer: NodeJS.Timeout | undefined
  #lastWrite: Promise<unknown> = Promise.resolve()

  constructor(dir: string, maxSize: number, log: Logger) {
    this.dir = dir
    this.#maxSize = maxSize
    this.#log = log
  }

  /** Writes a test file, so that a folder which cannot be written is logged before the first lie. */
  prepare(): Promise<boolean> {
    return this.#enqueue(async () => {
      await this.#list()
      await this.#draft('', rm)
    })
  }

  holds(name: string): Promise<boolean> {
    return stat(join(this.dir, name)).then(Boolean, () => false)
  }

  /** Resolves with false if the write failed. */
  add(name: string, evidence: Evidence): Promise<boolean> {
    return this.#enqueue(async () => {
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
      void this.#enqueue(async () => {
        const evidence = await readEvidence(join(this.dir, name))
        await this.#write(name, { ...evidence, count: evidence.count + count, lastTime })
      })
    }
    this.#repeats.clear()
    await this.#lastWrite
  }

  #enqueue(work: () => Promise<void>): Promise<boolean> {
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
    this.#files.set(name, fileInfo(name, bytes.length, performance.timeOrigin + performance.now()))
    for (const evicted of filesToEvict(this.#files, this.#maxSize)) {
      await rm(join(this.dir, evicted), { force: true })
      this.#files.delete(evicted)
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
    const files = new Map<string, FileInfo>()
    // A file that verirpc did not name is left alone.
    for (const name of (await readdir(this.dir)).filter((each) => NAME.test(each) || DRAFT.test(each))) {
      const stats = await stat(join(this.dir, name)).catch(() => undefined)
      if (!stats?.isFile()) continue
      if (NAME.test(name)) files.set(name, fileInfo(name, stats.size, stats.mtimeMs))
      else if (Date.now() - stats.mtimeMs > STALE_MS) await rm(join(this.dir, name), { force: true })
    }
    this.#files = files
    this.#listedAt = performance.now()
  }
}

/** Repeats of one lie have one name. A log search over another range is a repeat, since its block is the same. */
export function fileNameOf(summary: EvidenceSummary, calls: readonly Exchange[]): string {
  const { chain, block, upstream, kind, check } = summary
  const { method, params } = calls[0]?.request ?? {}
  // A block's content is one question, whether it was asked for by number or by hash.
  const isContent = method === 'eth_getBlockReceipts' || (method === 'eth_getBlockByNumber' && params?.[1] === true)
  const asked = isContent ? [method.replace('Number', 'Hash'), params?.with(0, block.hash)] : [method, params]
  const key = JSON.stringify([upstream, block.hash, asked[0], method === 'eth_getLogs' ? undefined : asked[1]])
  // Only the signed one can be challenged, so it is no repeat of an unsigned one.
  const signed = calls.some(({ attestation }) => attestation) ? 'signed' : ''
  const digest = createHash('sha256')
    .update(key + signed)
    .digest('hex')
    .slice(0, 8)
  const slug = upstream.replace(/[^a-z\d]+/gi, '-').slice(0, 40)
  return `${chain.id}_${block.number}_${slug}_${kind === 'dissent' ? kind : check}_${digest}.json`
}

function fileInfo(name: string, size: number, changedAt: number): FileInfo {
  const [, chainId, slug, check] = NAME.exec(name) ?? []
  return { owner: `${chainId} ${slug}`, isDissent: check === 'dissent', size, changedAt }
}

/**
 * What to delete once over the cap. Dissents go first, since they prove least, and then the oldest files of whoever
 * takes most room, so that one liar cannot flush out the evidence against another.
 */
export function filesToEvict(entries: ReadonlyMap<string, FileInfo>, maxSize: number): string[] {
  let total = 0
  for (const { size } of entries.values()) total += size
  if (total <= maxSize) return []
  const newestFirst = [...entries].sort(([, a], [, b]) => b.changedAt - a.changedAt)
  const evicted: string[] = []
  for (const isDissent of [true, false]) {
    const byOwner = new Map<string, { size: number; files: [string, FileInfo][] }>()
    for (const file of newestFirst.filter(([, entry]) => entry.isDissent === isDissent)) {
      const owned = byOwner.get(file[1].owner) ?? { size: 0, files: [] }
      owned.size += file[1].size
      owned.files.push(file)
      byOwner.set(file[1].owner, owned)
    }
    while (total > SHARE_KEPT * maxSize && byOwner.size > 0) {
      const largest = [...byOwner.values()].reduce((a, b) => (b.size > a.size ? b : a))
      const [name, { owner, size }] = largest.files.pop() as [string, FileInfo]
      if (largest.files.length === 0) byOwner.delete(owner)
      largest.size -= size
      total -= size
      evicted.push(name)
    }
  }
  return evicted
}
