/** The limits that count blocks were chosen for this block time, and for slower chains. */
const USUAL_SECONDS = 2
/** So that memory stays bounded however fast a chain claims to be. */
const MAX_FACTOR = 20
/** Timestamps are whole seconds, so it takes this many blocks to measure a short block time. */
const SAMPLE_BLOCKS = 64

interface Sample {
  readonly number: number
  readonly timestamp: number
}

/** Measures a chain's block time, so that a limit in blocks covers as much time on a fast chain as on a usual one. */
export class BlockTime {
  #factor = 1
  #sample: Sample | undefined

  /** For agreed heads only, so that no upstream can steer it. */
  note({ number, timestamp }: Sample): void {
    const last = this.#sample
    if (last && number - last.number < SAMPLE_BLOCKS) return
    this.#sample = { number, timestamp }
    if (!last) return
    const seconds = Math.max(1, timestamp - last.timestamp) / (number - last.number)
    this.#factor = Math.min(MAX_FACTOR, Math.max(1, USUAL_SECONDS / seconds))
  }

  /** This many blocks, or on a fast chain as many as it makes in the time that they usually take. */
  scale(blocks: number): number {
    return Math.round(blocks * this.#factor)
  }
}
