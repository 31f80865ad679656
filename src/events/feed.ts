import { pMapIterable } from 'p-map'
import type { Consensus } from '../consensus/consensus.ts'
import { parentOf, type TrustedRef } from '../consensus/trust.ts'
import { ignoreRefusal, Refusal } from '../quorum/refusal.ts'
import { UnknownFormRefusal } from '../quorum/unknown-forms.ts'
import type { UpstreamSet } from '../quorum/upstream-set.ts'
import { Notifier } from '../runtime/async.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Logger } from '../runtime/telemetry.ts'
import type { BlockRef, TrustedHeader } from '../verify/block-header.ts'
import { Unverifiable } from '../verify/errors.ts'

/** A gap longer than this is not filled. This and the next grow on fast chains: see `BlockTime`. */
const MAX_GAP = 10_000
/** How many unfinalized blocks keep what is needed to undo them, whatever upstreams and the cache forget. */
const MAX_JOURNAL = 256
const BLOCKS_PER_STEP = 32
const BLOCKS_AT_ONCE = 8
const RETRY_MS = 250
const LONGEST_RETRY_MS = 2000
const FAILURES_TO_WARN = 3
/** Asking for the head this often keeps the chain from counting as idle. */
const LONGEST_WAIT_MS = 20_000

export interface FeedDeps {
  readonly upstreams: UpstreamSet
  readonly consensus: Consensus
  readonly log: Logger
  readonly closing: AbortSignal
}

export interface FeedHandler<Data> {
  /** Fetches what the block's events are made from. Nothing if it has none. */
  load(header: TrustedHeader, request: RequestContext): Promise<Data | undefined>
  add(header: TrustedHeader, data: Data | undefined): void
  /** For the orphans of one reorg, oldest first. */
  remove(header: TrustedHeader, data: Data): void
  /** The feed cannot go on without a gap. */
  end(reason: string): void
}

interface JournalEntry<Data> {
  readonly header: TrustedHeader
  readonly data: Data | undefined
}

/** The events cannot be continued without leaving some out. */
class UnfillableGap extends Error {}

/**
 * Walks the canonical chain for a handler: every block once and in order, and on a reorg the orphans first. It keeps
 * its own position, so an outage or a jump of the head only makes it late.
 */
export class Feed<Data> {
  /** The last block passed to the handler. */
  tip: TrustedRef
  readonly #deps: FeedDeps
  readonly #handler: FeedHandler<Data>
  readonly #stopper = new AbortController()
  readonly #moved = new Notifier()
  /** The blocks up to the tip that a reorg may yet orphan, oldest first. */
  #journal: JournalEntry<Data>[]
  /** The handler was never told of blocks up to this height. */
  #untoldUpTo: number
  /** How far `confirmations` keeps the target below the head. */
  #trailsBy = 0

  constructor(deps: FeedDeps, start: TrustedHeader, handler: FeedHandler<Data>) {
    this.#deps = deps
    this.#handler = handler
    this.tip = start
    this.#journal = [{ header: start, data: undefined }]
    this.#untoldUpTo = start.number
    void this.#run()
  }

  get lag(): number {
    return Math.max(0, (this.#deps.consensus.canonical.head?.number ?? 0) - this.#trailsBy - this.tip.number)
  }

  stop(): void {
    this.#stopper.abort('stopped')
    this.#moved.notify()
  }

  /** Merges in the journal of another feed at the same tip, whose listeners this one takes over. */
  absorb(other: Feed<Data>): void {
    const [own, theirs] = [this.#journal, other.#journal]
    const [longer, shorter] = own.length >= theirs.length ? [own, theirs] : [theirs, own]
    const offset = longer.length - shorter.length
    this.#journal = longer.map(({ header, data }, index) => ({ header, data: data ?? shorter[index - offset]?.data }))
    this.#untoldUpTo = Math.min(this.#untoldUpTo, other.#untoldUpTo)
  }

  /** Resolves once `target` has been passed or orphaned, or when the request ends. */
  async reaching(target: TrustedHeader, { signal }: RequestContext): Promise<void> {
    const isBehind = (): boolean => this.tip.number < target.number || this.#isKnownOrphan(this.tip)
    while (isBehind() && !this.#isKnownOrphan(target) && !signal.aborted && !this.#stopper.signal.aborted) {
      await this.#moved.wait(signal)
    }
  }

  get #maxJournal(): number {
    return this.#deps.upstreams.blockTime.scale(MAX_JOURNAL)
  }

  async #run(): Promise<void> {
    const { upstreams, closing, log } = this.#deps
    const { signal: stopped } = this.#stopper
    for (let failures = 0, mustWalk = false; !stopped.aborted && !closing.aborted; ) {
      const before = this.tip
      try {
        await withDeadline(upstreams.timeouts.request, (request) => this.#step(request, mustWalk), stopped)
        failures = 0
        mustWalk = false
      } catch (error) {
        if (stopped.aborted || closing.aborted) return
        if (!(error instanceof Refusal) || this.#isPermanent(error)) return this.#end(error)
        mustWalk ||= error.reason === 'belowMinBasis'
        failures = this.tip === before ? failures + 1 : 1
        if (failures === FAILURES_TO_WARN)
          log.warn({ block: before.number + 1 }, `events are delayed: ${error.message}`)
        await this.#moved.wait(stopped, performance.now() + Math.min(failures * RETRY_MS, LONGEST_RETRY_MS))
      }
    }
  }

  /** Asking again cannot help once the chain has halted, or a quorum sends what the family cannot read. */
  #isPermanent(refusal: Refusal): boolean {
    const { reason, faults } = refusal
    const unreadable = [...faults].flatMap(([upstream, fault]) => (fault instanceof Unverifiable ? upstream : []))
    return reason === 'halted' || refusal instanceof UnknownFormRefusal || this.#deps.upstreams.isQuorum(unreadable)
  }

  #end(error: unknown): void {
    const { log } = this.#deps
    this.stop()
    if (error instanceof Refusal || error instanceof UnfillableGap) log.warn(`events have ended: ${error.message}`)
    else log.error({ err: error }, 'events have ended through a fault in verirpc')
    // Short, since a WebSocket's close frame holds only 123 bytes.
    const refused =
      error instanceof Refusal &&
      (error.reason === 'halted' ? 'the chain is halted' : "a block does not fit the chain's family")
    this.#handler.end(refused || (error instanceof UnfillableGap ? error.message : 'a fault in verirpc'))
  }

  /** `mustWalk` is set where the feed's position is out of a signed block's reach, and only its parents lead there. */
  async #step(request: RequestContext, mustWalk: boolean): Promise<void> {
    const { consensus } = this.#deps
    const { head, heights } = consensus
    // Never shed under load: if an orphan could not be loaded, clients would keep its logs.
    request.isAdmitted = true
    const agreed = await head.confirmed(request)
    const target = await consensus.latest(request)
    this.#trailsBy = Math.max(0, agreed.number - target.number)
    const maxGap = this.#deps.upstreams.blockTime.scale(MAX_GAP)
    if (target.number - this.tip.number > maxGap)
      throw new UnfillableGap(`a gap of more than ${maxGap} blocks cannot be filled`)
    if (mustWalk) await heights.range(this.tip.number, target, request)
    await this.#removeOrphans(request)
    const gap = target.number - this.tip.number
    if (gap <= 0) return withDeadline(LONGEST_WAIT_MS, (step) => head.movedFrom(agreed, step), request)

    const last = gap > BLOCKS_PER_STEP ? await heights.at(this.tip.number + BLOCKS_PER_STEP, request) : target
    // Upstreams forget orphans, so waiting for one's receipts could take the whole timeout.
    void head.waitUntil(() => this.#isKnownOrphan(last), request).then(request.signal.abort)
    const headers = await heights.range(this.tip.number + 1, last, request)
    if (headers[0].parentHash !== this.tip.hash) throw new Refusal('unavailable', 'a reorg is under way')
    const load = async (header: TrustedHeader): Promise<JournalEntry<Data>> => ({
      header,
      data: await this.#handler.load(header, request),
    })
    for await (const entry of pMapIterable(headers, load, { concurrency: BLOCKS_AT_ONCE })) {
      if (this.#stopper.signal.aborted || this.#isKnownOrphan(entry.header)) return
      this.#add(entry)
    }
  }

  #add(entry: JournalEntry<Data>): void {
    const { canonical } = this.#deps.consensus
    const kept = this.#journal.slice(1 - this.#maxJournal).filter(({ header }) => !canonical.isFinal(header.number))
    this.tip = entry.header
    this.#journal = [...kept, entry]
    this.#handler.add(entry.header, entry.data)
    this.#moved.notify()
  }

  /** Nothing is told or changed until the whole way back is known, so a failure midway is simply tried again. */
  async #removeOrphans(request: RequestContext): Promise<void> {
    const orphans: JournalEntry<Data>[] = []
    let { tip } = this
    while (this.#isKnownOrphan(tip) || !(await this.#deps.consensus.isCanonical(tip, request))) {
      const entry = this.#journal.at(-1 - orphans.length) ?? (await this.#fetchOrphan(tip, request))
      if (tip.number === 0) throw new UnfillableGap('the whole chain was replaced')
      orphans.unshift(entry)
      tip = parentOf(entry.header)
    }
    if (orphans.length === 0) return
    // Like Geth, it also removes logs from before the subscription, which a client may have read by other means.
    const loaded = await Promise.all(
      orphans.map(({ header, data }) => data ?? this.#tryBriefly((step) => this.#handler.load(header, step), request)),
    )
    if (this.#stopper.signal.aborted) return
    this.tip = tip
    this.#untoldUpTo = Math.min(this.#untoldUpTo, tip.number)
    this.#journal = this.#journal.slice(0, -orphans.length)
    for (const [index, { header }] of orphans.entries()) {
      const data = loaded[index]
      if (data !== undefined) this.#handler.remove(header, data)
    }
    this.#moved.notify()
  }

  /** For an orphan older than the journal. Only its header can lead further back. */
  async #fetchOrphan(orphan: TrustedRef, request: RequestContext): Promise<JournalEntry<Data>> {
    const mayFetch = orphan.number <= this.#untoldUpTo && this.tip.number - orphan.number < this.#maxJournal
    const header =
      mayFetch && (await this.#tryBriefly((step) => this.#deps.consensus.headers.fetch(orphan, step), request))
    if (header) return { header, data: undefined }
    if (request.aborted) throw new Refusal('timeout', 'a reorg is under way')
    throw new UnfillableGap('a reorg is too deep to be taken back')
  }

  /** Lag never lowers the head, so a block above it has been reorganised away. */
  #isKnownOrphan({ number, hash }: BlockRef): boolean {
    const { canonical } = this.#deps.consensus
    return number > (canonical.head as TrustedHeader).number || (canonical.linkedHash(number) ?? hash) !== hash
  }

  #tryBriefly<T>(work: (step: RequestContext) => Promise<T>, request: RequestContext): Promise<T | undefined> {
    return withDeadline(this.#deps.upstreams.timeouts.optionalStep, work, request).catch(ignoreRefusal)
  }
}
