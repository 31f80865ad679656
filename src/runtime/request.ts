import { unlessAborted } from './async.ts'
import { platform, type Timer } from './platform.ts'

/** Calls that follow the head go first, on connections of their own, so that no backfill can delay them. */
export type Lane = 'head' | 'data'

/**
 * A signal that aborts after `ms`, with `parent`, or when told to. It starts no timer until something listens, and a
 * cached answer never does: a standard signal and its timer would cost a quarter of that answer.
 */
export class Deadline extends EventTarget implements AbortSignal {
  readonly onabort: null = null
  readonly #parent: AbortSignal | undefined
  readonly #endsAt: number
  #hasEnded = false
  #hasListeners = false
  #timer: Timer | undefined

  constructor(ms: number, parent?: AbortSignal) {
    super()
    this.#endsAt = performance.now() + ms
    this.#parent = parent
  }

  get aborted(): boolean {
    return this.#hasEnded || performance.now() >= this.#endsAt || !!this.#parent?.aborted
  }

  get remainingMs(): number {
    const own = Math.max(0, this.#endsAt - performance.now())
    return this.#parent instanceof Deadline ? Math.min(own, this.#parent.remainingMs) : own
  }

  get reason(): string | undefined {
    return this.aborted ? 'deadline' : undefined
  }

  readonly abort = (): void => {
    if (this.#hasEnded) return
    this.#hasEnded = true
    if (!this.#hasListeners) return
    clearTimeout(this.#timer)
    this.#parent?.removeEventListener('abort', this.abort)
    this.dispatchEvent(new Event('abort'))
  }

  override addEventListener(...args: Parameters<EventTarget['addEventListener']>): void {
    if (!this.#hasListeners && !this.#hasEnded) {
      this.#hasListeners = true
      platform.allowManyListeners(this)
      const left = this.#parent?.aborted ? 0 : Math.max(0, Math.ceil(this.#endsAt - performance.now()))
      if (Number.isFinite(left)) this.#timer = platform.setTimeout(this.abort, left)
      this.#parent?.addEventListener('abort', this.abort)
    }
    super.addEventListener(...args)
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason
  }
}

/** One query to one upstream, on behalf of a call that is being explained. Times are those of `performance.now`. */
export interface TraceStep {
  readonly upstream: string
  readonly about: string
  readonly startedAt: number
  endedAt: number | undefined
  /** Whether its reply was counted in a vote, or checked by itself. */
  role: 'vote' | 'supply'
  /** Undefined if nothing went wrong. */
  problem: string | undefined
  calls: number
}

/** A client's message or a background job, or one step of either: its deadline, its lane, and what it has used. */
export class RequestContext {
  readonly signal: Deadline
  readonly lane: Lane
  /** The whole request, of which this may be a step. */
  readonly root: RequestContext
  /** Of a client's request, for the log. */
  id: string | undefined
  /** Set if someone wants to know what was asked of whom. Its steps add to the same list. */
  trace: TraceStep[] | undefined
  /** The load shedder has let it in, and refuses none of its further fetches. */
  isAdmitted = false
  /** When it asked for a fresh poll of the head. One poll serves all the calls of a batch. */
  headPoll: { readonly askedAt: number; graceEnd?: number } | undefined
  /** The hashes of orphans that the upstreams did not supply. For the rest of the request they are not found. */
  orphans: Set<string> | undefined
  /** When it first waited for a shared cache, or that it has waited enough. */
  cacheWait: number | 'spent' | undefined

  /** With a request as its parent it is a step of that one. A signal only ends it early. */
  constructor(ms: number, parent?: RequestContext | AbortSignal, lane: Lane = 'data') {
    const isStep = parent instanceof RequestContext
    this.signal = new Deadline(ms, isStep ? parent.signal : parent)
    this.lane = isStep ? parent.lane : lane
    this.root = isStep ? parent.root : this
    this.id = isStep ? parent.id : undefined
    this.trace = isStep ? parent.trace : undefined
  }

  /** For a command, which has no deadline. */
  static until(signal: AbortSignal): RequestContext {
    return new RequestContext(Number.POSITIVE_INFINITY, signal)
  }

  get aborted(): boolean {
    return this.signal.aborted
  }
}

/** A step that lasts as long as `request`, with a trace of its own. */
export function traced(request: RequestContext): RequestContext {
  const step = new RequestContext(Number.POSITIVE_INFINITY, request)
  step.trace = []
  return step
}

/** Runs `work` as a request or step that ends after `ms`, with `parent`, or when the work does, whichever is first. */
export async function withDeadline<T>(
  ms: number,
  work: (request: RequestContext) => Promise<T>,
  parent?: RequestContext | AbortSignal,
  lane?: Lane,
): Promise<T> {
  const request = new RequestContext(ms, parent, lane)
  try {
    return await work(request)
  } finally {
    request.signal.abort()
  }
}

/** Undefined if `work` takes longer than `ms`, or `parent` ends. The work itself goes on. */
export function waitAtMost<T>(work: Promise<T>, ms: number, parent?: RequestContext): Promise<T | undefined> {
  const wait = ({ signal }: RequestContext): Promise<T | undefined> =>
    unlessAborted(work, signal).catch((error: unknown) => (error === signal.reason ? undefined : Promise.reject(error)))
  return withDeadline(ms, wait, parent)
}
