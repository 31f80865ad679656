// What one upstream says that a call will read. It only decides what is fetched early: all of that is then proven.

import { bestFirst } from '../../quorum/ranking.ts'
import type { UpstreamSet } from '../../quorum/upstream-set.ts'
import { type RequestContext, withDeadline } from '../../runtime/request.ts'
import { isFailure } from '../../upstream/failure.ts'
import type { Send } from '../../upstream/send.ts'
import type { Upstream } from '../../upstream/upstream.ts'
import type { TrustedHeader } from '../../verify/block-header.ts'
import { asList, asRecord, type Claimed } from '../../verify/claims.ts'
import { address, hash, normalize } from '../../verify/rlp/codecs.ts'
import type { StateQuery } from '../state.ts'
import { noReads, type Reads, readsOf } from './messages.ts'

const ACCESS_LIST = 'eth_createAccessList'
const TRACE = 'debug_traceCall'
/** Kept among what an upstream lacks, for one that has named many accounts in vain. */
const GOOD_HINTS = 'hints that hold'
/** Each account costs two calls, which a liar must not be able to run up. */
const MAX_ACCOUNTS = 256
const MAX_SLOTS = 2048
const MAX_UNUSED_ACCOUNTS = 8

export interface Hint {
  readonly reads: Reads
  /** To be called with what the call did read. */
  compare(actual: Reads): void
}

type Listed = readonly (readonly [address: unknown, keys: readonly unknown[]])[]

/** The block is named by number, which every node takes: a hint about another branch does no harm. */
export class Hints {
  readonly #upstreams: UpstreamSet

  constructor(upstreams: UpstreamSet) {
    this.#upstreams = upstreams
  }

  /** From an access list, or a prestate trace where the upstream has no such method. */
  reads([call, state]: readonly unknown[], header: TrustedHeader, request: RequestContext): Promise<Hint | undefined> {
    const { number } = header.fields
    const list = async (send: Send): Promise<Listed> => {
      const { accessList } = asRecord((await send(ACCESS_LIST, call, number, ...(state ? [state] : []))).unchecked)
      return asList(accessList ?? []).map((each) => [asRecord(each).address, asList(asRecord(each).storageKeys ?? [])])
    }
    const trace = async (send: Send): Promise<Listed> => {
      const reply = await send(TRACE, call, number, { tracer: 'prestateTracer', stateOverrides: state ?? undefined })
      const accounts = Object.entries(asRecord(reply.unchecked))
      return accounts.map(([key, each]) => [key, Object.keys(asRecord(asRecord(each).storage ?? {}))])
    }
    const offers = ({ learned }: Upstream): boolean => !learned.lacks(ACCESS_LIST) || !learned.lacks(TRACE)
    return this.#ask(header, request, offers, async (send, { learned }) => {
      const reads = readsIn(await (learned.lacks(ACCESS_LIST) ? trace(send) : list(send)))
      const compare = (actual: Reads): void => {
        const unused = [...reads.accounts.keys()].filter((each) => !actual.accounts.has(each))
        if (unused.length > MAX_UNUSED_ACCOUNTS) learned.noteOffered(GOOD_HINTS, false)
      }
      return { reads, compare }
    })
  }

  /** Asked for beside the account's proof, which will say what it must hash to. */
  code({ address: account, header, request, isBulk }: StateQuery): Promise<Claimed | undefined> {
    const run = (send: Send): Promise<Claimed> => send.batched('eth_getCode', account, header.fields.number)
    return this.#ask(header, request, () => true, run, isBulk)
  }

  /** One try at one upstream. An error about the call, such as a sender without funds, is no failure of the upstream's. */
  async #ask<T>(
    { number }: TrustedHeader,
    request: RequestContext,
    offers: (upstream: Upstream) => boolean,
    ask: (send: Send, upstream: Upstream) => Promise<T>,
    isBulk = false,
  ): Promise<T | undefined> {
    const upstreams = this.#upstreams
    const run = (send: Send, upstream: Upstream): Promise<T | undefined> =>
      ask(send, upstream).catch((error: unknown) => {
        if (!isFailure(error, 'judged', 'rejected', 'error', 'unsupported')) throw error
        return undefined
      })
    const query = { topic: 'hint', description: 'a hint', block: number, isBulk, run } as const
    const isAble = (each: Upstream): boolean =>
      upstreams.isMember(each) && !each.client.isPaused && !each.isReserve && offers(each)
    const ranked = bestFirst(upstreams.all.filter(isAble), query)
    // A client can make honest hints look bad, so if all do, the best is still asked.
    const best = ranked.find(({ learned }) => !learned.lacks(GOOD_HINTS)) ?? ranked[0]
    const outcome =
      best && (await withDeadline(upstreams.timeouts.optionalStep, (step) => best.ask(query, step), request))
    return outcome && 'value' in outcome ? outcome.value : undefined
  }
}

function readsIn(listed: Listed): Reads {
  const reads = noReads()
  let slotsLeft = MAX_SLOTS
  for (const [key, keys] of listed.slice(0, MAX_ACCOUNTS)) {
    const account = readsOf(reads, normalize(address, key))
    account.needsCode = true
    for (const slot of keys.slice(0, slotsLeft)) account.slots.add(normalize(hash, slot))
    slotsLeft = Math.max(0, slotsLeft - keys.length)
  }
  return reads
}
