const TERMINAL_MS = 200
const LOG_MS = 10_000

/** Shows on stderr how far a run over blocks has come: on one line in a terminal, and now and then in a log. */
export class Progress {
  done = 0
  total: number
  /** Blocks among `done` that needed no work, and so say nothing about the rate. */
  skipped = 0
  readonly #start: number = performance.now()
  readonly #remark: () => string
  readonly #timer: NodeJS.Timeout

  constructor(total: number, remark: () => string = (): string => '') {
    this.total = total
    this.#remark = remark
    this.#timer = setInterval(() => this.#show(), process.stderr.isTTY ? TERMINAL_MS : LOG_MS).unref()
  }

  end(): void {
    clearInterval(this.#timer)
    this.#show()
    if (process.stderr.isTTY) process.stderr.write('\n')
  }

  #show(): void {
    const rate = (1000 * (this.done - this.skipped)) / (performance.now() - this.#start)
    const isUnderWay = rate > 0 && this.done < this.total
    const parts = [
      `${this.done.toLocaleString('en-US')} of ${this.total.toLocaleString('en-US')} blocks`,
      `${rate.toFixed(rate < 10 ? 1 : 0)} a second`,
      isUnderWay ? `${formatDuration((this.total - this.done) / rate)} left` : '',
      this.#remark(),
    ]
    const line = parts.filter(Boolean).join(', ')
    process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}` : `${line}\n`)
  }
}

function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`
}
