import type { NodeClient } from '../node/host.ts'
import type { Answer } from '../rpc/answer.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'
import type { Call } from '../upstream/transport.ts'
import type { Upstream } from '../upstream/upstream.ts'
import { compare, settle } from './compare.ts'
import { type Forwarded, forward } from './forward.ts'
import { Tally } from './tally.ts'

/** Further samples are skipped, so that checking cannot slow the clients. */
const MAX_AT_ONCE = 32

/** An upstream to compare. It has a `claim` if its answer is the one that the client gets. */
export interface Side {
  readonly upstream: Upstream
  readonly claim?: Promise<Forwarded>
}

/** Runs one chain's comparisons, and keeps their results by upstream. */
export class Sampler {
  readonly #chain: NodeClient
  readonly #tallies = new Map<string, Tally>()
  #running = 0

  constructor(chain: NodeClient) {
    this.#chain = chain
  }

  /** In the background, holds each of these upstreams' answers to the verified one. */
  check(
    call: Call,
    id: string | undefined,
    sides: readonly Side[],
    verify: (background: RequestContext) => { answer: Promise<Answer>; step: RequestContext },
  ): void {
    if (sides.length === 0) return
    const chain = this.#chain
    const about = { method: call.label as string, requestId: id ?? '', block: null }
    if (this.#running >= MAX_AT_ONCE) {
      for (const { upstream } of sides) this.tallyOf(upstream).count({ outcome: 'skipped' }, about)
      return
    }
    const { head, generation } = chain.consensus.canonical
    const start = performance.now()
    const timed = async <T>(work: Promise<T>): Promise<[T, number]> => [await work, performance.now() - start]
    const check = async (background: RequestContext): Promise<void> => {
      background.id = id
      const { answer, step } = verify(background)
      const verified = timed(settle(answer, call, chain))
      const checkOne = async ({ upstream, claim: served }: Side): Promise<void> => {
        const sample = {
          call,
          upstream,
          head: head?.number ?? 0,
          generation,
          hadHead: upstream.tip?.hash === head?.hash,
        }
        const [claim, upstreamMs] = await timed(served ?? forward(upstream, call, background))
        const [truth, verifiedMs] = await verified
        const verdict = await compare(chain, sample, claim, truth)
        if (chain.closing.aborted) return
        // That verirpc had no answer says nothing about a provider on trial.
        this.tallyOf(upstream).count(truth.rejection && !served ? { outcome: 'inconclusive' } : verdict, {
          ...about,
          block: truth.block?.number ?? null,
        })
        if (!truth.rejection && !('fault' in claim))
          this.tallyOf(upstream).time(
            upstreamMs,
            verifiedMs,
            step.trace?.reduce((sum, { calls }) => sum + calls, 0) ?? 0,
          )
      }
      await Promise.all(sides.map(checkOne))
    }
    this.#running++
    withDeadline(chain.config.timeout, check, chain.closing)
      .catch((error: unknown) => chain.log.error({ err: error, requestId: id }, 'could not compare two answers'))
      .finally(() => this.#running--)
  }

  tallyOf({ name }: Upstream): Tally {
    const tally = this.#tallies.get(name) ?? new Tally(this.#chain, name)
    this.#tallies.set(name, tally)
    return tally
  }
}
