import { askUpstreams } from '../quorum/hedged-request.ts'
import { ignoreRefusal } from '../quorum/refusal.ts'
import { SingleFlight } from '../quorum/single-flight.ts'
import { vote } from '../quorum/vote.ts'
import { sleep } from '../runtime/async.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { ChainStatus } from '../runtime/status.ts'
import { VERSION } from '../runtime/version.ts'
import type { Send } from '../upstream/send.ts'
import type { Upstream } from '../upstream/upstream.ts'
import type { TrustedHeader } from '../verify/block-header.ts'
import { asCount, asRecord, isAbsent } from '../verify/claims.ts'
import { Malformed } from '../verify/errors.ts'
import type { BlobFork, BlobSchedule } from '../verify/families/family.ts'
import type { HeadDeps } from './head/deps.ts'
import type { Head } from './head/head.ts'

const METHOD = 'eth_config'
const REFRESH_MS = 3_600_000
/** In seconds: the last that a `Date` can hold. */
const LATEST_TIME = 8.64e12

type Deps = Pick<HeadDeps, 'upstreams' | 'canonical' | 'closing' | 'log'> & { head: Head }

interface Forks {
  readonly current: BlobFork
  readonly next: BlobFork | undefined
}

/** The present fork and the next, as a quorum's `eth_config` (EIP-7910) gives them. No root covers either. */
export class ForkSchedule {
  unknownFork: ChainStatus['unknownFork'] = null
  readonly #deps: Deps
  readonly #flights = new SingleFlight<void>()
  #voted: BlobSchedule | undefined

  constructor(deps: Deps) {
    this.#deps = deps
  }

  /** A fork changes nothing for a chain that is voted on anyway, so such a chain is not asked. */
  async start(): Promise<void> {
    const { upstreams, canonical, head, closing } = this.#deps
    await withDeadline(Number.POSITIVE_INFINITY, (request) => head.waitUntil(() => head.isReady, request), closing)
    while (!closing.aborted && canonical.head?.encoded) {
      await withDeadline(upstreams.timeouts.request, (request) => this.#refresh(request), closing)
      await sleep(REFRESH_MS, closing)
    }
  }

  /** The chain's own schedule where that covers the block, and otherwise what a quorum says, which may not either. */
  async blobScheduleFor({ timestamp }: TrustedHeader, request: RequestContext): Promise<BlobSchedule | undefined> {
    const { upstreams } = this.#deps
    const { blobSchedule } = upstreams.rules
    // Other chains have other formulas for the price.
    if (!blobSchedule || timestamp <= blobSchedule.knownUntil) return blobSchedule
    if (timestamp > (this.#voted?.knownUntil ?? 0))
      await withDeadline(upstreams.timeouts.optionalStep, (step) => this.#refresh(step), request)
    return this.#voted
  }

  async #refresh(request: RequestContext): Promise<void> {
    const { upstreams, canonical } = this.#deps
    const head = canonical.head as TrustedHeader
    if (!upstreams.isQuorum(upstreams.all.filter(({ learned }) => !learned.lacks(METHOD)))) return
    const query = {
      topic: 'config',
      method: METHOD,
      description: 'the fork schedule',
      block: head.number,
      // One that lags may not have reached the present fork.
      isEligible: (upstream: Upstream) => upstream.hasReached(head.number),
      run: async (send: Send) => readForks((await send(METHOD)).unchecked),
    } as const
    const ask = async (): Promise<void> => {
      const { winner } = await askUpstreams(upstreams, query, request, (hedged) => vote(hedged, JSON.stringify))
      const { current, next } = winner.value
      // With no fork announced it says nothing of later blocks, since the nodes may yet be upgraded.
      this.#voted = { forks: [current], knownUntil: next ? next.timestamp - 1 : head.timestamp }
      this.#noteNext(next)
    }
    await this.#flights.run(head.hash, request, ask).catch(ignoreRefusal)
  }

  #noteNext(next: BlobFork | undefined): void {
    const { upstreams, log } = this.#deps
    const isUnknown = next && !upstreams.rules.forkTimes?.includes(next.timestamp)
    const time = isUnknown && new Date(1000 * next.timestamp).toISOString()
    const fate = upstreams.unknownForms.mayVote ? 'only voted on' : 'refused'
    const advice = `Upgrade to a release after ${VERSION} before then: blocks of a form that it does not know are ${fate}`
    if (time && time !== this.unknownFork?.time)
      log.warn(`a quorum announces a fork at ${time} that this release does not list. ${advice}`)
    this.unknownFork = time ? { time, advice } : null
  }
}

function readForks(reply: unknown): Forks {
  const { current, next } = asRecord(reply, 'the configuration')
  return { current: readFork(current), next: isAbsent(next) ? undefined : readFork(next) }
}

function readFork(json: unknown): BlobFork {
  const { activationTime, blobSchedule } = asRecord(json, 'a fork')
  const timestamp = asCount(activationTime, 'activationTime')
  if (timestamp > LATEST_TIME) throw new Malformed('a time', 'activationTime')
  // Zero stands for a fork without blobs.
  const fraction = asRecord(blobSchedule ?? {}, 'blobSchedule').baseFeeUpdateFraction ?? 0
  return { timestamp, updateFraction: asCount(fraction, 'baseFeeUpdateFraction') }
}
