import type { ChainClient } from '../client.ts'
import { Refusal } from '../quorum/refusal.ts'
import { sleep } from '../runtime/async.ts'
import { type RequestContext, withDeadline } from '../runtime/request.ts'

const TRIES = 3
const RETRY_MS = 250
const MAX_PAUSE_MS = 60_000

/** A command has more time than a client, so a refusal gets further tries, after any pause that a provider asked for. */
export async function withRetries<T>(
  { upstreams }: Pick<ChainClient, 'upstreams'>,
  signal: AbortSignal,
  work: (request: RequestContext) => Promise<T>,
  tries: number = TRIES,
): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await withDeadline(upstreams.timeouts.request, work, signal)
    } catch (error) {
      if (!(error instanceof Refusal) || error.reason === 'halted' || tried >= tries || signal.aborted) throw error
      const pauses = upstreams.all.map(({ client }) => client.pausedUntil - performance.now())
      await sleep(Math.max(RETRY_MS * tried, ...pauses.filter((ms) => ms <= MAX_PAUSE_MS)), signal)
    }
  }
}
