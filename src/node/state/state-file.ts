import { rm } from 'node:fs/promises'
import type { SavedState } from '../../consensus/saved-state.ts'
import { replaceFile } from '../files.ts'
import type { NodeClient } from '../host.ts'
import { formatState } from './format.ts'

/** The least time between writes, and so the most finality that a crash can lose. A fast chain finalizes every block. */
const WRITE_GAP_MS = 1000

/** Writes one chain's state: at once, unless it did so a moment ago. A write that fails is tried again. */
export class StateFile {
  readonly #chain: NodeClient
  readonly #path: string
  /** Under the chain's former name. It goes once the new one is written. */
  readonly #formerPath: string | undefined
  #state: SavedState
  #written: SavedState | undefined
  #isFailing = false
  #isClosed = false
  #gap: NodeJS.Timeout | undefined
  #lastWrite: Promise<void> = Promise.resolve()

  constructor(chain: NodeClient, path: string, state: SavedState, formerPath?: string) {
    this.#chain = chain
    this.#path = path
    this.#formerPath = formerPath
    this.#state = state
    this.#written = formerPath ? undefined : state
    if (formerPath) this.#write()
  }

  save(changes: SavedState): void {
    if (this.#isClosed) return
    this.#state = { ...this.#state, ...changes }
    if (changes.halt || !this.#gap) this.#write()
  }

  /** Writes what is pending, and nothing after that. */
  close(): Promise<void> {
    this.#write()
    this.#isClosed = true
    clearTimeout(this.#gap)
    return this.#lastWrite
  }

  #write(): void {
    clearTimeout(this.#gap)
    this.#gap = setTimeout(() => {
      this.#gap = undefined
      if (this.#state !== this.#written) this.#write()
    }, WRITE_GAP_MS).unref()
    this.#lastWrite = this.#lastWrite.then(() => this.#writeLatest())
  }

  async #writeLatest(): Promise<void> {
    const { config, upstreams, log, metrics } = this.#chain
    const state = this.#state
    if (state === this.#written) return
    try {
      await replaceFile(this.#path, formatState(upstreams.rules.chainId, state))
      if (this.#formerPath) await rm(this.#formerPath, { force: true })
      this.#written = state
    } catch (error) {
      const cause = (error as NodeJS.ErrnoException).code
      if (!this.#isFailing)
        log.error({ file: this.#path }, `could not save the state (${cause}): a restart would lose it`)
    }
    this.#isFailing = this.#written !== state
    metrics.stateWrites.inc({ chain: config.name, result: this.#isFailing ? 'failed' : 'written' })
  }
}
