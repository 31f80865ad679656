import type { IncomingHttpHeaders } from 'node:http'
import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Dispatcher } from 'undici'
import { agentFor } from '../../node/network/agent.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { PriorityLimiter } from '../../upstream/priority-limiter.ts'
import { CopyError } from '../format/layout.ts'

export interface CopyRequest {
  readonly origin: string
  /** With the query. */
  readonly path: string
  readonly method: string
  /** Their names are in lower case. */
  readonly headers: Readonly<Record<string, string | undefined>>
  readonly body?: string | Readable | undefined
}

export interface CopyReply {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

/** A failed request. `message` names the cause, and quotes no text that the server sent. */
export class RequestFailure extends Error {
  /** Whether the same request might succeed later. */
  readonly isTransient: boolean

  constructor(cause: string, isTransient: boolean) {
    super(cause)
    this.isTransient = isTransient
  }
}

const REQUESTS_AT_ONCE = 64
const MAX_ERROR_REPLY: number = 64 * 1024
/** A transfer gets the timeout, and on top of it the time that its bytes take at this rate. */
const SLOWEST_BYTES_PER_MS = 250
/** No client waits for a write, and a server takes longer to store an object than to find one. */
const WRITE_TIMEOUT_MS = 60_000
const TRIES = 3
const RETRY_MS = 100
const TIMED_OUT = 'no reply in time'

/** HTTP to one copy's server, which can make no request take unbounded time or memory. */
export class BoundedHttp {
  readonly #timeout: number
  readonly #maxReply: number
  readonly #closing: AbortSignal
  readonly #agents = new Map<string, Dispatcher>()
  readonly #limiter = new PriorityLimiter(REQUESTS_AT_ONCE, () => Number.POSITIVE_INFINITY)

  /** `maxReply` is for a reply whose size is not known beforehand. */
  constructor(timeout: number, maxReply: number, closing: AbortSignal) {
    this.#maxReply = maxReply
    this.#timeout = timeout
    this.#closing = closing
    closing.addEventListener('abort', () => {
      for (const agent of this.#agents.values()) void agent.destroy()
    })
  }

  request(request: CopyRequest): Promise<CopyReply> {
    const [, first, last] = /^bytes=(\d*)-(\d+)$/.exec(request.headers.range ?? '') ?? []
    const rangeSize = last ? Number(last) - (first ? Number(first) - 1 : 0) : undefined
    const size = rangeSize ?? Number(request.headers['content-length'] ?? 0)
    const run = ({ signal }: RequestContext): Promise<CopyReply> =>
      this.#limiter
        .run('prompt', 1, signal, () => this.#send(request, rangeSize, signal))
        .catch((error: NodeJS.ErrnoException) => {
          if (error instanceof RequestFailure) throw error
          throw new RequestFailure(signal.aborted ? TIMED_OUT : String(error.code ?? 'no reply'), true)
        })
    const timeout = request.method === 'GET' ? this.#timeout : WRITE_TIMEOUT_MS
    return withDeadline(timeout + size / SLOWEST_BYTES_PER_MS, run, this.#closing)
  }

  async #send(request: CopyRequest, rangeSize: number | undefined, signal: AbortSignal): Promise<CopyReply> {
    const agent = this.#agents.get(request.origin) ?? agentFor(new URL(request.origin), this.#timeout)
    this.#agents.set(request.origin, agent)
    const { statusCode: status, headers, body } = await agent.request({ ...request, signal })
    const pieces: Buffer[] = []
    let room = status < 300 ? (rangeSize ?? this.#maxReply) : MAX_ERROR_REPLY
    for await (const piece of body as AsyncIterable<Buffer>) {
      room -= piece.length
      const ignoresRange = status === 200 && rangeSize !== undefined
      if (room < 0) throw new RequestFailure(ignoresRange ? 'it ignores Range' : 'its reply is too long', false)
      pieces.push(piece)
    }
    return { status, headers, body: Buffer.concat(pieces) }
  }
}

export function isTransientStatus(status: number): boolean {
  return status >= 500 || status === 408 || status === 429
}

/** Repeats `work` after a transient failure, unless that was a timeout. `what` begins the message of the `CopyError`. */
export async function retrying<T>(what: string, work: () => Promise<T>): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await work()
    } catch (error) {
      if (!(error instanceof RequestFailure)) throw error
      const { message, isTransient } = error
      if (!isTransient || message === TIMED_OUT || tried >= TRIES)
        throw new CopyError(`${what} (${message})`, isTransient)
      await sleep(RETRY_MS * tried * Math.random())
    }
  }
}
