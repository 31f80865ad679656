import type { RequestContext } from '../runtime/request.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { Feed, type FeedDeps } from './feed.ts'

export interface Listener<Event> {
  deliver(events: readonly Event[]): void
  /** No more will come, and some may have been missed. */
  end(reason: string): void
}

export interface Subscription {
  stop(): void
  /** Resolves once the events up to `block` have been delivered, or when the request ends. */
  reaching(block: TrustedHeader, request: RequestContext): Promise<void>
}

export interface Subscriber<Data, Event, Filter> {
  readonly listener: Listener<Event>
  readonly filter: Filter
  readonly weight: number
  feed: Feed<Data>
}

/**
 * Any number of subscribers on one `Feed`, which runs only while there are some, so more of them cost no more calls.
 * One that joins while the feed is at another block gets a feed of its own until the two meet.
 */
export abstract class Channel<Data, Event, Filter> {
  /** The sum of the weights that its subscribers joined with, by which the caller limits their memory. */
  weight = 0
  protected readonly deps: FeedDeps
  protected readonly subscribers = new Set<Subscriber<Data, Event, Filter>>()
  readonly #feeds = new Map<Feed<Data>, Set<Subscriber<Data, Event, Filter>>>()

  constructor(deps: FeedDeps) {
    this.deps = deps
  }

  get lag(): number {
    return Math.max(0, ...[...this.#feeds.keys()].map(({ lag }) => lag))
  }

  /** Events start after `latest`. */
  join(latest: TrustedHeader, filter: Filter, listener: Listener<Event>, weight = 0): Subscription {
    const subscriber = { listener, filter, weight, feed: this.#feedAt(latest) ?? this.#open(latest) }
    this.subscribers.add(subscriber)
    this.weight += weight
    this.#feeds.get(subscriber.feed)?.add(subscriber)
    const stop = (): void => {
      const others = this.#feeds.get(subscriber.feed)
      this.#remove(subscriber)
      if (others?.delete(subscriber) && others.size === 0) this.#close(subscriber.feed)
    }
    const reaching = async (block: TrustedHeader, request: RequestContext): Promise<void> => {
      for (let feed: Feed<Data> | undefined; feed !== subscriber.feed; ) {
        feed = subscriber.feed
        await feed.reaching(block, request)
      }
    }
    return { stop, reaching }
  }

  abstract load(header: TrustedHeader, request: RequestContext): Promise<Data | undefined>

  /** Gives the events of one block for each filter. */
  protected abstract eventsIn(
    header: TrustedHeader,
    data: Data,
    isRemoved: boolean,
  ): (filter: Filter) => readonly Event[]

  #remove(subscriber: Subscriber<Data, Event, Filter>): void {
    if (this.subscribers.delete(subscriber)) this.weight -= subscriber.weight
  }

  #feedAt({ hash, number }: TrustedHeader, except?: Feed<Data>): Feed<Data> | undefined {
    return [...this.#feeds.keys()].find(
      (feed) => feed !== except && feed.tip.hash === hash && feed.tip.number === number,
    )
  }

  #open(start: TrustedHeader): Feed<Data> {
    this.deps.consensus.refreshFinality()
    const feed: Feed<Data> = new Feed(this.deps, start, {
      load: async (header, request) => (header.isSkipped ? undefined : this.load(header, request)),
      add: (header, data) => {
        if (data !== undefined) this.#deliver(feed, this.eventsIn(header, data, false))
        const other = this.#feedAt(header, feed)
        if (other) this.#merge(feed, other)
      },
      remove: (header, data) => this.#deliver(feed, this.eventsIn(header, data, true)),
      end: (reason) => {
        const subscribers = this.#close(feed)
        for (const subscriber of subscribers) this.#remove(subscriber)
        for (const { listener } of subscribers) listener.end(reason)
      },
    })
    this.#feeds.set(feed, new Set())
    return feed
  }

  #merge(feed: Feed<Data>, into: Feed<Data>): void {
    into.absorb(feed)
    for (const subscriber of this.#close(feed)) {
      subscriber.feed = into
      this.#feeds.get(into)?.add(subscriber)
    }
  }

  #close(feed: Feed<Data>): Subscriber<Data, Event, Filter>[] {
    const subscribers = [...(this.#feeds.get(feed) ?? [])]
    this.#feeds.delete(feed)
    feed.stop()
    return subscribers
  }

  #deliver(feed: Feed<Data>, eventsFor: (filter: Filter) => readonly Event[]): void {
    for (const subscriber of [...(this.#feeds.get(feed) ?? [])]) {
      const events = this.subscribers.has(subscriber) ? eventsFor(subscriber.filter) : []
      if (events.length > 0) subscriber.listener.deliver(events)
    }
  }
}

/** New blocks. They have a feed of their own, so that they never wait for receipts. */
export class HeadChannel extends Channel<true, TrustedHeader, undefined> {
  override async load(): Promise<true> {
    return true
  }

  /** Orphans are not announced: the next block's number and parent show the reorg. */
  protected override eventsIn(header: TrustedHeader, _: true, isRemoved: boolean): () => TrustedHeader[] {
    const events = isRemoved ? [] : [header]
    return () => events
  }
}
