import { copyBytes } from '../runtime/bytes.ts'
import { Claimed } from '../verify/claims.ts'
import { Malformed } from '../verify/errors.ts'
import { claimIn, type Reply } from '../verify/reply.ts'
import type { EarlyCall } from './early-call.ts'
import { isFailure } from './failure.ts'
import type { Priority } from './priority-limiter.ts'
import type { RateLimitedClient } from './rate-limited-client.ts'
import type { Call } from './transport.ts'
import type { UnparsedAccount } from './unparsed-replies.ts'

export type SendOne = (method: string, ...params: unknown[]) => Promise<Claimed>

/** How a query calls one upstream. Every result is only that upstream's claim. */
export interface Send extends SendOne {
  /** For a result that may be large, and is then left unparsed. */
  large(method: string, ...params: unknown[]): Promise<Reply>
  /** For a small result. The calls that other queries make in the same tick may share its batch. */
  batched(method: string, ...params: unknown[]): Promise<Claimed>
  /** One call for each list of parameters, batched where the upstream allows. */
  all(method: string, paramLists: readonly (readonly unknown[])[]): Promise<Claimed[]>
  /** The call that was made for this query before it began, if any. */
  readonly early: { readonly call: Call; reply(): Promise<Reply> } | undefined
}

export interface Exchange {
  readonly request: Call
  readonly reply: { readonly result: unknown } | { readonly error: unknown }
  readonly attestation?: unknown
}

/** What one upstream was asked, and replied. A request that is repeated keeps its last reply. */
export type Transcript = Map<string, { readonly request: Call; readonly reply: Reply | { readonly error: unknown } }>

/** A call that keeps the attestation of its reply, should that have one. */
class OutgoingCall implements Call {
  readonly method: string
  readonly params: readonly unknown[]
  #attestation: unknown

  constructor(method: string, params: readonly unknown[]) {
    this.method = method
    this.params = params
  }

  onAttestation(attestation: unknown): void {
    this.#attestation = attestation
  }

  claim(result: unknown): Claimed {
    return new Claimed(result, this.#attestation)
  }
}

export function senderFor(
  client: RateLimitedClient,
  priority: Priority,
  signal: AbortSignal,
  unparsed: UnparsedAccount,
  earlyCall?: EarlyCall,
): Send {
  const one: SendOne = async (method, ...params) => {
    const call = new OutgoingCall(method, params)
    return call.claim(await client.send(call, priority, signal))
  }
  const batched: SendOne = async (method, ...params) => {
    const call = new OutgoingCall(method, params)
    return call.claim(await client.sendBatched(call, priority, signal))
  }
  const all: Send['all'] = async (method, paramLists) => {
    const calls = paramLists.map((params) => new OutgoingCall(method, params))
    const results = await client.sendAll(calls, priority, signal)
    return calls.map((call, index) => call.claim(results[index]))
  }
  // A reply that has no room to wait for a job is parsed, and so verified, at once.
  const keep = (reply: Reply): Reply => (unparsed.admit(reply) ? reply : claimIn(reply))
  const large: Send['large'] = (method, ...params) => client.sendLarge({ method, params }, priority, signal).then(keep)
  const early = earlyCall && { call: earlyCall.call, reply: () => earlyCall.take(signal).then(keep) }
  return Object.assign(one, { all, batched, large, early })
}

/** Also writes each reply into `transcript`, for evidence. Of errors, only those of execution count as replies. */
export function recording(send: Send, transcript: Transcript): Send {
  const note = async <T extends Reply>(request: Call, sent: Promise<T>): Promise<T> => {
    const key = JSON.stringify(request)
    const reply = await sent.catch((failure: unknown) => {
      if (isFailure(failure, 'judged')) transcript.set(key, { request, reply: { error: failure.details.original?.() } })
      throw failure
    })
    // The job that verifies a large reply takes its bytes away.
    const kept = 'bytes' in reply ? { bytes: copyBytes(reply.bytes), maxReplySize: reply.maxReplySize } : reply
    transcript.set(key, { request, reply: kept })
    return reply
  }
  const noting =
    <T extends Reply>(each: (method: string, ...params: unknown[]) => Promise<T>) =>
    (method: string, ...params: unknown[]): Promise<T> =>
      note({ method, params }, each(method, ...params))
  const all: Send['all'] = async (method, paramLists) => {
    const results = await send.all(method, paramLists)
    return Promise.all(
      paramLists.map((params, index) => note({ method, params }, Promise.resolve(results[index] as Claimed))),
    )
  }
  const { early: sent } = send
  const early = sent && { call: sent.call, reply: () => note(sent.call, sent.reply()) }
  return Object.assign(noting(send), { all, batched: noting(send.batched), large: noting(send.large), early })
}

/** Parses the large replies. One that is no JSON-RPC result is left out, like any call that failed. */
export function exchangesIn(transcript: Transcript | undefined): Exchange[] {
  return [...(transcript?.values() ?? [])].flatMap(({ request, reply }): Exchange | [] => {
    try {
      if ('error' in reply) return { request, reply }
      const { unchecked: result, attestation } = claimIn(reply)
      return { request, reply: { result }, attestation }
    } catch (error) {
      if (error instanceof Malformed) return []
      throw error
    }
  })
}

/** About the bytes that it takes in memory. */
export function sizeOfTranscript(transcript: Transcript): number {
  return [...transcript.values()].reduce((sum, { reply }) => {
    if ('bytes' in reply) return sum + reply.bytes.length
    return sum + 2 * JSON.stringify(reply instanceof Claimed ? [reply.unchecked, reply.attestation] : reply).length
  }, 1)
}
